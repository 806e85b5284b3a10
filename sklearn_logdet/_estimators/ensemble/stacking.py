"""Weights for several models, from their scores on the inner folds."""

import numpy as np
from scipy.optimize import nnls

from ..._linalg.symmetric import squared_norms
from ..._utils.types import Array
from . import settings
from .problem import Problem


def _about_baselines(scores: Array, problem: Problem) -> tuple[Array, Array]:
    """Return the scores and targets less what a model without any input gives, weighted."""
    tested, baselines = problem.tested, problem.baselines
    roots = np.sqrt(problem.weights[tested, None])
    return roots * (scores - baselines), roots * (problem.targets[tested] - baselines)


def _correlations(scores: Array, targets: Array) -> Array:
    norms = np.sqrt(squared_norms(scores) * np.sum(targets**2))
    return np.tensordot(scores, targets, 2) / np.maximum(norms, 1e-12)


def correlations(scores: Array, problem: Problem) -> Array:
    """Return how well each model's held-out scores follow the targets, whatever their scale."""
    if not problem.has_evidence:
        return np.zeros(len(scores))
    return _correlations(*_about_baselines(scores, problem))


def _weights(scores: Array, targets: Array, n_imagined: int) -> Array:
    guess = np.maximum(_correlations(scores, targets), settings.LEAST_CORRELATION) ** 2
    pull = max(np.sqrt(n_imagined * squared_norms(scores).mean() / len(targets)), 1e-9)
    system = np.vstack([scores.reshape(len(scores), -1).T, pull * np.eye(len(scores))])
    orthonormal, triangle = np.linalg.qr(system)
    wanted = orthonormal.T @ np.append(targets, pull * guess / guess.sum())
    return nnls(triangle, wanted, maxiter=30 * len(scores))[0]


def fit_weights(scores: Array, problem: Problem) -> tuple[Array, Array]:
    """Return non-negative weights, and held-out scores under the weights that other folds give.

    Among many models some always fit by chance, so the weights' own folds would flatter them.
    For classes the weights sum to 1, since the calibration sets the scale.
    """
    centred, targets = _about_baselines(scores, problem)
    n_imagined = settings.PULL_OF_NUMBERS if problem.is_regression else settings.PULL_OF_CLASSES
    folds = np.repeat(np.arange(len(problem.splits)), [len(test) for _, test in problem.splits])
    if len(problem.splits) == 1:
        folds = 2 * np.arange(len(folds)) // len(folds)

    def fit(chosen: Array) -> Array:
        weights = _weights(centred[:, chosen], targets[chosen], n_imagined) + 1e-9
        total, shares = weights.sum(), weights / weights.sum()
        if not problem.is_regression:
            return shares
        # A fold that has to extrapolate asks for a larger total than the whole model needs.
        mixed = np.tensordot(shares, centred[:, chosen], 1)
        return shares * min(total, max(_slope_within(mixed, targets[chosen], folds[chosen]), 1))

    combined = problem.baselines
    for is_held in (folds == fold for fold in np.unique(folds)):
        weights = fit(is_held if is_held.all() else ~is_held)
        combined[is_held] += np.tensordot(weights, scores[:, is_held] - combined[is_held], 1)
    return fit(folds >= 0), combined


def _slope_within(scores: Array, targets: Array, folds: Array) -> float:
    """Return the slope of the targets on the scores, without the differences between folds."""
    members = folds == np.unique(folds)[:, None]
    scores = scores - members.T @ (members @ scores / members.sum(axis=1, keepdims=True))
    return float(np.vdot(scores, targets) / (np.vdot(scores, scores) + 1e-12))
