"""Descriptors of training samples that have not seen their own labels.

A step that learns from labels makes its training samples look more separable than new ones, and
whatever comes next then trusts them too much. So ``fit_transform`` describes each fold by a fit on
the others, as scikit-learn's TargetEncoder does.
"""

import numpy as np

from .types import Array
from .validation import check_count


def folds_of(codes: Array, cv: int) -> Array:
    """Return the fold of each sample, or -1 for the only one of its class.

    Each class is cut into contiguous parts, since neighbouring trials resemble each other.
    """
    cv, folds = check_count(cv, "cv, unless it is None,", least=2), np.full(len(codes), -1)
    for code in np.flatnonzero(np.bincount(codes) > 1):
        members = np.flatnonzero(codes == code)
        folds[members] = cv * np.arange(len(members)) // len(members)
    return folds
