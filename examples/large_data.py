"""
Large data and dask
===================

Exact neighbours and a linear model for a whole tensor field, then the same search on a dask
cluster. Pass a ``.npy`` file of matrices. Without one, a synthetic field is used.
"""

import argparse
import time

import joblib
import numpy as np
from distributed import Client
from sklearn.cluster import MiniBatchKMeans
from sklearn.pipeline import make_pipeline

from sklearn_logdet import LogDetNearestNeighbors, LogDetNystroem, volume_to_samples
from sklearn_logdet.datasets import make_tensor_field

if __name__ == "__main__":  # dask's workers import this file.
    parser = argparse.ArgumentParser(description="Search and cluster many matrices.")
    parser.add_argument("file", nargs="?", help=".npy of shape (n_samples, n, n)")
    parser.add_argument(
        "--scheduler", help="address of your cluster; the default starts two workers"
    )
    arguments = parser.parse_args()
    if arguments.file:
        X = np.load(arguments.file, mmap_mode="r")
    else:
        X, _ = volume_to_samples(make_tensor_field((64, 64, 16), random_state=0)[0])

    start, search = time.perf_counter(), LogDetNearestNeighbors(10).fit(X)
    distances, neighbors = search.kneighbors()
    print(
        f"10 exact neighbours of each of {len(X):,} matrices: {time.perf_counter() - start:.1f} s"
    )

    model = make_pipeline(LogDetNystroem(random_state=0), MiniBatchKMeans(4, random_state=0))
    print("Cluster sizes:", np.bincount(model.fit_predict(X)))

    local = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    client = Client(arguments.scheduler) if arguments.scheduler else Client(**local)
    with client, joblib.parallel_config(backend="dask"):
        print("The cluster finds the same:", np.array_equal(search.kneighbors()[1], neighbors))
