"""Explicit features that approximate the kernel."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from .._base import atomic
from .._engine.samples import Array
from .._geometry.graphs import nystroem_map
from .._tables import Source
from .._validation import check_count, check_memory
from ..divergences import Divergence
from .kernel import KernelEstimator


class LogDetNystroem(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Turn descriptors into features whose dot products approximate the AB log-det kernel.

    Time and memory are linear in the number of samples, so linear models and mini-batch k-means
    reach millions. Of an indefinite kernel, the features keep the part that is clearly positive.

    Parameters
    ----------
    n_components : int, default=100
        Number of landmarks, drawn from the training samples, and of features.
    alpha, beta, gamma, relative_gamma, divergence, symmetrize, n_jobs
        See `LogDetKernel`. The median divergence is taken among the landmarks.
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
    gamma_ : float
        The gamma in use.
    """

    _compares_all_pairs = False

    def __init__(
        self,
        n_components: int = 100,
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
        source = self._fit_source(X, n_partners=check_count(self.n_components, "n_components"))
        self.component_indices_ = check_random_state(self.random_state).permutation(len(source))[
            : self.n_components
        ]
        self.normalization_ = nystroem_map(self._fit_kernel(source[self.component_indices_]))
        self._n_features_out = len(self.normalization_)
        return source

    def _features(self, source: Source) -> Array:
        check_memory(
            8 * len(source) * self._n_features_out,
            f"The features of {len(source):,} samples",
            "Transform them in batches.",
        )
        return self._map_blocks(
            source, lambda divergences: self._kernel_rows(divergences) @ self.normalization_
        )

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
