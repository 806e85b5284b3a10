"""Eigendecompositions of many matrices, for centroids and matrix functions.

Eigenvectors come conjugated, in rows: ``S = adjoint(vectors) @ diag(values) @ vectors``.
"""

import numpy as np

from .._base import slices
from . import backends, lapack, parallel
from .samples import Array

_WIDEST = 1e6  # Beyond this spread, small eigenvalues need singular values to keep ten digits.
_NO_COLUMNS = np.empty(0, dtype=np.intp)


def _decompose(
    left: Array, rows: Array, right: Array, columns: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    n = left.shape[1]
    backend = backends.DECOMPOSING.choose(n, len(rows))
    step = 8 * (1 + int(0.01 / (8 * 4 * backends.lane_seconds(n))))
    if len(rows) <= step:
        return backend.decompose(left, rows, right, columns)
    values, vectors = (
        np.empty((len(rows), n)),
        np.empty((len(rows), n, n), np.result_type(left, right)),
    )

    def fill(part: slice) -> None:
        own_columns = columns[part] if len(columns) > 1 else columns
        values[part], vectors[part] = backend.decompose(left, rows[part], right, own_columns)

    parallel.in_threads(fill, slices(len(rows), step), n_jobs)
    return values, vectors


def eigh(stack: Array) -> tuple[Array, Array]:
    """Return the eigenvalues, in any order, and eigenvectors of each symmetric matrix."""
    stack = np.ascontiguousarray(stack)
    values, vectors = _decompose(stack, np.arange(len(stack)), stack, _NO_COLUMNS, None)
    sizes = np.abs(values).sum(axis=1)
    # The lanes square their entries.
    failed = np.flatnonzero(~((sizes > 1e-100) & (sizes < 1e100)))
    if failed.size:
        values[failed], vectors[failed] = lapack.decompose(stack, failed, stack, _NO_COLUMNS)
    return values, vectors


def whitened_log_eigh(
    lower: Array, rows: Array, inverse: Array, columns: Array, n_jobs: int | None = None
) -> tuple[Array, Array]:
    """Return the log-eigenvalues and eigenvectors of ``W P W^H``.

    P has the Cholesky factors ``lower[rows]``, and W is ``inverse[columns]``, lower triangular.
    A single column serves every row.
    """
    values, vectors = _decompose(lower, rows, inverse, columns, n_jobs)
    low, high = np.minimum.reduce(values, None), np.maximum.reduce(values, None)
    if low > 1e-100 and high < min(1e100, _WIDEST * low):
        return np.log(values), vectors
    low, high = values.min(axis=1), values.max(axis=1)
    hard = np.flatnonzero(~((low > 1e-100) & (high < np.minimum(1e100, _WIDEST * low))))
    ratio = inverse[columns[hard] if len(columns) > 1 else columns] @ lower[rows[hard]]
    directions, values[hard], _ = np.linalg.svd(ratio)
    logs, vectors[hard] = np.log(values), lapack.adjoint(directions)
    logs[hard] *= 2
    return logs, vectors


def compose(values: Array, vectors: Array) -> Array:
    """Return the matrices that have these eigenvalues and eigenvectors."""
    return lapack.adjoint(vectors) @ (values[..., None] * vectors)
