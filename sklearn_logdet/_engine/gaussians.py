"""Gaussians, compared by the Gamma divergence of eq. (113)."""

from typing import Self

import numpy as np

from . import formulas
from .matrices import Matrices
from .samples import Array, Pairs, Samples, average_of_directions


class Gaussians(Samples):
    """Normal distributions, with ``means`` of shape (n_samples, n) and their ``covariances``."""

    kind = "Gaussians"
    fields = ("means", "covariances")

    def __init__(self, means: Array, covariances: Matrices) -> None:
        if means.dtype.kind == "c" or covariances.is_complex:
            raise ValueError(
                "Gaussians must be real. Give real and imaginary parts their own channels."
            )
        self.means, self.covariances = means.astype(float), covariances

    @property
    def size(self) -> int:
        return self.covariances.size

    def content(self, index: int) -> list[Array]:
        return [self.means[index], *self.covariances.content(index)]

    def spectra(self, other: Self, pairs: Pairs) -> tuple[Array, Array]:
        return self.covariances.spectra(other.covariances, pairs)

    def careful_spectra(self, other: Self, pairs: Pairs) -> Array:
        return self.covariances.careful_spectra(other.covariances, pairs)

    def _bordered(self, indices: Array, weight: float, sign: float) -> Array:
        stack = np.zeros((len(indices), self.size + 1, self.size + 1))
        stack[:, :-1, :-1] = weight * self.covariances.matrices[indices]
        stack[:, -1, :-1] = sign * self.means[indices]
        return stack

    def alpha_beta(self, pairs: Pairs, alpha: float, beta: float, mode: int) -> Array:
        s = alpha + beta
        of_covariances = pairs.between(self.covariances, pairs.Y.covariances)

        def directed(a: float, b: float) -> Array:
            shapes = self.covariances.alpha_beta(of_covariances, b / s, a / s, formulas.PLAIN)
            # The last pivot of [[b P + a Q, d], [d^T, 0]] is minus the Mahalanobis term.
            left, right = self._bordered(pairs.rows, b, 1), pairs.Y._bordered(pairs.columns, a, -1)
            pivots = pairs.backend.last_pivots(left, right, pairs)
            return np.where(shapes < np.inf, shapes / (2 * s**2) + 0.5 * np.abs(pivots), np.inf)

        return average_of_directions(directed, alpha, beta, mode)
