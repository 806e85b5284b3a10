"""Symmetric or Hermitian matrices as real vectors of the same norm."""

import functools

import numpy as np

from .._utils.types import Array


@functools.cache
def upper_triangle(n: int) -> tuple[Array, Array, Array]:
    """Return the rows and columns of the upper triangle, and the weights that keep the norm."""
    i, j = np.triu_indices(n)
    return i, j, np.where(i == j, 1.0, np.sqrt(2))


def vector_length(n: int, is_complex: bool) -> int:
    """Return the length of the vectors of `as_vectors`."""
    return n * n if is_complex else n * (n + 1) // 2


@functools.cache
def _places(n: int) -> tuple[Array, Array]:
    """Return where a vector's entries lie in its matrix, and where the matrix's lie in it."""
    i, j, _ = upper_triangle(n)
    in_vector = np.empty((n, n), dtype=np.intp)
    in_vector[j, i] = in_vector[i, j] = np.arange(len(i))
    return i * n + j, in_vector


def as_vectors(stack: Array) -> Array:
    """Return upper triangles of the matrices' norm, and after them any imaginary parts."""
    n, (i, j, weights) = stack.shape[1], upper_triangle(stack.shape[1])
    entries = stack.reshape(-1, n * n).take(_places(n)[0], axis=1) * weights
    return (
        np.hstack([entries.real, entries.imag[:, i != j]]) if stack.dtype.kind == "c" else entries
    )


def from_vectors(vectors: Array, n: int) -> Array:
    """Invert `as_vectors`."""
    (i, j, weights), places = upper_triangle(n), _places(n)[1]
    entries = vectors[:, : len(i)] / weights
    if vectors.shape[1] == len(i):
        return entries.take(places, axis=1)
    entries = entries.astype(complex)
    entries[:, i != j] += 1j * vectors[:, len(i) :] / np.sqrt(2)
    return np.hstack([entries, entries.conj()]).take(
        places + len(i) * np.tri(n, k=-1, dtype=int), 1
    )
