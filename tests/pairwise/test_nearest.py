"""Pruned search against the all-pairs search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import tasks
from sklearn_logdet import (
    LogDetKNeighborsClassifier,
    LogDetNearestNeighbors,
    ab_divergence,
    pairwise_divergences,
)
from sklearn_logdet._pairwise import neighbors
from sklearn_logdet._samples.matrices import Matrices
from sklearn_logdet.datasets import make_spd_classes, make_tensor_field
from sklearn_logdet.divergences import AlphaBeta, Hilbert
from sklearn_logdet.divergences._alpha_beta import bounds
from tests.helpers import POINTS, needs_data, spd


def dataset(kind, n):
    if kind == "ties":  # Commuting matrices attain the bounds, and a lattice gives many ties.
        return np.eye(n) * 2.0 ** np.random.default_rng(0).integers(0, 3, (400, 1, n))
    if kind == "duplicates":
        X = spd(100, n, condition=3)
        return np.concatenate([X, X[:50], X * (1 + 1e-9), X[:50], X * (1 + 1e-13)])
    if kind == "ill-conditioned":
        return spd(400, n, condition=1e9) * np.outer(*[np.geomspace(1e-13, 1, n)] * 2)
    if kind == "complex":
        return spd(400, n, condition=4, complex_=True)
    return make_spd_classes(400, n_channels=n, n_classes=20, random_state=0)[0]


@pytest.fixture(params=["index", "determinants"])
def pruning(request, monkeypatch):
    """Make small jobs use the index, or the screen by determinants alone."""
    monkeypatch.setattr(neighbors, "_index_pays", lambda *_: request.param == "index")
    monkeypatch.setattr(neighbors, "_LEAST_SAVING", 0)
    monkeypatch.setattr("sklearn_logdet._linalg.backends.PINNED", "simd")


@pytest.mark.parametrize("kind", ["classes", "ties", "duplicates", "ill-conditioned", "complex"])
@pytest.mark.parametrize("n", [2, 3, 7])
@pytest.mark.parametrize("symmetrize", ["mean", None])
def test_neighbours_are_those_of_all_pairs(pruning, kind, n, symmetrize):
    X = dataset(kind, n)[np.random.default_rng(1).permutation(400)]
    train, queries = X[:360], X[340:]
    for alpha, beta in POINTS:
        options = {"alpha": alpha, "beta": beta, "symmetrize": symmetrize}
        divergences = pairwise_divergences(queries, train, **options)
        full, expected = np.sqrt(divergences), np.argsort(divergences, kind="stable")[:, :6]
        nearest = np.take_along_axis(full, expected, axis=1)
        model, usable = (
            LogDetNearestNeighbors(6, **options).fit(train),
            np.isfinite(nearest).all(axis=1),
        )
        if usable.any():
            distances, indices = model.kneighbors(queries[usable])
            assert_allclose(distances, nearest[usable], rtol=1e-9)
            assert_allclose(np.take_along_axis(full[usable], indices, axis=1), distances, rtol=1e-9)
            if {abs(alpha), abs(beta)} != {0, 1}:  # Stein's loss is rounded by a matrix product.
                assert_array_equal(indices, expected[usable])
        radius = np.median(nearest[np.isfinite(nearest)]) * (1 + 1e-7)
        assert_array_equal(model.radius_neighbors_graph(queries, radius).toarray(), full <= radius)


@pytest.mark.parametrize(("alpha", "beta"), POINTS)
def test_no_bound_is_exceeded(alpha, beta):
    X = np.concatenate(
        [spd(60, 4, condition=c, seed=1) for c in (1.01, 3, 300)] + [dataset("ties", 4)[:60]]
    )
    vectors = AlphaBeta().to_tangent(Matrices(X), Matrices(np.eye(4)[None]), 1)
    below = np.searchsorted(bounds.RADII, np.linalg.norm(vectors[:, None] - vectors, axis=2)) - 1
    for symmetrize in (None, "mean"):
        D = pairwise_divergences(X, alpha=alpha, beta=beta, symmetrize=symmetrize) * (1 + 1e-9)
        least = bounds.least_divergences(alpha, beta, symmetrize is not None, 4)
        assert (least[below] <= D)[below >= 0].all()
    assert (pairwise_divergences(X) <= D * max(1, 2 * np.sqrt(max(alpha * beta, 0)))).all()


def count_pairs(monkeypatch):
    counts, compare = [], AlphaBeta.compare_tile
    monkeypatch.setattr(
        AlphaBeta, "compare_tile", lambda *args: counts.append(len(args[1])) or compare(*args)
    )
    return counts


def test_a_large_field_needs_few_pairs_and_any_thread_count_gives_the_same(monkeypatch):
    tensors, labels = make_tensor_field((50, 50, 5), random_state=0)
    X, counts = tensors[labels > 0], count_pairs(monkeypatch)
    one = LogDetNearestNeighbors(n_jobs=1).fit(X).kneighbors()
    assert sum(counts) < 20 * len(X)
    assert_array_equal(one, LogDetNearestNeighbors(n_jobs=2).fit(X).kneighbors())
    assert_array_equal(one[1][::97], np.argsort(pairwise_divergences(X[::97], X))[:, 1:6])


@needs_data
def test_whole_brain():
    brain = tasks.brain()
    X = brain["tensor"][brain["mask"].astype(bool)]
    X = X[np.linalg.eigvalsh(X)[:, 0] > 0]
    distances, indices = LogDetNearestNeighbors(10).fit(X).kneighbors(X)
    checked = np.append(np.arange(0, len(X), 300), np.argsort(distances[:, -1])[-50:])
    assert_array_equal(
        indices[checked], np.argsort(pairwise_divergences(X[checked], X), kind="stable")[:, :10]
    )


def test_graphs_suit_scikit_learn():
    X, y = make_spd_classes(150, n_classes=3, separation=1.5, random_state=0)
    X[1] = X[4]
    model = LogDetNearestNeighbors(8, radius=1.0).fit(X[:100])
    theirs = KNeighborsClassifier(metric="precomputed").fit(
        model.kneighbors_graph(mode="distance"), y[:100]
    )
    expected = LogDetKNeighborsClassifier().fit(X[:100], y[:100]).predict(X[100:])
    assert_array_equal(theirs.predict(model.kneighbors_graph(X[100:], mode="distance")), expected)
    graph, dense = (
        model.radius_neighbors_graph(X[:100], mode="distance"),
        np.sqrt(pairwise_divergences(X[:100])),
    )
    assert_array_equal(*(DBSCAN(1.0, metric="precomputed").fit_predict(D) for D in (graph, dense)))
    distances, indices = model.radius_neighbors(radius=0)
    assert [list(found) for found in indices[:5]] == [[], [4], [], [], [1]]
    assert distances[1] == ab_divergence(X[1], X[4])


@pytest.mark.parametrize("options", [{"divergence": Hilbert()}, {"symmetrize": "jensen"}])
def test_measures_without_a_bound_compare_all_pairs(options):
    X = spd(1500, 3)
    expected = np.argsort(pairwise_divergences(X[:300], X, **options))[:, :5]
    assert_array_equal(LogDetNearestNeighbors(**options).fit(X).kneighbors(X[:300])[1], expected)
