"""Probabilities from class scores, by one temperature, which keeps the scores' order."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

Array = np.ndarray


def fit_sharpness(scores: Array, codes: Array, weights: Array) -> float:
    """Return the factor on `scores` whose softmax predicts the class `codes` best."""
    n_samples, n_classes = scores.shape
    spread = np.mean(np.ptp(scores, axis=1))
    if not spread > 0:
        return 1.0
    # As in Platt's method, one imagined error keeps separable data from giving certainty.
    doubt = 1 / (n_samples / n_classes + 2)
    targets = np.full(scores.shape, doubt / (n_classes - 1))
    targets[np.arange(n_samples), codes] = 1 - doubt
    targets *= weights[:, None]

    def loss(log_factor: float) -> float:
        return -np.sum(targets * log_softmax(scores * (np.exp(log_factor) / spread), axis=1))

    best = minimize_scalar(loss, bounds=(-5, 7), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x) / spread)
