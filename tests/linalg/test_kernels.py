"""The compiled kernels, with both kinds of cell and no slower route to hide their faults."""

from threading import Thread

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import baselines
from sklearn_logdet import (
    CommonSubspace,
    CovarianceDescriptor,
    ab_divergence,
    geodesic,
    pairwise_divergences,
)
from sklearn_logdet._linalg import lapack
from sklearn_logdet._samples.matrices import Matrices
from sklearn_logdet._tiles import broadcasting
from tests.helpers import power, spd

# Either side of a panel's edge, for each lane width.
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65]
FORMULAS = {
    (0.3, 0.7): lambda logs: baselines.ab_sum(logs, 0.3, 0.7),
    (-0.7, -0.3): lambda logs: baselines.ab_sum(logs, 0.3, 0.7),
    (0, 1): lambda logs: (np.expm1(logs) - logs).sum(-1),
    (1, 0): lambda logs: (np.expm1(-logs) + logs).sum(-1),
    (0.9, 0.35): baselines.ab_sum,
}


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setattr("sklearn_logdet._linalg.backends.PINNED", "simd")


@pytest.fixture(params=["one matrix a lane", "one matrix at a time"])
def cells(request, monkeypatch):
    from sklearn_logdet._linalg import simd
    from sklearn_logdet._linalg.kernels import memory

    lanes = memory.WIDTH if request.param == "one matrix a lane" else 1
    caches = simd._comparing_plan, memory.workspace_for
    for module in (simd, memory):
        monkeypatch.setattr(module, "lanes_for", lambda *_: lanes)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize("n", SIZES)
def test_factors_and_summary_are_lapacks(cells, n):
    X = spd(11, n, condition=100)
    X[[2, 9]] += 1e-9 * np.random.default_rng(0).standard_normal((2, n, n))
    ours, symmetric = Matrices(X), X.copy()
    factors, summary, _ = lapack.factor(symmetric, (1e6, 1e-6), keeps_factors=True)
    assert_array_equal(ours.matrices, ours.matrices.mT)
    assert_allclose(ours.matrices, symmetric, rtol=1e-15)
    assert_allclose([ours.lower, ours.inverse], factors, atol=1e-12)
    assert_allclose(ours.summary, summary, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("n", SIZES)
def test_pairs_and_grids_need_no_other_route(cells, monkeypatch, n):
    monkeypatch.delattr(Matrices, "careful_spectra")
    monkeypatch.delattr(broadcasting, "_with_factors")
    P, Q = 5 * spd(37, n), spd(37, n, seed=1)  # More than a queue holds, and well apart.
    logs = baselines.all_log_spectra(P[:3], Q), baselines.log_spectra(P, Q)
    for (alpha, beta), formula in FORMULAS.items():
        grid = pairwise_divergences(P[:3], Q, alpha=alpha, beta=beta)
        assert_allclose(grid, formula(logs[0]), rtol=1e-10)
        assert_allclose(ab_divergence(P, Q, alpha=alpha, beta=beta), formula(logs[1]), rtol=1e-10)


@pytest.mark.parametrize("n", SIZES)
def test_eigenvectors_need_no_other_route(cells, monkeypatch, n):
    P, Q = spd(11, n), spd(11, n, seed=1)
    monkeypatch.delattr(np.linalg, "svd")
    root, inverse_root = power(P, 0.5), power(P, -0.5)
    expected = root @ power(inverse_root @ Q @ inverse_root, 0.3) @ root
    assert_allclose(geodesic(P, Q, 0.3), expected, atol=1e-11)


@pytest.mark.parametrize("point", FORMULAS)
@pytest.mark.parametrize("side", ["P", "Q"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda X: X * np.nan, "not finite"),
        (lambda X: X + np.diag([0, 0, 0, 0, np.inf]), "not finite"),
        (lambda X: X + np.diag([np.inf], 4), "not finite"),
        (lambda X: -X, "not positive definite"),
        (lambda X: 0 * X, "all zero"),
        (lambda X: X[:, :4] @ X[:4], "singular"),
        (lambda X: X + 1e-3 * np.eye(5, k=4), "not symmetric"),
    ],
)
def test_one_bad_matrix_among_pairs_is_named(cells, point, side, spoil, cause):
    pairs = {"P": spd(40, 5).reshape(4, 10, 5, 5), "Q": spd(40, 5, seed=1).reshape(4, 10, 5, 5)}
    pairs[side][2, 7] = spoil(pairs[side][2, 7])
    with pytest.raises(ValueError, match=rf"^{side}\[2, 7\] is .*{cause}") as caught:
        ab_divergence(**pairs, alpha=point[0], beta=point[1])
    assert caught.value.__context__ is None


@pytest.mark.parametrize("n", [1, 3, 24, 25])
def test_complex_matrices_need_no_other_route(cells, monkeypatch, n):
    P, Q = 5 * spd(19, n, complex_=True), spd(19, n, seed=1, complex_=True)
    factored = Matrices(P + 1e-17j)
    assert_array_equal(factored.matrices, factored.matrices.conj().mT)
    assert_allclose(factored.lower, np.linalg.cholesky(P), atol=1e-13)
    assert_allclose(factored[3:].inverse, np.linalg.inv(factored.lower[3:]), atol=1e-13)
    monkeypatch.delattr(Matrices, "careful_spectra")
    monkeypatch.delattr(broadcasting, "_with_factors")
    for (alpha, beta), formula in FORMULAS.items():
        paired = ab_divergence(P, Q, alpha=alpha, beta=beta)
        assert_allclose(paired, formula(baselines.log_spectra(P, Q)), rtol=1e-10)
        for Y in (Q, Q.real):
            grid = pairwise_divergences(P[:3], Y, alpha=alpha, beta=beta)
            assert_allclose(grid, formula(baselines.all_log_spectra(P[:3], Y)), rtol=1e-10)


@pytest.mark.parametrize("compare", [ab_divergence, pairwise_divergences])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (1e-3j * np.eye(3), "not symmetric"),
        (1e-3j * (1 - np.eye(3)), "not symmetric"),
        (np.full((3, 3), np.inf), "not finite"),
        (-100 * np.eye(3), "not positive definite"),
    ],
)
def test_one_bad_complex_matrix_is_named(compare, fault, cause):
    P, Q = spd(20, 3, complex_=True).reshape(2, 10, 3, 3)
    Q[7] += fault
    with pytest.raises(ValueError, match=rf"^[QY]\[7\] is {cause}"):
        compare(P, Q)


def test_float32_pairs_are_held_to_their_own_precision():
    P = spd(9, 4, condition=1e8)
    assert ab_divergence(P, 2 * P).min() > 0
    with pytest.raises(ValueError, match="singular"):
        ab_divergence(P.astype("f4"), 2 * P.astype("f4"))


def test_long_lists_of_pairs_are_cut_into_tasks():
    P, Q = spd(3001, 22), spd(3001, 22, seed=1)
    Q[2999] = P[2999]
    found = ab_divergence(P, Q, alpha=0.9, beta=0.35)
    assert found[2999] == 0
    assert_allclose(found, baselines.ab_sum(baselines.log_spectra(P, Q)), atol=1e-11)


def test_factors_that_were_left_out_come_back():
    X = spd(90, 20)
    whole, lean = Matrices(X, factored=True), Matrices(X, "X")
    assert lean[2:5].factors is None
    assert_allclose(lean[2:5].inverse, whole.inverse[2:5])
    for first, second in [(lean, whole), (whole, lean)]:
        assert_allclose(first.followed_by([second]).lower, np.tile(whole.lower, (2, 1, 1)))


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 9, 22])
@pytest.mark.parametrize("n_times", [2, 7, 8, 9, 31, 512, 513, 1500])
def test_moments_are_numpys(n, n_times):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5, n, n_times)) + 1e6 * rng.standard_normal((5, n, 1))
    centred = X - X.mean(axis=2, keepdims=True)
    found = CovarianceDescriptor("sample").fit_transform(X)
    assert_array_equal(found, found.mT)
    assert_allclose(found, centred @ centred.mT / n_times, atol=1e-13)
    kept = CovarianceDescriptor("sample", mean="keep").fit_transform(X)
    assert_allclose(kept, X @ X.mT / n_times, rtol=1e-13)


def test_constant_channels_are_flat_at_any_length():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2, 12, 200_001))
    X[:, 2:] = rng.uniform(size=(10, 1))
    assert CovarianceDescriptor().fit(X).flat_channels_.tolist() == [False] * 2 + [True] * 10
    assert CommonSubspace().fit(X).rank_ == 2


def test_threads_that_find_factors_on_demand_do_not_deadlock():
    X = spd(300, 8, complex_=True)
    threads = [
        Thread(
            target=lambda: [pairwise_divergences(X[:20] * 1.00001, X, n_jobs=1) for _ in range(8)],
            daemon=True,
        )
        for _ in range(4)
    ]
    pairwise_divergences(X[:2])
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(timeout=60)
        assert not thread.is_alive()
