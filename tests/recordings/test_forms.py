"""Forms of input, wrapped models, and other libraries' layouts."""

import os
import re
import subprocess
import sys
import tracemalloc
from importlib import metadata
from pathlib import Path

import mne
import nibabel
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, sosfiltfilt
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import AutoLogDetClassifier, CovarianceDescriptor, group_rows, sliding_windows
from sklearn_logdet.inspection import channel_importance
from tests.recordings.signals import MODELS, louder, rhythms, simple, y
from tests.untidy import R, cov, epochs_of, put


def sorted_by(texts):
    table = pd.DataFrame({"t": texts, "x": [0.0, 1.0]})
    return group_rows(table, ["a", "a"], sort_by="t").blocks[0].ravel().tolist()


@pytest.mark.parametrize(
    ("texts", "form"),
    [
        (["29/1/2024", "15/2/2024"], "%d/%m/%Y"),
        (["28.2.2024", "15.3.2024"], "%d.%m.%Y"),
        (["30-Jan-24", "15-Jan-25"], "%d-%b-%y"),
        (["Q4 2023", "Q1 2024"], "Q%m %Y"),
        (["12.2023", "01.2024"], "%m.%Y"),
        (["Q4_FY23", "Q1_FY24"], "Q%m_FY%y"),
        (["12/23", "01/24"], "%m/%y"),
    ],
)
def test_dates_that_do_not_start_with_the_year_are_refused_and_the_cure_works(texts, form):
    with pytest.raises(ValueError, match="to_datetime"):
        sorted_by(texts)
    assert sorted_by(pd.to_datetime(texts, format=form)) == [0, 1]


@pytest.mark.parametrize(
    "texts",
    [
        ["2023Q4", "2024Q1"],
        ["2024/01/29", "2024/02/15"],
        ["2024-01-29T23:00:00.5Z", "2024-02-15T01:00:00.0Z"],
        ["sub-01_task-rest_run-2", "sub-02_task-rest_run-1"],
        ["S01R02", "S02R01"],
        ["cam1_0002.png", "cam2_0001.png"],
        ["09:59:00", "10:00:00"],
        ["sub-01_run-2", "sub-02_run-1"],
    ],
)
def test_text_that_sorts_as_it_should_is_taken(texts):
    assert sorted_by(texts[::-1]) == [1, 0]


@pytest.mark.parametrize("name", ["seconds", "elapsed", ""])
def test_a_clock_that_restarts_and_a_saved_index_are_no_channels(name):
    kept_rows = np.random.default_rng(0).permutation(5000)[:600]
    clock = kept_rows if name == "" else np.arange(600) % 150 / 50
    columns = {name: clock, "a": R(600), "b": R(600, seed=1), "label": np.arange(600) // 150 % 2}
    with pytest.warns(UserWarning, match=f"column '{name}' looks like a clock"):
        windows = sliding_windows(pl.DataFrame(columns), 50, y="label")
    assert windows.X[0].shape == (50, 2)


@pytest.mark.parametrize("make", MODELS)
def test_univariate_series(make):
    X = rhythms()
    expected = make().fit(X, y).decision_function(X)
    nested = pd.DataFrame({"dim_0": [pd.Series(x[0]) for x in X]})
    for form in (list(X[:, 0]), [pd.Series(x[0]) for x in X], nested, nested["dim_0"]):
        assert_allclose(make().fit(form, y).decision_function(form), expected)
    for form in (X[:, 0], pd.DataFrame(X[:, 0])):
        with pytest.raises(ValueError, match=re.escape("np.asarray(X)[:, None]")):
            make().fit(form, y)
        assert_allclose(make().fit(np.asarray(form)[:, None], y).decision_function(X), expected)


def test_a_table_with_a_series_in_each_cell_has_named_channels():
    nested = pd.DataFrame({k: [pd.Series(x[j]) for x in louder()] for j, k in enumerate("abcdef")})
    descriptor = CovarianceDescriptor().fit(nested)
    assert_allclose(descriptor.transform(nested[list("fedcba")]), descriptor.transform(louder()))
    assert cross_val_score(simple(), nested, y).mean() > 0.9


@pytest.mark.parametrize("make", MODELS)
def test_a_channel_of_nan_counts_as_flat(make):
    found, expected = (
        make().fit(X, y).decision_function(X)
        for X in (put(louder(), (3, 4), fill) for fill in (np.nan, 0))
    )
    assert_allclose(found, expected)


def test_a_channel_that_is_always_nan_is_named_and_the_cure_works():
    X = put(louder(), np.s_[:, 5], np.nan)
    with pytest.raises(ValueError, match=r"only NaN in channel 5.*nan_policy='omit'"):
        simple().fit(X, y)
    model = simple().set_params(covariancedescriptor__nan_policy="omit")
    assert_allclose(
        model.fit(X, y).decision_function(X), simple().fit(X[:, :5], y).decision_function(X[:, :5])
    )


def test_the_cures_of_a_gap_work():
    X = put(louder(), np.s_[3, 1, 50:55], np.nan)
    with pytest.raises(ValueError, match=r"X\[3\].*channel 1.*interpolate.*nan_policy='omit'"):
        AutoLogDetClassifier().fit(X, y)
    own_view = AutoLogDetClassifier([CovarianceDescriptor(nan_policy="omit")])
    assert own_view.fit(X, y).score(louder(1), y) > 0.9
    X[3, 1] = pd.Series(X[3, 1]).interpolate()
    assert AutoLogDetClassifier().fit(X, y).score(louder(1), y) > 0.9


def test_time_frequency_epochs_give_blocks():
    epochs = epochs_of(louder())
    options = {"output": "complex", "n_cycles": 3, "verbose": False}
    tfr = epochs.compute_tfr("morlet", np.array([10.0, 20, 30]), **options)
    expected = CovarianceDescriptor(block_axis=2).fit_transform(tfr.get_data())
    assert_allclose(CovarianceDescriptor().fit_transform(tfr), expected)
    assert simple().fit(tfr[:40], y[:40]).score(tfr[40:], y[40:]) > 0.8
    with pytest.raises(ValueError, match="Pass the Epochs that it was made of"):
        AutoLogDetClassifier().fit(tfr, y)


def test_the_cures_of_a_raw_work():
    raw = mne.io.RawArray(louder()[0], mne.create_info(6, 100, "eeg"), verbose=False)
    with pytest.raises(ValueError, match=r"\[X.get_data\(\)\].*sliding_windows"):
        CovarianceDescriptor().fit(raw)
    cures = [raw.get_data()], sliding_windows(raw, 200).X
    assert_allclose(*map(CovarianceDescriptor().fit_transform, cures))


@pytest.mark.parametrize(
    "wrap",
    [
        CalibratedClassifierCV,
        FrozenEstimator,
        lambda model: CalibratedClassifierCV(FrozenEstimator(model)),
        lambda model: logdet.TransferClassifier(
            make_pipeline(model[0], logdet.Recenter(), model[1])
        ),
    ],
)
def test_importances_of_wrapped_models_are_by_channel(wrap):
    X = R(60, 40, 4) * np.where(y[:, None, None], [1, 1, 3, 1], 1)
    model = make_pipeline(CovarianceDescriptor(rowvar=False), logdet.LogDetSVC()).fit(X, y)
    found = channel_importance(wrap(model).fit(X, y), X, y, random_state=0).importances_mean
    assert (found.shape, found.argmax()) == ((4,), 2)


def test_the_manual_reads_and_writes_the_tensors_of_ants(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "dti.md").read_text("utf-8")
    assert re.search(r'\| ANTs \|.*\| `"voxel"` \|', page)
    (snippet,) = re.findall(r"```python\n([^`]*set_intent[^`]*)```", page)
    tensors, affine = cov(R(4, 4, 4, 3, 9)), np.diag([2.0, 2, 2, 1])
    names = {"smoothed": tensors, "image": nibabel.Nifti1Image(tensors, affine), "nibabel": nibabel}
    monkeypatch.chdir(tmp_path)
    exec(snippet, {**vars(logdet), **names})
    (image,) = map(nibabel.load, tmp_path.iterdir())
    assert (image.shape, image.header["intent_code"]) == ((4, 4, 4, 1, 6), 1005)
    assert_allclose(image.get_fdata()[..., 0, 1], tensors[..., 1, 0], rtol=1e-6)


def test_nifti_of_five_axes_under_a_mask():
    tensors, mask = cov(R(4, 4, 4, 3, 9)), R(4, 4, 4) > 0
    stored = logdet.components_from_tensors(tensors, order="nifti")[:, :, :, None]
    assert_allclose(logdet.tensors_from_components(stored[mask], order="nifti"), tensors[mask])


@pytest.mark.parametrize("name", logdet.moabb_pipelines())
def test_moabbs_filter_banks(name):
    filters = [butter(4, band, "band", fs=100, output="sos") for band in ((8, 12), (18, 22))]
    X, queries = (np.stack([sosfiltfilt(sos, rhythms(k)) for sos in filters], -1) for k in (0, 1))
    assert logdet.moabb_pipelines()[name].fit(X, y).score(queries, y) > 0.95
    model = logdet.moabb_pipelines()[name][-1]
    model.fit(X, y, X_target_unlabeled=queries, X_target_labeled=X[:8] * 2, y_target_labeled=y[:8])
    assert model.score(queries, y) > 0.95


def test_the_least_threadpoolctl_sees_numpys_blas():
    (least,) = (one for one in metadata.requires("sklearn_logdet") if "threadpoolctl" in one)
    assert tuple(map(int, least.split(">=")[1].split("."))) >= (3, 5)


FORK_WHILE_PREDICTING = """
import os, signal, threading
from unittest import mock
import sklearn_logdet as logdet
from sklearn_logdet.datasets import make_spd_classes
X, y = make_spd_classes(30, random_state=0)
model, transform = logdet.LogDetClassifierCV().fit(X, y), logdet.TangentSpace.transform
is_inside, may_leave = threading.Event(), threading.Event()

def waiting(self, X):
    if threading.current_thread() is not threading.main_thread():
        is_inside.set()
        may_leave.wait()
    return transform(self, X)

with mock.patch.object(logdet.TangentSpace, "transform", waiting):
    threading.Thread(target=model.predict, args=[X]).start()
    is_inside.wait()
    if not os.fork():
        signal.alarm(20)
        model.predict(X)
        os._exit(0)
    print(os.wait()[1])
    may_leave.set()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_child_that_is_forked_while_a_thread_predicts_does_not_hang():
    assert subprocess.check_output([sys.executable, "-c", FORK_WHILE_PREDICTING]).strip() == b"0"


def test_thousands_of_domains_take_little_memory():
    X, domains = cov(R(9000, 4, 20)), np.arange(9000) // 6
    tracemalloc.start()
    logdet.Recenter().fit(X, domains=domains)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
