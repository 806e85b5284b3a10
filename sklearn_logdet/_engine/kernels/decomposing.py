"""The kernel that finds eigenvectors too, one matrix in each lane."""

from typing import Any

import numpy as np
from numba import types

from .compiler import WIDTH, helper, kernel, reads, writes
from .layout import Buffer, at, mirror_diagonal_blocks, pack, padded, triangle_size
from .memory import add_dot, as_buffer, lane_indices, narrow_of, quad, quad_of, scatter
from .triangular import whiten
from .tridiagonal import MAX_SWEEPS, tridiagonalize, wilkinson_shift


def workspace_size(n: int) -> int:
    """Return how many narrow values `decompose` needs."""
    return 4 * triangle_size(n) + (n + 12) * padded(n) + 8


@helper
def _multiply_reflectors(S: Buffer, n: int, Z: Buffer, v: Buffer) -> None:
    """Set Z, stored by columns, to the product of the reflectors that are left in S."""
    size = padded(n)
    for k in range(0, n * size, 4):
        Z[k] = quad_of(0.0)
    for k in range(n):
        Z[k * size + k] = 1.0
    for i in range(2, n):
        v[(i - 1) & -4] = quad_of(0.0)
        for k in range(i):
            v[k] = S[at(i, k)]
        for k in range(i):
            column, total = Z + k * size, quad_of(0.0)
            for row in range(0, i, 4):
                total += quad(column, row) * quad(v, row)
            share = add_dot(narrow_of(0.0), total, quad_of(1.0)) * S[at(i, i)]
            for row in range(0, i, 4):
                column[row] = quad(column, row) - quad(v, row) * share


@helper
def _diagonalize(diagonal: Buffer, off: Buffer, n: int, Z: Buffer) -> None:
    """Run QL and rotate Z along. The shift is explicit, so it passes zero couplings."""
    size = padded(n)
    for low in range(n - 1):
        for sweep in range(MAX_SWEEPS + 1):
            first, second, coupling = diagonal[4 * low], diagonal[4 * low + 4], off[4 * low + 4]
            active = np.abs(coupling) > 4e-16 * (np.abs(first) + np.abs(second))
            if not np.any(active):
                break
            if sweep == MAX_SWEEPS:
                diagonal[4 * low] = np.where(active, np.nan, first)
                break
            shift = wilkinson_shift(first, second, coupling * coupling)
            cosine, sine, p = narrow_of(1.0), narrow_of(0.0), diagonal[4 * (n - 1)] - shift
            for k in range(n - 1, low, -1):
                b, above = off[4 * k], diagonal[4 * k - 4] - shift
                g, h, r = cosine * b, cosine * p, np.sqrt(p * p + b * b)
                off[4 * k + 4] = np.where(active, sine * r, off[4 * k + 4])
                turns, reciprocal = active & (r > 1e-145), 1.0 / r
                cosine, sine = (
                    np.where(turns, p * reciprocal, 1.0),
                    np.where(turns, b * reciprocal, 0.0),
                )
                p = cosine * above - sine * g
                settled = shift + h + sine * (cosine * g + sine * above)
                diagonal[4 * k] = np.where(active, settled, diagonal[4 * k])
                left, right = Z + (k - 1) * size, Z + k * size
                for row in range(0, size, 4):
                    x, y = quad(left, row), quad(right, row)
                    right[row] = sine * x + cosine * y
                    left[row] = cosine * x - sine * y
            off[4 * low + 4] = np.where(active, sine * p, coupling)
            diagonal[4 * low] = np.where(active, shift + cosine * p, first)


_INDICES = reads(1, types.intp)


@kernel(reads(3), _INDICES, reads(3), _INDICES, _INDICES, writes(1), writes(2), writes(3))
def decompose(
    left: Any, rows: Any, right: Any, columns: Any, slots: Any, work: Any, values: Any, vectors: Any
) -> None:
    """Decompose (B A) (B A)^T for left triangles A and right ones B, or without B just A."""
    n, size = left.shape[1], triangle_size(left.shape[1])
    A = as_buffer(work)
    B, M, S, Z = A + size, A + 2 * size, A + 3 * size, A + 4 * size
    diagonal = Z + n * padded(n)
    off, scratch = diagonal + 4 * (n + 1), diagonal + 8 * (n + 1)
    for start in range(0, len(rows), WIDTH):
        pack(left, lane_indices(rows, start), A if len(columns) else S)
        if not len(columns):
            mirror_diagonal_blocks(S, n)
        else:
            if start < len(columns):  # A single column serves every row.
                pack(right, lane_indices(columns, start), B)
            whiten(B, A, n, M, S)
        tridiagonalize(S, n, diagonal, off, scratch)
        _multiply_reflectors(S, n, Z, scratch)
        _diagonalize(diagonal, off, n, Z)
        targets = lane_indices(slots, start)
        for k in range(n):
            scatter(values, targets, k, diagonal[4 * k])
            for row in range(n):
                scatter(vectors, targets, k * n + row, Z[k * padded(n) + row])
