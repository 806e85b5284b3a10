"""Landmarks, sparse graphs, memory and interruption."""

import _thread
import signal
import threading
import time

import numpy as np
import pytest
from joblib import cpu_count
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.cluster import MiniBatchKMeans, SpectralClustering
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.timing import peak_megabytes
from sklearn_logdet import (
    LogDetKernel,
    LogDetKNeighborsClassifier,
    LogDetNystroem,
    LogDetSearchCV,
    LogDetSpectralClustering,
    LogDetSVC,
    ab_kernel,
    pairwise_divergences,
    pairwise_divergences_chunked,
    volume_to_samples,
)
from sklearn_logdet._parallel.blas import count_threads
from sklearn_logdet._parallel.threads import in_threads
from sklearn_logdet.datasets import make_spd_classes
from tests.helpers import spd

X, y = make_spd_classes(3000, n_channels=3, n_classes=3, n_times=60, separation=1.5, random_state=0)


def test_nystroem_approximates_the_kernel():
    model = LogDetNystroem(150, gamma=0.5, random_state=0).fit(X)
    features = model.transform(X[:300])
    assert abs(features @ features.T - ab_kernel(X[:300], gamma=0.5)).max() < 0.02
    clusters = make_pipeline(model, MiniBatchKMeans(3, n_init=5, random_state=0)).fit_predict(X)
    assert adjusted_rand_score(y, clusters) > 0.95


def test_nystroem_stays_bounded_on_an_indefinite_kernel():
    model = LogDetNystroem(200, alpha=1, beta=0, relative_gamma=0.3, random_state=0).fit(X)
    far = spd(500, 3)
    landmarks, options = X[model.component_indices_], {"alpha": 1, "beta": 0, "gamma": model.gamma_}
    w, V = np.linalg.eigh(ab_kernel(landmarks, **options))
    clipped = ab_kernel(far, landmarks, **options) @ V[:, w > 0] / np.sqrt(w[w > 0])
    # A sample's kernel with itself is 1; merely clipping the spectrum misses that widely.
    assert (model.transform(far) ** 2).sum(axis=1).max() < 2 < 20 < (clipped**2).sum(axis=1).max()


def test_dense_spectral_clustering_is_scikit_learns():
    ours = LogDetSpectralClustering(
        4, gamma=0.3, regularization=0, assign_labels="cluster_qr", random_state=0
    ).fit(X[:200])
    theirs = SpectralClustering(
        4, affinity="precomputed", assign_labels="cluster_qr", random_state=0
    )
    assert ours.affinity_ == "rbf"
    assert_array_equal(ours.labels_, theirs.fit_predict(ab_kernel(X[:200], gamma=0.3)))


@pytest.mark.parametrize("affinity", ["auto", "nearest_neighbors"])
def test_spectral_clustering_at_scale_and_on_new_samples(affinity):
    model = LogDetSpectralClustering(3, affinity=affinity, random_state=0).fit(X[:2500])
    assert model.affinity_ == affinity.replace("auto", "landmarks")
    assert adjusted_rand_score(y, np.append(model.labels_, model.predict(X[2500:]))) > 0.95
    assert_array_equal(model.predict(X[:50]), model.labels_[:50])


@pytest.mark.parametrize("count", [600, 3000])
def test_a_few_outliers_do_not_become_clusters(count):
    spoilt = X[:count].copy()
    spoilt[:6] *= np.repeat([1e-4, 1e4], 3)[:, None, None]
    labels = LogDetSpectralClustering(3, random_state=0).fit_predict(spoilt)
    assert adjusted_rand_score(y[6:count], labels[6:]) > 0.95


def test_disconnected_graphs():
    far, parts = X[::3][:600] * 1e3 ** (np.arange(600) % 3)[:, None, None], np.arange(600) % 3
    options = {"affinity": "nearest_neighbors", "random_state": 0}
    assert adjusted_rand_score(parts, LogDetSpectralClustering(3, **options).fit_predict(far)) == 1
    finer = LogDetSpectralClustering(5, **options).fit_predict(far)
    assert len(set(zip(parts, finer, strict=True))) == len(set(finer)) == 5
    with pytest.warns(UserWarning, match="falls into 3 parts"):
        coarser = LogDetSpectralClustering(2, **options).fit_predict(far)
    assert len(set(zip(parts, coarser, strict=True))) == 3


def test_connectivity_separates_equal_tissue_in_different_places():
    stripes = np.broadcast_to(np.arange(18)[:, None, None] // 6, (18, 12, 3))
    tensors = np.array([np.eye(3), np.diag([3, 0.3, 0.3]), np.eye(3)])[stripes] * spd(
        648, 3, condition=1.1
    ).reshape(18, 12, 3, 3, 3)
    mask = np.ones(stripes.shape, dtype=bool)
    mask[:2, :2], mask[0, 0, 0] = False, True  # Leaves one voxel on its own.
    samples, mask = volume_to_samples(tensors, mask)
    model = LogDetSpectralClustering(
        3, connectivity=grid_to_graph(*mask.shape, mask=mask), random_state=0
    )
    assert adjusted_rand_score(stripes[mask][1:], model.fit_predict(samples)[1:]) == 1
    assert model.labels_[0] >= 0
    with pytest.raises(ValueError, match="connectivity has shape"):
        model.fit(samples[1:])


@pytest.mark.parametrize("labels", [y[:150], None])
def test_the_search_tunes_clustering_with_or_without_labels(labels):
    grid = {"n_clusters": [2, 3, 6], "alpha": [0.5, 1]}
    search = LogDetSearchCV(LogDetSpectralClustering(random_state=0), grid, cv=3)
    balanced = np.eye(3) * 20.0 ** np.eye(3)[y[:150], None] * X[::3][:150] / np.abs(X[0])
    assert search.fit(balanced, labels).best_params_["n_clusters"] == 3


def test_chunks_and_out(tmp_path, capsys):
    expected = pairwise_divergences(X[:300], alpha=1)
    with config_context(working_memory=0.5):
        blocks = list(pairwise_divergences_chunked(X[:300], alpha=1))
    assert len(blocks) > 3
    assert_allclose(np.vstack(blocks), expected, rtol=1e-9)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", "f4", (300, 300))
    assert pairwise_divergences(X[:300], alpha=1, out=out, verbose=1) is out
    assert_allclose(out, expected, rtol=1e-6)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "model", [LogDetSVC(), LogDetKNeighborsClassifier(symmetrize="jensen")], ids=repr
)
def test_prediction_stays_within_working_memory(model):
    queries = np.tile(X, (3, 1, 1))
    expected = model.fit(X[:1000], y[:1000]).predict(queries)
    with config_context(working_memory=2):
        predicted, peak = peak_megabytes(lambda: model.predict(queries))
    assert_array_equal(predicted, expected)
    assert peak < 12  # The whole matrix would take 72.


@pytest.mark.parametrize(
    "call",
    [pairwise_divergences, LogDetKernel().fit, lambda X: LogDetSVC().fit(X, np.arange(len(X)) % 2)],
)
def test_what_cannot_fit_in_memory_is_refused(call):
    with pytest.raises(MemoryError, match=r"1,000,000.*GB.*LogDetNystroem"):
        call(np.ones((10**6, 1, 1)))


@pytest.fixture
def interruptible():
    """A shell starts background jobs with SIGINT ignored, and Python then raises nothing."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_leaves_the_remaining_tiles_undone(n_jobs):
    large, out = spd(1000, 48), np.full((1000, 1000), np.nan)
    before = threadpool_info()

    def interrupt_once_started():
        while np.isnan(out[0, 0]):
            time.sleep(0.005)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        pairwise_divergences(large, large.copy(), alpha=1, out=out, n_jobs=n_jobs)
    assert np.isnan(out).mean() > 0.7
    assert [library["num_threads"] for library in threadpool_info()] == [
        library["num_threads"] for library in before
    ]


def test_an_error_in_one_thread_stops_the_others():
    done = []

    def work(task):
        if task == 3:
            raise ZeroDivisionError
        time.sleep(0.002)
        done.append(task)

    with pytest.raises(ZeroDivisionError):
        in_threads(work, range(5000), n_jobs=2)
    assert 0 < len(done) < 2500


def test_the_workers_of_a_search_share_the_cores(monkeypatch):
    for library in ("OMP", "OPENBLAS", "MKL"):
        monkeypatch.delenv(f"{library}_NUM_THREADS", raising=False)
    search = GridSearchCV(
        LogDetSVC(), {"C": [1]}, scoring=lambda *_: count_threads(None), cv=2, n_jobs=2
    )
    assert search.fit(X[:30], y[:30]).best_score_ == max(1, cpu_count() // 2)


def test_threads_follow_the_blas_limit():
    for limit in (1, 2):
        with threadpool_limits(limit):
            assert count_threads(None) == limit
