"""Whether some fact about the trials, such as their length, goes with their targets."""

from typing import Any

import numpy as np
from scipy.special import chdtri
from scipy.stats import rankdata

from .._utils.targets import is_continuous
from .._utils.types import Array
from .grouping import factorize


def goes_with_targets(values: Array, y: Any, level: float) -> bool | None:
    """Test by ranks, at a significance `level`. Without a target for each value, return None."""
    targets = np.asarray(y)
    if not targets.ndim or len(targets) != len(values):
        return None
    ranks = rankdata(values) - (len(values) + 1) / 2
    if not ranks.any():
        return False
    for column in targets.reshape(len(values), -1).T:
        share, freedom = _explained_share(ranks, column)
        if freedom and share * (len(values) - 1) > chdtri(freedom, level):
            return True
    return False


def _explained_share(ranks: Array, target: Array) -> tuple[float, int]:
    """Return Spearman's or Kruskal and Wallis's share, and its degrees of freedom."""
    codes = factorize(target)
    if codes.any() and is_continuous(target):
        return np.corrcoef(ranks, rankdata(target))[0, 1] ** 2, 1
    between = np.sum(np.bincount(codes, ranks) ** 2 / np.bincount(codes))
    return between / (ranks @ ranks), int(codes.max())
