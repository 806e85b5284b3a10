"""The kernel that estimators share, and the transformers to distances and kernels."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base import atomic
from .._engine.formulas import EPSILON
from .._engine.gaussians import Gaussians
from .._engine.samples import Array
from .._pairwise import check_gamma, default_relative_gamma, median_divergence, to_kernel
from .._tables import Source, remember
from .._validation import check_memory, check_option, check_real
from ..divergences import Divergence
from .base import PairwiseEstimator

_CORRECTION_WEIGHTS = {"clip": 1.0, "flip": 2.0}
_NEAR_AN_AXIS = 0.05  # Nearer than this ratio of alpha and beta, clipping gains accuracy.


class KernelEstimator(PairwiseEstimator):
    """An estimator on the kernel of eq. (46)."""

    gamma: float | str
    relative_gamma: float | None
    _needs_symmetry = True

    def _default_relative_gamma(self, source: Source) -> float:
        return default_relative_gamma(source.size)

    def _choose_gamma(self, source: Source, median: float) -> float:
        given = check_gamma(self.gamma)
        if self.relative_gamma is None:
            return self._default_relative_gamma(source) / median if given is None else given
        if given is not None:
            raise ValueError(f"relative_gamma would be ignored with gamma={given}; give only one.")
        return check_real(self.relative_gamma, "relative_gamma", above=0) / median

    def _is_markedly_indefinite(self) -> bool:
        if self._is_precomputed:
            return False
        point = self._measure.divergence._ab_point()
        if point is None or self._layout.startswith(Gaussians.kind):
            return True
        small, large = sorted(point, key=abs)
        return large != 0 and small / large < _NEAR_AN_AXIS and self.symmetrize != "jensen"

    def _fit_kernel(self, source: Source, correction: str | None = None) -> Array:
        """Keep `source`, learn gamma and the correction, and return the training kernel."""
        check_option(correction, "correction", ("auto", None, *_CORRECTION_WEIGHTS))
        if correction == "auto":
            correction = "clip" if self._is_markedly_indefinite() else None
        check_memory(
            8 * len(source) ** 2 * (4 if correction else 2),
            f"{type(self).__name__} on {len(source):,} samples",
            "Use LogDetNystroem with a linear model, or a nearest-neighbours estimator.",
        )
        self._training, self.correction_ = source, correction
        key = (
            self._measure.key,
            self.gamma,
            self.relative_gamma,
            self._default_relative_gamma(source),
            correction,
        )
        self.median_divergence_, self.gamma_, self._negative_directions, kernel = remember(
            source, "kernel", key, lambda: self._training_kernel(source)
        )
        return kernel

    def _training_kernel(self, source: Source) -> tuple[float, float, Array | None, Array]:
        divergences = self._divergences(source, None)
        median = remember(
            source, "median", self._measure.key, lambda: median_divergence(divergences)
        )
        gamma = self._choose_gamma(source, median)
        kernel = to_kernel(divergences, gamma)
        # Each row sums to 1 plus what its neighbours contribute.
        if self.gamma != "scale" and gamma * median > 5 and np.median(kernel.sum(axis=1)) < 1.01:
            warnings.warn(
                f"With gamma={gamma:g} the kernel is nearly the identity, since the median "
                f"divergence is {median:.3g}. Try "
                f"gamma={self._default_relative_gamma(source) / median:.2g}, which is what "
                "gamma='scale' gives.",
                stacklevel=2,
            )
        if self.correction_ is None:
            return median, gamma, None, kernel
        eigenvalues, vectors = eigh(kernel, driver="evd", check_finite=False)
        negative = vectors[:, eigenvalues < -len(kernel) * EPSILON * eigenvalues[-1]]
        if not negative.size:
            return median, gamma, None, kernel
        kernel = _correct(kernel, negative, self.correction_)
        return median, gamma, negative, (kernel + kernel.T) / 2

    def _kernel_rows(self, divergences: Array) -> Array:
        kernel = to_kernel(divergences, self.gamma_)
        if self._negative_directions is None or self.correction_ is None:
            return kernel
        return _correct(kernel, self._negative_directions, self.correction_)


def _correct(kernel: Array, negative: Array, correction: str) -> Array:
    """Apply one linear map to training and test rows alike, so that they stay consistent."""
    kernel -= _CORRECTION_WEIGHTS[correction] * (kernel @ negative) @ negative.T
    return kernel


class LogDetDistance(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PairwiseEstimator):
    """Transform descriptors to their distances from the training descriptors.

    The distance is the root of the symmetrised divergence, which is a metric when
    ``alpha == beta``. It suits any scikit-learn estimator with ``metric="precomputed"``.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        See `ab_divergence`.
    divergence : "ab", "precomputed" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` replaces `alpha` and `beta`. With
        "precomputed", X holds divergences from the training samples.
    symmetrize : {"mean", "jensen", None}, default="mean"
        See `ab_divergence`. None is the divergence of the query from the training sample.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.
    verbose : int, default=0
        Whether to show a progress bar.

    Examples
    --------
    >>> from sklearn_logdet import LogDetDistance
    >>> LogDetDistance(alpha=0, beta=0).fit([[[1.0]]]).transform([[[4.0]]]).round(3)
    array([[0.98]])
    """

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the training descriptors X, of shape (n_samples, n, n)."""
        self._training = self._fit_source(X)
        self._n_features_out = len(self._training)
        return self

    def transform(self, X: Any) -> Array:
        """Return distances of shape (n_samples, n_training_samples)."""
        divergences = self._divergences(self._query_source(X), self._training)
        return np.sqrt(divergences, out=divergences)

    @atomic
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the distances within X in half the time."""
        divergences = self._divergences(self.fit(X)._training, None)
        return np.sqrt(divergences, out=divergences)


class LogDetKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Transform descriptors to their kernel values with the training descriptors, eq. (46).

    It suits any scikit-learn estimator with ``kernel="precomputed"``.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        See `ab_divergence`.
    gamma : float or "scale", default="scale"
        The kernel is ``exp(-gamma * divergence)``. "scale" is `relative_gamma` divided by the
        median training divergence.
    relative_gamma : float, default=None
        Comparable between data sets and divergences, and so the one to search. None is 1 / n for
        matrices of size n, and at most 0.3.
    correction : {"auto", "clip", "flip", None}, default="auto"
        "clip" sets the training kernel's negative eigenvalues to 0 and "flip" to their size; test
        rows get the same linear map. "auto" clips where that gains accuracy: if one of alpha and
        beta is less than 0.05 times the other, for Gaussians, and for divergences other than AB.
    divergence : "ab", "precomputed" or Divergence, default="ab"
        See `LogDetDistance`.
    symmetrize : {"mean", "jensen", None}, default="mean"
        See `ab_divergence`. None suits only a divergence that is symmetric already.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    gamma_ : float
        The gamma in use.
    median_divergence_ : float
        Between distinct training samples.
    correction_ : str or None
        The correction in use.

    Examples
    --------
    >>> from sklearn_logdet import LogDetKernel
    >>> LogDetKernel(gamma=0.25).fit_transform([[[1.0]], [[4.0]]]).round(3)
    array([[1. , 0.8],
           [0.8, 1. ]])
    """

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        gamma: float | str = "scale",
        relative_gamma: float | None = None,
        correction: str | None = "auto",
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.relative_gamma = relative_gamma
        self.correction = correction
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def _fit(self, X: Any) -> Array:
        kernel = self._fit_kernel(self._fit_source(X), self.correction)
        self._n_features_out = len(kernel)
        return kernel

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the training descriptors X, of shape (n_samples, n, n), and learn gamma."""
        self._fit(X)
        return self

    def transform(self, X: Any) -> Array:
        """Return kernel values of shape (n_samples, n_training_samples)."""
        return self._kernel_rows(self._divergences(self._query_source(X), self._training))

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the training kernel."""
        return self._fit(X).copy()  # A search keeps the original for its next candidate.
