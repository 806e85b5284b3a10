"""Samples of several matrices, and the filter bank: python -m benchmarks.blocks."""

import time
from functools import partial

import numpy as np
from pyriemann.estimation import Covariances
from scipy.signal import butter, sosfiltfilt
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet

from .timing import describe_machine, peak_megabytes, print_table, seconds, wishart

SHAPES = [
    (40, 5000, 3),
    (40, 50_000, 3),
    (5000, 4, 3),
    (1500, 4, 8),
    (300, 24, 8),
    (290, 9, 22),
    (90, 6, 64),
]
POINTS = {"(0.5, 0.5)": {}, "general": {"alpha": 0.9, "beta": 0.35, "symmetrize": "mean"}}
BANDS = [(4, 8), (8, 12), (12, 16), (16, 24), (24, 32), (32, 45)]


def blocks(count, n_blocks, n):
    return np.array([wishart(n_blocks, n, seed) for seed in range(count)])


def against_a_loop(count, n_blocks, n):
    X = blocks(count, n_blocks, n)
    singles = [block.copy() for block in X.swapaxes(0, 1)[:2000]]  # Equal steps give the rate.
    for options in POINTS.values():
        together = partial(logdet.pairwise_divergences, X, **options)

        def loop(options=options):
            for block in singles:
                logdet.pairwise_divergences(block, **options)

        ours, theirs = seconds(together, loop)
        yield 1e9 * ours / (n_blocks * count * (count - 1) / 2)
        yield theirs * n_blocks / len(singles) / ours


def growth(n_blocks):
    X, y = blocks(60, n_blocks, 3), np.arange(60) % 2
    for call in (
        partial(logdet.pairwise_divergences, X, alpha=0, beta=0),
        partial(logdet.ab_mean, X),
        partial(logdet.LogDetClassifierCV().fit, X, y),
    ):
        start = time.perf_counter()
        call()
        elapsed = time.perf_counter() - start
        yield f"{elapsed:.2g} s, {(peak_megabytes(call)[1] + X.nbytes / 1e6) / 1e3:.2g} GB"


def filter_bank(shape):
    X = np.random.default_rng(0).standard_normal(shape)
    filters = [butter(4, band, "band", fs=250, output="sos") for band in BANDS]
    ours, theirs = seconds(
        lambda: logdet.FilterBankCovariance(BANDS, sfreq=250).fit_transform(X),
        lambda: [Covariances("oas").fit_transform(sosfiltfilt(sos, X)) for sos in filters],
    )
    return theirs / ours


if __name__ == "__main__":
    describe_machine()
    logdet.warm_up()
    with threadpool_limits(1):
        columns = [f"{point}, {what}" for point in POINTS for what in ("ns a block", "× loop")]
        print_table(
            ["Samples", "Blocks", "n", *columns], ([*one, *against_a_loop(*one)] for one in SHAPES)
        )
        shapes = [(420, 19, 250), (1, 22, 500), (3000, 4, 128), (90, 64, 2000)]
        print_table(["Signals", "× SciPy and pyRiemann"], ([s, filter_bank(s)] for s in shapes))
        print_table(
            [
                "Tensors of each of 60 subjects",
                "All pairs",
                "`ab_mean`",
                "`LogDetClassifierCV.fit`",
            ],
            ([f"{count:,}", *growth(count)] for count in (500, 5000, 50_000)),
        )
