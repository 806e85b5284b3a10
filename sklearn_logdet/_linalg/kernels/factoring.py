"""Checking and factoring matrices in one pass."""

from typing import Any

import numpy as np
from numba import types

from ..formulas import is_clearly_valid
from .arrays import gather, lane_indices, scatter
from .compiler import WORKSPACE, helper, kernel, reads, writes
from .elementary import LOG2
from .layout import pack, padded, triangle_size, unpack
from .memory import Buffer, as_buffer, cell_of, height_of, lanes_of
from .triangular import eliminate, finish_cholesky, invert, sum_of_squares


def workspace_size(n: int, height: int) -> int:
    """Return how many cells `factor_stack` needs."""
    return 3 * triangle_size(n, height) + 5 * padded(n, height)


@helper
def factor(X: Any, samples: Any, P: Buffer, L: Buffer, W: Buffer, scratch: Buffer) -> Any:
    """Set P to the symmetrised samples, L to their Cholesky factors, and W to the inverses of L.

    Returns the three columns of the summary of `..lapack.factor`.
    """
    n = X.shape[1]
    deviations, scales = scratch, scratch + padded(n, height_of(P))
    asymmetry = cell_of(P, 0.0)
    for i in range(n):
        deviations[i] = np.sqrt(gather(X, samples, i * n + i))
        scales[i] = 1.0 / deviations[i]
    pack(X, samples, P)
    for first in range(0, n, 8):  # A few rows of the upper triangle at a time stay in the cache.
        for i in range(first + 1, n):
            in_row = cell_of(P, 0.0)
            for j in range(first, min(first + 8, i)):
                gap = gather(X, samples, j * n + i) - P[i, j]
                in_row = np.maximum(np.abs(gap) * scales[j], in_row)
                P[i, j] += 0.5 * gap
            asymmetry = np.maximum(in_row * scales[i], asymmetry)
    product, exponents = eliminate(P, P, 1.0, 0.0, n, L, scales)
    finish_cholesky(L, n)
    invert(L, n, W)
    return np.log(product) + exponents * LOG2, sum_of_squares(W, n, deviations), asymmetry


@kernel(
    reads(3), reads(1, types.intp), *[types.float64] * 2, WORKSPACE, *[writes(3)] * 3, writes(2)
)
def factor_stack(
    X: Any,
    indices: Any,
    most_condition: float,
    most_asymmetry: float,
    work: Any,
    symmetric: Any,
    lower: Any,
    inverse: Any,
    summary: Any,
) -> bool:
    """Do what `..lapack.factor` does; `symmetric` starts as a copy of X, and may be X.

    Empty outputs for the factors are left alone.
    """
    P = as_buffer(work)
    size, all_valid = triangle_size(X.shape[1], height_of(P)), True
    L, W, scratch = P + size, P + 2 * size, P + 3 * size
    for start in range(0, len(indices), lanes_of(P)):
        samples = lane_indices(P, indices, start)
        logdet, condition, asymmetry = factor(X, samples, P, L, W, scratch)
        scatter(summary, samples, 0, logdet)
        scatter(summary, samples, 1, condition)
        scatter(summary, samples, 2, asymmetry)
        if not np.all(is_clearly_valid(condition, asymmetry, most_condition, most_asymmetry)):
            all_valid = False
        for part, out in enumerate((symmetric, lower, inverse)):  # P, L and W, in their order.
            if len(out) and (part > 0 or np.any(asymmetry > 0.0)):
                unpack(P + part * size, samples, out, part == 0)
    return all_valid
