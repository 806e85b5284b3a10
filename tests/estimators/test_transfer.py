"""Alignment, outliers, windows and MOABB."""

import pickle
import subprocess
import sys

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from sklearn.base import clone
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import Recenter, WithDomains, ab_mean, sliding_windows
from sklearn_logdet.datasets import make_spd_classes
from sklearn_logdet.divergences import riemannian_distance
from tests.helpers import power, spd


def person(seed, count=40, shift=3.0, turn=0.0):
    """Signals whose first or second source is the stronger, under a mixing of the person's own."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    sources = (
        rng.standard_normal((count, 5, 120)) * (1 + 0.5 * (y[:, None] == np.arange(5)))[..., None]
    )
    plane = np.outer(np.eye(5)[0], np.eye(5)[1])
    return spd(1, 5, condition=shift, seed=seed)[0] @ expm(turn * (plane - plane.T)) @ sources, y


def pooled(seeds, **options):
    X, y = map(np.concatenate, zip(*(person(seed, **options) for seed in seeds), strict=True))
    return WithDomains(X, np.repeat(seeds, len(y) // len(seeds))), y


def pipeline(**options):
    return make_pipeline(logdet.CovarianceDescriptor(), Recenter(**options), logdet.LogDetSVC())


def new(X):
    return WithDomains(X, ["new"] * len(X))


C = logdet.CovarianceDescriptor().transform(person(0, 200)[0])


@pytest.mark.parametrize(("options", "limit"), [({"alpha": 0, "beta": 1}, 1e-9), ({}, 0.03)])
def test_trials_accumulate_one_by_one_with_their_weights(options, limit):
    model, weights = Recenter(**options), 1 + np.arange(200) % 3
    for k in range(200):
        model.partial_fit(C[[k]], domains=["a"], sample_weight=weights[[k]])
        if k == 100:
            size = len(pickle.dumps(model))
    assert (
        riemannian_distance(model.centroids_[0], ab_mean(C, sample_weight=weights, **options))
        < limit
    )
    assert len(pickle.dumps(model)) < size + 100


def test_a_memory_forgets_a_change_and_batches_do_as_single_trials():
    stream, options = np.concatenate([C, 9 * C[:100]]), {"memory": 20, "alpha": 0, "beta": 1}
    single, batched = Recenter(**options), Recenter(**options)
    for matrix in stream:
        single.partial_fit([matrix])
    batched.partial_fit(stream[:130]).partial_fit(stream[130:])
    assert_allclose(single.centroids_, batched.centroids_)
    assert riemannian_distance(single.centroids_[0], 9 * C.mean(axis=0)) < 0.2


@pytest.mark.parametrize("rows", [[1], [0, 2], [1, 3, 5, 7], np.arange(0, 60, 2)], ids=len)
@pytest.mark.parametrize("accumulates", [False, True])
def test_few_trials_or_one_class_keep_their_class(rows, accumulates):
    model, hits = pipeline().fit(*pooled([1, 2, 3, 4], shift=1.01)), []
    for seed in range(10, 16):
        fresh, (X, y) = pickle.loads(pickle.dumps(model)), person(seed, 60, shift=1.01)
        X = new(X[rows] / np.sqrt(X.var()) * np.sqrt(person(seed % 4 + 1, shift=1.01)[0].var()))
        for k in range(len(X) * accumulates):
            fresh[1].partial_fit(fresh[0].transform(X[k]))
        hits += list(fresh.predict(X) == y[rows])
    assert np.mean(hits) > 0.9


def test_trials_without_weight_do_not_shape_new_domains():
    weights, domains, spoiled = (
        np.arange(100) % 6 > 0,
        [("day", k // 50) for k in range(100)],
        C[:100].copy(),
    )
    spoiled[::6] *= 1e3
    found, expected = (
        Recenter().fit(X, np.arange(100) % 2, domains, weights).transform(new(2 * C[-3:]))
        for X in (spoiled, C[:100])
    )
    assert_allclose(found, expected)


def test_a_large_shift_goes_even_from_few_trials():
    X, y = person(9, 6)
    assert pipeline().fit(*pooled([1, 2, 3])).score(new(1e3 * X), y) == 1


def test_a_training_domain_of_one_class_keeps_it():
    X, y = pooled([1, 2, 3, 4], shift=1.01)
    X = WithDomains(X.X / X.X.reshape(4, -1).std(axis=1).repeat(40)[:, None, None], X.domains)
    kept = (X.domains < 4) | (y == 1)
    recentred = pipeline()[:2].fit_transform(X[kept], y[kept])
    model = logdet.LogDetNearestCentroid().fit(recentred[:120], y[:120])
    assert model.predict(recentred[120:]).mean() > 0.9


def test_rescaling_gives_all_domains_one_spread():
    X, domains = (
        np.concatenate([C[:50], power(C[50:100], 2), power(C[100:150], 0.3)]),
        np.arange(150) // 50,
    )
    model = Recenter(rescale=True, alpha=0, beta=0).fit(X[:100], domains=domains[:100])
    spreads = np.mean(
        riemannian_distance(model.transform(X, domains), np.eye(5)).reshape(3, 50) ** 2, axis=1
    )
    assert_allclose(spreads, spreads[0])


@pytest.mark.parametrize("later", [False, True])
def test_labelled_trials_undo_a_rotation(later):
    (sources, labels), (X, y) = pooled([1, 2, 3]), person(9, 100, turn=1.2)
    both = WithDomains(np.concatenate([sources.X, X[:20]]), np.r_[sources.domains, [9] * 20])

    def score(rotate):
        model = pipeline(rotate=rotate).fit(
            *((sources, labels) if later else (both, np.r_[labels, y[:20]]))
        )
        if later:
            model[1].partial_fit(model[0].transform(both[120:139]), y[:19])
            model[1].partial_fit(model[0].transform(both[139]), y[19:20])
        return model.score(WithDomains(X[20:], [9] * 80), y[20:])

    assert score(rotate=False) < 0.7 < 0.95 < score(rotate=True)


def test_a_recenter_without_any_domain_says_so():
    X, y = person(1)
    model = pipeline().fit(X, y)
    with pytest.warns(UserWarning, match="knows of no domains"):
        model.predict(X)


def test_auto_aligns_domains_and_adapts():
    (sources, labels), (X, y) = pooled([1, 2, 3], shift=30), person(9, shift=30)
    model = logdet.AutoLogDetClassifier().fit(sources, labels)
    expected = model.predict_proba(new(1e4 * X))
    assert model.score(new(1e4 * X), y) > 0.95
    assert_allclose(model.adapt(new(1e4 * X)).predict_proba(new(1e4 * X[:1])), expected[:1])
    assert logdet.AutoLogDetRegressor().fit(sources, labels * 1.0).score(new(X), y) > 0.7
    with pytest.raises(ValueError, match="WithDomains"):
        model.predict(X)


def test_a_target_that_contradicts_the_sources_is_believed():
    (sources, labels), (X, y) = pooled([1, 2, 3], count=80), person(9, 100)
    model = logdet.TransferClassifier().fit(
        sources.X, labels, sources.domains, None, X[:40], 1 - y[:40]
    )
    assert model.estimator_.target_weight_ > 0.5
    assert model.score(X[40:], 1 - y[40:]) > 0.9
    days = np.datetime64("2020-01-01") + sources.domains
    dated = logdet.AutoLogDetClassifier(target_domain=days[0]).fit(
        WithDomains(sources.X, days), labels
    )
    assert dated.target_weight_ > 0
    with pytest.raises(ValueError, match="aligns nothing"):
        logdet.TransferClassifier(logdet.LogDetSVC()).fit(C, np.arange(200) % 2)


MOABB = """
import tempfile
import moabb
from moabb import evaluations
from moabb.datasets.fake import FakeDataset
from moabb.evaluations.protocols import CrossSubjectMode
from moabb.paradigms import LeftRightImagery
from sklearn_logdet import TransferClassifier, moabb_pipelines

seen, fit = set(), TransferClassifier.fit
TransferClassifier.fit = lambda self, X, y, **more: seen.update(more) or fit(self, X, y, **more)
TransferClassifier.fit.__signature__ = __import__("inspect").signature(fit)
data = FakeDataset(["left_hand", "right_hand"], 2, 1, 3, n_events=20, duration=70, sfreq=80, seed=0)
runs = [(evaluations.WithinSessionEvaluation, {"n_splits": 2})]
runs += [(evaluations.CrossSessionEvaluation, {})]
runs += [(evaluations.CrossSubjectEvaluation, {"cs_mode": mode}) for mode in CrossSubjectMode]
for kind, options in runs:
    with tempfile.TemporaryDirectory() as folder:
        options.update(hdf5_path=folder, error_score="raise")
        evaluation = kind(LeftRightImagery(), [data], **options)
        results = evaluation.process(moabb_pipelines())
    assert set(results["pipeline"]) == set(moabb_pipelines()), results
    assert results["score"].between(0, 1).all(), results
print("routed", *sorted(seen))
"""


def test_every_evaluation_of_moabb(tmp_path, monkeypatch):
    pytest.importorskip("moabb")
    for name in ("HOME", "MNE_DATA", "MOABB_RESULTS"):  # It writes settings and results.
        monkeypatch.setenv(name, str(tmp_path))
    output = subprocess.check_output([sys.executable, "-c", MOABB], text=True, cwd=tmp_path)
    assert "routed X_target_labeled X_target_unlabeled subjects y_target_labeled" in output


def signals(count, n=6, seed=0):
    return spd(1, n, condition=30)[0] @ np.random.default_rng(seed).standard_normal((count, n, 100))


@pytest.mark.parametrize(("count", "rate"), [(60, 0.05), (300, 0.01), (300, 0.2)])
@pytest.mark.parametrize(
    "descriptor", [logdet.CovarianceDescriptor(), logdet.FilterBankCovariance(3)], ids=repr
)
def test_the_false_alarm_rate_holds(descriptor, count, rate):
    X = clone(descriptor).fit_transform(signals(8 * count + 2000))
    detectors = (logdet.LogDetOutlierDetector(rate).fit(part) for part in np.split(X[2000:], 8))
    assert rate / 2 < np.mean([one.predict(X[:2000]) < 0 for one in detectors]) < 1.5 * rate


@pytest.mark.parametrize(
    "descriptor", [logdet.CovarianceDescriptor(), logdet.FilterBankCovariance(3)], ids=repr
)
@pytest.mark.parametrize("one_by_one", [False, True])
def test_artefacts_in_training_are_found_and_blamed(descriptor, one_by_one):
    X, rng = signals(180), np.random.default_rng(1)
    X[::12, 2] += 5 * X.std() * rng.standard_normal((15, 100))
    X[6::12, 4] = 3.0
    X, detector = (
        clone(descriptor).fit_transform(X * np.logspace(-9, 3, 6)[:, None]),
        logdet.LogDetOutlierDetector(),
    )
    for batch in np.split(X[:120], 120) if one_by_one else [X[:120]]:
        detector.partial_fit(batch)
    flagged = detector.predict(X) < 0
    assert flagged[::6].all()
    assert flagged.sum() <= 30 + 5
    blamed = detector.channel_scores(X[::6]).reshape(30, -1, 6).max(axis=1).argmax(axis=1)
    assert_array_equal(blamed, [2, 4] * 15)


@pytest.mark.parametrize("count", range(5, 12))
def test_a_handful_of_trials_is_enough_against_gross_bursts(count):
    X = signals(60, seed=count)
    X[30:, :3] *= 10
    X = logdet.CovarianceDescriptor().transform(X)
    assert (logdet.LogDetOutlierDetector().fit(X[:count]).predict(X[30:]) < 0).all()


def test_the_detector_follows_a_lasting_change_in_constant_memory():
    detector = logdet.LogDetOutlierDetector(memory=50).fit(C[:100])
    assert (detector.predict(50 * C) < 0).all()
    for matrix in 50 * C:
        detector.partial_fit([matrix])
    assert np.mean(detector.predict(50 * C) < 0) < 0.1
    assert len(pickle.dumps(detector)) < C[:130].nbytes
    with pytest.raises(ValueError, match="5 samples first"):
        logdet.LogDetOutlierDetector().partial_fit(C[:1]).predict(C)


RECORDING = np.arange(300.0).reshape(3, 100) ** 1.5 % 7
RUNS, STATES = np.arange(100) // 60, np.array(["rest", "move"])[np.arange(100) // 25 % 2]


def test_windows_are_views_and_never_cross_a_change():
    plain = sliding_windows(RECORDING, 10, 4)
    assert plain.X.shape == (23, 3, 10)
    assert np.shares_memory(plain.X, RECORDING)
    windows = sliding_windows(RECORDING, 10, 4, y=STATES, groups=RUNS)
    assert len(windows.X) == 4 + 4 + 1 + 2 + 4
    for window, start, label, run in zip(
        windows.X, windows.starts, windows.y, windows.groups, strict=True
    ):
        assert np.shares_memory(window, RECORDING)
        assert_array_equal(window, RECORDING[:, start : start + 10])
        assert (set(STATES[start : start + 10]), set(RUNS[start : start + 10])) == ({label}, {run})


def test_overlapping_windows_stay_in_one_fold():
    windows = sliding_windows(RECORDING, 10, 1, stretch=20)
    for train, test in GroupKFold(5).split(windows.X, groups=windows.ids):
        assert np.abs(windows.starts[train, None] - windows.starts[test]).min() >= 10


def test_tables_and_raws_give_the_windows_of_arrays():
    expected = sliding_windows(RECORDING, 10, 4, y=STATES, groups=RUNS)
    matrices = logdet.CovarianceDescriptor().fit_transform(expected.X)
    table = pd.DataFrame(RECORDING.T, columns=list("abc")).assign(
        run=RUNS, state=STATES, t=np.arange(100)
    )
    shuffled = pd.concat([part.sample(frac=1, random_state=0) for _, part in table.groupby("run")])
    found = sliding_windows(shuffled, 10, 4, y="state", groups="run", sort_by="t")
    descriptor = logdet.CovarianceDescriptor()
    assert_allclose(descriptor.fit_transform(found.X), matrices)
    assert (descriptor.channel_names_, list(found.y)) == (("a", "b", "c"), list(expected.y))

    info = mne.create_info(4, 10, ["eeg"] * 3 + ["stim"])
    raw = mne.io.RawArray(np.vstack([RECORDING, RUNS]), info, first_samp=30, verbose=False)
    raw.set_annotations(
        mne.Annotations([0, 2.5, 3], [2.5, 2.5, 0.2], ["rest", "move", "BAD_blink"])
    )
    found = sliding_windows(raw, 10, 10, y="annotations")
    assert (list(found.starts), list(found.y)) == ([0, 10, 32], ["rest", "rest", "move"])
    assert_array_equal(found.X[2], RECORDING[:, 32:42])


@pytest.mark.parametrize(
    ("X", "size", "message"),
    [(RECORDING, 2.5, "time samples"), (RECORDING.T, 10, "channels in rows")],
)
def test_impossible_windows_are_refused(X, size, message):
    with pytest.raises(ValueError, match=message):
        sliding_windows(X, size)


def test_a_second_class_is_no_outlier():
    X, _ = make_spd_classes(21, n_channels=128, separation=1.5, random_state=0)
    assert np.count_nonzero(logdet.LogDetOutlierDetector().fit_predict(X) < 0) <= 2
