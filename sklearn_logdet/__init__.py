"""Classify and cluster covariance descriptors with Alpha-Beta log-det divergences."""

from . import divergences, inspection, linalg, stats
from ._descriptors.components import components_from_tensors, tensors_from_components
from ._descriptors.course import TimeCourseCovariance, WindowedCovariance
from ._descriptors.covariance import CovarianceDescriptor
from ._descriptors.envelopes import Envelopes
from ._descriptors.erp import ERPCovariance
from ._descriptors.filter_bank import FilterBankCovariance
from ._descriptors.gaussian import GaussianDescriptor
from ._descriptors.grouping import group_rows
from ._descriptors.kronecker import KroneckerDescriptor
from ._descriptors.regions import RegionCovariance
from ._descriptors.rkhs import RKHSDescriptor
from ._descriptors.smoothing import smooth_tensors
from ._descriptors.structure import BlockDiagonal, TimeDelay
from ._descriptors.subspace import CommonSubspace
from ._descriptors.tensors import (
    RepairSPD,
    samples_to_volume,
    volume_to_samples,
)
from ._descriptors.windows import sliding_windows
from ._estimators.centroids import LogDetKMeans, LogDetNearestCentroid
from ._estimators.channels import ChannelSelector
from ._estimators.ensemble.on_descriptors import LogDetClassifierCV, LogDetRegressorCV
from ._estimators.ensemble.on_signals import AutoLogDetClassifier, AutoLogDetRegressor
from ._estimators.kernel import LogDetDistance, LogDetKernel
from ._estimators.neighbors import (
    LogDetKNeighborsClassifier,
    LogDetKNeighborsRegressor,
    LogDetNearestNeighbors,
)
from ._estimators.nystroem import LogDetNystroem
from ._estimators.outliers import LogDetOutlierDetector
from ._estimators.projection import LogDetProjection
from ._estimators.spectral import LogDetSpectralClustering
from ._estimators.svm import LogDetSVC, LogDetSVR
from ._estimators.tangent import TangentSpace
from ._estimators.target import TransferClassifier, moabb_pipelines
from ._estimators.transfer.recenter import Recenter
from ._linalg.backends import warm_up
from ._model_selection.search import LogDetSearchCV
from ._pairwise.functions import (
    ab_divergence,
    ab_kernel,
    indefiniteness,
    pairwise_divergences,
    pairwise_divergences_chunked,
)
from ._pairwise.geometry import ab_mean, geodesic
from ._samples.blocks import Blocks
from ._samples.domains import KeepDomains, WithDomains
from ._utils.migrations import register_former_modules
from ._utils.storage import publish

__version__ = "0.3.0"

__all__ = [
    "AutoLogDetClassifier",
    "AutoLogDetRegressor",
    "BlockDiagonal",
    "Blocks",
    "ChannelSelector",
    "CommonSubspace",
    "CovarianceDescriptor",
    "ERPCovariance",
    "Envelopes",
    "FilterBankCovariance",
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
    "LogDetOutlierDetector",
    "LogDetProjection",
    "LogDetRegressorCV",
    "LogDetSVC",
    "LogDetSVR",
    "LogDetSearchCV",
    "LogDetSpectralClustering",
    "RKHSDescriptor",
    "Recenter",
    "RegionCovariance",
    "RepairSPD",
    "TangentSpace",
    "TimeCourseCovariance",
    "TimeDelay",
    "TransferClassifier",
    "WindowedCovariance",
    "WithDomains",
    "ab_divergence",
    "ab_kernel",
    "ab_mean",
    "components_from_tensors",
    "divergences",
    "geodesic",
    "group_rows",
    "indefiniteness",
    "inspection",
    "linalg",
    "moabb_pipelines",
    "pairwise_divergences",
    "pairwise_divergences_chunked",
    "samples_to_volume",
    "sliding_windows",
    "smooth_tensors",
    "stats",
    "tensors_from_components",
    "volume_to_samples",
    "warm_up",
]
publish(globals())
register_former_modules({**globals(), **vars(divergences)})
