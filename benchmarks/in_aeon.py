"""What runs in aeon's own environment: ``python in_aeon.py`` answers one pickled request."""

import pickle
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits


def load(package, name):
    from aeon.datasets import load_from_ts_file

    folder = Path(find_spec(package).origin).parent / "datasets" / "data" / name
    parts = [load_from_ts_file(str(folder / f"{name}_{part}.ts")) for part in ("TRAIN", "TEST")]
    return [([trial.tolist() for trial in X], y.tolist()) for X, y in parts]


def minirocket(jobs):
    """Return the predictions and the time of each job, without that of compiling."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    def run(train, y, test):
        start = time.perf_counter()
        predicted = MiniRocketClassifier(random_state=0).fit(train, y).predict(test)
        return predicted.tolist(), time.perf_counter() - start

    with threadpool_limits(1):
        run(jobs[0][0][:4], np.arange(4) % 2, jobs[0][2][:2])
        return [run(*job) for job in jobs]


if __name__ == "__main__":
    function, *arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[function](*arguments), sys.stdout.buffer)
