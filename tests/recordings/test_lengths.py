"""A trial's length, and its padding, do not read as a difference of covariance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import AutoLogDetClassifier, CovarianceDescriptor, FilterBankCovariance
from sklearn_logdet.stats import permutation_test
from tests.recordings.signals import MODELS, louder, rhythms, simple, y
from tests.untidy import G, R, put

DESCRIPTORS = [CovarianceDescriptor, lambda: FilterBankCovariance(2)]


def referenced(X):
    return X - X.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("prepare", [referenced, np.asarray])
@pytest.mark.parametrize(
    "make",
    [
        *MODELS,
        lambda: make_pipeline(CovarianceDescriptor(), logdet.LogDetClassifierCV()),
        lambda: make_pipeline(FilterBankCovariance(2), logdet.LogDetClassifierCV()),
        lambda: make_pipeline(logdet.GaussianDescriptor(), logdet.LogDetSVC()),
    ],
)
def test_longer_trials_are_no_worse(make, prepare):
    model, longer = make().fit(prepare(louder()), y), prepare(louder(1, 1000))
    assert model.score(longer, y) >= max(model.score(longer[:, :, :200], y), 0.98)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
@pytest.mark.parametrize("n_times", [170, 267, 400])
def test_the_detector_passes_clean_windows_of_another_length(descriptor, n_times):
    model = make_pipeline(descriptor(), logdet.LogDetOutlierDetector()).fit(referenced(louder()))
    clean = referenced(louder(1, n_times))
    assert np.mean(model.predict(clean) < 0) < (0.05 if n_times > 200 else 0.15)
    assert (model.predict(put(clean, np.s_[:, 2], 0)) < 0).all()


def test_much_shorter_trials_are_refused_and_the_cure_works():
    short = louder(1, 32)
    with pytest.raises(ValueError, match=r"X\[0\] has 32 time samples.*at least 500"):
        AutoLogDetClassifier().fit(louder(0, 500), y).predict(short)
    model = AutoLogDetClassifier().fit(louder(0, 32), y)
    assert model.predict_proba(short).max(axis=1).mean() < model.score(short, y) + 0.1


def scans(seed, effect=0.0):
    """One population of 50 regions, scanned for 120 volumes in one group and 200 in the other."""
    rng, mixing = np.random.default_rng(seed), np.hstack([np.eye(50), 0.5 * R(50, 5, seed=seed)])
    gains = 1 + effect * y[:, None] * (np.arange(55) >= 50)
    return [
        mixing * gain @ rng.standard_normal((55, 120 + 80 * k))
        for gain, k in zip(gains, y, strict=True)
    ]


@pytest.mark.parametrize(
    "descriptor", [*DESCRIPTORS, lambda: CovarianceDescriptor(normalize="correlation")]
)
def test_a_length_that_goes_with_the_class_is_no_finding(descriptor):
    def area(X):
        lasts = logdet.LogDetSVC(), logdet.LogDetClassifierCV()
        models = (make_pipeline(descriptor(), last) for last in lasts)
        return np.mean([cross_val_score(one, X, y, cv=3, scoring="roc_auc") for one in models])

    studies = [scans(seed) for seed in range(4)]
    # Cut to one length, the same people show what chance gives.
    assert np.mean([area(X) - area([x[:, :120] for x in X]) for X in studies]) < 0.1
    tests = (permutation_test(descriptor().fit_transform(X), y, random_state=0) for X in studies)
    assert np.median([test.pvalue for test in tests]) > 0.1


def test_the_length_of_short_trials_is_no_finding():
    trials = [x[:, : 25 + 35 * label] for x, label in zip(G @ R(60, 6, 200), y, strict=True)]
    assert cross_val_score(simple(), trials, y, scoring="roc_auc").mean() < 0.7


def test_auto_does_not_learn_the_length_of_a_scan():
    models = (AutoLogDetClassifier().fit(scans(seed)[:30], y[:30]) for seed in range(4))
    assert np.mean([one.score(scans(k)[30:], y[30:]) for k, one in enumerate(models)]) < 0.62


def test_a_true_difference_survives_a_difference_of_length():
    assert cross_val_score(simple(), scans(0, effect=0.3), y, scoring="roc_auc").mean() > 0.9


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_trials_of_unequal_length_are_described_one_by_one_in_any_units(descriptor):
    trials, units = [x[:, : 100 + k] for k, x in enumerate(louder())], np.logspace(-9, 3, 6)
    matrices = descriptor().fit_transform(trials)
    fitted = descriptor().fit(trials)
    assert_allclose(np.concatenate([fitted.transform([x]) for x in trials]), matrices, rtol=1e-8)
    rescaled = descriptor().fit_transform([x * units[:, None] for x in trials])
    assert_allclose(rescaled / np.outer(units, units), matrices, rtol=1e-4)


@pytest.mark.parametrize("fill", [np.nan, 0])
@pytest.mark.parametrize("is_at_end", [True, False])
@pytest.mark.parametrize("make", MODELS)
def test_padding_gives_the_result_of_the_trials_without(make, is_at_end, fill):
    lengths = np.random.default_rng(0).integers(100, 197, 60)
    trials = [x[:, :length] for x, length in zip(rhythms(), lengths, strict=True)]
    widths = [(0, 200 - length)[:: 1 if is_at_end else -1] for length in lengths]
    padded = np.array(
        [np.pad(x, ((0, 0), w), constant_values=fill) for x, w in zip(trials, widths, strict=True)]
    )
    found, expected = (
        make().fit(X[:40], y[:40]).decision_function(X[40:]) for X in (padded, trials)
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize(
    "make", [*MODELS, lambda: make_pipeline(logdet.WindowedCovariance(), logdet.LogDetSVC())]
)
def test_zeros_that_come_only_at_prediction_change_nothing(make):
    model, padded = make().fit(louder(), y), np.pad(louder(1), ((0, 0), (0, 0), (0, 100)))
    assert_allclose(model.decision_function(padded), model.decision_function(louder(1)))


def test_zeros_that_tell_the_class_are_kept_with_a_warning_whose_cure_works():
    is_on = np.abs(np.arange(200) - 50 - 60 * y[:, None, None]) < 20
    X, queries = (is_on * (5 + R(60, 2, 200, seed=seed)) for seed in (0, 1))
    with pytest.warns(UserWarning, match="zeros whose number goes with y.*make them NaN"):
        assert AutoLogDetClassifier().fit(X, y).score(queries, y) == 1
    X, queries = (np.where(is_on, one, np.nan) for one in (X, queries))
    assert AutoLogDetClassifier().fit(X, y).score(queries, y) < 0.7


def test_lengths_that_do_not_go_with_the_class_cost_no_data():
    trials = [x[:, : 40 + 37 * (k // 2 % 5)] for k, x in enumerate(louder())]
    assert_allclose(
        CovarianceDescriptor().fit_transform(trials, y), CovarianceDescriptor().transform(trials)
    )


def test_the_zeros_of_counts_are_no_padding():
    counts = np.random.default_rng(0).poisson(0.2, (200, 1, 100)) * 1.0
    assert_allclose(
        CovarianceDescriptor().fit_transform(counts).ravel(), counts.var(axis=2).ravel()
    )


@pytest.mark.parametrize(("hertz", "seconds"), [(40, 7), (110, 20)])
def test_long_responses_that_are_locked_in_phase(hertz, seconds):
    labels, times = np.arange(120) % 4, np.arange(250 * seconds) / 250
    phases = 2 * np.pi * hertz * times + np.pi / 2 * labels[:, None, None]
    X = R(120, 1, len(times)) + 0.3 * np.sin(phases)
    assert AutoLogDetClassifier().fit(X[:60], labels[:60]).score(X[60:], labels[60:]) == 1
