"""The Riemannian geodesic and tangent maps, which all AB divergences share to second order."""

import numpy as np

from ..._linalg import eigen
from ..._linalg.lapack import adjoint, compose
from ..._linalg.logarithms import whitened_logarithms
from ..._linalg.vectorizing import from_vectors
from ..._samples.matrices import Matrices
from ..._utils.types import Array


def riemannian_geodesic(P: Matrices, Q: Matrices, t: Array) -> Array:
    """Return eq. (105) for each P[k], Q[k] and t[k]."""
    each = np.arange(len(P))
    logs, vectors = eigen.whitened_log_eigh(Q.lower, each, P.inverse, each)
    return compose(np.exp(t[:, None] * logs), vectors @ adjoint(P.lower))


def riemannian_logarithms(X: Matrices, reference: Matrices, n_jobs: int | None) -> Array:
    """Return the logarithm of each matrix as a vector, as seen from its block's reference."""
    return whitened_logarithms(X.lower, reference.whiteners, n_jobs)


def riemannian_exponentials(vectors: Array, reference: Matrices) -> Array:
    """Invert `riemannian_logarithms`."""
    n, roots = reference.size, reference.roots
    logs, directions = eigen.eigh(from_vectors(vectors, n))
    coloured = directions.reshape(len(reference), -1, n) @ roots
    return compose(np.exp(logs), coloured.reshape(-1, n, n))
