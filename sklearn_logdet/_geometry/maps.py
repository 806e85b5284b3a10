"""Geodesics, whitening, and the maps to and from a tangent space."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from .._base import slices
from .._engine import backends, eigen, parallel
from .._engine.broadcasting import broadcast_pairs
from .._engine.lapack import adjoint
from .._engine.matrices import Matrices
from .._engine.samples import Array


def geodesic(P: ArrayLike, Q: ArrayLike, t: ArrayLike = 0.5) -> Array:
    """Compute the point ``P^(1/2) (P^(-1/2) Q P^(-1/2))^t P^(1/2)``, eq. (105).

    Parameters
    ----------
    P, Q : array-like of shape (..., n, n)
        Positive definite matrices.
    t : float or array-like, default=0.5
        0 gives P and 1 gives Q. It broadcasts with their leading axes.

    Returns
    -------
    point : ndarray of shape (..., n, n)

    Examples
    --------
    >>> from sklearn_logdet import geodesic
    >>> geodesic([[1.0]], [[16.0]], [0.25, 0.5]).round(6).ravel()
    array([2., 4.])
    """
    positions = np.asarray(t, dtype=float)
    if not np.isfinite(positions).all():
        raise ValueError(f"t must be finite, not {t!r}.")
    start, end, rows, columns, shape = broadcast_pairs(P, Q)
    logs, vectors = eigen.whitened_log_eigh(end.lower, columns, start.inverse, rows)
    coloured = (vectors @ adjoint(start.lower[rows])).reshape(*shape, start.size, start.size)
    return eigen.compose(np.exp(positions[..., None] * logs.reshape(*shape, -1)), coloured)


def congruence(filters: Array, stack: Array) -> Array:
    """Return ``filters @ X @ filters^H`` for each X, exactly symmetric."""
    n, size = stack.shape[2], len(filters)
    out = np.empty((len(stack), size, size), np.result_type(filters, stack))
    left, right = 0.5 * filters, adjoint(filters)
    for part in slices(len(stack), 2**15 // (n * size)):  # Temporaries stay in the cache.
        product = left @ (stack[part].reshape(-1, n) @ right).reshape(-1, n, size)
        np.add(product, adjoint(product), out=out[part])
    return out


def polar_rotation(reference: Matrices) -> Array:
    """Return the rotation from a matrix's triangular whitener to its inverse square root."""
    left, _, right = np.linalg.svd(reference.lower[0])
    return left @ right


def inverse_root(matrix: Array) -> Array:
    """Return the inverse square root, in a form that whitens whatever the channels' units."""
    reference = Matrices(matrix[None])
    return polar_rotation(reference) @ reference.inverse[0]


@functools.cache
def upper_triangle(n: int) -> tuple[Array, Array, Array]:
    """Return the rows and columns of the upper triangle, and the weights that keep the norm."""
    i, j = np.triu_indices(n)
    return i, j, np.where(i == j, 1.0, np.sqrt(2))


def to_tangent(
    X: Matrices, reference: Matrices, rotation: Array | None, n_jobs: int | None
) -> Array:
    """Return the logarithm of each whitened matrix as a vector of the same norm.

    The vector is the upper triangle, followed for complex matrices by its imaginary parts.
    """
    n, (i, j, weights) = X.size, upper_triangle(X.size)
    is_complex = X.is_complex or reference.is_complex
    out, places = np.empty((len(X), n**2 if is_complex else len(i))), i * n + j
    backends.DECOMPOSING.expect(n, len(X))

    def fill(part: slice) -> None:
        rows = np.arange(part.start, part.stop)
        logs, vectors = eigen.whitened_log_eigh(
            X.lower, rows, reference.inverse, np.zeros(1, np.intp), 1
        )
        if rotation is not None:
            vectors = (vectors.reshape(-1, n) @ adjoint(rotation)).reshape(-1, n, n)
        entries = eigen.compose(logs, vectors).reshape(-1, n * n).take(places, axis=1) * weights
        out[part] = np.hstack([entries.real, entries.imag[:, i != j]]) if is_complex else entries

    parallel.in_threads(fill, slices(len(X), 8 * (1 + 2**12 // n**2)), n_jobs)
    return out


def as_logarithms(vectors: Array, n: int) -> Array:
    """Return tangent vectors as symmetric or Hermitian matrices."""
    i, j, weights = upper_triangle(n)
    entries = vectors[:, : len(i)] / weights
    if vectors.shape[1] > len(i):
        entries = entries.astype(complex)
        entries[:, i != j] += 1j * vectors[:, len(i) :] / np.sqrt(2)
    places = np.empty((n, n), dtype=np.intp)
    places[j, i], places[i, j] = (
        np.arange(len(i)) + len(i) * (entries.dtype.kind == "c"),
        np.arange(len(i)),
    )
    return (np.hstack([entries, entries.conj()]) if entries.dtype.kind == "c" else entries).take(
        places, axis=1
    )


def from_tangent(vectors: Array, reference: Matrices, rotation: Array) -> Array:
    """Invert `to_tangent`."""
    n = reference.size
    logs, directions = eigen.eigh(as_logarithms(vectors, n))
    coloured = directions.reshape(-1, n) @ (rotation @ adjoint(reference.lower[0]))
    return eigen.compose(np.exp(logs), coloured.reshape(-1, n, n))
