"""Accuracy on real tasks against pyRiemann: python -m benchmarks.accuracy [table ...].

The tables are matrices, pipelines, untidy, corrections, descriptors, recentring, clustering,
fit_time and svm_time.
"""

import itertools
import sys
import warnings
from functools import partial

import numpy as np
from pyriemann import classification, estimation, regression, tangentspace
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet.datasets import make_spd_classes

from . import tasks
from .timing import describe_machine, print_table, seconds
from .untidy import untidy

PEERS = {
    "MDM": classification.MDM(),
    "KNN": classification.KNearestNeighbor(5),
    "SVC": classification.SVC(),
    "TS+LR": make_pipeline(tangentspace.TangentSpace(), LogisticRegression(max_iter=1000)),
}
OURS = {"LogDetSVC": logdet.LogDetSVC(), "LogDetClassifierCV": logdet.LogDetClassifierCV()}
# Plain OAS is pyRiemann's Covariances("oas"), which takes no trials of unequal length.
THEIR_DESCRIPTORS = {
    "signals": logdet.CovarianceDescriptor(target="identity"),
    "evoked": estimation.ERPCovariances(classes=["target"], estimator="oas"),
}
OUR_DESCRIPTORS = {
    "signals": logdet.CovarianceDescriptor(),
    "evoked": logdet.ERPCovariance(["target"]),
}


def hits(problems, descriptors, models):
    """Return each model's hits on the test samples, and weights that average the subjects."""
    correct, weights = {name: [] for name in models}, []
    for problem in problems:
        n_tested = sum(len(test) for _, test in problem.splits)
        y = np.unique(problem.y, return_inverse=True)[1]  # pyRiemann's KNN truncates text labels.
        for train, test in problem.splits:
            known, new = _safe_indexing(problem.X, train), _safe_indexing(problem.X, test)
            if problem.kind != "tensors":
                descriptor = clone(descriptors[problem.kind])
                known = descriptor.fit_transform(known, problem.y[train])
                new = descriptor.transform(new)
            for name, model in models.items():
                correct[name].append(clone(model).fit(known, y[train]).predict(new) == y[test])
        weights.append(np.full(n_tested, 100 / n_tested / len(problems)))
    return {name: np.concatenate(parts) * 1.0 for name, parts in correct.items()}, np.concatenate(
        weights
    )


def paired(ours, theirs, weights):
    """Return the difference in points and its standard error, with test samples as the units."""
    gaps = ours - theirs
    return weights @ gaps, np.linalg.norm(weights * (gaps - weights @ gaps / 100))


def comparison(our_descriptors, peers):
    scores, differences = {}, {}
    for name, task in {**tasks.EIGHT, **tasks.BY_RUN}.items():
        problems = task()
        theirs, weights = hits(problems, THEIR_DESCRIPTORS, peers)
        ours, _ = hits(problems, our_descriptors, OURS)
        scores[name] = [weights @ correct for correct in (*theirs.values(), *ours.values())]
        differences[name] = np.array(
            [[paired(a, b, weights) for b in theirs.values()] for a in ours.values()]
        )
    for label, group in [("Mean of the eight", tasks.EIGHT), ("Mean by run", tasks.BY_RUN)]:
        scores[label] = np.mean([scores[name] for name in group], axis=0)
        gaps, errors = np.moveaxis([differences[name] for name in group], -1, 0)
        differences[label] = np.stack(
            [gaps.mean(axis=0), np.linalg.norm(errors, axis=0) / len(group)], axis=-1
        )
    order = [*tasks.EIGHT, "Mean of the eight", *tasks.BY_RUN, "Mean by run"]
    print_table(
        ["Task", *peers, *OURS], ([name, *(f"{v:.1f}" for v in scores[name])] for name in order)
    )
    for k, model in enumerate(OURS):
        rows = (
            [name, *(f"{gap:+.1f} ± {error:.1f}" for gap, error in differences[name][k])]
            for name in order
        )
        print_table([f"{model} minus", *peers], rows)


def matrices():
    comparison(THEIR_DESCRIPTORS, PEERS)


def pipelines():
    comparison(OUR_DESCRIPTORS, {"TS+LR": PEERS["TS+LR"]})


def percentages(problems, descriptors, models):
    correct, weights = hits(problems, descriptors, models)
    return np.array([weights @ values for values in correct.values()])


def corrections():
    options = [None, "clip", "flip", "auto"]
    rows = []
    for alpha, beta in [(0.5, 0.5), (0.9, 0.35), (1, 0.1), (1, 0)]:
        models = {c: logdet.LogDetSVC(alpha=alpha, beta=beta, correction=c) for c in options}
        means = np.mean(
            [percentages(task(), OUR_DESCRIPTORS, models) for task in tasks.EIGHT.values()], axis=0
        )
        rows.append([(alpha, beta), *(f"{value:.1f}" for value in means)])
    print_table(["(alpha, beta)", *map(str, options)], rows)


def descriptors():
    models = {
        "LogDetSVC": logdet.LogDetSVC(),
        "LogDetKNeighborsClassifier": logdet.LogDetKNeighborsClassifier(),
    }
    choices = [
        (logdet.CovarianceDescriptor(),) * 2,
        (logdet.CovarianceDescriptor(mean="embed"),) * 2,
        (logdet.GaussianDescriptor(),) * 2,
        (logdet.RKHSDescriptor(), None),  # The textures' 1024 points a patch are too many for it.
        (logdet.RKHSDescriptor(n_components=30),) * 2,
    ]
    rows = []
    for pair in choices:
        cells = []
        for descriptor, task in zip(pair, (tasks.vowels, tasks.textures), strict=True):
            values = (
                [] if descriptor is None else percentages(task(), {"signals": descriptor}, models)
            )
            cells += [f"{value:.1f}" for value in values] or ["", ""]
        rows.append([f"`{pair[0]}`", *cells])
    print_table(
        ["Descriptor", "Vowels, SVC", "Vowels, KNN", "Textures, SVC", "Textures, KNN"], rows
    )


def recentring():
    ssvep, imagery = tasks.ssvep_bands(), tasks.load("eeg_motor_imagery")
    cases = {
        "SSVEP": (ssvep, ssvep["y"], slice(None)),
        "Motor imagery, left/right": (imagery, imagery["y"], imagery["y"] != "rest"),
        "Motor imagery, rest/imagery": (imagery, imagery["y"] == "rest", slice(None)),
    }
    rows = []
    for name, (data, y, chosen) in cases.items():
        subjects = data["subject"][chosen]
        X = logdet.WithDomains(
            logdet.CovarianceDescriptor().fit_transform(data["X"][chosen]), subjects
        )
        for model in (logdet.LogDetNearestCentroid(), *OURS.values()):
            chains = model, make_pipeline(logdet.Recenter(), model)
            scores = [
                cross_val_score(chain, X, y[chosen], groups=subjects, cv=LeaveOneGroupOut())
                for chain in chains
            ]
            rows.append([name, type(model).__name__, *(f"{100 * s.mean():.1f}" for s in scores)])
    print_table(["Task", "Classifier", "Without", "With `Recenter`"], rows)


def clustering():
    brain = tasks.brain()
    samples, mask = logdet.volume_to_samples(brain["tensor"], brain["mask"])
    samples, truth = logdet.RepairSPD().fit_transform(samples), brain["labels"][mask]
    rows = []
    for model in (
        logdet.LogDetSpectralClustering(5, random_state=0),
        logdet.LogDetKMeans(5, random_state=0),
    ):
        pair = truth[truth > 0], model.fit_predict(samples)[truth > 0]
        rows.append(
            [
                type(model).__name__,
                f"{adjusted_rand_score(*pair):.2f}",
                f"{adjusted_mutual_info_score(*pair):.2f}",
            ]
        )
    print_table(["Five clusters", "Adjusted Rand index", "Adjusted mutual information"], rows)


def fit_time():
    search = GridSearchCV(PEERS["TS+LR"], {"logisticregression__C": np.logspace(-2, 2, 5)})
    rows = []
    for n, count in [(3, 50), (3, 500), (8, 500), (22, 288), (22, 500), (64, 100)]:
        X, y = make_spd_classes(count, n_channels=n, separation=0.3, random_state=0)
        ours, theirs = seconds(
            partial(logdet.LogDetClassifierCV().fit, X, y), partial(search.fit, X, y)
        )
        rows.append([n, count, ours, theirs / ours])
    print_table(["n", "Samples", "LogDetClassifierCV, s", "Times as fast as the search"], rows)


def svm_time():
    logdet.warm_up()
    rows = []
    for n, count in itertools.product((3, 8, 22), (37, 140, 1001)):
        X, y = make_spd_classes(count, n_channels=n, separation=0.5, random_state=0)
        sides = [
            (logdet.LogDetSVC(), classification.SVC(), y),
            (logdet.LogDetSVR(), regression.SVR(), y + np.linalg.slogdet(X)[1]),
        ]
        times = [seconds(partial(a.fit, X, t), partial(b.fit, X, t)) for a, b, t in sides]
        rows.append([n, count, *(theirs / ours for ours, theirs in times)])
    print_table(["n", "Samples", "LogDetSVC", "LogDetSVR"], rows)


TABLES = [
    matrices,
    pipelines,
    untidy,
    corrections,
    descriptors,
    recentring,
    clustering,
    fit_time,
    svm_time,
]

if __name__ == "__main__":
    describe_machine()
    warnings.filterwarnings("ignore", module="pyriemann|sklearn.svm")
    for table in TABLES:
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n## {table.__name__}")
            with threadpool_limits(1):
                table()
