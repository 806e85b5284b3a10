"""Functions and transformers that compare matrices."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from pyriemann.geometry import distance, geodesic

import sklearn_logdet as logdet
from sklearn_logdet import divergences as dv

from .. import baselines
from .checks import (
    GENERAL,
    NUMPY,
    PYRIEMANN,
    RIEMANN,
    close,
)


def pairwise_cases(X, Y):
    ours, theirs = (
        partial(logdet.pairwise_divergences, X, Y),
        partial(distance.pairwise_distance, X, Y),
    )
    tolerance = 1e-3 if X.dtype == np.float32 else 1e-6  # pyRiemann computes float32 in float32.
    exact = baselines.all_log_spectra(X[:1].astype(np.result_type(X, float)), X if Y is None else Y)
    general = (baselines.ab_sum(exact) + baselines.ab_sum(-exact)) / 2

    def check_general(values, riemann):
        close(tolerance=tolerance)(values[:1], general)
        close(tolerance=tolerance)(riemann[:1], np.linalg.norm(exact, axis=2))

    yield (
        "pairwise_divergences, general",
        partial(ours, **GENERAL, symmetrize="mean"),
        PYRIEMANN,
        partial(theirs, "riemann"),
        check_general,
    )


def paired_cases(P, Q):
    for name, ours, theirs, convert in [
        (
            "ab_divergence (0, 0)",
            partial(logdet.ab_divergence, **RIEMANN),
            distance.distance_riemann,
            lambda d: d**2 / 2,
        ),
        (
            "ab_divergence (0.5, 0.5)",
            logdet.ab_divergence,
            distance.distance_logdet,
            lambda d: 4 * d**2,
        ),
        ("stein_loss", dv.stein_loss, distance.distance_kullback, lambda d: 2 * d),
        ("geodesic", logdet.geodesic, geodesic.geodesic_riemann, np.asarray),
    ]:
        yield name, partial(ours, P, Q), PYRIEMANN, partial(theirs, P, Q), close(convert)


def named_cases(P, Q):
    for ours, theirs in [
        (dv.riemannian_distance, distance.distance_riemann),
        (dv.bhattacharyya_distance, distance.distance_logdet),
        (dv.s_divergence, partial(distance.distance_logdet, squared=True)),
        (dv.jeffreys_divergence, distance.distance_kullback_sym),
    ]:
        yield ours.__name__, partial(ours, P, Q), PYRIEMANN, partial(theirs, P, Q), close()
    step = 1e-5
    for ours, reduce in [
        (partial(dv.alpha_divergence, alpha=0.3), partial(baselines.ab_sum, alpha=0.3, beta=0.7)),
        (partial(dv.beta_divergence, beta=0.4), partial(baselines.ab_sum, alpha=1, beta=0.4)),
        (partial(dv.power_divergence, alpha=2), partial(baselines.ab_sum, alpha=2, beta=2)),
        (
            partial(dv.itakura_saito_divergence, alpha=0.1),
            lambda x: (10 * x - 100 * np.log1p(x / 10)).sum(-1),
        ),
        (partial(dv.hilbert_distance), partial(np.ptp, axis=-1)),
        (partial(dv.gamma_divergence), lambda x: np.log(np.exp(x).mean(-1)) - x.mean(-1)),
        (
            partial(dv.minh_divergence, shift_A=0, shift_B=0),
            partial(baselines.ab_sum, alpha=0.5, beta=0.5),
        ),
        (partial(dv.log_spectrum), np.asarray),
        (
            partial(dv.ab_parameter_gradient, **GENERAL),
            lambda x: (
                np.stack(
                    [
                        baselines.ab_sum(x, 0.9 + a, 0.35 + b)
                        - baselines.ab_sum(x, 0.9 - a, 0.35 - b)
                        for a, b in step * np.eye(2)
                    ],
                    -1,
                )
                / (2 * step)
            ),
        ),
    ]:
        yield (
            ours.func.__name__,
            partial(ours, P, Q),
            NUMPY,
            lambda f=reduce: f(baselines.log_spectra(P, Q)),
            close(),
        )
    yield (
        "trace_divergence",
        partial(dv.trace_divergence, P, Q),
        NUMPY,
        lambda: 2 * ((baselines.power(P, 0.5) - baselines.power(Q, 0.5)) ** 2).sum((-1, -2)),
        close(),
    )


def kernel_cases(X, Y):
    def kernel():
        return np.exp(-0.1 * baselines.s_divergences(X, Y))

    yield (
        "pairwise_divergences (0.5, 0.5)",
        partial(logdet.pairwise_divergences, X, Y),
        NUMPY,
        partial(baselines.s_divergences, X, Y),
        close(),
    )
    yield (
        "pairwise_divergences_chunked",
        lambda: np.vstack(list(logdet.pairwise_divergences_chunked(X, Y))),
        NUMPY,
        partial(baselines.s_divergences, X, Y),
        close(),
    )
    yield "ab_kernel", partial(logdet.ab_kernel, X, Y, gamma=0.1), NUMPY, kernel, close()
    yield (
        "LogDetKernel",
        lambda: logdet.LogDetKernel(gamma=0.1).fit(Y).transform(X),
        NUMPY,
        kernel,
        close(),
    )
    yield (
        "LogDetDistance",
        lambda: logdet.LogDetDistance(**RIEMANN).fit(Y).transform(X),
        PYRIEMANN,
        partial(distance.pairwise_distance, X, Y),
        close(lambda d: d / 2**0.5),
    )
    yield (
        "LogDetNearestNeighbors",
        lambda: logdet.LogDetNearestNeighbors(**RIEMANN).fit(Y).kneighbors(X)[1],
        PYRIEMANN,
        lambda: np.argsort(distance.pairwise_distance(X, Y))[:, :5],
        close(),
    )
    landmarks = Y[:16]

    def features():
        return np.exp(-baselines.s_divergences(X, landmarks)) @ baselines.power(
            np.exp(-baselines.s_divergences(landmarks, landmarks)), -0.5
        )

    model = logdet.LogDetNystroem(16, gamma=1.0)
    yield (
        "LogDetNystroem",
        lambda: model.fit(landmarks).transform(X),
        NUMPY,
        features,
        lambda a, b: close(tolerance=0.05)(a @ a[0], b @ b[0]),
    )


def gaussian_cases(P, Q):
    p, q = np.random.default_rng(0).standard_normal((2, *P.shape[:-1]))
    for ours, alpha, beta, scale in [
        (partial(dv.gaussian_divergence, **GENERAL), 0.9, 0.35, 1),
        (partial(dv.gaussian_bhattacharyya), 0.5, 0.5, 0.25),
        (partial(dv.gaussian_renyi, order=0.3), 0.3, 0.7, 0.3),
        (partial(dv.gaussian_cauchy_schwarz), 1, 1, 1),
        (partial(dv.gaussian_kullback_leibler), 1, 0, 1),
    ]:
        plain = partial(baselines.gaussian_divergence, p, P, q, Q, alpha, beta)
        yield (
            ours.func.__name__,
            partial(ours, p, P, q, Q),
            NUMPY,
            plain,
            close(lambda d, c=scale: c * d),
        )


def helper_cases(P, Q):
    kernel = np.exp(-0.1 * logdet.pairwise_divergences(P[:300], alpha=1, beta=0, symmetrize="mean"))
    factors = [P[0], P[1]], [Q[0], Q[1]]

    def negative_share():
        values = np.linalg.eigvalsh(kernel)
        return values.clip(max=0).sum() / -np.abs(values).sum()

    def multiway():
        logs = baselines.log_spectra(*map(np.array, factors))
        return baselines.ab_sum(np.add.outer(*logs).ravel())

    def extended_logdet():
        return np.log(0.1) + np.linalg.slogdet(np.eye(P.shape[1]) + P / 0.1)[1]

    for ours, plain in [
        (partial(logdet.indefiniteness, kernel), negative_share),
        (partial(dv.multiway_divergence, *factors, **GENERAL), multiway),
        (partial(dv.extended_logdet, P, 0.1), extended_logdet),
        (partial(dv.extended_trace, P, 0.1), lambda: np.trace(P, axis1=1, axis2=2) + 0.1),
        (partial(dv.eigenvalue_bounds, 1, -0.4), lambda: (np.power(0.4, 1 / 0.6), np.inf)),
    ]:
        yield (
            ours.func.__name__,
            ours,
            NUMPY,
            plain,
            partial(assert_allclose, rtol=1e-6, atol=1e-12),
        )
