"""The papers' formulas, literally and slowly. Nothing here comes from the package."""

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 90


def log_spectrum(P, Q):
    inverse = mp.inverse(mp.cholesky(mp.matrix(np.asarray(Q).tolist())))
    ratio = inverse * mp.matrix(np.asarray(P).tolist()) * inverse.H
    return [mp.log(mp.re(w)) for w in mp.eigh((ratio + ratio.H) / 2, eigvals_only=True)]


def term(x, alpha, beta):
    x, a, b = mp.mpf(x), mp.mpf(alpha), mp.mpf(beta)
    if a == 0 and b == 0:
        return x**2 / 2
    if a == 0:
        return (mp.exp(b * x) - 1 - b * x) / b**2
    if b == 0:
        return (mp.exp(-a * x) - 1 + a * x) / a**2
    if a + b == 0:
        return (a * x - mp.log(1 + a * x)) / a**2 if 1 + a * x > 0 else mp.inf
    inside = (a * mp.exp(b * x) + b * mp.exp(-a * x)) / (a + b)
    return mp.log(inside) / (a * b) if inside > 0 else mp.inf


def divergence(logs, alpha, beta, symmetrize=None):
    if symmetrize == "mean":
        return (divergence(logs, alpha, beta) + divergence(logs, beta, alpha)) / 2
    if symmetrize == "jensen":
        sides = [[-mp.log((1 + mp.exp(sign * x)) / 2) for x in logs] for sign in (1, -1)]
        return sum(divergence(side, alpha, beta) for side in sides) / 2
    return float(sum(term(x, alpha, beta) for x in logs))


def _function_of(P, function):
    values, vectors = mp.eigh((P + P.H) / 2)
    return vectors * mp.diag([function(mp.re(value)) for value in values]) * vectors.H


def log_euclidean_mean(X):
    logs = [_function_of(mp.matrix(P.tolist()), mp.log) for P in X]
    return np.array(_function_of(sum(logs[1:], logs[0]) / len(logs), mp.exp).tolist(), float)


def squared_distance(P, Q, geometry):
    P, Q = (mp.matrix(np.asarray(M).tolist()) for M in (P, Q))
    if geometry == "BuresWasserstein":
        root = _function_of(Q, mp.sqrt)
        total = P + Q - 2 * _function_of(root * P * root, mp.sqrt)
        return float(mp.re(sum(total[k, k] for k in range(P.rows))))
    if geometry == "LogEuclidean":
        P, Q = _function_of(P, mp.log), _function_of(Q, mp.log)
    return float(mp.mnorm(P - Q, "f") ** 2)
