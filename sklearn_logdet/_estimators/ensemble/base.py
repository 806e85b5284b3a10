"""What the four self-tuning estimators share."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context

from ..._parallel.blas import one_blas_thread
from ..._utils.base import atomic
from ..._utils.types import Array, Input
from .problem import Facts, Problem, pose, reusable
from .stack import Choice, Stack, Training
from .targets import FromScores

_FEW_SAMPLES = 1000  # For fewer, BLAS's threads only slow the many small products down.


class HeldOut(NamedTuple):
    """Combined scores on the inner folds, and the row of X behind each."""

    scores: Array
    rows: Array
    problem: Problem


class SelfTuning(FromScores):
    """An estimator that reads its samples, fits a `Stack` on them, and calibrates its scores."""

    cv: Input
    _stack: Stack
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    @atomic
    def fit(
        self,
        X: Input,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the models, and weight them on inner folds.

        Parameters
        ----------
        X : array-like of length n_samples
            For the Auto estimators, signals: an array of shape (n_samples, n_channels, n_times), a
            list of trials of unequal length, the blocks of `group_rows`, a list of tables, or MNE
            Epochs. Inside `WithDomains`, every view of matrices is aligned as by `Recenter`. For
            the others, descriptors such as matrices or blocks.
        y : array-like of shape (n_samples,)
            The targets.
        groups : array-like of shape (n_samples,), default=None
            The run or subject of each sample. The inner folds keep each whole. With None, the Auto
            estimators take the domains, if there are several.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self : object
        """
        fit = partial(self._fit, X, y, groups, cv=reusable(self.cv))
        self._fit_sound_samples(fit, X, y, sample_weight)
        return self

    def _fit(
        self,
        X: Input,
        y: ArrayLike,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None,
        cv: Input,
    ) -> HeldOut:
        """Read the samples, call `_pose` and `_fit_stack`, and set the public attributes."""
        raise NotImplementedError

    def _pose(self, y: ArrayLike, facts: Facts, cv: Input) -> tuple[Problem, Array]:
        """Return the problem, and the samples that it keeps."""
        targets = self._read_targets(y, facts.weights)
        problem, rows, self.outliers_ = pose(targets, self._is_regression, facts, cv)
        return problem, rows

    def _fit_stack(self, stack: Stack, training: Training, label: str | None = None) -> Choice:
        is_small = len(training.y) < _FEW_SAMPLES
        with one_blas_thread(is_small), config_context(transform_output="default"):
            choice = stack.fit(training, label)
            self._calibrate(choice.held_out, training.problem, len(stack.views))
        self._stack = stack
        return choice

    def _results(self, choice: Choice) -> dict[str, Array | list[str]]:
        """Return the columns of ``cv_results_`` that all these estimators have."""
        judged = [self._judge(one.scores[None], one.problem) for one in choice.candidates]
        return {
            "member": [one.member for one in choice.candidates],
            "weight": choice.weights,
            **{column: np.concatenate([one[column] for one in judged]) for column in judged[0]},
        }
