"""Pairs of matrices whose leading axes broadcast."""

import functools
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _validation as validation
from .._base import slices
from . import backends, doubling, lapack, parallel, tiling
from .matrices import Matrices, direct_point
from .samples import Array, average_of_directions, gaps_in
from .tiling import Measure


def _two_stacks(P: ArrayLike, Q: ArrayLike) -> tuple[Array, Array]:
    p, q = validation.as_square(P, "P"), validation.as_square(Q, "Q")
    if q.shape[-1] != p.shape[-1]:
        raise ValueError(
            f"P holds matrices of size {p.shape[-1]}, but Q holds matrices of size {q.shape[-1]}."
        )
    return p, q


def broadcast_pairs(
    P: ArrayLike, Q: ArrayLike
) -> tuple[Matrices, Matrices, Array, Array, tuple[int, ...]]:
    """Factor each matrix once; return both sides, the indices of each pair, and their shape."""
    p, q = _two_stacks(P, Q)
    n = p.shape[-1]
    shape, n_left, n_right = p.shape[:-2], p.size // n**2, q.size // n**2
    is_batch = p.dtype == q.dtype and n_left + n_right <= 8  # One batch of lanes can factor both.
    rows, columns = np.arange(n_left), np.arange(n_right)
    if shape != q.shape[:-2]:
        rows, columns = np.broadcast_arrays(rows.reshape(shape), columns.reshape(q.shape[:-2]))
        shape, rows, columns = rows.shape, rows.flatten(), columns.flatten()
    backends.COMPARING.expect(n, len(rows))
    if is_batch:
        try:
            both = Matrices.checked(np.concatenate([p, q], axis=None).reshape(-1, n, n), "")
            return both, both, rows, columns + n_left, shape
        except ValueError:
            pass  # The checks below name the argument at fault.
    left = Matrices.checked(p.reshape(-1, n, n), "P", p.shape[:-2])
    right = Matrices.checked(q.reshape(-1, n, n), "Q", q.shape[:-2])
    return left, right, rows, columns, shape


def broadcast_measure(P: ArrayLike, Q: ArrayLike, measure: Measure) -> Any:
    """Compare matrices along broadcast leading axes; a single pair gives a float."""
    p, q = _two_stacks(P, Q)
    shape, n, setting = p.shape[:-2], p.shape[-1], measure.ab_setting
    is_paired = p.shape == q.shape and p.dtype == q.dtype
    size = 2 * n if p.dtype.kind == "c" else n
    backend = backends.COMPARING.choose(size, p.size // (n * n)) if is_paired else lapack
    values = None
    if backend is not lapack and setting is not None:
        left, right = (p.reshape(-1, n, n), q.reshape(-1, n, n)) if shape else (p[None], q[None])
        values = _in_one_pass(left, right, backend, *setting)
        if (gaps := gaps_in(values)).size:
            try:
                values[gaps] = _with_factors(left[gaps], right[gaps], measure)[0]
            except ValueError:
                values = None  # The checks below name the matrix as the user knows it.
    if values is None:
        values, shape = _with_factors(p, q, measure)
    return values.reshape(shape) if shape else values.item()


def _with_factors(p: Array, q: Array, measure: Measure) -> tuple[Array, tuple[int, ...]]:
    left, right, rows, columns, shape = broadcast_pairs(p, q)
    return tiling.compare_listed(left, right, rows, columns, measure, n_jobs=None), shape


def _in_one_pass(
    P: Array, Q: Array, simd: ModuleType, alpha: float, beta: float, mode: int
) -> Array:
    """Compare matrices that each meet one other, so that keeping their factors gains nothing.

    A pair gets NaN unless it is clearly valid and its result clearly accurate.
    """
    is_complex = P.dtype.kind == "c"
    if len(P) > 1 and len(P) > (step := _pairs_per_task(P.shape[1], is_complex)):
        out = np.empty(len(P))

        def fill(part: slice) -> None:
            out[part] = _in_one_pass(P[part], Q[part], simd, alpha, beta, mode)

        parallel.in_threads(fill, slices(len(P), step), None)
        return out
    limits = validation.limits_for(P)
    if is_complex:
        P, Q = doubling.as_real(np.concatenate([P, Q])).reshape(2, len(P), -1, 2 * P.shape[1])
    P, Q = np.ascontiguousarray(P, float), np.ascontiguousarray(Q, float)
    if point := direct_point(alpha, beta, mode):
        directed = functools.partial(simd.unchecked_directly, P, Q, limits)
        values = average_of_directions(directed, *point, mode)
    else:
        values = simd.sum_ab_terms(*simd.unchecked_spectra(P, Q, limits), alpha, beta, mode)
    return 0.5 * values if is_complex else values


def _pairs_per_task(n: int, is_complex: bool) -> int:
    if is_complex:  # Their doubled copies have to stay in the cache.
        return max(1, 2**13 // n**2)
    return 8 * (1 + int(0.001 / (8 * backends.lane_seconds(n))))
