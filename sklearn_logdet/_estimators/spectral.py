from typing import Any, Self

from sklearn.base import ClusterMixin
from sklearn.cluster import SpectralClustering

from .._base import atomic
from .kernel import KernelEstimator


class LogDetSpectralClustering(ClusterMixin, KernelEstimator):
    """Spectral clustering on the AB log-det kernel."""

    def __init__(
        self,
        n_clusters=8,
        *,
        alpha=0.5,
        beta=0.5,
        gamma="scale",
        relative_gamma=None,
        divergence="ab",
        symmetrize="mean",
        random_state=None,
        n_jobs=None,
    ):
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.relative_gamma = relative_gamma
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        self.affinity_matrix_ = self._fit_kernel(self._fit_source(X))
        model = SpectralClustering(
            self.n_clusters, affinity="precomputed", random_state=self.random_state
        )
        self.labels_ = model.fit_predict(self.affinity_matrix_)
        return self
