"""Classify and cluster covariance descriptors with Alpha-Beta log-det divergences."""

from . import divergences
from ._descriptors.covariance import CovarianceDescriptor
from ._descriptors.erp import ERPCovariance
from ._descriptors.gaussian import GaussianDescriptor
from ._descriptors.grouping import group_rows
from ._descriptors.kronecker import KroneckerDescriptor
from ._descriptors.regions import RegionCovariance
from ._descriptors.rkhs import RKHSDescriptor
from ._descriptors.structure import BlockDiagonal, TimeDelay
from ._descriptors.subspace import CommonSubspace
from ._descriptors.tensors import (
    RepairSPD,
    samples_to_volume,
    tensors_from_components,
    volume_to_samples,
)
from ._domains import KeepDomains, WithDomains
from ._estimators.centroids import LogDetKMeans, LogDetNearestCentroid
from ._estimators.embeddings import LogDetProjection, Recenter, TangentSpace
from ._estimators.kernel import LogDetDistance, LogDetKernel
from ._estimators.neighbors import (
    LogDetKNeighborsClassifier,
    LogDetKNeighborsRegressor,
    LogDetNearestNeighbors,
)
from ._estimators.nystroem import LogDetNystroem
from ._estimators.spectral import LogDetSpectralClustering
from ._estimators.svm import LogDetSVC, LogDetSVR
from ._geometry.maps import geodesic
from ._geometry.means import ab_mean
from ._model_selection.classifier import LogDetClassifierCV
from ._model_selection.search import LogDetSearchCV
from ._pairwise import (
    ab_divergence,
    ab_kernel,
    indefiniteness,
    pairwise_divergences,
    pairwise_divergences_chunked,
)

__version__ = "0.2.0"

__all__ = [
    "BlockDiagonal",
    "CommonSubspace",
    "CovarianceDescriptor",
    "ERPCovariance",
    "GaussianDescriptor",
    "KeepDomains",
    "KroneckerDescriptor",
    "LogDetClassifierCV",
    "LogDetDistance",
    "LogDetKMeans",
    "LogDetKNeighborsClassifier",
    "LogDetKNeighborsRegressor",
    "LogDetKernel",
    "LogDetNearestCentroid",
    "LogDetNearestNeighbors",
    "LogDetNystroem",
    "LogDetProjection",
    "LogDetSVC",
    "LogDetSVR",
    "LogDetSearchCV",
    "LogDetSpectralClustering",
    "RKHSDescriptor",
    "Recenter",
    "RegionCovariance",
    "RepairSPD",
    "TangentSpace",
    "TimeDelay",
    "WithDomains",
    "ab_divergence",
    "ab_kernel",
    "ab_mean",
    "divergences",
    "geodesic",
    "group_rows",
    "indefiniteness",
    "pairwise_divergences",
    "pairwise_divergences_chunked",
    "samples_to_volume",
    "tensors_from_components",
    "volume_to_samples",
]
