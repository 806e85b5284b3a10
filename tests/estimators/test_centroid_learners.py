import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann import tangentspace
from pyriemann.classification import MDM
from pyriemann.spatialfilters import CSP
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

from sklearn_logdet import (
    CovarianceDescriptor,
    LogDetKMeans,
    LogDetNearestCentroid,
    LogDetProjection,
    LogDetSearchCV,
    LogDetSVC,
    Recenter,
    TangentSpace,
    WithDomains,
    ab_divergence,
    ab_mean,
    pairwise_divergences,
)
from sklearn_logdet.datasets import make_epochs, make_spd_classes
from tests.helpers import default_scorer_routes_into_pipelines, power, spd

X, y = make_spd_classes(120, n_channels=5, n_classes=3, separation=1, random_state=0)


def test_nearest_centroid_is_pyriemanns_mdm(backend):
    weights = np.random.default_rng(0).uniform(size=120)
    ours, theirs = (
        LogDetNearestCentroid(alpha=0, beta=0).fit(X, y, weights),
        MDM().fit(X, y, weights),
    )
    assert_allclose(ours.centroids_, theirs.covmeans_, atol=1e-7)
    assert_allclose(np.sqrt(2) * ours.transform(X), theirs.transform(X), rtol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("batch", [1, 30])
def test_partial_fit_follows_fit(batch):
    for options, bound in [({"alpha": 0, "beta": 1, "symmetrize": None}, 1e-20), ({}, 1e-3)]:
        online = LogDetNearestCentroid(**options)
        for start in range(0, 120, batch):
            online.partial_fit(X[start : start + batch], y[start : start + batch])
        assert (
            ab_divergence(
                online.centroids_, LogDetNearestCentroid(**options).fit(X, y).centroids_
            ).max()
            < bound
        )
    early = LogDetNearestCentroid().partial_fit(X[1:2], y[1:2], classes=[0, 1, 2])
    assert_array_equal(early.predict_proba(X[:1]), [[0, 1, 0]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0, "beta": 0},
        {"alpha": 1, "beta": 0},
        {"alpha": 0.3, "beta": 1.7, "symmetrize": None},
    ],
)
def test_kmeans_descends_to_a_fixed_point(options):
    easy = LogDetKMeans(3, random_state=0, **options).fit(X)
    assert adjusted_rand_score(y, easy.labels_) > 0.9
    unstructured = spd(200, 3, condition=300)
    for seed in range(5):
        model = LogDetKMeans(6, n_init=2, init="random", tol=0, random_state=seed, **options).fit(
            unstructured
        )
        assert model.n_iter_ > 3
        assert (np.diff(model.inertia_path_) <= 1e-12 * model.inertia_).all()
        assert_array_equal(model.predict(unstructured), model.labels_)
        assert model.inertia_ == pytest.approx(
            (model.transform(unstructured).min(axis=1) ** 2).sum()
        )
        side = "symmetric" if model.symmetrize else "right"
        mean = ab_mean(
            unstructured[model.labels_ == 0], alpha=model.alpha, beta=model.beta, side=side
        )
        assert ab_divergence(model.cluster_centers_[0], mean) < 1e-15


def test_kmeans_refills_an_empty_cluster_and_reports_too_few_points():
    assert len(set(LogDetKMeans(3, init=[X[0], 1e9 * X[0], 1e12 * X[0]]).fit(X).labels_)) == 3
    with pytest.warns(ConvergenceWarning, match="Only 2 of 3"):
        LogDetKMeans(3, random_state=0).fit(X[[0, 0, 1, 1]])


def test_tangent_space_is_pyriemanns(backend):
    model = TangentSpace()
    assert_allclose(model.fit_transform(X), tangentspace.TangentSpace().fit_transform(X), atol=1e-7)
    assert list(model.get_feature_names_out(list("abcde"))[[0, 1, 5]]) == ["a*a", "a*b", "b*b"]


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("condition", [10, 1e6])
def test_tangent_vectors_keep_distances_and_invert(backend, complex_, condition):
    units = np.array([1e-13, 1e-5, 1e-5, 1])
    matrices = spd(30, 4, condition=condition, complex_=complex_) * units * units[:, None]
    model = TangentSpace(alpha=0.9, beta=0.35).fit(matrices[:2])
    vectors = model.transform(matrices)
    assert vectors.shape[1] == len(model.get_feature_names_out())
    assert_allclose(
        (vectors**2).sum(axis=1) / 2,
        ab_divergence(matrices, model.reference_, alpha=0, beta=0),
        rtol=1e-9,
    )
    assert ab_divergence(model.inverse_transform(vectors), matrices).max() < 1e-14


EPOCHS, LABELS = make_epochs(120, n_channels=4, separation=0.8, random_state=1)
SUBJECTS = np.arange(120) // 30
EPOCHS = spd(4, 4, condition=6)[SUBJECTS] @ EPOCHS * 3.0 ** SUBJECTS[:, None, None]
FOLDS = {"cv": LeaveOneGroupOut()}


def test_each_domain_is_whitened_by_its_own_centroid():
    matrices = CovarianceDescriptor().fit_transform(EPOCHS)
    model = Recenter().fit(matrices[:60], domains=SUBJECTS[:60])
    recentred = model.transform(matrices, SUBJECTS)
    for rows in np.arange(120).reshape(4, 30):
        whitener = power(ab_mean(matrices[rows]), -0.5)
        assert_allclose(recentred[rows], whitener @ matrices[rows] @ whitener, atol=1e-9)
    assert_allclose(model.transform(matrices[:1], [0]), recentred[:1])
    assert_allclose(
        model.partial_fit(matrices[90:], domains=SUBJECTS[90:]).transform(matrices[-1:], [3]),
        recentred[-1:],
    )
    with pytest.raises(ValueError, match="WithDomains"):
        model.transform(matrices)


@pytest.mark.filterwarnings("ignore:The queries lie far")
def test_domains_travel_inside_x_and_by_routing():
    model, carried = (
        make_pipeline(CovarianceDescriptor(), Recenter(), LogDetSVC()),
        WithDomains(EPOCHS, SUBJECTS),
    )
    plain = cross_val_score(
        make_pipeline(CovarianceDescriptor(), LogDetSVC()), EPOCHS, LABELS, groups=SUBJECTS, **FOLDS
    )
    scores = cross_val_score(
        model, carried, LABELS, groups=SUBJECTS, scoring="balanced_accuracy", **FOLDS
    )
    assert scores.mean() > 0.95 > 0.8 > plain.mean()
    assert np.mean(
        cross_val_predict(model, carried, LABELS, groups=SUBJECTS, **FOLDS) == LABELS
    ) == pytest.approx(scores.mean())
    grid = {"logdetsvc__C": [1e-3, 100], "logdetsvc__alpha": [0.5, 1]}
    expected = (
        GridSearchCV(model, grid, **FOLDS)
        .fit(carried, LABELS, groups=SUBJECTS)
        .cv_results_["mean_test_score"]
    )
    assert_allclose(
        LogDetSearchCV(model, grid, **FOLDS)
        .fit(carried, LABELS, groups=SUBJECTS)
        .cv_results_["mean_test_score"],
        expected,
    )
    with config_context(enable_metadata_routing=True):
        model.fit(EPOCHS[:90], LABELS[:90], domains=SUBJECTS[:90])
        assert np.mean(
            model.predict(EPOCHS[90:], domains=SUBJECTS[90:]) == LABELS[90:]
        ) == pytest.approx(scores[-1])
        if not default_scorer_routes_into_pipelines():
            return
        metadata = {"groups": SUBJECTS, "domains": SUBJECTS}
        assert_allclose(cross_val_score(model, EPOCHS, LABELS, params=metadata, **FOLDS), scores)
        assert_allclose(
            LogDetSearchCV(model, grid, **FOLDS)
            .fit(EPOCHS, LABELS, **metadata)
            .cv_results_["mean_test_score"],
            expected,
        )


def test_two_class_projection_keeps_the_largest_terms_and_contains_csp():
    two, labels = X[y < 2], y[y < 2]
    model = LogDetProjection(2, alpha=0.9, beta=0.35).fit(two, labels)
    ratios = np.linalg.eigvals(np.linalg.solve(*model.centroids_)).real
    terms = ab_divergence(ratios[:, None, None], [[1]], alpha=0.9, beta=0.35, symmetrize="mean")
    assert model.divergence_ratio_ == pytest.approx(np.sort(terms)[-2:].sum() / terms.sum())
    assert_allclose(model.filters_ @ model.patterns_.T, np.eye(2), atol=1e-10)
    ours = LogDetProjection(3, alpha=0, beta=1, cv=None).fit_transform(two, labels)
    assert_allclose(
        pairwise_divergences(ours),
        pairwise_divergences(CSP(3, log=False).fit_transform(two, labels)),
        rtol=1e-8,
    )


@pytest.mark.parametrize("complex_", [False, True])
def test_many_class_projection_is_a_local_maximum(complex_):
    centroids, rng = spd(4, 6, condition=20, complex_=complex_), np.random.default_rng(0)
    model = LogDetProjection(2).fit(centroids, np.arange(4))

    def kept(W):
        return (
            pairwise_divergences(W @ centroids @ W.conj().T).sum()
            / pairwise_divergences(centroids).sum()
        )

    assert kept(model.filters_) == pytest.approx(model.divergence_ratio_)
    for size, _ in itertools.product([0.01, 0.1, 10], range(30)):
        assert kept(model.filters_ + size * rng.standard_normal((2, 6))) < model.divergence_ratio_
