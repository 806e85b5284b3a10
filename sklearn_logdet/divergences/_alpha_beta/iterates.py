"""The centroid's objective, and its value and derivatives at a candidate ``root @ root^H``.

Derivatives are with respect to S in ``root @ expm(S) @ root^H``. Candidates and
derivatives have one matrix for each block, and values are summed over the blocks.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._linalg import backends, eigen, formulas
from ..._linalg.lapack import adjoint, invert, log_determinants
from ..._linalg.protocols import LOG_DETERMINANT
from ..._parallel.threads import in_threads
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

    def hessian(self) -> LinearMap:
        """Return the function that applies the Hessian."""
        raise NotImplementedError


class ByEigenvectors(Iterate):
    """An iterate for any objective and any condition."""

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


class ByInverses(Iterate):
    """An iterate for alpha + beta = 1, where inverses of ``alpha P + beta M`` give everything.

    Unlike eigenvectors, they stay accurate however much the samples' channels differ in scale.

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
        return not problem.X.is_ill_conditioned(limit)

    def __init__(self, root: Array, problem: Problem) -> None:
        X, weights, objective, n_jobs = problem
        self.root, self.alpha, self.beta = root, objective.alpha, objective.beta
        (n_blocks, n, _), pulled = root.shape, self.beta * (root @ adjoint(root))[:, None]
        parts = slices(weights.shape[1], 8 * (1 + _BATCH_ENTRIES // n**2))
        samples, of_mix = (
            X.matrices.reshape(n_blocks, -1, n, n),
            np.empty((n_blocks, weights.shape[1])),
        )
        # Entry [b, j, i] of a batch is row j of inverse i of block b, times the root of its weight.
        # Sums over samples are then plain matrix products.
        batches, roots = {}, np.sqrt(weights)

        def factor(part: slice) -> None:
            stack = self.alpha * samples[:, part] + pulled
            mixed = Matrices(stack.reshape(-1, n, n), factored=True)
            batches[part.start] = np.multiply(
                mixed.precisions.reshape(stack.shape).swapaxes(1, 2),
                roots[:, None, part, None],
                order="C",
            )
            of_mix[:, part] = mixed.summary[:, LOG_DETERMINANT].reshape(n_blocks, -1)

        in_threads(factor, parts, n_jobs if len(parts) > 4 else 1)
        self.batches = [batches[part.start] for part in parts]
        total = sum((roots[:, None, None, part] @ batches[part.start])[:, :, 0] for part in parts)
        mean = adjoint(root) @ total @ root
        self.mean = 0.5 * (mean + adjoint(mean))
        self.descent = (np.eye(n) - self.mean) / self.alpha

        of_samples, condition, _ = (weights[:, None] @ X.summary.reshape(n_blocks, -1, 3))[:, 0].T
        of_root = log_determinants(root)
        gaps = np.vecdot(of_mix, weights) - self.alpha * of_samples - self.beta * of_root
        self.value = np.add.reduce(gaps) / (self.alpha * self.beta)
        sizes = np.add.reduce(condition + np.abs(of_samples) + np.abs(of_root))
        cancelled = 16 * formulas.EPSILON * sizes
        self.rounding = 1e-8 * abs(self.value) + cancelled / (self.alpha * self.beta)

    def hessian(self) -> LinearMap:
        """Return the function that applies the Hessian."""
        (n_blocks, n, _), root, back = self.root.shape, self.root, adjoint(self.root)
        tall, wide = (n_blocks, -1, n), (n_blocks, n, -1)

        def times(direction: Array) -> Array:
            coloured = root @ direction @ back
            total = sum(
                adjoint(batch.reshape(tall)) @ (coloured @ batch.reshape(wide)).reshape(tall)
                for batch in self.batches
            )
            image = self.mean @ direction - self.beta * (back @ total @ root)
            return (image + adjoint(image)) * (0.5 / self.alpha)

        return times
