"""From the combined scores of a self-tuning estimator to classes or numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from ..._utils.spoilt import wild_targets
from ..._utils.types import Array, Input
from ..._utils.validation import as_classes, as_targets, check_weights, class_weights
from ..calibration import fit_softmax, without_evidence
from ..tuning import standard_deviation
from .problem import Problem


class FromScores:
    """What a self-tuning estimator needs from its kind of target."""

    _is_regression: bool
    outliers_: Array

    def _fit_sound_samples(
        self, fit: Callable[[Any], object], X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> None:
        """Call `fit`, which takes sample weights, without the samples whose target is wild."""
        fit(sample_weight)

    def _read_targets(self, y: Any, weights: Array) -> Array:
        """Return class codes, or columns of standardised numbers."""
        raise NotImplementedError

    def _calibrate(self, held_out: Array, problem: Problem, n_tried: int = 1) -> None:
        """Learn how to read combined scores, for which `n_tried` views have competed."""
        raise NotImplementedError

    def _judge(self, scores: Array, problem: Problem) -> dict[str, Array]:
        """Return the columns of ``cv_results_`` for several models' held-out scores."""
        tested = problem.tested
        if not tested.size:
            return {
                column: np.full(len(scores), np.nan) for column in ("accuracy", "squared_error")
            }
        targets, weights = problem.targets[tested], problem.weights[tested]
        errors = np.average(np.mean((scores - targets) ** 2, axis=2), axis=1, weights=weights)
        if problem.is_regression:
            deviations = targets - np.average(targets, axis=0, weights=weights)
            variance = np.average(np.mean(deviations**2, axis=1), weights=weights)
            return {
                "r2": 1 - errors / variance if variance else 0 * errors,
                "squared_error": errors,
            }
        hits = scores.argmax(axis=2) == targets.argmax(axis=1)
        return {"accuracy": np.average(hits, axis=1, weights=weights), "squared_error": errors}

    def _combined_scores(self, X: Input) -> Array:
        """Return the weighted sum of the models' scores."""
        raise NotImplementedError


class Classifying(ClassifierMixin, FromScores):
    """Calibrated probabilities from a score for each class."""

    class_weight: Any
    _is_regression = False

    def _read_targets(self, y: ArrayLike, weights: Array) -> Array:
        labels = as_classes(y, len(weights))
        self.classes_: Array = np.unique(labels[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, but a classifier needs two.")
        return np.searchsorted(self.classes_, labels)

    def _calibrate(self, held_out: Array, problem: Problem, n_tried: int = 1) -> None:
        codes = problem.targets.argmax(axis=1)
        of_classes = class_weights(self.class_weight, self.classes_, codes, problem.weights)
        sizes = np.bincount(codes, problem.weights)
        # Repeated folds give a sample several scores, but no more evidence.
        tested, owners = np.unique(problem.tested, return_inverse=True)
        if not problem.has_evidence:
            self._inverse_temperature, self._offsets = without_evidence(of_classes, sizes)
            return
        sums = np.column_stack([np.bincount(owners, column) for column in held_out.T])
        scores = sums / np.bincount(owners)[:, None]
        self._inverse_temperature, self._offsets = fit_softmax(
            scores,
            codes[tested],
            problem.weights[tested],
            of_classes,
            sizes,
            n_tried,
            problem.redundancy,
        )

    def _log_odds(self, X: Any) -> Array:
        return self._combined_scores(X) * self._inverse_temperature + self._offsets

    def decision_function(self, X: Any) -> Array:
        """Return each class's score, or for two classes the log-odds of the second."""
        scores = self._log_odds(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (n_samples, n_classes)."""
        return softmax(self._log_odds(X), axis=1)

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each sample."""
        best = self._log_odds(X).argmax(axis=1)
        return self.classes_[best]


class Regressing(RegressorMixin, FromScores):
    """Numbers in the targets' own units."""

    _is_regression = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_sound_samples(
        self, fit: Callable[[Any], object], X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> None:
        fit(sample_weight)  # It checks all input first.
        targets = as_targets(y, len(np.asarray(y)))
        weights, n_refits = check_weights(sample_weight, len(targets)), 0

        def refit(weights: Array) -> Array:
            nonlocal n_refits
            n_refits += 1
            fit(weights)
            return self.predict(X)

        is_wild = wild_targets(targets, weights, refit)
        if n_refits:
            fit(weights * ~is_wild)
            self.outliers_ = np.union1d(self.outliers_, np.flatnonzero(is_wild))

    def _read_targets(self, y: ArrayLike, weights: Array) -> Array:
        targets = as_targets(y, len(weights))
        self._target_shape, columns = targets.shape[1:], targets.reshape(len(targets), -1)
        self._levels = np.average(columns, axis=0, weights=weights)
        self._units = np.array([standard_deviation(column, weights) for column in columns.T])
        return (columns - self._levels) / self._units

    def _calibrate(self, held_out: Array, problem: Problem, n_tried: int = 1) -> None:
        """Do nothing: the weights have set the scale, and the targets are centred."""

    def predict(self, X: Any) -> Array:
        """Return a value for each sample, or a row of them if y had columns."""
        values = self._combined_scores(X) * self._units + self._levels
        return values.reshape(-1, *self._target_shape)
