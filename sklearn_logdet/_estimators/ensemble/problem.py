"""What a self-tuning estimator is to learn, and the inner folds on which it judges its models."""

import numbers
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, check_cv

from ..._linalg.symmetric import squared_norms
from ..._pairwise.copies import merged_copies
from ..._utils.overlaps import redundancy, splits_in_time
from ..._utils.types import Array
from ..._utils.validation import as_labels, check_count
from ..calibration import has_evidence
from . import settings

Splits = list[tuple[Array, Array]]


class Problem(NamedTuple):
    """Weighted targets: an indicator for each class, or standardised numbers."""

    targets: Array
    weights: Array  # Positive, with a mean of 1.
    splits: Splits  # None at all, if the classes have too few samples to spare.
    is_regression: bool
    redundancy: float  # Of windows that overlap.
    has_evidence: bool  # Or else nothing can be tuned, and the nearest class mean decides.

    @property
    def tested(self) -> Array:
        """The held-out samples, fold after fold. Held-out scores are in this order."""
        return np.concatenate([np.empty(0, np.intp), *(test for _, test in self.splits)])

    @property
    def baselines(self) -> Array:
        """For each of the `tested` samples, the mean target of the part that was learnt from."""
        means = [
            np.average(self.targets[train], 0, self.weights[train]) for train, _ in self.splits
        ]
        return np.repeat(means, [len(test) for _, test in self.splits], axis=0)

    @property
    def y(self) -> Array:
        """The class codes, or the columns of numbers."""
        return self.targets if self.is_regression else self.targets.argmax(axis=1)

    def held_out(self, scores_of: Callable[[Array, Array], Array]) -> Array:
        """Join what a function of the training and the test rows gives for each fold."""
        return np.concatenate([self.targets[:0], *(scores_of(*split) for split in self.splits)])

    def draw_all_classes(self, count: int) -> Array:
        """Do `draw`, and add a sample of each class."""
        return np.union1d(self.draw(count), self.targets.argmax(axis=0))

    def weights_of(self, rows: Array) -> Array:
        """Return the weights, with 0 outside `rows`."""
        weights = np.zeros(len(self.weights))
        weights[rows] = self.weights[rows]
        return weights

    def subset(self, rows: Array) -> "Problem":
        """Return the problem of some samples, each in the folds that it was in."""
        weights = self.weights[rows] / self.weights[rows].mean()
        splits = _restricted(self.splits, rows, len(self.targets))
        return self._replace(targets=self.targets[rows], weights=weights, splits=splits)

    def draw(self, count: int, among: Array | None = None) -> Array:
        """Return at most `count` samples in order, with a larger share of the rare targets."""
        rows = np.arange(len(self.targets)) if among is None else among
        if len(rows) <= count:
            return rows
        rarity = squared_norms(self.targets[rows] - self.targets[rows].mean(axis=0))
        odds = 1 / len(rows) + rarity / (rarity.sum() or 1)
        return np.sort(np.random.default_rng(0).choice(rows, count, False, odds / odds.sum()))


def _restricted(splits: Splits, rows: Array, n_samples: int) -> Splits:
    positions = np.full(n_samples, -1)
    positions[rows] = np.arange(len(rows))
    moved = ((positions[train], positions[test]) for train, test in splits)
    kept = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in kept if train.size and test.size]


class Facts(NamedTuple):
    """What is known of the training samples, beside their targets."""

    weights: Array
    first_copies: Array
    groups: ArrayLike | None
    spans: Array | None  # Of windows that overlap.
    spoilt: Callable[[Array, Array, bool], Array] | None  # See `Survey.spoilt`.


def reusable(cv: Any) -> Any:
    """Return `cv` in a form that serves more than one fit."""
    return list(cv) if isinstance(cv, Iterator) else cv


def pose(y: Array, is_regression: bool, facts: Facts, cv: Any) -> tuple[Problem, Array, Array]:
    """Return the problem for class codes or columns of numbers, its samples, and the spoilt ones.

    Copies become one sample with their total weight, since no fold could hold one of them out.
    """
    ids = None if facts.groups is None else as_labels(facts.groups, "groups", len(y))
    rows, totals = merged_copies(y, facts.weights, facts.first_copies)
    is_spoilt = np.zeros(len(rows), bool)
    if facts.spoilt is not None:
        is_spoilt = facts.spoilt(rows, y[rows], is_regression)
    spoilt, rows, totals = rows[is_spoilt], rows[~is_spoilt], totals[~is_spoilt]
    own_ids, spans = (None if one is None else one[rows] for one in (ids, facts.spans))
    if is_own := cv is None or isinstance(cv, numbers.Integral):
        splits = _own_splits(y[rows], is_regression, cv, own_ids, spans)
    else:
        given = check_cv(cv, y, classifier=not is_regression).split(y, y, ids)
        splits = _restricted(list(given), rows, len(y))
    if not splits and (is_regression or not is_own):
        raise ValueError(
            f"X has {len(rows)} sample(s) that are distinct and have a weight, and no inner fold "
            "has some to learn from and others to test. Pass more samples, or check cv."
        )
    splits = splits if is_regression else _informative(splits, y[rows], totals)
    targets = y[rows] if is_regression else np.eye(y[rows].max() + 1)[y[rows]]
    problem = Problem(
        targets, totals / totals.mean(), splits, is_regression, redundancy(spans), bool(splits)
    )
    return problem, rows, spoilt


def _informative(splits: Splits, codes: Array, weights: Array) -> Splits:
    """Test no sample of a class that its fold cannot have learnt: every model would miss it."""
    known = [(train, test[np.isin(codes[test], codes[train])]) for train, test in splits]
    known = [(train, test) for train, test in known if test.size]
    if known and has_evidence(np.concatenate([test for _, test in known]), codes, weights):
        return known
    return []


def _own_splits(
    y: Array, is_regression: bool, cv: Any, ids: Array | None, spans: Array | None
) -> Splits:
    count = settings.N_FOLDS if cv is None else check_count(cv, "cv, if it is a number,", least=2)
    codes = np.zeros(len(y), int) if is_regression else y
    if ids is not None:
        if np.mean([len(set(ids[codes == code])) > 1 for code in set(codes)]) > 0.5:
            return list(GroupKFold(cv or min(count, len(set(ids)))).split(y, groups=ids))
        warnings.warn(
            f"{'X' if is_regression else 'A class'} lies wholly in one group, so the inner folds "
            "have to split groups. The model may be too confident on new groups.",
            stacklevel=2,
        )
    if spans is not None and (splits := splits_in_time(spans, codes, count)):
        return splits
    # Contiguous, since neighbours resemble each other. Unlike in StratifiedKFold, of any size.
    folds = np.empty(len(y), dtype=int)
    for code, size in enumerate(np.bincount(codes)):
        folds[codes == code] = (count * np.arange(size) // size + code * (size < count)) % count
    if is_regression and _is_sorted(y[:, 0]):  # Each fold would lie outside the others' range.
        folds = np.arange(len(y)) % count
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    return splits if len(splits) > 1 else []


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
