"""Explicit features that approximate the kernel."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from .._pairwise.sources import Source
from .._utils.base import atomic
from .._utils.memory import check_memory
from .._utils.types import Array
from .._utils.validation import check_count
from ..divergences._interface import Divergence
from .graphs import nystroem_map
from .kernel import KernelEstimator

_TOTAL_VARIANCE = 10.0


class LogDetNystroem(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Turn descriptors into features whose dot products approximate the AB log-det kernel.

    Time and memory are linear in the number of samples, so linear models and mini-batch k-means
    reach millions. Of an indefinite kernel, the features keep the part that is clearly positive.

    Unless a gamma is set, the features are centred and scaled to a total variance of 10, at which
    scikit-learn's linear models work with their defaults. They then approximate the centred kernel
    times `amplitude_`.

    Parameters
    ----------
    n_components : int, default=None
        Number of landmarks, drawn from the training samples, and of features. None is the number
        of free entries of a matrix, kept between 100 and 500; for precomputed divergences, 100.
    alpha, beta, gamma, relative_gamma, divergence, symmetrize, n_jobs
        See `LogDetKernel`. Here "scale" is 0.3 over the typical divergence among the landmarks.
    random_state : int, RandomState or None, default=None
        Seed for the landmarks.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    component_indices_ : ndarray of shape (n_components,)
        The landmarks among the training samples.
    normalization_ : ndarray of shape (n_components, n_components)
        Maps kernel values to features.
    mean_ : ndarray of shape (n_components,)
        Subtracted from the features; 0 if a gamma is set.
    amplitude_ : float
        What the kernel is multiplied by; 1 if a gamma is set.
    gamma_ : float
        The gamma in use.
    """

    compares_all_pairs = False
    _default_relative_gamma = 0.3

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        gamma: float | str = "scale",
        relative_gamma: float | None = None,
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.relative_gamma = relative_gamma
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def _fit(self, X: Any) -> Source:
        given = (
            None if self.n_components is None else check_count(self.n_components, "n_components")
        )
        source = self._fit_source(X)
        count = given or min(max(source.size * (source.size + 1) // 2, 100), 500)
        rng = check_random_state(self.random_state)
        self.component_indices_ = self._draw_landmarks(source, count, rng)
        kernel, _ = self._fit_kernel(source[self.component_indices_])
        self.normalization_ = nystroem_map(kernel)
        self.amplitude_, self.mean_ = 1.0, np.zeros(len(kernel))
        if self._chooses_gamma:
            variance = 1 - kernel.mean()
            self.amplitude_ = _TOTAL_VARIANCE / variance if variance > 0 else 1.0
            self.normalization_ *= np.sqrt(self.amplitude_)
            self.mean_ = kernel.mean(axis=0) @ self.normalization_
        self._n_features_out = len(self.normalization_)
        return source

    def _features(self, source: Source) -> Array:
        check_memory(
            8 * len(source) * self._n_features_out,
            f"The features of {len(source):,} samples",
            "Transform them in batches.",
        )
        features = self._map_blocks(
            source, lambda divergences: self._kernel_rows(divergences) @ self.normalization_
        )
        features -= self.mean_
        return features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the landmarks from descriptors X of shape (n_samples, n, n)."""
        self._fit(X)
        return self

    def transform(self, X: Any) -> Array:
        """Return features of shape (n_samples, n_components)."""
        return self._features(self._query_source(X))

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit and transform, checking the descriptors once."""
        return self._features(self._fit(X))
