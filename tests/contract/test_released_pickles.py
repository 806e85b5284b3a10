"""Models pickled by each release still open and predict the same.

A release adds its own by ``python -m tests.contract.test_released_pickles``, and replaces none.
"""

import gzip
import io
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet.datasets import make_epochs
from sklearn_logdet.divergences import AlphaBeta, BuresWasserstein, Gamma, LogEuclidean, Shrunk

pytestmark = pytest.mark.filterwarnings("ignore:Recenter knows of no domains")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def pipelines():
    cov, svc = logdet.CovarianceDescriptor, logdet.LogDetSVC
    steps = [
        (
            logdet.CommonSubspace(),
            logdet.TimeDelay(1),
            cov(),
            logdet.BlockDiagonal(3),
            logdet.RepairSPD(1e-9),
            svc(),
        ),
        (logdet.ERPCovariance(n_filters=1), svc(alpha=1, beta=0, probability=True)),
        (logdet.RegionCovariance(), logdet.LogDetKNeighborsClassifier()),
        (logdet.GaussianDescriptor(), logdet.LogDetSVR()),
        (logdet.RKHSDescriptor(rank=3), logdet.LogDetKNeighborsRegressor()),
        (logdet.RKHSDescriptor(n_components=3), logdet.LogDetClassifierCV()),
        (logdet.KroneckerDescriptor(), logdet.LogDetKernel()),
        (cov(), logdet.Recenter(), logdet.LogDetProjection(2), logdet.LogDetNearestCentroid()),
        (logdet.KeepDomains(cov()), logdet.TangentSpace()),
        (cov(), logdet.LogDetDistance(divergence=Shrunk(Gamma()))),
        (cov(), logdet.LogDetNystroem(4, divergence=AlphaBeta(1, 0.5), random_state=0)),
        (cov(), logdet.LogDetKMeans(2, random_state=0)),
        (cov(), logdet.LogDetSpectralClustering(2, random_state=0)),
        (cov(), logdet.LogDetNearestNeighbors()),
        (
            cov(),
            logdet.Recenter(divergence=LogEuclidean()),
            logdet.TangentSpace(divergence=BuresWasserstein()),
        ),
        (cov(), logdet.LogDetDistance(squared=True), svc(divergence="precomputed")),
        (logdet.FilterBankCovariance(2), logdet.Recenter(), logdet.LogDetRegressorCV()),
        (cov(), logdet.LogDetClassifierCV()),
        (logdet.Envelopes([3]), logdet.WindowedCovariance(2), svc()),
        (logdet.TimeCourseCovariance(2), svc()),
        (cov(), logdet.ChannelSelector(2), logdet.LogDetProjection(output="log-variance")),
        (logdet.AutoLogDetClassifier(),),
        (logdet.TransferClassifier(),),
        (cov(), logdet.LogDetOutlierDetector()),
        (logdet.AutoLogDetRegressor([logdet.ERPCovariance(n_filters=1), "default"]),),
        (cov(), logdet.LogDetSearchCV(svc(), {"alpha": [0.5, 1]}, cv=2)),
    ]
    return [make_pipeline(*chain) for chain in steps]


def outputs(model, X):
    if hasattr(model[-1], "kneighbors"):
        yield model[-1].kneighbors(model[:-1].transform(X))[0]
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(model, method):
            yield getattr(model, method)(X)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.pickle.gz")), ids=lambda path: path.name)
def test_released_models_predict_what_they_did(path):
    version = path.name.removesuffix(".pickle.gz").split("-sklearn-")[1]
    if version.split(".")[:2] != sklearn.__version__.split(".")[:2]:
        pytest.skip(f"pickled with scikit-learn {version}, which opens only its own pickles")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sklearn.base.__version__", version)  # A patch release would warn.
        X, recorded = pickle.loads(gzip.decompress(path.read_bytes()))
    for model, expected in recorded:
        for now, then in zip(outputs(model, X), expected, strict=True):
            assert_allclose(now, then, rtol=1e-7, atol=1e-9, err_msg=repr(model))


def test_this_release_has_a_fixture_with_every_estimator():
    public = {
        value
        for value in vars(logdet).values()
        if isinstance(value, type) and issubclass(value, BaseEstimator)
    }
    assert {type(step) for model in pipelines() for step in model} == public
    assert list(FIXTURES.glob(f"{logdet.__version__}-*"))


@pytest.mark.skipif(not os.environ.get("CI"), reason="elsewhere any scikit-learn may be installed")
def test_ci_opens_the_models_of_the_first_format():
    minor = ".".join(sklearn.__version__.split(".")[:2])
    assert list(FIXTURES.glob(f"0.1.0*-sklearn-{minor}.*")), "Add one made by commit ed32714."


def fitted():
    X, y = make_epochs(16, n_channels=3, n_times=12, separation=2, random_state=0)
    X = (1e5 * X).astype(np.float32)
    return X[12:], [(m.fit(X[:12], y[:12]), list(outputs(m, X[12:]))) for m in pipelines()]


def test_pickles_name_only_public_classes():
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    X, recorded = Watching(io.BytesIO(pickle.dumps(fitted()))).load()
    ours = {(module, name) for module, name in named if module.startswith("sklearn_logdet")}
    public = [(m.__name__, name) for m in (logdet, logdet.divergences) for name in m.__all__]
    assert len(ours) > 25
    assert ours <= set(public)
    for model, expected in recorded:
        for now, then in zip(outputs(model, X), expected, strict=True):
            assert_allclose(now, then, rtol=1e-9, atol=1e-12)


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        logdet.LogDetSVC().__setstate__({"_format": 99})


if __name__ == "__main__":
    with gzip.open(
        FIXTURES / f"{logdet.__version__}-sklearn-{sklearn.__version__}.pickle.gz", "xb"
    ) as file:
        pickle.dump(fitted(), file)
