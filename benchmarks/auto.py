"""From raw signals to predictions: python -m benchmarks.auto [part ...].

The parts are classes, spoilt, times, numbers and growth. The classes take half an hour. The first
three need aeon: see `recipes`.
"""

import sys
import time
import warnings
from functools import partial
from unittest import mock

import numpy as np
from pyriemann.tangentspace import TangentSpace
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet.datasets import make_spd_classes

from . import recipes, tasks
from .spoilt import spoilt
from .timing import describe_machine, peak_megabytes, print_table


def _rows(X, rows):
    return X[rows] if isinstance(X, np.ndarray) else [X[k] for k in rows]


def predictions(model, problems):
    """Return the predictions and the time of each split of each problem."""
    results = []
    for X, y, splits, *_ in problems:
        for train, test in splits:
            start = time.perf_counter()
            predicted = clone(model).fit(_rows(X, train), y[train]).predict(_rows(X, test))
            results.append((predicted, time.perf_counter() - start))
    return results


def compare(problems):
    """Return every accuracy, and our gap to the best peer with its standard error."""
    truth = np.concatenate([one.y[test] for one in problems for _, test in one.splits])
    results = [recipes.predictions(name, problems) for name in recipes.RECIPES]
    results.append(predictions(logdet.AutoLogDetClassifier(), problems))
    hits = 100.0 * np.array([np.concatenate([one for one, _ in r]) == truth for r in results])
    gaps = hits[-1] - hits[hits[:-1].mean(axis=1).argmax()]
    return hits.mean(axis=1), gaps.mean(), gaps.std() / len(gaps) ** 0.5


def classes():
    found = {name: compare(task()) for name, task in recipes.TASKS.items()}
    accuracies, gaps, errors = map(np.array, zip(*found.values(), strict=True))
    found["Mean"] = accuracies.mean(axis=0), gaps.mean(), np.linalg.norm(errors) / len(errors)
    print_table(
        ["Task", *recipes.RECIPES, "Auto", "Auto minus the best other"],
        (
            [name, *(f"{one:.1f}" for one in row), f"{gap:+.1f} ± {error:.1f}"]
            for name, (row, gap, error) in found.items()
        ),
    )


def times():
    def row(name, task):
        first = task()[0]
        twice = [first._replace(splits=first.splits[:1] * 2)]
        ours, rocket, delays = (
            min(spent for _, spent in results)
            for results in (
                predictions(logdet.AutoLogDetClassifier(), twice),
                recipes.predictions("MiniRocket", twice),
                recipes.predictions("Delays", [first._replace(splits=first.splits[:1])]),
            )
        )
        return name, ours, rocket / ours, delays / ours

    header = ["Task", "Fit and predict, s", "× MiniRocket", "× the search over delays"]
    print_table(header, (row(*item) for item in recipes.TASKS.items()))


def mean_r2(model, problems):
    def pooled(one):
        tested = np.concatenate([test for _, test in one.splits])
        return r2_score(one.y[tested], np.concatenate([p for p, _ in predictions(model, [one])]))

    return f"{np.mean(list(map(pooled, problems))):.3f}"


def numbers():
    ridge = make_pipeline(TangentSpace(), RidgeCV(np.geomspace(1e-3, 1e4, 15)))
    on_matrices, force = [ridge, logdet.LogDetRegressorCV()], tasks.grip_force()
    on_signals = [make_pipeline(logdet.CovarianceDescriptor(), one) for one in on_matrices]
    rows = [
        [
            "Grip force",
            *(mean_r2(one, force) for one in [*on_signals, logdet.AutoLogDetRegressor()]),
        ]
    ]
    for n in (100, 400):
        problems = tasks.connectomes(n)
        rows.append(
            [f"Connectomes, {n} regions", *(mean_r2(one, problems) for one in on_matrices), ""]
        )
    print_table(["R²", "TS+ridge", "LogDetRegressorCV", "AutoLogDetRegressor"], rows)


def growth():
    X, y = make_spd_classes(40_000, n_channels=14, separation=0.06, random_state=0)

    def row(count):
        model, start = logdet.LogDetClassifierCV(), time.perf_counter()
        fit = partial(model.fit, X[:count], y[:count])
        fit()
        spent, accuracy = time.perf_counter() - start, 100 * model.score(X[30_000:], y[30_000:])
        cells = [f"{count:,}", spent, peak_megabytes(fit)[1] / 1e3, f"{accuracy:.1f}"]
        if count > 6000:
            return [*cells, ""]
        with mock.patch("sklearn_logdet._estimators.ensemble.members.base.count_landmarks", len):
            return [*cells, f"{100 * fit().score(X[30_000:], y[30_000:]):.1f}"]

    header = ["Samples", "Fit, s", "Peak, GB", "Accuracy", "Without landmarks"]
    print_table(header, map(row, (3000, 6000, 30_000)))


if __name__ == "__main__":
    describe_machine()
    logdet.warm_up()
    warnings.filterwarnings("ignore", module="pyriemann|sklearn\\.")
    with threadpool_limits(1):
        for part in (classes, spoilt, times, numbers, growth):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
