"""Whole scripts from start to exit, one thread each: python -m benchmarks.jobs [pattern]."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec

import numpy as np

from .scripts import SCRIPTS
from .timing import describe_machine, print_table


def run(arguments, cache, threads=1):
    """Return the seconds that a new Python process takes, and what it prints."""
    settings = {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)}
    environment = {**os.environ, **settings, "NUMBA_CACHE_DIR": cache}
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
    return time.perf_counter() - start, output


def timed(name, side, cache=None, threads=1):
    """Return the time and the score of a script. No cache is a new installation."""
    with tempfile.TemporaryDirectory() as empty:
        seconds, score = run(["-m", "benchmarks.scripts", name, side], cache or empty, threads)
    return seconds, float(score)


def rows(pattern, cache):
    for name in filter(re.compile(pattern).search, SCRIPTS):
        peers = ["pyriemann"] + ["nilearn"] * (name == "Connectomes" and bool(find_spec("nilearn")))
        runs = [("ours", cache), ("ours",), ("ours", cache, 2), *([peer] for peer in peers)]
        rounds = []  # All take turns, so a busy moment hurts all alike.
        while len(rounds) < 2 or (len(rounds) < 4 and np.sum(rounds, (0, 1))[0] < 40):
            rounds.append([timed(name, *one) for one in runs])
        (ours, our_score), (new, _), (with_two, _), *others = np.min(rounds, axis=0).tolist()
        for peer, (theirs, their_score) in zip(peers, others, strict=True):
            label = name if peer == "pyriemann" else f"{name}, against {peer}"
            scores = f"{our_score:.2f}, {their_score:.2f}"
            yield label, ours, theirs, theirs / ours, theirs / new, ours / with_two, scores


if __name__ == "__main__":
    describe_machine()
    compileall.compile_dir(
        find_spec("sklearn_logdet").submodule_search_locations[0], quiet=1
    )  # As pip does.
    with tempfile.TemporaryDirectory() as cache:
        steps = {
            "Import": "import sklearn_logdet",
            "Import of scikit-learn's pipeline": "import sklearn.pipeline",
            "Import and `warm_up()`, which compiles": "import sklearn_logdet as s; s.warm_up()",
            "The same in a later process": "import sklearn_logdet as s; s.warm_up()",
        }
        print_table(["Step", "Seconds"], ([k, run(["-c", v], cache)[0]] for k, v in steps.items()))
        header = ["Job", "Ours, s", "Theirs, s", "Times as fast", "On a new installation"]
        header += ["Two threads over one", "Scores: ours, theirs"]
        print_table(header, rows(" ".join(sys.argv[1:]), cache))
