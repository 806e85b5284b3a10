"""Plain NumPy for the jobs that pyRiemann does not do: the formula, each sample factored once."""

from functools import partial

import numpy as np
from scipy.linalg import eigh
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist


def ab_sum(logs, alpha=0.9, beta=0.35):
    terms = np.log((alpha * np.exp(beta * logs) + beta * np.exp(-alpha * logs)) / (alpha + beta))
    return terms.sum(axis=-1) / (alpha * beta)


def power(X, exponent):
    w, V = np.linalg.eigh(X)
    return V * w[..., None, :] ** exponent @ V.conj().mT


def log_spectra(P, Q):
    inverse = np.linalg.inv(np.linalg.cholesky(Q))
    return np.log(np.linalg.eigvalsh(inverse @ P @ inverse.conj().mT))


def all_log_spectra(X, Y):
    inverses = np.linalg.inv(np.linalg.cholesky(Y))
    return np.array([np.log(np.linalg.eigvalsh(inverses @ P @ inverses.conj().mT)) for P in X])


def s_divergences(X, Y):
    of_x, of_y = np.linalg.slogdet(X)[1], np.linalg.slogdet(Y)[1]
    of_mid = np.array([np.linalg.slogdet((P + Y) / 2)[1] for P in X])
    return np.maximum(4 * of_mid - 2 * of_x[:, None] - 2 * of_y, 0)


def each_pair(samples, divergence):
    """Loop over one triangle of a symmetric divergence."""
    out = np.zeros((len(samples),) * 2)
    for i, j in zip(*np.triu_indices(len(samples), 1), strict=True):
        out[i, j] = out[j, i] = divergence(samples[i], samples[j])
    return out


def gaussian_pairs(means, covariances):
    def divergence(p, q):
        middle, gap = (p[1] + q[1]) / 2, p[0] - q[0]
        return (
            2 * np.linalg.slogdet(middle)[1] - p[2] - q[2] + gap @ np.linalg.solve(middle, gap) / 2
        )

    return each_pair(
        list(zip(means, covariances, np.linalg.slogdet(covariances)[1], strict=True)), divergence
    )


def gaussian_divergence(p, P, q, Q, alpha, beta):
    s, mix, gap = alpha + beta, alpha * Q + beta * P, (p - q)[..., None]
    of_p, of_q = np.linalg.slogdet(P)[1], np.linalg.slogdet(Q)[1]
    if beta:
        shapes = (s * np.linalg.slogdet(mix / s)[1] - alpha * of_q - beta * of_p) / (
            alpha * beta * s
        )
    else:
        shapes = np.linalg.trace(np.linalg.solve(Q, P)) - P.shape[-1] + of_q - of_p
    return (shapes + (gap.mT @ np.linalg.solve(mix, gap))[..., 0, 0]) / 2


def moments(X):
    means = X.mean(axis=2)
    centred = X - means[:, :, None]
    return means, centred @ centred.mT / X.shape[2]


def kronecker_factors(X, shrinkage=0.3, tol=1e-4):
    def one(A):
        factors, moved = [np.eye(n) for n in A.shape], np.inf
        while moved > tol:
            before = factors.copy()
            for axis, B in enumerate((A, A.T)):
                estimate = B @ np.linalg.solve(factors[1 - axis], B.T) / B.shape[1]
                factors[axis] = estimate * (1 - shrinkage * (1 - np.eye(len(B))))
            gain = np.exp(np.linalg.slogdet(factors[1])[1] / A.shape[1])
            factors = [factors[0], factors[1] / gain]
            scales = [np.sqrt(np.outer(*[factor.diagonal()] * 2)) for factor in factors]
            moved = max(abs((factors[k] - before[k]) / scales[k]).max() for k in (0, 1))
        return factors

    return [one(A - A.mean(axis=1, keepdims=True)) for A in X]


def kronecker_pairs(first, second):
    def divergence(p, q):
        logs = [
            np.log(np.linalg.eigvalsh(W @ P @ W.T)) for (P, _), (_, W) in zip(p, q, strict=True)
        ]
        return ab_sum(np.add.outer(*logs).ravel(), 0.5, 0.5)

    sides = [
        zip(stack, np.linalg.inv(np.linalg.cholesky(stack)), strict=True)
        for stack in (first, second)
    ]
    return each_pair(list(zip(*sides, strict=True)), divergence)


def centred_gram(x, y, gamma):
    kernel = np.exp(-gamma * cdist(x, y, "sqeuclidean")) / np.sqrt(len(x) * len(y))
    kernel -= kernel.mean(axis=0)
    return kernel - kernel.mean(axis=1, keepdims=True)


def rkhs_spans(x, y, gamma, rank):
    (lx, Vx), (ly, Vy) = (np.linalg.eigh(centred_gram(own, own, gamma)) for own in (x, y))
    return lx[-rank:], ly[-rank:], Vx[:, -rank:].T @ centred_gram(x, y, gamma) @ Vy[:, -rank:]


def rkhs_pairs(signals, gamma, rho):
    gram = partial(centred_gram, gamma=gamma)

    def divergence(p, q):
        cross = gram(p[0], q[0])
        w, V = np.linalg.eigh(np.block([[p[1], cross], [cross.T, q[1]]]))
        Fx, Fy = np.split(np.sqrt(w.clip(0))[:, None] * V.T, [len(cross)], axis=1)
        ridge = rho * np.eye(len(w))
        return ab_sum(
            np.log(eigh(Fx @ Fx.T + ridge, Fy @ Fy.T + ridge, eigvals_only=True)), 0.5, 0.5
        )

    return each_pair([(x.T, gram(x.T, x.T)) for x in signals], divergence)


def log_euclidean_neighbors(X, k):
    w, V = np.linalg.eigh(X)
    i, j = np.triu_indices(X.shape[1])
    vectors = (V * np.log(w)[:, None] @ V.mT)[:, i, j] * np.where(i == j, 1, np.sqrt(2))
    return KDTree(vectors).query(vectors, k)[1]


def region_features(images):
    down, across = np.gradient(images, axis=(1, 2))
    slopes = np.abs([across, down, np.gradient(across, axis=2), np.gradient(down, axis=1)])
    return np.stack([images, *slopes], axis=1).reshape(len(images), 5, -1)


def repaired(X, floor):
    w, V = np.linalg.eigh(X)
    return V * np.maximum(w, floor * w[:, -1:])[:, None] @ V.mT


def grouped(rows, ids):
    order = np.argsort(ids, kind="stable")
    blocks = np.split(rows[order], np.flatnonzero(np.diff(ids[order])) + 1)
    return [blocks[k] for k in np.argsort(np.unique(ids, return_index=True)[1])]
