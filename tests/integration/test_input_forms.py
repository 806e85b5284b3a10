"""Data as people hold it gives the clean result, or an error that names the cause."""

import datetime

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.estimation import Covariances, Shrinkage
from scipy import sparse
from scipy.signal import detrend
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_logdet as logdet
from sklearn_logdet import (
    CovarianceDescriptor,
    ERPCovariance,
    KeepDomains,
    LogDetSVC,
    Recenter,
    TimeDelay,
    WithDomains,
    group_rows,
)
from sklearn_logdet.datasets import make_spd_classes, make_tensor_field
from sklearn_logdet.plotting import EmbeddingDisplay
from tests.untidy import NAMES, C, E, G, R, epochs_of, put, y

DAYS = WithDomains(np.concatenate([E, G @ E]), np.repeat([1, 2], 40))
FOREIGN = {
    "detrend": ([], FunctionTransformer(detrend), [CovarianceDescriptor()]),
    "slicing": ([], FunctionTransformer(lambda X: X[:, :, 5:]), [CovarianceDescriptor()]),
    "arithmetic": ([], FunctionTransformer(lambda X: X * 2), [CovarianceDescriptor()]),
    "method": ([], FunctionTransformer(lambda X: X.astype("f4")), [CovarianceDescriptor()]),
    "Covariances": ([], Covariances(), []),
    "Shrinkage": ([CovarianceDescriptor()], Shrinkage(), []),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_another_librarys_step_keeps_the_domains_or_says_how(name):
    before, step, after = FOREIGN[name]
    with pytest.raises((TypeError, AttributeError), match="KeepDomains"):
        clone(make_pipeline(*before, step, *after, Recenter(), LogDetSVC())).fit(DAYS[:40], y)
    model = make_pipeline(*before, KeepDomains(step), *after, Recenter(), LogDetSVC())
    assert clone(model).fit(DAYS[:40], y).score(DAYS[40:], y) >= 0.9


@pytest.mark.parametrize(
    "steps",
    [
        [logdet.KroneckerDescriptor()],
        [logdet.RegionCovariance()],
        [logdet.GaussianDescriptor()],
        [logdet.CommonSubspace(), TimeDelay(), ERPCovariance()],
        [
            CovarianceDescriptor(),
            logdet.BlockDiagonal(3),
            logdet.RepairSPD(1e-9),
            logdet.LogDetProjection(2),
        ],
    ],
    ids=repr,
)
def test_our_steps_keep_the_domains(steps):
    chain, X = clone(make_pipeline(*steps)), WithDomains(DAYS.X[:, :, :12], DAYS.domains)
    assert_array_equal(chain.fit_transform(X, np.tile(y, 2)).domains, X.domains)
    assert_array_equal(chain.transform(X[35:45]).domains, X.domains[35:45])


def test_the_search_takes_gaussians_with_domains():
    model, grid = make_pipeline(logdet.GaussianDescriptor(), LogDetSVC()), {"logdetsvc__C": [1, 9]}
    ours, theirs = (
        search(model, grid, cv=2, error_score="raise").fit(DAYS, np.tile(y, 2)).cv_results_
        for search in (logdet.LogDetSearchCV, GridSearchCV)
    )
    assert_array_equal(ours["mean_test_score"], theirs["mean_test_score"])


@pytest.mark.parametrize(
    ("known", "asked"),
    [(1, "1"), ("01", 1), (1.0, "1"), ("s1", b"s1"), (datetime.date(2020, 1, 2), "2020-01-02")],
)
def test_a_domain_of_another_type_is_named(known, asked):
    fitted = Recenter().fit(C, domains=[known] * 40)
    for method in (fitted.transform, fitted.partial_fit):
        with pytest.raises(ValueError, match="another type") as error:
            method(C, domains=[asked] * 40)
        assert f"{asked!r} looks like the domain {known!r}" in str(error.value)
    assert_allclose(fitted.transform(C, domains=["new"] * 40), Recenter().fit_transform(C))


@pytest.mark.parametrize(
    ("steps", "later", "message"),
    [
        ([TimeDelay()], epochs_of(E, sfreq=256), "256 Hz, but at 100 Hz"),
        ([logdet.CommonSubspace(), TimeDelay()], epochs_of(E, sfreq=256), "256 Hz, but at 100 Hz"),
        ([ERPCovariance()], epochs_of(E, sfreq=256), "256 Hz, but at 100 Hz"),
        ([ERPCovariance()], epochs_of(E, tmin=-0.2), "tmin=-0.2 s, but at tmin=0 s"),
        ([TimeDelay(), ERPCovariance()], epochs_of(E, tmin=-0.2), "tmin=-0.2 s"),
        ([TimeDelay()], [epochs_of(E), epochs_of(E, sfreq=256)], "256 Hz"),
        (
            [CovarianceDescriptor()],
            epochs_of(E).filter(8, 13, method="iir", verbose=False),
            "8-13 Hz",
        ),
    ],
)
def test_epochs_that_differ_in_what_a_step_depends_on(steps, later, message):
    fitted = clone(make_pipeline(*steps)).fit(epochs_of(E), y)
    with pytest.raises(ValueError, match=message):
        fitted.transform(later)


def test_epochs_may_differ_in_what_no_step_depends_on():
    fitted = make_pipeline(logdet.CommonSubspace(), CovarianceDescriptor()).fit(epochs_of(E))
    assert_array_equal(fitted.transform(epochs_of(E, sfreq=256, tmin=1)), fitted.transform(E))


@pytest.mark.parametrize("kind", [CovarianceDescriptor, logdet.GaussianDescriptor, TimeDelay])
def test_time_in_rows_is_pointed_out(kind):
    in_rows = [(G @ trial).T for trial in E]
    for X in (in_rows, np.array(in_rows)):
        with pytest.warns(UserWarning, match="100 channels of only 6 time samples.*rowvar=False"):
            kind().fit(X)
    assert kind(rowvar=True).fit(in_rows).n_features_in_ == 100
    assert kind(rowvar=False).fit(in_rows).n_features_in_ == 6


@pytest.mark.parametrize("unit", [1, 1e-6, 1e3])
def test_the_background_of_a_dipy_fit_is_dropped(unit):
    tensors, truth = make_tensor_field((10, 10, 2), noise=0.02, random_state=0)
    directions = R(20, 3) / np.linalg.norm(R(20, 3), axis=1, keepdims=True)
    table = gradient_table(np.append(0, [1000] * 20), bvecs=np.vstack([[0, 0, 0], directions]))
    decay = np.einsum("gi,...ij,gj->...g", table.bvecs, tensors, table.bvecs) * table.bvals
    fitted = TensorModel(table).fit(100 * np.exp(-decay) * (truth > 0)[..., None]).quadratic_form
    assert fitted[truth == 0].any()
    assert_array_equal(logdet.volume_to_samples(unit * fitted)[1], truth > 0)


STAGES = ["start", "middle", "end"]


@pytest.mark.parametrize(
    ("table", "sort_by"),
    [
        (pd.DataFrame({"t": pd.Categorical(STAGES, STAGES, ordered=True)}), "t"),
        (pl.DataFrame({"t": pl.Series(STAGES, dtype=pl.Enum(STAGES))}), "t"),
        (pd.DataFrame({"day": [1, 1, 2], "hour": [9, 10, 8]}), ["day", "hour"]),
        (pl.DataFrame({"day": [1, 1, 2], "hour": [9, 10, 8]}), ["day", "hour"]),
        (pd.DataFrame({"t": ["09:59:58", "10:00:00", "10:00:02"]}), "t"),
        (pd.DataFrame({"t": pd.date_range("2020", periods=3, tz="UTC").astype(str)}), "t"),
        (pd.DataFrame({"t": ["s01_f0030.png", "s01_f0031.png", "s02_f0001.png"]}), "t"),
        (pd.DataFrame({"t": ["2020/12/31", "2021/01/01", "2021/02/01"]}), "t"),
        (pd.DataFrame({"t": ["2020-12-31", "2021-01-01", "2021-02-01"]}), "t"),
        (pd.DataFrame({"t": pd.to_timedelta(["9:59:58", "10:00:00", "10:00:02"])}), "t"),
    ],
)
def test_rows_take_the_order_of_the_tables_library(table, sort_by):
    if isinstance(table, pl.DataFrame):
        shuffled = table.with_columns(x=pl.Series([0, 1, 2]))[[2, 0, 1]]
    else:
        shuffled = table.assign(x=[0, 1, 2]).iloc[[2, 0, 1]]
    for key in (sort_by, shuffled[sort_by]):
        assert group_rows(shuffled, ["a"] * 3, sort_by=key).blocks[0].tolist() == [[0], [1], [2]]


@pytest.mark.parametrize(
    "times",
    [
        ["9:59:58", "10:00:00"],
        ["31/12/2020", "01/01/2021"],
        ["t9", "t10"],
        STAGES[:2],
        ["-2", "-1"],
    ],
)
def test_text_of_doubtful_order_is_refused(times):
    with pytest.raises(ValueError, match=f"sort_by='t' holds text such as '{times[0]}'"):
        group_rows(pd.DataFrame({"t": times, "x": [0, 1]}), [0, 0], sort_by="t")


TRIAL = np.repeat(np.arange(40), 100)
TABLE = pd.DataFrame(E.mT.reshape(-1, 6), columns=NAMES).assign(trial=TRIAL, label=y[TRIAL])
PAIRS = pd.MultiIndex.from_tuples([("eeg" if c in NAMES else "meta", c) for c in TABLE])
TABLES = {
    "integer names": (TABLE.set_axis(range(8), axis=1), 6, 7),
    "integer names, as values": (TABLE.set_axis(range(8), axis=1), TABLE["trial"], TABLE["label"]),
    "tuple names": (TABLE.set_axis(PAIRS, axis=1), ("meta", "trial"), ("meta", "label")),
    "lazy": (pl.DataFrame(TABLE.to_dict("list")).lazy(), "trial", "label"),
    "ids in the index": (TABLE.set_index("trial"), "trial", "label"),
    "levels of the index": (TABLE.set_index(["label", "trial"]), ["label", "trial"], "label"),
    "the index itself": (t := TABLE.set_index(["trial", "label"]), t.index, "label"),
}


@pytest.mark.parametrize("name", TABLES)
def test_other_tables(name):
    table, groups, label = TABLES[name]
    grouped = group_rows(table, groups, label)
    assert_array_equal(np.stack(grouped.blocks), E.mT)
    assert_array_equal(grouped.y, y)
    descriptor, expected = ERPCovariance().fit(table, label, groups), ERPCovariance().fit(E, y)
    assert_allclose(descriptor.transform(table, groups), expected.transform(E), atol=1e-12)


@pytest.mark.parametrize(
    "note", [pd.array([pd.NA] * 4000, "Int64"), [pd.NA] * 4000, ["a", pd.NA] * 2000]
)
def test_a_missing_value_in_an_unused_column(note):
    table = TABLE.assign(note=note)
    grouped = group_rows(table, table["trial"], table["label"], features=NAMES)
    assert_array_equal(np.stack(grouped.blocks), E.mT)


@pytest.mark.parametrize(
    "clock",
    [
        1_700_000_000_000 + np.cumsum(3 + (R(4000) > 0)),
        np.arange(4000) % 100,
        np.round(np.arange(4000) / 128, 3),
        1.7e9 + 0.01 * np.arange(4000) + 1e-4 * R(4000),
    ],
    ids=["unix time", "counter", "rounded seconds", "jitter"],
)
def test_a_clock_never_becomes_a_channel(clock):
    table = TABLE.assign(ts=clock)
    for rows in (table, table.sample(frac=1, random_state=0)):
        with pytest.warns(UserWarning, match="'ts' looks like a clock"):
            assert group_rows(rows, "trial", "label").feature_names == tuple(NAMES)
    assert group_rows(table, "trial", features=["Cz", "ts"]).feature_names == ("Cz", "ts")
    with pytest.raises(ValueError, match="'ts' looks like a clock"):
        CovarianceDescriptor().fit([part[[*NAMES, "ts"]] for _, part in table.groupby("trial")])


def test_sensors_are_not_taken_for_clocks():
    table = TABLE.assign(
        index=R(4000), hertz=np.round(2.4e9 + 1e6 * R(4000)), walk=R(4000).cumsum()
    )
    assert group_rows(table, "trial", "label").features == [*NAMES, "index", "hertz", "walk"]


def test_a_short_group_is_named_by_its_id_and_can_be_left_out():
    table = TABLE.assign(trial=[f"t{k}" for k in TRIAL]).drop(range(3101, 3200))
    model, grouped = (
        make_pipeline(CovarianceDescriptor(), LogDetSVC()),
        group_rows(table, "trial", "label"),
    )
    with pytest.raises(ValueError, match=r"Group 't31' has 1 .*min_rows=2") as error:
        cross_val_score(model, grouped.blocks, grouped.y, error_score="raise", n_jobs=2)
    assert "rowvar" not in str(error.value)
    grouped = group_rows(table, "trial", "label", min_rows=2)
    assert_array_equal(grouped.y, np.delete(y, 31))
    assert cross_val_score(model, grouped.blocks, grouped.y).mean() == 1


CORRELATIONS = CovarianceDescriptor(normalize="correlation").fit_transform(G @ E)
DIAGONAL = np.s_[:, range(6), range(6)]


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (put(CORRELATIONS, DIAGONAL, 0), "diagonal is zero.*1 back"),
        (put(CORRELATIONS, DIAGONAL, np.inf), "Only its diagonal.*Fisher"),
        (C - C.mean(axis=0), "tangent connectomes"),
        (C.reshape(40, 36), r"flattened.*reshape\(-1, 6, 6\)"),
        (C[:36].reshape(36, 36), r"flattened.*reshape\(-1, 6, 6\)"),
        (C[:, *np.triu_indices(6)], "triangle of a matrix"),
        ([*C[:39], C[39, 1:, 1:]], r"X\[39\].*different sizes"),
        (epochs_of(E), "MNE.*CovarianceDescriptor"),
    ],
)
@pytest.mark.parametrize("call", [logdet.pairwise_divergences, logdet.TangentSpace().fit])
def test_the_cure_fits_the_cause(call, X, cause):
    with pytest.raises(ValueError, match=cause) as error:
        call(X)
    assert "tensor" not in str(error.value)


def test_empty_epochs_are_named():
    with mne.use_log_level("error"):
        empty = epochs_of(E).drop(range(40))
    with pytest.raises(ValueError, match=r"Epochs are empty.*drop_log"):
        CovarianceDescriptor().fit(empty)


@pytest.mark.parametrize(
    "model",
    [
        LogDetSVC(),
        logdet.LogDetSVR(),
        logdet.LogDetKNeighborsRegressor(weights="distance"),
        logdet.LogDetKernel(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("point", [{}, {"alpha": 1, "beta": 0}], ids=str)
def test_squared_distances_as_precomputed_equal_the_direct_estimator(model, point):
    X, labels = make_spd_classes(250, n_channels=9, separation=0.3, random_state=0)
    last = clone(model).set_params(divergence="precomputed")
    chain = make_pipeline(logdet.LogDetDistance(**point, squared=True), last)
    method = next(m for m in ("decision_function", "predict", "transform") if hasattr(model, m))
    direct, chained = (
        getattr(one.fit(X[:200], labels[:200]), method)(X[200:])
        for one in (clone(model).set_params(**point), chain)
    )
    assert_allclose(chained, direct, atol=1e-9)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_tables_as_the_output_of_transformers(output):
    models = [
        logdet.LogDetClassifierCV(),
        logdet.LogDetSearchCV(LogDetSVC(), {"C": [1]}),
        logdet.LogDetKMeans(2, random_state=0),
        logdet.LogDetSpectralClustering(2, random_state=0),
    ]
    for model in (make_pipeline(CovarianceDescriptor(), last) for last in models):
        expected = clone(model).fit(E, y).predict(E)
        with config_context(transform_output=output):
            assert_array_equal(model.fit(E, y).predict(E), expected)
    with config_context(transform_output=output):
        EmbeddingDisplay.from_estimator(model, E, y)
        plt.close("all")
        for step in (logdet.LogDetKernel(), logdet.LogDetNystroem(), logdet.TangentSpace()):
            assert type(step.fit_transform(C, y)).__module__.startswith(output)


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="new in scikit-learn 1.9")
@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_the_sparse_interface(interface):
    neighbours = logdet.LogDetNearestNeighbors().fit(C)
    with config_context(sparse_interface=interface):
        clusters = logdet.LogDetSpectralClustering(2, affinity="nearest_neighbors").fit(C)
        graphs = neighbours.kneighbors_graph(), neighbours.radius_neighbors_graph()
    assert all(
        isinstance(g, getattr(sparse, interface)) for g in (*graphs, clusters.affinity_matrix_)
    )


@pytest.mark.parametrize(
    ("model", "settings", "X"),
    [
        (logdet.LogDetSpectralClustering(2), {"affinity": "nearest_neighbors"}, C),
        (LogDetSVC(), {"divergence": "precomputed"}, logdet.pairwise_divergences(C)),
        (logdet.LogDetSearchCV(LogDetSVC(), {"C": [1]}), {"refit": False}, C),
        (Recenter(), {}, WithDomains(C, y)),
    ],
    ids=["clustering", "SVC", "search", "Recenter"],
)
def test_no_state_of_an_earlier_fit_survives(model, settings, X):
    again = clone(model).fit(C, y).set_params(**settings).fit(X, y)
    assert vars(again).keys() == vars(clone(again).fit(X, y)).keys()


def test_a_refit_forgets_which_columns_were_no_channels():
    descriptor = CovarianceDescriptor().fit(
        TABLE.assign(extra=y[TRIAL]).drop(columns="label"), "extra", "trial"
    )
    table = TABLE.drop(columns="label").rename(columns={"Cz": "extra"})
    assert descriptor.fit(E).transform(table, "trial").shape == (40, 6, 6)
