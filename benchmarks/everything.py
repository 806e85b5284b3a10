"""Every public call beside its peer, on one thread: python -m benchmarks.everything [text].

With a text, only the cases whose name holds it run. The last table gives each call's range.
"""

import sys
import warnings
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet._engine import lapack, tiling

from . import cases, tasks
from .timing import describe_machine, peak_megabytes, print_table, seconds, wishart

SIZES = [2, 3, 5, 8, 14, 22, 32, 64, 128, 256]


def many(n):
    """Return an odd count for which pyRiemann's all-pairs takes about half a second."""
    return int((0.5e6 / (0.6 + 0.035 * n**2)) ** 0.5) | 1


def all_cases():
    drawn = sorted(np.random.default_rng().integers(4, 100, 2).tolist())
    for n in SIZES + drawn:
        X, Y = wishart(many(n), n), wishart(many(n), n, seed=1)
        yield f"n={n}, {len(X)}²", cases.pairwise_cases(X, Y)
        yield f"n={n}, 1 × {min(37, len(Y))}", cases.pairwise_cases(X[:1], Y[:37])
        yield f"n={n}, one pair", cases.paired_cases(X[0], Y[0])
        yield f"n={n}, {len(X)} pairs", cases.paired_cases(X, Y)
    for n in (3, 22, 64):
        X, Y = wishart(many(n), n), wishart(many(n), n, seed=1)
        yield f"n={n}, 27 within", cases.pairwise_cases(X[:27], None)
        yield f"n={n}, float32", cases.pairwise_cases(X.astype("f4"), Y.astype("f4"))
        yield f"n={n}, complex", cases.pairwise_cases(wishart(many(n), n, complex_=True), None)
        yield f"n={n}, {len(X)} pairs", cases.named_cases(X, Y)
        yield f"n={n}, {len(X)}²", cases.kernel_cases(X, Y)
    for n, count in [(3, 37), (3, 1001), (22, 37), (22, 287), (64, 37), (64, 141)]:
        yield f"n={n}, {count} samples", cases.learner_cases(n, count)
    for shape in [(1, 22, 500), (288, 22, 500), (900, 64, 240), (2520, 8, 52)]:
        yield str(shape), cases.signal_cases(*shape)
    for count in (37, 1001):
        yield f"{count} samples", cases.other_cases(count)
    yield "about 100²", cases.descriptor_cases()
    if tasks.DATA.is_dir():
        for name in ("eeg_motor_imagery", "motion_activities"):
            for estimator in ("oas", "sample"):
                X = logdet.CovarianceDescriptor(estimator).fit_transform(
                    tasks.load(name)["X"][:456:3]
                )
                yield f"{name}, {estimator}", cases.pairwise_cases(X, None)


@contextmanager
def careful_share():
    """Yield a function that gives the share of pairs handed to the careful route so far."""
    made, make = [], tiling._pairs
    with (
        mock.patch.object(
            tiling, "_pairs", lambda *args: made.append(len(pairs := make(*args))) or pairs
        ),
        mock.patch.object(lapack, "careful_spectra", wraps=lapack.careful_spectra) as careful,
    ):
        yield (
            lambda: (
                sum(len(call.args[2]) for call in careful.call_args_list) / sum(made)
                if made
                else 0.0
            )
        )


def measure(wanted, ratios):
    for data, group in all_cases():
        for name, ours, peer_name, peer, check in group:
            if wanted not in name:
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
            ratios[name, peer_name].append((their_time / our_time, data))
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
    logdet.pairwise_divergences(wishart(2000, 3))  # Loads the compiled code, as large jobs do.
    logdet.ab_mean(wishart(100_000, 3))
    ratios = defaultdict(list)
    with threadpool_limits(1):
        header = ["Call", "Data", "ms", "× peer", "Peer", "MB", "Peer's MB", "Careful"]
        print_table(header, measure(" ".join(sys.argv[1:]), ratios))
    ranges = ([name, peer, *min(found), max(found)[0]] for (name, peer), found in ratios.items())
    print_table(["Call", "Peer", "Least ×", "at", "Most ×"], ranges)
