"""The kernel that finds eigenvectors too."""

from typing import Any

import numpy as np
from numba import types

from .arrays import lane_indices, scatter
from .compiler import WORKSPACE, helper, kernel, reads, writes
from .layout import padded, triangle_size
from .memory import Buffer, add_dot, as_buffer, cell_of, height_of, lanes_of, quad, quad_of
from .triangular import load_symmetric
from .tridiagonal import MAX_SWEEPS, tridiagonalize, wilkinson_shift


def workspace_size(n: int, height: int) -> int:
    """Return how many cells `decompose` needs."""
    return 4 * triangle_size(n, height) + (n + 4) * padded(n, height) + 2 * (n + 1) * height


@helper
def _multiply_reflectors(S: Buffer, n: int, Z: Buffer, v: Buffer) -> None:
    """Set Z, stored by columns, to the product of the reflectors that are left in S."""
    height = height_of(S)
    size = padded(n, height)
    for k in range(0, n * size, height):
        Z[k] = quad_of(0.0)
    for k in range(n):
        Z[k * size + k] = 1.0
    for i in range(2, n):
        v[(i - 1) & -height] = quad_of(0.0)
        for k in range(i):
            v[k] = S[i, k]
        for k in range(i):
            column, total = Z + k * size, quad_of(0.0)
            for row in range(0, i, height):
                total += quad(column, row) * quad(v, row)
            share = add_dot(cell_of(S, 0.0), total, quad_of(1.0)) * S[i, i]
            for row in range(0, i, height):
                column[row] = quad(column, row) - quad(v, row) * share


@helper
def _diagonalize(diagonal: Buffer, off: Buffer, n: int, Z: Buffer) -> None:
    """Run QL and rotate Z along. The shift is explicit, so it passes zero couplings."""
    height = height_of(Z)
    size = padded(n, height)
    for low in range(n - 1):
        for sweep in range(MAX_SWEEPS + 1):
            first, second, coupling = (
                diagonal[height * low],
                diagonal[height * (low + 1)],
                off[height * (low + 1)],
            )
            active = np.abs(coupling) > 4e-16 * (np.abs(first) + np.abs(second))
            if not np.any(active):
                break
            if sweep == MAX_SWEEPS:
                diagonal[height * low] = np.where(active, np.nan, first)
                break
            shift = wilkinson_shift(first, second, coupling * coupling)
            cosine, sine, p = cell_of(Z, 1.0), cell_of(Z, 0.0), diagonal[height * (n - 1)] - shift
            for k in range(n - 1, low, -1):
                b, above = off[height * k], diagonal[height * (k - 1)] - shift
                g, h, r = cosine * b, cosine * p, np.sqrt(p * p + b * b)
                off[height * (k + 1)] = np.where(active, sine * r, off[height * (k + 1)])
                turns, reciprocal = active & (r > 1e-145), 1.0 / r
                cosine, sine = (
                    np.where(turns, p * reciprocal, 1.0),
                    np.where(turns, b * reciprocal, 0.0),
                )
                p = cosine * above - sine * g
                settled = shift + h + sine * (cosine * g + sine * above)
                diagonal[height * k] = np.where(active, settled, diagonal[height * k])
                left, right = Z + (k - 1) * size, Z + k * size
                for row in range(0, size, height):
                    x, y = quad(left, row), quad(right, row)
                    right[row] = sine * x + cosine * y
                    left[row] = cosine * x - sine * y
            off[height * (low + 1)] = np.where(active, sine * p, coupling)
            diagonal[height * low] = np.where(active, shift + cosine * p, first)


_INDICES = reads(1, types.intp)


@kernel(reads(3), _INDICES, reads(3), _INDICES, _INDICES, WORKSPACE, writes(2), writes(3))
def decompose(
    left: Any, rows: Any, right: Any, columns: Any, slots: Any, work: Any, values: Any, vectors: Any
) -> None:
    """Decompose (B A) (B A)^T for left triangles A and right ones B, or without B just A."""
    A = as_buffer(work)
    n, height = left.shape[1], height_of(A)
    size = triangle_size(n, height)
    S, Z = A + 3 * size, A + 4 * size
    diagonal = Z + n * padded(n, height)
    off, scratch = diagonal + height * (n + 1), diagonal + 2 * height * (n + 1)
    for start in range(0, len(rows), lanes_of(A)):
        load_symmetric(left, rows, right, columns, start, A)
        tridiagonalize(S, n, diagonal, off, scratch)
        _multiply_reflectors(S, n, Z, scratch)
        _diagonalize(diagonal, off, n, Z)
        targets = lane_indices(A, slots, start)
        for k in range(n):
            scatter(values, targets, k, diagonal[height * k])
            for row in range(n):
                scatter(vectors, targets, k * n + row, Z[k * padded(n, height) + row])
