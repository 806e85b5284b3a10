"""Default settings give the right answer on data that is not tidy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, RidgeCV, SGDClassifier
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score, r2_score, roc_curve
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

import sklearn_logdet as logdet
from benchmarks import tasks
from benchmarks.timing import peak_megabytes
from sklearn_logdet import (
    CovarianceDescriptor,
    ERPCovariance,
    LogDetClassifierCV,
    LogDetKernel,
    LogDetNystroem,
    LogDetSpectralClustering,
    LogDetSVC,
    LogDetSVR,
    TangentSpace,
    indefiniteness,
    pairwise_divergences,
)
from sklearn_logdet.datasets import make_spd_classes
from tests.helpers import needs_data
from tests.untidy import E, R, cov, put, y


def classes(*args, **options):
    return make_spd_classes(*args, **options, random_state=0)


def describe(X, *args, **options):
    return CovarianceDescriptor(*args, **options).fit_transform(X)


@needs_data
def test_regression_of_grip_force_keeps_up_with_ridge():
    def score(model):
        return np.mean(
            [
                r2_score(p.y, cross_val_predict(model, describe(p.X), p.y, cv=p.splits))
                for p in tasks.grip_force()
            ]
        )

    assert score(LogDetSVR()) >= score(make_pipeline(TangentSpace(), RidgeCV())) > 0.75


@pytest.mark.parametrize("n", [5, 12])
def test_regression_of_a_noisy_target_keeps_up_with_ridge(n):
    powers = R(600, n)
    X = cov(R(n, n, seed=1) @ (np.exp(powers / 2)[:, :, None] * R(600, n, 10 * n, seed=2)))
    target = powers[:, :2].sum(axis=1) + R(600, seed=3)
    ours, linear = (
        model.fit(X[:300], target[:300]).score(X[300:], target[300:])
        for model in (LogDetSVR(), make_pipeline(TangentSpace(), RidgeCV()))
    )
    assert ours > linear - 0.03 > 0.4


@needs_data
@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy"])
def test_noisy_evoked_responses_keep_up_with_logistic_regression(scoring):
    (p,), weights = tasks.whole_p300(), {"class_weight": "balanced"}
    ours, linear = (
        cross_val_score(
            make_pipeline(ERPCovariance(), *steps), p.X, p.y, cv=p.splits, scoring=scoring
        )
        for steps in ([LogDetSVC(**weights)], [TangentSpace(), LogisticRegression(**weights)])
    )
    assert ours.mean() > linear.mean() - 0.01


@pytest.mark.parametrize("kind", [LogDetSVC, LogDetClassifierCV])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 30}], ids=["balanced", "dict"])
@pytest.mark.parametrize("separation", [0.5, 0.25])
def test_class_weights_reach_the_best_threshold(kind, class_weight, separation):
    X, labels = classes(4000, n_channels=8, separation=separation)
    train = np.concatenate([np.arange(0, 1200, 2), np.arange(1, 40, 2)])
    model = kind(class_weight=class_weight).fit(X[train], labels[train])
    false_alarms, hits, _ = roc_curve(labels[2000:], model.decision_function(X[2000:]))
    best = np.max(1 + hits - false_alarms) / 2
    assert balanced_accuracy_score(labels[2000:], model.predict(X[2000:])) > best - 0.02


def test_unweighted_probabilities_follow_the_class_sizes():
    X, _ = classes(600, separation=0)
    rare = np.arange(600) % 10 == 0
    model = LogDetClassifierCV().fit(X[:300], rare[:300])
    assert_allclose(np.quantile(model.predict_proba(X[300:])[:, 1], [0.1, 0.9]), 0.1, atol=0.06)


def mostly_idle(n_active, n_idle):
    X, labels = classes(n_active, n_channels=3, n_classes=3, separation=1.5)
    idle = 0.04 * (np.eye(3) + 0.01 * (R(n_idle, 3, 3) + R(n_idle, 3, 3).mT))
    order = np.random.default_rng(0).permutation(n_active + n_idle)
    return np.concatenate([X, idle])[order], np.append(labels, [3] * n_idle)[order]


@pytest.mark.parametrize(
    "model",
    [
        LogDetSVC(),
        LogDetSVC(C=10),
        LogDetClassifierCV(),
        make_pipeline(LogDetKernel(), SVC(kernel="precomputed")),
        make_pipeline(LogDetNystroem(random_state=0), LogisticRegression()),
    ],
    ids=repr,
)
@pytest.mark.parametrize("sizes", [(400, 1200), (90, 1700)])
def test_a_tight_majority_does_not_blind_a_classifier(model, sizes):
    X, labels = mostly_idle(*sizes)
    predicted = clone(model).fit(X[::2], labels[::2]).predict(X[1::2])
    assert balanced_accuracy_score(labels[1::2], predicted) > 0.97


def test_a_tight_majority_does_not_blind_a_regressor_or_the_kernel():
    X, labels = mostly_idle(400, 1200)
    target, is_active = np.log(X[:, 0, 0]), labels[1::2] < 3
    model = LogDetSVR().fit(X[::2], target[::2])
    assert model.score(X[1::2][is_active], target[1::2][is_active]) > 0.8
    assert np.median(logdet.ab_kernel(X)[np.ix_(labels == 0, labels == 0)]) > 0.5


@pytest.mark.parametrize("sizes", [(400, 1200), (600, 20_000)])
def test_a_tight_majority_does_not_blind_spectral_clustering(sizes):
    X, labels = mostly_idle(*sizes)
    found = LogDetSpectralClustering(4, random_state=0).fit_predict(X)
    assert adjusted_rand_score(labels[labels < 3], found[labels < 3]) > 0.97
    assert adjusted_rand_score(labels, found) > 0.99


@needs_data
def test_kernel_features_of_motion_data_suit_the_next_models_defaults():
    (p,) = tasks.motion()

    def score(*steps):
        return cross_val_score(make_pipeline(*steps), describe(p.X), p.y, cv=p.splits).mean()

    direct, features = score(LogDetSVC()), LogDetNystroem(random_state=0)
    assert score(LogDetKernel(), SVC(kernel="precomputed")) == pytest.approx(direct, abs=0.01)
    for linear in (LogisticRegression(max_iter=500), RidgeClassifier()):
        assert score(features, linear) > direct - 0.04
    by_seed = [score(features, SGDClassifier(random_state=seed)) for seed in range(4)]
    assert np.mean(by_seed) > direct - 0.08


def test_kernel_features_suit_the_next_models_defaults():
    X, labels = classes(600, n_channels=24, n_classes=12, separation=0.25)
    target = labels + 10 * np.linalg.slogdet(X)[1]
    target = target / target.std()

    def score(targets, *steps):
        return make_pipeline(*steps).fit(X[:300], targets[:300]).score(X[300:], targets[300:])

    direct, features = score(labels, LogDetSVC()), LogDetNystroem(random_state=0)
    assert score(labels, LogDetKernel(), SVC(kernel="precomputed")) > direct - 0.01
    assert score(labels, features, LogisticRegression()) > direct - 0.04
    direct = score(target, LogDetSVR())
    assert score(target, LogDetKernel(), SVR(kernel="precomputed")) > direct - 0.01
    assert score(target, features, Ridge()) > direct - 0.03


def test_given_numbers_keep_their_meaning():
    X, labels = classes(60)
    exact = np.exp(-0.7 * pairwise_divergences(X))
    assert_allclose(LogDetKernel(gamma=0.7).fit_transform(X, labels), exact)
    features = LogDetNystroem(gamma=0.7).fit_transform(X, labels)
    assert_allclose(features @ features.T, exact)
    model = LogDetSVC(relative_gamma=2, C=3).fit(X, labels)
    assert (model.gamma_ * model.median_divergence_, model.C_) == pytest.approx((2, 3))
    scaled = LogDetKernel().fit(X, labels)
    assert_allclose(
        scaled.transform(X), scaled.amplitude_ * logdet.ab_kernel(X, gamma=scaled.gamma_)
    )


def test_the_training_kernel_decides_on_the_correction():
    wide, narrow = (
        cov(R(150, 8, 12) * np.exp(R(150, 1, 1, seed=1))),
        classes(150, n_times=5000, separation=0.02)[0],
    )
    assert indefiniteness(logdet.ab_kernel(wide, gamma=0.002)) > 1e-5
    assert LogDetKernel(gamma=0.002).fit(wide).correction_ == "clip"
    assert LogDetKernel(alpha=1, beta=0).fit(narrow).correction_ is None
    steins = pairwise_divergences(wide, alpha=1, beta=0, symmetrize="mean")
    assert LogDetKernel(divergence="precomputed").fit(steins).correction_ == "clip"


@pytest.mark.parametrize("count", [300, 1500])
def test_a_large_given_c_does_not_blow_up_on_an_indefinite_kernel(count):
    powers = R(count + 300, 1, 1, seed=1)
    X, target = cov(R(count + 300, 8, 30) * np.exp(powers)), powers.ravel() + 0.1 * R(count + 300)
    model = LogDetSVR(relative_gamma=0.03, C=300, max_iter=10**6)
    corrected, plain = (
        model.set_params(correction=c)
        .fit(X[:count], target[:count])
        .score(X[count:], target[count:])
        for c in ("auto", None)
    )
    assert corrected > 0.95 > plain + 0.1


@pytest.mark.parametrize(
    "model",
    [
        LogDetSVC(),
        LogDetSVC(class_weight="balanced"),
        LogDetSVC(relative_gamma=0.5),
        LogDetSVC(C=2),
        LogDetSVC(alpha=1, beta=0, correction="clip"),
        LogDetSVC(probability=True),
        LogDetSVR(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("count", [60, 300])
def test_a_weight_counts_as_repeats(model, count):
    X, labels = classes(count + 20, n_channels=4, separation=0.4)
    weights = np.random.default_rng(0).integers(0, 4, count) * (1 + labels[:count])
    rows, model = np.repeat(np.arange(count), weights), clone(model).set_params(tol=1e-10)
    method = next(m for m in ("predict_proba", "decision_function", "predict") if hasattr(model, m))
    weighted = getattr(clone(model).fit(X[:count], labels[:count], weights), method)(X[count:])
    repeated = getattr(clone(model).fit(X[rows], labels[rows]), method)(X[count:])
    assert_allclose(weighted, repeated, atol=1e-7)


FEW = R(200, 3, 40)
FEW[:, 1] += 0.5 * FEW[:, 0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimator": "oas"},
        {"estimator": "ledoit_wolf"},
        {"mean": "embed"},
        {"normalize": "trace"},
        {"normalize": "correlation"},
    ],
    ids=str,
)
def test_flat_channels_change_no_divergence(options):
    padded = np.hstack([FEW, np.ones((200, 3, 40))])
    expected = pairwise_divergences(describe(FEW, **options))
    assert_allclose(pairwise_divergences(describe(padded, **options)), expected, rtol=1e-9)


def test_few_channels_are_estimated_better_than_without_shrinkage():
    truth = np.array([[1, 0.5, 0], [0.5, 1.25, 0], [0, 0, 1]])
    ours, sample = describe(FEW), describe(FEW, "sample")
    assert ours[:, 0, 1].mean() > 0.9 * sample[:, 0, 1].mean()
    assert np.sum((ours - truth) ** 2) < np.sum((sample - truth) ** 2)
    assert_array_equal(logdet.GaussianDescriptor().fit_transform(FEW).covariances, ours)
    assert describe(FEW, "tyler")[:, 0, 1].mean() > 0.8 * sample[:, 0, 1].mean()


def test_the_default_intensity_is_schaefer_and_strimmers_within_its_limits():
    signals = (0.7 + R(12, 12, seed=1)) @ R(1, 12, 30)
    r = np.corrcoef(signals[0])[np.triu_indices(12, 1)]
    intensity = np.sum((1 - r**2) ** 2) / 29 / np.sum(r**2)
    assert 2 / 30 < intensity < 12 / 42
    assert_allclose(
        describe(signals, normalize="correlation")[0][np.triu_indices(12, 1)], (1 - intensity) * r
    )
    bridged = describe(signals[:, [0, 0]], normalize="correlation")
    assert bridged[0, 0, 1] == pytest.approx(1 - 2 / 32)


@pytest.mark.parametrize(("level", "unit"), [(48.1, 3e-6), (-1e9, 1)])
def test_a_column_far_from_zero_can_be_embedded(level, unit):
    far = describe(put(E, np.s_[:, 2], level + unit * E[:, 2]), mean="embed")
    near = describe(E, mean="embed")
    assert_allclose(pairwise_divergences(far), pairwise_divergences(near), rtol=1e-5)


def test_an_image_far_from_zero_keeps_its_texture():
    images = R(6, 12, 12) * np.arange(1, 7)[:, None, None]
    near, far = (logdet.RegionCovariance().fit_transform(images + level) for level in (0, 1e6))
    assert_allclose(far, near, rtol=1e-6)


@pytest.mark.parametrize(
    "front",
    [
        [ERPCovariance()],
        [ERPCovariance(n_filters=None)],
        [CovarianceDescriptor(), logdet.LogDetProjection(4)],
        [CovarianceDescriptor(), logdet.LogDetProjection(8)],
    ],
    ids=repr,
)
@pytest.mark.parametrize("model", [LogDetClassifierCV(), LogDetSVC(probability=True)], ids=repr)
def test_a_step_that_saw_the_labels_gives_no_confidence_on_noise(front, model):
    confidences = []
    for seed in range(4):
        noise, labels = R(300, 16, 60, seed=seed), np.arange(100) % 2
        fitted = clone(make_pipeline(*front, model)).fit(noise[:100], labels)
        confidences.append(fitted.predict_proba(noise[100:]).max(axis=1).mean())
    assert np.mean(confidences) < 0.6


def test_cross_fitting_describes_each_fold_by_the_others():
    settings = {"n_filters": None, "estimator": "sample"}
    model, first = ERPCovariance(cv=2, **settings), np.arange(40) < 20
    expected = ERPCovariance(**settings).fit(E[~first], y[~first]).transform(E[first])
    assert_allclose(model.fit_transform(E, y)[first], expected, atol=1e-12)
    assert_allclose(
        model.transform(E), ERPCovariance(cv=None, **settings).fit_transform(E, y), atol=1e-12
    )


def test_many_copies_cost_what_one_does():
    X, labels = classes(500, n_channels=3)
    training = np.concatenate([X, np.repeat(X[7:8], 10_000, axis=0)])
    model = logdet.LogDetKNeighborsClassifier().fit(training, np.append(labels, [1] * 10_000))
    queries = np.concatenate([np.repeat(X[7:8], 4000, axis=0), 1.001 * X[:9]])
    (distances, indices), megabytes = peak_megabytes(lambda: model.kneighbors(queries))
    assert megabytes < 100
    exact = pairwise_divergences(queries[-10:], training)
    assert_array_equal(indices[-10:], np.argsort(exact, kind="stable")[:, :5])
    assert_allclose(distances[-10:] ** 2, np.sort(exact)[:, :5])
    assert_array_equal(indices[:4000], [[7, 500, 501, 502, 503]] * 4000)


@pytest.mark.parametrize("affinity", ["rbf", "landmarks", "nearest_neighbors"])
def test_clustering_keeps_copies_together(affinity):
    X, _ = classes(200, n_channels=3, separation=1.5)
    copies = np.concatenate([X, np.repeat(X[:1], 600, axis=0)])
    labels = LogDetSpectralClustering(6, affinity=affinity, random_state=0).fit_predict(copies)
    assert set(labels[200:]) == {labels[0]}
    assert len(set(labels)) == 6


def test_many_classes_take_memory_in_proportion_to_the_data():
    X, labels = classes(1500, n_channels=8, n_classes=150, separation=1)
    model = LogDetSVC().fit(X, labels)
    assert len(pickle.dumps(model)) < 10 * X.nbytes
    rows = logdet.ab_kernel(1.1 * X[:50], X, gamma=model.gamma_)
    assert_array_equal(model.predict(1.1 * X[:50]), model.svm_.predict(rows))


@pytest.mark.parametrize("kind", [logdet.LogDetKNeighborsClassifier, logdet.LogDetNearestCentroid])
def test_many_classes_need_no_table_of_all_votes(kind):
    X, labels = classes(12_000, n_channels=2, n_classes=1000)
    model = kind().fit(X[:3000], labels[:3000])
    expected = model.predict_proba(X[:99]).argmax(axis=1)
    with config_context(working_memory=8):
        predicted, megabytes = peak_megabytes(lambda: model.predict(X))
    assert megabytes < 8 * 12_000 * 1000 / 1e6 / 2
    assert_array_equal(predicted[:99], expected)


@pytest.mark.parametrize(("n", "count"), [(2, 20), (3, 50), (3, 100), (4, 50)])
def test_regression_on_few_small_matrices_keeps_up_with_ridge(n, count):
    gaps = []
    for seed in range(10):
        gains = np.exp(0.5 * R(count + 300, n, 1, seed=seed + 1))
        X, target = cov(gains * R(count + 300, n, 200)), np.log(gains[:, 0, 0] / gains[:, 1, 0])
        ours, linear = (
            model.fit(X[:count], target[:count]).score(X[count:], target[count:])
            for model in (LogDetSVR(), make_pipeline(TangentSpace(), RidgeCV()))
        )
        gaps.append(ours - linear)
    assert np.mean(gaps) > -0.03


@pytest.mark.parametrize(("n", "n_classes", "seed"), [(16, 4, 3), (8, 3, 16)])
def test_cross_fitting_does_no_harm_where_several_projections_are_as_good(n, n_classes, seed):
    X, labels = make_spd_classes(
        500, n_channels=n, n_classes=n_classes, separation=0.5, random_state=seed
    )
    default, plain = (
        make_pipeline(step, LogDetSVC()).fit(X[:200], labels[:200]).score(X[200:], labels[200:])
        for step in (logdet.LogDetProjection(2), logdet.LogDetProjection(2, cv=None))
    )
    assert default > plain - 0.01 > 0.9


def test_equal_samples_give_a_moderate_c():
    assert LogDetSVC().fit(cov(E[[0] * 40]), y).C_ < 1000
