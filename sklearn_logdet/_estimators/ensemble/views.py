"""The descriptors through which the Auto estimators look at signals."""

import contextlib
import copy
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import _safe_indexing, get_tags  # The first is documented, despite its name.

from ..._descriptors.course import TimeCourseCovariance, WindowedCovariance, cosine_coefficients
from ..._descriptors.covariance import CovarianceDescriptor
from ..._descriptors.envelopes import Envelopes
from ..._descriptors.epochs import is_epochs
from ..._descriptors.filter_bank import FilterBankCovariance
from ..._descriptors.lengths import usual_length
from ..._descriptors.shrinkage import second_moments
from ..._descriptors.signals import Signals
from ..._descriptors.structure import TimeDelay
from ..._samples.base import Samples
from ..._samples.matrices import Matrices, MatrixSamples
from ..._samples.reading import as_samples
from ..._utils.indices import evenly_spaced, slices
from ..._utils.storage import Stored
from ..._utils.types import Array
from ...divergences._alpha_beta.divergence import AlphaBeta
from ...divergences._measure import Measure
from ..transfer.alignment import Alignment, memberships
from .emphasis import Effects, over_variance
from .members import Members
from .problem import Problem
from .waveforms import Waveforms

_CHUNK_ENTRIES = 2**17  # Of signals that are described at once. Some views copy them thirty times.
_MOST_FOR_CENTRE = 300  # Trials. The error of their mean is then far below that of one.
_SLOW_COSINES = 8  # Enough for the outline of a gesture.
_TIMES_CHANCE = 2  # The variance that the targets must explain, over what chance would.


def _default_descriptors(signals: Signals, n_times: int, sfreq: float | None) -> dict[str, Any]:
    """Return those that signals of this usual length are long enough for, and that cost little."""
    n = signals.n_channels
    views: dict[str, Any] = {
        "covariance": CovarianceDescriptor(),
        "time course": TimeCourseCovariance(),
    }
    if n_times >= 15:
        views["3 windows"] = WindowedCovariance(3)
    # Narrow bands of many channels cost much, and hold little unless the trials are long.
    counts = {
        min(6, n_times // 6): True,
        24: n <= 32 or n_times >= 12 * n,
        64: n <= 16 or n_times >= 64 * n,
    }
    for count, is_affordable in counts.items():
        if is_affordable and 2 <= count <= n_times // 6 and signals.dtype.kind != "c":
            views[f"{count} bands"] = FilterBankCovariance(count, sfreq=sfreq)
    if n <= 48 and n_times >= 6:
        count = min(12, 96 // n - 1)
        delays = (
            np.geomspace(1, n_times // 4, count) if count > 2 else np.sqrt([n_times / 16]).clip(1)
        )
        views["delays"] = make_pipeline(
            TimeDelay(sorted(set(map(round, delays)))), CovarianceDescriptor(rowvar=True)
        )
    if n <= 12 and n_times >= 6 and signals.dtype.kind != "c":
        widths = np.geomspace(3, max(n_times / 4, 3), min(8, (64 // n - 1) // 4))
        views["envelopes"] = make_pipeline(
            Envelopes(sorted({round(width) | 1 for width in widths})),
            CovarianceDescriptor(mean="embed", rowvar=True),
        )
    return {**views, "waveform": Waveforms()}


def _differ_in_course(signals: Signals, problem: Problem) -> bool:
    """Return whether the targets go with the trials' outline in time, as those of gestures do."""
    effects = Effects(problem.targets, problem.weights, problem.is_regression)
    courses = cosine_coefficients(signals, _SLOW_COSINES)[:, :, 1:].real.reshape(len(signals), -1)
    by_chance = (problem.targets.shape[1] - (not problem.is_regression)) / len(signals)
    return over_variance(*effects.explained_and_total(courses)).mean() > _TIMES_CHANCE * by_chance


def default_views(
    signals: Signals, problem: Problem, is_live: Array, sfreq: float | None, n_jobs: int | None
) -> dict[str, "View"]:
    """Return fitted views. `is_live` marks the channels of each trial that are not flat."""
    lengths, views = signals.lengths, {}
    usual = int(np.median(lengths))
    has_one_length = np.mean(lengths == usual) > 0.8
    y = problem.targets if problem.is_regression else problem.targets.argmax(axis=1)
    # Of recordings whose length goes with the targets, scaling time would tell only that length.
    short = usual_length(signals, y) or signals.longest
    if short < signals.longest and not _differ_in_course(signals, problem):
        usual, has_one_length = short, True
    # Among these trials, no channel is always flat by chance.
    few = np.unique([*evenly_spaced(len(signals), 32), *is_live.argmax(axis=0), lengths.argmin()])
    if np.ptp(lengths):  # The descriptors then learn the usual length, and a centre.
        drawn = np.random.default_rng(0).permutation(len(signals))[:_MOST_FOR_CENTRE]
        few = np.unique([*few, *drawn, lengths.argmax()])
    for name, descriptor in _default_descriptors(signals, usual, sfreq).items():
        if not isinstance(descriptor, TimeCourseCovariance | WindowedCovariance | Waveforms):
            limits: tuple[int, int | None] = usual // 2, None
        else:  # Times count from the start of the trial, unless trials differ in their pace.
            limits = (usual, usual) if has_one_length else (min(usual, 3), None)
        rows = evenly_spaced(len(signals), 200) if isinstance(descriptor, Waveforms) else few
        descriptor.fit(signals.take(rows).with_lengths(*limits), y[rows])
        views[name] = View(descriptor, n_jobs, limits)
    return views


def named_views(views: Any) -> dict[str, Any]:
    """Return the user's views by name. The text "default" stands for the default ones."""
    items = views.items() if isinstance(views, Mapping) else views
    if isinstance(views, str) or not np.iterable(items) or not len(views):
        raise ValueError(f"views must be None, or a list or a dict of transformers, not {views!r}.")
    named: dict[str, Any] = {}
    for item in items:
        name, view = item if isinstance(item, tuple) else (type(item).__name__, item)
        if not (hasattr(view, "transform") or (isinstance(view, str) and view == "default")):
            raise ValueError(f"The view {view!r} is neither a transformer nor 'default'.")
        named[name if name not in named else f"{name} {len(named) + 1}"] = view
    return named


def _may_use_targets(descriptor: Any) -> bool:
    if isinstance(descriptor, Pipeline):
        return any(_may_use_targets(step) for _, step in descriptor.steps)
    is_ours = type(descriptor).__module__ == "sklearn_logdet"
    return (
        not is_ours
        or get_tags(descriptor).target_tags.required
        or hasattr(descriptor, "transformer")
    )


def first_copies_in(X: Any) -> Array:
    """Return, for each sample of any form, the index of the first one that equals it."""
    items, seen = X.get_data() if is_epochs(X) else X, {}  # type: ignore[var-annotated]
    if not isinstance(items, list | tuple | np.ndarray):
        return np.arange(len(X))
    digests = (hashlib.sha256(np.asarray(item).tobytes()).digest() for item in items)
    return np.array([seen.setdefault(digest, k) for k, digest in enumerate(digests)])


@contextlib.contextmanager
def naming(view: str) -> Iterator[None]:
    """Tell in any error which view it comes from."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This came from the view {view!r}. Your own views get X as you pass it.")
        raise


def take(X: Any, rows: Array) -> Any:
    """Return some samples of signals in any form."""
    if len(rows) == len(X):
        return X
    if isinstance(X, Signals):
        return X.take(rows)
    return X[rows] if is_epochs(X) else _safe_indexing(X, rows)


def _to_align(samples: Any) -> Any:
    """Return descriptors as they are, and for waveforms their second moments."""
    if not isinstance(samples, np.ndarray):
        return samples
    moments, n = second_moments(samples), samples.shape[1]
    return Matrices(
        moments + (0.01 / n * np.einsum("kii->k", moments)[:, None, None] + 1e-12) * np.eye(n)
    )


class View(Stored, tag="view"):
    """A descriptor, and the models on its output.

    A default view takes standardised `Signals`, which it brings within its `lengths`. Any other
    takes X as the user gave it.
    """

    alignment: Alignment | None = None

    def __init__(
        self, descriptor: Any, n_jobs: int | None, lengths: tuple[int, int | None] | None = None
    ) -> None:
        self.descriptor, self.lengths, self.members = descriptor, lengths, Members(n_jobs)
        self.is_default = lengths is not None
        self.uses_targets = not self.is_default and _may_use_targets(descriptor)

    def fit_alignment(self, samples: Any, domains: Array, problem: Problem) -> None:
        """Learn the domains of the descriptor's output, unless that is no matrices."""
        if isinstance(matrices := _to_align(samples), MatrixSamples):
            classes = None if problem.is_regression else problem.targets.argmax(axis=1)
            empty = Alignment(Measure(AlphaBeta(), None), 0.01, None, self.members.n_jobs)
            self.alignment = empty.fitted(
                matrices, memberships(domains, len(samples)), problem.weights, classes
            )

    def adapted(self, samples: Any, domains: Array) -> "View":
        """Return the view with these trials added to their domains."""
        other = copy.copy(self)
        if self.alignment is not None:
            members = memberships(domains, len(samples), self.alignment.domains)
            other.alignment = self.alignment.updated(
                _to_align(samples), members, np.ones(len(samples))
            )
        return other

    def aligned(self, samples: Any, domains: Array | None) -> Any:
        """Return the descriptor's output with each domain whitened, if domains were learnt."""
        if self.alignment is None:
            return samples
        matrices, members = (
            _to_align(samples),
            memberships(domains, len(samples), self.alignment.domains),
        )
        if samples is matrices:
            return matrices.like(matrices.join(self.alignment.transform(matrices, members)))
        waves = np.empty_like(samples)
        for key, rows in members.items():
            waves[rows] = self.alignment.domain_of(key, matrices, rows).whiteners[0] @ samples[rows]
        return waves

    def describe(self, X: Any) -> Any:
        """Return the fitted descriptor's checked output."""
        if self.lengths is None:
            return as_samples(self.descriptor.transform(X))
        X = X.with_lengths(*self.lengths)
        step = _CHUNK_ENTRIES // (X.n_channels * int(X.lengths.max()))
        chunks = (take(X, np.arange(part.start, part.stop)) for part in slices(len(X), step))
        found = np.concatenate([self.descriptor.transform(chunk) for chunk in chunks])
        return found if isinstance(self.descriptor, Waveforms) else as_samples(found)

    def patterns(self, channels: list[str]) -> Array | None:
        """Return the patterns of the block that counts most; of a default view, on the channels."""
        if (patterns := self.members.patterns()) is None:
            return None
        if isinstance(self.descriptor, Waveforms):
            return self.descriptor.on_channels(patterns)
        if patterns.ndim != 2:
            patterns = patterns[self.members.models["spatial"][0].emphasis.importances.argmax()]
        if not self.is_default:
            return patterns
        rows = self.descriptor.get_feature_names_out(channels).tolist()
        return patterns[: len(channels), [rows.index(name) for name in channels]]

    def fit_describe(self, X: Any, y: Array) -> Samples:
        """Fit a copy of a user's descriptor, and return its checked output."""
        self.descriptor = clone(self.descriptor)
        return as_samples(self.descriptor.fit_transform(X, y))
