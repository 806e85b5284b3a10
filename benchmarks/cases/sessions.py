"""Windows, time courses, artefacts, alignment and regression."""

from functools import partial

import numpy as np
from pyriemann import transfer
from pyriemann.artifact_detection import Potato
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy.fft import dct
from scipy.ndimage import uniform_filter1d
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet.datasets import make_epochs, make_spd_classes

from .checks import NUMPY, PYRIEMANN, close, same_labels


def _correlated(ours, theirs):
    assert np.corrcoef(np.ravel(ours), np.ravel(theirs))[0, 1] > 0.9


def time_cases(count, n, n_times):
    X = make_epochs(count, n_channels=n, n_times=n_times, random_state=0)[0] * 1e6
    recording, oas = np.hstack(X), Covariances("oas")

    def envelopes():
        smooth = uniform_filter1d(X, 5, axis=2)
        parts = X - smooth, np.gradient(smooth, axis=2)
        return np.hstack(
            [*(np.sqrt(np.maximum(sign * one, 0)) for one in parts for sign in (1, -1)), X]
        )

    def time_course():
        courses = dct(X, norm="ortho")[:, :, :8] / np.sqrt(n_times)
        extended = np.hstack([courses, np.broadcast_to(np.eye(8), (count, 8, 8))])
        return extended @ extended.mT + np.pad(oas.transform(X), ((0, 0), (0, 8), (0, 8)))

    def windows():
        starts = range(0, recording.shape[1] - n_times + 1, n_times // 2)
        return np.array([recording[:, start : start + n_times] for start in starts])

    yield (
        "Envelopes",
        partial(logdet.Envelopes([5]).fit_transform, X),
        NUMPY,
        envelopes,
        close(tolerance=1e-4),
    )
    yield (
        "TimeCourseCovariance",
        partial(logdet.TimeCourseCovariance(8).fit_transform, X),
        PYRIEMANN,
        time_course,
        _correlated,
    )
    yield (
        "WindowedCovariance",
        partial(logdet.WindowedCovariance(3).fit_transform, X),
        PYRIEMANN,
        lambda: np.stack([oas.transform(part) for part in np.array_split(X, 3, axis=2)], axis=1),
        # They shrink towards different targets, which shows in single short windows.
        lambda ours, theirs: _correlated(ours.mean(axis=0), theirs.mean(axis=0)),
    )
    yield (
        "sliding_windows",
        lambda: logdet.sliding_windows(recording, n_times, n_times // 2).X,
        NUMPY,
        windows,
        close(),
    )


def session_cases(n, count):
    X, y = make_spd_classes(count, n_channels=n, separation=1.5, random_state=0)
    domains, ages = np.arange(count) // 2 % 2, np.linalg.slogdet(X)[1]
    detectors = logdet.LogDetOutlierDetector(), Potato()
    yield (
        "LogDetOutlierDetector.fit",
        partial(detectors[0].fit, X),
        PYRIEMANN,
        partial(detectors[1].fit, X),
        lambda ours, theirs: same_labels(ours.predict(X) > 0, theirs.predict(X) > 0),
    )
    yield (
        "LogDetOutlierDetector.predict",
        partial(detectors[0].predict, X),
        PYRIEMANN,
        partial(detectors[1].predict, X),
        lambda ours, theirs: same_labels(ours > 0, theirs > 0),
    )
    yield (
        "LogDetRegressorCV, fit and predict",
        lambda: logdet.LogDetRegressorCV().fit(X, ages).predict(X),
        PYRIEMANN,
        lambda: make_pipeline(TangentSpace(), RidgeCV()).fit(X, ages).predict(X),
        _correlated,
    )

    def their_transfer():
        linear = make_pipeline(TangentSpace(), LogisticRegression())
        model = make_pipeline(transfer.TLCenter("1"), transfer.TLClassifier("1", linear))
        return model.fit(*transfer.encode_domains(X, y, domains.astype(str))).predict(X).astype(int)

    def our_transfer():
        steps = logdet.Recenter(), logdet.TangentSpace(), LogisticRegression()
        return (
            logdet.TransferClassifier(make_pipeline(*steps)).fit(X, y, subjects=domains).predict(X)
        )

    yield (
        "TransferClassifier, fit and predict",
        our_transfer,
        PYRIEMANN,
        their_transfer,
        same_labels,
    )
