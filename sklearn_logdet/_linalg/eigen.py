"""Eigendecompositions of many matrices, for centroids and matrix functions.

Eigenvectors come conjugated, in rows: ``S = adjoint(vectors) @ diag(values) @ vectors``.
"""

from collections.abc import Callable

import numpy as np

from .._parallel.threads import in_threads
from .._utils.indices import slices
from .._utils.types import Array
from . import backends, costs, lapack
from .lapack import compose

_WIDEST = 1e6  # Beyond this spread, small eigenvalues need singular values to keep ten digits.
NO_COLUMNS = np.empty(0, dtype=np.intp)


def _decompose(
    left: Array, rows: Array, right: Array, columns: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    count, n = len(rows), left.shape[1]
    decompose = backends.for_eigenvectors(n, count)
    step = 8 * (1 + int(0.01 / (8 * 4 * costs.lane_seconds(n))))
    if count <= step:
        return decompose(left, rows, right, columns)
    values, vectors = np.empty((count, n)), np.empty((count, n, n), np.result_type(left, right))

    def fill(part: slice) -> None:
        own_columns = columns[part] if len(columns) > 1 else columns
        values[part], vectors[part] = decompose(left, rows[part], right, own_columns)

    in_threads(fill, slices(len(rows), step), n_jobs)
    return values, vectors


def eigh(stack: Array, n_jobs: int | None = None) -> tuple[Array, Array]:
    """Return the eigenvalues, in any order, and eigenvectors of each symmetric matrix."""
    stack = np.ascontiguousarray(stack)
    values, vectors = _decompose(stack, np.arange(len(stack)), stack, NO_COLUMNS, n_jobs)
    sizes = np.abs(values).sum(axis=1)
    # The lanes square their entries.
    failed = np.flatnonzero(~((sizes > 1e-100) & (sizes < 1e100)))
    if failed.size:
        values[failed], vectors[failed] = lapack.decompose(stack, failed, stack, NO_COLUMNS)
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
    values[hard] = 1
    logs = np.log(values)
    logs[hard], vectors[hard] = by_singular_values(lower, rows, inverse, columns, hard)
    return logs, vectors


def by_singular_values(
    lower: Array, rows: Array, inverse: Array, columns: Array, chosen: Array
) -> tuple[Array, Array]:
    """Return some results of `whitened_log_eigh`, however widely the eigenvalues are spread."""
    ratio = inverse[columns[chosen] if len(columns) > 1 else columns] @ lower[rows[chosen]]
    directions, singular, _ = np.linalg.svd(ratio)
    return 2 * np.log(singular), lapack.adjoint(directions)


def log_eigh(stack: Array, n_jobs: int | None = None) -> tuple[Array, Array]:
    """Return the log-eigenvalues and eigenvectors of each positive definite matrix."""
    values, vectors = eigh(stack, n_jobs)
    wide = np.flatnonzero(~(values.max(axis=1) < _WIDEST * values.min(axis=1)))
    values[wide] = 1
    logs = np.log(values)
    if wide.size:
        logs[wide], vectors[wide] = in_any_units(stack[wide])
    return logs, vectors


def in_any_units(stack: Array) -> tuple[Array, Array]:
    """Return `log_eigh`, however widely the eigenvalues are spread."""
    # In falling order of the channels' scales, singular values are accurate in any units.
    order = np.argsort(-stack.diagonal(0, 1, 2).real, axis=1)
    ordered = stack[np.arange(len(stack))[:, None, None], order[:, :, None], order[:, None, :]]
    directions, singular, _ = np.linalg.svd(lapack.cholesky(ordered))
    directions = np.take_along_axis(directions, order.argsort(axis=1)[:, :, None], axis=1)
    return 2 * np.log(singular), lapack.adjoint(directions)


def in_chunks(fill: Callable[[slice], None], count: int, n: int, n_jobs: int | None) -> None:
    """Call `fill` on slices of matrices that are to be decomposed, while they are in the cache."""
    backends.for_eigenvectors(n, count)  # Chosen for the whole job, which no slice would repay.
    in_threads(fill, slices(count, 8 * (1 + 2**12 // n**2)), n_jobs)


def mapped(
    stack: Array,
    decompose: Callable[[Array, int], tuple[Array, Array]],
    function: Callable[[Array], Array],
) -> Array:
    """Apply a function to the values that `decompose` finds; the result is exactly symmetric."""
    out = np.empty(stack.shape, stack.dtype)

    def fill(part: slice) -> None:
        values, vectors = decompose(stack[part], 1)
        half = compose(0.5 * function(values), vectors)
        np.add(half, lapack.adjoint(half), out=out[part])

    in_chunks(fill, len(stack), stack.shape[1], None)
    return out
