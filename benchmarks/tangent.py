"""Tangent spaces and centroids against pyRiemann's: python -m benchmarks.tangent."""

from functools import partial

import numpy as np
from pyriemann.classification import MDM
from pyriemann.tangentspace import TangentSpace
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet

from .timing import describe_machine, print_table, seconds, wishart

COUNTS = {3: 2001, 8: 601, 22: 289, 64: 91, 116: 61, 256: 25, 400: 13}


def tangent_space(n, count, complex_=False):
    X = wishart(count, n, complex_=complex_)
    calls = [partial(kind().fit_transform, X) for kind in (logdet.TangentSpace, TangentSpace)]
    ours, theirs = (np.linalg.norm(call(), axis=1) for call in calls)
    np.testing.assert_allclose(ours, theirs, rtol=1e-7)
    ours, theirs = seconds(*calls)
    return theirs / ours


def centroid(n, count, **point):
    X, y = wishart(count, n), np.arange(count) % 2
    models = logdet.LogDetNearestCentroid(**point), MDM()
    ours, theirs = seconds(*(partial(model.fit, X, y) for model in models))
    return theirs / ours


def two_threads(n, count):
    X = wishart(max(4_000_000 // n**2, 8 * count), n)
    one, two = seconds(*(partial(logdet.TangentSpace(n_jobs=k).fit_transform, X) for k in (1, 2)))
    return one / two


ROWS = {
    "`TangentSpace().fit_transform`": tangent_space,
    "The same, 60 samples": lambda n, count: tangent_space(n, 60) if n < 116 else "",
    "The same, complex": lambda n, count: tangent_space(n, count, True) if n < 256 else "",
    "`LogDetNearestCentroid().fit`": centroid,
    "The same at (0, 0)": partial(centroid, alpha=0, beta=0),
    "Nearest centroid, 60 samples": lambda n, count: centroid(n, 60) if n < 116 else "",
    "The same at (0, 0), 60 samples": lambda n, count: (
        centroid(n, 60, alpha=0, beta=0) if n < 116 else ""
    ),
    "Tangent space: two threads over one": two_threads,
}

if __name__ == "__main__":
    describe_machine()
    logdet.warm_up()
    with threadpool_limits(1):
        print_table(
            ["Times as fast", *(f"n = {n}" for n in COUNTS)],
            ([name, *map(row, COUNTS, COUNTS.values())] for name, row in ROWS.items()),
        )
