"""The real tasks, with their protocols."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.signal import butter, sosfiltfilt
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, StratifiedShuffleSplit

from sklearn_logdet import CovarianceDescriptor, datasets

from .data import load, simulate_connectomes


class Problem(NamedTuple):
    """One subject's data, or several subjects'. `kind` is "signals", "evoked" or "tensors"."""

    X: object
    y: np.ndarray
    splits: list
    kind: str = "signals"
    groups: np.ndarray | None = None
    recentres: bool = False  # Whether each group is to be whitened by its own mean.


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


def raw_ssvep():
    data = load("eeg_ssvep")
    return _by_subject(data, data["y"], True, True)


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


def whole_p300():
    data = load("eeg_p300")
    return _by_subject(data, data["y"], True, True, "evoked")


def across_subjects(task, recentres):
    """Pool the subjects of a task, and leave one of them out at a time."""
    problems = task()
    subjects = np.concatenate([np.full(len(one.y), k) for k, one in enumerate(problems)])
    X, y = (np.concatenate([one[field] for one in problems]) for field in (0, 1))
    return [_problem(X, y, subjects)._replace(recentres=recentres)]


def grip_force():
    data = load("emg_force")
    rows = [data["recording"] == recording for recording in np.unique(data["recording"])]
    return [_problem(data["X"][r] * 1.0, data["y"][r] * 1.0, data["run"][r]) for r in rows]


def mostly_idle():
    """One leg's accelerometer and gyroscope: every second at rest, and a few of six activities."""
    data = load("motion_activities")
    seconds = data["X"][:, 27:33].reshape(-1, 6, 5, 25).swapaxes(1, 2).reshape(-1, 6, 25)
    activities, subjects = np.repeat(data["y"], 5), np.repeat(data["subject"], 5)
    names = list(dict.fromkeys(activities))  # In the source's order, four ways of resting first.
    is_idle = np.isin(activities, names[:4])
    is_active = np.isin(activities, [names[k] for k in (4, 5, 8, 11, 14, 16)])
    chosen = is_idle | (is_active & (np.arange(len(seconds)) % 5 == 0))
    labels = np.where(is_idle, "idle", activities)
    return [_problem(seconds[chosen], labels[chosen], subjects[chosen])]


def twenty_trials(task):
    """Train on 20 samples and test on the rest, in about 40 draws over all subjects."""
    problems = task()
    draws = StratifiedShuffleSplit(40 // len(problems), train_size=20, random_state=0)
    return [one._replace(splits=list(draws.split(one.y, one.y))) for one in problems]


def tract_study(n_subjects=60, seed=0):
    """Simulate a study on the real white matter that runs from front to back.

    Each subject's tensors scatter about the real ones. In the patients, the tenth of the voxels
    that is furthest to the front has 6% more diffusion across the fibres. Returns the tensors,
    the diagnoses, the tract's mask, and which of its voxels are changed.
    """
    data, rng = brain(), np.random.default_rng(seed)
    mask = (data["labels"] == 4) & (np.linalg.eigvalsh(data["tensor"])[..., 0] > 1e-5)
    values, axes = np.linalg.eigh(data["tensor"][mask])
    is_changed = np.nonzero(mask)[1].argsort(kind="stable").argsort() >= 0.9 * len(values)
    y = np.arange(n_subjects) % 2
    values = values * (1 + 0.06 * y[:, None, None] * is_changed[:, None] * [1, 1, 0])
    scatter = np.eye(3) + 0.04 * rng.standard_normal((n_subjects, len(axes), 3, 3))
    roots = axes * np.sqrt(values)[:, :, None] @ scatter
    return roots @ roots.mT * rng.lognormal(0, 0.02, (n_subjects, 1, 1, 1)), y, mask, is_changed


def connectomes(n_regions, seed=0):
    series, ages = simulate_connectomes(n_regions, seed)
    X = CovarianceDescriptor(normalize="correlation").fit_transform(series)
    return [Problem(X, ages, [np.split(np.arange(300), [200])], "tensors")]


def many_voxels():
    """Train on 5000 voxels of alternate slabs of the brain, and test on 5000 of the others."""
    data = brain()
    usable = (data["labels"] > 0) & (np.linalg.eigvalsh(data["tensor"])[..., 0] > 1e-6)
    slabs, rng = np.nonzero(usable)[1] // 6 % 2, np.random.default_rng(0)
    train, test = (rng.permutation(np.flatnonzero(slabs == k))[:5000] for k in (0, 1))
    return [Problem(data["tensor"][usable], data["labels"][usable], [(train, test)], "tensors")]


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
# Each with its score. Both sides get class_weight="balanced" where the score ignores class sizes.
UNTIDY = {
    "P300, all trials, AUC": (whole_p300, "roc_auc"),
    "P300, all trials, balanced": (whole_p300, "balanced_accuracy"),
    **{
        f"{name}, across subjects{', recentred' * recentres}": (
            partial(across_subjects, task, recentres),
            "accuracy",
        )
        for name, task in list(EIGHT.items())[:3]
        for recentres in (False, True)
    },
    "Mostly idle, balanced": (mostly_idle, "balanced_accuracy"),
    **{
        f"{name}, 20 trials": (partial(twenty_trials, EIGHT[name]), "accuracy")
        for name in ("Motor imagery, rest/imagery", "SSVEP", "P300", "DTI", "Textures")
    },
    "DTI, 5000 voxels": (many_voxels, "accuracy"),
    "Grip force, R²": (grip_force, "r2"),
}
