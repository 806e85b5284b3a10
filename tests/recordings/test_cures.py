"""Following the cure that an error names makes the call work.

The cures of the other files here are tried where their errors are.
"""

import re

import mne
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import (
    AutoLogDetClassifier,
    CovarianceDescriptor,
    ERPCovariance,
    FilterBankCovariance,
    LogDetSVC,
    RKHSDescriptor,
    WithDomains,
    group_rows,
    sliding_windows,
)
from sklearn_logdet import pairwise_divergences as pairs
from tests.untidy import C, E, R, cov, epochs_of, long_table, put, y

X = np.hstack(E)
COMPLEX = E + 1j * E[:, :, ::-1]
SINGULAR = cov(E - E.mean(axis=1, keepdims=True))
TABLE = long_table()
CLOCKED = [pd.DataFrame({"a": x[0], "time": np.arange(100.0)}) for x in E]
HALVES = np.arange(40) // 20


def describe(signals, kind=CovarianceDescriptor, *args, **options):
    return kind(*args, **options).fit_transform(signals, y[: len(signals)])


def raw(*notes):
    made = mne.io.RawArray(X, mne.create_info(6, 100, "eeg"), verbose=False)
    return made.set_annotations(mne.Annotations(*notes)) if notes else made


def tfr(method, output):
    options = {"output": output, "n_cycles": 3, "verbose": False}
    return epochs_of(E).compute_tfr(method, np.array([20.0, 30]), **options)


def erp_on(queries):
    return ERPCovariance().fit(epochs_of(E), y).transform(queries)


def recentred(*args):
    return logdet.Recenter().fit(C, domains=HALVES).transform(*args)


def auto_with_domains(queries):
    return AutoLogDetClassifier().fit(WithDomains(E, HALVES), y).predict(queries)


# What the message says, the call that raises it, and the calls that follow it.
CURES = [
    (
        "Pass an MNE Raw",
        lambda: sliding_windows(epochs_of(E), 50),
        lambda: sliding_windows(raw(), 50),
    ),
    (
        "Set some, or leave y out",
        lambda: sliding_windows(raw(), 50, y="annotations"),
        lambda: sliding_windows(raw(0, 5, "rest"), 50, y="annotations"),
    ),
    (
        "Pass a Raw, and y='annotations'",
        lambda: sliding_windows(raw(0, 5, "rest"), 50, descriptions=["rest"]),
        lambda: sliding_windows(raw(0, 5, "rest"), 50, y="annotations", descriptions=["rest"]),
    ),
    (
        "Use a smaller size",
        lambda: sliding_windows(X, 150, y=y.repeat(100)),
        lambda: sliding_windows(X, 100, y=y.repeat(100)),
        lambda: y.repeat(100)[sliding_windows(X, 150).starts],
    ),
    (
        "Compute it by 'morlet', or with output='power'",
        lambda: describe(tfr("multitaper", "complex")),
        lambda: describe(tfr("morlet", "complex")),
        lambda: describe(tfr("multitaper", "power")),
    ),
    (
        "Pass its get_data() to use all",
        lambda: describe(epochs_of(E, types="misc")),
        lambda: describe(epochs_of(E, types="misc").get_data()),
    ),
    (
        "Call epochs.resample(100)",
        lambda: erp_on(epochs_of(E.repeat(2, axis=2), sfreq=200)),
        lambda: erp_on(epochs_of(E.repeat(2, axis=2), sfreq=200).resample(100, verbose=False)),
    ),
    (
        "Cut the same window round each event",
        lambda: erp_on(epochs_of(np.dstack([E, E]), tmin=-1)),
        lambda: erp_on(epochs_of(np.dstack([E, E]), tmin=-1).crop(0, verbose=False)),
    ),
    (
        "pass epochs.get_data()",
        lambda: erp_on(epochs_of(E).filter(8, 30, method="iir", verbose=False)),
        lambda: erp_on(epochs_of(E).filter(8, 30, method="iir", verbose=False).get_data()),
    ),
    (
        "Crop them to one length",
        lambda: describe([E[0, :, :90], *E[1:]], ERPCovariance),
        lambda: describe([x[:, :90] for x in E], ERPCovariance),
    ),
    (
        "Pass its real part",
        lambda: describe(COMPLEX, FilterBankCovariance),
        lambda: describe(COMPLEX.real, FilterBankCovariance),
    ),
    (
        "Give real and imaginary parts their own channels",
        lambda: describe(COMPLEX, RKHSDescriptor, n_components=5),
        lambda: describe(np.hstack([COMPLEX.real, COMPLEX.imag]), RKHSDescriptor, n_components=5),
    ),
    (
        "Pass sfreq=, or MNE Epochs",
        lambda: describe(E, FilterBankCovariance, [(8, 13)]),
        lambda: describe(E, FilterBankCovariance, [(8, 13)], sfreq=100),
        lambda: describe(epochs_of(E), FilterBankCovariance, [(8, 13)]),
    ),
    (
        "Use wider bands, or longer trials",
        lambda: describe(E, FilterBankCovariance, [(8, 8.6)], sfreq=100),
        lambda: describe(E, FilterBankCovariance, [(8, 9)], sfreq=100),
        lambda: describe(np.dstack([E, E]), FilterBankCovariance, [(8, 8.6)], sfreq=100),
    ),
    (
        "use CovarianceDescriptor(block_axis=)",
        lambda: describe(np.stack([E, E], -1)),
        lambda: describe(np.stack([E, E], -1), block_axis=-1),
    ),
    (
        "rowvar=False turns that round",
        lambda: describe([E[0].T, E[1].T[:90]]),
        lambda: describe([E[0].T, E[1].T[:90]], rowvar=False),
    ),
    ("for a single sample pass [X]", lambda: describe(E[0]), lambda: describe([E[0]])),
    (
        "pass the tables' values as arrays, with rowvar=False",
        lambda: describe(CLOCKED),
        lambda: describe([table.to_numpy() for table in CLOCKED], rowvar=False),
        lambda: describe([table.drop(columns="time") for table in CLOCKED]),
    ),
    ("Change the units", lambda: describe(1e200 * E), lambda: describe(1e-190 * (1e200 * E))),
    (
        "Give a larger shrinkage",
        lambda: describe(E[:, [0, 0, 1]], estimator="tyler", shrinkage=0),
        lambda: describe(E[:, [0, 0, 1]], estimator="tyler", shrinkage=0.2),
    ),
    (
        "group_rows(min_rows=2)",
        lambda: describe(group_rows(R(21, 2), np.arange(21) // 10).blocks),
        lambda: describe(group_rows(R(21, 2), np.arange(21) // 10, min_rows=2).blocks),
    ),
    (
        "group by both columns",
        lambda: group_rows(TABLE, "subject", "label", features=["C3"]),
        lambda: group_rows(TABLE, ["subject", "trial"], "label", features=["C3"]),
    ),
    (
        "group_rows(features=...)",
        lambda: group_rows(TABLE, "trial"),
        lambda: group_rows(TABLE, "trial", features=["C3", "Cz"]),
    ),
    ("pass X[None]", lambda: pairs(C[0]), lambda: pairs(C[0][None])),
    (
        "pass X.reshape(-1, 6, 6)",
        lambda: pairs(C.reshape(40, -1)),
        lambda: pairs(C.reshape(40, -1).reshape(-1, 6, 6)),
    ),
    ("with CovarianceDescriptor first", lambda: pairs(E), lambda: pairs(describe(E))),
    (
        "scale the entries off the diagonal by 0.9",
        lambda: pairs(SINGULAR),
        lambda: pairs(SINGULAR * (0.9 + 0.1 * np.eye(6))),
        lambda: pairs(describe(SINGULAR, logdet.CommonSubspace, acts_on="matrices")),
        lambda: pairs(describe(E - E.mean(axis=1, keepdims=True))),
    ),
    (
        "RepairSPD lifts such eigenvalues",
        lambda: pairs(put(C[:, :3, :3], (0, 2, 2), -0.01)),
        lambda: pairs(describe(put(C[:, :3, :3], (0, 2, 2), -0.01), logdet.RepairSPD)),
    ),
    (
        "Put 1 back on the diagonal",
        lambda: pairs(describe(E, normalize="correlation") * (1 - np.eye(6))),
        lambda: pairs(describe(E, normalize="correlation") * (1 - np.eye(6)) + np.eye(6)),
    ),
    (
        "Call toarray()",
        lambda: describe([sparse.csr_array(E[0])]),
        lambda: describe([sparse.csr_array(E[0]).toarray()]),
    ),
    (
        "Use symmetrize='mean' for them",
        lambda: LogDetSVC(divergence="precomputed").fit(pairs(C, alpha=1, symmetrize=None), y),
        lambda: LogDetSVC(divergence="precomputed").fit(pairs(C, alpha=1, symmetrize="mean"), y),
    ),
    (
        "Give them the same sign, or smaller sizes",
        lambda: LogDetSVC(alpha=2, beta=-1).fit(C, y),
        lambda: LogDetSVC(alpha=2, beta=1).fit(C, y),
        lambda: LogDetSVC(alpha=0.02, beta=-0.01).fit(C, y),
    ),
    (
        "Pass domains=, or wrap X in WithDomains",
        lambda: recentred(C),
        lambda: recentred(C, HALVES),
        lambda: recentred(WithDomains(C, HALVES)),
    ),
    (
        "Wrap X in WithDomains",
        lambda: auto_with_domains(E),
        lambda: auto_with_domains(WithDomains(E + 1000 * HALVES[:, None, None], HALVES + 2)),
    ),
    (
        "or a pipeline with Recenter",
        lambda: logdet.TransferClassifier(LogDetSVC()).fit(C, y),
        lambda: logdet.TransferClassifier(make_pipeline(logdet.Recenter(), LogDetSVC())).fit(C, y),
    ),
    (
        "Pass y to fit",
        lambda: logdet.Recenter(rotate=True).fit(C, domains=HALVES),
        lambda: logdet.Recenter(rotate=True).fit(C, y, domains=HALVES),
    ),
]


@pytest.mark.parametrize("case", CURES, ids=[case[0] for case in CURES])
def test_the_cure_works(case):
    words, fault, *cures = case
    with pytest.raises((ValueError, TypeError), match=re.escape(words)):
        fault()
    for cure in cures:
        cure()
