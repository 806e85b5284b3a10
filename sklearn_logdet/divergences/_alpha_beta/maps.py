"""The Riemannian geodesic and tangent maps, which all AB divergences share to second order."""

import numpy as np

from ..._linalg import eigen
from ..._linalg.lapack import adjoint
from ..._linalg.symmetric import as_vectors, from_vectors
from ..._samples.matrices import Matrices
from ..._utils.types import Array


def riemannian_geodesic(P: Matrices, Q: Matrices, t: Array) -> Array:
    """Return eq. (105) for each P[k], Q[k] and t[k]."""
    each = np.arange(len(P))
    logs, vectors = eigen.whitened_log_eigh(Q.lower, each, P.inverse, each)
    return eigen.compose(np.exp(t[:, None] * logs), vectors @ adjoint(P.lower))


def riemannian_logarithms(
    X: Matrices, reference: Matrices, n_jobs: int | None, rotates: bool = True
) -> Array:
    """Return the logarithm of each whitened matrix as a vector.

    Unless it `rotates`, the whitener is triangular, which is faster and gives the same distances.
    """
    n, is_complex = X.size, X.is_complex or reference.is_complex
    out, lower = np.empty((len(X), n**2 if is_complex else n * (n + 1) // 2)), X.lower

    def fill(part: slice) -> None:
        rows, first = np.arange(part.start, part.stop), np.zeros(1, np.intp)
        logs, vectors = eigen.whitened_log_eigh(lower, rows, reference.inverse, first, 1)
        if rotates:
            vectors = (vectors.reshape(-1, n) @ adjoint(reference.rotations[0])).reshape(-1, n, n)
        out[part] = as_vectors(eigen.compose(logs, vectors))

    eigen.in_chunks(fill, len(X), n, n_jobs)
    return out


def riemannian_exponentials(vectors: Array, reference: Matrices) -> Array:
    """Invert `riemannian_logarithms`."""
    n, root = reference.size, reference.rotations[0] @ adjoint(reference.lower[0])
    logs, directions = eigen.eigh(from_vectors(vectors, n))
    return eigen.compose(np.exp(logs), (directions.reshape(-1, n) @ root).reshape(-1, n, n))
