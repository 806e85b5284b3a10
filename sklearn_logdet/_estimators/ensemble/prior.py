"""Weights for the views where the classes have too few trials to hold any out."""

import numpy as np

from ..._descriptors.signals import Signals
from ..._utils.types import Array
from .members import Members
from .problem import Problem
from .selection import Trial
from .views import View

_CONVINCING = 3  # Standard errors above chance.
_MOST_HALVED = 500


def prior_shares(
    trials: list[Trial], views: dict[str, View], signals: Signals | None, problem: Problem
) -> Array:
    """Weight equally the user's views, and the default one that best recognises half a trial.

    An evoked response differs between the halves, so the waveform joins unless that view convinces.
    """
    chosen = {(name, "divergence") for name, view in views.items() if not view.is_default}
    tried = [
        one.view for one in trials if one.member == "divergence" and views[one.view].is_default
    ]
    if signals is not None:
        rows = np.union1d(problem.draw(_MOST_HALVED), problem.targets.argmax(axis=0))
        halves, part = signals.take(rows).halves(), problem.subset(rows)
        merits = [_recognition(views[name], *halves, part) for name in tried]
        best = max(range(len(tried)), key=merits.__getitem__)
        chosen.add((tried[best], "divergence"))
        n_classes = problem.targets.shape[1]
        chance, error = 1 / n_classes, np.sqrt((n_classes - 1) / n_classes**3)
        if merits[best][0] < min(chance + _CONVINCING * error, 1):
            chosen.add(("waveform", "waveform"))
    shares = np.array([(trial.view, trial.member) in chosen for trial in trials])
    return shares / shares.sum()


def _recognition(
    view: View, first: Signals, second: Signals, problem: Problem
) -> tuple[float, float]:
    """Return the balanced accuracy from one half to the other, and for ties the mean margin."""
    members = Members(view.members.n_jobs)
    members.fit(["divergence"], view.describe(first), problem)
    scores = members.predict(view.describe(second), {"divergence": 1.0})
    is_own = problem.targets > 0
    margins = scores[is_own] - scores.max(axis=1, where=~is_own, initial=-np.inf)
    weights = problem.targets @ (1 / problem.targets.sum(axis=0))
    accuracy, margin = np.average([margins > 0, margins], axis=1, weights=weights).round(8)
    return accuracy, margin
