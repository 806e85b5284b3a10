"""Small simulated recordings, in which chance is 0.5."""

import mne
import numpy as np
from sklearn.pipeline import make_pipeline

from sklearn_logdet import AutoLogDetClassifier, CovarianceDescriptor, LogDetSVC
from tests.untidy import NAMES, G, R

y = np.arange(60) % 2


def louder(seed=0, n_times=200):
    """Class 1 is louder in one source."""
    sources = R(60, 6, n_times, seed=seed)
    sources[y == 1, 0] *= 1.5
    return G @ sources


def rhythms(seed=0, n_times=200):
    """10 Hz against 20 Hz, sampled at 100 Hz."""
    phases = np.pi / 5 * (1 + y)[:, None, None] * np.arange(n_times)
    return R(60, 1, n_times, seed=seed) + np.sin(phases + 9 * R(60, 1, 1, seed=seed + 50))


def codes(seed=0):
    """360 trials of eight responses that are locked in phase, and their classes."""
    sources, labels = R(360, 6, 256, seed=seed), np.arange(360) % 8
    sources[:, 0] += 0.3 * R(8, 256, seed=9)[labels]
    return G @ sources, labels


def raw_of(X, sfreq=100):
    """The trials end to end, each annotated with its class."""
    info = mne.create_info(NAMES[: X.shape[1]], sfreq, "eeg")
    raw, seconds = mne.io.RawArray(np.hstack(X), info, verbose=False), X.shape[2] / sfreq
    notes = mne.Annotations(seconds * np.arange(len(X)), seconds, y[: len(X)].astype(str))
    return raw.set_annotations(notes).set_montage("biosemi64")


def simple():
    return make_pipeline(CovarianceDescriptor(), LogDetSVC())


MODELS = [simple, AutoLogDetClassifier]
