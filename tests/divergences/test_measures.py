"""Named measures against their definitions, the papers' laws, and their use in estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.geometry import distance
from scipy import integrate, linalg, stats
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score

import sklearn_logdet as logdet
from sklearn_logdet import ab_divergence, geodesic, pairwise_divergences
from sklearn_logdet import divergences as dv
from sklearn_logdet.datasets import make_spd_classes
from tests.helpers import power, spd

P, Q, Z = spd(90, 4, condition=6).reshape(3, 30, 4, 4)
W = np.linalg.eigvals(P @ np.linalg.inv(Q)).real
METRICS = [(dv.riemannian_distance, 1), (dv.bhattacharyya_distance, 0.5), (dv.hilbert_distance, 1)]


@pytest.mark.parametrize(
    ("got", "terms"),
    [
        (lambda: dv.stein_loss(P, Q, beta=0.6), (W**0.6 - 0.6 * np.log(W) - 1) / 0.36),
        (
            lambda: dv.itakura_saito_divergence(P, Q, alpha=0.2),
            np.log(W**0.2 / (1 + 0.2 * np.log(W))) / 0.04,
        ),
        (lambda: dv.alpha_divergence(P, Q, alpha=0.3), np.log((0.3 * (W - 1) + 1) / W**0.3) / 0.21),
        (lambda: dv.beta_divergence(P, Q, beta=0.6), np.log((W**0.6 + 0.6 / W) / 1.6) / 0.6),
        (lambda: dv.power_divergence(P, Q, alpha=0.6), np.log((W**0.6 + W**-0.6) / 2) / 0.36),
        (lambda: dv.jeffreys_divergence(P, Q), (W + 1 / W) / 2 - 1),
        (lambda: dv.s_divergence(P, Q), np.log((W + 1) / 2 / np.sqrt(W))),
    ],
)
def test_table_1(got, terms):
    assert_allclose(got(), terms.sum(axis=1), rtol=1e-9)


def test_customary_scales_are_pyriemanns():
    assert_allclose(dv.riemannian_distance(P, Q), distance.distance_riemann(P, Q))
    assert_allclose(dv.bhattacharyya_distance(P, Q), distance.distance_logdet(P, Q))
    assert_allclose(dv.jeffreys_divergence(P, Q), distance.distance_kullback_sym(P, Q))


def test_limits_of_the_trace_divergence(backend):
    logs = [np.array([linalg.logm(M) for M in side]) for side in (P, Q)]
    assert_allclose(dv.trace_divergence(P, Q, alpha=1, beta=1), ((P - Q) ** 2).sum((1, 2)) / 2)
    assert_allclose(
        dv.trace_divergence(P, Q, alpha=0, beta=0), ((logs[0] - logs[1]) ** 2).sum((1, 2)) / 2
    )
    assert_allclose(
        dv.trace_divergence(P, Q, alpha=1, beta=0), np.linalg.trace(P @ (logs[0] - logs[1]) - P + Q)
    )
    assert_allclose(dv.trace_divergence(P, Q, alpha=1, beta=-1), dv.stein_loss(P, Q))
    assert not dv.trace_divergence(P, P).any()


@pytest.mark.parametrize(
    ("alpha", "beta"), [(1, -0.5), (-0.3, 1), (2, -2), (-0.5, 0.5), (0.2, -1.5), (1, -0.9)]
)
def test_theorem_2_bounds_are_where_infinity_starts(alpha, beta):
    low, high = dv.eigenvalue_bounds(alpha, beta)
    edge = np.array([1 + 1e-6, 1 - 1e-6]) * low if low else np.array([1 - 1e-6, 1 + 1e-6]) * high
    assert np.isinf(ab_divergence(edge[:, None, None], [[1]], alpha=alpha, beta=beta)).tolist() == [
        False,
        True,
    ]


@pytest.mark.parametrize(("alpha", "beta"), [(0.9, 0.35), (0, 0), (0.1, -0.1), (200, 300)])
def test_parameter_gradient_against_differences(alpha, beta):
    step = 1e-5 * max(alpha, 1)
    slopes = [
        (
            ab_divergence(P, Q, alpha=alpha + a, beta=beta + b)
            - ab_divergence(P, Q, alpha=alpha - a, beta=beta - b)
        )
        / (2 * step)
        for a, b in step * np.eye(2)
    ]
    assert_allclose(dv.ab_parameter_gradient(P, Q, alpha=alpha, beta=beta).T, slopes, rtol=1e-5)


@pytest.mark.parametrize(("d", "exponent"), METRICS)
def test_table_2(d, exponent):
    base, rng, omega = d(P, Q), np.random.default_rng(0), 0.4
    A, X, slack = rng.standard_normal((4, 4)), rng.standard_normal((4, 2)), 1 + 1e-9
    for same in (
        d(Q, P),
        d(3 * P, 3 * Q),
        d(A @ P @ A.T, A @ Q @ A.T),
        d(np.linalg.inv(P), np.linalg.inv(Q)),
    ):
        assert_allclose(same, base, rtol=1e-8)
    on_geodesic = [d(P, geodesic(P, Q, omega)), d(geodesic(P, Q, 0.3), geodesic(P, Q, 0.3 + omega))]
    for shorter in [
        *on_geodesic,
        d(power(P, omega), power(Q, omega)),
        d(geodesic(Z, P, omega), geodesic(Z, Q, omega)),
    ]:
        assert (shorter <= omega**exponent * base * slack).all()
    if exponent == 1:
        assert_allclose(on_geodesic, [omega * base] * 2)
    assert_allclose(d(P, geodesic(P, Q)), d(Q, geodesic(P, Q)))
    assert (d(X.T @ P @ X, X.T @ Q @ X) <= base * slack).all()
    assert (base <= d(P, Z) + d(Z, Q)).all()
    assert_allclose(
        d(np.kron(Z[0], P), np.kron(Z[0], Q)), base * (1 if d is dv.hilbert_distance else 2)
    )


def test_table_2_on_kronecker_products():
    left, right = np.kron(P[0], P[1:]), np.kron(Q[0], Q[1:])
    squares, logdets = dv.riemannian_distance(P, Q) ** 2, np.log(W).sum(axis=1)
    assert_allclose(
        dv.riemannian_distance(left, right) ** 2,
        4 * (squares[0] + squares[1:]) + 2 * logdets[0] * logdets[1:],
    )
    assert (
        dv.bhattacharyya_distance(left, right)
        >= dv.bhattacharyya_distance(P[0] * P[1:], Q[0] * Q[1:])
    ).all()
    assert_allclose(
        dv.hilbert_distance(left, right),
        dv.hilbert_distance(P[0], Q[0]) + dv.hilbert_distance(2 * P, 7 * Q)[1:],
    )


@pytest.mark.parametrize(("shift_A", "shift_B"), [(0.3, 0.3), (0.1, 2.0), (5.0, 0.01)])
@pytest.mark.parametrize("weight", [0.1, 0.5, 0.8])
def test_ky_fan_inequality_and_its_gap_is_minhs_divergence(weight, shift_A, shift_B):
    A, B = P[:, :, :2] @ P[:, :2], Q[:, :, :1] @ Q[:, :1]
    mixed = weight * shift_A + (1 - weight) * shift_B
    delta = weight * shift_A / mixed
    bound = (
        (weight - delta) * np.log(shift_A / shift_B)
        + delta * dv.extended_logdet(A, shift_A)
        + (1 - delta) * dv.extended_logdet(B, shift_B)
    )
    gap = dv.extended_logdet(weight * A + (1 - weight) * B, mixed) - bound
    assert (gap > 0).all()
    divergence = dv.minh_divergence(A, B, order=1 - 2 * weight, shift_A=shift_A, shift_B=shift_B)
    assert_allclose(divergence, gap / weight / (1 - weight))
    assert dv.extended_trace(np.diag([1, 2]), 0.5) == 3.5


def test_gaussian_cases_against_quadrature():
    p, q, pair = (
        stats.norm(0.3, 1.2).pdf,
        stats.norm(-1, 1.5).pdf,
        ([0.3], [[1.44]], [-1], [[2.25]]),
    )

    def integral(function):
        return integrate.quad(lambda x: function(p(x), q(x)), -25, 25)[0]

    assert dv.gaussian_kullback_leibler(*pair) == pytest.approx(
        integral(lambda p, q: p * np.log(p / q))
    )
    assert dv.gaussian_bhattacharyya(*pair) == pytest.approx(
        -np.log(integral(lambda p, q: np.sqrt(p * q)))
    )
    assert dv.gaussian_renyi(*pair, order=2) == pytest.approx(
        np.log(integral(lambda p, q: p**2 / q))
    )
    norms = np.sqrt(integral(lambda p, q: p * p) * integral(lambda p, q: q * q))
    assert dv.gaussian_cauchy_schwarz(*pair) == pytest.approx(
        -np.log(integral(np.multiply) / norms)
    )


OBJECTS = [
    dv.BetaInfinity(),
    dv.Hilbert(),
    dv.Gamma(),
    dv.Gamma(2, -2),
    dv.Gamma(terms=dv.AlphaBeta(1, 0.2)),
    dv.Shrunk(dv.AlphaBeta(1, 0.5), tau=0.3),
    dv.Shrunk(dv.Gamma(), power=1),
    dv.Trace(0.5, 0.2),
    dv.Minh(0.4),
]
X, y = make_spd_classes(60, n_channels=4, n_times=100, separation=1, random_state=0)


@pytest.mark.parametrize("divergence", OBJECTS, ids=repr)
def test_objects_in_both_directions(backend, divergence):
    full = pairwise_divergences(X, X.copy(), divergence=divergence)
    assert not full.diagonal().any()
    assert np.allclose(full, full.T) == divergence.is_symmetric
    assert_allclose(pairwise_divergences(X, divergence=divergence), full, rtol=1e-9)
    assert_allclose(
        pairwise_divergences(X, divergence=divergence, symmetrize="mean"),
        (full + full.T) / 2,
        rtol=1e-9,
    )


@pytest.mark.parametrize("divergence", OBJECTS, ids=repr)
def test_objects_in_every_estimator(divergence):
    for model in (
        logdet.LogDetSVC(divergence=divergence),
        logdet.LogDetKNeighborsClassifier(divergence=divergence),
    ):
        assert cross_val_score(model, X, y).mean() > 0.9
    assert (
        adjusted_rand_score(
            y,
            logdet.LogDetSpectralClustering(2, divergence=divergence, random_state=0).fit_predict(
                X
            ),
        )
        > 0.8
    )


def test_parameters_of_objects_are_searched():
    model = logdet.LogDetSVC(divergence=dv.Shrunk(dv.Gamma()), probability=True)
    grid = {"divergence__tau": [0.1, 0.9], "divergence__base__gamma2": [1, np.inf]}
    ours, theirs = (
        S(model, grid, scoring="neg_log_loss").fit(X, y).cv_results_["mean_test_score"]
        for S in (logdet.LogDetSearchCV, GridSearchCV)
    )
    assert_array_equal(ours.round(6), theirs.round(6))
    assert len(set(ours)) == 4


class Signed(dv.SpectralDivergence):
    is_nonnegative = False


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (logdet.LogDetSVC(divergence=dv.Gamma(), symmetrize=None), "not symmetric"),
        (logdet.LogDetKNeighborsClassifier(divergence=dv.Shrunk(power=1)), "not zero on equal"),
        (logdet.LogDetKNeighborsClassifier(divergence=Signed()), "can be negative"),
        (logdet.LogDetNearestCentroid(divergence=dv.Hilbert()), "no centroid"),
        (logdet.LogDetKMeans(2, symmetrize="jensen"), "no centroid"),
        (logdet.LogDetSVC(divergence=dv.Gamma(0, 1)), "gamma2 must be above"),
    ],
)
def test_a_measure_that_cannot_serve_is_refused_at_fit(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
