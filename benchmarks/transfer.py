"""New subjects and live sessions: python -m benchmarks.transfer [subjects] [labels] [causal] ...

The other parts are `artefacts` and `loop`.
"""

import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np
from pyriemann.artifact_detection import Potato, PotatoField
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from pyriemann.transfer import TLCenter, TLRotate, TLScale, encode_domains
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet import WithDomains

from . import tasks
from .scripts import live_session
from .timing import describe_machine, print_table


def _pooled(task, channels=slice(None)):
    (problem,) = task() if task is tasks.motion else tasks.across_subjects(task, True)
    return problem.X[:, channels], problem.y, problem.groups


# Every third channel of the imagery, which keeps ten subjects within minutes.
SETS = {
    "Motor imagery, left/right": partial(_pooled, tasks.left_right, slice(None, None, 3)),
    "Motor imagery, rest/imagery": partial(_pooled, tasks.rest_imagery, slice(None, None, 3)),
    "SSVEP": partial(_pooled, tasks.raw_ssvep),
    "Motion": partial(_pooled, tasks.motion),
}


def _for_peers(name, X):
    """Return OAS covariances; for SSVEP, of the bands of the stimuli."""
    return Covariances("oas").transform(tasks.ssvep_bands()["X"] if name == "SSVEP" else X)


def _tangent():
    return make_pipeline(TangentSpace(), LogisticRegression(max_iter=1000))


def _percent(scores):
    return [f"{100 * score:.1f}" for score in np.mean(scores, axis=0)]


def subjects():
    def row(name, load):
        X, y, people = load()
        C = TLCenter("").fit_transform(
            *encode_domains(_for_peers(name, X), y.astype(str), people.astype(str))
        )
        models = [
            (MDM(), C),
            (_tangent(), C),
            (logdet.AutoLogDetClassifier(), WithDomains(X, people)),
        ]
        scores = [
            [
                model.fit(data[people != k], y[people != k]).score(
                    data[people == k], y[people == k]
                )
                for model, data in models
            ]
            for k in np.unique(people)
        ]
        return [name, *_percent(scores)]

    print_table(
        ["Task", "Recentred MDM", "Recentred TS+LR", "Auto"], (row(*one) for one in SETS.items())
    )


def _procrustes(C, y, people, train, test, target):
    """Return the accuracy of MDM after pyRiemann's centring, stretching and rotation."""
    name = str(target)
    steps = TLCenter(name), TLScale(name, centered_data=True), TLRotate(name, maxiter=200)
    known, labels = encode_domains(C[train], y[train].astype(str), people[train].astype(str))
    queries = C[test]
    for step in steps:
        known, queries = step.fit_transform(known, labels), step.transform(queries)
    return MDM().fit(known, y[train]).score(queries, y[test])


def labels():
    def row(name, count):
        X, y, people = SETS[name]()
        C, data, scores = _for_peers(name, X), WithDomains(X, people), []
        for target in np.unique(people)[::2]:
            own, source = np.flatnonzero(people == target), np.flatnonzero(people != target)
            known = np.sort(
                np.concatenate([own[y[own] == label][:count] for label in np.unique(y)])
            )
            test, both, auto = (
                np.setdiff1d(own, known),
                np.r_[source, known],
                logdet.AutoLogDetClassifier(),
            )
            scores.append(
                [
                    _procrustes(C, y, people, both, test, target),
                    auto.fit(data[source], y[source]).score(data[test], y[test]),
                    auto.fit(X[known], y[known]).score(X[test], y[test]),
                    auto.fit(data[both], y[both]).adapt(data[test]).score(data[test], y[test]),
                ]
            )
        return [name, count, *_percent(scores)]

    header = ["Task", "Trials a class", "pyRiemann", "Sources alone", "Target alone", "Both"]
    names = "Motor imagery, left/right", "SSVEP"
    print_table(header, (row(name, count) for name in names for count in (2, 5, 10)))


def causal():
    def row(name):
        X, y, people = SETS[name]()
        C = logdet.CovarianceDescriptor().fit_transform(
            tasks.ssvep_bands()["X"] if name == "SSVEP" else X
        )
        data, scores = WithDomains(C, people), []
        for target in np.unique(people):
            own, source = np.flatnonzero(people == target), people != target
            model = make_pipeline(logdet.Recenter(), logdet.LogDetClassifierCV()).fit(
                data[source], y[source]
            )
            whole = model.predict(data[own])
            live = [
                model[-1].predict(model[0].partial_fit(data[k]).transform(data[k]))[0] for k in own
            ]
            scores.append(
                np.mean([whole == y[own], live == y[own]], axis=1, where=np.arange(len(own)) >= 9)
            )
        return [name, *_percent(scores)]

    print_table(
        ["From the tenth trial on", "Whole recording", "One trial at a time"],
        map(row, list(SETS)[:3]),
    )


def spoiled(X, names, rng):
    """Plant a burst on three channels, a blink or a flat channel in every sixth trial."""
    X, is_bad, times = X.copy(), np.arange(len(X)) % 6 == 0, np.linspace(-1, 1, X.shape[2])
    frontal = np.array(
        [1.0 if name.startswith("Fp") else 0.4 * name.startswith(("AF", "F")) for name in names]
    )
    for kind, trial in enumerate(np.flatnonzero(is_bad)):
        channels, size = rng.choice(X.shape[1], 3, replace=False), X.std()
        bump = np.exp(-(((times - rng.uniform(-0.7, 0.7)) / 0.08) ** 2))
        if kind % 3 == 0:
            X[trial, channels] += 6 * size * bump * rng.standard_normal((3, len(times)))
        elif kind % 3 == 1:
            X[trial] += 10 * size * frontal[:, None] * bump
        else:
            X[trial, channels[0]] = 0
    return X, is_bad


def artefacts():
    data, rng, scores = tasks.load("eeg_motor_imagery"), np.random.default_rng(0), []
    for subject in np.unique(data["subject"]):
        clean = data["X"][data["subject"] == subject][rng.permutation(90), ::3]
        X, is_bad = spoiled(clean, data["ch_names"][::3], rng)
        ours, theirs = (
            logdet.CovarianceDescriptor().fit_transform(X),
            Covariances("oas").transform(X),
        )
        parts = [theirs, *(theirs[:, k : k + 6, k : k + 6] for k in range(0, 22, 6))]
        field = PotatoField(len(parts)).fit([part[:60] for part in parts])
        detector = logdet.LogDetOutlierDetector().fit(ours[:60])
        alarms = [
            Potato().fit(theirs[:60]).transform(theirs[60:]),
            -field.predict_proba([part[60:] for part in parts]),
            -detector.score_samples(ours[60:]),
        ]
        flagged = detector.predict(ours[60:]) < 0
        shares = flagged[is_bad[60:]].mean(), flagged[~is_bad[60:]].mean()
        scores.append([*(roc_auc_score(is_bad[60:], alarm) for alarm in alarms), *shares])
    header = [
        "Potato, AUC",
        "PotatoField, AUC",
        "LogDetOutlierDetector, AUC",
        "Planted ones flagged",
        "Others flagged",
    ]
    print_table(header, [_percent(scores)])


def run_loop(side):
    """Print the time of 20,000 steps and their set-up, of the slowest, and the growth in MB."""
    import psutil

    start, spent = time.perf_counter(), []
    step, windows = live_session(side, 20_000)
    for k in range(20_000):
        if k == 1000:
            memory = psutil.Process().memory_info().rss
        before = time.perf_counter()
        step(windows[k : k + 1])
        spent.append(time.perf_counter() - before)
    print(
        time.perf_counter() - start,
        max(spent[1:]),
        (psutil.Process().memory_info().rss - memory) / 1e6,
    )


def loop():
    def row(side):
        code = f"import benchmarks.transfer as t; t.threadpool_limits(1); t.run_loop({side!r})"
        total, slowest, growth = map(
            float, subprocess.check_output([sys.executable, "-c", code]).split()
        )
        return [side, total, 1e3 * slowest, growth]

    print_table(
        ["20,000 windows", "Seconds", "Slowest step, ms", "Growth, MB"],
        map(row, ("ours", "theirs")),
    )


if __name__ == "__main__":
    describe_machine()
    logdet.warm_up()
    warnings.filterwarnings("ignore", module="pyriemann")
    with threadpool_limits(1):
        for part in (subjects, labels, causal, artefacts, loop):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
