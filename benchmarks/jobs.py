"""Whole scripts from start to exit, one thread each: python -m benchmarks.jobs [pattern]."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec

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
    """Return the best time of up to three runs, and the score. No cache is a new installation."""
    times = []
    while len(times) < 3 and sum(times) < 6:
        with tempfile.TemporaryDirectory() as empty:
            seconds, score = run(["-m", "benchmarks.scripts", name, side], cache or empty, threads)
        times.append(seconds)
    return min(times), float(score)


def rows(pattern, cache):
    for name in filter(re.compile(pattern).search, SCRIPTS):
        (ours, our_score), (new, _) = timed(name, "ours", cache), timed(name, "ours")
        with_two = timed(name, "ours", cache, threads=2)[0]
        for side in ["pyriemann"] + ["nilearn"] * (
            name == "Connectomes" and bool(find_spec("nilearn"))
        ):
            theirs, their_score = timed(name, side)
            label = name if side == "pyriemann" else f"{name}, against {side}"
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
