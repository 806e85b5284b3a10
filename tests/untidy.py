"""Small clean data, which every classifier separates, and the means to make it untidy."""

import mne
import numpy as np
import pandas as pd


def R(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def cov(Z):
    return Z @ Z.swapaxes(-1, -2) / Z.shape[-1]


def put(A, at, value):
    A = A.copy()
    A[at] = value
    return A


y = np.arange(40) % 2
E = R(40, 6, 100)
E[y == 1, 0] *= 2
C = cov(E)
G = np.eye(6) + 0.6 * R(6, 6, seed=2)  # The mixing of another day.
NAMES = ["C3", "Cz", "C4", "P3", "Pz", "P4"]


def long_table():
    table = pd.DataFrame(E.transpose(0, 2, 1).reshape(-1, 6), columns=NAMES)
    trial = np.repeat(np.arange(40), 100)
    table = table.assign(
        subject=[f"s{k}" for k in trial // 8], trial=trial % 8, time=np.tile(np.arange(100), 40)
    )
    return table.assign(label=np.array(["left", "right"])[y[trial]]).sample(frac=1, random_state=0)


def epochs_of(X, names=NAMES, types="eeg", sfreq=100, tmin=0):
    return mne.EpochsArray(X.copy(), mne.create_info(names, sfreq, types), tmin=tmin, verbose=False)
