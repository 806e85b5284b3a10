"""The views that come with the Auto estimators, which take standardised signals."""

from typing import NamedTuple

import numpy as np

from ...._descriptors.course import cosine_coefficients
from ...._descriptors.lengths import usual_length
from ...._descriptors.signals import Signals
from ...._linalg.symmetric import with_positive_peaks
from ...._samples.reading import as_samples
from ...._utils.indices import evenly_spaced, slices
from ...._utils.types import Array, Estimator
from .. import settings
from ..coordinates import Described
from ..effects import Effects, over_variance
from ..problem import Problem
from .base import Inputs, View

Lengths = tuple[int, int | None]  # A trial is mirrored out to the first, and cut to the second.
_CHUNK_ENTRIES = 2**17  # Of signals that are described at once. Some views copy them thirty times.


class Shape(NamedTuple):
    """What decides whether a view suits some signals."""

    n_channels: int
    n_times: int  # The usual number.
    has_one_length: bool
    is_real: bool
    sfreq: float | None

    @classmethod
    def of(cls, signals: Signals, problem: Problem, sfreq: float | None) -> "Shape":
        """Return that of the training signals."""
        n_times = int(np.median(signals.lengths))
        has_one_length = bool(np.mean(signals.lengths == n_times) > settings.ONE_LENGTH)
        # Of recordings whose length goes with the targets, scaling time would tell only that.
        short = usual_length(signals, problem.y) or signals.longest
        if short < signals.longest and not _differ_in_course(signals, problem):
            n_times, has_one_length = short, True
        return cls(signals.n_channels, n_times, has_one_length, signals.dtype.kind != "c", sfreq)

    @property
    def any_length(self) -> Lengths:
        """For a view to which it does not matter when something happens."""
        return self.n_times // 2, None

    @property
    def same_times(self) -> Lengths:
        """For the others. Times count from the start, unless the trials differ in their pace."""
        if self.has_one_length:
            return self.n_times, self.n_times
        return min(self.n_times, settings.N_WINDOWS), None


def _differ_in_course(signals: Signals, problem: Problem) -> bool:
    """Return whether the targets go with the trials' outline in time, as those of gestures do."""
    effects = Effects(problem.targets, problem.weights, problem.is_regression)
    courses = cosine_coefficients(signals, settings.OUTLINE_COSINES)[:, :, 1:].real
    shares = over_variance(*effects.explained_and_total(courses.reshape(len(signals), -1)))
    by_chance = (problem.targets.shape[1] - (not problem.is_regression)) / len(signals)
    return shares.mean() > settings.TIMES_CHANCE * by_chance


class DefaultView(View, tag="default view"):
    """A descriptor that gives matrices or blocks, and names their rows after the channels."""

    is_steady = True
    pattern_rank = 2

    def __init__(self, descriptor: Estimator, lengths: Lengths) -> None:
        super().__init__()
        self.descriptor, self.lengths = descriptor, lengths

    @property
    def public(self) -> object:
        return self.descriptor

    def fit_descriptor(self, signals: Signals, y: Array, is_live: Array) -> None:
        """Fit on a few trials. `is_live` marks the channels of each that are not flat."""
        needs_centre = (usual_length(signals, y) or signals.longest) < signals.longest
        rows = self._rows_to_learn_from(signals.lengths, is_live, needs_centre)
        # No lengths go with constant targets, so a few trials cannot overrule what all have shown.
        targets = y[rows] if needs_centre else np.zeros(len(rows))
        self.descriptor.fit(signals.take(rows).with_lengths(*self.lengths), targets)

    def _rows_to_learn_from(self, lengths: Array, is_live: Array, needs_centre: bool) -> Array:
        rows = [*evenly_spaced(len(lengths), settings.TRIALS_FOR_A_DESCRIPTOR)]
        rows += [lengths.argmin(), lengths.argmax()]
        rows += [*is_live.argmax(axis=0)]  # Among these, no channel is always flat by chance.
        if needs_centre:
            drawn = np.random.default_rng(0).permutation(len(lengths))
            rows += [*drawn[: settings.TRIALS_FOR_A_CENTRE]]
        return np.unique(rows)

    def _transformed(self, inputs: Inputs) -> Array:
        assert inputs.signals is not None
        signals = inputs.signals.with_lengths(*self.lengths)
        parts = slices(len(signals), _CHUNK_ENTRIES // (signals.n_channels * signals.longest))
        if len(parts) == 1:
            return self.descriptor.transform(signals)
        chunks = (signals.take(np.arange(part.start, part.stop)) for part in parts)
        return np.concatenate(list(map(self.descriptor.transform, chunks)))

    def describe(self, inputs: Inputs) -> Described:
        return as_samples(self._transformed(inputs))

    def on_channels(self, patterns: Array, channels: list[str], units: Array) -> Array:
        rows = self.descriptor.get_feature_names_out(channels).tolist()
        own = patterns[: len(channels), [rows.index(name) for name in channels]]
        return with_positive_peaks(own * units)
