import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer

from sklearn_logdet import (
    BlockDiagonal,
    LogDetClassifierCV,
    LogDetKNeighborsClassifier,
    LogDetProjection,
    LogDetSearchCV,
    LogDetSVC,
    ab_kernel,
)
from sklearn_logdet._estimators.ridge import Ridge, landmark_basis
from sklearn_logdet.datasets import make_spd_classes
from tests.helpers import spd

X, y = make_spd_classes(900, n_channels=6, n_classes=3, separation=0.35, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        LogDetClassifierCV(),
        LogDetSearchCV(LogDetSVC(), cv=2),
        LogDetSearchCV(LogDetKNeighborsClassifier(), cv=2),
        LogDetSearchCV(
            make_pipeline(LogDetProjection(2), LogDetSVC()), {"logdetsvc__alpha": [0, 1]}, cv=2
        ),
    ],
    ids=["classifier", "SVC search", "KNN search", "pipeline search"],
)
def test_shuffled_labels_score_chance_under_nested_cross_validation(model):
    matrices, labels = make_spd_classes(120, n_channels=10, separation=0.6, random_state=1)
    rng, folds = np.random.default_rng(0), StratifiedKFold(3, shuffle=True, random_state=0)
    assert cross_val_score(model, matrices, labels, cv=folds).mean() > 0.9
    shuffled = [
        cross_val_score(model, matrices, rng.permutation(labels), cv=folds) for _ in range(5)
    ]
    assert (
        abs(np.mean(shuffled) - 0.5) < 0.07
    )  # Three standard errors of 600 predictions, and a bit.


def test_ridge_is_kernel_ridge_with_an_intercept():
    kernel, rows, targets = (
        ab_kernel(X[:60], gamma=2),
        ab_kernel(X[60:70], X[:60], gamma=2),
        np.eye(3)[y[:60]],
    )
    ridge, centerer = Ridge(), KernelCenterer().fit(kernel)
    ridge.fit(kernel, targets, np.ones(60))
    strength = ridge.relative_ridge * centerer.transform(kernel).trace() / 60
    reference = KernelRidge(strength, kernel="precomputed").fit(
        centerer.transform(kernel), targets - 1 / 3
    )
    expected = reference.predict(centerer.transform(rows)) + 1 / 3
    assert_allclose(ridge.predict(rows), expected)
    given = Ridge().fit_with(ridge.relative_ridge, kernel, targets, np.ones(60))
    assert_allclose(given.predict(rows), expected)


@pytest.mark.parametrize("route", ["fit", "fit_with", "fit_on_landmarks"])
def test_a_ridge_weights_samples_as_if_they_were_repeated(route):
    kernel, targets, counts = ab_kernel(X[:40], gamma=2), np.eye(3)[y[:40]], 1 + np.arange(40) % 3
    ridge, repeated = Ridge(), np.repeat(np.arange(40), counts)
    before = {"fit": [kernel], "fit_with": [0.1, kernel]}.get(
        route, [kernel, landmark_basis(kernel)]
    )
    getattr(ridge, route)(*before, targets, counts * 1.0)
    among = kernel[np.ix_(repeated, repeated)]
    plain = Ridge().fit_with(ridge.relative_ridge, among, targets[repeated], np.ones(len(repeated)))
    assert_allclose(ridge.predict(kernel), plain.predict(kernel[:, repeated]), atol=1e-7)


def test_probabilities_are_calibrated():
    model = LogDetClassifierCV().fit(X[:150], y[:150])
    probabilities = model.predict_proba(X[150:])
    assert abs(probabilities.max(axis=1).mean() - model.score(X[150:], y[150:])) < 0.06
    assert log_loss(y[150:], probabilities) < 0.8 * np.log(3)
    noise = LogDetClassifierCV().fit(X[:150], np.random.default_rng(0).permutation(y[:150]))
    assert noise.predict_proba(X[150:]).max(axis=1).mean() < 0.45


def test_groups_keep_near_copies_out_of_the_inner_test_folds():
    groups = np.repeat(np.arange(30), 5)
    order = np.argsort(np.tile(np.arange(5), 30), kind="stable")
    copies, labels = (
        (X[groups] + 1e-3 * spd(150, 6))[order],
        (np.random.default_rng(0).permutation(30) % 2)[groups][order],
    )
    assert LogDetClassifierCV().fit(copies, labels).cv_results_["accuracy"].min() > 0.95
    assert (
        LogDetClassifierCV().fit(copies, labels, groups[order]).cv_results_["accuracy"].max() < 0.75
    )


def test_awkward_training_sets():
    easy, labels = make_spd_classes(60, n_channels=4, separation=2, random_state=0)
    phases = np.exp(1j * np.arange(4))
    for matrices in (
        easy * phases * phases.conj()[:, None],
        BlockDiagonal(2).fit_transform(easy),
        easy[:, :1, :1] * 9.0 ** labels[:, None, None],
    ):
        assert (
            LogDetClassifierCV().fit(matrices[:30], labels[:30]).score(matrices[30:], labels[30:])
            > 0.9
        )
    for count in (2, 3, 7):
        assert LogDetClassifierCV().fit(easy[:count], labels[:count]).score(easy, labels) > 0.9


def test_groups_that_cannot_be_held_out():
    easy, labels = make_spd_classes(40, separation=2, random_state=0)
    for groups in (labels, 0 * labels):
        with pytest.warns(UserWarning, match="wholly in one group"):
            assert (
                LogDetClassifierCV().fit(easy, labels, groups).predict_proba(easy).max(axis=1).min()
                > 0.7
            )
