"""The gamma and the C of a support vector machine, as its training data decide them.

Kernel ridge regression stands in for the machine, since its leave-one-out error has a closed
form. It runs on the Nyström features of some landmarks, so its time is linear in the samples.
Only the divergences are used, so precomputed ones lead to the same choice.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from .._pairwise.spread import Distinct, Spread, spread_of
from .._utils.types import Array
from .ridge import RELATIVE_RIDGES, leave_one_out_errors, plausibility

_FEW_LANDMARKS, _MOST_LANDMARKS = 128, 400
_FEW_DIMENSIONS = 4.5  # Up to here, as for tensors, samples are dense enough for a curved rule.
_UNEXPLAINED = 0.05  # Of the kernel's variance, at any landmark.
_WIDEST = 0.01  # libsvm holds the kernel in float32, which cannot resolve a much flatter one.
_NEARLY_LINEAR = 0.02
_ODDS_OF_NARROWER = 0.15  # A narrower kernel needs evidence; on few samples it only adds noise.
_C_TIMES_RIDGE = 0.3  # Between a machine and the ridge regression that is as smooth.
_SMALLEST_MARGIN = 2.5


class Task(NamedTuple):
    """What a machine is to learn."""

    targets: Array  # One indicator column for each class, or one column of numbers.
    weights: Array  # Of the samples, times those of their classes.
    C: float | None = None

    @property
    def is_regression(self) -> bool:
        """Whether the targets are numbers."""
        return self.targets.shape[1] == 1


class Tuned(NamedTuple):
    """The chosen settings, and the leave-one-out error as a share of the targets' variance."""

    gamma: float
    C: float
    error: float


def indicators(codes: Array) -> Array:
    """Return one column for each class, which is 1 for its samples."""
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(float)


def standard_deviation(values: Array, weights: Array) -> float:
    """Return the weighted standard deviation, or 1 if the values are all the same."""
    deviations = values - np.average(values, weights=weights)
    return float(np.average(deviations**2, weights=weights) ** 0.5) if np.ptp(values) else 1.0


class _StandIn:
    """Weighted kernel ridge regression on the distinct samples."""

    def __init__(self, divergences: Array, distinct: Distinct, task: Task) -> None:
        weights = distinct.sums(task.weights)
        weights = np.maximum(weights, 1e-12 * weights.max())  # A class may have no weight.
        targets = distinct.sums(task.weights[:, None] * task.targets) / weights[:, None]
        self.mean_weight, self.shares = weights.mean(), weights / weights.sum()
        self.roots = np.sqrt(weights / self.mean_weight)[:, None]
        self.targets = self.roots * (targets - self.shares @ targets)
        self.is_regression = task.is_regression
        order = np.argsort((divergences @ task.weights)[distinct.rows], kind="stable")
        self.landmarks = self._choose_landmarks(order, _FEW_LANDMARKS)
        rows = distinct.rows[self.landmarks]
        self.among_few = divergences.take(rows, axis=0).take(rows, axis=1)
        self.dimension = _dimension(self.among_few)
        count = int(min(12 * self.dimension, 0.4 * len(order), _MOST_LANDMARKS))
        if count > _FEW_LANDMARKS:
            self.landmarks = self._choose_landmarks(order, count)
        self.divergences = divergences[distinct.rows[self.landmarks]]  # A row for each landmark.
        if len(weights) < len(divergences):
            self.divergences = self.divergences[:, distinct.rows]
        # A larger C gains little, and libsvm's time grows with it, above all in regression.
        largest_C = min(10, 60 / len(order) ** 0.5) if self.is_regression else 100
        self.ridges = RELATIVE_RIDGES[0.7 * _C_TIMES_RIDGE / largest_C <= RELATIVE_RIDGES]

    def _choose_landmarks(self, order: Array, count: int) -> Array:
        """Take samples along their `order` from central to remote, favouring rare targets."""
        if len(order) <= count:
            return order
        rarity = np.vecdot(self.targets, self.targets)
        odds = self.shares + rarity / (rarity.sum() or 1)
        steps = np.cumsum(odds[order])
        marks = (np.arange(count) + 0.4142) / count  # Off the steps of equal odds.
        return order[np.unique(np.searchsorted(steps, marks * steps[-1]))]

    def gammas(self, spread: Spread) -> Array:
        """Return the candidates, the widest kernel first."""
        scale = spread.scale
        if len(self.among_few) < len(self.shares):  # They hold more of a rare class.
            scale = max(scale, spread_of(self.among_few).scale)
        # In many dimensions, samples are too sparse for anything but a nearly linear rule.
        widest = min(max((_FEW_DIMENSIONS / self.dimension) ** 3, _WIDEST), 1)
        # A target is often linear in the logarithms, which a narrow kernel cannot extrapolate.
        gammas = [(min(widest, _NEARLY_LINEAR) if self.is_regression else widest) / scale]
        for narrower in (1 / scale, 1 / spread.median):
            if narrower > 5 * gammas[-1]:
                gammas.append(narrower)
        return np.array(gammas)

    def variance(self, gamma: float) -> float:
        """Return the variance of the samples in the kernel's feature space."""
        return self._variance(np.exp(-gamma * self.divergences))

    def _variance(self, kernel: Array) -> float:
        shares = self.shares[self.landmarks]
        variance = 1 - shares @ kernel @ self.shares / shares.sum()
        return variance if variance > 1e-12 else 1.0  # Or else all samples are equal.

    def evaluate(self, gamma: float, C: float | None) -> tuple[Array, float]:
        """Return the errors, for each of the `ridges` or for a given C, and the smallest sound C.

        That C is relative: it is multiplied by the kernel's variance and by the mean weight.
        """
        kernel = np.exp(-gamma * self.divergences)
        variance = self._variance(kernel)
        # Pivoting stops at the rank that matters, and before any negative part.
        factor, pivots, rank, _ = dpstrf(
            kernel[:, self.landmarks], _UNEXPLAINED * variance, lower=1
        )
        features = (dtrtri(np.tril(factor[:rank, :rank]), lower=1)[0] @ kernel[pivots[:rank] - 1]).T
        features = (features - self.shares @ features) * (self.roots / np.sqrt(variance))
        values, vectors = np.linalg.eigh(features.T @ features)
        values = np.maximum(values, 1e-10)
        # What the landmarks miss is nearly diagonal, so it acts as a further ridge.
        missed = max(1 - values.sum() / len(features), 0)
        ridges = self.ridges
        if C is not None:
            ridges = np.array([_C_TIMES_RIDGE / (C * variance * self.mean_weight)])
        basis = features @ (vectors / np.sqrt(values))
        errors = leave_one_out_errors(values, basis, self.targets, self.shares, ridges + missed)
        return errors, 0.0 if self.is_regression else self._smallest_C(features)

    def _smallest_C(self, features: Array) -> float:
        """Return the C below which margins stay so small that the larger class wins everywhere."""
        own_parts = np.vecdot(features, features)[:, None] * self.targets
        scores = features @ (features.T @ self.targets) - own_parts
        n_classes = scores.shape[1]
        margin = np.sqrt(np.mean(scores**2) * 2 * n_classes / (n_classes - 1))
        return _SMALLEST_MARGIN / max(margin, 0.1)


def _dimension(divergences: Array) -> float:
    """Estimate in how many directions distinct samples vary, overall or else among neighbours."""
    count = len(divergences)
    if count < 4:
        return 1.0
    products = divergences - divergences.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    products *= count / products.trace()
    # The participation ratio. Without the diagonal, it is not bounded by the number of samples.
    mean_square = (np.sum(products**2) - np.sum(products.diagonal() ** 2)) / (count * (count - 1))
    overall = 1 / max(mean_square - 1 / count**2, 1e-6)
    # Levina and Bickel's estimate, which a few dominant directions do not mislead.
    logs = np.log(np.maximum(np.sort(divergences, axis=1)[:, 1:7], 1e-300))
    return max(overall, 2 / max(np.mean(logs[:, -1:] - logs[:, :-1]), 1e-6))


def tune(
    divergences: Array, distinct: Distinct, spread: Spread, task: Task, gamma: float | None
) -> Tuned:
    """Choose whichever of `gamma` and the task's C is None."""
    ridge = _StandIn(divergences, distinct, task)
    gammas = ridge.gammas(spread) if gamma is None else np.array([gamma])
    errors, smallest_Cs = map(
        np.array, zip(*(ridge.evaluate(one, task.C) for one in gammas), strict=True)
    )
    odds = plausibility(errors, len(distinct.rows))
    odds[1:] *= _ODDS_OF_NARROWER
    odds /= odds.sum()
    of_gammas = odds.sum(axis=1)
    if gamma is None:
        gamma = _rounded(np.exp(of_gammas @ np.log(gammas)) * spread.median) / spread.median
    error = float(errors.min() / (np.mean(ridge.targets**2) or 1))
    if task.C is not None:
        return Tuned(gamma, task.C, error)
    # A regressor's loss is absolute, so it takes a C in proportion to the noise to match a ridge.
    C_times_ridge = max(0.8 * error**0.5, 0.2) if task.is_regression else _C_TIMES_RIDGE
    relative_C = C_times_ridge / np.exp(odds.sum(axis=0) @ np.log(ridge.ridges))
    relative_C = max(relative_C, of_gammas @ smallest_Cs)
    C = _rounded(relative_C / ridge.variance(gamma)) / float(ridge.mean_weight)
    return Tuned(gamma, C, error)


def _rounded(value: float) -> float:
    """Keep three digits. libsvm stops early, and would magnify a difference in the last ones."""
    return float(f"{value:.3g}")
