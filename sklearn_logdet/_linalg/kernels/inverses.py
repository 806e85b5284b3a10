"""The kernel behind the centroids on alpha + beta = 1."""

from typing import Any

from numba import types

from .arrays import lane_indices, read_run
from .compiler import WORKSPACE, helper, kernel, reads, writes
from .layout import column, pack, padded, triangle_size
from .memory import Buffer, add_dot, as_buffer, cell_of, height_of, lanes_of, quad_of, sum_of_lanes
from .triangular import eliminate, finish_cholesky, invert


def workspace_size(n: int, height: int) -> int:
    """Return how many cells `sum_inverses` needs."""
    return 5 * triangle_size(n, height) + 3 * padded(n, height)


@helper
def _add_gram(W: Buffer, n: int, weight: Any, total: Buffer) -> None:
    """Add ``weight * W^T W`` to `total`, two rows and two columns at a time."""
    height, zero, ones = height_of(W), cell_of(W, 0.0), quad_of(1.0)
    for i in range(0, n, 2):
        for j in range(0, i + 1, 2):
            a = b = c = d = quad_of(0.0)
            for top in range(i & -height, n, height):
                first, second = column(W, top, i), column(W, top, i + 1)
                left, right = column(W, top, j), column(W, top, j + 1)
                a, b = a + first * left, b + first * right
                c, d = c + second * left, d + second * right
            total[i, j] += weight * add_dot(zero, a, ones)
            total[i, j + 1] += weight * add_dot(zero, b, ones)
            total[i + 1, j] += weight * add_dot(zero, c, ones)
            total[i + 1, j + 1] += weight * add_dot(zero, d, ones)


@kernel(reads(3), reads(1, types.intp), reads(3), reads(2), types.float64, WORKSPACE, writes(3))
def sum_inverses(
    X: Any, indices: Any, shifts: Any, weights: Any, share: float, work: Any, out: Any
) -> None:
    """Do what `..lapack.sum_of_inverses` does."""
    P = as_buffer(work)
    n, height, count = X.shape[1], height_of(P), weights.shape[1]
    size = triangle_size(n, height)
    Q, U, W, total, scratch = P + size, P + 2 * size, P + 3 * size, P + 4 * size, P + 5 * size
    for block in range(len(shifts)):
        pack(shifts, (block,), Q)
        for k in range(0, size, height):
            total[k] = quad_of(0.0)
        own_weights = count * block if len(weights) > 1 else 0
        for start in range(0, count, lanes_of(P)):
            pack(X, lane_indices(P, indices, count * block + start), P)
            eliminate(P, Q, share, 1.0, n, U, scratch)
            finish_cholesky(U, n)
            invert(U, n, W)
            weight = read_run(weights, own_weights + start, count - start, cell_of(P, 0.0))
            _add_gram(W, n, weight, total)
        for i in range(n):
            for j in range(i + 1):
                out[block, i, j] = out[block, j, i] = sum_of_lanes(total[i, j])
