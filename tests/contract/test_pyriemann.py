"""Each row of the tables in docs/pyriemann.md, in numbers."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann import classification, clustering, estimation, regression, transfer
from pyriemann.geometry import base, distance, geodesic, mean, tangentspace
from pyriemann.spatialfilters import CSP
from pyriemann.tangentspace import TangentSpace
from scipy.linalg import block_diag
from scipy.special import softmax
from sklearn import svm
from sklearn.covariance import oas
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import divergences, pairwise_divergences
from sklearn_logdet.datasets import make_epochs, make_spd_classes
from tests.helpers import spd

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter")  # pyRiemann's SVC.
RIEMANN = {"alpha": 0, "beta": 0}
SIGNALS, LABELS = make_epochs(30, n_channels=6, n_times=80, separation=1, random_state=0)
SIGNALS = 1e5 * SIGNALS + np.outer(np.arange(6), np.sin(np.arange(80) / 3)) * LABELS[:, None, None]
COMPLEX = SIGNALS + 1j * SIGNALS[::-1, ::-1]
_X, _y = make_spd_classes(90, n_classes=3, separation=0.5, random_state=0)
X, y, TEST = _X[:60], _y[:60], _X[60:]
TARGET = np.linalg.slogdet(X)[1]
ROWS = {}


def row(cell):
    def register(test):
        ROWS[cell] = test
        return test

    return register


def test_every_row_has_a_test():
    page = (Path(__file__).parents[2] / "docs" / "pyriemann.md").read_text("utf-8")
    assert re.findall(r"^\| (`.*?) \|", page, re.MULTILINE) == list(ROWS)


def describe(signals, *args, **options):
    return logdet.CovarianceDescriptor(*args, **options).fit_transform(signals)


def softmax_weights(d):
    return softmax(-2 * d**2, axis=1)


def assert_far(ours, theirs):
    assert np.abs(ours - theirs).max() > 1e-4 * np.abs(theirs).max()


@row('`Covariances("scm")`')
@pytest.mark.parametrize("signals", [SIGNALS, COMPLEX], ids=["real", "complex"])
def test_sample_covariance(signals):
    assert_allclose(describe(signals, "sample"), estimation.Covariances("scm").transform(signals))


@row('`Covariances("oas")`, `("lwf")`, of real signals')
@pytest.mark.parametrize(("ours", "theirs"), [("oas", "oas"), ("ledoit_wolf", "lwf")])
def test_shrunk_covariance(ours, theirs):
    expected = estimation.Covariances(theirs).transform(SIGNALS)
    assert_allclose(describe(SIGNALS, ours, target="identity"), expected)


@row("`ERPCovariances()`")
@pytest.mark.parametrize("classes", [None, [1]])
def test_erp_covariance(classes):
    ours = logdet.ERPCovariance(classes, n_filters=None, estimator="sample", cv=None)
    expected = estimation.ERPCovariances(classes).fit_transform(SIGNALS, LABELS)
    assert_allclose(ours.fit_transform(SIGNALS, LABELS), expected, atol=1e-12)


@row("`BlockCovariances(k)`")
def test_sample_blocks():
    ours = logdet.BlockDiagonal(3).fit_transform(describe(SIGNALS, "sample"))
    assert_allclose(ours, estimation.BlockCovariances(3).fit_transform(SIGNALS))


@row("`distance_riemann`")
def test_riemannian_distance():
    assert_allclose(
        divergences.riemannian_distance(X, X[7]), distance.distance_riemann(X, X[7]), atol=1e-12
    )


@row("`distance_logdet`")
def test_bhattacharyya_distance():
    assert_allclose(
        divergences.bhattacharyya_distance(X, TEST[0]), distance.distance_logdet(X, TEST[0])
    )


@row("`distance_kullback_sym`")
def test_jeffreys_divergence():
    assert_allclose(
        divergences.jeffreys_divergence(X, TEST[0]), distance.distance_kullback_sym(X, TEST[0])
    )


@row("`pairwise_distance(X)`")
def test_pairwise_distance():
    assert_allclose(
        np.sqrt(2 * pairwise_divergences(X, **RIEMANN)), distance.pairwise_distance(X), atol=1e-12
    )


@row("`mean_riemann`, `mean_logdet`")
def test_iterated_means():
    assert_allclose(logdet.ab_mean(X, **RIEMANN), mean.mean_riemann(X), atol=1e-7)
    assert_allclose(logdet.ab_mean(X), mean.mean_logdet(X, tol=1e-12, maxiter=300), atol=1e-9)


@row("`mean_euclid`, `mean_harmonic`")
def test_closed_form_means():
    assert_allclose(logdet.ab_mean(X, alpha=0, beta=1), mean.mean_euclid(X))
    assert_allclose(logdet.ab_mean(X, alpha=1, beta=0), mean.mean_harmonic(X))


@row("`mean_power(X, p)`")
def test_power_means():
    assert_allclose(logdet.ab_mean(X, alpha=0, beta=0.4), mean.mean_power(X, 0.4), atol=1e-7)
    assert_allclose(logdet.ab_mean(X, alpha=0.4, beta=0), mean.mean_power(X, -0.4), atol=1e-7)


@row("`geodesic_riemann`")
def test_geodesic():
    assert_allclose(logdet.geodesic(X[0], X[1], 0.3), geodesic.geodesic_riemann(X[0], X[1], 0.3))


OTHER_METRICS = {
    "logeuclid": divergences.LogEuclidean(),
    "wasserstein": divergences.BuresWasserstein(),
    "euclid": divergences.Euclidean(),
}


@row('`metric="logeuclid"`, `"wasserstein"`, `"euclid"`: squared distances, means, geodesics')
@pytest.mark.parametrize("metric", OTHER_METRICS)
@pytest.mark.parametrize("n", [1, 3, 22])
def test_other_metrics(backend, metric, n):
    P, geometry, domains = spd(24, n), {"divergence": OTHER_METRICS[metric]}, np.arange(24) // 12
    expected = distance.pairwise_distance(P[:9], P[9:], metric, squared=True)
    assert_allclose(pairwise_divergences(P[:9], P[9:], **geometry), expected, rtol=1e-6)
    assert_allclose(logdet.ab_mean(P, **geometry), mean.gmean(P, metric=metric), atol=1e-6)
    expected = geodesic.geodesic(P[0], P[1], 0.3, metric=metric)
    assert_allclose(logdet.geodesic(P[0], P[1], 0.3, **geometry), expected, atol=1e-10)
    theirs = transfer.TLCenter("0", metric=metric)
    expected = theirs.fit_transform(*transfer.encode_domains(P, domains, domains))
    assert_allclose(
        logdet.Recenter(**geometry).fit_transform(P, domains=domains), expected, atol=1e-6
    )


@row("`logm`, `expm`, `sqrtm`, `invsqrtm`, `powm`")
@pytest.mark.parametrize("name", logdet.linalg.__all__)
def test_matrix_functions(name):
    arguments = (X, 0.3) if name == "powm" else (X,)
    assert_allclose(
        getattr(logdet.linalg, name)(*arguments), getattr(base, name)(*arguments), atol=1e-11
    )


@row("`MDM`")
def test_nearest_centroid():
    ours, theirs = logdet.LogDetNearestCentroid(**RIEMANN).fit(X, y), classification.MDM().fit(X, y)
    assert_array_equal(ours.predict(TEST), theirs.predict(TEST))
    assert_allclose(ours.predict_proba(TEST), theirs.predict_proba(TEST), atol=1e-6)


@row("`KNearestNeighbor.predict`")
def test_neighbours_vote():
    ours = logdet.LogDetKNeighborsClassifier(**RIEMANN).fit(X, y)
    assert_array_equal(
        ours.predict(TEST), classification.KNearestNeighbor().fit(X, y).predict(TEST)
    )


@row("`KNearestNeighbor.predict_proba`")
def test_neighbours_probabilities():
    ours = logdet.LogDetKNeighborsClassifier(**RIEMANN, weights=softmax_weights).fit(X, y)
    expected = classification.KNearestNeighbor().fit(X, y).predict_proba(TEST)
    assert_allclose(ours.predict_proba(TEST), expected)
    assert_far(ours.set_params(weights="uniform").predict_proba(TEST), expected)


@row("`KNearestNeighborRegressor`")
def test_neighbours_regression():
    ours = logdet.LogDetKNeighborsRegressor(**RIEMANN, weights=softmax_weights).fit(X, TARGET)
    expected = regression.KNearestNeighborRegressor().fit(X, TARGET).predict(TEST)
    assert_allclose(ours.predict(TEST), expected)
    assert_far(ours.set_params(weights="uniform").predict(TEST), expected)


@row("`Kmeans`, from the same centroids")
def test_kmeans():
    ours = logdet.LogDetKMeans(3, **RIEMANN, init=X[:3]).fit(X)
    theirs = clustering.Kmeans(3, init=X[:3], n_init=1, tol=1e-9).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.centroids(), atol=1e-6)


@row("`TangentSpace`, of real matrices")
def test_tangent_space():
    ours, theirs = logdet.TangentSpace().fit(X), TangentSpace().fit(X)
    assert_allclose(ours.transform(TEST), theirs.transform(TEST), atol=1e-7)


@row("`TLCenter.fit_transform`")
def test_recentring():
    domains = np.arange(60) // 20
    expected = transfer.TLCenter("0").fit_transform(*transfer.encode_domains(X, y, domains))
    assert_allclose(
        logdet.Recenter(**RIEMANN).fit_transform(X, domains=domains), expected, atol=1e-7
    )


@row('`Covariances("oas")`, of complex signals')
def test_complex_shrinkage():
    sample, theirs = (
        describe(COMPLEX, "sample")[0],
        estimation.Covariances("oas").transform(COMPLEX),
    )
    ours, target = describe(COMPLEX, "oas", target="identity"), sample.trace() / 6 * np.eye(6)
    of_parts = oas(np.vstack([COMPLEX[0].real, COMPLEX[0].imag]).T)[1]
    norm, trace = np.sum(abs(sample) ** 2), sample.trace().real
    of_complex = (norm + trace**2) / (81 * (norm - trace**2 / 6))
    assert_allclose(theirs[0], sample + of_parts * (target - sample))
    assert_allclose(ours[0], sample + of_complex * (target - sample))
    assert_far(ours, theirs)


@row("`XdawnCovariances(k)`")
def test_xdawn():
    centred = SIGNALS - SIGNALS.mean(axis=2, keepdims=True)
    ours, theirs = (
        logdet.ERPCovariance(n_filters=2, estimator="sample", cv=None),
        estimation.XdawnCovariances(2),
    )
    matrices = [model.fit_transform(centred, LABELS) for model in (ours, theirs)]
    assert_allclose(*map(pairwise_divergences, matrices), rtol=1e-6)
    assert_allclose((ours.filters_ @ centred).var(axis=2).mean(axis=0), 1)
    assert_allclose(np.linalg.norm(theirs.Xd_.filters_, axis=1), 1)
    assert_far(*matrices)


@row('`BlockCovariances(k, "oas")`')
def test_shrunk_blocks():
    theirs = estimation.BlockCovariances(3, "oas").fit_transform(SIGNALS)
    halves = [describe(half, "oas", target="identity") for half in np.split(SIGNALS, 2, axis=1)]
    assert_allclose(list(map(block_diag, *halves)), theirs)
    whole = describe(SIGNALS, "oas", target="identity")
    assert_far(logdet.BlockDiagonal(3).fit_transform(whole), theirs)


@row("`TimeDelayCovariances(k)`")
def test_time_delays():
    theirs = estimation.TimeDelayCovariances(3).fit_transform(SIGNALS)
    wrapped = np.concatenate([SIGNALS[:, :, -2:], SIGNALS], axis=2)
    assert_allclose(describe(logdet.TimeDelay(2).fit_transform(wrapped), "sample"), theirs)
    assert_far(describe(logdet.TimeDelay(2).fit_transform(SIGNALS), "sample"), theirs)


@row("`TimeDelayCovariances(1)`")
def test_no_delay():
    theirs = estimation.TimeDelayCovariances(1).fit_transform(SIGNALS)
    assert_allclose(describe(SIGNALS, "sample"), theirs)
    with pytest.raises(ValueError, match="at least 1"):
        logdet.TimeDelay(0).fit(SIGNALS)


@row("`TangentSpace`, of complex matrices")
def test_complex_tangent_space():
    matrices, (i, j) = spd(20, 4, complex_=True), np.triu_indices(4)
    theirs = TangentSpace().fit_transform(matrices)
    expected = np.hstack([theirs.real, theirs.imag[:, i != j]])
    assert_allclose(logdet.TangentSpace().fit_transform(matrices), expected, atol=1e-6)


@row('`TangentSpace("logeuclid")`, `("wasserstein")`')
@pytest.mark.parametrize("metric", ["logeuclid", "wasserstein"])
def test_other_tangent_spaces(metric):
    geometry, theirs = {"divergence": OTHER_METRICS[metric]}, TangentSpace(metric).fit(X)
    ours = logdet.TangentSpace(**geometry).fit(X)
    ends = logdet.geodesic(ours.reference_, TEST, np.array([[1e-5], [-1e-5]]), **geometry)
    assert_allclose(tangentspace.upper(ends[0] - ends[1]) / 2e-5, theirs.transform(TEST), atol=1e-5)
    assert_far(ours.transform(TEST), theirs.transform(TEST))


@row("`CSP(k, log=False)`, two classes")
def test_csp_of_two_classes():
    ours = logdet.LogDetProjection(3, alpha=0, beta=1, cv=None).fit_transform(X[y < 2], y[y < 2])
    assert_allclose(abs(ours), 2 * abs(CSP(3, log=False).fit_transform(X[y < 2], y[y < 2])))


@row("`CSP(k, log=False)`, more classes")
def test_csp_of_three_classes():
    ours, theirs = (
        logdet.LogDetProjection(2, alpha=0, beta=1).fit(X, y),
        CSP(2, log=False).fit(X, y),
    )
    kept = [
        pairwise_divergences(model.transform(ours.centroids_), alpha=0, beta=1).sum()
        for model in (ours, theirs)
    ]
    assert kept[0] > 1.001 * kept[1]


@row("`SVC`, `SVR`")
def test_support_vector_machines():
    for theirs, linear, radial, targets, method in [
        (classification.SVC, svm.SVC, logdet.LogDetSVC, y > 0, "decision_function"),
        (regression.SVR, svm.SVR, logdet.LogDetSVR, TARGET, "predict"),
    ]:
        chain = make_pipeline(logdet.TangentSpace(), linear(kernel="linear", tol=1e-9))
        expected, same, other = (
            getattr(model.fit(X, targets), method)(TEST)
            for model in (theirs(tol=1e-9), chain, radial())
        )
        assert_allclose(same, expected, atol=1e-4)
        assert_far(other, expected)
