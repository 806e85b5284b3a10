"""The kernel that finds matrix logarithms, without any eigenvalues.

A matrix is reduced to a tridiagonal T. The logarithm of T is a sum of the inverses of 16 or 32
shifted copies, each of which takes n^2 operations, and the reflectors then take it back. That is
about 4 n^3 operations in all, against some 25 n^3 by way of eigenvectors.
"""

import math
from typing import Any

import numpy as np
from numba import types

from ..rational import NARROW, WIDE
from . import elementary  # noqa: F401  # It defines np.log on lanes.
from .arrays import lane_indices, scatter
from .compiler import WORKSPACE, helper, inlined, kernel, reads, writes
from .layout import column, mirror_diagonal_blocks, padded, triangle_size
from .memory import Buffer, as_buffer, cell_of, height_of, lanes_of, quad, quad_of
from .triangular import load_symmetric
from .tridiagonal import hold_update, tridiagonalize, update_and_multiply

_TINY = 1e-100  # Added to entries that decay, since subnormal numbers are slow.
_ABSORBER = 1e-60  # Adding and subtracting it removes that again.
_SQRT2 = math.sqrt(2)
_ROOM = 64  # For the poles, in whole quads of any width.
# Rows: the poles and the residues of both rules. Spare poles lie at 1, and have no residue.
_TABLE = np.array(
    [
        np.pad(values, (0, _ROOM - len(values)), constant_values=spare)
        for rule in (NARROW, WIDE)
        for values, spare in ((rule.poles, 1), (rule.residues, 0))
    ]
).ravel()
_N_NARROW, _N_WIDE = len(NARROW.poles), len(WIDE.poles)
_LEAST_NARROW, _LEAST_WIDE = NARROW.least, WIDE.least
_OFFSET_NARROW, _OFFSET_WIDE = NARROW.offset, WIDE.offset


def workspace_size(n: int, height: int) -> int:
    """Return how many cells `find_logarithms` needs."""
    vectors = 4 * padded(n, height) + (4 * n + 6) * height
    return 4 * triangle_size(n, height) + vectors + 4 * _ROOM


@helper
def _normalize(diagonal: Buffer, off: Buffer, n: int) -> Any:
    """Scale T to eigenvalues of at most 1.

    Returns the scale, or NaN if no rule covers them, and whether the narrow rule does.
    """
    height = height_of(off)
    off[0] = off[height * n] = 0.0
    scale = cell_of(off, 0.0)
    for k in range(0, height * n, height):
        scale = np.maximum(scale, diagonal[k] + np.abs(off[k]) + np.abs(off[k + height]))
    is_wide = is_narrow = (scale > 1e-100) & (scale < 1e100)
    reciprocal, wide_pivot, narrow_pivot = 1.0 / scale, cell_of(off, 1.0), cell_of(off, 1.0)
    for k in range(0, height * n, height):  # All pivots of T - x are positive if x lies below T.
        diagonal[k], off[k] = diagonal[k] * reciprocal, off[k] * reciprocal
        wide_pivot = diagonal[k] - _LEAST_WIDE - off[k] * off[k] / wide_pivot
        narrow_pivot = diagonal[k] - _LEAST_NARROW - off[k] * off[k] / narrow_pivot
        is_wide, is_narrow = is_wide & (wide_pivot > 0.0), is_narrow & (narrow_pivot > 0.0)
    return np.where(is_wide, scale, np.nan), is_narrow


@inlined
def _invert_shifted(
    diagonal: Buffer, off: Buffer, n: int, poles: Any, residues: Any, ratios: Buffer, peaks: Buffer
) -> None:
    """Describe ``residue / (T + pole)`` for a quad of poles.

    Its diagonal is `peaks`, and left of that each entry is the next one times its column's ratio.
    """
    height, ratio = height_of(off), quad_of(0.0)
    for k in range(0, height * n, height):
        reciprocal = 1.0 / (poles + diagonal[k] + ratio * off[k])
        ratios[k] = ratio = -off[k + height] * reciprocal
        peaks[k] = residues * reciprocal
    peak = quad_of(0.0)
    for k in range(height * (n - 1), -1, -height):
        peaks[k] = peak = quad(peaks, k) + quad(ratios, k) * quad(ratios, k) * peak


@inlined
def _subtract_two(F: Buffer, n: int, ratios: Buffer, peaks: Buffer, unit: Buffer) -> None:
    """Subtract two of those inverses from F. The quad at ``unit - k`` is 1 in row k alone."""
    height = height_of(F)
    for top in range(0, n, height):
        x = y = quad_of(0.0)
        for k in range(min(top + height, n) - 1, top - 1, -1):
            x = x * ratios[height * k] + (quad(unit, top - k) * peaks[height * k] + _TINY)
            y = y * ratios[height * k + 1] + (quad(unit, top - k) * peaks[height * k + 1] + _TINY)
            F[top, k] = column(F, top, k) - x - y
        for k in range(top - 1, -1, -1):
            x, y = x * ratios[height * k] + _TINY, y * ratios[height * k + 1] + _TINY
            F[top, k] = column(F, top, k) - x - y


@helper
def _reflect_rows(F: Buffer, top: int, S: Buffer) -> None:
    """Multiply a panel of F, from the right, by the reflectors that end above it."""
    shares = quad_of(0.0)
    for i in range(2, top + 2):  # The last pass only applies what the one before has found.
        total, following = quad_of(0.0), min(i, top)
        for k in range(i - 1):
            F[top, k] = part = column(F, top, k) - shares * S[i - 1, k]
            total += part * S[following, k]
        shares = (total + column(F, top, i - 1) * S[following, i - 1]) * S[following, following]


@helper
def _reflect_back(F: Buffer, n: int, S: Buffer, vectors: Buffer) -> None:
    """Undo on F what `tridiagonalize` did to S, a panel at a time so that it stays in the cache."""
    height = height_of(F)
    size = padded(n, height)
    v = vectors + 2 * size
    for k in range(0, 3 * size, height):
        vectors[k] = quad_of(0.0)
    for top in range(0, n, height):
        _reflect_rows(F, top, S)
        end = min(top + height, n)
        for i in range(max(top + 1, 2), min(end + 1, n + 1)):
            for k in range(i if i < n else 0):
                v[k] = S[i, k]
            update_and_multiply(F, end, vectors, size)
            if i < n:
                hold_update(end, S[i, i], vectors, size)


_INDICES = reads(1, types.intp)


@kernel(reads(3), _INDICES, reads(3), _INDICES, _INDICES, WORKSPACE, writes(2))
def find_logarithms(
    left: Any, rows: Any, right: Any, columns: Any, slots: Any, work: Any, out: Any
) -> None:
    """Do what `..lapack.logarithms` does."""
    A = as_buffer(work)
    n, height = left.shape[1], height_of(A)
    size, run = triangle_size(n, height), height * (n + 1)
    F, S, diagonal = A + 2 * size, A + 3 * size, A + 4 * size
    off, ratios, peaks = diagonal + run, diagonal + 2 * run, diagonal + 3 * run
    unit = peaks + run + height
    table = unit + height
    vectors, unit[0] = table + len(_TABLE), 1.0
    for k in range(len(_TABLE)):
        table[k] = _TABLE[k]

    for start in range(0, len(rows), lanes_of(A)):
        load_symmetric(left, rows, right, columns, start, A)
        tridiagonalize(S, n, diagonal, off, vectors)
        scale, is_narrow = _normalize(diagonal, off, n)

        for k in range(0, size, height):
            F[k] = quad_of(0.0)
        n_poles = _N_NARROW if np.all(is_narrow) else _N_WIDE
        narrowness = quad_of(0.0) + np.where(is_narrow, cell_of(A, 1.0), 0.0)
        for k in range(0, n_poles, height):
            poles = np.where(narrowness > 0.0, quad(table, k), quad(table, 2 * _ROOM + k))
            residues = np.where(
                narrowness > 0.0, quad(table, _ROOM + k), quad(table, 3 * _ROOM + k)
            )
            _invert_shifted(diagonal, off, n, poles, residues, ratios, peaks)
            for pole in range(0, min(height, n_poles), 2):
                _subtract_two(F, n, ratios + pole, peaks + pole, unit)
        offset = np.log(scale) + np.where(is_narrow, cell_of(A, _OFFSET_NARROW), _OFFSET_WIDE)
        for k in range(n):
            F[k, k] += offset
        mirror_diagonal_blocks(F, n)
        _reflect_back(F, n, S, vectors)

        targets, place = lane_indices(A, slots, start), 0
        for j in range(n):
            scatter(out, targets, place, F[j, j])
            for i in range(j + 1, n):
                scatter(out, targets, place + i - j, _SQRT2 * (F[i, j] + _ABSORBER - _ABSORBER))
            place += n - j
