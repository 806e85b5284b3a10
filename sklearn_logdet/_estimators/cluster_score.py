"""How well some labels explain the divergences among samples."""

import functools
import itertools

import numpy as np
from scipy.stats import entropy

from .._utils.types import Array

_LEAST_SPREAD = 1e-6  # Of the whole. Clusters of copies must not score without bound.
_PARAMETERS_OF_A_SPLIT = 2  # A mean and a share, for Akaike's penalty.


def separation(divergences: Array, labels: Array) -> float:
    """Return the log-likelihood that a sample gains, on average, against a single cluster.

    The two clusters that are least apart are merged until one is left, and each merger adds what
    keeping them apart had gained. So telling two Gaussians apart gains and halving one loses,
    however far off any others lie. The silhouette, by contrast, merges all but the farthest.
    """

    @functools.cache
    def gain(pair: tuple[tuple[int, ...], tuple[int, ...]]) -> float:
        first, second = (np.flatnonzero(np.isin(labels, own)) for own in pair)
        return _gain_of_split(divergences, first, second)

    clusters, total = [(label,) for label in np.unique(labels).tolist()], 0.0
    while len(clusters) > 1:
        nearest = min(itertools.combinations(clusters, 2), key=gain)
        total += gain(nearest)
        clusters = [one for one in clusters if one not in nearest] + [nearest[0] + nearest[1]]
    return total / len(labels)


def _gain_of_split(divergences: Array, first: Array, second: Array) -> float:
    """Compare two Gaussians with one, on the line through the means of two clusters."""
    sizes, rows = np.array([len(first), len(second)]), np.append(first, second)
    cost = len(rows) * entropy(sizes) + _PARAMETERS_OF_A_SPLIT
    if sizes.min() < 2:
        return -cost
    to_first, to_second = (
        divergences[np.ix_(rows, own)].sum(axis=1) / (len(own) - np.isin(rows, own))
        for own in (first, second)
    )
    places = to_first - to_second
    if not places.var() > 0:
        return -cost
    within = np.average([part.var() for part in np.split(places, sizes[:1])], weights=sizes)
    return float(-0.5 * len(rows) * np.log(max(within / places.var(), _LEAST_SPREAD)) - cost)
