"""The kernel that estimators share, and the transformers to distances and kernels."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._pairwise.functions import check_gamma, to_kernel
from .._pairwise.sources import Source
from .._pairwise.spread import Distinct, Spread
from .._parallel.blas import one_blas_thread
from .._utils.base import atomic
from .._utils.memory import check_memory
from .._utils.types import Array
from .._utils.validation import as_labels, check_option, check_real
from ..divergences._interface import Divergence
from .base import PairwiseEstimator
from .correction import EXACT_SAMPLES, SHARE_REMOVED, NegativePart, falls_below
from .tuning import Task, indicators, standard_deviation, tune


class KernelEstimator(PairwiseEstimator):
    """An estimator on the kernel of eq. (46)."""

    gamma: float | str
    relative_gamma: float | None
    _needs_symmetry = True
    _default_relative_gamma = 1.0  # Where no targets decide.

    def _given_gamma(self, spread: Spread) -> float | None:
        """Return the gamma that the parameters ask for, or None if they leave it open."""
        given = check_gamma(self.gamma)
        if self.relative_gamma is None:
            return given
        if given is not None:
            raise ValueError(f"relative_gamma would be ignored with gamma={given}; give only one.")
        return check_real(self.relative_gamma, "relative_gamma", above=0) / spread.median

    @property
    def _chooses_gamma(self) -> bool:
        return self.relative_gamma is None and check_gamma(self.gamma) is None

    def _fit_kernel(
        self,
        source: Source,
        correction: str | None = None,
        tasks: Sequence[Task] = (),
        sample_weight: Array | None = None,
    ) -> tuple[Array, float]:
        """Keep `source`, and learn gamma and the correction; return the training kernel and C.

        Of several `tasks`, the one that can be learnt best decides. Without any, C is 1.
        """
        check_option(correction, "correction", ("auto", None, *SHARE_REMOVED))
        check_memory(
            8 * len(source) ** 2 * (5 if correction in SHARE_REMOVED else 2),
            f"{type(self).__name__} on {len(source):,} samples",
            "Use LogDetNystroem with a linear model, or a nearest-neighbours estimator.",
        )
        divergences = self._divergences(None, source)
        weights = np.ones(len(source)) if sample_weight is None else sample_weight
        key = self._measure.key, weights.tobytes()
        distinct = source.remember("distinct", key, lambda: Distinct.among(divergences))
        spread = source.remember("spread", key, lambda: distinct.spread(divergences, weights))
        self._training, (self.median_divergence_, self.typical_divergence_) = source, spread

        with one_blas_thread(len(source) > 64):
            self.gamma_, C, task = self._tune(divergences, distinct, spread, tasks)
        kernel = to_kernel(divergences, self.gamma_)
        self._warn_if_identity(kernel, spread)
        if correction == "auto":
            needs_clipping = functools.partial(_needs_clipping, distinct, task, C)
            return self._clip_if_needed(source, kernel, weights, needs_clipping), C
        self.correction_ = correction
        return self._corrected(source, kernel, weights, is_exact=True), C

    def _clip_if_needed(
        self, source: Source, kernel: Array, weights: Array, is_needed: Callable[[Array], bool]
    ) -> Array:
        self.correction_ = "clip" if is_needed(kernel) else None
        if self.correction_ and len(kernel) > EXACT_SAMPLES:
            roughly = self._corrected(source, kernel, weights, is_exact=False)
            if not is_needed(roughly):
                return roughly
        return self._corrected(source, kernel, weights, is_exact=True)

    def _corrected(self, source: Source, kernel: Array, weights: Array, is_exact: bool) -> Array:
        """Learn `correction_` from the training kernel, and return that with it applied."""
        self._negative_part = None
        if self.correction_ is None:
            return kernel
        key = self._measure.key, self.gamma_, weights.tobytes(), is_exact
        found = source.remember("negative", key, lambda: NegativePart.of(kernel, weights, is_exact))
        if found is None:
            return kernel
        self._negative_part = found.directions, found.images
        corrected = found.remove(kernel.copy(), self.correction_)
        return (corrected + corrected.T) / 2

    def _tune(
        self, divergences: Array, distinct: Distinct, spread: Spread, tasks: Sequence[Task]
    ) -> tuple[float, float, Task | None]:
        """Return gamma, C and the task that they serve."""
        gamma = self._given_gamma(spread)
        if not tasks:
            return gamma or self._default_relative_gamma / spread.scale, 1.0, None
        if gamma is not None and tasks[0].C is not None:
            return gamma, tasks[0].C, tasks[0]
        choices = [tune(divergences, distinct, spread, task, gamma) for task in tasks]
        best = min(range(len(tasks)), key=lambda k: choices[k].error)
        return choices[best].gamma, choices[best].C, tasks[best]

    def _draw_landmarks(self, source: Source, count: int, rng: Any) -> Array:
        """Draw at random, but give up to half of the places to samples outside a tight majority."""
        pool = rng.permutation(len(source))[: 30 * count]
        if len(pool) <= count:
            return pool
        remoteness = np.median(self._divergences(source[pool], source[pool[:3]]), axis=1)
        outsiders = np.flatnonzero(remoteness > 100 * np.median(remoteness))[: count // 2]
        if len(outsiders) < 0.003 * len(pool):  # Stray samples, which nothing can be learnt from.
            return pool[:count]
        return np.concatenate([pool[outsiders], np.delete(pool, outsiders)])[:count]

    def _warn_if_identity(self, kernel: Array, spread: Spread) -> None:
        # Each row sums to 1 plus what its neighbours contribute.
        is_narrow = self.gamma != "scale" and self.gamma_ * spread.median > 5
        if is_narrow and np.median(kernel.sum(axis=1)) < 1.01:
            warnings.warn(
                f"With gamma={self.gamma_:g} the kernel is nearly the identity, since the median "
                f"divergence is {spread.median:.3g}. Try gamma={0.3 / spread.scale:.2g}, or leave "
                "it at 'scale'.",
                stacklevel=2,
            )

    def _kernel_rows(self, divergences: Array) -> Array:
        kernel = to_kernel(divergences, self.gamma_)
        if self._negative_part is None or self.correction_ is None:
            return kernel
        return NegativePart(*self._negative_part).remove(kernel, self.correction_)


def _needs_clipping(distinct: Distinct, task: Task | None, C: float, kernel: Array) -> bool:
    """Return whether a negative eigenvalue rivals the regularisation, which is 1 / C."""
    if task is None:
        weights, tolerance = np.ones(len(kernel)), 1e-3 * len(kernel) * max(1 - kernel.mean(), 1e-9)
    elif task.is_regression:  # Errors grow without bound there, where a class is only wrong.
        weights, tolerance = task.weights, standard_deviation(task.targets[:, 0], task.weights) / 4
    else:
        weights, tolerance = task.weights, 1.0
    return falls_below(kernel, distinct.rows, distinct.sums(weights), tolerance / C)


def _possible_tasks(y: Any, n_samples: int) -> list[Task]:
    """Return what the model after a transformer may learn. Many integers could be either kind."""
    if y is None or np.ndim(np.asarray(y)) != 1:
        return []
    labels, weights, tasks = as_labels(y, "y", n_samples), np.ones(n_samples), []
    classes, codes = np.unique(labels, return_inverse=True)
    is_numeric = labels.dtype.kind in "iuf"
    is_continuous = is_numeric and (2 * len(classes) > n_samples or (labels % 1).any())
    if len(classes) > 1 and not is_continuous:
        tasks.append(Task(indicators(codes), weights))
    if is_continuous or (is_numeric and len(classes) > 10):
        tasks.append(Task(labels[:, None] / standard_deviation(labels, weights), weights))
    return tasks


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
    squared : bool, default=False
        Return the divergences themselves. This package's estimators need those with
        ``divergence="precomputed"``, and then give the results that they give on descriptors.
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
        squared: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.squared = squared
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
        return divergences if self.squared else np.sqrt(divergences, out=divergences)

    @atomic
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the distances within X in half the time."""
        self.fit(X)
        divergences = self._divergences(None, self._training)
        return divergences if self.squared else np.sqrt(divergences, out=divergences)


class LogDetKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Transform descriptors to their kernel values with the training descriptors, eq. (46).

    It suits any scikit-learn estimator with ``kernel="precomputed"``. If `fit` is given targets,
    as in a pipeline, and no gamma is set, it chooses gamma and C as `LogDetSVC` or `LogDetSVR`
    would and multiplies the kernel by that C. The next model can then keep its own default.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        See `ab_divergence`.
    gamma : float or "scale", default="scale"
        The kernel is ``exp(-gamma * divergence)``. Without targets, "scale" is 1 over the typical
        training divergence: the median, or a tenth of the 98th percentile if that is more.
    relative_gamma : float, default=None
        Gamma times the median training divergence. It is comparable between data sets and
        divergences, and so the one to search.
    correction : {"auto", "clip", "flip", None}, default="auto"
        "clip" sets the training kernel's negative eigenvalues to 0 and "flip" to their size; test
        rows get the same linear map. "auto" clips if a negative eigenvalue rivals 1 / C or, where
        there is no C, exceeds 0.001 of the centred kernel's trace. Beyond 1000 samples it clips
        only the dominant ones, if that is enough.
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
    median_divergence_, typical_divergence_ : float
        Between distinct training samples; see `gamma`.
    amplitude_ : float
        What the kernel is multiplied by: 1, unless targets chose it.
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
    def _fit(self, X: Any, y: Any) -> Array:
        source = self._fit_source(X)
        tasks = _possible_tasks(y, len(source)) if self._chooses_gamma else []
        kernel, self.amplitude_ = self._fit_kernel(source, self.correction, tasks)
        self._n_features_out = len(kernel)
        return kernel

    def _amplified(self, kernel: Array) -> Array:
        return kernel if self.amplitude_ == 1 else np.multiply(kernel, self.amplitude_, out=kernel)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the training descriptors X, of shape (n_samples, n, n), and learn gamma."""
        self._fit(X, y)
        return self

    def transform(self, X: Any) -> Array:
        """Return kernel values of shape (n_samples, n_training_samples)."""
        divergences = self._divergences(self._query_source(X), self._training)
        return self._amplified(self._kernel_rows(divergences))

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the training kernel."""
        return self._amplified(self._fit(X, y))
