"""Trying all views cheaply, and fitting the best ones in full."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._descriptors.signals import Signals
from ..._parallel.progress import progress
from ..._utils.types import Array
from .members import tangent_members
from .problem import Problem
from .stacking import correlations
from .views import View, naming, take
from .waveforms import Waveforms

_FITTED_IN_FULL = 2  # Views overlap so much that a third adds nothing but time.
_WAVEFORM_MEMBERS = ("waveform", "sharp waveform")


class Training(NamedTuple):
    """The training samples in both forms that views take, and their targets."""

    signals: Signals | None
    given: Any
    y: Array
    domains: Array | None
    problem: Problem

    def subset(self, rows: Array) -> "Training":
        """Return some of the samples."""
        if len(rows) == len(self.y):
            return self
        signals, given = (None if X is None else take(X, rows) for X in self[:2])
        domains = None if self.domains is None else self.domains[rows]
        return Training(signals, given, self.y[rows], domains, self.problem.subset(rows))

    def described_by(self, view: View) -> Any:
        """Return the view's descriptors, after fitting what it has left to learn."""
        samples = (
            view.describe(self.signals)
            if view.is_default
            else view.fit_describe(self.given, self.y)
        )
        if self.domains is not None:
            view.fit_alignment(samples, self.domains, self.problem)
        return view.aligned(samples, self.domains)


class Trial(NamedTuple):
    """The held-out scores of one model on one view."""

    view: str
    member: str
    scores: Array
    problem: Problem


def _fit(
    name: str, view: View, members: Sequence[str], samples: Any, training: Training
) -> list[Trial]:
    problem = training.problem
    if view.uses_targets:
        view.members.fit(members, samples, problem._replace(splits=[]))
        scores = _refitted_for_folds(view, members, training)
    else:
        scores = view.members.fit(members, samples, problem)
    return [Trial(name, member, found, problem) for member, found in scores.items()]


def _refitted_for_folds(view: View, names: Sequence[str], training: Training) -> dict[str, Array]:
    """Return the held-out scores of models whose descriptor each fold has to fit anew."""
    held_out = {name: [training.problem.targets[:0]] for name in names}
    for train, test in training.problem.splits:
        inner, own, tested = (
            View(view.descriptor, view.members.n_jobs),
            training.subset(train),
            training.subset(test),
        )
        inner.members.fit(names, own.described_by(inner), own.problem._replace(splits=[]))
        queries = inner.aligned(inner.describe(tested.given), tested.domains)
        for name in names:
            held_out[name].append(inner.members.predict(queries, {name: 1.0}))
    return {name: np.concatenate(parts) for name, parts in held_out.items()}


def _screening_part(training: Training) -> Training:
    """Return so few samples that comparing all their pairs takes linear time."""
    if not training.problem.has_evidence:
        return training
    count = len(training.y)
    part = training.subset(training.problem.draw(min(max(int(10 * count**0.5), 150), 1000)))
    return part if len(part.problem.splits) == len(training.problem.splits) else training


def try_views(views: dict[str, View], training: Training, label: str | None) -> list[Trial]:
    """Fit "divergence" on each view, and the other models on the best; return all trials.

    Those that saw only a part of the samples have another `problem` than the training one.
    """
    waveforms = [name for name, view in views.items() if isinstance(view.descriptor, Waveforms)]
    others, part = [name for name in views if name not in waveforms], _screening_part(training)
    trials, described = [], {}
    with progress(len(views) + min(len(others), _FITTED_IN_FULL), label) as advance:
        for name in others:
            with naming(name):
                described[name] = part.described_by(views[name])
            trials += _fit(name, views[name], ["divergence"], described[name], part)
            advance()
        merits = correlations(np.array([trial.scores for trial in trials]), part.problem)
        for name in (
            others[k] for k in np.argsort(-merits.round(8), kind="stable")[:_FITTED_IN_FULL]
        ):
            samples = described[name] if part is training else training.described_by(views[name])
            # Where "divergence" has seen only a part, "tangent" is the model without emphasis.
            members = tangent_members(
                samples, training.problem.is_regression or part is not training
            )
            if members or part is not training:
                trials += _fit(name, views[name], members or ["divergence"], samples, training)
            advance()
        for name in waveforms:
            trials += _fit(
                name, views[name], _WAVEFORM_MEMBERS, training.described_by(views[name]), training
            )
            advance()
    return trials
