"""scikit-learn's common checks, which run only on 2-D input, on rows lifted to our samples."""

import inspect

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

import sklearn_logdet as logdet


class Lifted:
    """Takes rows, and gives the real estimator diag(exp(arcsinh(row)))."""

    def _prepare(self, X, reset):
        X = validate_data(self, X, reset=reset, dtype=np.float64)
        return self._lift(X)

    def _lift(self, X):
        return np.exp(np.arcsinh(X))[:, :, None] * np.eye(X.shape[1])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


class LiftedToSignals(Lifted):
    def _lift(self, X):
        n = X.shape[1]
        return super()._lift(X) @ np.random.default_rng(0).standard_normal((n, 4 * n + 8))


class LiftedToShortSignals(LiftedToSignals):
    """Too short for most views, which would only multiply the time of the checks."""

    def _lift(self, X):
        return super()._lift(X)[:, :, :8]


class LiftedToImages(LiftedToSignals):
    def _lift(self, X):
        return np.tile(super()._lift(X), (1, 2, 1))


class LiftedToSignalsAndBack(LiftedToSignals):
    """For descriptors that are no arrays: the checks compare their contents."""

    def transform(self, X):
        samples = super().transform(X)
        return np.array(
            [np.concatenate(samples.content(k), axis=None) for k in range(len(samples))]
        )

    def fit_transform(self, X, y=None):
        return self.fit(X, y).transform(X)


def lifted(estimator, lift=Lifted):
    name = f"Lifted{type(estimator).__name__}"
    if name not in globals():  # A module-level name lets the checks pickle it.
        globals()[name] = type(name, (lift, type(estimator)), {"__module__": __name__})
    return globals()[name](**estimator.get_params(deep=False))


ESTIMATORS = [
    lifted(logdet.CovarianceDescriptor(), LiftedToSignals),
    lifted(logdet.ERPCovariance(n_filters=1), LiftedToSignals),
    lifted(logdet.ERPCovariance(n_filters=1, cv=None), LiftedToSignals),
    logdet.KeepDomains(StandardScaler()),
    lifted(logdet.CommonSubspace(), LiftedToSignals),
    lifted(logdet.FilterBankCovariance(2), LiftedToSignals),
    lifted(logdet.TimeCourseCovariance(), LiftedToSignals),
    lifted(logdet.WindowedCovariance(), LiftedToSignals),
    lifted(logdet.Envelopes(), LiftedToSignals),
    lifted(logdet.AutoLogDetClassifier(), LiftedToShortSignals),
    lifted(logdet.AutoLogDetRegressor(), LiftedToShortSignals),
    lifted(logdet.TimeDelay(), LiftedToSignals),
    lifted(logdet.RegionCovariance(), LiftedToImages),
    lifted(logdet.BlockDiagonal()),
    lifted(logdet.RepairSPD()),
    lifted(logdet.LogDetNearestCentroid()),
    lifted(logdet.LogDetKMeans(2, n_init=2)),
    lifted(logdet.TangentSpace()),
    lifted(logdet.Recenter()),
    lifted(logdet.LogDetProjection()),
    lifted(logdet.LogDetProjection(output="log-variance")),
    lifted(logdet.ChannelSelector()),
    lifted(logdet.LogDetOutlierDetector()),
    lifted(logdet.TransferClassifier(make_pipeline(logdet.Recenter(), logdet.LogDetSVC()))),
    lifted(logdet.RKHSDescriptor(n_components=4), LiftedToSignals),
    lifted(logdet.GaussianDescriptor(), LiftedToSignalsAndBack),
    lifted(logdet.KroneckerDescriptor(), LiftedToSignalsAndBack),
    lifted(logdet.LogDetNearestNeighbors()),
    lifted(logdet.LogDetNystroem()),
    lifted(logdet.LogDetClassifierCV()),
    lifted(logdet.LogDetRegressorCV()),
    lifted(logdet.LogDetDistance()),
    lifted(logdet.LogDetKernel()),
    lifted(logdet.LogDetKernel(alpha=1, beta=0)),
    lifted(logdet.LogDetKNeighborsClassifier()),
    lifted(logdet.LogDetKNeighborsRegressor()),
    # At its default tol, libsvm stops too early for weights and repeats to agree to 1e-7.
    lifted(logdet.LogDetSVC(tol=1e-12)),
    lifted(logdet.LogDetSVC(tol=1e-12, probability=True)),
    lifted(logdet.LogDetSVR(tol=1e-12)),
    lifted(logdet.LogDetSpectralClustering(n_clusters=2)),
    logdet.LogDetSearchCV(
        lifted(logdet.LogDetSVC()), {"alpha": [0.5, 1]}, cv=2, error_score="raise"
    ),
]


def expected_failures(estimator):
    if isinstance(estimator, logdet.LogDetSVC) and estimator.probability:
        why = "the check also shuffles the rows, and the calibration's folds are contiguous"
        return {"check_sample_weight_equivalence_on_dense_data": why}
    if isinstance(estimator, logdet.ERPCovariance) and estimator.cv:
        checks = ["check_transformer_general", "check_transformer_data_not_an_array"]
        return dict.fromkeys(checks, "fit_transform cross-fits; cv=None passes")
    if isinstance(estimator, logdet.TransferClassifier):
        return {"check_methods_subset_invariance": "the samples of a call align each other"}
    if isinstance(estimator, logdet.LogDetKMeans):
        return {"check_sample_weight_equivalence_on_dense_data": "seeding is random, as in KMeans"}
    return {}


@pytest.mark.filterwarnings("ignore")  # The checks feed degenerate data on purpose.
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_common_checks(estimator, check):
    check(estimator)


def test_every_public_estimator_is_checked():
    public = [
        c for _, c in inspect.getmembers(logdet, inspect.isclass) if issubclass(c, BaseEstimator)
    ]
    assert [c for c in public if not any(isinstance(e, c) for e in ESTIMATORS)] == []


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_the_checks_really_run(estimator):
    assert len(list(parametrize_with_checks([clone(estimator)]).args[1])) > 30
