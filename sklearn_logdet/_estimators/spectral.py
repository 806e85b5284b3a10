"""Spectral clustering on the AB log-det kernel, at any size."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import sklearn  # Its slow cluster module is imported on first use.
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import check_random_state

from .._pairwise.functions import pairwise_divergences, row_blocks, to_kernel
from .._pairwise.neighbors import nearest
from .._pairwise.sources import Source
from .._pairwise.spread import spread_of
from .._parallel.progress import progress
from .._utils.base import as_configured, atomic
from .._utils.indices import evenly_spaced
from .._utils.types import Array
from .._utils.validation import check_count, check_option, check_real
from ..divergences._interface import Divergence
from . import graphs
from .base import warn_of_unused_clusters
from .cluster_score import separation
from .kernel import KernelEstimator
from .neighbors import inverse_distances, winners

_DENSE_LIMIT = 2000
_RELATIVE_GAMMA_OF_EDGES = 2.0
_WEAKEST_EDGE = 1e-3  # Keeps an odd voxel attached to its surroundings.


class LogDetSpectralClustering(ClusterMixin, KernelEstimator):
    """Spectral clustering of descriptors, from dozens to millions.

    Parameters
    ----------
    n_clusters : int, default=8
        Number of clusters.
    alpha, beta, gamma, divergence, symmetrize, n_jobs
        See `LogDetKernel`.
    relative_gamma : float, default=None
        See `LogDetKernel`. If no gamma is set, it is 0.3 over the typical divergence; with
        `connectivity`, 2 over that between connected samples.
    affinity : {"auto", "rbf", "landmarks", "nearest_neighbors"}, default="auto"
        "rbf" gives the whole kernel to scikit-learn's SpectralClustering. "landmarks" approximates
        it, in linear time and memory. "auto" is the first up to 2000 samples and the second beyond.
        "nearest_neighbors" uses the exact neighbour graph, and no gamma.
    connectivity : sparse matrix of shape (n_samples, n_samples), default=None
        Use the kernel on these pairs alone, which gives contiguous regions. For a volume, pass
        ``sklearn.feature_extraction.image.grid_to_graph(*mask.shape, mask=mask)``.
    regularization : float, default=1
        Adds this share of the kernel's mean to all of it, so that a few outliers cannot become
        clusters of their own. Not for the two sparse graphs.
    n_neighbors : int, default=10
        For the neighbour graph, and for the vote by which `predict` labels new samples.
    n_landmarks : int, default=256
        For "landmarks".
    n_components : int, default=None
        Number of eigenvectors. None is `n_clusters`.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
        As in scikit-learn. The last two need the whole kernel.
    n_init : int, default=10
        Restarts of k-means.
    random_state : int, RandomState or None, default=None
        Seed.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each sample; without `connectivity`, copies share theirs. In a disconnected
        graph, tiny components, and those beyond the `n_clusters` largest, are labelled as `predict`
        would.
    affinity_ : str
        The affinity used, or "connectivity".
    affinity_matrix_ : ndarray, sparse matrix or None
        None for "landmarks". A sparse one follows scikit-learn's ``sparse_interface``.
    """

    _default_relative_gamma = 0.3

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        gamma: float | str = "scale",
        relative_gamma: float | None = None,
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        affinity: str = "auto",
        connectivity: Any = None,
        regularization: float = 1.0,
        n_neighbors: int = 10,
        n_landmarks: int = 256,
        n_components: int | None = None,
        assign_labels: str = "kmeans",
        n_init: int = 10,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.relative_gamma = relative_gamma
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.affinity = affinity
        self.connectivity = connectivity
        self.regularization = regularization
        self.n_neighbors = n_neighbors
        self.n_landmarks = n_landmarks
        self.n_components = n_components
        self.assign_labels = assign_labels
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _choose_affinity(self, n_samples: int) -> str:
        check_option(self.affinity, "affinity", ("auto", "rbf", "landmarks", "nearest_neighbors"))
        chosen = self.affinity
        if chosen == "auto":
            is_dense = n_samples <= _DENSE_LIMIT or self.assign_labels != "kmeans"
            chosen = (
                "connectivity"
                if self.connectivity is not None
                else "rbf"
                if is_dense
                else "landmarks"
            )
        ignored = {
            "connectivity": self.connectivity is not None and chosen != "connectivity",
            "regularization": self.regularization != 1 and chosen not in ("rbf", "landmarks"),
            "assign_labels": self.assign_labels != "kmeans" and chosen != "rbf",
            "gamma": chosen == "nearest_neighbors"
            and (self.gamma != "scale" or self.relative_gamma is not None),
        }
        for name in filter(ignored.get, ignored):
            raise ValueError(f"{name} would be ignored with the affinity {chosen!r}.")
        return chosen

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster descriptors X of shape (n_samples, n, n)."""
        source, rng = self._fit_source(X), check_random_state(self.random_state)
        if len(source) < 2:
            raise ValueError("X has 1 sample, but clustering needs at least 2.")
        check_count(self.n_clusters, f"n_clusters, with n_samples={len(source)},", most=len(source))
        check_count(self.n_neighbors, "n_neighbors")
        size = (
            self.n_clusters
            if self.n_components is None
            else check_count(self.n_components, "n_components")
        )
        self.affinity_ = self._choose_affinity(len(source))
        self.affinity_matrix_: Any = None
        # Equal voxels in different places are not the same node of a spatial graph.
        firsts = source.first_copies() if self.connectivity is None else np.arange(len(source))
        if self.affinity_ == "rbf":
            self.affinity_matrix_, _ = self._fit_kernel(source)
            options = {
                "n_components": size,
                "assign_labels": self.assign_labels,
                "n_init": self.n_init,
            }
            model = sklearn.cluster.SpectralClustering(
                self.n_clusters, affinity="precomputed", random_state=rng, **options
            )
            self.labels_ = model.fit_predict(
                self.affinity_matrix_ + self._background(self.affinity_matrix_)
            )[firsts]
        elif self.affinity_ == "landmarks":
            self.labels_ = self._assign(self._landmark_embedding(source, size, rng)[firsts], rng)
        else:
            build = self._neighbor_graph if self.connectivity is None else self._edge_graph
            graph = build(source)
            self.labels_ = self._cluster_graph(source, graph, firsts, size, rng)
            self.affinity_matrix_ = as_configured(graph)
        if (found := len(np.unique(self.labels_))) < self.n_clusters:
            warn_of_unused_clusters(found, self.n_clusters)
        self._training = source
        return self

    def _background(self, kernel: Array) -> float:
        return check_real(self.regularization, "regularization", least=0) * kernel.mean()

    def _assign(self, embedding: Array, rng: Any) -> Array:
        model = sklearn.cluster.KMeans(self.n_clusters, n_init=self.n_init, random_state=rng)
        return model.fit(embedding[rng.permutation(len(embedding))[:50_000]]).predict(embedding)

    def _landmark_embedding(self, source: Source, size: int, rng: Any) -> Array:
        count = max(check_count(self.n_landmarks, "n_landmarks"), 4 * size)
        landmarks = source[self._draw_landmarks(source, count, rng)]
        kernel, _ = self._fit_kernel(landmarks)
        blocks = row_blocks(len(source), len(landmarks))
        background = self._background(kernel)
        with progress(3 * len(blocks), "Landmarks" if self.verbose else None) as advance:
            kept: dict[int, Array] = {}  # What fits in 256 MB need not be found again.

            def rows() -> Iterator[Array]:
                for block in blocks:
                    values = kept.get(block.start)
                    if values is None:
                        divergences = landmarks.divergences_of(
                            source[block], self._measure, self.n_jobs
                        )
                        values = self._kernel_rows(self._finite(divergences)) + background
                    if block.stop * len(landmarks) <= 2**25:
                        kept[block.start] = values
                    advance()
                    yield values

            return graphs.landmark_embedding(rows, kernel + background, size)

    def _neighbor_graph(self, source: Source) -> Any:
        count, k = len(source), min(self.n_neighbors, len(source))
        divergences, indices = nearest(source, source, self._measure, k, self.n_jobs, self.verbose)
        edges = (
            np.full(self._finite(divergences).size, 0.5),
            indices.ravel(),
            np.arange(0, count * k + 1, k),
        )
        graph = sparse.csr_array(edges, shape=(count, count))
        return graph + graph.T

    def _edge_graph(self, source: Source) -> Any:
        pattern = sparse.csr_array(self.connectivity) != 0
        if pattern.shape != (len(source),) * 2:
            raise ValueError(
                f"connectivity has shape {pattern.shape}, but there are {len(source)} samples. "
                "Build it from the mask that volume_to_samples returned. "
                "Cross-validation cannot split it."
            )
        i, j = (ends.astype(np.intp) for ends in sparse.triu(pattern + pattern.T, 1).nonzero())
        divergences = source.listed_divergences(i, j, self._measure, self.n_jobs)
        spread = spread_of(self._finite(divergences))
        self.gamma_ = self._given_gamma(spread) or _RELATIVE_GAMMA_OF_EDGES / spread.scale
        graph = sparse.csr_array(
            (to_kernel(divergences, self.gamma_) + _WEAKEST_EDGE, (i, j)), shape=pattern.shape
        )
        return graph + graph.T

    def _cluster_graph(
        self, source: Source, graph: Any, firsts: Array, size: int, rng: Any
    ) -> Array:
        is_first = firsts == np.arange(len(firsts))
        components, n_large = graphs.main_components(graph, self.n_clusters, is_first)
        if n_large > self.n_clusters:
            warnings.warn(
                f"The graph falls into {n_large} parts, more than n_clusters={self.n_clusters}. "
                "The largest become the clusters, and the other samples join their nearest. Raise "
                "n_clusters or n_neighbors.",
                stacklevel=4,
            )
        main, rest = np.flatnonzero(components >= 0), np.flatnonzero(components < 0)
        labels = components.copy()
        if n_large < self.n_clusters:
            embedding = graphs.graph_embedding(graph[main][:, main], components[main], size, rng)
            labels[main] = self._assign(embedding[np.searchsorted(main, firsts[main])], rng)
        if rest.size:
            labels[rest] = self._vote(source[rest], source[main], labels[main])
        return labels

    def _vote(self, queries: Source, voters: Source, labels: Array) -> Array:
        k = min(self.n_neighbors, len(voters))
        divergences, indices = nearest(queries, voters, self._measure, k, self.n_jobs, self.verbose)
        return winners(labels[indices], inverse_distances(np.sqrt(self._finite(divergences))))

    def predict(self, X: Any) -> Array:
        """Label new descriptors by a distance-weighted vote of the nearest training ones."""
        return self._vote(self._query_source(X), self._training, self.labels_)

    def score(self, X: Any, y: Any = None) -> float:
        """Score the labels that `predict` gives X, so that a search can tune the clustering.

        With y, it is their adjusted Rand index. Without, it is the log-likelihood that each sample
        gains, against a single cluster, if the clusters are Gaussian. That is taken among at most
        2000 samples, always under the default divergence, so that different (alpha, beta) compare.
        """
        queries = self._query_source(X)
        if y is not None:
            return adjusted_rand_score(y, self._vote(queries, self._training, self.labels_))
        queries = queries[evenly_spaced(len(queries), _DENSE_LIMIT)]
        labels = self._vote(queries, self._training, self.labels_)
        return separation(pairwise_divergences(queries.descriptors(), n_jobs=self.n_jobs), labels)
