"""The log-Euclidean geometry."""

import numpy as np
from scipy.special import exprel

from .._linalg import eigen
from .._linalg.formulas import EPSILON, TOLERANCE
from .._linalg.lapack import adjoint
from .._linalg.logarithms import exponentials, logarithms
from .._linalg.protocols import CONDITION
from .._linalg.symmetric import squared_norms
from .._linalg.vectorizing import from_vectors
from .._samples.base import Tile
from .._samples.matrices import Matrices
from .._utils.types import Array
from ._euclidean import Euclidean

_OF_POLES = 100  # The error of the logarithm's rational form, in units of rounding.


class LogEuclidean(Euclidean):
    """The squared log-Euclidean distance ``|log P - log Q|^2``.

    Each matrix is decomposed once, and all pairs are then one matrix product. A common factor or
    rotation leaves it unchanged, but another mixing of the channels does not.

    Examples
    --------
    >>> from sklearn_logdet import ab_mean
    >>> from sklearn_logdet.divergences import LogEuclidean
    >>> ab_mean([[[1.0]], [[9.0]]], divergence=LogEuclidean()).round(9)
    array([[3.]])
    """

    def flatten(self, X: Matrices) -> Array:
        return from_vectors(self.prepare(X), X.size)

    def prepare(self, X: Matrices) -> Array:
        return logarithms(X.matrices)

    def unflatten(self, flat: Array) -> Array:
        return exponentials(flat)

    def least_trusted(self, X: Matrices) -> Array:
        # The spread of the eigenvalues; beyond a million, singular values take over.
        variances = X.matrices.diagonal(0, 1, 2).real
        spread = np.minimum(
            X.summary[:, CONDITION] * variances.max(axis=1) / variances.min(axis=1), 1e6
        )
        size_of_logs = np.sqrt(X.size * squared_norms(self.prepared(X)))
        return (4 * EPSILON * (_OF_POLES + spread + size_of_logs) / TOLERANCE) ** 2

    def close_pairs(self, pairs: Tile) -> Array:
        # Between the two eigenbases, each entry of log P - log Q is that of P - Q times a divided
        # difference of the logarithm. That is exact, and nothing cancels.
        rows, columns = pairs.listed()
        (p, U), (q, V) = _decomposed(pairs.X, rows), _decomposed(pairs.Y, columns)
        difference = U @ (pairs.X.matrices[rows] - pairs.Y.matrices[columns]) @ adjoint(V)
        slopes = np.exp(-q[:, None, :]) / exprel(p[:, :, None] - q[:, None, :])
        return squared_norms(difference * slopes)


def _decomposed(X: Matrices, indices: Array) -> tuple[Array, Array]:
    used, positions = np.unique(indices, return_inverse=True)
    logs, vectors = eigen.log_eigh(X.matrices[used], 1)
    return logs[positions], vectors[positions]
