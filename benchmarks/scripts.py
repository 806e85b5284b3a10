"""Users' scripts, each written for both sides: python -m benchmarks.scripts NAME SIDE.

Each side imports only what it uses, and prints its score. `benchmarks.jobs` times them.
"""

import sys
import warnings
from functools import partial

import numpy as np

from .data import load, simulate_connectomes


def _logistic():
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(max_iter=1000)


def _cross_validated(steps, X, y, groups=None, scoring=None):
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
    from sklearn.pipeline import make_pipeline

    cv = 5 if groups is None else LeaveOneGroupOut()
    model = make_pipeline(*steps)
    return cross_val_score(model, X, y, groups=groups, cv=cv, scoring=scoring).mean()


def _decoder(side, kind):
    if side == "ours":
        import sklearn_logdet as logdet

        first, tangent = logdet.CovarianceDescriptor(), logdet.TangentSpace
        last = {"svc": logdet.LogDetSVC, "centroid": logdet.LogDetNearestCentroid}
    else:
        from pyriemann.classification import MDM, SVC
        from pyriemann.estimation import Covariances
        from pyriemann.tangentspace import TangentSpace

        first, tangent, last = Covariances("oas"), TangentSpace, {"svc": SVC, "centroid": MDM}
    return [first, tangent(), _logistic()] if kind == "tangent" else [first, last[kind]()]


def imagery(side, kind, name="eeg_motor_imagery", n_subjects=10):
    """Rest against imagery: five folds of 90 trials within each subject."""
    data, steps = load(name), _decoder(side, kind)
    subjects = [data["subject"] == one for one in np.unique(data["subject"])[:n_subjects]]
    return np.mean(
        [_cross_validated(steps, data["X"][k], data["y"][k] == "rest") for k in subjects]
    )


def p300(side):
    """1161 trials of four channels, with each of six runs left out."""
    if side == "ours":
        from sklearn_logdet import ERPCovariance, TangentSpace

        first = ERPCovariance()
    else:
        from pyriemann.estimation import XdawnCovariances
        from pyriemann.tangentspace import TangentSpace

        first = XdawnCovariances(estimator="oas")
    data = load("eeg_p300")
    steps = first, TangentSpace(), _logistic()
    return _cross_validated(steps, data["X"], data["y"], data["run"], "roc_auc")


def filter_bank(side):
    """SSVEP in nine bands, each with its tangent space: five folds within each of six subjects."""
    data = load("eeg_ssvep")
    bands, sfreq = (
        [(f - 1, f + 1) for f in (9, 11, 13, 15, 17, 21, 26, 34, 42)],
        float(data["sfreq"]),
    )
    if side == "ours":
        from sklearn_logdet import FilterBankCovariance, TangentSpace

        X, features = (
            FilterBankCovariance(bands, sfreq=sfreq).fit_transform(data["X"]),
            TangentSpace(),
        )
    else:
        from pyriemann.estimation import Covariances
        from pyriemann.tangentspace import TangentSpace
        from scipy.signal import butter, sosfiltfilt
        from sklearn.pipeline import make_pipeline, make_union
        from sklearn.preprocessing import FunctionTransformer

        filters = [butter(4, band, "band", fs=sfreq, output="sos") for band in bands]
        X = np.stack(
            [Covariances("oas").transform(sosfiltfilt(sos, data["X"])) for sos in filters], 1
        )
        picks = [
            FunctionTransformer(partial(np.take, indices=k, axis=1)) for k in range(len(bands))
        ]
        features = make_union(*(make_pipeline(pick, TangentSpace()) for pick in picks))
    subjects = [data["subject"] == one for one in np.unique(data["subject"])]
    return np.mean(
        [_cross_validated([features, _logistic()], X[k], data["y"][k]) for k in subjects]
    )


def transfer(side):
    """Left against right hand on 64 channels, recentred, with each of ten subjects left out."""
    data = load("eeg_motor_imagery")
    X, y, subjects = (data[key][data["y"] != "rest"] for key in ("X", "y", "subject"))
    if side == "ours":
        from sklearn_logdet import CovarianceDescriptor, Recenter, TangentSpace

        X = Recenter().fit_transform(CovarianceDescriptor().fit_transform(X), domains=subjects)
    else:
        from pyriemann.estimation import Covariances
        from pyriemann.tangentspace import TangentSpace
        from pyriemann.transfer import TLCenter, encode_domains

        encoded = encode_domains(Covariances("oas").transform(X), y, subjects.astype(str))
        X = TLCenter("1").fit_transform(*encoded)
    return _cross_validated([TangentSpace(), _logistic()], X, y, subjects)


def connectomes(side):
    """Age from 116 regions of 300 simulated people: tangent space and ridge, in five folds."""
    from sklearn.linear_model import RidgeCV

    series, ages = simulate_connectomes(116)
    if side == "nilearn":
        from nilearn.connectome import ConnectivityMeasure

        steps = [ConnectivityMeasure(kind="tangent", vectorize=True)]
        return _cross_validated([*steps, RidgeCV()], [one.T for one in series], ages)
    return _cross_validated([*_decoder(side, "tangent")[:2], RidgeCV()], np.array(series), ages)


def brain(side):
    """K-means on a brain's 42,637 tensors, then five neighbours from 2000 labelled ones."""
    data = load("dti_brain")
    tensors = data["tensor"][data["mask"] > 0][:, [[0, 1, 3], [1, 2, 4], [3, 4, 5]]].astype(float)
    is_definite = np.linalg.eigvalsh(tensors)[:, 0] > 0
    X, y = tensors[is_definite], data["labels"][data["mask"] > 0][is_definite]
    if side == "ours":
        from sklearn_logdet import LogDetKMeans as KMeans
        from sklearn_logdet import LogDetKNeighborsClassifier as Neighbours
    else:
        from pyriemann.classification import KNearestNeighbor as Neighbours
        from pyriemann.clustering import Kmeans as KMeans
    KMeans(5, init=X[:: len(X) // 5][:5], n_init=1, max_iter=20).fit(X)
    return Neighbours(5).fit(X[::21], y[::21]).score(X[1::4], y[1::4])


def _our_step(X, y):
    import sklearn_logdet as logdet

    descriptor = logdet.CovarianceDescriptor().fit(X)
    C, recenter = descriptor.transform(X), logdet.Recenter(memory=100)
    detector = logdet.LogDetOutlierDetector().fit(C)
    model = logdet.LogDetNearestCentroid().fit(recenter.partial_fit(C).transform(C), y)
    logdet.warm_up()

    def step(window):
        matrix = descriptor.transform(window)
        if detector.predict(matrix)[0] > 0:
            return model.predict(recenter.partial_fit(matrix).transform(matrix))[0]

    return step


def _their_step(X, y):
    from pyriemann.artifact_detection import Potato
    from pyriemann.classification import MDM
    from pyriemann.estimation import Covariances
    from pyriemann.geometry.base import invsqrtm
    from pyriemann.geometry.geodesic import geodesic_riemann

    descriptor = Covariances("oas")
    C = descriptor.transform(X)
    detector, centre = Potato().fit(C), [MDM().fit(C, 0 * y).covmeans_[0]]
    model = MDM().fit(invsqrtm(centre[0]) @ C @ invsqrtm(centre[0]), y)

    def step(window):
        matrix = descriptor.transform(window)
        if detector.predict(matrix)[0] > 0:
            centre[0] = geodesic_riemann(centre[0], matrix[0], 0.01)
            whitener = invsqrtm(centre[0])
            return model.predict(whitener @ matrix @ whitener)[0]

    return step


def live_session(side, count):
    """Return a function for one window, and `count` windows of 22 channels."""
    recording = np.random.default_rng(0).standard_normal((22, 10 * count + 240))
    windows = np.lib.stride_tricks.sliding_window_view(recording, 250, axis=1)[:, ::10].swapaxes(
        0, 1
    )
    training = windows[:: count // 200]
    return (_our_step if side == "ours" else _their_step)(training, np.arange(200) % 2), windows


def live(side):
    """20,000 windows, each checked for artefacts, recentred and classified; the share accepted."""
    step, windows = live_session(side, 20_000)
    return np.mean([step(window[None]) is not None for window in windows])


SCRIPTS = {
    "Ten subjects, tangent space": partial(imagery, kind="tangent"),
    "Ten subjects, SVC": partial(imagery, kind="svc"),
    "Ten subjects, nearest centroid": partial(imagery, kind="centroid"),
    "One subject, 64 channels": partial(imagery, kind="tangent", n_subjects=1),
    "One subject, 22 channels": partial(imagery, kind="tangent", name="eeg_motor_imagery_small"),
    "P300": p300,
    "Filter bank": filter_bank,
    "Across subjects": transfer,
    "Connectomes": connectomes,
    "Brain": brain,
    "Live loop": live,
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="pyriemann|sklearn.svm|nilearn")
    warnings.filterwarnings("ignore", "Labels still change")
    print(SCRIPTS[sys.argv[1]](sys.argv[2]))
