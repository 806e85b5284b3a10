"""Trying all views cheaply, fitting the best ones in full, and weighting their members."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._parallel.progress import progress
from ..._utils.indices import are_all
from ..._utils.storage import Stored
from ..._utils.types import Array
from . import settings
from .coordinates import Described, Geometry
from .members import MEMBERS, Member
from .prior import views_without_evidence
from .problem import Problem
from .stacking import correlations, fit_weights
from .views.base import Inputs, View


class Training(NamedTuple):
    """The training samples, their targets as given and as posed, and the geometry."""

    inputs: Inputs
    y: Array
    problem: Problem
    geometry: Geometry

    def subset(self, rows: Array) -> "Training":
        """Return some of the samples."""
        if are_all(rows, len(self.y)):
            return self
        return Training(
            self.inputs.take(rows), self.y[rows], self.problem.subset(rows), self.geometry
        )


class Candidate(NamedTuple):
    """One member on one view, with its held-out scores. If it was only screened, on a part."""

    view: str
    member: str
    scores: Array
    problem: Problem


class Choice(NamedTuple):
    """All that was tried, the weight of each, and the held-out scores of their weighted sum."""

    candidates: list[Candidate]
    weights: Array
    held_out: Array


@contextlib.contextmanager
def _naming(view: str) -> Iterator[None]:
    """Tell in any error which view it comes from, if that has a name."""
    try:
        yield
    except Exception as error:
        if view:
            error.add_note(
                f"This came from the view {view!r}. Your own views get X as you pass it."
            )
        raise


class Stack(Stored, tag="stack"):
    """Views, and a weight for each of their members."""

    def __init__(self, views: dict[str, View]) -> None:
        self.views = views
        self.weights: dict[str, dict[str, float]] = {}

    def fit(self, training: Training, label: str | None = None) -> Choice:
        """Fit and weight the members; `label` is that of a progress bar."""
        candidates = self._try_views(training, label)
        weights, held_out = self._weigh(candidates, training)
        if len(self.views) > 1:
            total = weights.sum()
            weights[weights < settings.LEAST_SHARE * total] = 0
            weights *= total / weights.sum()
        for candidate, weight in zip(candidates, weights.tolist(), strict=True):
            if weight:
                self.weights.setdefault(candidate.view, {})[candidate.member] = weight
        return Choice(candidates, weights, held_out)

    def forget_the_unweighted(self) -> None:
        """Drop the views and members that no prediction needs."""
        self.views = {name: self.views[name] for name in self.weights}
        for name, view in self.views.items():
            view.members = {member: view.members[member] for member in self.weights[name]}

    def apply(self, inputs: Inputs) -> Array:
        """Return the weighted sum of the members' scores."""
        scores = []
        for name, weights in self.weights.items():
            with _naming(name):
                scores.append(self.views[name].apply(inputs, weights))
        return np.sum(scores, axis=0)

    def adapted(self, inputs: Inputs) -> "Stack":
        """Return the stack with these trials added to their domains."""
        other = Stack({})
        other.weights = self.weights
        for name, view in self.views.items():
            with _naming(name):
                other.views[name] = view.adapted(inputs)
        return other

    def _try_views(self, training: Training, label: str | None) -> list[Candidate]:
        screened = [name for name, view in self.views.items() if view.is_screened]
        others = [name for name in self.views if name not in screened]
        part = _screening_part(training) if len(self.views) > 1 else training
        is_part, described, candidates = part is not training, {}, []
        with progress(len(self.views) + min(len(screened), settings.FITTED_IN_FULL), label) as step:
            for name in screened:
                described[name] = self._describe(name, part)
                kinds = [kind for kind in _suited(described[name], part, False) if kind.screens]
                candidates += self._fit_members(name, kinds, described[name], part)
                step()
            for name in _best_views(candidates)[: settings.FITTED_IN_FULL] + others:
                is_known = name in described and not is_part
                samples = described[name] if is_known else self._describe(name, training)
                suited = _suited(samples, training, is_part)
                kinds = [kind for kind in suited if not kind.screens] or suited * (not is_known)
                candidates += self._fit_members(name, kinds, samples, training)
                step()
        return candidates

    def _describe(self, name: str, training: Training) -> Described:
        with _naming(name):
            return self.views[name].fit(*training)

    def _fit_members(
        self, name: str, kinds: Sequence[type[Member]], samples: Described, training: Training
    ) -> list[Candidate]:
        view, problem = self.views[name], training.problem
        own_problem = problem._replace(splits=[]) if view.uses_targets else problem
        held_out = view.fit_members(kinds, samples, own_problem, training.geometry)
        if view.uses_targets and kinds:
            held_out = _refitted_for_folds(view, kinds, training)
        return [Candidate(name, member, scores, problem) for member, scores in held_out.items()]

    def _weigh(self, candidates: list[Candidate], training: Training) -> tuple[Array, Array]:
        problem = training.problem
        if not problem.has_evidence:
            # The first member of a view is the one that learns least from the targets.
            firsts = {one.view: one for one in reversed(candidates)}
            chosen = views_without_evidence(self.views, training.inputs, problem, training.geometry)
            is_chosen = np.array(
                [one.view in chosen and one is firsts[one.view] for one in candidates]
            )
            return is_chosen / is_chosen.sum(), problem.targets[:0]
        is_full = np.array([one.problem is problem for one in candidates])
        scores = np.array([one.scores for one in candidates if one.problem is problem])
        weights = np.zeros(len(candidates))
        if self._are_of_like_worth(problem):
            weights[is_full], held_out = 1 / len(scores), scores.mean(axis=0)
        else:
            weights[is_full], held_out = fit_weights(scores, problem)
        return weights, held_out

    def _are_of_like_worth(self, problem: Problem) -> bool:
        """For classes on one view of single matrices they are, and fitted weights gain nothing."""
        view, *others = self.views.values()
        importances = view.block_importances({})
        has_blocks = importances is not None and len(importances) > 1
        return not (others or problem.is_regression or has_blocks)


def _suited(samples: Described, training: Training, is_part: bool) -> list[type[Member]]:
    return [kind for kind in MEMBERS if kind.suits(samples, training.problem, is_part)]


def _screening_part(training: Training) -> Training:
    """Return so few samples that comparing all their pairs takes linear time."""
    problem = training.problem
    if not problem.has_evidence:
        return training
    count = int(settings.SCREENED_BY_ROOT * len(training.y) ** 0.5)
    count = min(max(count, settings.FEWEST_SCREENED), settings.MOST_SCREENED)
    part = training.subset(problem.draw(count))
    return part if len(part.problem.splits) == len(problem.splits) else training


def _best_views(candidates: list[Candidate]) -> list[str]:
    """Return the names of the screened views, the best first."""
    if not candidates:
        return []
    merits = correlations(np.array([one.scores for one in candidates]), candidates[0].problem)
    order = np.argsort(-merits.round(8), kind="stable")
    return list(dict.fromkeys(candidates[k].view for k in order))


def _refitted_for_folds(
    view: View, kinds: Sequence[type[Member]], training: Training
) -> dict[str, Array]:
    """Return the held-out scores of members whose view each fold has to fit anew."""
    held_out = {kind.name: [training.problem.targets[:0]] for kind in kinds}
    for train, test in training.problem.splits:
        inner, known, tested = view.unfitted(), training.subset(train), training.inputs.take(test)
        samples = inner.fit(*known)
        inner.fit_members(kinds, samples, known.problem._replace(splits=[]), known.geometry)
        queries = inner.aligned(tested)
        for name, parts in held_out.items():
            parts.append(inner.scores(queries, {name: 1.0}))
    return {name: np.concatenate(parts) for name, parts in held_out.items()}
