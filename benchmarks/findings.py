"""Tests, smoothing and channel selection: python -m benchmarks.findings."""

import contextlib
import io
from functools import partial

import numpy as np
from pyriemann.channelselection import ElectrodeSelection
from pyriemann.spatialfilters import SPoC
from pyriemann.stats import PermutationDistance
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet.divergences import AlphaBeta, LogEuclidean
from sklearn_logdet.inspection import channel_importance
from sklearn_logdet.stats import permutation_test

from . import tasks
from .blocks import blocks
from .data import DATA
from .timing import describe_machine, peak_megabytes, print_table, seconds, wishart


def their_test(X, y, mode):
    with contextlib.redirect_stdout(io.StringIO()):
        PermutationDistance(1000, mode=mode).test(X, y, verbose=False)


def against_pyriemann():
    for count, n in [(40, 3), (45, 22), (90, 64), (300, 8), (1000, 22)]:
        X, y, ages = wishart(count, n), np.arange(count) % 2, np.linspace(20, 80, count)
        jobs = {
            "permutation_test": (
                partial(permutation_test, X, y),
                partial(their_test, X, y, "pairwise"),
            ),
            "permutation_test at (0, 0)": (
                partial(permutation_test, X, y, alpha=0, beta=0),
                partial(their_test, X, y, "pairwise"),
            ),
            "ChannelSelector.fit": (
                partial(logdet.ChannelSelector(n // 2).fit, X, y),
                partial(ElectrodeSelection(n // 2).fit, X, y),
            ),
            "LogDetProjection.fit, continuous": (
                partial(logdet.LogDetProjection(2, alpha=0, beta=1).fit, X, ages),
                partial(SPoC(2).fit, X, ages),
            ),
        }
        for name, calls in jobs.items():
            ours, theirs = seconds(*calls)
            yield name, count, n, 1e3 * ours, theirs / ours


def whole_brain(n_voxels):
    X, y = blocks(40, n_voxels, 3), np.arange(40) % 2
    test = partial(permutation_test, X, y, by_block=True)
    ours, pairs = seconds(test, partial(logdet.pairwise_divergences, X))
    return f"{n_voxels:,}", ours, ours / pairs, (peak_megabytes(test)[1] + X.nbytes / 1e6) / 1e3


def smoothing(divergence):
    data = tasks.brain()
    samples, mask = logdet.volume_to_samples(data["tensor"])
    volume = logdet.samples_to_volume(logdet.RepairSPD().fit_transform(samples), mask, fill=0)
    voxels, deviation = np.argwhere(mask), 6 / 2.35482
    some = []  # The loop runs on every 50th voxel, and finding the neighbours is not counted.
    for voxel in voxels[::50]:
        distances = np.linalg.norm((voxels - voxel) @ data["affine"][:3, :3].T, axis=1) / deviation
        near = distances <= 3
        some.append((volume[tuple(voxels[near].T)], np.exp(-(distances[near] ** 2) / 2)))
    ours, loop = seconds(
        lambda: logdet.smooth_tensors(volume, 6, affine=data["affine"], divergence=divergence),
        lambda: [logdet.ab_mean(X, sample_weight=w, divergence=divergence) for X, w in some],
    )
    return divergence, ours, loop * len(voxels) / len(some) / ours


def importance(count, n):
    X, y = logdet.datasets.make_epochs(count, n_channels=n, random_state=0)
    model = make_pipeline(logdet.CovarianceDescriptor(), logdet.LogDetSVC()).fit(X, y)
    ours, one = seconds(partial(channel_importance, model, X, y), partial(model.predict, X))
    return count, n, ours, ours / (3 * n * one)


if __name__ == "__main__":
    describe_machine()
    logdet.warm_up()
    with threadpool_limits(1):
        print_table(["Call", "Samples", "n", "ms", "Times as fast"], against_pyriemann())
        header = ["Voxels of 40 subjects", "Seconds", "Time over that of the pairs", "GB"]
        print_table(header, map(whole_brain, (5000, 50_000)))
        header = ["Trials", "Channels", "Seconds", "Time over that of its predictions"]
        print_table(header, [importance(30, 8), importance(100, 32)])
        if DATA.is_dir():
            geometries = LogEuclidean(), AlphaBeta(), AlphaBeta(0, 0)
            print_table(["Mean", "Seconds", "Times as fast as a loop"], map(smoothing, geometries))
