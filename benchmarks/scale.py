"""Large jobs, real data and start-up, on one thread: python -m benchmarks.scale [table ...].

The tables are growth, neighbours, real_data, reductions and start_up. Linux and macOS only.
"""

import multiprocessing
import resource
import sys
import time
from functools import partial

import numpy as np
from pyriemann.classification import KNearestNeighbor
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet import divergences as dv

from . import baselines, tasks
from .headline import COUNTS, GENERAL
from .timing import describe_machine, print_table, seconds, wishart


def brain_tensors(count=None):
    """Return the brain's valid tensors, or any number of them with 3% noise on their roots."""
    brain = tasks.brain()
    X = brain["tensor"][brain["mask"].astype(bool)]
    X = X[np.linalg.eigvalsh(X)[:, 0] > 0]
    if count is None:
        return X
    rng = np.random.default_rng(0)
    roots = np.linalg.cholesky(X)[rng.integers(len(X), size=count)]
    roots = roots @ (np.eye(3) + 0.03 * rng.standard_normal(roots.shape))
    return roots @ roots.mT


JOBS = {
    "10 exact neighbours of each": lambda X: logdet.LogDetNearestNeighbors(10).fit(X).kneighbors(X),
    "Spectral clustering, defaults": lambda X: logdet.LogDetSpectralClustering(random_state=0).fit(
        X
    ),
    "Nyström features and a linear classifier": lambda X: make_pipeline(
        logdet.LogDetNystroem(random_state=0), SGDClassifier(max_iter=3, tol=None)
    ).fit(X, X[:, 0, 0] > X[:, 1, 1]),
}


def _in_a_fresh_process(name, count):
    X = brain_tensors(count)
    with threadpool_limits(1):
        JOBS[name](brain_tensors())  # Loads the compiled code.
        start = time.perf_counter()
        JOBS[name](X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    return f"{time.perf_counter() - start:.2g} s, {peak:.2f} GB"


def growth():
    counts = [10_000, 100_000, 1_000_000]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [
            [name, *(pool.apply(_in_a_fresh_process, (name, count)) for count in counts)]
            for name in JOBS
        ]
    print_table(["Tensors", *(f"{count:,}" for count in counts)], rows)


def neighbours():
    X = brain_tensors()
    ours, tree = seconds(
        partial(JOBS["10 exact neighbours of each"], X),
        partial(baselines.log_euclidean_neighbors, X, 10),
        budget=5,
    )
    rows = [
        [f"{len(X):,} brain tensors, k = 10", ours, "logarithms and SciPy's k-d tree", tree / ours]
    ]
    data = tasks.load("eeg_motor_imagery")
    order = np.random.default_rng(0).permutation(900)
    X, y = (
        logdet.CovarianceDescriptor().fit_transform(data["X"])[order],
        (data["y"] == "rest")[order] * 1,
    )
    start = time.perf_counter()
    expected = KNearestNeighbor().fit(X[:700], y[:700]).predict(X[700:])
    peer = time.perf_counter() - start
    for alpha, beta in [(0, 0), (0.5, 0.5), (0.9, 0.35)]:
        model = logdet.LogDetKNeighborsClassifier(alpha=alpha, beta=beta)
        (ours,) = seconds(
            lambda model=model: model.fit(X[:700], y[:700]).predict(X[700:]), budget=3
        )
        assert alpha or (model.predict(X[700:]) == expected).all()
        rows.append(
            [
                f"64-channel EEG, 700 against 200, ({alpha}, {beta})",
                ours,
                "pyRiemann's `KNearestNeighbor`",
                peer / ours,
            ]
        )
    print_table(["Fit and query", "Seconds", "Peer", "× peer"], rows)


def real_data():
    rows = []
    for name in ("eeg_motor_imagery", "motion_activities"):
        for estimator in ("oas", "sample"):
            X = logdet.CovarianceDescriptor(estimator).fit_transform(tasks.load(name)["X"][:456:2])
            cells = []
            for options in (GENERAL, {}):
                real, made = seconds(
                    *(
                        partial(logdet.pairwise_divergences, Z, **options)
                        for Z in (X, wishart(*X.shape[:2]))
                    ),
                    budget=2,
                )
                cells.append(made / real)
            rows.append([name, estimator, *cells])
    print_table(["Data", "Estimator", "General, × synthetic", "(0.5, 0.5), × synthetic"], rows)


def reductions():
    objects = [dv.Hilbert(), dv.BetaInfinity(), dv.Gamma(), dv.Gamma(1, -1), dv.Shrunk(power=1)]
    columns = []
    for n in (3, 8, 22, 64):
        call = partial(logdet.pairwise_divergences, wishart(COUNTS[n], n))
        general, *others = seconds(
            partial(call, alpha=0.9, beta=0.35),
            *(partial(call, divergence=d) for d in objects),
            budget=2,
        )
        columns.append(general / np.array(others))
    print_table(
        ["× general (alpha, beta)", "n = 3", "8", "22", "64"],
        ([f"`{d}`", *row] for d, row in zip(objects, np.transpose(columns), strict=True)),
    )


if __name__ == "__main__":
    describe_machine()
    logdet.warm_up()
    for table in (growth, neighbours, real_data, reductions):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with threadpool_limits(1):
                table()
