import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.geometry import mean as peer
from pyriemann.geometry.geodesic import geodesic_riemann
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks import tasks
from sklearn_logdet import (
    CovarianceDescriptor,
    LogDetNearestCentroid,
    ab_divergence,
    ab_mean,
    geodesic,
)
from sklearn_logdet._linalg import eigen, lapack
from sklearn_logdet._samples.matrices import Matrices
from sklearn_logdet.divergences import log_spectrum
from sklearn_logdet.divergences._alpha_beta import descent, iterates
from tests.helpers import assert_golden, golden, needs_data, power, spd

POINTS = [(0, 0), (0.5, 0.5), (0, 1), (1, 0), (0.3, 1.7), (-1, -0.4), (0, 0.4), (2, 0), (3, 3)]
SIDES = ["right", "left", "symmetric"]


def test_golden_centroids(backend):
    for case in golden("centroid"):
        point, side = (
            {"alpha": case["alpha"], "beta": case["beta"]},
            case["side"].replace("sym1", "symmetric"),
        )
        assert_golden(
            ab_mean(case["matrices"], **point, sample_weight=case["weights"], side=side), case
        )


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("n", [1, 2, 3, 6, 13])
def test_agrees_with_pyriemann(backend, n, complex_):
    X, weights = spd(21, n, complex_=complex_), np.random.default_rng(0).uniform(size=21)
    references = {
        (0, 0): peer.mean_riemann(X, tol=1e-12, maxiter=500, sample_weight=weights),
        (0.5, 0.5): peer.mean_logdet(X, tol=1e-13, maxiter=500, sample_weight=weights),
        (0, 1): peer.mean_euclid(X, sample_weight=weights),
        (1, 0): peer.mean_harmonic(X, sample_weight=weights),
        (0, 0.4): peer.mean_power(X, 0.4, zeta=1e-13, maxiter=500, sample_weight=weights),
        (0.4, 0): peer.mean_power(X, -0.4, zeta=1e-13, maxiter=500, sample_weight=weights),
    }
    for (alpha, beta), expected in references.items():
        assert_allclose(
            ab_mean(X, alpha=alpha, beta=beta, sample_weight=weights), expected, atol=2e-9
        )


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(("alpha", "beta"), POINTS)
def test_commutes_with_any_congruence(backend, alpha, beta, side):
    X, options = spd(9, 4, condition=100), {"alpha": alpha, "beta": beta, "side": side}
    A = np.random.default_rng(0).standard_normal((4, 4)) * np.array([[1e-13], [1e-5], [1], [1e6]])
    assert ab_divergence(ab_mean(A @ X @ A.T, **options), A @ ab_mean(X, **options) @ A.T) < 1e-16


@pytest.mark.parametrize("condition", [1e4, 1e8])
@pytest.mark.parametrize(("count", "n"), [(2, 3), (3, 8), (20, 5)])
def test_widely_spread_matrices_reach_a_minimum(backend, count, n, condition):
    X, nudges = spd(count, n, condition=condition, seed=n), power(spd(6, n), 1e-3)
    for alpha, beta in POINTS:
        for side, symmetrize in [("right", None), ("symmetric", "mean")]:
            mean = ab_mean(X, alpha=alpha, beta=beta, side=side)
            root = np.linalg.cholesky(mean)
            near = np.concatenate(
                [mean[None], root @ nudges @ root.T, root @ np.linalg.inv(nudges) @ root.T]
            )
            sums = ab_divergence(
                X[:, None], near, alpha=alpha, beta=beta, symmetrize=symmetrize
            ).sum(axis=0)
            assert sums[0] <= sums.min() * (1 + 1e-8)


@needs_data
@pytest.mark.parametrize("task", tasks.EIGHT)
def test_converges_on_real_data(task):
    problem = tasks.EIGHT[task]()[0]
    estimators = ["oas"] if task in ("Japanese vowels", "DTI") else ["oas", "sample"]
    for estimator in estimators:
        X = (
            problem.X
            if problem.kind == "tensors"
            else CovarianceDescriptor(estimator).fit_transform(problem.X)
        )
        for alpha, beta in [
            (0, 0),
            (0.5, 0.5),
            (0.9, 0.35),
            (2, 2),
        ]:  # A ConvergenceWarning fails the test.
            mean = ab_mean(X, alpha=alpha, beta=beta)
            sums = ab_divergence(
                X[:, None], [mean, 1.001 * mean, mean / 1.001], alpha=alpha, beta=beta
            ).sum(axis=0)
            assert sums.argmin() == 0


def test_failure_reports_the_residual():
    with pytest.warns(ConvergenceWarning, match=r"residual is \d"):
        ab_mean(spd(5, 4, condition=1e5), max_iter=1)
    with pytest.raises(ValueError, match="no centroid"):
        ab_mean(spd(5, 4), alpha=1, beta=-0.5)
    with pytest.raises(ValueError, match=r"sample_weight\[1\]"):
        ab_mean(spd(2, 4), sample_weight=[1, -1])


@pytest.mark.parametrize("complex_", [False, True])
def test_geodesic(backend, complex_):
    P, Q = spd(22, 5, complex_=complex_).reshape(2, 11, 5, 5)
    assert_allclose(geodesic(P, Q, 0.3), geodesic_riemann(P, Q, 0.3), atol=1e-12)
    assert_allclose(geodesic(P[0], Q[0], [0, 1]), [P[0], Q[0]], atol=1e-12)
    assert_allclose(geodesic(P[0], Q)[3], ab_mean([P[0], Q[3]]), atol=1e-9)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 9, 31])
def test_eigenvectors_of_any_symmetric_matrix(backend, n):
    Z = np.random.default_rng(n).standard_normal((11, n, n))
    S = np.concatenate(
        [
            Z + Z.mT,
            Z * np.eye(n),
            Z[:, :, :1] @ Z[:, :, :1].mT,
            [np.zeros((n, n)), np.ones((n, n)), 1e200 * np.eye(n)],
        ]
    )
    S[:3, : n // 2, n // 2 :] = S[:3, n // 2 :, : n // 2] = 0
    values, vectors = eigen.eigh(S)
    assert_allclose(lapack.compose(values, vectors), S, atol=1e-12)
    assert_allclose(vectors @ vectors.mT - np.eye(n), 0, atol=1e-13)


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("point", [(0, 0), (0.5, 0.5), (0.9, 0.1), (0.01, 0.99)])
@pytest.mark.parametrize(("n_blocks", "count"), [(1, 5), (1, 9000), (7, 13), (900, 11), (2, 9000)])
def test_gradients_need_no_eigenvectors(backend, point, n_blocks, count, complex_):
    X, rng = Matrices(spd(n_blocks * count, 5, complex_=complex_)), np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(count), n_blocks)
    problem, roots = (
        iterates.Problem(X, weights, iterates.Objective(*point, None), None),
        X.lower[:n_blocks],
    )
    found = descent.downhill_of(problem)(roots)
    assert_allclose(found, iterates.ByEigenvectors(roots, problem).descent, atol=1e-11)


@pytest.mark.parametrize("condition", [3, 100, 1e4, 1e7])
@pytest.mark.parametrize("point", [(0, 0), (0.5, 0.5), (0.8, 0.2)])
def test_gradient_steps_end_where_newtons_do(backend, point, condition):
    X = spd(40, 6, condition=condition) * np.geomspace(1, condition, 40)[:, None, None]
    options = {"alpha": point[0], "beta": point[1]}
    by_gradients, by_newton = ab_mean(X, **options), ab_mean(X, **options, max_iter=39)
    assert np.abs(log_spectrum(by_gradients, by_newton)).max() < 1e-8


@pytest.mark.parametrize("point", [(0, 0), (0.5, 0.5)])
def test_a_rough_centroid_follows_a_mixing_of_the_channels(backend, point):
    X, mixing = spd(20, 5, condition=300), np.random.default_rng(0).normal(size=(5, 5))
    options = {"alpha": point[0], "beta": point[1], "tol": 0.01}
    expected = mixing @ ab_mean(X, **options) @ mixing.T
    assert_allclose(ab_mean(mixing @ X @ mixing.T, **options), expected, rtol=1e-8)


@pytest.mark.parametrize(("count", "n"), [(200_001, 3), (3001, 22)])
def test_blas_threads_change_no_bit_of_an_arithmetic_mean(count, n):
    X, results = np.resize(spd(997, n), (count, n, n)), []
    for limit in (1, 2):
        with threadpool_limits(limit):
            model = LogDetNearestCentroid(alpha=0, beta=1, symmetrize=None)
            model.fit(X, np.arange(count) % 3)
            results.append([ab_mean(X, alpha=0, beta=1), *model.centroids_])
    assert_array_equal(*results)


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("alpha", [0.5, 0.9, 0.01])
def test_inverses_and_eigenvectors_give_the_same_derivatives(backend, alpha, complex_):
    X, rng = Matrices(spd(700, 5, complex_=complex_)), np.random.default_rng(0)
    objective = iterates.Objective(alpha, 1 - alpha, None)
    problem = iterates.Problem(X, rng.dirichlet(np.ones(700), 1), objective, None)
    assert iterates.ByInverses.suits(problem, 1e-10)
    cheap, general = (
        kind(X.lower[:1], problem) for kind in (iterates.ByInverses, iterates.ByEigenvectors)
    )
    direction = X.matrices[1:2] - X.matrices[2]
    assert cheap.value == pytest.approx(general.value, rel=1e-10)
    assert_allclose(cheap.descent, general.descent, atol=1e-11)
    assert_allclose(cheap.hessian()(direction), general.hessian()(direction), atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_wildly_different_scales_still_converge(backend, seed):
    rng = np.random.default_rng(seed)
    X = spd(4, 3, seed=seed) * 10 ** rng.uniform(-20, 20, (4, 1, 1))
    assert_allclose(ab_mean(X, alpha=0.9, beta=0.1), ab_mean(X, alpha=0.9, beta=0.1, max_iter=39))
    gains = 10 ** rng.uniform(-4, 4, (12, 8))
    X, y = spd(12, 8, seed=seed) * gains[:, None] * gains[:, :, None], np.arange(12) % 3
    for label, found in enumerate(LogDetNearestCentroid().fit(X, y).centroids_):
        assert np.abs(log_spectrum(found, ab_mean(X[y == label]))).max() < 1e-4
