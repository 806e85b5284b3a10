"""The estimators that find their own descriptors, and the regressor on descriptors."""

import pickle
import tracemalloc

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import RidgeCV
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from benchmarks import tasks
from sklearn_logdet import AutoLogDetClassifier, AutoLogDetRegressor
from sklearn_logdet.datasets import make_spd_classes
from sklearn_logdet.plotting import ViewsDisplay
from tests.helpers import needs_data

TIMES = np.arange(200) / 100
PATTERN = np.array([[1], [-1], [0.5]])


def task(kind, count=100, seed=0):
    """Noise, in which the second class has an effect that only one kind of view can see well."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    noise, phases = rng.standard_normal((count, 3, 200)), rng.uniform(0, 7, (count, 1, 1))
    is_second, source = y[:, None, None], rng.standard_normal((count, 1, 200))
    effects = {
        "power": 0.7 * is_second * source,
        "evoked": 0.7 * is_second * np.exp(-(((TIMES - 0.6) / 0.1) ** 2)),
        "frequency": 0.5 * np.sin(2 * np.pi * (21 + 3 * is_second) * TIMES + phases),
        "phase": 0.15 * np.sin(2 * np.pi * 31 * TIMES + np.pi * is_second),
        "onset": source * ((TIMES > 1) == is_second),
        "shape": 0.6 * (source**2 - 1) * (2 * is_second - 1),
        "none": 0,
    }
    return noise + PATTERN * effects[kind], y


def weights_of(model):
    return pd.DataFrame(model.cv_results_).groupby("view")["weight"].sum()


@pytest.mark.parametrize(
    ("kind", "views"),
    [
        ("power", "covariance|time course|windows|bands|delays|envelopes"),
        ("evoked", "time course|waveform"),
        ("frequency", "bands|delays"),
        ("phase", "waveform"),
        ("onset", "windows"),
        ("shape", "envelopes"),
    ],
)
def test_each_kind_of_effect_finds_its_view(kind, views):
    X, y = task(kind, 160)
    model = AutoLogDetClassifier().fit(X[:80], y[:80])
    assert model.score(X[80:], y[80:]) > 0.9
    assert log_loss(y[80:], model.predict_proba(X[80:])) < 0.3
    weights = weights_of(model)
    assert weights.filter(regex=views).sum() > 0.6
    assert weights.sum() == pytest.approx(1)
    assert set(model.views_) == set(weights[weights > 0].index)


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_shuffled_labels_give_chance_and_the_priors(share):
    gaps, scores = [], []
    for seed in range(6):
        X, y = (
            task("power", 200, seed)[0],
            np.random.default_rng(seed).permutation(200) % 100 < 100 * share,
        )
        model = AutoLogDetClassifier().fit(X[:100], y[:100])
        gaps.append(np.abs(model.predict_proba(X[100:])[:, 1] - y[:100].mean()).mean())
        scores.append(balanced_accuracy_score(y[100:], model.predict(X[100:])))
    assert np.mean(gaps) < 0.06
    assert abs(np.mean(scores) - 0.5) < 0.05


@pytest.mark.parametrize("kind", ["evoked", "frequency", "shape"])
@pytest.mark.parametrize("count", [60, 240])
def test_units_offsets_and_order_of_the_channels_change_nothing(kind, count):
    X, y = task(kind, count)
    other = ((X - 40 * PATTERN) * [[1e-13], [1e-5], [1e3]])[:, [2, 0, 1]]
    found, expected = (
        AutoLogDetClassifier().fit(one[10:], y[10:]).decision_function(one[:10])
        for one in (other, X)
    )
    assert_allclose(found, expected, atol=1e-6)


def test_every_form_of_signals_gives_the_same():
    X, y = task("frequency", 40)
    expected = AutoLogDetClassifier().fit(X, y).predict_proba(X)
    table = pd.DataFrame(np.hstack(X).T, columns=list("abc")).assign(
        id=np.repeat(np.arange(40), 200)
    )
    epochs = mne.EpochsArray(X, mne.create_info(3, 100, "eeg"), verbose=False)
    for form in (
        list(X),
        epochs,
        logdet.group_rows(table, "id").blocks,
        [pd.DataFrame(x.T) for x in X],
    ):
        model = pickle.loads(pickle.dumps(AutoLogDetClassifier().fit(form, y)))
        assert_allclose(model.predict_proba(form), expected, atol=1e-7)
    turned = AutoLogDetClassifier(rowvar=False).fit(X.mT, y)
    assert_allclose(turned.predict_proba(X.mT), expected, atol=1e-7)
    with pytest.raises(ValueError, match="group_rows"):
        AutoLogDetClassifier().fit(table, y)


UNTIDY = {
    "average reference": lambda X: X - X.mean(axis=1, keepdims=True),
    "a dead channel": lambda X: np.hstack([X, np.full_like(X[:, :1], 7.3)]),
    "a channel that drops out": lambda X: (
        X * ((np.arange(len(X)) % 7 > 0)[:, None] | [True, True, False])[..., None]
    ),
    "padded with zeros": lambda X: X * (TIMES < 1.2),
    "integers": lambda X: np.round(20 * X).astype(np.int16),
    "one channel": lambda X: X[:, :1] - X[:, 1:2],
    "complex": lambda X: X + 1j * X[:, :, ::-1],
    "ragged": lambda X: [x[:, : 200 - 9 * (k % 11) if k % 50 else 4] for k, x in enumerate(X)],
}


@pytest.mark.parametrize("name", UNTIDY)
def test_untidy_signals(name):
    X, y = task("power", 140)
    X = UNTIDY[name](X)
    assert AutoLogDetClassifier().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.85


def test_times_count_from_the_start_of_a_longer_or_shorter_trial():
    X, y = task("evoked", 140)
    model = AutoLogDetClassifier().fit(X[:80], y[:80])
    assert model.score(np.dstack([X[80:], X[:60]]), y[80:]) > 0.9
    assert model.score(X[80:, :, :170], y[80:]) > 0.85


def test_bad_queries_are_named():
    X, y = task("power", 40)
    X[:, 2] = 0
    model, queries = AutoLogDetClassifier().fit(X, y), X.copy()
    queries[:, 2] = X[:, 0]
    with pytest.warns(UserWarning, match="channel 2 was flat"):
        assert_allclose(model.predict_proba(queries), model.predict_proba(X))
    with pytest.warns(UserWarning, match="Check the units"):
        model.predict(1e6 * X)
    with pytest.raises(ValueError, match="2 channels"):
        model.predict(X[:, :2])
    queries[33, 1, 5] = np.nan
    with pytest.raises(ValueError, match=r"X\[33\] contains NaN"):
        model.fit(queries, y)
    assert model.score(X, y) > 0.9


class Memorizer(TransformerMixin, BaseEstimator):
    """A view that writes the label into the trials that it was fitted on."""

    def fit(self, X, y):
        self.known_ = dict(zip(X[:, 0, 0], y, strict=True))
        return self

    def transform(self, X):
        return np.array([[[1 + 9 * self.known_.get(x[0, 0], 0) + x[0, 1] ** 2]] for x in X])


def test_a_view_that_learns_from_labels_is_fitted_inside_the_folds():
    X, y = task("power", 80)
    model = AutoLogDetClassifier({"cheat": Memorizer(), "plain": logdet.CovarianceDescriptor()})
    results = pd.DataFrame(model.fit(X, y).cv_results_).groupby("view")["accuracy"].max()
    assert results["cheat"] < 0.65 < 0.9 < results["plain"]


@pytest.mark.parametrize("count", [60, 300])
def test_own_views_beside_the_default_ones(count):
    X, y = task("evoked", count)
    views = ["default", logdet.ERPCovariance(), logdet.GaussianDescriptor()]
    model = AutoLogDetClassifier(views).fit(X, y)
    assert {"ERPCovariance", "GaussianDescriptor", "waveform"} <= set(model.cv_results_["view"])
    assert not hasattr(views[1], "filters_")
    assert model.score(*task("evoked", seed=1)) > 0.9
    for bad in ("bands", [], [3]):
        with pytest.raises(ValueError, match="view"):
            AutoLogDetClassifier(bad).fit(X, y)


def test_inner_folds_keep_groups_and_neighbours_together():
    rng, runs = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    X, y = rng.standard_normal((40, 3, 3))[runs] @ task("none", 160)[0], runs % 2

    def confidence(rows, **options):
        return max(AutoLogDetClassifier().fit(X[rows], y[rows], **options).cv_results_["accuracy"])

    shuffled = rng.permutation(160)
    assert confidence(shuffled) > 0.9
    assert confidence(shuffled, groups=runs[shuffled]) < 0.75
    assert confidence(np.arange(160)) < 0.75
    with config_context(enable_metadata_routing=True):
        assert (
            cross_val_score(
                AutoLogDetClassifier(), X, y, cv=GroupKFold(3), params={"groups": runs}
            ).mean()
            < 0.75
        )


def test_bootstrap_folds_leak_nothing_into_a_view_that_learns():
    (X, y), draws = task("none", 40), np.random.default_rng(0).integers(0, 40, (5, 40))
    folds = [(drawn, np.setdiff1d(range(40), drawn)) for drawn in draws]
    model = AutoLogDetClassifier([logdet.ERPCovariance()], cv=folds).fit(X, y)
    assert model.cv_results_["accuracy"].max() < 0.7


def test_a_numpy_integer_as_cv_keeps_groups_whole():
    (X, y), runs = task("power", 40), np.arange(40) % 10 // 2
    found, expected = (AutoLogDetClassifier(cv=cv).fit(X, y, runs) for cv in (np.int64(3), 3))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X))


def test_copies_in_a_series_are_merged():
    X, y = task("none", 30)
    model = AutoLogDetClassifier([logdet.CovarianceDescriptor()])
    assert_array_equal(model.fit(pd.Series([*X, *X]), np.tile(y, 2)).cv_results_["n_samples"], 30)


def test_a_short_trial_with_a_wild_target_is_left_out():
    X = task("none", 30)[0]
    targets = np.append(1e4, np.log(X[1:, 0].var(axis=1)))
    assert list(AutoLogDetRegressor().fit([X[0, :, :10], *X[1:]], targets).outliers_) == [0]


def test_class_and_sample_weights():
    X, y = task("evoked", 300)
    X, keep = X + 2 * task("none", 300, seed=1)[0], (y == 0) | (np.arange(300) % 10 == 1)
    train = np.flatnonzero(keep[:200])

    def found(weights=None, **options):
        model = AutoLogDetClassifier(**options).fit(X[train], y[train], sample_weight=weights)
        return model.predict_proba(X[200:])[:, 1]

    assert found().mean() + 0.1 < min(
        found(class_weight="balanced").mean(), found(1 + 4 * y[train]).mean()
    )
    without = AutoLogDetClassifier().fit(X[train[9:]], y[train[9:]]).predict_proba(X[200:])[:, 1]
    assert_allclose(found(np.arange(len(train)) >= 9), without, atol=1e-7)


def test_the_report_is_in_hertz_where_the_rate_is_known(capsys):
    X, y = task("frequency", 60)
    drawn = ViewsDisplay.from_estimator(AutoLogDetClassifier(sfreq=100, verbose=1).fit(X, y))
    assert "Views" in capsys.readouterr().err
    assert "bands" in drawn.ax_.get_yticklabels()[-1].get_text()
    assert drawn.spectrum.ax_.get_xlabel() == "Frequency (Hz)"
    assert 19 < drawn.spectrum.bands[drawn.spectrum.importances.argmax()].mean() < 26
    plt.close("all")


def test_several_targets_in_their_own_units():
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 3, (160, 2))
    X = task("none", 160)[0] * np.exp(y[:, :1, None] * PATTERN / 2) + y[:, 1:, None] * np.cos(
        6 * TIMES
    )
    y = y * [1e-6, 1e6] + [0, 1e9]
    model = AutoLogDetRegressor().fit(X[:100], y[:100])
    assert model.predict(X[100:]).shape == (60, 2)
    assert model.score(X[100:], y[100:]) > 0.85


@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_regressor_is_level_with_tangent_ridge_on_connectomes(is_sorted):
    ((X, y, ((train, test),), *_),) = tasks.connectomes(40, seed=1)
    train = train[y[train].argsort()] if is_sorted else train
    ridge = make_pipeline(logdet.TangentSpace(), RidgeCV(np.geomspace(1e-3, 1e4, 15)))
    ours, theirs = (
        m.fit(X[train], y[train]).score(X[test], y[test])
        for m in (logdet.LogDetRegressorCV(), ridge)
    )
    assert ours > theirs - 0.01 > 0.3


def test_a_regressor_on_noise_predicts_about_the_mean():
    X, y = task("none", 200)[0], np.random.default_rng(1).normal(50, 1, 200)
    assert AutoLogDetRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > -0.1


def test_landmarks_are_as_good_as_all_pairs_and_keep_memory_linear(monkeypatch):
    X, y = make_spd_classes(9000, n_channels=4, separation=0.2, random_state=0)
    exact = logdet.LogDetClassifierCV().fit(X[:1000], y[:1000])
    monkeypatch.setattr("sklearn_logdet._estimators.ensemble.settings.FEW_LANDMARKS", 100)
    rough = logdet.LogDetClassifierCV().fit(X[:1000], y[:1000])
    assert len(rough.kernel_.get_feature_names_out()) == 100
    assert 0.6 < exact.score(X[1000:], y[1000:]) < rough.score(X[1000:], y[1000:]) + 0.005
    assert np.abs(rough.predict_proba(X) - exact.predict_proba(X)).mean() < 0.02
    tracemalloc.start()
    rough.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2


def test_groups_at_one_level_each_do_not_make_a_regressor_overshoot():
    levels = np.arange(90) // 30
    X, queries = (task("none", 90, seed)[0] * np.exp(levels)[:, None, None] for seed in (0, 1))
    assert AutoLogDetRegressor().fit(X, levels * 1.0, groups=levels).score(queries, levels) > 0.95


@pytest.mark.parametrize("views", [None, [logdet.CovarianceDescriptor()]])
def test_copies_in_an_oversampled_class_do_not_leak_into_the_folds(views):
    X, y = task("none", 60)
    rows = np.r_[np.arange(60), np.tile(np.arange(1, 60, 2), 3)]
    model = AutoLogDetClassifier(views).fit(X[rows], y[rows])
    weighted = AutoLogDetClassifier(views).fit(X, y, sample_weight=1 + 3 * y)
    assert_array_equal(model.cv_results_["n_samples"], 60)
    assert_allclose(model.predict_proba(X), weighted.predict_proba(X), atol=1e-7)


@needs_data
def test_real_flicker_without_its_frequencies():
    def accuracy(model, problems):
        return np.mean([cross_val_score(model, X, y, cv=splits) for X, y, splits, *_ in problems])

    by_hand = make_pipeline(logdet.CovarianceDescriptor(), logdet.LogDetSVC())
    expected = accuracy(by_hand, tasks.ssvep(by_run=True))
    assert accuracy(AutoLogDetClassifier(), tasks.raw_ssvep()) > expected - 0.02
