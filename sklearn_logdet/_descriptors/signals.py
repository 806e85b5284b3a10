"""Reading multichannel signals in the forms that people hold them."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._utils.indices import slices
from .._utils.tables import as_table, is_table
from .._utils.types import Array
from .._utils.validation import as_numbers, working_dtype
from .columns import table_values
from .epochs import Recorded, Recording, is_epochs, read_epochs, with_recording
from .grouping import Block

Names = tuple[str, ...] | None
_BATCH_ENTRIES = 2**17  # A batch and its temporaries stay in the cache.


class Signals:
    """Samples of shape (n_channels, n_times), not yet copied or converted."""

    recordings: Sequence[Recording] = ()  # The distinct ones, of samples that came as Epochs.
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
        other, is_array = copy.copy(self), isinstance(self.samples, np.ndarray)
        other.samples = self.samples[rows] if is_array else [self.samples[k] for k in rows]  # type: ignore[index]
        other.positions = rows if self.positions is None else self.positions[rows]
        return other

    def with_lengths(self, least: int, most: int | None) -> "Signals":
        """Return the samples, mirrored at their end or cut there if too short or too long."""
        lengths = self.lengths
        if least <= lengths.min() and lengths.max() <= (most or np.inf):
            return self
        other = copy.copy(self)
        other.samples = [
            np.pad(sample[:, :most], ((0, 0), (0, max(least - length, 0))), "symmetric")
            for sample, length in zip(self.samples, lengths, strict=True)
        ]
        return other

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
                f"{self.name_channel(channel)} at time sample {time}. Drop the trial, or drop its "
                "incomplete time samples with CovarianceDescriptor(nan_policy='omit')."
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
        recording = self.recordings[0] if len(self.recordings) == 1 else None
        return with_recording(self._map(function), recording)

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
        super().__init__(blocks[0].samples, None)
        self.blocks, self.has_known_axes = blocks, False
        for index, signals in enumerate(blocks):
            signals.block = index

    @classmethod
    def read(cls, X: Any, axis: int, rowvar: bool) -> "SignalBlocks":
        """Read a 4-D array, or a list of 3-D samples that may differ in length."""
        if axis not in (1, 2, 3, -1, -2, -3):
            raise ValueError(f"block_axis must be None, or from 1 to 3 or -3 to -1, not {axis!r}.")
        is_list = isinstance(X, list | tuple) and len(X) > 0
        stacks = (
            [as_numbers(item, f"X[{k}]")[None] for k, item in enumerate(X)]
            if is_list
            else [as_numbers(X, "X")]
        )
        for index, stack in enumerate(stacks):
            if stack.ndim != 4 or not stack.size or stack.shape[axis] != stacks[0].shape[axis]:
                found = (
                    f"X[{index}] has shape {stack.shape[1:]}"
                    if is_list
                    else f"X has shape {stack.shape}"
                )
                raise ValueError(
                    f"With block_axis={axis}, all samples need channels, times and the same number "
                    f"of blocks, but {found}. For signals without blocks, leave it at None."
                )
        by_block = zip(*(np.moveaxis(stack, axis, 0) for stack in stacks), strict=True)
        blocks = ([one[0] for one in block] if is_list else block[0] for block in by_block)
        return cls([read_signals(block, rowvar) for block in blocks])


def _read_item(
    item: Any, index: int, rowvar: bool
) -> tuple[Sequence[Array] | Array, Names, Recording | None]:
    """Return the samples in one item of a list; cross-validation makes lists of Epochs."""
    if isinstance(item, Block) and item.ndim == 2:
        names = item.feature_names
        return [item.T], names if names and len(names) == item.shape[1] else None, None
    if is_epochs(item):
        return read_epochs(item)
    if (table := as_table(item)) is not None:
        values, names = table_values(table, table.columns, f"X[{index}]")
        return [values.T], names, None
    sample = as_numbers(item, f"X[{index}]")
    if sample.ndim != 2:
        raise _shape_error(f"X[{index}] has shape {sample.shape}")
    return [sample if rowvar else sample.T], None, None


def _shape_error(found: str) -> ValueError:
    return ValueError(
        f"X must have shape (n_samples, n_channels, n_times), or be a list of 2-D samples, but "
        f"{found}. For a long table use group_rows, or pass groups= with each row's group; for a "
        "single sample pass [X]."
    )


def read_signals(X: Any, rowvar: bool) -> Signals:
    """Read epochs, a ragged list, blocks, tables or MNE Epochs."""
    if is_table(X):
        raise _shape_error("it is a table")
    if is_epochs(X):
        data, names, recording = read_epochs(X)
        signals = Signals(data, names)
        signals.recordings = [recording]
        return signals
    holds_objects = getattr(X, "dtype", None) == object and np.ndim(X) == 1  # noqa: E721
    if isinstance(X, list | tuple) or holds_objects:
        return _read_list(list(X), rowvar)
    stack = as_numbers(X, "X")
    if stack.ndim == 4:
        raise ValueError(
            f"X must have shape (n_samples, n_channels, n_times), but it has shape {stack.shape}. "
            "For signals with an axis of bands or windows, use CovarianceDescriptor(block_axis=)."
        )
    if stack.ndim != 3 or not stack.size:
        raise _shape_error(f"it has shape {stack.shape}")
    signals = Signals(stack if rowvar else stack.swapaxes(1, 2), None)
    if isinstance(X, Recorded) and X.recording is not None:
        signals.recordings = [X.recording]
    signals.has_known_axes = bool(signals.recordings)
    return signals


def _read_list(items: list[Any], rowvar: bool) -> Signals:
    samples: list[Array] = []
    first_names, recordings = None, {}
    for index, item in enumerate(items):
        found, names, recording = _read_item(item, index, rowvar)
        recordings[recording] = True
        first_names = first_names if index else names
        check_names(names, first_names, f"X[{index}]", "in X[0]")
        samples.extend(found)
        if len(samples[-1]) != len(samples[0]):
            raise ValueError(
                f"X[{index}] has {len(samples[-1])} channels, but X[0] has {len(samples[0])}. "
                f"Arrays are read with their channels in {'rows' if rowvar else 'columns'}; "
                f"rowvar={not rowvar} turns that round."
            )
    if not samples:
        raise _shape_error("it is empty")
    ids = [item.group if isinstance(item, Block) else None for item in items]
    signals = Signals(samples, first_names, None if any(one is None for one in ids) else ids)
    signals.recordings = list(filter(None, recordings))
    signals.has_known_axes = (
        isinstance(items[0], Block) or is_table(items[0]) or is_epochs(items[0])
    )
    return signals


def check_names(names: Names, expected: Names, what: str, when: str) -> None:
    """Refuse channels that differ from the expected ones, if both are named."""
    if names is None or expected is None or names == expected:
        return
    missing, extra = (
        [c for c in expected if c not in names],
        [c for c in names if c not in expected],
    )
    if missing or extra:
        found = f"{missing} are missing or marked bad, and {extra} are new"
    else:
        moved = [(c, e) for c, e in zip(names, expected, strict=True) if c != e]
        found = f"{[c for c, _ in moved[:6]]} stand where {[e for _, e in moved[:6]]} stood"
    raise ValueError(
        f"The channels of {what} are not those {when}: {found}. Select and order them alike."
    )
