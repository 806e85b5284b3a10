"""Windows keep the facts of their recording, and are checked as Epochs are."""

import pickle

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import AutoLogDetClassifier, CovarianceDescriptor, WithDomains, sliding_windows
from sklearn_logdet.inspection import channel_importance
from tests.recordings.signals import MODELS, louder, raw_of, rhythms, simple, y
from tests.untidy import NAMES, R

SWAPPED = ["Cz", "C3", *NAMES[2:]]
WAYS = {
    "as they come": lambda X: X,
    "indexed": lambda X: X[np.arange(len(X))],
    "listed": list,
    "split": lambda X: np.concatenate(train_test_split(X, shuffle=False)),
    "stacked": lambda X: np.stack(list(X)),
    "one at a time": lambda X: np.concatenate([window[None] for window in X]),
    "taken": lambda X: np.take(X, np.arange(len(X)), axis=0),
    "pickled": lambda X: pickle.loads(pickle.dumps(X)),
    "copied": lambda X: X.copy(),
    "cleaned": lambda X: [np.nan_to_num(window) for window in X],
    "thinned": lambda X: np.delete(np.concatenate([X, X[:1]]), -1, axis=0),
    "buffered": lambda X: [np.hstack([window[:, :50], window[:, 50:]]) for window in X],
    "scaled": lambda X: 1.0 * X,
    "cropped": lambda X: [window[:, :200] for window in X],
}


def windows(raw):
    return sliding_windows(raw, 200).X


def averaged(raw, projection=True):
    return raw.set_eeg_reference(projection=projection, verbose=False)


def epochs_from(raw):
    return mne.make_fixed_length_epochs(raw, 2, preload=True, verbose=False)


@pytest.mark.parametrize("is_even", [True, False])
@pytest.mark.parametrize("way", WAYS)
def test_swapped_channels_are_put_in_order(way, is_even):
    descriptor, raw = CovarianceDescriptor().fit(windows(raw_of(louder()))), raw_of(louder(1))
    if not is_even:
        raw.annotations.append(4, 2, "BAD_blink")
    expected = descriptor.transform(windows(raw))
    swapped = WAYS[way](windows(raw.reorder_channels(SWAPPED)))
    assert_allclose(descriptor.transform(swapped), expected)


def test_windows_of_several_recordings_can_be_joined():
    first, second = raw_of(louder()), raw_of(louder(1)).reorder_channels(SWAPPED)
    expected = CovarianceDescriptor().fit_transform(np.vstack([louder(), louder(1)]))
    joined = np.concatenate([windows(first), windows(second)])
    assert_allclose(CovarianceDescriptor().fit_transform(joined), expected)
    second.annotations.append(2, 2, "BAD_blink")
    joined = np.concatenate([windows(first), windows(second)])
    assert_allclose(CovarianceDescriptor().fit_transform(joined), np.delete(expected, 61, axis=0))


def test_importances_go_by_the_names_of_the_channels():
    model = simple().fit(windows(raw_of(louder())), y)
    plain, swapped = (
        channel_importance(model, windows(raw_of(louder(1)).pick(names)), y, random_state=0)
        for names in (NAMES, SWAPPED)
    )
    assert swapped.channel_names == NAMES
    assert_allclose(swapped.importances, plain.importances)


@pytest.mark.filterwarnings("ignore:Only 6 head digitization", "ignore:Estimated head radius")
@pytest.mark.parametrize("make", MODELS)
def test_another_bad_channel_is_named_and_both_cures_work(make):
    first, second = raw_of(louder()), raw_of(louder(1))
    first.info["bads"], second.info["bads"] = ["P4"], ["Pz"]
    model = make().fit(windows(first), y)
    with pytest.raises(ValueError, match=r"\['Pz'\] are missing or marked bad.*interpolate_bads"):
        model.predict(windows(second))
    mended = second.copy().interpolate_bads(origin=(0, 0, 0), verbose=False)
    assert len(model.predict(windows(mended))) == 60
    assert model.score(windows(raw_of(louder(1))), y) > 0.85  # A further channel is left out.
    first.info["bads"] = second.info["bads"] = ["P4", "Pz"]
    assert make().fit(windows(first), y).score(windows(second), y) > 0.8


def test_another_rate_is_refused_and_resampling_cures_it():
    model = AutoLogDetClassifier().fit(windows(raw_of(rhythms())), y)
    faster = raw_of(rhythms(1)).resample(250, verbose=False)
    with pytest.raises(ValueError, match=r"250 Hz, but at 100 Hz.*raw.resample\(100\)"):
        model.predict(sliding_windows(faster, 500).X)
    assert model.score(windows(faster.resample(100, verbose=False)), y) == 1


def test_another_filter_is_refused():
    model = simple().fit(windows(raw_of(louder()).filter(8, 30, verbose=False)), y)
    with pytest.raises(ValueError, match="filtered to 0-50 Hz, but to 8-30 Hz"):
        model.predict(windows(raw_of(louder(1))))
    assert len(model.predict(np.array(list(windows(raw_of(louder(1))))))) == 60
    model = simple().fit(windows(raw_of(louder()).filter(1, None, verbose=False)), y)
    with pytest.raises(ValueError, match="filtered to 0-50 Hz, but to 1-50 Hz"):
        model.predict(windows(raw_of(louder(1))))


def test_a_pending_projector_is_applied_as_in_epochs():
    raw = averaged(raw_of(louder()))
    assert_allclose(np.asarray(windows(raw)), epochs_from(raw).get_data(), atol=1e-12)
    assert not raw.info["projs"][0]["active"]
    model = simple().fit(epochs_from(raw), y)
    for projection in (True, False):
        assert model.score(windows(averaged(raw_of(louder(1)), projection)), y) > 0.9


@pytest.mark.parametrize("cut", [windows, epochs_from])
def test_other_projectors_are_refused_and_the_cures_work(cut):
    def with_projector(raw, seed):
        data = {"col_names": NAMES, "row_names": None, "nrow": 1, "ncol": 6}
        vector = R(1, 6, seed=seed) / np.linalg.norm(R(1, 6, seed=seed))
        projector = mne.Projection(data={**data, "data": vector}, desc="blink")
        return raw.add_proj(projector, verbose=False)

    for prepare in (averaged, lambda raw: averaged(raw, False), lambda raw: with_projector(raw, 0)):
        model = simple().fit(cut(prepare(raw_of(louder()))), y)
        for other in (raw_of(louder(1)), with_projector(raw_of(louder(1)), 1)):
            with pytest.raises(ValueError, match="other projectors"):
                model.predict(cut(other))
        assert model.score(cut(prepare(raw_of(louder(1))).reorder_channels(SWAPPED)), y) > 0.8
    known, new = (WithDomains(cut(with_projector(raw_of(louder(k)), k)), [k] * 60) for k in (0, 1))
    aligned = make_pipeline(CovarianceDescriptor(), logdet.Recenter(), logdet.LogDetSVC())
    assert aligned.fit(known, y).score(new, y) > 0.7


def test_an_average_over_other_channels_is_another_reference():
    first = raw_of(louder())
    first.info["bads"] = ["P4"]
    model = simple().fit(windows(averaged(first)), y)
    with pytest.raises(ValueError, match=r"out of 6 good channels.*out of 5 good"):
        model.predict(windows(averaged(raw_of(louder(1)))))


def test_another_reference_is_refused():
    def referenced(seed, channels):
        raw = raw_of(louder(seed))
        return windows(raw.set_eeg_reference(channels, verbose=False) if channels else raw)

    references = [None, ["Cz"], ["Pz"], ["C3", "C4"], ["P3", "P4"], "average"]
    for known in references:
        model = simple().fit(referenced(0, known), y)
        assert model.score(referenced(1, known), y) > 0.7
        for other in (one for one in references if one != known):
            with pytest.raises(ValueError, match="another reference"):
                model.predict(referenced(1, other))


def test_epochs_that_have_not_applied_their_projector_are_named_and_the_cure_works():
    model = simple().fit(windows(averaged(raw_of(louder()))), y)
    raw = averaged(raw_of(louder(1)))
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True, proj=False, verbose=False)
    with pytest.raises(ValueError, match="apply_proj"):
        model.predict(epochs)
    assert model.score(epochs.apply_proj(verbose=False), y) > 0.9


def test_a_misspelt_description_is_named():
    raw = annotated((0, 4, "move"), (4, 4, "idle"))
    with pytest.warns(UserWarning, match="no annotation 'idel'. Did you mean 'idle'"):
        sliding_windows(raw, 200, y="annotations", descriptions=["move", "idel"])


def annotated(*notes):
    return raw_of(louder()).set_annotations(mne.Annotations(*zip(*notes, strict=True)))


@pytest.mark.parametrize("note", [(29, 31, "lights"), (0, 60, "run1")])
def test_overlapping_annotations_are_named_and_can_be_chosen(note):
    raw = annotated((0, 30, "N1"), (30, 30, "N2"), note)
    with pytest.raises(ValueError, match=f"'N1' and '{note[2]}' overlap.*descriptions="):
        sliding_windows(raw, 100, y="annotations")
    found = sliding_windows(raw, 100, y="annotations", descriptions=["N1", "N2", "N3"])
    assert list(found.y) == ["N1"] * 30 + ["N2"] * 30


def test_markers_split_no_trial():
    raw = annotated((0, 4, "left"), (1.5, 0.01, "beep"), (2.5, 0, "blink"))
    assert list(sliding_windows(raw, 400, y="annotations").y) == ["left"]


def test_annotations_without_duration_are_named_and_the_cure_works():
    raw = annotated((0, 0, "left"), (4, 0, "right"))
    with pytest.raises(ValueError, match=r"\['left', 'right'\] have no duration.*set_durations"):
        sliding_windows(raw, 200, y="annotations")
    raw.annotations.set_durations(2)
    assert list(sliding_windows(raw, 200, y="annotations").y) == ["left", "right"]
    with pytest.raises(ValueError, match=r"none of the descriptions \['T1'\], only \['left'"):
        sliding_windows(raw, 200, y="annotations", descriptions=["T1"])


def test_a_joint_of_recordings_loses_no_window_and_lies_in_none():
    raw = mne.concatenate_raws([raw_of(louder(k)) for k in range(2)], verbose=False)
    assert_array_equal(np.asarray(windows(raw)), epochs_from(raw).get_data())
    starts = sliding_windows(raw, 700).starts
    assert not ((starts < 12_000) & (starts + 700 > 12_000)).any()


def overlapping(form, n_stretches, seed):
    """Shuffled windows of noise, whose labels say nothing."""
    noise, labels = R(4, 10_000, seed=seed), np.arange(10_000) * n_stretches // 10_000 % 2
    if form == "epochs":
        raw = mne.io.RawArray(noise, mne.create_info(4, 100, "eeg"), verbose=False)
        X = mne.make_fixed_length_epochs(raw, 2.5, overlap=2.25, preload=True, verbose=False)
        labels = labels[X.events[:, 0] + 125]
    else:
        found = sliding_windows(
            pd.DataFrame(noise.T) if form == "table" else noise, 250, 25, y=labels
        )
        X, labels = found.X, found.y
    X, _, labels, _ = train_test_split(X, labels, test_size=0.05, random_state=0)
    return X, labels


@pytest.mark.parametrize(
    ("form", "n_stretches"), [("array", 20), ("array", 2), ("table", 20), ("epochs", 20)]
)
@pytest.mark.parametrize(
    "steps",
    [
        [AutoLogDetClassifier()],
        [
            logdet.TimeDelay(),
            CovarianceDescriptor(),
            logdet.Recenter(),
            logdet.LogDetClassifierCV(),
        ],
        [logdet.TimeDelay(), CovarianceDescriptor(), logdet.LogDetSVC(probability=True)],
        [logdet.GaussianDescriptor(), logdet.LogDetClassifierCV()],
    ],
    ids=["auto", "on matrices", "SVC", "on Gaussians"],
)
@pytest.mark.filterwarnings("ignore:Recenter knows of no domains")
def test_overlapping_windows_do_not_flatter_the_inner_folds(steps, form, n_stretches):
    models = (make_pipeline(*steps).fit(*overlapping(form, n_stretches, seed)) for seed in range(4))
    confidences = [model.predict_proba(R(200, 4, 250, seed=9)).max(axis=1) for model in models]
    assert np.mean(confidences) < 0.6


@pytest.mark.parametrize("cv", [None, 5, np.int64(5)], ids=["default", "int", "NumPy's int"])
def test_overlapping_windows_do_not_flatter_a_search(cv):
    model = make_pipeline(CovarianceDescriptor(), logdet.LogDetSVC())
    search = logdet.LogDetSearchCV(model, {"logdetsvc__relative_gamma": [3]}, cv=cv)
    assert search.fit(*overlapping("array", 20, seed=1)).best_score_ < 0.7


def test_overlapping_windows_do_not_flatter_a_regressor():
    found = sliding_windows(R(4, 10_000), 250, 25)
    drift, order = np.sin(found.starts / 300), np.random.default_rng(0).permutation(len(found.X))
    model = logdet.AutoLogDetRegressor().fit(found.X[order], drift[order])
    assert model.cv_results_["r2"].max() < 0.2
