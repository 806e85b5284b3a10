"""Importances, patterns, selected channels and names, on sources that were planted."""

import mne
import numpy as np
import pandas as pd
import pytest
from mne.decoding import CSP, SPoC
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_logdet as logdet
from sklearn_logdet import ChannelSelector, CovarianceDescriptor, LogDetProjection, LogDetSVC
from sklearn_logdet.inspection import channel_importance

NAMES = ["F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4", "Oz"]
PATTERN = np.exp(-((np.arange(10) - 3) ** 2) / 2)
y = np.arange(160) % 2
AGES = np.random.default_rng(1).integers(20, 80, 160)


def recording(log_gains, *, evoked=0, seed=0):
    """Return trials of broad background sources, and one under C3."""
    rng = np.random.default_rng(seed)
    mixing = np.exp(-((np.arange(10)[:, None] - rng.uniform(-1, 10, 25)) ** 2) / 12)
    gains = np.exp(0.2 * rng.normal(size=(160, 25, 1)))
    source = rng.normal(size=(160, 1, 150)) * np.exp(log_gains)[:, None, None]
    source += evoked * y[:, None, None] * np.sin(np.arange(150) / 6)
    X = mixing @ (gains * rng.normal(size=(160, 25, 150))) + PATTERN[:, None] * source
    X += 0.3 * rng.normal(size=X.shape)
    return X - X.mean(axis=2, keepdims=True)


BY_CLASS, BY_AGE, EVOKED = recording(0.7 * y), recording(AGES / 60), recording(0 * y, evoked=0.6)


def as_epochs(X):
    return mne.EpochsArray(X, mne.create_info(NAMES, 100, "eeg"), verbose=False)


def likeness(first, second):
    return np.abs(np.vecdot(first, second)) / np.sqrt(
        np.vecdot(first, first) * np.vecdot(second, second)
    )


def decoder(*first, **options):
    return make_pipeline(*first, CovarianceDescriptor(**options), LogDetSVC())


FORMS = {
    "array": (BY_CLASS, decoder()),
    "average reference": (BY_CLASS - BY_CLASS.mean(axis=1, keepdims=True), decoder()),
    "mixed units": (BY_CLASS * np.geomspace(1e-6, 1e3, 10)[:, None], decoder()),
    "flat channel": (BY_CLASS * (np.arange(10) != 8)[:, None], decoder()),
    "time in rows": (BY_CLASS.mT, decoder(rowvar=False)),
    "behind another step": (BY_CLASS.mT, decoder(FunctionTransformer(), rowvar=False)),
    "in an ensemble": (BY_CLASS.mT, VotingClassifier([("one", decoder(rowvar=False))])),
    "ragged": ([trial[:, : 100 + k % 7 * 8] for k, trial in enumerate(BY_CLASS)], decoder()),
    "tables": ([pd.DataFrame(trial.T, columns=NAMES) for trial in BY_CLASS], decoder()),
    "bands": (np.stack([BY_CLASS, np.diff(BY_CLASS, prepend=0)], -1), decoder(block_axis=-1)),
    "epochs": (as_epochs(BY_CLASS), decoder(FunctionTransformer(lambda e: e.get_data()))),
    "domains": (
        logdet.WithDomains(
            BY_CLASS * (1 + np.arange(160) // 2 % 2)[:, None, None], np.arange(160) // 2 % 2
        ),
        make_pipeline(CovarianceDescriptor(), logdet.Recenter(), LogDetSVC()),
    ),
    "auto": (BY_CLASS, logdet.AutoLogDetClassifier()),
    "neighbours": (
        BY_CLASS,
        make_pipeline(CovarianceDescriptor(), logdet.LogDetKNeighborsClassifier()),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_channel_above_the_source_matters_most(form):
    X, model = FORMS[form]
    found = channel_importance(model.fit(X[:100], y[:100]), X[100:], y[100:], random_state=0)
    assert found.importances_mean.argmax() == 3
    if form != "average reference":  # Which spreads the source over all channels.
        assert found.importances_mean[3] > 5 * np.abs(found.importances_mean[-3:]).max()
    assert found.channel_names[3] == ("C3" if form in ("tables", "epochs") else "x3")


def test_importance_for_a_regressor_and_a_scorer_leaves_the_signals_alone():
    model = make_pipeline(CovarianceDescriptor(), logdet.TangentSpace(), RidgeCV())
    epochs = as_epochs(BY_AGE[100:].copy())
    found = channel_importance(
        model.fit(BY_AGE[:100], AGES[:100]), epochs, AGES[100:], scoring="r2"
    )
    assert found.score == model.score(BY_AGE[100:], AGES[100:])
    assert found.importances_mean.argmax() == 3
    assert (epochs.get_data() == BY_AGE[100:]).all()


def test_importance_refuses_matrices_and_unknown_labels():
    matrices = CovarianceDescriptor().fit_transform(BY_CLASS)
    with pytest.raises(ValueError, match="holds matrices"):
        channel_importance(LogDetSVC().fit(matrices, y), matrices, y)
    with pytest.raises(ValueError, match="model's classes"):
        channel_importance(decoder().fit(BY_CLASS, y), BY_CLASS, y + 1)


@pytest.mark.parametrize(
    ("steps", "X", "targets"),
    [
        ([CovarianceDescriptor(), LogDetProjection(2)], BY_CLASS, y),
        ([CovarianceDescriptor(), LogDetProjection(2)], BY_AGE, AGES),
        ([CovarianceDescriptor(), logdet.LogDetClassifierCV()], BY_CLASS, y),
        ([CovarianceDescriptor(), logdet.LogDetRegressorCV()], BY_AGE, AGES),
        ([logdet.ERPCovariance([1], n_filters=2)], EVOKED, y),
        ([logdet.ERPCovariance([1], n_filters=None)], EVOKED, y),
        ([logdet.AutoLogDetClassifier()], BY_CLASS, y),
        ([logdet.AutoLogDetClassifier()], EVOKED, y),
        ([logdet.AutoLogDetClassifier([CovarianceDescriptor()])], BY_CLASS, y),
        ([logdet.AutoLogDetRegressor()], BY_AGE, AGES),
    ],
)
def test_the_first_pattern_is_the_planted_one_in_the_channels_units(steps, X, targets):
    units = np.geomspace(1, 3, 10)
    patterns = make_pipeline(*steps).fit(X * units[:, None], targets)[-1].patterns_
    assert patterns.shape[1] == 10
    assert likeness(patterns[0], PATTERN * units) > 0.9


def test_each_block_has_its_patterns():
    blocks = np.stack(
        [CovarianceDescriptor().fit_transform(X) for X in (BY_CLASS, BY_CLASS[:, ::-1])], 1
    )
    patterns = logdet.LogDetClassifierCV().fit(blocks, y).patterns_
    assert (likeness(patterns[:, 0], np.array([PATTERN, PATTERN[::-1]])) > 0.9).all()


@pytest.mark.parametrize(
    ("peer", "X", "targets"), [(CSP(4, log=True), BY_CLASS, y), (SPoC(4, log=True), BY_AGE, AGES)]
)
def test_mnes_csp_and_spoc_are_the_projection_at_steins_loss(peer, X, targets):
    projection = LogDetProjection(4, output="log-variance", alpha=0, beta=1, cv=None)
    found = make_pipeline(CovarianceDescriptor("sample"), projection).fit_transform(X, targets)
    with mne.use_log_level(False):
        expected = peer.fit_transform(X, targets)
    assert_allclose(likeness(projection.filters_, peer.filters_[:4]), 1, atol=1e-9)
    assert_allclose(likeness(projection.patterns_, peer.patterns_[:4]), 1, atol=1e-9)
    assert_allclose(found - found.mean(axis=0), expected - expected.mean(axis=0), atol=1e-7)


def test_log_variances_feed_linear_models():
    reduce = make_pipeline(CovarianceDescriptor(), LogDetProjection(2, output="log-variance"))
    assert (
        cross_val_score(make_pipeline(reduce, LinearDiscriminantAnalysis()), BY_CLASS, y).mean()
        > 0.95
    )
    order = AGES.argsort()
    model = make_pipeline(reduce, RidgeCV()).fit(BY_AGE[order[::2]], AGES[order[::2]])
    assert model.score(BY_AGE[order[1::2]], AGES[order[1::2]]) > 0.8


@pytest.mark.parametrize("descriptor", [CovarianceDescriptor(), logdet.FilterBankCovariance(3)])
@pytest.mark.parametrize(("X", "targets"), [(BY_CLASS, y), (BY_AGE, AGES)])
def test_the_selector_keeps_the_channel_above_the_source(descriptor, X, targets):
    model = make_pipeline(descriptor, ChannelSelector(4))
    selected = model.fit_transform(as_epochs(X), targets)
    kept = model[-1].get_support(indices=True)
    assert "C3" in model.get_feature_names_out()
    assert sorted(model[-1].ranking_) == [1, 1, 1, 1, 2, 3, 4, 5, 6, 7]
    assert_allclose(selected, model[0].transform(X)[..., kept[:, None], kept])


def test_the_selector_on_many_channels():
    X = np.random.default_rng(0).normal(size=(160, 90, 200))
    X[y == 1, 7:90:20] *= 1.5
    selector = ChannelSelector(5).fit(CovarianceDescriptor().fit_transform(X), y)
    assert selector.get_support(indices=True).tolist() == [7, 27, 47, 67, 87]


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([CovarianceDescriptor()], "C3*Cz"),
        ([CovarianceDescriptor(mean="embed"), logdet.RepairSPD(1e-9)], "C3*constant"),
        ([logdet.TimeDelay([2]), CovarianceDescriptor(), logdet.BlockDiagonal(10)], "C3*Cz[t-2]"),
        (
            [logdet.FilterBankCovariance(2), logdet.KeepDomains(logdet.RepairSPD())],
            "block 1: C3*Cz",
        ),
        ([logdet.WindowedCovariance(2), ChannelSelector(3)], "block 1: C3*C3"),
        ([logdet.ERPCovariance(n_filters=None)], "mean(1 C3)*Cz"),
        ([logdet.ERPCovariance(n_filters=2)], "mean(0 xdawn1)*1 xdawn0"),
        ([logdet.TimeCourseCovariance(2)], "C3*cosine1"),
        ([logdet.Envelopes([3]), CovarianceDescriptor()], "peaks3(C3)*Cz"),
        ([logdet.CommonSubspace(3), CovarianceDescriptor()], "component0*component2"),
        ([CovarianceDescriptor(), LogDetProjection(2)], "source0*source1"),
        ([CovarianceDescriptor(), logdet.Recenter()], "C3*Cz"),
    ],
)
@pytest.mark.filterwarnings("ignore:Recenter knows of no domains")
def test_channel_names_reach_the_table_of_tangent_vectors(steps, name):
    with config_context(transform_output="pandas"):
        model = make_pipeline(*steps, logdet.TangentSpace())
        width = model.fit_transform(as_epochs(BY_CLASS), y).shape[1]
    names = model.get_feature_names_out().tolist()
    assert name in names
    assert len(set(names)) == width
