"""Congruences of symmetric or Hermitian matrices, and their entries as vectors."""

import functools

import numpy as np

from .._parallel.blas import one_blas_thread
from .._utils.indices import slices
from .._utils.types import Array
from .lapack import adjoint


def congruence(filters: Array, stack: Array) -> Array:
    """Return ``filters @ X @ filters^H`` for each X, exactly symmetric."""
    n, size = stack.shape[2], len(filters)
    out = np.empty((len(stack), size, size), np.result_type(filters, stack))
    left, right = 0.5 * filters, adjoint(filters)
    for part in slices(len(stack), 2**15 // (n * size)):  # Temporaries stay in the cache.
        product = left @ (stack[part].reshape(-1, n) @ right).reshape(-1, n, size)
        np.add(product, adjoint(product), out=out[part])
    return out


def weighted_sum(stack: Array, weights: Array) -> Array:
    """Return the weighted sum of the matrices, exactly symmetric."""
    with one_blas_thread(stack.size > 2**13):  # Threads would split the sum.
        half = (0.5 * weights @ stack.reshape(len(stack), -1)).reshape(stack.shape[1:])
    return half + adjoint(half)


def gram(root: Array) -> Array:
    """Return ``root @ root^H``, exactly symmetric."""
    matrix = root @ adjoint(root)
    return 0.5 * (matrix + adjoint(matrix))


def polar_factor(stack: Array) -> Array:
    """Return the rotation that is nearest to each matrix."""
    left, _, right = np.linalg.svd(stack)
    return left @ right


@functools.cache
def upper_triangle(n: int) -> tuple[Array, Array, Array]:
    """Return the rows and columns of the upper triangle, and the weights that keep the norm."""
    i, j = np.triu_indices(n)
    return i, j, np.where(i == j, 1.0, np.sqrt(2))


def as_vectors(stack: Array) -> Array:
    """Return upper triangles of the matrices' norm, and after them any imaginary parts."""
    n, (i, j, weights) = stack.shape[1], upper_triangle(stack.shape[1])
    entries = stack.reshape(-1, n * n).take(i * n + j, axis=1) * weights
    return (
        np.hstack([entries.real, entries.imag[:, i != j]]) if stack.dtype.kind == "c" else entries
    )


def from_vectors(vectors: Array, n: int) -> Array:
    """Invert `as_vectors`."""
    i, j, weights = upper_triangle(n)
    entries = vectors[:, : len(i)] / weights
    if vectors.shape[1] > len(i):
        entries = entries.astype(complex)
        entries[:, i != j] += 1j * vectors[:, len(i) :] / np.sqrt(2)
    places = np.empty((n, n), dtype=np.intp)
    places[j, i] = places[i, j] = np.arange(len(i))
    if entries.dtype.kind == "c":
        places[j, i] += len(i)
        entries = np.hstack([entries, entries.conj()])
    return entries.take(places, axis=1)


def squared_norms(stack: Array) -> Array:
    """Return the sum of the squared magnitudes of each vector or matrix."""
    rows = stack.reshape(len(stack), -1)
    return np.vecdot(rows, rows).real
