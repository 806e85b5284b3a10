"""The laws that every geometry obeys, and every estimator under each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import sklearn_logdet as logdet
from sklearn_logdet import ab_mean, linalg, pairwise_divergences
from sklearn_logdet._pairwise import neighbors
from sklearn_logdet.datasets import make_spd_classes
from sklearn_logdet.divergences import (
    AlphaBeta,
    BuresWasserstein,
    Divergence,
    Euclidean,
    Hilbert,
    LogEuclidean,
)
from tests import oracle
from tests.helpers import spd

OTHERS = [Euclidean(), LogEuclidean(), BuresWasserstein()]
each_geometry = pytest.mark.parametrize("geometry", [AlphaBeta(0, 0), *OTHERS], ids=repr)
each_field = pytest.mark.parametrize("X", [spd(30, 4), spd(30, 3, complex_=True)], ids=["R", "C"])
pytestmark = pytest.mark.usefixtures("backend")


def distances(geometry, X, Y=None):
    factor = 2 if isinstance(geometry, AlphaBeta) else 1
    return np.sqrt(factor * pairwise_divergences(X, Y, divergence=geometry))


@each_geometry
@each_field
def test_the_root_is_a_metric(geometry, X):
    d = distances(geometry, X, X.copy())
    assert_array_equal(d == 0, np.eye(30))
    assert_allclose(d, d.T, rtol=1e-9)
    assert_allclose(distances(geometry, X), d, rtol=1e-9)
    assert (d[:, None] <= (d[:, :, None] + d) * (1 + 1e-12)).all()
    assert_allclose(distances(geometry, X.real, X), distances(geometry, X.real + 0j, X), rtol=1e-9)


@each_geometry
@each_field
def test_a_rotation_changes_nothing(geometry, X):
    U = np.linalg.qr(X[0])[0]
    assert_allclose(distances(geometry, U @ X @ U.conj().T), distances(geometry, X), rtol=1e-9)


@each_geometry
@each_field
def test_the_mean_minimises_the_weighted_sum(geometry, X):
    weights = np.arange(30.0)
    centre = ab_mean(X, divergence=geometry, sample_weight=weights)
    nearby = logdet.geodesic(centre, X, np.array([[1e-3], [-1e-3]]), divergence=geometry)
    candidates = np.concatenate([centre[None], *nearby])
    assert (weights @ pairwise_divergences(X, candidates, divergence=geometry)).argmin() == 0


@each_geometry
@each_field
def test_the_geodesic_has_constant_speed(geometry, X):
    t = np.array([0, 0.2, 0.7, 1])
    points, length = logdet.geodesic(X[0], X[1], t, divergence=geometry), distances(geometry, X[:2])
    assert_allclose(points[[0, -1]], X[:2], atol=1e-12)
    assert_allclose(distances(geometry, points), abs(t[:, None] - t) * length[0, 1], rtol=1e-9)


@each_geometry
@each_field
def test_tangent_vectors_keep_the_distance_from_the_mean(geometry, X):
    space = logdet.TangentSpace(divergence=geometry)
    vectors = space.fit_transform(X)
    expected = distances(geometry, X, space.reference_[None]).ravel()
    assert_allclose(np.linalg.norm(vectors, axis=1), expected, rtol=1e-9)
    assert_allclose(vectors.mean(axis=0), 0, atol=1e-8)
    assert_allclose(space.inverse_transform(vectors), X, atol=1e-10)


@each_geometry
@pytest.mark.parametrize("n", [2, 7])
def test_pruned_neighbours_are_those_of_all_pairs(monkeypatch, geometry, n):
    monkeypatch.setattr(neighbors, "_index_pays", lambda *_: True)
    X = 1e-6 * spd(400, n, condition=100)
    model = logdet.LogDetNearestNeighbors(divergence=geometry).fit(X[:300])
    expected = np.argsort(distances(geometry, X[280:], X[:300]))[:, :5]
    assert_array_equal(model.kneighbors(X[280:])[1], expected)


class RootEuclidean(Divergence):
    """What a contributor would write."""

    is_symmetric = True

    def __init__(self, power=0.5):
        self.power = power

    def prepare(self, X):
        return linalg.powm(X, self.power)

    def compare(self, P, Q):
        return np.linalg.norm(P - Q, axis=(1, 2)) ** 2

    def mean(self, X, weights, symmetrize, iteration):
        return linalg.powm(np.tensordot(weights, self.prepare(X), 1), 1 / self.power)


@pytest.mark.parametrize("geometry", [*OTHERS, RootEuclidean()], ids=repr)
def test_every_estimator_takes_it(geometry):
    X, y = make_spd_classes(120, separation=1.5, n_times=300, random_state=0)
    for kind in (
        logdet.LogDetSVC,
        logdet.LogDetKNeighborsClassifier,
        logdet.LogDetNearestCentroid,
        logdet.LogDetClassifierCV,
    ):
        assert kind(divergence=geometry).fit(X[:60], y[:60]).score(X[60:], y[60:]) == 1
    for kind in (logdet.LogDetKMeans, logdet.LogDetSpectralClustering):
        assert (
            adjusted_rand_score(y, kind(2, divergence=geometry, random_state=0).fit_predict(X)) == 1
        )
    assert logdet.LogDetSearchCV(logdet.LogDetSVC(divergence=geometry)).fit(X, y).best_score_ == 1
    kernel = logdet.ab_kernel(X[:9], X, gamma=2, divergence=geometry)
    assert_allclose(kernel, np.exp(-2 * pairwise_divergences(X[:9], X, divergence=clone(geometry))))


def test_prepared_samples_follow_the_parameters():
    X, y = make_spd_classes(60, separation=0.3, random_state=0)
    model, grid = logdet.LogDetSVC(divergence=RootEuclidean()), {"divergence__power": [0.1, 3]}
    search = logdet.LogDetSearchCV(model, grid, scoring="roc_auc", cv=[(range(30), range(30, 60))])
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 2


def test_what_a_divergence_lacks_is_named():
    X = spd(9, 3)
    with pytest.raises(ValueError, match=r"Hilbert\(\) has no centroid"):
        logdet.LogDetKMeans(2, divergence=Hilbert()).fit(X)
    with pytest.raises(ValueError, match="has no geodesic"):
        logdet.geodesic(X, X, divergence=RootEuclidean())
    with pytest.raises(ValueError, match="has no tangent space"):
        logdet.TangentSpace(divergence=RootEuclidean()).fit_transform(X)
    with pytest.raises(ValueError, match="would be ignored"):
        logdet.TangentSpace(alpha=1, divergence=LogEuclidean()).fit(X)


@pytest.mark.parametrize("geometry", [LogEuclidean(), BuresWasserstein()], ids=repr)
@pytest.mark.parametrize("units", [[1e-13, 1e-5, 1e-13, 1], [1, 1e-6, 1, 1e-6]], ids=str)
def test_small_channels_keep_their_digits(geometry, units):
    scales, order = np.outer(units, units), np.argsort(units)[::-1]
    X, space = spd(20, 4) * scales, logdet.TangentSpace(divergence=geometry)
    assert_allclose(space.inverse_transform(space.fit_transform(X)) / scales, X / scales, atol=1e-5)
    in_order = ab_mean(X[:, order[:, None], order], divergence=geometry)
    assert_allclose(space.reference_[order[:, None], order], in_order, rtol=1e-9)
    exact = oracle.squared_distance(X[0], X[1], type(geometry).__name__)
    assert pairwise_divergences(X, divergence=geometry)[0, 1] == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("units", [[1e-13, 1e-5, 1e-13, 1], [1, 1e-6, 1, 1e-6]], ids=str)
def test_a_log_euclidean_mean_is_accurate_at_the_scale_of_each_entry(units):
    X = spd(20, 4) * np.outer(units, units)
    exact = oracle.log_euclidean_mean(X)
    deviations = np.sqrt(exact.diagonal())
    # The Padé step works at a norm of up to 5.4, where a sum of n terms cancels by exp(5.4). Each
    # of the squarings that follow doubles its error, and they number log2(|log| / 5.4), rounded up.
    largest_log = np.abs(np.log(exact.diagonal())).max()
    bound = len(exact) * np.finfo(float).eps * np.exp(5.4) * 2 * largest_log / 5.4
    errors = (ab_mean(X, divergence=LogEuclidean()) - exact) / np.outer(deviations, deviations)
    assert np.abs(errors).max() < bound


def test_a_faulty_compare_is_named():
    class Total(Divergence):
        def compare(self, P, Q):
            return np.sum((P - Q) ** 2)

    class Undefined(Divergence):
        def compare(self, P, Q):
            return np.full(len(P), np.nan)

    for kind, fault in [
        (Total, r"shape \(\) for 3 pairs"),
        (Undefined, "NaN for the samples 0 and 1"),
    ]:
        with pytest.raises(ValueError, match=fault):
            pairwise_divergences(spd(3, 2), divergence=kind())
    with pytest.raises(TypeError, match="compare would be ignored"):
        type("Manhattan", (Euclidean,), {"compare": Total.compare})
