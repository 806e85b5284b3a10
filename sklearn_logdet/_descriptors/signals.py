"""Multichannel signals that have been read, with the facts of their recording."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._samples.sourced import for_each, sourced
from .._utils.indices import evenly_spaced, slices
from .._utils.types import Array
from .._utils.validation import working_dtype
from .epochs import Recording
from .padding import unpadded

Names = tuple[str, ...] | None
_BATCH_ENTRIES = 2**17  # A batch and its temporaries stay in the cache.
_RARE = 0.1  # Of the time samples. A row of markers is 0 at all others.


class Signals:
    """Samples of shape (n_channels, n_times), not yet copied or converted."""

    recordings: Sequence[Recording] = ()  # The distinct ones, of samples that came from MNE.
    spans: Array | None = None  # Where each lies in its recording, if some overlap.
    has_known_axes = True  # As tables and Epochs have, and plain arrays have not.
    block: int | None = None  # Which of each sample's blocks these are, if it has several.
    positions: Array | None = None  # Where these stood in X, if they are a selection.

    def __init__(
        self, samples: Array | list[Array], names: Names, ids: list[Any] | None = None
    ) -> None:
        self.samples, self.names, self.ids = samples, names, ids
        self.n_channels = samples[0].shape[0]
        if isinstance(samples, np.ndarray):
            self.dtype: np.dtype[Any] = np.dtype(working_dtype(samples))
        else:
            self.dtype = np.result_type(*{working_dtype(sample) for sample in samples})

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: Array) -> "Signals":
        """Return some of the samples, which errors still call by their place in X."""
        if isinstance(self.samples, np.ndarray):
            other = self._with_samples(self.samples[rows])
        else:
            other = self._with_samples([self.samples[k] for k in rows])
        other.positions = rows if self.positions is None else self.positions[rows]
        other.spans = None if self.spans is None else self.spans[rows]
        return other

    def _with_samples(self, samples: Array | list[Array]) -> "Signals":
        other = copy.copy(self)
        other.samples = samples
        return other

    def halves(self) -> tuple["Signals", "Signals"]:
        """Return the first and the second half of each sample. Short ones share time samples."""
        kept = np.maximum(self.lengths // 2, 2)
        pairs = list(zip(self.samples, kept, strict=True))
        return (
            self._with_samples([sample[:, :count] for sample, count in pairs]),
            self._with_samples([sample[:, -count:] for sample, count in pairs]),
        )

    def unpadded(self, strips_zeros: bool) -> "Signals":
        """Return the samples without NaN, or perhaps zeros, that only fill them up."""
        samples = unpadded(self.samples, strips_zeros)
        return self if samples is self.samples else self._with_samples(samples)

    def without_gaps(self) -> "Signals":
        """Return the samples without the time samples at which any channel is NaN."""
        complete = [~np.isnan(sample).any(axis=0) for sample in self.samples]
        if all(map(np.all, complete)):
            return self
        pairs = zip(self.samples, complete, strict=True)
        return self._with_samples([sample[:, kept] for sample, kept in pairs])

    def with_channels(self, names: Names, what: str, when: str) -> "Signals":
        """Return the named channels in that order, if these have names too."""
        if (order := positions_of(names, self.names, what, when)) is None:
            return self
        if isinstance(self.samples, np.ndarray):
            other = self._with_samples(self.samples[:, order])
        else:
            other = self._with_samples([sample[order] for sample in self.samples])
        other.names, other.n_channels = names, len(order)
        return other

    def with_lengths(self, least: int, most: int | None) -> "Signals":
        """Return the samples, mirrored at their end or cut there if too short or too long."""
        lengths = self.lengths
        if least <= lengths.min() and lengths.max() <= (most or np.inf):
            return self
        return self._with_samples(
            [
                np.pad(sample[:, :most], ((0, 0), (0, max(least - length, 0))), "symmetric")
                for sample, length in zip(self.samples, lengths, strict=True)
            ]
        )

    def name_sample(self, index: int) -> str:
        """Say which sample this is, in the user's terms."""
        index = index if self.positions is None else self.positions[index]
        if self.block is not None:
            return f"Block {self.block} of X[{index}]"
        return f"X[{index}]" if self.ids is None else f"Group {self.ids[index]!r}"

    def name_channel(self, index: int) -> str:
        """Say which channel this is, in the user's terms."""
        return f"channel {index}" if self.names is None else f"channel {self.names[index]!r}"

    def _batch_size(self, n_times: int) -> int:
        return _BATCH_ENTRIES // max(1, self.n_channels * max(n_times, self.n_channels))

    def batches(self, chosen: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Yield indices and their samples as a stack that must not be written to."""
        if isinstance(self.samples, np.ndarray):
            indices = np.arange(len(self)) if chosen is None else chosen
            for part in slices(len(indices), self._batch_size(self.samples.shape[2])):
                stack = self.samples[part if chosen is None else indices[part]]
                yield indices[part], np.asarray(stack, self.dtype)
            return
        by_length = defaultdict(list)
        for index in range(len(self)) if chosen is None else chosen:
            by_length[self.samples[index].shape[1]].append(index)
        for length, members in by_length.items():
            for part in slices(len(members), self._batch_size(length)):
                stack = np.array([self.samples[k] for k in members[part]], self.dtype)
                yield np.array(members[part]), stack

    def check_finite(self, indices: Array, stack: Array) -> None:
        """Refuse a batch that has a NaN or an infinity."""
        if not np.isfinite(stack).all():
            sample, channel, time = np.argwhere(~np.isfinite(stack))[0]
            raise ValueError(
                f"{self.name_sample(indices[sample])} contains NaN or infinity, first in "
                f"{self.name_channel(channel)} at time sample {time}. Drop the trial, or "
                "interpolate its gaps. Where a plain covariance is enough, "
                "CovarianceDescriptor(nan_policy='omit') leaves out NaN."
            )

    def check_no_channel_is_missing(self) -> None:
        """Refuse a channel that is NaN throughout all samples."""
        for channel in np.flatnonzero(np.isnan(self.samples[0][:, :1])).tolist():
            if all(np.isnan(sample[channel]).all() for sample in self.samples):
                raise ValueError(
                    f"{self.name_sample(0)} and all other samples have only NaN in "
                    f"{self.name_channel(channel)}. Drop the channel, or let it count as flat "
                    "with nan_policy='omit'."
                )

    def check_variances(self, indices: Array, stack: Array, variances: Array) -> None:
        """Do `check_finite` in less time, given the batch's variances."""
        if np.count_nonzero(np.isfinite(variances)) < variances.size:
            self.check_finite(indices, stack)
            raise ValueError(
                f"{self.name_sample(indices[np.argwhere(~np.isfinite(variances))[0, 0]])} is too "
                "large for float64 to hold its variance. Change the units."
            )

    def finite_batches(self, chosen: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Yield `batches` that are checked to be finite."""
        for indices, stack in self.batches(chosen):
            self.check_finite(indices, stack)
            yield indices, stack

    def check_not_flat(self, indices: Array, flat: Array) -> None:
        """Refuse a batch in which `flat` marks every channel of some sample."""
        if np.count_nonzero(flat) and (wholly := flat.all(axis=1)).any():
            raise ValueError(
                f"{self.name_sample(indices[wholly][0])} is flat in every channel, so it has no "
                "covariance. Drop the trial."
            )

    def warn_if_revived(self, revived: Array) -> None:
        """Say so if a channel that was always flat in training is marked as live now."""
        if revived.any():
            warnings.warn(
                f"The {self.name_channel(int(revived.argmax()))} was flat in all training trials, "
                "so it is left out here too. Fit again to use it.",
                stacklevel=2,
            )

    @property
    def lengths(self) -> Array:
        """Number of time samples of each sample."""
        if isinstance(self.samples, np.ndarray):
            return np.full(len(self), self.samples.shape[2])
        return np.array([sample.shape[1] for sample in self.samples])

    @property
    def shortest(self) -> int:
        """The least number of time samples."""
        if isinstance(self.samples, np.ndarray):
            return self.samples.shape[2]
        return min(sample.shape[1] for sample in self.samples)

    @property
    def longest(self) -> int:
        """The largest number of time samples."""
        if isinstance(self.samples, np.ndarray):
            return self.samples.shape[2]
        return max(sample.shape[1] for sample in self.samples)

    def marker_channels(self) -> list[int]:
        """Return the channels that are 0 but for rare whole numbers, unless most are such."""
        first = self.samples[0]
        sparse = np.flatnonzero(np.count_nonzero(first, axis=1) <= _RARE * first.shape[1])
        if not 0 < len(sparse) <= self.n_channels / 2:
            return []
        values = np.hstack([self.samples[k][sparse] for k in evenly_spaced(len(self), 200)])
        shares = np.mean(values != 0, axis=1)
        are_whole = (values == np.round(values)).all(axis=1)
        return sparse[are_whole & (shares > 0) & (shares <= _RARE)].tolist()

    def are_symmetric(self) -> bool:
        """Return whether the first sample is a symmetric matrix, which a signal never is."""
        first = self.samples[0]
        if not first.shape[0] == first.shape[1] > 2:
            return False
        return bool(
            np.allclose(first, first.conj().T, atol=0) and (first.diagonal().real > 0).all()
        )

    def check_long_enough(self, least: int, purpose: str, cure: str = "check rowvar") -> None:
        """Refuse samples with fewer than `least` time samples."""
        if (lengths := self.lengths).min() < least:
            raise ValueError(
                f"{self.name_sample(int(lengths.argmin()))} has {lengths.min()} time samples, too "
                f"few for {purpose}. Drop it, or {cure}."
            )

    def check_one_length(self, why: str) -> None:
        """Refuse samples of unequal length."""
        lengths = self.lengths
        if (odd := np.flatnonzero(lengths != lengths[0])).size:
            raise ValueError(
                f"{self.name_sample(odd[0])} has {lengths[odd[0]]} time samples and "
                f"{self.name_sample(0)} has {lengths[0]}, but {why}. Crop them to one length."
            )

    def map(self, function: Callable[[Array], Array]) -> Any:
        """Apply a function of stacks; return one stack, or a list if the lengths differ."""
        mapped = self._map(function)
        recording = self.recordings[0].without_channels() if self.recordings else None
        if isinstance(mapped, np.ndarray):
            return sourced(mapped, for_each(recording, len(self)), self.spans)
        return [sourced(sample, for_each(recording, 1), None, is_stack=False) for sample in mapped]

    def _map(self, function: Callable[[Array], Array]) -> Any:
        results: Any = None
        for indices, stack in self.batches():
            mapped = function(stack)
            if len(indices) == len(self):
                return mapped
            if results is None:
                is_ragged = np.ptp(self.lengths) > 0
                shape = len(self), *mapped.shape[1:]
                results = [None] * len(self) if is_ragged else np.empty(shape, mapped.dtype)
            for index, sample in zip(indices.tolist(), mapped, strict=True):
                results[index] = sample
        return results


class SignalBlocks(Signals):
    """Signals that have an axis of bands or windows. Their first block stands for all in checks."""

    def __init__(self, blocks: list[Signals]) -> None:
        super().__init__(blocks[0].samples, blocks[0].names)
        self.blocks, self.has_known_axes = blocks, blocks[0].has_known_axes
        for index, signals in enumerate(blocks):
            signals.block = index

    def unpadded(self, strips_zeros: bool) -> "SignalBlocks":
        return SignalBlocks([block.unpadded(strips_zeros) for block in self.blocks])

    def with_channels(self, names: Names, what: str, when: str) -> "SignalBlocks":
        return SignalBlocks([block.with_channels(names, what, when) for block in self.blocks])


def positions_of(wanted: Names, names: Names, what: str, when: str) -> list[int] | None:
    """Return where the wanted channels stand among the named ones, unless nothing is to move."""
    if names is None or wanted is None or names == wanted:
        return None
    if missing := [name for name in wanted if name not in names]:
        extra = [name for name in names if name not in wanted]
        raise ValueError(
            f"The channels of {what} are not those {when}: {missing} are missing or marked bad"
            + (f", and {extra} are new" if extra else "")
            + ". In MNE, mark the same channels as bad in all recordings and fit again or, with "
            "dozens of channels, call interpolate_bads() before you set the reference."
        )
    return [names.index(name) for name in wanted]
