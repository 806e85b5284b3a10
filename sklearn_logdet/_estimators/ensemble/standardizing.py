"""Signals without their units and offsets, so that those can change no prediction."""

import hashlib
from collections.abc import Iterator

import numpy as np

from ..._descriptors.shrinkage import is_flat, moments
from ..._descriptors.signals import Signals
from ..._utils.types import Array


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
            signals.check_not_flat(indices, flat := is_flat(variances.real, means))
            self.means[indices], self.variances[indices] = means, variances.real * ~flat

    def offsets_and_scales(self, rows: Array) -> tuple[Array, Array]:
        """Return each channel's typical level and deviation among some trials.

        A channel that never changes gets an infinite one, so that it stays out if it comes alive.
        """
        means, variances = self.means[rows], self.variances[rows]
        offsets = means[0] + np.mean(means - means[0], axis=0)  # Exact for a constant.
        typical = np.ma.median(np.ma.masked_equal(variances, 0), axis=0)
        typical = np.ma.filled(typical, 0) + np.var(means - offsets, axis=0) * ~variances.any(
            axis=0
        )
        return offsets, np.sqrt(np.where(typical > 0, typical, np.inf))

    def log_scales(self, scales: Array) -> Array:
        """Return the logarithm of each trial's typical variance, in the units of `scales`."""
        return np.ma.log(self.variances / scales**2).mean(axis=1).filled(0)

    def first_copies(self, signals: Signals) -> Array:
        """Return, for each trial, the index of the first one that equals it."""
        firsts, seen = np.arange(len(signals)), {}  # type: ignore[var-annotated]
        _, owners, counts = np.unique(
            self.variances.sum(axis=1), return_inverse=True, return_counts=True
        )
        for index in np.flatnonzero(counts[owners] > 1):
            digest = hashlib.sha256(signals.samples[index].tobytes()).digest()
            firsts[index] = seen.setdefault(digest, index)
        return firsts


class Standardized(Signals):
    """Signals less an offset and over a scale for each channel, a batch at a time."""

    def __init__(self, signals: Signals, offsets: Array, scales: Array) -> None:
        vars(self).update(vars(signals), dtype=np.result_type(signals.dtype, offsets))
        self.offsets, self.factors = offsets[:, None], 1 / scales[:, None]

    def batches(self, chosen: Array | None = None) -> Iterator[tuple[Array, Array]]:
        for indices, stack in super().batches(chosen):
            shifted = stack - self.offsets
            yield indices, np.multiply(shifted, self.factors, out=shifted)
