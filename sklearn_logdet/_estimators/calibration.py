"""Probabilities from class scores: a softmax at one temperature, shifted by the class sizes."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from .._utils.types import Array

_LOG_FACTORS = (-5, 7)  # Limits of the inverse temperature, for scores that span 1.
_FEW_SAMPLES = 4
_ODDS_OF_NEAREST = 2.0  # The log-odds for a class whose mean is nearer by one standard deviation.


def _soft_targets(codes: Array, weights: Array, n_classes: int) -> Array:
    """Return weighted class indicators. As in Platt's method, each class has one imagined error.

    That keeps separable data from giving certainty.
    """
    doubts = 1 / (np.bincount(codes, minlength=n_classes) + 2)[codes]
    targets = np.repeat(doubts[:, None] / (n_classes - 1), n_classes, axis=1)
    targets[np.arange(len(codes)), codes] = 1 - doubts
    return targets * (weights / weights.sum())[:, None]


def _fit_inverse_temperature(
    scores: Array, codes: Array, weights: Array, by_chance: float
) -> float:
    """Return the factor on `scores` whose softmax predicts the class `codes` best."""
    spread = np.mean(np.ptp(scores, axis=1))
    if not spread > 0:
        return 1.0
    targets = _soft_targets(codes, weights, scores.shape[1])

    def loss(log_factor: float) -> float:
        return -np.sum(targets * log_softmax(scores * (np.exp(log_factor) / spread), axis=1))

    best = minimize_scalar(loss, bounds=_LOG_FACTORS, method="bounded", options={"xatol": 1e-3})
    trust = _trust(np.log(scores.shape[1]) - best.fun, weights, by_chance)
    return float(np.exp(best.x) * trust / spread)


def _trust(gain: float, weights: Array, by_chance: float) -> float:
    """Return how much of a fitted factor to keep, given its gain in mean log-likelihood.

    Scores of pure noise agree with the labels half of the time, by a little. As in James-Stein
    estimation, what chance explains is taken off.
    """
    chi_squared = 2 * gain * weights.sum() ** 2 / (weights @ weights)
    return max(1 - by_chance / max(chi_squared, by_chance), 0.05)


def has_evidence(tested: Array, codes: Array, weights: Array) -> bool:
    """Return whether the held-out samples can say how far to trust a model's scores.

    They must cover most classes. A handful then can, among classes of like size. Against a much
    larger class they cannot: chance would explain any scores, and the rare class would always lose.
    """
    counts = np.bincount(codes)
    if 2 * len(np.unique(codes[tested])) <= len(counts):
        return False
    is_imbalanced = log_imbalance(np.bincount(codes, weights)).any()
    return bool(np.sort(counts)[-2] >= _FEW_SAMPLES or not is_imbalanced)


def without_evidence(class_weights: Array, class_sizes: Array) -> tuple[float, Array]:
    """Return what `fit_softmax` does, for the scores of `Ridge.fit_nearest_mean`."""
    return _ODDS_OF_NEAREST, _log_weights(class_weights) + log_imbalance(class_sizes)


def _log_weights(class_weights: Array) -> Array:
    return np.log(np.maximum(class_weights / class_weights.max(), 1e-300))


def fit_softmax(
    scores: Array,
    codes: Array,
    weights: Array,
    class_weights: Array,
    class_sizes: Array,
    n_tried: int = 1,
    redundancy: float = 1,
) -> tuple[float, Array]:
    """Return a factor on `scores` and an offset for each class, under the class weights.

    Least-squares scores understate a small class, by an amount that depends on how well it is
    separated. So the offsets hold a fitted multiple of the classes' log-sizes. Classes that are not
    among the `codes` have no say in the fit.

    Chance explains more of the best of `n_tried` models, and of windows that hold each time sample
    `redundancy` times.
    """
    by_chance = (2 + 1.5 * np.log(n_tried)) * redundancy
    direction, weights = log_imbalance(class_sizes), weights * class_weights[codes]
    offsets = _log_weights(class_weights)
    tested, codes = np.unique(codes, return_inverse=True)
    scores = scores[:, tested]
    evens_out = np.ptp(offsets + np.log(class_sizes)) < 1e-9
    offsets = np.zeros(len(offsets)) if evens_out else offsets
    spread = np.mean(np.ptp(scores - scores.mean(axis=0), axis=1))
    if not (spread > 0 and (direction.any() or offsets.any())):
        return _fit_inverse_temperature(scores, codes, weights, by_chance), offsets
    targets = _soft_targets(codes, weights, scores.shape[1])
    terms = np.stack([scores / spread, np.broadcast_to(direction[tested], scores.shape)], axis=-1)

    def loss(factors: Array) -> tuple[float, Array]:
        logs = log_softmax(terms @ factors + offsets[tested], axis=1)
        excess = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
        return -np.sum(targets * logs), np.tensordot(excess, terms, 2)

    blind = np.array([0.0, 0.0 if evens_out else 1.0])  # The best guess without any scores.
    bounds = [np.exp(_LOG_FACTORS), (None, None)]
    best = minimize(loss, [1, 0], jac=True, method="L-BFGS-B", bounds=bounds)
    factor, shift = blind + _trust(loss(blind)[0] - best.fun, weights, by_chance) * (best.x - blind)
    return float(factor / spread), offsets + shift * direction


def log_imbalance(class_sizes: Array) -> Array:
    """Return centred logarithms of the class sizes, or zeros if chance explains their gaps.

    Where the scores say little, a class that has one sample more would otherwise always win.
    """
    logs = np.log(class_sizes)
    logs -= logs.mean()
    chi_squared, freedom = class_sizes.mean() * logs @ logs, len(logs) - 1
    return logs if chi_squared > freedom + np.sqrt(2 * freedom) else np.zeros(len(logs))
