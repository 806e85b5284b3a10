"""Each estimator against its scikit-learn namesake on precomputed values, with 3-D input."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

from sklearn_logdet import (
    LogDetDistance,
    LogDetKernel,
    LogDetKNeighborsClassifier,
    LogDetKNeighborsRegressor,
    LogDetSpectralClustering,
    LogDetSVC,
    LogDetSVR,
    ab_kernel,
    indefiniteness,
    pairwise_divergences,
)
from sklearn_logdet.datasets import make_spd_classes
from sklearn_logdet.divergences import AlphaBeta

_X, _y = make_spd_classes(150, n_channels=4, n_classes=3, random_state=0)
X, y, TEST, y_test = _X[:90], _y[:90], _X[90:], _y[90:]
TARGET, WEIGHTS = np.linalg.slogdet(X)[1], np.random.default_rng(0).uniform(0.2, 3, 90)
POINT = {"alpha": 0.9, "beta": 0.35}


@pytest.mark.parametrize(
    "options",
    [{}, {"class_weight": {0: 5}}, {"decision_function_shape": "ovo"}, {"break_ties": True}],
)
def test_svc_is_scikit_learns_on_the_kernel(options):
    ours = LogDetSVC(**POINT, gamma=0.4, C=3, **options).fit(X, y, WEIGHTS)
    theirs = SVC(kernel="precomputed", C=3, **options).fit(
        ab_kernel(X, **POINT, gamma=0.4), y, WEIGHTS
    )
    rows = ab_kernel(TEST, X, **POINT, gamma=0.4)
    assert_allclose(ours.decision_function(TEST), theirs.decision_function(rows), atol=1e-9)
    assert_array_equal(ours.predict(TEST), theirs.predict(rows))
    assert_allclose(ours.support_vectors_, X[theirs.support_])


def test_svr_is_scikit_learns_on_the_kernel():
    ours = LogDetSVR(gamma=0.4, C=3, epsilon=0.3).fit(X, TARGET, WEIGHTS)
    theirs = SVR(kernel="precomputed", C=3, epsilon=0.3).fit(
        ab_kernel(X, gamma=0.4), TARGET, WEIGHTS
    )
    assert_allclose(ours.predict(TEST), theirs.predict(ab_kernel(TEST, X, gamma=0.4)))


def test_svr_without_support_predicts_a_constant():
    assert_allclose(LogDetSVR().fit(X, np.full(90, 3.0)).predict(TEST), 3)


def test_svc_keeps_only_its_support():
    easy, labels = make_spd_classes(400, n_channels=6, separation=2, random_state=0)
    assert len(pickle.dumps(LogDetSVC().fit(easy, labels))) < easy.nbytes / 5


def test_zero_weight_is_the_same_as_leaving_out():
    kept = np.arange(90) % 4 > 0
    weighted, reduced = LogDetSVC().fit(X, y, kept * 1.0), LogDetSVC().fit(X[kept], y[kept])
    assert_allclose(weighted.decision_function(TEST), reduced.decision_function(TEST))
    assert_array_equal(weighted.support_, np.flatnonzero(kept)[reduced.support_])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_svc_probabilities_are_informative_and_match_predict(n_classes):
    model = LogDetSVC(probability=True).fit(X[y < n_classes], y[y < n_classes])
    queries, truth = TEST[y_test < n_classes], y_test[y_test < n_classes]
    probabilities = model.predict_proba(queries)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(queries))
    assert log_loss(truth, probabilities) < 0.7 * np.log(n_classes)
    assert abs(probabilities.max(axis=1).mean() - model.score(queries, truth)) < 0.12
    assert not hasattr(LogDetSVC(), "predict_proba")


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
@pytest.mark.parametrize("symmetrize", ["mean", "jensen", None])
def test_neighbours_are_scikit_learns_on_the_distance(weights, symmetrize):
    options, queries = {**POINT, "symmetrize": symmetrize}, np.concatenate([TEST, X[:3]])
    among, between = (np.sqrt(pairwise_divergences(A, X, **options)) for A in (X, queries))
    theirs = KNeighborsClassifier(weights=weights, metric="precomputed").fit(among, y)
    ours = LogDetKNeighborsClassifier(weights=weights, **options).fit(X, y)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(between))
    assert_array_equal(ours.predict(queries), theirs.predict(between))
    assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])
    targets = np.column_stack([TARGET, y])
    theirs = KNeighborsRegressor(weights=weights, metric="precomputed").fit(among, targets)
    ours = LogDetKNeighborsRegressor(weights=weights, **options).fit(X, targets)
    assert_allclose(ours.predict(queries), theirs.predict(between))
    assert_allclose(LogDetDistance(**options).fit(X).transform(queries), between)


@pytest.mark.parametrize("correction", ["clip", "flip"])
def test_correction_fixes_the_spectrum_and_applies_to_test_rows(correction):
    options = {"alpha": 1, "beta": 0, "relative_gamma": 0.25}
    raw = LogDetKernel(**options, correction=None).fit_transform(X)
    model = LogDetKernel(**options, correction=correction)
    corrected, (w, V) = model.fit_transform(X), np.linalg.eigh(raw)
    assert indefiniteness(raw) > 1e-3
    assert indefiniteness(corrected) < 1e-12
    assert_allclose(
        corrected, V * (abs(w) if correction == "flip" else w.clip(0)) @ V.T, atol=1e-10
    )
    assert_allclose(model.transform(X[:7]), corrected[:7], atol=1e-10)
    machine = LogDetSVC(**options, correction=correction, C=5).fit(X, y)
    chain = make_pipeline(model, SVC(kernel="precomputed", C=5)).fit(X, y)
    assert_allclose(machine.decision_function(TEST), chain.decision_function(TEST), atol=1e-8)
    assert_allclose(machine.support_vectors_, X[machine.support_])


def test_relative_gamma_follows_the_training_median():
    median = np.median(pairwise_divergences(X, **POINT, symmetrize="mean")[np.triu_indices(90, 1)])
    assert LogDetKernel(**POINT, relative_gamma=2).fit(X).gamma_ == pytest.approx(2 / median)


def test_spectral_clustering_finds_the_classes():
    easy, labels = make_spd_classes(120, n_classes=3, separation=1.5, random_state=0)
    assert (
        adjusted_rand_score(labels, LogDetSpectralClustering(3, random_state=0).fit_predict(easy))
        > 0.95
    )


@pytest.mark.parametrize("model", [LogDetSVC(gamma=0.2, C=5), LogDetKNeighborsClassifier()])
def test_precomputed_and_object_divergences_give_the_same_scores(model):
    expected = cross_val_score(clone(model).set_params(**POINT), X, y)
    matrix = pairwise_divergences(X, **POINT, symmetrize="mean")
    assert expected.mean() > 0.7
    assert_array_equal(
        cross_val_score(clone(model).set_params(divergence="precomputed"), matrix, y), expected
    )
    assert_array_equal(
        cross_val_score(clone(model).set_params(divergence=AlphaBeta(**POINT)), X, y), expected
    )


@pytest.mark.parametrize("model", [LogDetSVC(), LogDetKNeighborsClassifier()])
def test_grid_search_pickle_and_blocks(model):
    search = GridSearchCV(model, {"alpha": [0.5, 1]}, cv=3).fit(X, y)
    expected = search.predict(TEST)
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(TEST), expected)
    with config_context(working_memory=0.01):
        assert_array_equal(search.predict(TEST), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 1, "relative_gamma": 1}, "relative_gamma would be ignored"),
        ({"alpha": 1, "divergence": AlphaBeta()}, "would be ignored"),
        ({"alpha": 1, "divergence": "precomputed"}, "would be ignored"),
        ({"alpha": 1, "symmetrize": None}, "not symmetric"),
        ({"alpha": np.nan}, "alpha must be a finite number"),
        ({"gamma": -1}, "gamma"),
        ({"C": 0}, "C,"),
        ({"correction": "shift"}, "correction must be one of"),
        ({"divergence": "riemann"}, "divergence must be"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing_fitted(options, message):
    model = LogDetSVC(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_failed_refit_keeps_the_earlier_fit():
    model = LogDetSVC().fit(X, y)
    expected = model.decision_function(TEST)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(X[:, :2, :2], y[:5])
    assert_array_equal(model.decision_function(TEST), expected)


def test_a_kernel_is_not_taken_for_divergences():
    with pytest.raises(ValueError, match="not a kernel"):
        LogDetSVC(divergence="precomputed").fit(ab_kernel(X), y)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_default_svr_does_not_depend_on_the_units_of_y(unit):
    model = LogDetSVR().fit(X, unit * TARGET)
    assert model.score(TEST, unit * np.linalg.slogdet(TEST)[1]) > 0.95
    assert_allclose(model.predict(TEST), unit * LogDetSVR().fit(X, TARGET).predict(TEST), rtol=1e-3)


def test_with_probabilities_the_largest_score_is_the_prediction():
    model = LogDetSVC(probability=True).fit(X, np.arange(90) % 4)
    assert_array_equal(model.decision_function(TEST).argmax(axis=1), model.predict(TEST))
