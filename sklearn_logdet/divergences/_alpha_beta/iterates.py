"""The centroid's objective, and its value and derivatives at a candidate ``root @ root^H``.

Derivatives are with respect to S in ``root @ expm(S) @ root^H``. Candidates and
derivatives have one matrix for each block, and values are summed over the blocks.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._linalg import backends, eigen, formulas
from ..._linalg.lapack import adjoint, invert
from ..._linalg.protocols import CONDITION
from ..._samples.matrices import Matrices
from ..._utils.indices import block_of_each, slices
from ..._utils.types import Array

_BATCH_ENTRIES = 2**14  # The Hessian is applied to batches of samples that stay in the cache.
LinearMap = Callable[[Array], Array]


class Objective:
    """The function g of one log-eigenvalue whose sum a centroid minimises."""

    def __init__(self, alpha: float, beta: float, symmetrize: str | None) -> None:
        if symmetrize == "jensen" or alpha * beta < 0:
            raise ValueError(
                f"alpha={alpha} and beta={beta} with symmetrize={symmetrize!r} have no centroid. "
                "That needs symmetrize=None or 'mean', and an alpha and a beta that do not have "
                "opposite signs."
            )
        self.alpha, self.beta = (alpha, beta) if alpha + beta >= 0 else (-beta, -alpha)
        self.both_ways = symmetrize == "mean" and alpha != beta
        # To second order the centroid is the power mean of this order; exactly if either is 0.
        self.order = 0.0 if self.both_ways else self.beta - self.alpha
        self.has_closed_form = {self.alpha, self.beta} == {0.0, 1.0}
        self.is_arithmetic = self.has_closed_form and self.order == 1
        self.is_harmonic = self.has_closed_form and self.order == -1

    def values(self, logs: Array) -> Array:
        """Return the divergence of each row of log-eigenvalues."""
        is_even = self.both_ways or self.alpha == self.beta
        backend = backends.for_pairs(1, 0, 0)
        return backend.sum_ab_terms(
            logs.T, None, self.alpha, self.beta, formulas.MEAN if is_even else formulas.PLAIN
        )

    def derivatives(self, logs: Array) -> tuple[Array, Array]:
        """Return g' and g''."""
        slope, curvature = formulas.ab_derivatives(logs, self.alpha, self.beta)
        if not self.both_ways:
            return slope, curvature
        other_slope, other_curvature = formulas.ab_derivatives(logs, self.beta, self.alpha)
        return 0.5 * (slope + other_slope), 0.5 * (curvature + other_curvature)


def is_ill_conditioned(X: Matrices, limit: float = math.inf) -> bool:
    """Return whether multiplying factors out would lose digits that count, or pass `limit`."""
    return bool(np.count_nonzero(X.summary[:, CONDITION] > min(1e6, limit)))


class Problem(NamedTuple):
    """The weighted samples whose centroid is sought; each row of weights sums to 1."""

    X: Matrices
    weights: Array
    objective: Objective
    n_jobs: int | None


class Iterate:
    """A candidate centroid, with the data as seen from it."""

    root: Array
    value: float
    rounding: float  # How far rounding can move the value.
    descent: Array  # Minus the gradient.
    scale: float  # The size of the terms that cancel in the gradient.

    def __init__(self, root: Array, problem: Problem) -> None:
        X, weights, objective, n_jobs = problem
        self.root, self.weights, (n_blocks, n, _) = root, weights, root.shape
        rows, blocks = np.arange(len(X)), block_of_each(len(X), n_blocks)
        logs, vectors = eigen.whitened_log_eigh(X.lower, rows, invert(root), blocks, n_jobs)
        self.logs, self.vectors = logs.reshape(n_blocks, -1, n), vectors.reshape(n_blocks, -1, n, n)
        self.slopes, self.curvatures = objective.derivatives(self.logs)
        self.value = np.add.reduce(np.vecdot(objective.values(logs).reshape(n_blocks, -1), weights))
        self.rounding = 1e-8 * self.value
        weighted = (weights[:, :, None] * self.slopes).reshape(n_blocks, -1, 1)
        stacked = vectors.reshape(n_blocks, -1, n)
        self.descent = adjoint(stacked) @ (weighted * stacked)
        self.scale = max(1.0, np.abs(weighted).sum(axis=1).max() / n)

    def _hessian_weights(self, part: slice) -> Array:
        logs, slopes, curvatures = (
            values[:, part, :, None] for values in (self.logs, self.slopes, self.curvatures)
        )
        spreads = np.tanh(0.5 * (logs - logs.mT))
        weights = curvatures + curvatures.mT  # The limit at equal eigenvalues.
        np.divide(slopes - slopes.mT, spreads, out=weights, where=np.abs(spreads) > 1e-6)
        weights *= 0.5 * self.weights[:, part, None, None]
        return weights

    def hessian(self) -> LinearMap:
        """Return the function that applies the Hessian."""
        n_blocks, n, _ = self.root.shape
        # NumPy multiplies small matrices several times faster when neither is a transposed view.
        batches = [
            (
                np.ascontiguousarray(self.vectors[:, part]),
                np.ascontiguousarray(adjoint(self.vectors[:, part])),
                self._hessian_weights(part),
            )
            for part in slices(self.weights.shape[1], _BATCH_ENTRIES // n**2)
        ]

        def times(direction: Array) -> Array:
            total = np.zeros_like(direction)
            for vectors, adjoints, weights in batches:
                stacked = vectors.reshape(n_blocks, -1, n)
                rotated = (stacked @ direction).reshape(vectors.shape) @ adjoints
                rotated *= weights
                total += adjoint(stacked) @ (rotated @ vectors).reshape(stacked.shape)
            return total

        return times
