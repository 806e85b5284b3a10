"""Sums of inverses on compiled lanes. They are apart from `.simd` because only means need them."""

import numpy as np

from .._utils.types import Array
from . import costs, lapack
from .doubling import as_complex, as_real
from .kernels.inverses import sum_inverses, workspace_size
from .kernels.memory import workspace_for


def sum_of_inverses(stack: Array, share: float, shifts: Array, weights: Array) -> Array:
    """See `.lapack.sum_of_inverses`."""
    if stack.dtype.kind == "c" or shifts.dtype.kind == "c":
        if stack.shape[1] > costs.LARGEST_FACTORED_DOUBLED:
            return lapack.sum_of_inverses(stack, share, shifts, weights)
        return as_complex(sum_of_inverses(as_real(stack), share, as_real(shifts), weights))
    out = np.empty(shifts.shape)
    work = np.zeros(workspace_for(workspace_size, stack.shape[1], weights.shape[1]))
    sum_inverses(stack, np.arange(len(stack)), shifts, weights, share, work, out)
    return out
