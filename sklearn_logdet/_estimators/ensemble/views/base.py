"""What a view has to offer, and how it holds its members and its domains."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils import _safe_indexing  # Documented, despite its name.

from ...._descriptors.epochs import is_epochs
from ...._descriptors.signals import Signals
from ...._pairwise.functions import row_blocks
from ...._samples.matrices import MatrixSamples
from ...._samples.reading import as_matrices
from ...._utils.indices import are_all
from ...._utils.storage import Stored
from ...._utils.types import Array, Input
from ....divergences._alpha_beta.divergence import AlphaBeta
from ....divergences._measure import Measure
from ...tangent import TangentSpace
from ...transfer.alignment import Alignment, Memberships, memberships
from .. import settings
from ..coordinates import Coordinates, Described, Geometry
from ..members.base import Member
from ..problem import Problem


def take(X: Input, rows: Array) -> Input:
    """Return some samples of X in any form."""
    if are_all(rows, len(X)):
        return X
    return X[rows] if is_epochs(X) else _safe_indexing(X, rows)


class Inputs(NamedTuple):
    """Samples in both forms that views take. A form that no view takes is None."""

    signals: Signals | None  # Checked and standardised.
    given: Input
    domains: Array | None

    def take(self, rows: Array) -> "Inputs":
        """Return some of the samples."""
        signals = self.signals
        if signals is not None and not are_all(rows, len(signals)):
            signals = signals.take(rows)
        given = None if self.given is None else take(self.given, rows)
        return Inputs(signals, given, None if self.domains is None else self.domains[rows])


class View(Stored):
    """A way to describe the samples, and the members that are fitted on its output."""

    uses_targets = False  # If so, each inner fold has to fit it anew.
    is_screened = True  # Whether it competes with the others for its members.
    is_steady = False  # Whether half of a trial looks like the whole.
    pattern_rank = 0  # The patterns are those of a view of the highest rank.
    alignment: Alignment | None = None
    space: TangentSpace | None = None

    def __init__(self) -> None:
        self.members: dict[str, Member] = {}

    def describe(self, inputs: Inputs) -> Described:
        """Return the fitted descriptor's checked output."""
        raise NotImplementedError

    def fit_describe(self, inputs: Inputs, y: Array) -> Described:
        """Learn what the descriptor has left to learn, and do `describe`."""
        return self.describe(inputs)

    @property
    def public(self) -> object:
        """What ``views_`` shows."""
        raise NotImplementedError

    def on_channels(self, patterns: Array, channels: list[str], units: Array) -> Array:
        """Take one block's patterns to the channels, which have these names and units."""
        return patterns

    def unfitted(self) -> Self:
        """Return a copy without members or domains."""
        other = copy.copy(self)
        other.members, other.alignment, other.space = {}, None, None
        return other

    def fit(self, inputs: Inputs, y: Array, problem: Problem, geometry: Geometry) -> Described:
        """Learn the descriptor and the domains, and return the aligned samples."""
        samples = self.fit_describe(inputs, y)
        if inputs.domains is not None and (matrices := self._to_align(samples)) is not None:
            classes = None if problem.is_regression else problem.targets.argmax(axis=1)
            measure = Measure(AlphaBeta(), None)
            empty = Alignment(measure, settings.ALIGNMENT_TOL, None, geometry.n_jobs)
            domains = memberships(inputs.domains, len(samples))
            self.alignment = empty.fitted(matrices, domains, problem.weights, classes)
        return self._aligned(samples, inputs.domains)

    def fit_members(
        self,
        kinds: Sequence[type[Member]],
        samples: Described,
        problem: Problem,
        geometry: Geometry,
    ) -> dict[str, Array]:
        """Add members, and return their held-out scores."""
        X, held_out = Coordinates(samples, geometry=geometry), {}
        for kind in kinds:
            self.members[kind.name] = member = kind()
            held_out[kind.name] = member.fit(X, problem)
        self.space = X.fitted_space or self.space
        return held_out

    def apply(self, inputs: Inputs, weights: dict[str, float]) -> Array:
        """Return the weighted sum of some members' scores."""
        return self.scores(self.aligned(inputs), weights)

    def aligned(self, inputs: Inputs) -> Described:
        """Return the descriptor's output, with each domain whitened if domains were learnt."""
        return self._aligned(self.describe(inputs), inputs.domains)

    def scores(self, samples: Described, weights: dict[str, float]) -> Array:
        """Do `apply`, given the result of `aligned`."""
        blocks, scores = row_blocks(len(samples), settings.MOST_LANDMARKS), []
        for block in blocks:
            X = Coordinates(samples if len(blocks) == 1 else samples[block], self.space)
            scores.append(sum(own * self.members[name].apply(X) for name, own in weights.items()))
        return np.concatenate(scores)

    def adapted(self, inputs: Inputs) -> Self:
        """Return the view with these trials added to their domains."""
        other = copy.copy(self)
        matrices = self._to_align(self.describe(inputs))
        if self.alignment is not None and matrices is not None:
            domains = memberships(inputs.domains, len(matrices), self.alignment.domains)
            other.alignment = self.alignment.updated(matrices, domains, np.ones(len(matrices)))
        return other

    def _to_align(self, samples: Described) -> MatrixSamples | None:
        """Return the matrices whose centroid is a domain's centre, if there are any."""
        return samples if isinstance(samples, MatrixSamples) else None

    def _aligned(self, samples: Described, domains: Array | None) -> Described:
        if self.alignment is None:
            return samples
        rows_by_domain = memberships(domains, len(samples), self.alignment.domains)
        return self._whitened(samples, self.alignment, rows_by_domain)

    def _whitened(
        self, samples: Described, alignment: Alignment, domains: Memberships
    ) -> Described:
        matrices = as_matrices(samples)
        return matrices.like(matrices.join(alignment.transform(matrices, domains)))

    def block_importances(self, weights: dict[str, float]) -> Array | None:
        """Return each block's share in the members that weight the blocks, if there are any."""
        able = {name: one for name, one in self.members.items() if one.importances is not None}
        if not able:
            return None
        importances = np.array([member.importances for member in able.values()])
        return np.average(
            importances, axis=0, weights=[weights.get(name, 0) + 1e-9 for name in able]
        )

    @property
    def member_with_patterns(self) -> Member | None:
        """The first member that learns sources, if there is one."""
        return next((member for member in self.members.values() if member.has_patterns), None)
