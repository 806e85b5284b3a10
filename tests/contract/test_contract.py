"""The numerical contract, against 90-digit arithmetic."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.geometry import distance

from sklearn_logdet import ab_divergence, ab_kernel, divergences, pairwise_divergences
from sklearn_logdet._linalg import backends, formulas
from sklearn_logdet._samples.matrices import Matrices
from tests import oracle
from tests.helpers import POINTS, power, spd


@functools.cache
def hard_pairs(n, condition, complex_):
    """Pairs from far apart to equal but for rounding, with their exact spectra."""
    gaps = [1.0, 0.7, 0.3, 1e-1, 1e-2, 1e-4, 1e-7, 1e-11]
    Q, far = spd(2 * len(gaps), n, condition=condition, seed=n, complex_=complex_).reshape(
        2, -1, n, n
    )
    root, steps = power(Q, 0.5), spd(len(gaps), n, condition=3, seed=1, complex_=complex_)
    near = root @ np.array([power(step, gap) for step, gap in zip(steps, gaps, strict=True)]) @ root
    P, Q = np.concatenate([far, (near + near.conj().mT) / 2]), np.concatenate([Q, Q])
    return P, Q, [oracle.log_spectrum(p, q) for p, q in zip(P, Q, strict=True)]


@pytest.mark.parametrize("condition", [10, 1e3, 1e6])
@pytest.mark.parametrize(
    ("n", "complex_"), [(1, False), (2, False), (3, False), (6, False), (9, False), (3, True)]
)
def test_relative_error_is_below_1e_9(backend, n, complex_, condition):
    P, Q, spectra = hard_pairs(n, condition, complex_)
    for alpha, beta in POINTS:
        for symmetrize in (None, "mean", "jensen"):
            exact = [oracle.divergence(logs, alpha, beta, symmetrize) for logs in spectra]
            options = {"alpha": alpha, "beta": beta, "symmetrize": symmetrize}
            assert_allclose(ab_divergence(P, Q, **options), exact, rtol=1e-9, err_msg=str(options))
            grid = pairwise_divergences(P, Q, **options)
            assert_allclose(grid.diagonal(), exact, rtol=1e-9, err_msg=str(options))


@functools.cache
def exact_distances(geometry, *case):
    return [
        oracle.squared_distance(p, q, geometry) for p, q in zip(*hard_pairs(*case)[:2], strict=True)
    ]


@pytest.mark.parametrize("geometry", ["Euclidean", "LogEuclidean", "BuresWasserstein"])
@pytest.mark.parametrize("condition", [10, 1e3, 1e6])
@pytest.mark.parametrize(("n", "complex_"), [(1, False), (3, False), (6, False), (3, True)])
@pytest.mark.parametrize("scale", [1, 2.0**-80])
def test_the_other_geometries_keep_it_too(backend, geometry, n, complex_, condition, scale):
    P, Q, _ = hard_pairs(n, condition, complex_)
    degree = {"Euclidean": 2, "LogEuclidean": 0, "BuresWasserstein": 1}[geometry]
    exact = np.array(exact_distances(geometry, n, condition, complex_)) * scale**degree
    options = {"divergence": getattr(divergences, geometry)()}
    assert_allclose(
        pairwise_divergences(scale * P, scale * Q, **options).diagonal(), exact, rtol=1e-9
    )
    within = pairwise_divergences(scale * np.concatenate([P, Q]), **options)
    assert_allclose(within.diagonal(len(P)), exact, rtol=1e-9)


@pytest.mark.parametrize("point", [(0.5, 0.5), (0, 0), (1, 0), (0.9, 0.35)])
def test_beyond_1e6_the_error_is_that_of_singular_values(backend, point):
    P, Q = spd(12, 4, condition=1e11).reshape(2, 6, 4, 4)
    exact = np.array(
        [oracle.divergence(oracle.log_spectrum(*pair), *point) for pair in zip(P, Q, strict=True)]
    )
    singular = np.linalg.svd(np.linalg.solve(np.linalg.cholesky(Q), np.linalg.cholesky(P)))[1]
    reference = np.array([oracle.divergence(logs, *point) for logs in 2 * np.log(singular)])
    ours = ab_divergence(P, Q, alpha=point[0], beta=point[1])
    assert abs(ours / exact - 1).max() <= 10 * abs(reference / exact - 1).max()


@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 0.5), (0, 1), (0.9, 0.35)])
def test_hard_pairs_hidden_in_a_large_batch(backend, alpha, beta):
    X = spd(301, 5)
    X[17], X[222] = spd(2, 5, condition=1e6, seed=3)
    X[290] = X[100] * (1 + 1e-10)
    X[40] = X[250]
    D = pairwise_divergences(X, alpha=alpha, beta=beta)
    assert D[40, 250] == D[250, 40] == 0
    for i, j in [(17, 222), (222, 17), (100, 290), (290, 100), (17, 18), (101, 290)]:
        exact = oracle.divergence(oracle.log_spectrum(X[i], X[j]), alpha, beta)
        assert D[i, j] == pytest.approx(exact, rel=1e-9, abs=0)


def test_scalar_function_over_the_plane(backend):
    rng = np.random.default_rng(0)
    for _ in range(60):
        alpha, beta = rng.choice([-1, 1], 2) * 10 ** rng.uniform(-12, 1.3, 2)
        x = rng.choice([-1, 1], 12) * 10 ** rng.uniform(-9, 2, 12)
        for mode, symmetrize in enumerate((None, "mean", "jensen")):
            got = backends.for_pairs(1, 1, 1).sum_ab_terms(x[None], None, alpha, beta, mode)
            assert_allclose(
                got, [oracle.divergence([v], alpha, beta, symmetrize) for v in x], rtol=1e-12
            )


@pytest.mark.parametrize("n", [*range(1, 14), 22, 33, 65])
@pytest.mark.parametrize("complex_", [False, True])
def test_every_size_and_count_agrees_with_pyriemann(backend, n, complex_):
    X, Y = spd(7, n, complex_=complex_), spd(37 if n < 30 else 9, n, seed=1)
    peer = {"A": X[:, None] + 0 * Y, "B": Y + 0 * X[:, None]}
    assert_allclose(
        pairwise_divergences(X, Y, alpha=0, beta=0),
        distance.distance_riemann(**peer) ** 2 / 2,
        rtol=1e-9,
    )
    assert_allclose(
        pairwise_divergences(X, Y), 4 * distance.distance_logdet(**peer) ** 2, rtol=1e-8
    )
    assert_allclose(
        pairwise_divergences(X, Y, alpha=0, beta=1),
        2 * distance.distance_kullback(**peer),
        rtol=1e-8,
    )


@pytest.mark.parametrize("n", [3, 6])
@pytest.mark.parametrize("kind", ["diagonal", "nearly diagonal", "repeated", "block", "integer"])
def test_structured_matrices(backend, kind, n):
    rng = np.random.default_rng(0)
    tiny = 10.0 ** rng.integers(-200, -5, (40, n, n))
    X = {
        "diagonal": np.eye(n) * rng.integers(1, 4, (40, 1, n)),
        "nearly diagonal": np.eye(n) * rng.uniform(1, 4, (40, 1, n)) + tiny + tiny.mT,
        "repeated": np.eye(n) + np.ones((n, n)) * rng.uniform(size=(40, 1, 1)),
        "block": np.kron(np.eye(3), spd(40, n // 2 + 1))[:, :n, :n],
        "integer": 3 * np.eye(n)
        + (np.eye(n, k=1) + np.eye(n, k=-1)) * rng.integers(-1, 2, (40, 1, 1)),
    }[kind]
    ratios = np.linalg.eigvals(X[:, None] @ np.linalg.inv(X)).real
    assert_allclose(
        pairwise_divergences(X, alpha=0, beta=0),
        (np.log(ratios) ** 2).sum(-1) / 2,
        rtol=1e-9,
        atol=1e-25,
    )


@pytest.mark.parametrize(("alpha", "beta"), POINTS)
def test_scale_and_units_change_nothing(backend, alpha, beta):
    X, units = spd(12, 5, condition=3), np.array([1e-13, 1e-13, 1e-5, 1.0, 1e8])
    expected = pairwise_divergences(X, alpha=alpha, beta=beta)
    for changed in (X * 1e-30, X * 1e30, X * units * units[:, None]):
        assert_allclose(pairwise_divergences(changed, alpha=alpha, beta=beta), expected, rtol=1e-9)


@pytest.mark.parametrize(("alpha", "beta"), POINTS)
def test_equal_matrices_give_exactly_zero(backend, alpha, beta):
    X = spd(9, 4, condition=1e5)
    for symmetrize in (None, "mean", "jensen"):
        assert (
            not pairwise_divergences(X, X.copy(), alpha=alpha, beta=beta, symmetrize=symmetrize)
            .diagonal()
            .any()
        )


@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 0.5), (1, 0), (0.9, 0.35)])
def test_threads_change_no_bit_and_tiles_cover_every_pair(backend, alpha, beta):
    X = spd(530, 3)
    one, two = (pairwise_divergences(X, alpha=alpha, beta=beta, n_jobs=k) for k in (1, 2))
    assert_array_equal(one, two)
    assert_allclose(one, pairwise_divergences(X, X.copy(), alpha=alpha, beta=beta), rtol=1e-9)
    assert_allclose(one[::29], ab_divergence(X[::29, None], X, alpha=alpha, beta=beta), rtol=1e-9)


def test_ordinary_pairs_stay_on_the_fast_routes(backend, monkeypatch):
    monkeypatch.delattr(Matrices, "careful_spectra")
    for alpha, beta in POINTS:
        assert pairwise_divergences(spd(40, 8, condition=100), alpha=alpha, beta=beta).min() == 0


def test_kernel_is_the_exponential_of_the_symmetrised_divergence():
    X, Y = spd(5, 3), spd(9, 3, seed=1)
    both = ab_divergence(X[:, None], Y, alpha=1, beta=0.2) + ab_divergence(
        Y, X[:, None], alpha=1, beta=0.2
    )
    assert_allclose(ab_kernel(X, Y, alpha=1, beta=0.2, gamma=0.7), np.exp(-0.35 * both))
    assert_allclose(ab_kernel(Y[:2], Y), ab_kernel(Y)[:2])
    assert ab_kernel([[[1.0]], [[100.0]]], alpha=1, beta=-1, gamma=1)[0, 1] == 0


def test_noise_estimate_is_infinite_for_a_failed_spectrum():
    assert formulas.spectrum_error(np.array(-1e-20), np.array(1.0), 1.0) == np.inf
