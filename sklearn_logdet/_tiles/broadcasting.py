"""Tile of matrices whose leading axes broadcast."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._linalg import backends, costs
from .._parallel.threads import in_threads
from .._samples.matrices import Matrices
from .._utils import validation
from .._utils.indices import slices
from .._utils.types import Array
from . import tiling
from .tiling import PairFunction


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
    rows, columns = np.arange(n_left), np.arange(n_right)
    if shape != q.shape[:-2]:
        rows, columns = np.broadcast_arrays(rows.reshape(shape), columns.reshape(q.shape[:-2]))
        shape, rows, columns = rows.shape, rows.flatten(), columns.flatten()
    left = Matrices(p.reshape(-1, n, n), "P", p.shape[:-2])
    right = Matrices(q.reshape(-1, n, n), "Q", q.shape[:-2])
    return left, right, rows, columns, shape


def broadcast_measure(
    P: ArrayLike,
    Q: ArrayLike,
    measure: PairFunction,
    ab_setting: tuple[float, float, int] | None = None,
) -> Any:
    """Compare matrices along broadcast leading axes; a single pair gives a float.

    With alpha, beta and the mode in `ab_setting`, matrices that each meet one other are first tried
    in one pass, since keeping their factors would gain nothing.
    """
    p, q = _two_stacks(P, Q)
    shape, n, values = p.shape[:-2], p.shape[-1], None
    if ab_setting is not None and p.shape == q.shape and p.dtype == q.dtype:
        left, right = p.reshape(-1, n, n), q.reshape(-1, n, n)
        values = _in_one_pass(left, right, *ab_setting)
        if (gaps := np.isnan(values).nonzero()[0]).size == len(values):
            values = None
        elif gaps.size:
            try:
                values[gaps] = _with_factors(left[gaps], right[gaps], measure)[0]
            except ValueError:
                values = None  # The checks below name the matrix as the user knows it.
    if values is None:
        values, shape = _with_factors(p, q, measure)
    return values.reshape(shape) if shape else values.item()


def _with_factors(p: Array, q: Array, measure: PairFunction) -> tuple[Array, tuple[int, ...]]:
    left, right, rows, columns, shape = broadcast_pairs(p, q)
    return tiling.compare_listed(left, right, rows, columns, measure, n_jobs=None), shape


def _in_one_pass(P: Array, Q: Array, alpha: float, beta: float, mode: int) -> Array:
    (count, n, _), limits = P.shape, validation.limits_for(P)
    backend = backends.for_pairs(n, count, count)
    if count == 1:
        return backend.in_one_pass(P, Q, limits, alpha, beta, mode)
    out = np.empty(count)

    def fill(part: slice) -> None:
        out[part] = backend.in_one_pass(P[part], Q[part], limits, alpha, beta, mode)

    # The doubled copies of complex matrices have to stay in the cache.
    size = (
        2**13 // n**2 if P.dtype.kind == "c" else 8 * (1 + int(0.001 / (8 * costs.lane_seconds(n))))
    )
    in_threads(fill, slices(count, size), None)
    return out
