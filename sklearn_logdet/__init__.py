"""Classify and cluster covariance descriptors with Alpha-Beta log-det divergences."""

from . import divergences
from ._descriptors.covariance import CovarianceDescriptor
from ._descriptors.domains import WithDomains
from ._descriptors.grouping import group_rows
from ._estimators.kernel import LogDetDistance, LogDetKernel
from ._estimators.neighbors import LogDetKNeighborsClassifier, LogDetKNeighborsRegressor
from ._estimators.spectral import LogDetSpectralClustering
from ._estimators.svm import LogDetSVC, LogDetSVR
from ._model_selection.search import LogDetSearchCV
from ._pairwise import (
    ab_divergence,
    ab_kernel,
    indefiniteness,
    pairwise_divergences,
    pairwise_divergences_chunked,
)

__version__ = "0.1.0"
