"""Pairs of matrices whose leading axes broadcast."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _validation as validation
from . import backends, tiling
from .matrices import Matrices
from .samples import Array
from .tiling import Measure


def broadcast_pairs(
    P: ArrayLike, Q: ArrayLike
) -> tuple[Matrices, Matrices, Array, Array, tuple[int, ...]]:
    """Factor each matrix once; return both sides, the indices of each pair, and their shape."""
    p, q = validation.as_square(P, "P"), validation.as_square(Q, "Q")
    n = p.shape[-1]
    if q.shape[-1] != n:
        raise ValueError(
            f"P holds matrices of size {n}, but Q holds matrices of size {q.shape[-1]}."
        )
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
    left, right, rows, columns, shape = broadcast_pairs(P, Q)
    values = tiling.compare_listed(left, right, rows, columns, measure, n_jobs=None)
    return values.reshape(shape) if shape else float(values[0])
