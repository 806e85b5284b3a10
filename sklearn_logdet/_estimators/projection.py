"""Reducing matrices to the directions in which classes differ."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._linalg import eigen
from .._linalg.lapack import adjoint
from .._linalg.symmetric import congruence, polar_factor
from .._samples.blocks import Blocks
from .._samples.domains import WithDomains
from .._samples.matrices import MatrixSamples
from .._samples.reading import as_matrices
from .._utils.base import StackOutputMixin, atomic
from .._utils.crossfit import folds_of
from .._utils.types import Array
from .._utils.validation import as_classes, check_count, check_weights
from ..divergences._alpha_beta.divergence import AlphaBeta
from ..divergences._alpha_beta.iterates import Objective
from ..divergences._alpha_beta.separation import separate
from ..divergences._interface import Iteration
from ..divergences._measure import Measure
from .base import DescriptorEstimator

_REPRODUCED = 0.7  # A share of the separation beyond which there is little optimism to remove.


class LogDetProjection(StackOutputMixin, DescriptorEstimator):
    """Reduce matrices to ``W X W^T``, keeping as much divergence between the classes as possible.

    For two classes, W holds the generalized eigenvectors of their centroids that have the largest
    terms of the symmetrised divergence; at ``(0, 1)`` these are the common spatial patterns. For
    more classes, the sum over all pairs of centroids is maximised by L-BFGS. Each block gets
    filters of its own, and the attributes then have an axis of blocks.

    Parameters
    ----------
    n_components : int, default=None
        Size of the output. None is 8, or n if that is less.
    alpha, beta : float, default=0.5
        See `ab_mean`.
    cv : int or None, default=5
        Filters separate the samples that they were learnt from better than new ones, which makes
        the next step overconfident. So `fit_transform` projects each of this many folds by the
        filters of the others, and differs from `fit` followed by `transform`. The two are equal
        with None, where nothing is reduced, and where the folds show little optimism.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    filters_ : ndarray of shape (n_components, n)
        W, the most separating row first.
    patterns_ : ndarray of shape (n_components, n)
        How each filter's source appears on the channels, for plotting.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    centroids_ : ndarray of shape (n_classes, n, n)
        Their centroids.
    divergence_ratio_ : float
        The share of the divergence between the centroids that is kept.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        cv: int | None = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.beta = beta
        self.cv = cv
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @atomic
    def _fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[MatrixSamples, Array, Array]:
        matrices = as_matrices(self._read_training(X))
        labels, weights = as_classes(y, len(matrices)), check_weights(sample_weight, len(matrices))
        if self.n_components is not None:
            n = min(run.size for run in matrices.runs)
            check_count(self.n_components, f"n_components, with n_features={n},", most=n)
        self.classes_ = np.unique(labels[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, but a projection that separates classes needs two.")
        self.centroids_, (filters, patterns, ratios) = self._separate(
            matrices, labels, weights, 1e-10
        )
        self.filters_, self.patterns_ = (
            matrices.join([run[None] for run in runs])[0] for runs in (filters, patterns)
        )
        self.divergence_ratio_ = (
            np.concatenate(ratios) if isinstance(matrices, Blocks) else float(ratios[0][0])
        )
        return matrices, labels, weights

    def _separate(
        self, X: MatrixSamples, labels: Array, weights: Array, tol: float
    ) -> tuple[Array, list[tuple[Array, ...]]]:
        """Return the class centroids, and each result of `separate` for each run of blocks."""
        divergence, iteration = (
            AlphaBeta(self.alpha, self.beta),
            Iteration(tol=tol, n_jobs=self.n_jobs),
        )
        centroids = Measure(divergence, None).class_means(
            X, labels, self.classes_, weights, iteration
        )
        objective, by_run = Objective(*divergence.point, "mean"), []
        for stack in X.unjoin(centroids):
            size = self.n_components or min(8, stack.shape[2])
            by_block = [separate(block, size, objective) for block in stack.swapaxes(0, 1)]
            by_run.append([np.array(result) for result in zip(*by_block, strict=True)])
        return centroids, list(zip(*by_run, strict=True))

    def _projected(self, X: MatrixSamples) -> list[Array]:
        return list(map(congruence, (run[0] for run in X.unjoin(self.filters_[None])), X.stacks))

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the filters from matrices X of shape (n_samples, n, n) and their labels."""
        self._fit(X, y, sample_weight)
        return self

    @atomic
    def fit_transform(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """Fit, and project each fold by the filters of the other folds; see `cv`."""
        matrices, labels, weights = self._fit(X, y, sample_weight)
        projected = self._projected(matrices)
        reduces = any(
            new.shape != old.shape for new, old in zip(projected, matrices.stacks, strict=True)
        )
        if self.cv is not None and reduces:
            projected = self._cross_fitted(projected, matrices, labels, weights, self.cv)
        return WithDomains.carry(X, matrices.output(projected))

    def _cross_fitted(
        self, projected: list[Array], X: MatrixSamples, labels: Array, weights: Array, cv: int
    ) -> list[Array]:
        """Project each fold by the filters of the others, unless those separate it about as well.

        Then the optimism is small, and folds that find other, equally good filters would do harm.
        """
        used, codes = weights > 0, np.searchsorted(self.classes_, labels)
        folds, held_out = np.full(len(X), -1), [stack.copy() for stack in projected]
        folds[used] = folds_of(codes[used], cv)
        every_pattern, found, claimed = X.unjoin(self.patterns_[None]), 0.0, 0.0
        for fold in np.unique(folds[folds >= 0]):
            is_held = folds == fold
            present = np.unique(codes[is_held])
            every_filter = self._separate(X, labels, weights * ~is_held, 1e-3)[1][0]
            for filters, patterns, stack, out in zip(
                every_filter, every_pattern, X.stacks, held_out, strict=True
            ):
                turn = polar_factor(patterns[0].conj() @ adjoint(filters))
                outputs = congruence(turn @ filters, stack)
                out[is_held] = outputs[is_held]
                seen, unseen = (
                    _contrasts(outputs, codes, present, weights * part)
                    for part in (~is_held, is_held)
                )
                found += np.vdot(seen, unseen).real
                claimed += np.vdot(seen, seen).real
            if fold > 0 and found > _REPRODUCED * claimed:
                return projected
        return held_out

    def transform(self, X: Any) -> Any:
        """Return matrices, or blocks of them, of size `n_components`."""
        matrices = as_matrices(self._read_queries(X))
        return WithDomains.carry(X, matrices.output(self._projected(matrices)))


def _contrasts(stack: Array, codes: Array, present: Array, weights: Array) -> Array:
    """Return how the logarithm of each class's mean differs from their average."""
    shares = (codes == present[:, None]) * weights
    means = np.tensordot(shares / shares.sum(axis=1, keepdims=True), stack, 1)
    logarithms = eigen.compose(*eigen.log_eigh(means.reshape(-1, *means.shape[2:]))).reshape(
        means.shape
    )
    return logarithms - logarithms.mean(axis=0)
