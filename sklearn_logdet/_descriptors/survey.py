"""The level and the power of each channel of each trial."""

import copy

import numpy as np

from .._utils.indices import rows_by_code
from .._utils.spoilt import spoilt_samples
from .._utils.types import Array
from .grouping import factorize
from .shrinkage import is_flat, moments, squared
from .signals import Signals

OFF_AMPLITUDE = 0.01  # Of the usual one. It stands for that of a trial in which all is flat.


class Survey:
    """The mean and the variance of each channel of each trial, which are checked on the way."""

    def __init__(self, signals: Signals) -> None:
        signals.check_long_enough(2, "a covariance")
        self.means = np.empty((len(signals), signals.n_channels), signals.dtype)
        self.variances = np.empty(self.means.shape)
        for indices, stack in signals.batches():
            each_alone = moments(stack.reshape(-1, 1, stack.shape[2]))
            means, variances = (part.reshape(len(stack), -1) for part in each_alone)
            signals.check_variances(indices, stack, variances.real)
            self.means[indices] = means
            self.variances[indices] = variances.real * ~is_flat(variances.real, means)

    @property
    def is_off(self) -> Array:
        """Marks the trials in which every channel is flat."""
        return np.count_nonzero(self.variances, axis=1) == 0

    def typical_levels(self, rows: Array) -> Array:
        """Return each channel's median level among some trials."""
        means = self.means[rows]
        medians = np.median(means.real, axis=0)
        return medians + 1j * np.median(means.imag, axis=0) if means.dtype.kind == "c" else medians

    def typical_variances(self, rows: Array) -> Array:
        """Return each channel's median variance where it is not flat, or else 0."""
        variances = self.variances[rows]
        if variances.all():
            return np.median(variances, axis=0)
        return np.ma.filled(np.ma.median(np.ma.masked_equal(variances, 0), axis=0), 0)

    def within(self, domains: Array | None) -> "Survey":
        """Return the survey with each domain at a typical level of 0 and variance of 1."""
        if domains is None:
            return self
        other = copy.deepcopy(self)
        for rows in rows_by_code(factorize(domains)):
            typical = self.typical_variances(rows)
            typical[typical == 0] = 1
            other.variances[rows] /= typical
            other.means[rows] = (self.means[rows] - self.typical_levels(rows)) / np.sqrt(typical)
        return other

    def spoilt(self, rows: Array, targets: Array, is_regression: bool = False) -> Array:
        """Mark those of some trials whose power or level is far from that of their like."""
        variances = self.variances[rows]
        variances[self.is_off[rows]] = OFF_AMPLITUDE**2 * self.typical_variances(rows)
        variances[variances == 0] = np.nan
        about_level = variances + squared(self.means[rows] - self.typical_levels(rows))
        by_power, by_level = (
            spoilt_samples(np.log(powers)[:, None], targets, is_regression)
            for powers in (variances, about_level)
        )
        return by_power | by_level


def unspoilt_rows(signals: Signals, codes: Array | None = None) -> Array:
    """Return the trials without a gross artefact, judged within their classes if they have any."""
    rows = np.arange(len(signals))
    return rows[~Survey(signals).spoilt(rows, 0 * rows if codes is None else codes)]
