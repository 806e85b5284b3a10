"""The real classification tasks, with their protocols.

The recordings are not part of the project. They are read from ``../shared/data``, or from the
folder that SKLEARN_LOGDET_DATA names; docs/accuracy.md gives their sources.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import butter, sosfiltfilt
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold

from sklearn_logdet import datasets

DATA = Path(os.environ.get("SKLEARN_LOGDET_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Problem(NamedTuple):
    """One subject's data. `kind` is "signals", "evoked" or "tensors"."""

    X: object
    y: np.ndarray
    splits: list
    kind: str = "signals"
    groups: np.ndarray | None = None


def load(name):
    with np.load(DATA / f"{name}.npz") as arrays:
        data = dict(arrays)
    if "scale" in data:
        data["X"] = data["X"] * data["scale"].astype(float)
    return data


def _problem(X, y, groups=None, kind="signals"):
    splitter = (
        StratifiedKFold(5, shuffle=True, random_state=0) if groups is None else LeaveOneGroupOut()
    )
    return Problem(
        X,
        y,
        list(splitter.split(y, y) if groups is None else splitter.split(y, y, groups)),
        kind,
        groups,
    )


def _by_subject(data, y, chosen, by_run, kind="signals"):
    rows = [chosen & (data["subject"] == subject) for subject in np.unique(data["subject"])]
    return [_problem(data["X"][r], y[r], data["run"][r] if by_run else None, kind) for r in rows]


def left_right(by_run=False):
    data = load("eeg_motor_imagery")
    return _by_subject(data, data["y"], data["y"] != "rest", by_run)


def rest_imagery(by_run=False):
    data = load("eeg_motor_imagery")
    return _by_subject(data, data["y"] == "rest", True, by_run)


def ssvep_bands():
    data = load("eeg_ssvep")
    filters = [
        butter(4, (f - 1, f + 1), "band", fs=float(data["sfreq"]), output="sos")
        for f in (13, 17, 21)
    ]
    data["X"] = np.concatenate([sosfiltfilt(sos, data["X"]) for sos in filters], axis=1)[:, :, 128:]
    return data


def ssvep(by_run=False):
    data = ssvep_bands()
    return _by_subject(data, data["y"], True, by_run)


def p300(by_run=False):
    data = load("eeg_p300")
    return _by_subject(data, data["y"], data["balanced"], by_run, "evoked")


def brain():
    data = load("dti_brain")
    data["tensor"] = data["tensor"][..., [[0, 1, 3], [1, 2, 4], [3, 4, 5]]].astype(float)
    return data


def dti():
    data = brain()
    chosen = data["benchmark"].astype(bool)
    return [
        _problem(
            data["tensor"][chosen],
            data["labels"][chosen],
            np.nonzero(chosen)[1] // 6 % 5,
            "tensors",
        )
    ]


def vowels():
    data = datasets.load_japanese_vowels()
    signals = [np.asarray(block, dtype=float).T for block in data.blocks]
    return [Problem(signals, data.y, [(np.flatnonzero(data.train), np.flatnonzero(~data.train))])]


def motion():
    data = load("motion_activities")
    return [_problem(data["X"], data["y"], data["subject"])]


def textures():
    data = datasets.load_textures()
    patches = (
        data.images.astype(float).reshape(3, 16, 32, 16, 32).swapaxes(2, 3).reshape(-1, 32, 32)
    )
    down, across = np.gradient(patches, axis=(1, 2))
    slopes = [across, down, np.gradient(across, axis=2), np.gradient(down, axis=1)]
    features = np.stack([patches, *np.abs(slopes)], axis=1).reshape(len(patches), 5, -1)
    return [_problem(features, np.repeat(data.y, 256), np.arange(768) % 256 // 64)]


EIGHT = {
    "Motor imagery, left/right": left_right,
    "Motor imagery, rest/imagery": rest_imagery,
    "SSVEP": ssvep,
    "P300": p300,
    "DTI": dti,
    "Japanese vowels": vowels,
    "Motion": motion,
    "Textures": textures,
}
BY_RUN = {
    f"{name}, by run": lambda task=task: task(by_run=True) for name, task in list(EIGHT.items())[:4]
}
