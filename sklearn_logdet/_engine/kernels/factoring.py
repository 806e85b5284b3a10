"""The kernel that checks and factors a stack of matrices in one pass."""

from typing import Any

import numpy as np
from numba import types

from .compiler import WIDTH, kernel, reads, writes
from .layout import at, padded, triangle_size, unpack
from .memory import as_buffer, gather, lane_indices, narrow_of, scatter
from .triangular import eliminate, finish_cholesky, invert


def workspace_size(n: int) -> int:
    """Return how many narrow values `factor_stack` needs."""
    return 3 * triangle_size(n) + 3 * padded(n)


@kernel(reads(3), reads(1, types.intp), writes(1), writes(3), writes(3), writes(3), writes(2))
def factor_stack(
    X: Any, indices: Any, work: Any, symmetric: Any, lower: Any, inverse: Any, summary: Any
) -> None:
    """Fill the outputs, which are those of `..lapack.factor`."""
    n, size = X.shape[1], triangle_size(X.shape[1])
    P = as_buffer(work)
    L, W, scratch = P + size, P + 2 * size, P + 3 * size
    for start in range(0, len(indices), WIDTH):
        samples = lane_indices(indices, start)
        asymmetry = narrow_of(0.0)
        for i in range(n):
            scratch[i] = 1.0 / np.sqrt(gather(X, samples, i * n + i))
            for j in range(i + 1):
                below = gather(X, samples, i * n + j)
                gap = gather(X, samples, j * n + i) - below
                asymmetry = np.maximum(np.abs(gap) * scratch[i] * scratch[j], asymmetry)
                P[at(i, j)] = entry = below + 0.5 * gap
                scatter(symmetric, samples, i * n + j, entry)
                scatter(symmetric, samples, j * n + i, entry)
        scatter(summary, samples, 0, eliminate(P, P, 1.0, 0.0, n, L, scratch))
        finish_cholesky(L, n)
        invert(L, n, W)
        condition = narrow_of(0.0)
        for i in range(n):
            for j in range(i + 1):
                condition += W[at(i, j)] * P[at(j, j)] * W[at(i, j)]
        scatter(summary, samples, 1, condition)
        scatter(summary, samples, 2, asymmetry)
        unpack(L, samples, lower)
        unpack(W, samples, inverse)
