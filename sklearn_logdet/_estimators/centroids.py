"""Classifying and clustering by the nearest centroid."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from .._pairwise.copies import first_copies, merged_copies
from .._pairwise.functions import check_comparable
from .._pairwise.sources import Computed
from .._samples.blocks import Blocks
from .._samples.matrices import MatrixSamples
from .._samples.reading import as_matrices
from .._utils.base import atomic
from .._utils.types import Array
from .._utils.validation import as_classes, check_count, check_option, check_real, check_weights
from ..divergences._interface import Divergence, Iteration
from .base import OPENING_SAMPLES, PairwiseEstimator, spoilt_matrices, warn_of_unused_clusters
from .calibration import fit_softmax, has_evidence, log_imbalance


class _CentroidEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PairwiseEstimator):
    compares_all_pairs = False

    def _fit_matrices(self, X: Any) -> MatrixSamples:
        if self.is_precomputed:
            raise ValueError("Precomputed divergences have no centroid; pass the matrices.")
        samples = self._fit_source(X).descriptors()
        if not isinstance(samples, MatrixSamples):
            raise ValueError(
                f"{samples.kind} have no centroid; {type(self).__name__} needs matrices."
            )
        return samples

    def _between(self, X: MatrixSamples, centres: MatrixSamples) -> Array:
        return self._divergences(Computed(X), Computed(centres))

    def _to_centroids(self, X: Any) -> Array:
        return self._map_blocks(self._query_source(X), lambda divergences: divergences)

    def _nearest_centroids(self, X: Any) -> Array:
        return self._map_blocks(self._query_source(X), lambda block: block.argmin(axis=1))

    def transform(self, X: Any) -> Array:
        """Return the root of the divergence from each centroid, one column for each."""
        return np.sqrt(self._to_centroids(X))


class LogDetNearestCentroid(ClassifierMixin, _CentroidEstimator):
    """Classify matrices by the nearest class centroid: the minimum-distance-to-mean rule.

    The few samples in which a channel's power is grossly unlike that in their class are left out.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        See `ab_mean`. ``(0, 0)`` is the Riemannian rule.
    divergence : "ab" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` that has a mean replaces `alpha` and `beta`.
    symmetrize : {"mean", None}, default="mean"
        None uses D(sample || centroid), for the centroids too.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    centroids_ : ndarray of shape (n_classes, n, n) or (n_classes, n_blocks, n, n)
        All zero for a class that has no sample yet; it is never predicted.
    class_totals_ : ndarray of shape (n_classes,)
        The weight seen so far in each class.

    Examples
    --------
    >>> from sklearn_logdet import LogDetNearestCentroid
    >>> model = LogDetNearestCentroid().fit([[[1.0]], [[4.0]], [[50.0]]], ["low", "low", "high"])
    >>> model.centroids_.ravel().round(6)
    array([50.,  2.])
    """

    _opening: tuple[MatrixSamples, Array, Array] | None = None  # With their labels and weights.
    # Of `predict_proba`, until a fit on classes of unequal size calibrates them.
    _inverse_temperature, _share_of_prior = 2.0, 0.0

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centroid of each class of matrices X, of shape (n_samples, n, n)."""
        return self.partial_fit(X, y, sample_weight=sample_weight)

    @atomic
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Update the centroids with more samples, in constant memory.

        Once a class has 16 samples, earlier ones count as their centroid, with their total weight.
        That equals `fit` on all samples for the arithmetic and harmonic means, and approaches it
        otherwise.

        Parameters
        ----------
        X : array-like of shape (n_samples, n, n)
            The new matrices; one is enough.
        y : array-like of shape (n_samples,)
            Their labels. A label not seen before adds a class.
        classes : array-like, default=None
            Classes to list even before they have a sample.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self : object
        """
        is_first = not hasattr(self, "classes_")
        if is_first:
            matrices = self._fit_matrices(X)
        else:  # The first few samples may be the artefacts.
            matrices = as_matrices(self._read_queries(X, any_scale=self._opening is not None))
        labels, weights = as_classes(y, len(matrices)), check_weights(sample_weight, len(matrices))
        listed = [labels] if classes is None else [labels, np.asarray(classes)]
        summarised = labels[:0]
        if not is_first:
            matrices, labels, weights, summarised = self._with_history(matrices, labels, weights)
            listed.append(self.classes_)
        if len({part.dtype.kind in "OU" for part in listed}) > 1:
            raise ValueError("The labels mix numbers and text. Use one type throughout.")
        self.classes_: Array = np.unique(np.concatenate(listed))
        codes = np.searchsorted(self.classes_, labels)
        is_single = (weights > 0) & ~np.isin(labels, summarised)  # Or else it is a centroid.
        is_young = np.bincount(codes, weights > 0)[codes] < OPENING_SAMPLES
        early, singles = np.flatnonzero(is_single & is_young), np.flatnonzero(is_single)
        self._opening = (matrices[early], labels[early], weights[early]) if early.size else None
        if not (is_first or summarised.size):
            self._describe_training(matrices)
        is_spoilt = spoilt_matrices(matrices, singles, codes[singles], is_regression=False)
        weights[singles[is_spoilt]] = 0

        self.class_totals_: Array = np.bincount(codes, weights, len(self.classes_))
        present = self.class_totals_.nonzero()[0]
        means = self._measure.class_means(
            matrices, codes, present, weights, Iteration(n_jobs=self.n_jobs)
        )
        self.centroids_ = np.zeros((len(self.classes_), *means.shape[1:]), means.dtype)
        self.centroids_[present] = means
        self._training = Computed(matrices.like(means))
        self._n_features_out = len(self.classes_)
        if is_first:
            self._calibrate(matrices, np.searchsorted(present, codes), weights)
        return self

    def _with_history(
        self, matrices: MatrixSamples, labels: Array, weights: Array
    ) -> tuple[MatrixSamples, Array, Array, Array]:
        """Add what stands for the earlier samples; also name the classes of the centroids."""
        seen = self.class_totals_ > 0
        classes, totals = self.classes_[seen], self.class_totals_[seen]
        parts = [] if self._opening is None else [self._opening]
        older = np.flatnonzero(~np.isin(classes, parts[0][1] if parts else classes[:0]))
        if older.size:
            centroids = as_matrices(self._training.descriptors())
            parts.append((centroids[older], classes[older], totals[older]))
        samples, their_labels, their_weights = zip(*parts, strict=True)
        return (
            matrices.followed_by(list(samples)),
            np.concatenate([labels, *their_labels]),
            np.concatenate([weights, *their_weights]),
            classes[older],
        )

    def _calibrate(self, matrices: MatrixSamples, codes: Array, weights: Array) -> None:
        """Fit the softmax on leave-one-out divergences, if the classes differ in size."""
        self._share_of_prior, totals = 1.0, self.class_totals_[self.class_totals_ > 0]
        if not (direction := log_imbalance(totals)).any():
            return
        rows, weights = merged_copies(codes, weights, first_copies(matrices))
        others = 1 - weights / totals[codes[rows]]
        if not has_evidence(tested := np.flatnonzero(others > 1e-9), codes[rows], weights):
            return
        rows, weights, others = rows[tested], weights[tested], others[tested]
        divergences = self._divergences(Computed(matrices[rows]), self._training)
        # Without a sample, its own centroid would lie so much farther off.
        divergences[np.arange(len(rows)), codes[rows]] /= others**2
        self._inverse_temperature, offsets = fit_softmax(
            -divergences, codes[rows], weights, np.ones(len(totals)), totals
        )
        self._share_of_prior = float(offsets @ direction / (direction @ direction))

    def _to_centroids(self, X: Any) -> Array:
        found = super()._to_centroids(X)
        divergences = np.full((len(found), len(self.classes_)), np.inf)
        divergences[:, self.class_totals_ > 0] = found
        return divergences

    def predict(self, X: Any) -> Array:
        """Return the class of the nearest centroid."""
        nearest = self._nearest_centroids(X)
        return self.classes_[self.class_totals_ > 0][nearest]

    def predict_proba(self, X: Any) -> Array:
        """Return the softmax of -2 D, which at (0, 0) is minus the squared Riemannian distance.

        If the classes differ in size, it is calibrated for their shares, which `predict` ignores.
        """
        scores, seen = -self._inverse_temperature * self._to_centroids(X), self.class_totals_ > 0
        scores[:, seen] += self._share_of_prior * log_imbalance(self.class_totals_[seen])
        return softmax(scores, axis=1)


class _Run(NamedTuple):
    centres: MatrixSamples
    labels: Array
    objectives: list[float]
    has_converged: bool


class LogDetKMeans(ClusterMixin, _CentroidEstimator):
    """K-means that minimises the sum of the divergences from the centroids.

    Parameters
    ----------
    n_clusters : int, default=8
        Number of clusters. One that falls empty moves to the worst-served sample.
    alpha, beta, divergence, symmetrize, n_jobs
        See `LogDetNearestCentroid`.
    init : {"k-means++", "random"} or array-like of shape (n_clusters, n, n), default="k-means++"
        How to choose the first centroids.
    n_init : int or "auto", default="auto"
        Number of starts, of which the best is kept. "auto" is 10, or 1 for given centroids.
    max_iter : int, default=300
        Most rounds of one start.
    tol : float, default=1e-6
        A start ends when no label changes, or the objective falls by less than this share.
    random_state : int, RandomState or None, default=None
        Seed for the starts.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n, n) or (n_clusters, n_blocks, n, n)
        The centroids.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each sample.
    inertia_ : float
        The weighted sum of the samples' divergences from their centroids.
    inertia_path_ : ndarray
        That sum after each round of the best start. It never rises.
    n_iter_ : int
        Number of those rounds.

    Examples
    --------
    >>> from sklearn_logdet import LogDetKMeans
    >>> model = LogDetKMeans(2, random_state=0).fit([[[1.0]], [[4.0]], [[500.0]]])
    >>> sorted(model.cluster_centers_.ravel().round(6).tolist())
    [2.0, 500.0]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster matrices X of shape (n_samples, n, n), with optional weights."""
        matrices = self._fit_matrices(X)
        weights, rng = (
            check_weights(sample_weight, len(matrices)),
            check_random_state(self.random_state),
        )
        count = int(np.count_nonzero(weights))
        check_count(self.n_clusters, f"n_clusters, with n_samples={count},", most=count)
        check_count(self.max_iter, "max_iter")
        check_real(self.tol, "tol", least=0)
        is_given = not isinstance(self.init, str)
        n_init = (
            (1 if is_given else 10) if self.n_init == "auto" else check_count(self.n_init, "n_init")
        )
        if is_given and n_init > 1:
            raise ValueError(f"n_init={n_init} would be ignored, since init gives the centroids.")

        # Rough centroids settle the labels well enough, so only the best start is polished.
        known: dict[bytes, Array] = {}
        starts = (self._first_centres(matrices, weights, rng) for _ in range(n_init))
        runs = (self._lloyd(matrices, weights, centres, 1e-2, known) for centres in starts)
        rough = min(runs, key=lambda run: run.objectives[-1])
        best = self._lloyd(matrices, weights, rough.centres, 1e-10, {})
        self._training, self.labels_ = Computed(best.centres), best.labels
        self._n_features_out = self.n_clusters
        self.cluster_centers_, self.inertia_ = np.array(best.centres), best.objectives[-1]
        self.inertia_path_ = np.array(rough.objectives[1:] + best.objectives[1:])
        self.n_iter_ = len(self.inertia_path_)
        if (found := len(np.unique(best.labels))) < self.n_clusters:
            warn_of_unused_clusters(found, self.n_clusters)
        elif not best.has_converged:
            warnings.warn(
                f"Labels still change after max_iter={self.max_iter} rounds. Raise it.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _first_centres(self, X: MatrixSamples, weights: Array, rng: Any) -> MatrixSamples:
        if not isinstance(self.init, str):
            given = as_matrices(self.init, "init")
            if X.weights is not None and given.n_blocks == X.n_blocks:
                given = Blocks(given, weights=X.weights)
            check_comparable(given, X, "init", "X")
            check_count(
                len(given),
                "The number of matrices in init",
                least=self.n_clusters,
                most=self.n_clusters,
            )
            return given
        check_option(self.init, "init, unless it is an array,", ("k-means++", "random"))
        if self.init == "random":
            return X[rng.choice(len(X), self.n_clusters, replace=False, p=weights / weights.sum())]
        chosen: list[int] = []
        closest, odds = np.full(len(X), np.inf), weights
        for _ in range(self.n_clusters):  # Greedy k-means++: the best of a few draws.
            drawn = rng.choice(
                len(X), 2 + int(np.log(self.n_clusters)) if chosen else 1, p=odds / odds.sum()
            )
            outcomes = np.minimum(self._between(X, X[drawn]), closest[:, None])
            best = (weights @ outcomes).argmin()
            chosen.append(drawn[best])
            closest = outcomes[:, best]
            odds = weights * closest if weights @ closest > 0 else weights
        return X[np.array(chosen)]

    def _lloyd(
        self,
        X: MatrixSamples,
        weights: Array,
        centres: MatrixSamples,
        tol: float,
        known: dict[bytes, Array],
    ) -> _Run:
        """Alternate labels and centroids. `known` holds the centroids of clusters met before."""
        objectives: list[float] = []
        previous = None
        while True:
            divergences = self._between(X, centres)
            labels = divergences.argmin(axis=1)
            costs = weights * divergences[np.arange(len(X)), labels]
            objectives.append(float(costs.sum()))
            empty = np.flatnonzero(np.bincount(labels, weights, self.n_clusters) == 0)
            is_flat = (
                len(objectives) > 1 and objectives[-2] - objectives[-1] <= self.tol * objectives[-1]
            )
            has_converged = np.array_equal(labels, previous) or is_flat  # type: ignore[arg-type]
            if (has_converged and not (empty.size and costs.any())) or len(
                objectives
            ) > self.max_iter:
                return _Run(centres, labels, objectives, has_converged)
            labels[np.argsort(-costs)[: min(len(empty), np.count_nonzero(costs))]] = empty[
                : np.count_nonzero(costs)
            ]
            updated = centres.matrices.astype(np.result_type(centres.matrices, X[:1].matrices))
            for code in np.flatnonzero(np.bincount(labels, weights)):
                members = labels == code
                key = np.packbits(members).tobytes()
                if key not in known:
                    # A seed is a poor start, but later centres guarantee descent.
                    start = None if previous is None and tol > 1e-10 else updated[code]
                    iteration = Iteration(start, tol, n_jobs=self.n_jobs)
                    known[key] = self._measure.mean(X, weights * members, iteration)
                updated[code] = known[key]
            centres, previous = X.like(updated), labels

    def predict(self, X: Any) -> Array:
        """Return the index of the nearest centroid."""
        return self._nearest_centroids(X)

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the sum of the divergences from the nearest centroids."""
        closest = self._map_blocks(self._query_source(X), lambda block: block.min(axis=1))
        return -float(check_weights(sample_weight, len(closest)) @ closest)
