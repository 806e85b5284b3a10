"""Every public call beside its peer, on one thread: python -m benchmarks.everything [pattern].

With a pattern, only the cases whose name matches it run. The last table gives each call's range.
"""

import re
import sys
import warnings
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet._samples.matrices import Matrices
from sklearn_logdet.divergences._measure import Measure

from . import tasks
from .cases import descriptors, learners, matrices, rkhs, sessions
from .data import DATA
from .timing import (
    describe_machine,
    peak_megabytes,
    print_table,
    seconds,
    wishart,
)

SIZES = [2, 3, 5, 8, 14, 22, 32, 64, 128, 256]


def many(n):
    """Return an odd count for which pyRiemann's all-pairs takes about half a second."""
    return int((0.5e6 / (0.6 + 0.035 * n**2)) ** 0.5) | 1


def all_cases():
    drawn = sorted(np.random.default_rng().integers(4, 100, 2).tolist())
    for n in SIZES + drawn:
        X, Y = wishart(many(n), n), wishart(many(n), n, seed=1)
        yield f"n={n}, {len(X)}²", matrices.pairwise_cases(X, Y)
        yield f"n={n}, 1 × {min(37, len(Y))}", matrices.pairwise_cases(X[:1], Y[:37])
        yield f"n={n}, one pair", matrices.paired_cases(X[0], Y[0])
        yield f"n={n}, {len(X)} pairs", matrices.paired_cases(X, Y)
    for n in (3, 22, 64):
        X, Y = wishart(many(n), n), wishart(many(n), n, seed=1)
        yield f"n={n}, 27 within", matrices.pairwise_cases(X[:27], None)
        yield f"n={n}, float32", matrices.pairwise_cases(X.astype("f4"), Y.astype("f4"))
        yield f"n={n}, complex", matrices.pairwise_cases(wishart(many(n), n, complex_=True), None)
        P, Q = (wishart(len(X), n, seed, complex_=True) for seed in (0, 1))
        yield f"n={n}, complex, 1 × 37", matrices.pairwise_cases(P[:1], Q[:37])
        yield f"n={n}, complex, one pair", matrices.paired_cases(P[0], Q[0])
        yield f"n={n}, complex, {len(P)} pairs", matrices.paired_cases(P, Q)
        yield f"n={n}, {len(X)} pairs", matrices.named_cases(X, Y)
        yield f"n={n}, {len(X)}²", matrices.kernel_cases(X, Y)
        yield f"n={n}, one pair", matrices.gaussian_cases(X[0], Y[0])
        yield f"n={n}, {len(X)} pairs", matrices.gaussian_cases(X, Y)
        yield f"n={n}, {len(X)} matrices", matrices.helper_cases(X, Y)
    for n_times in (30, 300):
        yield f"{n_times} points", rkhs.rkhs_cases(n_times)
    for n, count in [(3, 37), (3, 1001), (22, 37), (22, 287), (64, 37), (64, 141), (128, 21)]:
        yield f"n={n}, {count} samples", learners.learner_cases(n, count)
        yield f"n={n}, {count} samples", learners.other_method_cases(n, count)
        yield f"n={n}, {count} samples", sessions.session_cases(n, count)
    for shape in [(1, 22, 500), (288, 22, 500), (900, 64, 240), (2520, 8, 52)]:
        yield str(shape), descriptors.signal_cases(*shape)
        yield str(shape), sessions.time_cases(*shape)
    for count in (37, 1001):
        yield f"{count} samples", descriptors.other_cases(count)
    for side in (10, 70):
        yield f"{side}³ voxels", descriptors.volume_cases(side)
    yield "about 100²", descriptors.descriptor_cases()
    if DATA.is_dir():
        for name in ("eeg_motor_imagery", "motion_activities"):
            for estimator in ("oas", "sample"):
                X = logdet.CovarianceDescriptor(estimator).fit_transform(
                    tasks.load(name)["X"][:456:3]
                )
                yield f"{name}, {estimator}", matrices.pairwise_cases(X, None)


@contextmanager
def careful_share():
    """Yield a function that gives the share of pairs handed to the careful route so far."""
    with (
        mock.patch.object(
            Measure, "evaluate", autospec=True, side_effect=Measure.evaluate
        ) as tiles,
        mock.patch.object(
            Matrices, "careful_spectra", autospec=True, side_effect=Matrices.careful_spectra
        ) as careful,
    ):

        def share():
            handed_over = sum(len(call.args[2]) for call in careful.call_args_list)
            return handed_over / max(sum(len(call.args[1]) for call in tiles.call_args_list), 1)

        yield share


# By the modules `blocks`, `auto`, `transfer` and `findings`, some as parts of a whole job.
_TIMED_APART = {
    "Blocks", "FilterBankCovariance", "AutoLogDetClassifier", "AutoLogDetRegressor",
    "moabb_pipelines", "ChannelSelector", "smooth_tensors", "inspection", "stats",
}  # fmt: skip


def untimed(names):
    """Return the public functions and estimators that no case is named after."""
    public = [name for name in logdet.divergences.__all__ if name.islower()] + logdet.__all__
    words = {word for name in names for word in re.findall(r"\w+", name)}
    return sorted(
        set(public) - words - _TIMED_APART - {"divergences", "linalg", "warm_up", "KeepDomains"}
    )


def measure(wanted, ratios):
    for data, group in all_cases():
        for name, ours, peer_name, peer, check in group:
            if not re.search(wanted, name):
                if name.endswith((".fit", ".fit + predict")):
                    ours(), peer()  # The next cases need the fitted models.
                continue
            with careful_share() as share:
                ours()
                careful = f"{share():.1%}"
            (our_result, our_peak), (their_result, their_peak) = (
                peak_megabytes(ours),
                peak_megabytes(peer),
            )
            check(our_result, their_result)
            our_time, their_time = seconds(ours, peer, budget=0.15)
            label = f"{name}, complex" if "complex" in data else name
            ratios[label, peer_name].append((their_time / our_time, data))
            yield (
                name,
                data,
                1e3 * our_time,
                their_time / our_time,
                peer_name,
                our_peak,
                their_peak,
                careful,
            )


if __name__ == "__main__":
    describe_machine()
    warnings.filterwarnings("ignore", module="pyriemann|sklearn.svm")
    warnings.filterwarnings("ignore", "With gamma=")  # The cases fix gamma for every size.
    logdet.warm_up()
    ratios = defaultdict(list)
    with threadpool_limits(1):
        header = ["Call", "Data", "ms", "× peer", "Peer", "MB", "Peer's MB", "By singular values"]
        print_table(header, measure(" ".join(sys.argv[1:]), ratios))
    ranges = ([name, peer, *min(found), max(found)[0]] for (name, peer), found in ratios.items())
    print_table(["Call", "Peer", "Least ×", "at", "Most ×"], ranges)
    if not sys.argv[1:] and (missing := untimed(name for name, _ in ratios)):
        sys.exit(f"No case times {missing}.")
