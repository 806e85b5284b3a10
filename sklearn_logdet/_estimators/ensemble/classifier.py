"""The classifier that tunes itself."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.model_selection import GroupKFold, check_cv

from ..._pairwise.functions import row_blocks, to_kernel
from ..._pairwise.spread import spread_among
from ..._parallel.blas import one_blas_thread
from ..._samples.base import Samples
from ..._samples.matrices import Matrices
from ..._utils.base import atomic
from ..._utils.memory import check_memory
from ..._utils.storage import Stored
from ..._utils.types import Array
from ..._utils.validation import as_classes, as_labels, class_weights
from ...divergences._interface import Divergence
from ..base import DescriptorEstimator
from ..calibration import fit_softmax
from ..kernel import LogDetKernel
from ..ridge import Ridge, held_out_predictions
from ..tangent import TangentSpace
from .emphasis import EntryEmphasis, SpatialEmphasis

Splits = list[tuple[Array, Array]]
_EMPHASES: dict[str, Any] = {"spatial": SpatialEmphasis, "entries": EntryEmphasis}
_RELATIVE_GAMMA = 0.3


class _EmphasisKernel(Stored, tag="emphasis kernel"):
    """A Gaussian kernel on tangent vectors, after a map that is learnt from the labels."""

    def __init__(self, name: str, n: int) -> None:
        self.name, self.n = name, n

    def fit_transform(self, vectors: Array, codes: Array) -> Array:
        self.emphasis: Any = _EMPHASES[self.name](vectors, codes, self.n)
        self.training = self.emphasis(vectors)
        squares = self._squared_distances(self.training)
        np.fill_diagonal(squares, 0)
        self.gamma = _RELATIVE_GAMMA / spread_among(squares).scale
        return to_kernel(squares, self.gamma)

    def transform(self, vectors: Array) -> Array:
        return to_kernel(self._squared_distances(self.emphasis(vectors)), self.gamma)

    def _squared_distances(self, features: Array) -> Array:
        sums = np.vecdot(features, features)[:, None] + np.vecdot(self.training, self.training)
        squares = sums - 2 * (features @ self.training.T)
        return np.where(squares > 1e-12 * sums, squares, 0)  # Duplicates must not set the median.


class LogDetClassifierCV(ClassifierMixin, DescriptorEstimator):
    """A classifier that needs no tuning, with probabilities.

    It averages three kernel ridge classifiers. One uses the AB log-det kernel. Two use Gaussian
    kernels in the tangent space, after stretching the spatial sources, or the single entries, that
    differ between the classes. Each finds its ridge by closed-form leave-one-out. Inner folds then
    calibrate the probabilities. Descriptors that are no matrices get the
    first member alone. Fitting takes the cube of the number of samples.

    Parameters
    ----------
    alpha, beta, divergence
        The divergence of the first member: see `LogDetKernel`.
    cv : int or splitter, default=None
        The inner folds. None is five stratified, contiguous ones, or with ``groups`` up to five
        that keep each group whole.
    class_weight : dict or "balanced", default=None
        Multiplies each class's odds. With "balanced", `predict` aims at balanced accuracy.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    cv_results_ : dict
        For each ``member``, its ``relative_ridge``, and its ``accuracy`` and
        ``squared_error`` on the inner folds. ``pandas.DataFrame`` shows it as a table.
    kernel_ : LogDetKernel
        The first member's kernel.
    tangent_space_ : TangentSpace or None
        What the other two start from.

    Examples
    --------
    >>> from sklearn_logdet import LogDetClassifierCV
    >>> from sklearn_logdet.datasets import make_spd_classes
    >>> X, y = make_spd_classes(60, separation=1.5, random_state=0)
    >>> model = LogDetClassifierCV().fit(X[:40], y[:40])
    >>> model.score(X[40:], y[40:]), model.cv_results_["member"]
    (1.0, ['divergence', 'spatial', 'entries'])
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        cv: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.cv = cv
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _splits(self, codes: Array, groups: ArrayLike | None) -> Splits:
        ids = None if groups is None else as_labels(groups, "groups", len(codes))
        if (
            ids is not None
            and self.cv is None
            and any(len(set(ids[codes == c])) < 2 for c in set(codes))
        ):
            warnings.warn(
                "A class lies wholly in one group, so the inner folds have to split groups. The "
                "probabilities may be too confident on new groups.",
                stacklevel=4,
            )
            ids = None
        if ids is not None and (self.cv is None or isinstance(self.cv, int)):
            return list(GroupKFold(self.cv or min(5, len(set(ids)))).split(codes, codes, ids))
        if self.cv is not None:
            return list(check_cv(self.cv, codes, classifier=True).split(codes, codes, ids))
        # Unlike StratifiedKFold, this takes classes of any size.
        folds = np.empty(len(codes), dtype=int)
        for code, count in enumerate(np.bincount(codes)):
            folds[codes == code] = (5 * np.arange(count) // count + code * (count < 5)) % 5
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]

    @atomic
    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit on descriptors X of shape (n_samples, n, n); inner folds keep `groups` whole."""
        if self.divergence == "precomputed":
            raise ValueError(
                "LogDetClassifierCV needs the descriptors, not precomputed divergences."
            )
        samples = self._read_training(X)
        labels = as_classes(y, len(samples))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, but a classifier needs two.")
        check_memory(
            48 * len(codes) ** 2,
            f"LogDetClassifierCV on {len(codes):,} samples",
            "Use LogDetNystroem with a linear model.",
        )
        weights = class_weights(self.class_weight, self.classes_, codes)
        targets, splits = np.eye(len(self.classes_))[codes], self._splits(codes, groups)

        self._members: dict[str, tuple[Any, Ridge]] = {}
        self.tangent_space_ = None
        with one_blas_thread(len(codes) < 1000), config_context(transform_output="default"):
            held_out = [self._fit_divergence_member(samples, targets, splits)]
            if isinstance(samples, Matrices):
                self.tangent_space_ = TangentSpace(n_jobs=self.n_jobs)
                vectors = self.tangent_space_.fit_transform(samples)
                held_out += [
                    self._fit_emphasis_member(name, vectors, targets, splits) for name in _EMPHASES
                ]

        scores, tested = np.array(held_out), np.concatenate([test for _, test in splits])
        errors = np.mean((scores - targets[tested]) ** 2, axis=(1, 2))
        self._inverse_temperature, self._offsets = fit_softmax(
            scores.mean(axis=0), codes[tested], weights, np.bincount(codes)
        )
        self.cv_results_ = {
            "member": list(self._members),
            "relative_ridge": np.array(
                [ridge.relative_ridge for _, ridge in self._members.values()]
            ),
            "accuracy": np.mean(scores.argmax(axis=2) == codes[tested], axis=1),
            "squared_error": errors,
        }
        return self

    def _fit_divergence_member(self, samples: Samples, targets: Array, splits: Splits) -> Array:
        options: dict[str, Any] = {
            "alpha": self.alpha,
            "beta": self.beta,
            "divergence": self.divergence,
            "n_jobs": self.n_jobs,
        }
        self.kernel_, ridge = (
            LogDetKernel(relative_gamma=_RELATIVE_GAMMA, correction=None, **options),
            Ridge(),
        )
        kernel = self.kernel_.fit_transform(samples)
        if (share := self.kernel_.median_divergence_ / self.kernel_.typical_divergence_) < 1:
            kernel = self.kernel_.set_params(relative_gamma=_RELATIVE_GAMMA * share).fit_transform(
                samples
            )
        features = ridge.fit(kernel, targets)
        self._members["divergence"], positive = (self.kernel_, ridge), features @ features.T
        return np.concatenate(
            [
                held_out_predictions(
                    positive[np.ix_(train, train)],
                    positive[np.ix_(test, train)],
                    targets[train],
                    ridge.relative_ridge,
                )
                for train, test in splits
            ]
        )

    def _fit_emphasis_member(
        self, name: str, vectors: Array, targets: Array, splits: Splits
    ) -> Array:
        kernel, codes = _EmphasisKernel(name, self.n_features_in_), targets.argmax(axis=1)
        ridge = Ridge()
        ridge.fit(kernel.fit_transform(vectors, codes), targets)
        self._members[name], predictions = (kernel, ridge), []
        for train, test in splits:  # The map has seen the labels, so each fold learns its own.
            inner = _EmphasisKernel(name, self.n_features_in_)
            among = inner.fit_transform(vectors[train], codes[train])
            predictions.append(
                held_out_predictions(
                    among, inner.transform(vectors[test]), targets[train], ridge.relative_ridge
                )
            )
        return np.concatenate(predictions)

    def _scores(self, X: Any) -> Array:
        self._check_fitted()
        samples, count = self._read_queries(X), len(self._members["divergence"][1].coefficients)
        scores = np.zeros((len(samples), len(self.classes_)))
        with config_context(transform_output="default"):
            for block in row_blocks(len(samples), count):
                scores[block] = self._summed_scores(samples[block])
        return self._inverse_temperature * scores / len(self._members) + self._offsets

    def _summed_scores(self, queries: Samples) -> Array:
        vectors = None if self.tangent_space_ is None else self.tangent_space_.transform(queries)
        return sum(  # type: ignore[return-value]
            ridge.predict(kernel.transform(queries if kernel is self.kernel_ else vectors))
            for kernel, ridge in self._members.values()
        )

    def decision_function(self, X: Any) -> Array:
        """Return each class's score, or for two classes the log-odds of the second."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (n_samples, n_classes)."""
        return softmax(self._scores(X), axis=1)

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each descriptor."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]
