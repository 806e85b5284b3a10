"""Moments of signals on compiled lanes. They are apart from `.simd` because they need no pairs."""

import numpy as np

from .._utils.types import Array
from . import lapack
from .kernels.compiler import WIDTH
from .kernels.memory import workspace_shape
from .kernels.moments import find_moments, workspace_size


def moments(signals: Array, centres: bool) -> tuple[Array, Array]:
    """See `.lapack.moments`."""
    count, n, n_times = signals.shape
    if signals.dtype.kind == "c" or n > min(256, 4 * n_times):  # BLAS is faster on tall signals.
        return lapack.moments(signals, centres)
    means, out = np.zeros((count, n)), np.zeros((count, n, n))
    work = np.zeros(workspace_shape(workspace_size(n, n_times), WIDTH))
    find_moments(np.ascontiguousarray(signals), centres, work, means, out)
    return means, out
