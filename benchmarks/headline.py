"""All-pairs speed against pyRiemann, threads, and the search: python -m benchmarks.headline."""

from functools import partial

import numpy as np
from pyriemann.geometry.distance import pairwise_distance
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from sklearn_logdet import LogDetSearchCV, LogDetSVC, pairwise_divergences, warm_up
from sklearn_logdet.datasets import make_spd_classes

from .timing import describe_machine, print_table, seconds, wishart

COUNTS = {3: 1001, 8: 603, 22: 301, 64: 99, 128: 51}
GENERAL = {"alpha": 0.9, "beta": 0.35, "symmetrize": "mean"}


def matrix_product_rate():
    A = np.random.default_rng(0).standard_normal((1000, 1000))
    return 2e9 / seconds(lambda: A @ A)[0]


def against_pyriemann():
    """Yield n, then microseconds a pair and the speed-up for both routes, then the flop share."""
    rate = matrix_product_rate()
    for n, count in COUNTS.items():
        X, Y = wishart(count, n), wishart(count, n, seed=1)
        riemann = pairwise_distance(X[:20], Y, "riemann")
        np.testing.assert_allclose(
            2 * pairwise_divergences(X[:20], Y, alpha=0, beta=0), riemann**2, rtol=1e-9
        )
        ours, peer = seconds(
            partial(pairwise_divergences, X, Y, **GENERAL),
            partial(pairwise_distance, X, Y, "riemann"),
            budget=3,
        )
        # pyRiemann's "logdet" is a loop of equal steps, so some of its rows give its rate.
        rows = max(4, 10_000 // count // (1 + n // 16))
        logdet = pairwise_distance(X[:rows], Y, "logdet")
        np.testing.assert_allclose(pairwise_divergences(X[:rows], Y), 4 * logdet**2, rtol=1e-8)
        direct, loop = seconds(
            partial(pairwise_divergences, X, Y),
            partial(pairwise_distance, X[:rows], Y, "logdet"),
            budget=2,
        )
        per_pair = ours / count**2
        yield (
            n,
            1e6 * per_pair,
            peer / ours,
            1e6 * direct / count**2,
            loop / rows * count / direct,
            2 * n**3 / per_pair / rate,
        )


def two_threads():
    for n, count in COUNTS.items():
        X = wishart(3 * count, n)
        one, two = seconds(
            *(partial(pairwise_divergences, X, **GENERAL, n_jobs=k) for k in (1, 2)), budget=2
        )
        yield n, one / two


def search():
    X, y = make_spd_classes(288, n_channels=22, n_classes=4, separation=0.25, random_state=0)
    grid = {
        "alpha": [0.25, 0.5, 0.75, 1, 1.25],
        "beta": [0.35, 0.5, 0.7, 0.9],
        "relative_gamma": [0.03, 0.1, 0.3, 1, 3],
    }
    ours, theirs = LogDetSearchCV(LogDetSVC(), grid), GridSearchCV(LogDetSVC(), grid)
    fast, slow = seconds(partial(ours.fit, X, y), partial(theirs.fit, X, y), budget=4)
    np.testing.assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"]
    )
    yield fast, slow, slow / fast


if __name__ == "__main__":
    describe_machine()
    warm_up()
    with threadpool_limits(1):
        header = [
            "n",
            "General, µs a pair",
            '× "riemann"',
            "(0.5, 0.5), µs a pair",
            '× "logdet"',
            "Share of matrix-product rate",
        ]
        print_table(header, against_pyriemann())
        print_table(["n", "Two threads × one"], two_threads())
        print_table(["LogDetSearchCV, s", "GridSearchCV, s", "Ratio"], search())
