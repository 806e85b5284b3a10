"""The other geometries and the matrix functions: python -m benchmarks.geometries."""

from functools import partial

import numpy as np
from pyriemann.geometry import base
from pyriemann.geometry.distance import pairwise_distance
from threadpoolctl import threadpool_limits

from sklearn_logdet import divergences, linalg, pairwise_divergences, warm_up

from .headline import COUNTS
from .timing import describe_machine, print_table, seconds, wishart

GEOMETRIES = {
    "logeuclid": divergences.LogEuclidean(),
    "wasserstein": divergences.BuresWasserstein(),
    "euclid": divergences.Euclidean(),
}


def all_pairs(metric, n, count):
    X, Y = wishart(count, n), wishart(count, n, seed=1)
    # pyRiemann's "wasserstein" is a loop of equal steps, so some of its rows give its rate.
    rows = 4 if metric == "wasserstein" else count
    ours = partial(pairwise_divergences, X, Y, divergence=GEOMETRIES[metric])
    theirs = partial(pairwise_distance, X[:rows], Y, metric)
    np.testing.assert_allclose(ours()[:rows], theirs() ** 2, rtol=1e-8)
    our_time, their_time = seconds(ours, theirs)
    return their_time * count / rows / our_time


def matrix_function(name, n, count):
    arguments = (wishart(count, n), 0.3)[: 1 + (name == "powm")]
    ours, theirs = (partial(getattr(module, name), *arguments) for module in (linalg, base))
    np.testing.assert_allclose(ours(), theirs(), atol=1e-10)
    our_time, their_time = seconds(ours, theirs)
    return their_time / our_time


if __name__ == "__main__":
    describe_machine()
    warm_up()
    calls = {f'All pairs, "{metric}"': partial(all_pairs, metric) for metric in GEOMETRIES}
    calls |= {f"`{name}`": partial(matrix_function, name) for name in linalg.__all__}
    with threadpool_limits(1):
        rows = ([name, *(call(*size) for size in COUNTS.items())] for name, call in calls.items())
        print_table(["× pyRiemann", *(f"n = {n}" for n in COUNTS)], rows)
