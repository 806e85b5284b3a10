"""Choosing views where the classes have too few trials to hold any out."""

import numpy as np

from . import settings
from .coordinates import Geometry
from .members import MEMBERS
from .problem import Problem
from .views.base import Inputs, View


def views_without_evidence(
    views: dict[str, View], inputs: Inputs, problem: Problem, geometry: Geometry
) -> list[str]:
    """Name the view that best recognises the second half of each trial from the first halves.

    Some views cannot be judged so, as an evoked response differs between the halves. Those join
    unless the best one convinces.
    """
    steady = [name for name, view in views.items() if view.is_steady]
    others = [name for name in views if name not in steady]
    if inputs.signals is None or not steady:
        return others
    rows = problem.draw_all_classes(settings.MOST_HALVED)
    first, second = (Inputs(half, None, None) for half in inputs.signals.take(rows).halves())
    part = problem.subset(rows)
    merits = {name: _recognition(views[name], first, second, part, geometry) for name in steady}
    best = max(steady, key=merits.__getitem__)
    n_classes = problem.targets.shape[1]
    chance, error = 1 / n_classes, np.sqrt((n_classes - 1) / n_classes**3)
    convinces = merits[best][0] >= min(chance + settings.CONVINCING * error, 1)
    return [best] if convinces else [best, *others]


def _recognition(
    view: View, first: Inputs, second: Inputs, problem: Problem, geometry: Geometry
) -> tuple[float, float]:
    """Return the balanced accuracy from one half to the other, and for ties the mean margin."""
    inner, kinds = view.unfitted(), [kind for kind in MEMBERS if kind.screens]
    inner.fit_members(kinds, inner.describe(first), problem, geometry)
    scores = inner.apply(second, dict.fromkeys(inner.members, 1.0))
    is_own = problem.targets > 0
    margins = scores[is_own] - scores.max(axis=1, where=~is_own, initial=-np.inf)
    weights = problem.targets @ (1 / problem.targets.sum(axis=0))
    accuracy, margin = np.average([margins > 0, margins], axis=1, weights=weights).round(8)
    return accuracy, margin
