"""Default settings on tasks that are not tidy: python -m benchmarks.accuracy untidy.

All models get the same matrices, from our default descriptors, so the defaults alone differ.
"""

import numpy as np
from pyriemann.tangentspace import TangentSpace
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import sklearn_logdet as logdet

from . import tasks
from .timing import print_table

NAMES = ["TS+linear", "TS+RBF, tuned", "LogDetSVC, SVR", "LogDetClassifierCV"]
SCORES = {
    "accuracy": lambda truth, predicted: np.mean(truth == predicted),
    "balanced_accuracy": balanced_accuracy_score,
    "roc_auc": roc_auc_score,
    "r2": r2_score,
}


def models(scoring, vectors):
    """Return the peers on tangent vectors, and our estimators on matrices."""
    gammas = np.array([0.03, 0.3, 3]) / (2 * vectors.var(axis=0).sum())
    grid = {"C": [0.1, 1, 10, 100], "gamma": gammas}
    if scoring == "r2":
        tuned = TransformedTargetRegressor(
            GridSearchCV(SVR(), grid, cv=3), transformer=StandardScaler()
        )
        return [RidgeCV(), tuned], [logdet.LogDetSVR()]
    weights = {"class_weight": None if scoring == "accuracy" else "balanced"}
    tuned = GridSearchCV(SVC(**weights), grid, cv=3, scoring=scoring)
    ours = [logdet.LogDetSVC(**weights), logdet.LogDetClassifierCV(**weights)]
    return [LogisticRegression(max_iter=1000, **weights), tuned], ours


def descriptors(problem):
    """Yield the training and the test matrices of each split."""
    X = problem.X
    if problem.kind == "signals":
        X = logdet.CovarianceDescriptor().fit_transform(X)
    if problem.recentres:
        X = logdet.Recenter().fit_transform(X, domains=problem.groups)
    for train, test in problem.splits:
        if problem.kind == "evoked":
            erp = logdet.ERPCovariance()
            yield erp.fit_transform(X[train], problem.y[train]), erp.transform(X[test])
        else:
            yield X[train], X[test]


def outputs(known, y, new, scoring):
    """Return what each model makes of the new matrices."""
    space = TangentSpace().fit(known)
    vectors = space.transform(known), space.transform(new)
    if vectors[0].shape[1] > len(y):  # The same distances in fewer columns, for the search's sake.
        basis = np.linalg.qr(np.vstack(vectors).T)[0]
        vectors = [part @ basis for part in vectors]
    method = "decision_function" if scoring == "roc_auc" else "predict"
    return [
        getattr(clone(model).fit(train, y), method)(test)
        for side, (train, test) in zip(
            models(scoring, vectors[0]), (vectors, (known, new)), strict=True
        )
        for model in side
    ]


def scores(problem, scoring):
    """Return each model's score on each split, or for R² on the pooled predictions."""
    truths = [problem.y[test] for _, test in problem.splits]
    found = [
        outputs(known, problem.y[train], new, scoring)
        for (train, _), (known, new) in zip(problem.splits, descriptors(problem), strict=True)
    ]
    if scoring == "r2":
        truths, found = [np.concatenate(truths)], [np.concatenate(found, axis=1)]
    return [
        [100 * SCORES[scoring](truth, one) for one in of_models]
        for truth, of_models in zip(truths, found, strict=True)
    ]


def _gap(gaps):
    error = f" ± {gaps.std(ddof=1) / len(gaps) ** 0.5:.1f}" if len(gaps) > 1 else ""
    return f"{gaps.mean():+.1f}{error}"


def _row(name, task, scoring):
    found = np.concatenate([scores(problem, scoring) for problem in task()]).T
    ours = [f"{one.mean():.1f} ({_gap(one - found[0])})" for one in found[2:]]
    return [name, *(f"{one.mean():.1f}" for one in found[:2]), *ours, ""][:5]


def untidy():
    print_table(["Task", *NAMES], (_row(name, *task) for name, task in tasks.UNTIDY.items()))
