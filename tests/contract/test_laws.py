"""The 13 properties of section 4 of Cichocki, Cruces and Amari (2015)."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_logdet import ab_divergence
from tests.helpers import POINTS, power, spd

P, Q, Z = spd(90, 4, condition=4).reshape(3, 30, 4, 4)
EYE, WHITENED = np.eye(4), power(Q, -0.5) @ P @ power(Q, -0.5)
pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture(params=POINTS, ids=str)
def D(request):
    divergence = functools.partial(ab_divergence, alpha=request.param[0], beta=request.param[1])
    assert np.isfinite(divergence(P, Q)).all()  # inf == inf would prove nothing.
    divergence.point = request.param
    return divergence


def random(*shape):
    return np.random.default_rng(1).standard_normal(shape)


def test_1_nonnegativity(D):
    assert (D(spd(200, 4, condition=1e4), spd(200, 4, seed=1)) >= 0).all()


def test_2_identity_of_indiscernibles(D):
    assert not D(P, P).any()
    assert (D(P, P + 1e-12 * EYE) > 0).all()


def test_3_continuity_in_alpha_and_beta(D):
    for step_a, step_b in 1e-8 * random(4, 2):
        assert_allclose(
            D(P, Q, alpha=D.point[0] + step_a, beta=D.point[1] + step_b), D(P, Q), rtol=1e-6
        )


def test_4_only_the_eigenvalues_matter(D):
    assert_allclose(D(np.linalg.eigvalsh(WHITENED)[:, None] * EYE, EYE), D(P, Q), rtol=1e-9)


def test_5_scaling_invariance(D):
    assert_allclose(D(7.3 * P, 7.3 * Q), D(P, Q), rtol=1e-9)


@pytest.mark.parametrize("omega", [0.4, -1.5])
def test_6_scaling_the_parameters_is_a_matrix_power(D, omega):
    scaled = D(P, Q, alpha=omega * D.point[0], beta=omega * D.point[1])
    assert_allclose(scaled, D(power(WHITENED, omega), EYE) / omega**2, rtol=1e-9)


def test_7_inversion_negates_the_parameters(D):
    negated = D(P, Q, alpha=-D.point[0], beta=-D.point[1])
    assert_allclose(negated, D(np.linalg.inv(P), np.linalg.inv(Q)), rtol=1e-9)


def test_8_dual_symmetry(D):
    assert_allclose(D(Q, P, alpha=D.point[1], beta=D.point[0]), D(P, Q), rtol=1e-9)


def test_9_affine_invariance(D):
    A = random(4, 4)
    assert_allclose(D(A @ P @ A.T, A @ Q @ A.T), D(P, Q), rtol=1e-9)


def test_10_projection_cannot_increase_it(D):
    X = random(30, 4, 2)
    assert (D(X.mT @ P @ X, X.mT @ Q @ X) < D(P, Q)).all()


def test_11_kronecker_product_multiplies_it(D):
    assert_allclose(D(np.kron(Z[0, :3, :3], P), np.kron(Z[0, :3, :3], Q)), 3 * D(P, Q), rtol=1e-9)


def test_12_aligned_eigenvectors_minimise_it(D):
    (p, U), (q, V) = np.linalg.eigh(P), np.linalg.eigh(Q)
    least, aligning = D(p[:, None] * EYE, q[:, None] * EYE), U @ V.mT
    rotations = np.linalg.qr(random(20, 30, 4, 4))[0]
    assert (D(rotations.mT @ P @ rotations, Q) > least).all()
    assert_allclose(D(aligning.mT @ P @ aligning, Q), least, rtol=1e-9)


@pytest.mark.parametrize("alpha", [0, 0.1, 0.5, -1, 10])
def test_13_triangle_inequality_on_the_diagonal(alpha):
    def distance(A, B):
        return np.sqrt(ab_divergence(A, B, alpha=alpha, beta=alpha))

    between = np.concatenate([Z, (P + Q) / 2])[:, None]
    assert (distance(P, Q) <= distance(P, between) + distance(between, Q)).all()
