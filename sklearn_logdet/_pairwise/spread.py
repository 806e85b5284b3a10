"""How far apart the training samples lie, which sets the width of a kernel."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from .._utils.indices import evenly_spaced
from .._utils.types import Array

SPREAD_SAMPLES = 1000  # The spread is taken among at most this many.
_FAR_SHARE = 0.02  # The pairs that one sample in a hundred takes part in.
_FAR_RATIO = 10


class Spread(NamedTuple):
    """The median divergence between distinct samples, and the scale of a default kernel.

    The two are equal unless most samples are much alike, as in a mostly idle recording. The
    median then lies within that majority, and a kernel of its width is 0 for all other samples.
    So the scale is at least a tenth of the 98th percentile.
    """

    median: float
    scale: float


class Distinct(NamedTuple):
    """Samples with their copies merged, so that a weight and a repeat are the same thing."""

    rows: Array  # The first copy of each.
    owners: Array  # For every sample, its position in `rows`.

    @classmethod
    def among(cls, divergences: Array) -> "Distinct":
        """Merge the samples that are at zero divergence from each other."""
        is_copy, everyone = divergences == 0, np.arange(len(divergences))
        is_copy[everyone, everyone] = True  # A precomputed diagonal may hold rounding errors.
        firsts = is_copy.argmax(axis=1)
        if (firsts == everyone).all():
            return cls(everyone, everyone)
        return cls(*np.unique(firsts, return_inverse=True))

    def sums(self, values: Array) -> Array:
        """Add up the values, or rows of values, of each sample's copies."""
        if len(self.rows) == len(self.owners):
            return values
        totals = np.zeros((len(self.rows), *values.shape[1:]))
        np.add.at(totals, self.owners, values)
        return totals

    def spread(self, divergences: Array, weights: Array | None = None) -> Spread:
        """Return the spread, in which a pair counts by the product of its samples' weights."""
        chosen = evenly_spaced(len(self.rows), SPREAD_SAMPLES)
        totals = self.sums(np.ones(len(self.owners)) if weights is None else weights)[chosen]
        if len(rows := self.rows[chosen]) < len(divergences):
            values = np.concatenate(
                [divergences[i].take(rows[k + 1 :]) for k, i in enumerate(rows)]
            )
        else:
            values = squareform(divergences, checks=False)
        if (totals == totals[0]).all():
            return _spread_in_place(values)
        return _weighted_spread(values, squareform(np.outer(totals, totals), checks=False))


def spread_among(divergences: Array) -> Spread:
    """Return the spread of a square matrix of divergences."""
    return Distinct.among(divergences).spread(divergences)


def spread_of(values: Array) -> Spread:
    """Return the spread of the positive finite values, or 1 if there are none."""
    return _spread_in_place(values.flatten())


def _spread_in_place(values: Array) -> Spread:
    if values.size and not 0 < values.min() <= values.max() < np.inf:
        values = values[(values > 0) & (values < np.inf)]
    if not values.size:
        return Spread(1.0, 1.0)
    middle, is_odd = divmod(len(values), 2)
    values.partition(middle)  # np.median asks for several ranks, which takes five times as long.
    median = float(values[middle] if is_odd else (values[:middle].max() + values[middle]) / 2)
    upper, n_beyond = values[middle:], int(_FAR_SHARE * len(values))
    far = upper[upper > _FAR_RATIO * median]
    if len(far) <= n_beyond:
        return Spread(median, median)
    return Spread(median, float(np.sort(far)[-n_beyond - 1]) / _FAR_RATIO)


def _weighted_spread(values: Array, weights: Array) -> Spread:
    usable = np.flatnonzero((values > 0) & (values < np.inf))
    if not usable.size:
        return Spread(1.0, 1.0)
    order = usable[values[usable].argsort()]
    shares = np.cumsum(weights[order])
    # Where exactly half of the weight lies below a gap, the median is the middle of that gap.
    levels = np.array([0.5 - 1e-12, 0.5 + 1e-12, 1 - _FAR_SHARE]) * shares[-1]
    below, above, far = values[order[np.searchsorted(shares, levels)]].tolist()
    median = (below + above) / 2
    return Spread(median, max(median, far / _FAR_RATIO))
