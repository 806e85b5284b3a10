"""The trace divergence of eq. (5)."""

from typing import cast

import numpy as np

from .._linalg import formulas
from .._linalg.lapack import adjoint
from .._samples.base import Samples, Tile
from .._samples.matrices import Matrices
from .._utils.types import Array
from ._alpha_beta.divergence import AlphaBeta
from ._interface import Divergence


class Trace(Divergence):
    """The Alpha-Beta trace divergence, eq. (5).

    It is ``tr(alpha P^s + beta Q^s - s P^alpha Q^beta) / (alpha beta s)`` with
    ``s = alpha + beta``, and its limits. Unlike a log-det divergence it depends on the units,
    and only rotations leave it unchanged. ``(1, 1)`` is half the squared Frobenius distance,
    ``(1, 0)`` von Neumann's divergence and ``(0, 0)`` half the squared log-Euclidean distance.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        Any real numbers; the value is always finite.
    """

    def __init__(self, alpha: float = 0.5, beta: float = 0.5) -> None:
        self.alpha = alpha
        self.beta = beta

    @property
    def is_symmetric(self) -> bool:
        return bool(self.alpha == self.beta)

    def check_parameters(self) -> None:
        AlphaBeta(self.alpha, self.beta).check_parameters()

    def begin(self, X: Samples, symmetrize: str | None) -> None:
        cast(Matrices, X).log_eigh  # noqa: B018

    def seconds_per_pair(self, X: Samples, symmetrize: str | None) -> float:
        return 2e-8 * X.size**2 + 1e-7

    @np.errstate(all="ignore")
    def compare_tile(self, pairs: Tile, symmetrize: str | None, reverse: bool) -> Array:
        # A sum of non-negative terms, one for each two eigenvectors, so nothing cancels.
        (rows, columns), (p, U), (q, V) = pairs.listed(), pairs.X.log_eigh, pairs.Y.log_eigh
        overlaps = np.abs(U[rows] @ adjoint(V[columns])) ** 2
        overlaps[(pairs.X.matrices[rows] == pairs.Y.matrices[columns]).all(axis=(1, 2))] = 0
        p, q = p[rows, :, None], q[columns, None, :]
        x = p - q

        def directed(a: float, b: float) -> Array:
            terms = pairs.backend.sum_ab_terms(
                x.reshape(1, -1), None, a, b, formulas.PLAIN
            ).reshape(x.shape)
            terms = formulas.expm1_over(a * b, terms)
            if a * b < 0:  # Outside the log-det domain, the plain formula is stable.
                inside = 1 + a * formulas.expm1_over(a + b, x)
                terms = np.where(inside > 0, terms, (np.exp(-a * x) * inside - 1) / (a * b))
            return np.sum(overlaps * terms * np.exp(a * p) * np.exp(b * q), axis=(1, 2))

        alpha, beta = AlphaBeta(self.alpha, self.beta).point[:: -1 if reverse else 1]
        return formulas.average_of_directions(directed, alpha, beta, formulas.MODES[symmetrize])
