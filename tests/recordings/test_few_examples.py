"""Where the inner folds hold no information, or few samples decide."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import brier_score_loss
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from benchmarks import tasks
from sklearn_logdet import AutoLogDetClassifier, CovarianceDescriptor, LogDetClassifierCV
from sklearn_logdet.datasets import make_spd_classes
from tests.helpers import needs_data
from tests.untidy import R, cov


def people(seed, strength):
    return (np.eye(6) + strength * R(200, 6, 6, seed=7)) @ R(200, 6, 200, seed=seed)


@pytest.mark.parametrize("strength", [0.08, 0.12, 0.3])
def test_one_trial_for_each_class_is_as_good_as_the_covariance(strength):
    labels = np.arange(200)
    auto, own_view = (
        AutoLogDetClassifier(views).fit(people(0, strength), labels)
        for views in (None, [CovarianceDescriptor()])
    )
    nearest = make_pipeline(CovarianceDescriptor(), logdet.LogDetKNeighborsClassifier(1))
    nearest.fit(people(0, strength), labels)
    found, *others = (one.score(people(1, strength), labels) for one in (auto, own_view, nearest))
    assert found >= max(others) - 0.02


def test_one_trial_for_each_rhythm():
    def rhythms(seed):
        phases = np.linspace(0.3, 2.5, 8)[:, None, None] * np.arange(400)
        return R(8, 1, 400, seed=seed) + np.sin(phases + 9 * R(8, 1, 1, seed=seed + 50))

    model = AutoLogDetClassifier().fit(rhythms(0), np.arange(8))
    assert np.mean([model.score(rhythms(seed), np.arange(8)) for seed in range(1, 6)]) > 0.9


@pytest.mark.parametrize("n_rare", [1, 2, 3])
@pytest.mark.parametrize(
    "make",
    [
        AutoLogDetClassifier,
        lambda: make_pipeline(CovarianceDescriptor(), LogDetClassifierCV()),
        lambda: make_pipeline(CovarianceDescriptor(), logdet.LogDetSVC(probability=True)),
    ],
)
def test_a_rare_class_that_lies_apart_is_predicted(make, n_rare):
    def trials(labels, seed):
        return (
            R(len(labels), 4, 100, seed=seed)
            * np.where(labels[:, None], [3, 1, 1, 1], 1)[..., None]
        )

    labels, truth = np.arange(14) < n_rare, np.arange(40) < 20
    scores = [
        make().fit(trials(labels, k), labels).score(trials(truth, 9), truth) for k in range(5)
    ]
    assert np.mean(scores) > 0.95


@pytest.mark.parametrize("n_rare", [1, 2])
def test_a_rare_class_of_noise_stays_rare(n_rare):
    labels, queries = np.arange(30) < n_rare, cov(R(100, 4, 50, seed=9))
    models = (LogDetClassifierCV().fit(cov(R(30, 4, 50, seed=k)), labels) for k in range(8))
    found = np.mean([model.predict_proba(queries)[:, 1] for model in models])
    assert found == pytest.approx(labels.mean(), abs=0.05)


def test_a_class_in_one_group_does_not_split_the_others():
    groups = np.arange(410) // 10
    labels = np.where(groups == 40, 2, groups % 2)
    X = cov(R(41, 4, 4)[groups] @ R(410, 4, 100, seed=1))
    assert LogDetClassifierCV().fit(X, labels, groups=groups).cv_results_["accuracy"].max() < 0.8


@pytest.mark.parametrize(
    "make", [logdet.LogDetNearestCentroid, lambda: logdet.LogDetSVC(probability=True)]
)
def test_probabilities_of_noise_are_the_prevalence(make):
    labels, queries = np.arange(90) % 9 == 0, cov(R(300, 6, 50, seed=9))
    found = [make().fit(cov(R(90, 6, 50, seed=k)), labels).predict_proba(queries) for k in range(4)]
    assert np.mean(found, axis=(0, 1))[1] == pytest.approx(1 / 9, abs=0.02)


@needs_data
def test_probabilities_of_the_nearest_centroid_on_real_evoked_responses():
    ((X, labels, splits, *_),) = tasks.whole_p300()
    (train, test), truth = splits[0], labels[splits[0][1]] == "target"
    model = make_pipeline(logdet.ERPCovariance(), logdet.LogDetNearestCentroid())
    found = model.fit(X[train], labels[train]).predict_proba(X[test])[:, 1]
    assert found.mean() == pytest.approx(truth.mean(), abs=0.04)
    assert brier_score_loss(truth, found) < truth.var()


def unevenly_apart(seed):
    scales = np.array([[1, 1, 1, 1], [2, 1, 1, 1], [1, 1, 30, 30]])[np.arange(300) % 3]
    return cov(scales[:, :, None] * R(300, 4, 100, seed=seed))


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        *(
            (make_spd_classes(300, n_classes=k, separation=1.5, random_state=0)[0], k)
            for k in (2, 3, 5)
        ),
        (unevenly_apart(0), 3),
        (unevenly_apart(1)[:, :3, :3], 3),
    ],
)
def test_a_search_finds_the_number_of_clusters(X, expected):
    grid = {"n_clusters": [2, 3, 4, 5, 6], "relative_gamma": [0.3, 1]}
    search = logdet.LogDetSearchCV(logdet.LogDetSpectralClustering(random_state=0), grid)
    assert search.fit(X).best_params_["n_clusters"] == expected


def test_fewer_clusters_than_asked_for_get_a_warning():
    X = cov(R(2, 3, 20))[np.arange(30) % 2]
    with pytest.warns(ConvergenceWarning, match="Only 2 of 4 clusters"):
        logdet.LogDetSpectralClustering(4, random_state=0).fit(X)
