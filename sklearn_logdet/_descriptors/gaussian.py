"""Descriptors that keep the mean beside the covariance."""

from typing import Any

from .._samples.gaussians import Gaussians
from .._samples.matrices import Matrices
from .covariance import CovarianceDescriptor
from .signals import Signals
from .transformer import SignalTransformer


class GaussianDescriptor(SignalTransformer):
    """Describe each trial or group by a Gaussian: its mean and its covariance.

    Estimators compare the results by `sklearn_logdet.divergences.gaussian_divergence`, so `alpha`
    and `beta` need a positive sum. The output has a length, can be indexed, and has ``means`` and
    ``covariances``.

    Parameters
    ----------
    estimator, shrinkage, target, nan_policy, rowvar
        See `CovarianceDescriptor`.
    """

    def __init__(
        self,
        estimator: Any = "schaefer_strimmer",
        *,
        shrinkage: float | str | None = None,
        target: str = "diagonal",
        nan_policy: str = "raise",
        rowvar: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.shrinkage = shrinkage
        self.target = target
        self.nan_policy = nan_policy
        self.rowvar = rowvar

    def _fit(self, signals: Signals, y: Any) -> None:
        self.descriptor_ = CovarianceDescriptor(**self.get_params(deep=False))
        self.descriptor_.fit(signals, y)

    def _transform(self, signals: Signals) -> Gaussians:
        means, covariances = self.descriptor_.estimate(signals)
        return Gaussians(means, Matrices(covariances, "The covariance of X"))
