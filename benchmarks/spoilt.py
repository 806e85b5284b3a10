"""Each raw-signal task beside a spoilt twin: python -m benchmarks.auto spoilt."""

import numpy as np
from sklearn.utils import _safe_indexing

import sklearn_logdet as logdet

from . import recipes
from .timing import print_table

SHARE = 0.02  # Of the training trials get an artefact, and as many others a wrong label.
N_FITS = 20  # At least, over all draws and splits of a task.
LEAST_DRAWS = 3
# Their classes last as long as the trial does, so any part of it will do.
STEADY = "Motor imagery", "SSVEP", "Motion", "BasicMotions", "EyesOpenShut"


def with_artefact(trial, kind, rng):
    """Return a trial with a gain of 100, a spike of 1000 deviations, or a burst of 30."""
    trial, deviations = trial.astype(float), trial.std(axis=1, keepdims=True)
    n, n_times = trial.shape
    if kind == 0:
        return 100 * trial
    if kind == 1:
        channel = rng.integers(n)
        trial[channel, rng.integers(n_times)] += 1000 * deviations[channel, 0]
        return trial
    bump = np.exp(-(((np.linspace(0, 1, n_times) - rng.uniform()) / 0.1) ** 2))
    return trial + 30 * deviations * rng.standard_normal((n, 1)) * bump


def spoil(X, y, rng):
    X, y = list(X), y.copy()
    count = int(SHARE * len(y) + rng.uniform())  # So small sets have that share on average.
    loud, mislabelled = rng.permutation(len(y))[: 2 * count].reshape(2, -1)
    for row in loud:
        X[row] = with_artefact(X[row], rng.integers(3), rng)
    classes = np.unique(y)
    y[mislabelled] = [rng.choice(classes[classes != label]) for label in y[mislabelled]]
    return X, y


def accuracy(problems, crops, rng=None):
    """Return Auto's percentage. If it `crops`, only a spoilt twin tests on whole trials."""
    hits = []
    for X, y, splits, *_ in problems:
        for train, test in splits:
            known, labels, new = _safe_indexing(X, train), y[train], _safe_indexing(X, test)
            if crops:
                known = known[:, :, : round(0.75 * known.shape[2])]
                new = new[:, :, : known.shape[2]] if rng is None else new
            if rng is not None:
                known, labels = spoil(known, labels, rng)
            model = logdet.AutoLogDetClassifier().fit(known, labels)
            hits.append(model.predict(new) == y[test])
    return 100 * np.concatenate(hits).mean()


def spoilt():
    found = {}
    for name, task in recipes.TASKS.items():
        problems, crops = task(), name.startswith(STEADY)
        n_draws = max(N_FITS // sum(len(one.splits) for one in problems), LEAST_DRAWS)
        twin = np.mean(
            [accuracy(problems, crops, np.random.default_rng(k)) for k in range(n_draws)]
        )
        whole = accuracy(problems, crops=False)
        found[name + " *" * crops] = accuracy(problems, crops) if crops else whole, twin, whole
    found["Mean"] = np.mean(list(found.values()), axis=0)
    print_table(
        ["Task", "Clean", "Spoilt", "Spoilt minus clean", "Minus clean on whole trials"],
        (
            [name, f"{clean:.1f}", f"{twin:.1f}", f"{twin - clean:+.1f}", f"{twin - whole:+.1f}"]
            for name, (clean, twin, whole) in found.items()
        ),
    )
