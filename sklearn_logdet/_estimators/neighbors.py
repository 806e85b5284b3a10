"""Nearest neighbours under the root of a divergence."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from .._pairwise.neighbors import nearest, within
from .._pairwise.sources import Source
from .._utils.base import as_configured, atomic
from .._utils.indices import slices
from .._utils.spoilt import wild_targets
from .._utils.types import Array
from .._utils.validation import as_classes, as_targets, check_count, check_option, check_real
from ..divergences._interface import Divergence
from .base import PairwiseEstimator


class _Neighbors(PairwiseEstimator):
    n_neighbors: int

    def _fit_neighbors(self, X: Any) -> None:
        check_count(self.n_neighbors, "n_neighbors")
        self._training = self._fit_source(X)
        self.n_samples_fit_ = len(self._training)

    def _queries(self, X: Any) -> Source:
        if X is None:
            self._check_fitted()
            return self._training
        return self._query_source(X)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training samples, nearest first; ties go to the lower index.

        Parameters
        ----------
        X : array-like of shape (n_queries, n, n), default=None
            None queries the training samples, and none is then its own neighbour.
        n_neighbors : int, default=None
            None takes the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Roots of the divergences.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        queries = self._queries(X)
        k = check_count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if k + (X is None) > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={k} is more than the training set offers: n_samples_fit = "
                f"{self.n_samples_fit_}. Lower n_neighbors."
            )
        divergences, indices = nearest(
            queries, self._training, self._measure, k + (X is None), self.n_jobs, self.verbose
        )
        if X is None:
            others = indices != np.arange(len(indices))[:, None]
            others[others.all(axis=1), -1] = False  # Duplicates pushed the query itself out.
            divergences, indices = (
                divergences[others].reshape(-1, k),
                indices[others].reshape(-1, k),
            )
        distances = np.sqrt(self._finite(divergences))
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a sparse graph of ones, or of distances if mode="distance"."""
        check_option(mode, "mode", ("connectivity", "distance"))
        distances, indices = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(distances.ravel(), indices.ravel(), starts, mode)

    def _graph(self, distances: Array, indices: Array, starts: Array, mode: str) -> Any:
        values = distances if mode == "distance" else np.ones_like(distances)
        shape = len(starts) - 1, self.n_samples_fit_
        return as_configured(sparse.csr_array((values, indices, starts), shape=shape))


class LogDetNearestNeighbors(_Neighbors):
    """Find exact neighbours under the root of a divergence, without comparing all pairs.

    For the AB divergence, plain or with ``symmetrize="mean"``, lower bounds exclude most pairs.
    Other measures, and jobs on which that would not pay, compare all pairs in blocks.

    Parameters
    ----------
    n_neighbors : int, default=5
        For `kneighbors`.
    radius : float, default=1.0
        For `radius_neighbors`, as the root of a divergence.
    alpha, beta, divergence, symmetrize, n_jobs, verbose
        See `LogDetDistance`.

    Attributes
    ----------
    n_samples_fit_ : int
        Number of training samples.

    Examples
    --------
    >>> from sklearn_logdet import LogDetNearestNeighbors
    >>> model = LogDetNearestNeighbors(2).fit([[[1.0]], [[9.0]], [[3.0]]])
    >>> model.kneighbors([[[4.0]]], return_distance=False).tolist()
    [[2, 1]]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float = 1.0,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep descriptors X of shape (n_samples, n, n)."""
        self._fit_neighbors(X)
        return self

    def _within(
        self, X: Any, radius: float | None, sort_results: bool
    ) -> tuple[Array, Array, Array]:
        """Return the distances and indices of all queries in turn, and where each query starts."""
        queries = self._queries(X)
        radius = check_real(self.radius if radius is None else radius, "radius", least=0)
        owners, indices, divergences = within(
            queries,
            self._training,
            self._measure,
            radius**2 * (1 + 1e-15),
            self.n_jobs,
            self.verbose,
        )
        distances = np.sqrt(divergences)
        kept = np.flatnonzero((distances <= radius) & ((owners != indices) | (X is not None)))
        kept = kept if sort_results else kept[np.lexsort((indices[kept], owners[kept]))]
        return (
            distances[kept],
            indices[kept],
            np.searchsorted(owners[kept], np.arange(len(queries) + 1)),
        )

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> Any:
        """Find the training samples within a radius, the boundary included.

        Parameters
        ----------
        X : array-like of shape (n_queries, n, n), default=None
            None queries the training samples, and none is then its own neighbour.
        radius : float, default=None
            None takes the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=True
            Whether to order neighbours by distance, or else by index.

        Returns
        -------
        distances, indices : ndarray of shape (n_queries,)
            Each entry is an array.
        """
        *flat, starts = self._within(X, radius, sort_results)
        distances, indices = (
            np.fromiter(np.split(values, starts[1:-1]), object) for values in flat
        )
        return (distances, indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> Any:
        """Return `radius_neighbors` as a sparse graph; see `kneighbors_graph`."""
        check_option(mode, "mode", ("connectivity", "distance"))
        return self._graph(*self._within(X, radius, sort_results), mode)


class _NeighborsPredictor(_Neighbors):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[Array], Array] = "uniform",
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_neighbors(self, X: Any) -> None:
        if not callable(self.weights):
            check_option(self.weights, "weights, unless it is a function,", ("uniform", "distance"))
        super()._fit_neighbors(X)

    def _votes(self, X: Any) -> tuple[Array, Array]:
        """Return the neighbours of each query and their weights."""
        distances, indices = self.kneighbors(X)
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), dtype=float)
            totals = weights.sum(axis=1)
            if (bad := np.flatnonzero(~((totals > 0) & (totals < np.inf)))).size:
                raise ValueError(
                    f"The weights of X[{bad[0]}]'s neighbours sum to {totals[bad[0]]}."
                )
            return indices, weights
        return indices, np.ones_like(distances) if self.weights == "uniform" else inverse_distances(
            distances
        )


def inverse_distances(distances: Array) -> Array:
    """Return weights for sorted distances. Any exact matches share all the weight."""
    exact = distances == 0
    return np.where(exact[:, :1], exact, 1 / np.where(exact, 1, distances))


def tally(codes: Array, weights: Array, n_classes: int) -> Array:
    """Return each class's share of each row's weights."""
    cells = codes + n_classes * np.arange(len(codes))[:, None]
    votes = np.bincount(cells.ravel(), weights.ravel(), n_classes * len(codes)).reshape(
        -1, n_classes
    )
    return votes / votes.sum(axis=1, keepdims=True)


def winners(codes: Array, weights: Array) -> Array:
    """Return the class with the most weight in each row, without a table of all rows by classes."""
    n_classes = codes.max() + 1
    blocks = slices(len(codes), 2**17 // n_classes)
    return np.concatenate([tally(codes[b], weights[b], n_classes).argmax(axis=1) for b in blocks])


class LogDetKNeighborsClassifier(ClassifierMixin, _NeighborsPredictor):
    """Classify descriptors by a vote among their nearest training descriptors.

    Parameters
    ----------
    n_neighbors : int, default=5
        Number of voters.
    weights : {"uniform", "distance"} or callable, default="uniform"
        "distance" weights by the inverse distance. A function maps distances to weights.
    alpha, beta, divergence, symmetrize, n_jobs, verbose
        See `LogDetDistance`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_samples_fit_ : int
        Number of training samples.

    Examples
    --------
    >>> from sklearn_logdet import LogDetKNeighborsClassifier
    >>> model = LogDetKNeighborsClassifier(1).fit([[[1.0]], [[9.0]]], ["low", "high"])
    >>> model.predict([[[4.0]]]).tolist()
    ['high']
    """

    @atomic
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Keep descriptors X of shape (n_samples, n, n) and their labels."""
        self._fit_neighbors(X)
        self.classes_, self._codes = np.unique(
            as_classes(y, self.n_samples_fit_), return_inverse=True
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each class's share of the vote, of shape (n_queries, n_classes)."""
        indices, weights = self._votes(X)
        return tally(self._codes[indices], weights, len(self.classes_))

    def predict(self, X: Any) -> Array:
        """Return the class with the largest share of the vote."""
        indices, weights = self._votes(X)
        return self.classes_[winners(self._codes[indices], weights)]


class LogDetKNeighborsRegressor(MultiOutputMixin, RegressorMixin, _NeighborsPredictor):
    """Predict the mean target of the nearest training descriptors.

    Parameters
    ----------
    n_neighbors, weights, alpha, beta, divergence, symmetrize, n_jobs, verbose
        See `LogDetKNeighborsClassifier`.

    Attributes
    ----------
    n_samples_fit_ : int
        Number of training samples.
    outliers_ : ndarray
        The samples with a wild target: see `LogDetRegressorCV`. They get their neighbours' instead.
    """

    @atomic
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Keep descriptors X of shape (n_samples, n, n) and one or several targets for each."""
        self._fit_neighbors(X)
        self._targets = as_targets(y, self.n_samples_fit_)
        is_wild = wild_targets(self._targets, np.ones(self.n_samples_fit_), self._imputed)
        if is_wild.any():
            self._targets = self._imputed(~is_wild)
        self.outliers_ = np.flatnonzero(is_wild)
        return self

    def _imputed(self, weights: Array) -> Array:
        """Return the targets, with the mean of their nearest others for those without weight."""
        known, unknown = np.flatnonzero(weights), np.flatnonzero(weights == 0)
        count, source = min(self.n_neighbors, len(known)), self._training
        _, indices = nearest(source[unknown], source[known], self._measure, count, self.n_jobs, 0)
        targets = self._targets.copy()
        targets[unknown] = targets[known[indices]].mean(axis=1)
        return targets

    def predict(self, X: Any) -> Array:
        """Return the weighted mean of the neighbours' targets."""
        indices, weights = self._votes(X)
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.einsum("qk,qk...->q...", shares, self._targets[indices])
