"""Reducing matrices to the directions in which classes differ."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._linalg import eigen
from .._linalg.lapack import adjoint
from .._linalg.symmetric import congruence, polar_factor
from .._samples.domains import WithDomains
from .._samples.matrices import Matrices, as_matrices
from .._utils.base import StackOutputMixin, atomic
from .._utils.crossfit import folds_of
from .._utils.types import Array
from .._utils.validation import as_classes, check_count, check_weights
from ..divergences._alpha_beta.divergence import AlphaBeta
from ..divergences._alpha_beta.iterates import Objective
from ..divergences._alpha_beta.separation import separate
from ..divergences._interface import Iteration, Measure
from .base import DescriptorEstimator

_REPRODUCED = 0.7  # A share of the separation beyond which there is little optimism to remove.


class LogDetProjection(StackOutputMixin, DescriptorEstimator):
    """Reduce matrices to ``W X W^T``, keeping as much divergence between the classes as possible.

    For two classes, W holds the generalized eigenvectors of their centroids that have the largest
    terms of the symmetrised divergence; at ``(0, 1)`` these are the common spatial patterns. For
    more classes, the sum over all pairs of centroids is maximised by L-BFGS.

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
    ) -> tuple[Matrices, Array, Array]:
        matrices = as_matrices(self._read_training(X))
        labels, weights = as_classes(y, len(matrices)), check_weights(sample_weight, len(matrices))
        size = min(8, matrices.size) if self.n_components is None else self.n_components
        check_count(size, f"n_components, with n_features={matrices.size},", most=matrices.size)
        self.classes_ = np.unique(labels[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, but a projection that separates classes needs two.")
        self.centroids_, separation = self._separate(matrices, labels, weights, size, 1e-10)
        self.filters_, self.patterns_, self.divergence_ratio_ = separation
        return matrices, labels, weights

    def _separate(
        self, X: Matrices, labels: Array, weights: Array, size: int, tol: float
    ) -> tuple[Array, Any]:
        """Return the class centroids, and what `separate` finds for them."""
        divergence, iteration = (
            AlphaBeta(self.alpha, self.beta),
            Iteration(tol=tol, n_jobs=self.n_jobs),
        )
        centroids = Measure(divergence, None).class_means(
            X, labels, self.classes_, weights, iteration
        )
        return centroids, separate(centroids, size, Objective(*divergence.point, "mean"))

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the filters from matrices X of shape (n_samples, n, n) and their labels."""
        self._fit(X, y, sample_weight)
        return self

    @atomic
    def fit_transform(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """Fit, and project each fold by the filters of the other folds; see `cv`."""
        matrices, labels, weights = self._fit(X, y, sample_weight)
        projected = congruence(self.filters_, matrices.matrices)
        if self.cv is not None and len(self.filters_) < matrices.size:
            projected = self._cross_fitted(projected, matrices, labels, weights, self.cv)
        return WithDomains.carry(X, projected)

    def _cross_fitted(
        self, projected: Array, X: Matrices, labels: Array, weights: Array, cv: int
    ) -> Array:
        """Project each fold by the filters of the others, unless those separate it about as well.

        Then the optimism is small, and folds that find other, equally good filters would do harm.
        """
        used, codes = weights > 0, np.searchsorted(self.classes_, labels)
        folds, held_out = np.full(len(X), -1), projected.copy()
        folds[used] = folds_of(codes[used], cv)
        found = claimed = 0.0
        for fold in np.unique(folds[folds >= 0]):
            is_held = folds == fold
            filters = self._separate(X, labels, weights * ~is_held, len(self.filters_), 1e-3)[1][0]
            filters = polar_factor(self.patterns_.conj() @ adjoint(filters)) @ filters
            outputs = congruence(filters, X.matrices)
            held_out[is_held] = outputs[is_held]
            present = np.unique(codes[is_held])
            seen, unseen = (
                _contrasts(outputs, codes, present, weights * part) for part in (~is_held, is_held)
            )
            found, claimed = found + np.vdot(seen, unseen).real, claimed + np.vdot(seen, seen).real
            if fold > 0 and found > _REPRODUCED * claimed:
                return projected
        return held_out

    def transform(self, X: Any) -> Any:
        """Return matrices of shape (n_samples, n_components, n_components)."""
        matrices = as_matrices(self._read_queries(X))
        return WithDomains.carry(X, congruence(self.filters_, matrices.matrices))


def _contrasts(stack: Array, codes: Array, present: Array, weights: Array) -> Array:
    """Return how the logarithm of each class's mean differs from their average."""
    shares = (codes == present[:, None]) * weights
    means = np.tensordot(shares / shares.sum(axis=1, keepdims=True), stack, 1)
    logarithms = eigen.compose(*eigen.log_eigh(means))
    return logarithms - logarithms.mean(axis=0)
