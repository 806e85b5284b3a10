"""Work on a two-worker dask cluster that these tests start on loopback."""

import contextlib
import os
import pickle
import threading

import joblib
import numpy as np
import pytest
from distributed import Client, Future, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

from sklearn_logdet import (
    LogDetNearestNeighbors,
    LogDetSearchCV,
    LogDetSVC,
    pairwise_divergences,
    warm_up,
)
from sklearn_logdet.datasets import make_spd_classes
from sklearn_logdet.divergences import SpectralDivergence

X, y = make_spd_classes(2400, n_channels=6, separation=0.3, random_state=0)
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def client():
    warm_up()
    # A free port: with None the scheduler takes 8787, which another test process may hold.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "job",
    [
        lambda: pairwise_divergences(X, alpha=0.9, beta=0.35),
        lambda: np.array(
            LogDetNearestNeighbors()
            .fit(X)
            .kneighbors(np.concatenate([k * X for k in (1, 1.1, 1.2, 1.3, 1.4)]))
        ),
        lambda: (
            LogDetSearchCV(LogDetSVC(), {"alpha": [0.5, 1]})
            .fit(X[:200], y[:200])
            .cv_results_["mean_test_score"]
        ),
    ],
    ids=["pairwise", "neighbours", "search"],
)
def test_results_equal_the_local_ones(client, job):
    client.restart()  # Workers that have loaded no kernels yet.
    expected, before = job(), tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(job(), expected)
    assert tasks_done(client) - before > 2


def test_the_data_is_sent_once(client, monkeypatch):
    sizes, submit = [], client.submit

    def measured(*task, **options):
        sizes.append(len(pickle.dumps([part for part in task if not isinstance(part, Future)])))
        return submit(*task, **options)

    monkeypatch.setattr(client, "submit", measured)
    with joblib.parallel_config(backend="dask"):
        pairwise_divergences(X, X.copy(), alpha=0.9)
    assert len(sizes) > 3
    assert sizes[0] > X.nbytes > 10 * sum(sizes[1:])


class Fatal(SpectralDivergence):
    """Ends the first worker that uses it."""

    def __init__(self, marker=None, home=None):
        self.marker = marker
        self.home = home

    def of_spectrum(self, logs):
        if os.getpid() != self.home:
            with contextlib.suppress(FileExistsError):
                self.marker.touch(exist_ok=False)
                os._exit(1)
        return np.abs(logs).sum(axis=0)


def test_a_lost_worker_is_survived(client, tmp_path):
    divergence = Fatal(tmp_path / "lost", os.getpid())
    expected = pairwise_divergences(X, X.copy(), divergence=divergence)
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(pairwise_divergences(X, X.copy(), divergence=divergence), expected)
    assert divergence.marker.exists()


@pytest.mark.parametrize(
    ("model", "count"),
    [(LogDetSearchCV(LogDetSVC(), {"alpha": [0.5, 1]}, cv=2), 120), (LogDetSVC(alpha=1), 2400)],
    ids=["search", "SVC"],
)
def test_work_inside_a_task_stays_on_its_worker(client, model, count):
    data, labels = make_spd_classes(count, n_channels=8, random_state=0)
    expected, found = cross_val_score(model, data, labels, cv=4), []

    def job():
        with joblib.parallel_config(backend="dask"):
            found.append(cross_val_score(model, data, labels, cv=4, n_jobs=-1))

    (thread := threading.Thread(target=job, daemon=True)).start()
    thread.join(120)  # A deadlock must fail the test, not hang it.
    assert_array_equal(found, [expected])
