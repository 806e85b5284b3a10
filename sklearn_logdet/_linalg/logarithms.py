"""Logarithms of many positive definite matrices, as the vectors of `.vectorizing`, and back."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm

from .._parallel.threads import in_threads
from .._utils.indices import slices
from .._utils.types import Array
from . import backends, costs, eigen
from .lapack import adjoint, compose, outer_products
from .protocols import Logarithms
from .vectorizing import as_vectors, vector_length

# Eigenvectors are accurate in norm, so between two channels an exponential errs by the rounding
# unit times the ratio of their scales. Up to this gap of log-variances, that is under 1e-12.
_WIDEST_GAP = 16.0


def _completed(found: Array, slowly: Callable[[Array], tuple[Array, Array]]) -> Array:
    """Fill in the matrices that the backend has handed over."""
    if np.count_nonzero(is_hard := np.isnan(found[:, 0])):
        found[is_hard] = as_vectors(compose(*slowly(np.flatnonzero(is_hard))))
    return found


def _in_tasks(
    compute: Callable[[Logarithms, Array], Array],
    stack: Array,
    is_complex: bool,
    n_jobs: int | None,
) -> Array:
    """Join ``compute(backend, rows)`` over a few rows of the stack at a time."""
    count, n, _ = stack.shape
    backend, step = backends.for_logarithms(n, count), costs.matrices_per_task(n)
    if count <= step:
        return compute(backend, np.arange(count))
    out = np.empty((count, vector_length(n, is_complex)))

    def fill(part: slice) -> None:
        out[part] = compute(backend, np.arange(part.start, part.stop))

    in_threads(fill, slices(count, step), n_jobs)
    return out


def logarithms(stack: Array, n_jobs: int | None = None) -> Array:
    """Return the logarithm of each matrix."""
    stack = np.ascontiguousarray(stack)

    def compute(backend: Logarithms, rows: Array) -> Array:
        found = backend(stack, rows, stack, eigen.NO_COLUMNS)
        return _completed(found, lambda hard: eigen.in_any_units(stack[rows[hard]]))

    return _in_tasks(compute, stack, stack.dtype.kind == "c", n_jobs)


def exponentials(stack: Array, of_eigenvalues: Callable[[Array], Array] = np.exp) -> Array:
    """Return the exponential of each symmetric matrix, with the digits of its small channels."""
    found = eigen.mapped(stack, eigen.eigh, of_eigenvalues)
    levels = stack.diagonal(0, 1, 2).real
    if (graded := np.flatnonzero(np.ptp(levels, axis=1) > _WIDEST_GAP)).size:
        # Scaling and squaring only multiplies, which keeps each entry at its own scale.
        halves = 0.5 * expm(stack[graded])
        found[graded] = halves + adjoint(halves)
    return found


def whitened_by_triangles(
    backend: Logarithms, lower: Array, rows: Array, inverse: Array, columns: Array
) -> Array:
    """Return the logarithm of each ``W P W^H``, as in `eigen.whitened_log_eigh`."""
    found = backend(lower, rows, inverse, columns)
    return _completed(found, lambda k: eigen.by_singular_values(lower, rows, inverse, columns, k))


def whitened_logarithms(lower: Array, whiteners: Array, n_jobs: int | None) -> Array:
    """Return the same for any W. The factors come block after block, with a W for each block."""
    per_block = len(lower) // len(whiteners)

    def compute(backend: Logarithms, rows: Array) -> Array:
        columns = rows // per_block if len(whiteners) > 1 else np.zeros(1, np.intp)
        squares = outer_products(whiteners[columns] @ lower[rows[0] : rows[-1] + 1])
        found = backend(squares, rows - rows[0], squares, eigen.NO_COLUMNS)
        return _completed(
            found, lambda k: eigen.by_singular_values(lower, rows, whiteners, columns, k)
        )

    return _in_tasks(compute, lower, "c" in (lower.dtype.kind, whiteners.dtype.kind), n_jobs)
