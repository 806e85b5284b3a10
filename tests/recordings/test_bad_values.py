"""No single value steers a fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import AutoLogDetClassifier, CovarianceDescriptor, WithDomains
from tests.recordings.signals import MODELS, codes, louder, rhythms, simple, y
from tests.untidy import G, R, put

FILL = 9.97e36  # NetCDF's.
SPOILERS = {
    "a hundred times": lambda X: put(X, 5, 100 * X[5]),
    "a spike": lambda X: put(X, (5, 2, 70), 1000),
    "a fill value": lambda X: put(X, (5, 2, 70), FILL),
    "a filled time sample": lambda X: put(X, np.s_[5, :, 70], FILL),
    "a filled trial": lambda X: put(X, 5, FILL),
    "an offset": lambda X: put(X, 5, X[5] + 1e7),
}
describe = CovarianceDescriptor().fit_transform


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_auto_scores_as_without_a_spoilt_trial(spoiler):
    X, labels = codes()
    others = np.delete(np.arange(160), 5)
    model = AutoLogDetClassifier().fit(SPOILERS[spoiler](X[:160]), labels[:160])
    without = AutoLogDetClassifier().fit(X[others], labels[others])
    assert_allclose(model.predict_proba(X[160:]), without.predict_proba(X[160:]), atol=1e-6)
    assert list(model.outliers_) == [5]
    spoilt = model.predict_proba(SPOILERS[spoiler](X[160:]))
    assert np.isfinite(spoilt).all()
    assert_allclose(spoilt[6:], model.predict_proba(X[160:])[6:], atol=1e-6)


@pytest.mark.parametrize("spoiler", list(SPOILERS)[:4])
@pytest.mark.parametrize(
    "steps",
    [
        [CovarianceDescriptor(), logdet.LogDetClassifierCV()],
        [CovarianceDescriptor(), logdet.LogDetSVC()],
        [CovarianceDescriptor(), logdet.LogDetNearestCentroid()],
        [logdet.CommonSubspace(), CovarianceDescriptor(), logdet.LogDetClassifierCV()],
        [logdet.ERPCovariance(), logdet.LogDetClassifierCV()],
    ],
    ids=lambda steps: "-".join(type(step).__name__ for step in steps),
)
def test_pipelines_score_as_without_a_spoilt_trial(steps, spoiler):
    X, queries = map(evoked if isinstance(steps[0], logdet.ERPCovariance) else louder, (0, 1))
    clean = make_pipeline(*steps).fit(X, y).score(queries, y)
    assert make_pipeline(*steps).fit(SPOILERS[spoiler](X), y).score(queries, y) > clean - 0.04


@pytest.mark.parametrize(("channel", "height"), [(2, 50), (2, 100), (0, 150)])
def test_a_spike_too_small_to_be_left_out_does_little_harm(channel, height):
    X, labels = codes()
    clean, spoilt = (
        AutoLogDetClassifier().fit(known, labels[:160]).score(X[160:], labels[160:])
        for known in (X[:160], put(X[:160], (3, channel, 50), height))
    )
    assert spoilt > clean - 0.03


@pytest.mark.parametrize("count", [5, 24])
def test_a_loud_kind_within_a_class_is_learnt(count):
    labels, is_loud = np.arange(400) % 2, np.isin(np.arange(400), 2 * np.arange(count) * 8)
    gains = np.where(is_loud, 10, 1 + 0.4 * labels)[:, None, None] ** np.eye(4)[1, :, None]
    model = AutoLogDetClassifier().fit(gains * R(400, 4, 100), labels)
    assert not model.predict((gains * R(400, 4, 100, seed=1))[is_loud]).any()


def test_refits_for_a_far_target_take_a_generator_of_folds():
    X, ages = aged(0)
    model = logdet.LogDetRegressorCV(cv=KFold(3).split(X))
    assert list(model.fit(describe(X), put(ages, 4, 999)).outliers_) == [4]


def test_a_loud_rare_class_and_a_loud_domain_are_no_outliers():
    labels = np.where(np.arange(60) < 4, 2, y)
    X = put(louder(), labels == 2, 100 * louder()[labels == 2])
    model = AutoLogDetClassifier().fit(X, labels)
    assert (model.outliers_.size, list(model.predict(X[:4]))) == (0, [2] * 4)
    assert not AutoLogDetClassifier().fit(WithDomains(X, labels == 2), y).outliers_.size


def test_an_offset_too_large_to_embed_is_named_and_the_cure_works():
    X = put(louder(), (5, 2), louder()[5, 2] + 1e9)
    for descriptor in (CovarianceDescriptor(mean="embed"), logdet.TimeCourseCovariance()):
        model = make_pipeline(descriptor, logdet.LogDetSVC())
        with pytest.raises(ValueError, match=r"In X\[5\], channel 2 lies 1e\+09 from"):
            model.fit(X, y)
        assert model.fit(put(X, (5, 2), X[5, 2] - 1e9), y).score(X[6:], y[6:]) > 0.9


def aged(seed):
    ages = np.random.default_rng(seed).uniform(20, 80, 150)
    sources = R(150, 6, 200, seed=seed)
    sources[:, 0] *= np.exp(ages[:, None] / 40)
    return G @ sources, ages


REGRESSORS = [
    logdet.AutoLogDetRegressor,
    lambda: make_pipeline(CovarianceDescriptor(), logdet.LogDetRegressorCV()),
    lambda: make_pipeline(CovarianceDescriptor(), logdet.LogDetSVR()),
    lambda: make_pipeline(CovarianceDescriptor(), logdet.LogDetKNeighborsRegressor(3)),
]


@pytest.mark.parametrize("wild", [[999], [999, 999, -999]])
@pytest.mark.parametrize("make", REGRESSORS)
def test_a_wild_target_leaves_the_clean_fit(make, wild):
    (X, ages), (queries, truth) = aged(0), aged(1)
    clean, spoilt = (
        np.abs(make().fit(X, targets).predict(queries) - truth).mean()
        for targets in (ages, put(ages, np.s_[: len(wild)], wild))
    )
    assert spoilt < 1.1 * clean


@pytest.mark.parametrize("make", REGRESSORS)
def test_far_targets_that_the_signals_explain_are_learnt(make):
    force = np.where(np.arange(200) % 33 == 0, 50, 1) * np.exp(0.1 * R(200))
    X, queries = (force[:, None, None] * R(200, 3, 100, seed=seed) for seed in (0, 1))
    assert make().fit(X, force).score(queries, force) > 0.9


@pytest.mark.parametrize("uses_auto", [True, False])
def test_an_artefact_that_opens_a_session_is_forgotten(uses_auto):
    known = WithDomains(np.vstack([louder(0), 2 * louder(1)]), np.repeat([0, 1], 60))
    session = WithDomains(put(3 * louder(2), 0, 3e4 * louder(2)[0]), [2] * 60)

    def score(batches):
        if uses_auto:
            model = AutoLogDetClassifier().fit(known, np.tile(y, 2))
            for batch in batches:
                model.adapt(session[batch])
        else:
            model = make_pipeline(CovarianceDescriptor(), logdet.Recenter(), logdet.LogDetSVC())
            model.fit(known, np.tile(y, 2))
            for batch in batches:
                model[1].partial_fit(model[0].transform(session[batch]))
        return model.score(session[1:], y[1:])

    assert score(range(60)) >= score([slice(None)]) - 0.02 > 0.9


def test_an_artefact_that_opens_a_class_is_forgotten():
    X, online = describe(put(louder(), 0, 1e4 * louder()[0])), logdet.LogDetNearestCentroid()
    for k in range(60):
        online.partial_fit(X[k : k + 1], y[k : k + 1])
    batch = logdet.LogDetNearestCentroid().fit(X, y)
    assert logdet.ab_divergence(online.centroids_, batch.centroids_).max() < 0.01


def evoked(seed):
    sources = R(60, 6, 200, seed=seed)
    sources[y == 1, 0] += np.exp(-(((np.arange(200) - 60) / 15) ** 2))
    return G @ sources


@pytest.mark.parametrize("offset", [3, 1000, 1e9])
def test_an_offset_at_prediction_changes_little(offset):
    model = AutoLogDetClassifier().fit(evoked(0), y)
    assert model.score(evoked(1) + offset, y) > model.score(evoked(1), y) - 0.04


def test_an_offset_is_named_where_levels_tell_the_classes():
    X = R(60, 3, 100) + 5 * y[:, None, None]
    with pytest.warns(UserWarning, match="far from all training data in the level of channel 0"):
        AutoLogDetClassifier().fit(X, y).predict(X + 1000)


@pytest.mark.parametrize("at_fit", [True, False])
@pytest.mark.parametrize("sfreq", [128, 250])
def test_mains_hum_stays_out_of_a_band(sfreq, at_fit):
    def trials(seed, hum):
        times, phases = np.arange(2 * sfreq) / sfreq, 9 * R(2, 60, 1, 1, seed=seed + 9)
        alpha = y[:, None, None] * np.sin(2 * np.pi * 10 * times + phases[0])
        mains = np.sin(2 * np.pi * 50.03 * times + phases[1])
        return R(60, 2, len(times), seed=seed) + alpha + hum * mains

    model = make_pipeline(logdet.FilterBankCovariance([(8, 13)], sfreq=sfreq), logdet.LogDetSVC())
    assert model.fit(trials(0, 100 * at_fit), y).score(trials(1, 100), y) == 1


def test_auto_classifies_a_constant_trial():
    model = AutoLogDetClassifier().fit(put(rhythms(), 7, 0), y)
    assert (model.predict(put(rhythms(1), 7, 0)) == y).sum() >= 59
    labels = np.where(np.arange(60) % 5 == 0, 2, y)
    X, queries = (put(rhythms(seed), labels == 2, 0) for seed in (0, 1))
    assert AutoLogDetClassifier().fit(X, labels).score(queries, labels) == 1


def test_a_constant_trial_in_a_pipeline_is_named_and_the_cure_works():
    with pytest.raises(ValueError, match=r"X\[7\] is flat.*Drop the trial"):
        simple().fit(put(louder(), 7, 0), y)
    assert simple().fit(np.delete(louder(), 7, 0), np.delete(y, 7)).score(louder(1), y) > 0.9


@pytest.mark.parametrize("make", MODELS)
def test_a_row_of_markers_is_named(make):
    X = put(R(60, 4, 200), np.s_[:, 3], 0)
    X[:, 3, 0] = 1 + y
    with pytest.warns(UserWarning, match="channel 3 is 0 but for rare whole numbers"):
        make().fit(X, y)
    make().fit(X[:, :3], y)
    make().fit(np.random.default_rng(0).poisson(0.05, (60, 4, 400)), y)  # Counts of spikes.


def test_the_detector_keeps_its_rate_among_copies():
    X = describe(np.vstack([louder(0), louder(1)]))
    detector = logdet.LogDetOutlierDetector().fit(put(X, np.s_[:72], X[0]))
    assert np.mean(detector.predict(describe(np.vstack([louder(k) for k in (2, 3, 4)]))) < 0) < 0.04
