"""The standard recipes from raw signals to classes, and the tasks on which they are compared.

aeon pins its own Numba, so it lives apart: SKLEARN_LOGDET_AEON names the Python of an environment
that has ``pip install aeon`` and ``pip install --no-deps aeon-neuro``.
"""

import os
import pickle
import subprocess
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from pyriemann.estimation import Covariances, XdawnCovariances
from pyriemann.tangentspace import TangentSpace
from scipy.signal import butter, sosfiltfilt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from . import tasks


def in_aeon(*request):
    command = [os.environ["SKLEARN_LOGDET_AEON"], Path(__file__).with_name("in_aeon.py")]
    done = subprocess.run(command, input=pickle.dumps(request), stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)


def archive(package, name):
    (train, y_train), (test, y_test) = in_aeon("load", package, name)
    X, order = [np.array(trial) for trial in train + test], np.arange(len(train) + len(test))
    X = np.array(X) if len({trial.shape for trial in X}) == 1 else X
    return [tasks.Problem(X, np.array(y_train + y_test), [np.split(order, [len(train)])])]


NEURO = (
    "Blink EyesOpenShut FingerMovements HandMovementDirection SelfRegulationSCP1 SelfRegulationSCP2"
)
GENERAL = "BasicMotions ArrowHead GunPoint ItalyPowerDemand PickupGestureWiimoteZ"
TASKS = {
    "Motor imagery, left/right": partial(tasks.left_right, by_run=True),
    "Motor imagery, rest/imagery": partial(tasks.rest_imagery, by_run=True),
    "SSVEP": tasks.raw_ssvep,
    "P300": partial(tasks.p300, by_run=True),
    "Motion": tasks.motion,
    "Japanese vowels": tasks.vowels,
    **{name: partial(archive, "aeon_neuro", name) for name in NEURO.split()},
    **{name: partial(archive, "aeon", name) for name in GENERAL.split()},
}


def of_one_length(X):
    """Stretch ragged trials to the longest, since no peer takes them as they are."""
    if isinstance(X, np.ndarray):
        return X
    times = np.linspace(0, 1, max(trial.shape[1] for trial in X))
    return np.array([[np.interp(times, np.linspace(0, 1, len(row)), row) for row in x] for x in X])


def _tangent():
    return Covariances("oas"), TangentSpace()


def _band_passed(X, band):
    return sosfiltfilt(butter(4, band, "band", output="sos"), X, padlen=min(27, X.shape[2] - 1))


def _delayed(X, order=1, lag=1):
    end = X.shape[2] - (order - 1) * lag
    return np.hstack([X[:, :, k * lag : end + k * lag] for k in range(order)])


def filter_bank(X):
    edges = np.geomspace(0.04, 0.8, 7)  # Of the Nyquist frequency.
    branches = (
        make_pipeline(FunctionTransformer(_band_passed, kw_args={"band": band}), *_tangent())
        for band in pairwise(edges)
    )
    return make_pipeline(make_union(*branches), LogisticRegression(max_iter=1000))


def searched_delays(X):
    """Return a part of MOABB's search, which takes every order and lag from 1 to 10."""
    _, n, n_times = X.shape
    delays = [{"order": 1}] + [
        {"order": order, "lag": lag}
        for order in (2, 4, 8)
        for lag in (1, 3, 8)
        if order * n <= 128 and order * lag <= n_times / 2
    ]
    model = make_pipeline(FunctionTransformer(_delayed), *_tangent(), SVC())
    grid = {"functiontransformer__kw_args": delays, "svc__kernel": ["linear", "rbf"]}
    return GridSearchCV(model, grid, cv=3)


RECIPES = {
    "TS+LR": lambda X: make_pipeline(*_tangent(), LogisticRegression(max_iter=1000)),
    "xDAWN": lambda X: make_pipeline(
        XdawnCovariances(min(X.shape[1], 4), estimator="oas", xdawn_estimator="oas"),
        TangentSpace(),
        LogisticRegression(max_iter=1000),
    ),
    "Filter bank": filter_bank,
    "Delays": searched_delays,
    "MiniRocket": None,
}


def predictions(recipe, problems):
    """Return the predictions and the time of each split of each problem."""
    jobs = [
        (X[train], problem.y[train], X[test])
        for problem in problems
        for X in [of_one_length(problem.X)]
        for train, test in problem.splits
    ]
    if recipe == "MiniRocket":
        return in_aeon("minirocket", jobs)
    results = []
    for train, y, test in jobs:
        start = time.perf_counter()
        predicted = RECIPES[recipe](train).fit(train, y).predict(test)
        results.append((predicted, time.perf_counter() - start))
    return results
