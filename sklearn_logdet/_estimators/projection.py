"""Reducing matrices to the directions in which classes differ."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._linalg import eigen
from .._linalg.lapack import adjoint, compose
from .._linalg.symmetric import congruence, polar_factor
from .._samples.blocks import Blocks
from .._samples.domains import WithDomains
from .._samples.matrices import MatrixSamples
from .._samples.reading import as_matrices
from .._utils.base import atomic, with_blocks
from .._utils.crossfit import folds_of
from .._utils.types import Array
from .._utils.validation import check_count, check_option
from ..divergences._alpha_beta.divergence import AlphaBeta
from ..divergences._alpha_beta.iterates import Objective
from ..divergences._alpha_beta.separation import separate
from ..divergences._interface import Iteration
from ..divergences._measure import Measure
from .contrast import Contrast, Reduction

_REPRODUCED = 0.7  # A share of the separation beyond which there is little optimism to remove.


class LogDetProjection(Reduction):
    """Reduce matrices to ``W X W^T``, keeping as much divergence between the classes as possible.

    For two classes, W holds the generalized eigenvectors of their centroids that have the largest
    terms of the symmetrised divergence; at ``(0, 1)`` these are the common spatial patterns. For
    more classes, the sum over all pairs of centroids is maximised by L-BFGS. Each block gets
    filters of its own, and the attributes then have an axis of blocks.

    A continuous y gives two centroids, weighted towards its low and its high values. At ``(0, 1)``
    the filters are then those of source power comodulation (SPoC).

    Parameters
    ----------
    n_components : int, default=None
        Size of the output. None is 8, or n if that is less.
    output : {"matrices", "log-variance"}, default="matrices"
        "log-variance" gives the logarithm of each filter's output power, as rows for any
        scikit-learn model. With linear discriminant analysis this is the classic CSP decoder.
    target : {"auto", "classes", "continuous"}, default="auto"
        What y holds: see `stats.permutation_test`.
    alpha, beta : float, default=0.5
        See `ab_mean`.
    cv : int or None, default=5
        Filters separate the samples that they were learnt from better than new ones, which makes
        the next step overconfident. So `fit_transform` projects each of this many folds by the
        filters of the others, and differs from `fit` followed by `transform`. The two are equal
        with None, where nothing is reduced, and where the filters separate held-out folds
        nearly as well as their own.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    filters_ : ndarray of shape (n_components, n)
        W, the most separating row first.
    patterns_ : ndarray of shape (n_components, n)
        How each filter's source appears on the channels, as ``mne.viz.plot_topomap`` takes it.
    classes_ : ndarray of shape (n_classes,) or None
        The class labels, or None for a continuous y.
    centroids_ : ndarray of shape (n_classes, n, n)
        Their centroids.
    divergence_ratio_ : float
        The share of the divergence between the centroids that is kept.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        output: str = "matrices",
        target: str = "auto",
        alpha: float = 0.5,
        beta: float = 0.5,
        cv: int | None = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.output = output
        self.target = target
        self.alpha = alpha
        self.beta = beta
        self.cv = cv
        self.n_jobs = n_jobs

    @atomic
    def _fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[MatrixSamples, Contrast]:
        check_option(self.output, "output", ("matrices", "log-variance"))
        matrices, contrast = self._read_labelled(X, y, sample_weight)
        if self.n_components is not None:
            n = min(run.size for run in matrices.runs)
            check_count(self.n_components, f"n_components, with n_features={n},", most=n)
        self.centroids_, (filters, patterns, ratios) = self._separate(matrices, contrast, 1e-10)
        self.filters_, self.patterns_ = (
            matrices.join([run[None] for run in runs])[0] for runs in (filters, patterns)
        )
        self.divergence_ratio_ = (
            np.concatenate(ratios) if isinstance(matrices, Blocks) else float(ratios[0][0])
        )
        return matrices, contrast

    def _separate(
        self, X: MatrixSamples, contrast: Contrast, tol: float, among: Any = True
    ) -> tuple[Array, list[tuple[Array, ...]]]:
        """Return the class centroids, and each result of `separate` for each run of blocks."""
        divergence = AlphaBeta(self.alpha, self.beta)
        iteration = Iteration(tol=tol, n_jobs=self.n_jobs)
        centroids = contrast.centroids(X, Measure(divergence, None), iteration, among)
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
        matrices, contrast = self._fit(X, y, sample_weight)
        projected = self._projected(matrices)
        reduces = any(
            new.shape != old.shape for new, old in zip(projected, matrices.stacks, strict=True)
        )
        if self.cv is not None and reduces:
            projected = self._cross_fitted(projected, matrices, contrast, self.cv)
        return self._output(X, matrices, projected)

    def _cross_fitted(
        self, projected: list[Array], X: MatrixSamples, contrast: Contrast, cv: int
    ) -> list[Array]:
        """Project each fold by the filters of the others, unless those separate it about as well.

        Then the optimism is small, and folds that find other, equally good filters would do harm.
        """
        used = contrast.members.any(axis=0)
        folds, held_out = np.full(len(X), -1), [stack.copy() for stack in projected]
        folds[used] = folds_of(contrast.codes[used], cv)
        every_pattern, found, claimed = X.unjoin(self.patterns_[None]), 0.0, 0.0
        for fold in np.unique(folds[folds >= 0]):
            is_held = folds == fold
            members = contrast.members[contrast.members[:, is_held].any(axis=1)]
            _, (every_filter, _, _) = self._separate(X, contrast, 1e-3, ~is_held)
            for filters, patterns, stack, out in zip(
                every_filter, every_pattern, X.stacks, held_out, strict=True
            ):
                turn = polar_factor(patterns[0].conj() @ adjoint(filters))
                outputs = congruence(turn @ filters, stack)
                out[is_held] = outputs[is_held]
                seen, unseen = (
                    _differences(outputs, members * part) for part in (~is_held, is_held)
                )
                found += np.vdot(seen, unseen).real
                claimed += np.vdot(seen, seen).real
            if fold > 0 and found > _REPRODUCED * claimed:
                return projected
        return held_out

    def _output(self, X: Any, matrices: MatrixSamples, projected: list[Array]) -> Any:
        if self.output == "matrices":
            return WithDomains.carry(X, matrices.output(projected))
        variances = [stack.diagonal(0, 2, 3).real.reshape(len(stack), -1) for stack in projected]
        return np.log(np.hstack(variances))

    def transform(self, X: Any) -> Any:
        """Return matrices of size `n_components`, or their log-variances, block after block."""
        matrices = as_matrices(self._read_queries(X))
        return self._output(X, matrices, self._projected(matrices))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the sources. Log-variances of blocks have the block in front."""
        self._check_fitted()
        has_blocks = self.filters_.ndim != 2
        names = [
            [f"source{k}" for k in range(len(one))]
            for one in (self.filters_ if has_blocks else [self.filters_])
        ]
        if self.output == "matrices" or not has_blocks:
            return np.array(max(names, key=len), dtype=object)
        return with_blocks(names, self._block_names)


def _differences(stack: Array, shares: Array) -> Array:
    """Return how the logarithm of each weighted mean differs from their average."""
    means = np.tensordot(shares / shares.sum(axis=1, keepdims=True), stack, 1)
    logarithms = compose(*eigen.log_eigh(means.reshape(-1, *means.shape[2:]))).reshape(means.shape)
    return logarithms - logarithms.mean(axis=0)
