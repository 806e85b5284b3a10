"""The log-Euclidean geometry."""

import numpy as np
from scipy.special import exprel

from .._linalg import eigen
from .._linalg.formulas import EPSILON, TOLERANCE
from .._linalg.lapack import adjoint
from .._linalg.symmetric import squared_norms
from .._samples.base import Tile
from .._samples.matrices import Matrices
from .._utils.types import Array
from ._euclidean import Euclidean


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
        return X.derive("logarithms", lambda: eigen.compose(*X.log_eigh))

    def unflatten(self, flat: Array) -> Array:
        return eigen.mapped(flat, eigen.eigh, np.exp)

    def least_trusted(self, X: Matrices) -> Array:
        logs = X.log_eigh[0]
        spread = np.exp(np.minimum(np.ptp(logs, axis=1), 14))  # Beyond, singular values take over.
        return (4 * EPSILON * (spread + np.abs(logs).sum(axis=1)) / TOLERANCE) ** 2

    def close_pairs(self, pairs: Tile) -> Array:
        # Between the two eigenbases, each entry of log P - log Q is that of P - Q times a divided
        # difference of the logarithm. That is exact, and nothing cancels.
        (rows, columns), (p, U), (q, V) = pairs.listed(), pairs.X.log_eigh, pairs.Y.log_eigh
        difference = (
            U[rows] @ (pairs.X.matrices[rows] - pairs.Y.matrices[columns]) @ adjoint(V[columns])
        )
        gaps = p[rows, :, None] - q[columns, None, :]
        slopes = np.exp(-q[columns, None, :]) / exprel(gaps)
        return squared_norms(difference * slopes)
