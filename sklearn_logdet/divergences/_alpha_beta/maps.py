"""The Riemannian geodesic and tangent maps, which all AB divergences share to second order."""

from typing import Any

import numpy as np

from ..._linalg import eigen
from ..._linalg.lapack import adjoint
from ..._linalg.symmetric import as_vectors, from_vectors, vector_length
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
    n, lower, n_samples = X.size, X.lower, len(X) // len(reference)
    out = np.empty((len(X), vector_length(n, X.is_complex or reference.is_complex)))

    def fill(part: slice) -> None:
        rows = np.arange(part.start, part.stop)
        blocks = rows // n_samples if len(reference) > 1 else np.zeros(1, np.intp)
        logs, vectors = eigen.whitened_log_eigh(lower, rows, reference.inverse, blocks, 1)
        if rotates and len(blocks) == 1:
            vectors = (vectors.reshape(-1, n) @ turns[blocks[0]]).reshape(-1, n, n)
        elif rotates:
            vectors = vectors @ turns[blocks]
        out[part] = as_vectors(eigen.compose(logs, vectors))

    turns: Any = np.ascontiguousarray(adjoint(reference.rotations)) if rotates else None
    eigen.in_chunks(fill, len(X), n, n_jobs)
    return out


def riemannian_exponentials(vectors: Array, reference: Matrices) -> Array:
    """Invert `riemannian_logarithms`."""
    n, roots = reference.size, reference.rotations @ adjoint(reference.lower)
    logs, directions = eigen.eigh(from_vectors(vectors, n))
    coloured = directions.reshape(len(reference), -1, n) @ roots
    return eigen.compose(np.exp(logs), coloured.reshape(-1, n, n))
