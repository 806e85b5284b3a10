"""The centroid's objective, and its value and derivatives at a candidate ``root @ root^H``.

Derivatives are with respect to S in ``root @ expm(S) @ root^H``.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._linalg import backends, eigen, formulas
from ..._linalg.lapack import adjoint, invert, log_determinants
from ..._linalg.protocols import CONDITION, LOG_DETERMINANT
from ..._parallel.threads import in_threads
from ..._samples.matrices import Matrices
from ..._utils.indices import slices
from ..._utils.types import Array

_BLOCK_ENTRIES = 2**14  # The Hessian is applied to blocks of samples that stay in the cache.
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
        # To second order the centroid is the power mean of this order; on the axes, exactly.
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
    """The weighted samples whose centroid is sought; the weights sum to 1."""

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

    def hessian(self) -> LinearMap:
        """Return the function that applies the Hessian."""
        raise NotImplementedError


class ByEigenvectors(Iterate):
    """An iterate for any objective and any condition."""

    def __init__(self, root: Array, problem: Problem) -> None:
        X, weights, objective, n_jobs = problem
        self.root, self.weights = root, weights
        self.logs, self.vectors = eigen.whitened_log_eigh(
            X.lower, np.arange(len(X)), invert(root[None]), np.zeros(1, np.intp), n_jobs
        )
        self.slopes, self.curvatures = objective.derivatives(self.logs)
        self.value = weights @ objective.values(self.logs)
        self.rounding = 1e-8 * self.value
        weighted = (weights[:, None] * self.slopes).reshape(-1, 1)
        stacked = self.vectors.reshape(-1, len(root))
        self.descent = adjoint(stacked) @ (weighted * stacked)
        self.scale = max(1.0, np.abs(weighted).sum() / len(root))

    def _hessian_weights(self, part: slice) -> Array:
        logs, slopes, curvatures = self.logs[part], self.slopes[part], self.curvatures[part]
        spreads = np.tanh(0.5 * (logs[:, :, None] - logs[:, None, :]))
        weights = curvatures[:, :, None] + curvatures[:, None, :]  # The limit at equal eigenvalues.
        np.divide(
            slopes[:, :, None] - slopes[:, None, :],
            spreads,
            out=weights,
            where=np.abs(spreads) > 1e-6,
        )
        weights *= 0.5 * self.weights[part, None, None]
        return weights

    def hessian(self) -> LinearMap:
        """Return the function that applies the Hessian."""
        n = len(self.root)
        parts = slices(len(self.logs), _BLOCK_ENTRIES // n**2)
        # NumPy multiplies small matrices several times faster when neither is a transposed view.
        blocks = [
            (
                self.vectors[p],
                np.ascontiguousarray(adjoint(self.vectors[p])),
                self._hessian_weights(p),
            )
            for p in parts
        ]

        def times(direction: Array) -> Array:
            total = np.zeros_like(direction)
            for vectors, adjoints, weights in blocks:
                stacked = vectors.reshape(-1, n)
                rotated = (stacked @ direction).reshape(-1, n, n) @ adjoints
                rotated *= weights
                total += adjoint(stacked) @ (rotated @ vectors).reshape(-1, n)
            return total

        return times


class ByInverses(Iterate):
    """An iterate for alpha + beta = 1, where inverses of ``alpha P + beta M`` give everything.

    With A that inverse seen from the candidate, the gradient is the mean of (A - I) / alpha,
    and the Hessian maps S to the mean of ((A S + S A) / 2 - beta A S A) / alpha.
    """

    scale = 1.0

    @staticmethod
    def suits(problem: Problem, tol: float) -> bool:
        """Return whether the objective has this form, and rounding stays well below `tol`."""
        alpha, beta = problem.objective.alpha, problem.objective.beta
        if problem.objective.both_ways or not formulas.direct_point(alpha, beta, formulas.PLAIN):
            return False
        limit = tol * min(alpha, beta) / (5 * formulas.EPSILON)
        return not is_ill_conditioned(problem.X, limit)

    def __init__(self, root: Array, problem: Problem) -> None:
        X, weights, objective, n_jobs = problem
        self.root, self.alpha, self.beta = root, objective.alpha, objective.beta
        n, pulled = X.size, self.beta * (root @ adjoint(root))
        parts, of_mix = slices(len(X), 8 * (1 + _BLOCK_ENTRIES // n**2)), np.empty(len(X))
        # Block [j, i] is row j of inverse i, times the root of its weight. Sums over samples are
        # then plain matrix products.
        blocks, roots = {}, np.sqrt(weights)

        def factor(part: slice) -> None:
            mixed = Matrices(self.alpha * X.matrices[part] + pulled, factored=True)
            blocks[part.start] = np.multiply(
                mixed.precisions.swapaxes(0, 1), roots[part, None], order="C"
            )
            of_mix[part] = mixed.summary[:, LOG_DETERMINANT]

        in_threads(factor, parts, n_jobs if len(parts) > 4 else 1)
        self.blocks = [blocks[part.start] for part in parts]
        total = sum(roots[part] @ blocks[part.start] for part in parts)
        mean = adjoint(root) @ total @ root
        self.mean = 0.5 * (mean + adjoint(mean))
        self.descent = (np.eye(n) - self.mean) / self.alpha

        of_samples, condition, _ = (weights @ X.summary).tolist()
        of_root = log_determinants(root[None])[0]
        gap = weights @ of_mix - self.alpha * of_samples - self.beta * of_root
        self.value = gap / (self.alpha * self.beta)
        cancelled = 16 * formulas.EPSILON * (condition + abs(of_samples) + abs(of_root))
        self.rounding = 1e-8 * abs(self.value) + cancelled / (self.alpha * self.beta)

    def hessian(self) -> LinearMap:
        """Return the function that applies the Hessian."""
        n, root, back = len(self.root), self.root, adjoint(self.root)

        def times(direction: Array) -> Array:
            coloured = root @ direction @ back
            total = sum(
                adjoint(block.reshape(-1, n)) @ (coloured @ block.reshape(n, -1)).reshape(-1, n)
                for block in self.blocks
            )
            image = self.mean @ direction - self.beta * (back @ total @ root)
            return (image + adjoint(image)) * (0.5 / self.alpha)

        return times
