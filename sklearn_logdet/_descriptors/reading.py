"""Reading multichannel signals in the forms that people hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._samples.sourced import Sourced, spans_of
from .._utils.tables import as_table, is_table
from .._utils.types import Array
from .._utils.validation import as_numbers
from .columns import table_values
from .epochs import Recording, good_channels, is_epochs, read_epochs, spans_of_epochs
from .grouping import Block
from .signals import Names, SignalBlocks, Signals, positions_of


class _Item(NamedTuple):
    """The samples in one item of a list; cross-validation makes lists of Epochs."""

    samples: Sequence[Array] | Array
    names: Names = None
    recording: Recording | None = None
    has_known_axes: bool = True


def read_signals(X: Any, rowvar: bool) -> Signals:
    """Read epochs, a ragged list, blocks, windows, tables or MNE Epochs."""
    if type(X) is np.ndarray and X.dtype != object:
        return _read_stack(X, rowvar)
    if is_table(X):
        if not holds_series(X):
            raise _shape_error("it is a table")
        return _read_nested(X)
    if is_epochs(X):
        data, recording = read_epochs(X)
        signals = Signals(data, recording.names)
        signals.recordings, signals.spans = [recording], spans_of_epochs(data, X.events[:, 0])
        return signals
    if isinstance(X, Sourced) and X.is_stack and X.ndim == 3 and X.size:
        return _read_windows(X)
    holds_objects = getattr(X, "dtype", None) == object and np.ndim(X) == 1  # noqa: E721
    if isinstance(X, list | tuple) or holds_objects:
        return _read_list(list(X), rowvar)
    return _read_stack(X, rowvar)


def _read_stack(X: Any, rowvar: bool) -> Signals:
    stack = as_numbers(X, "X")
    if stack.ndim == 4:
        raise ValueError(
            f"X must have shape (n_samples, n_channels, n_times), but it has shape {stack.shape}. "
            "For signals with an axis of bands or windows, use CovarianceDescriptor(block_axis=)."
        )
    if stack.ndim != 3 or not stack.size:
        raise _shape_error(f"it has shape {stack.shape}")
    signals = Signals(stack if rowvar else stack.swapaxes(1, 2), None)
    signals.has_known_axes = False
    return signals


def _read_windows(X: Sourced) -> Signals:
    recording = None if X.recordings is None else X.recordings[0]
    if X.recordings is not None and any(other is not recording for other in X.recordings):
        return _read_list(list(X), rowvar=True)
    signals = Signals(np.asarray(X), recording and recording.names)
    signals.recordings, signals.spans = [recording] if recording else [], X.spans
    return signals


def holds_series(table: Any) -> bool:
    """Return whether a pandas table has a whole series in each cell, as sktime's have."""
    return hasattr(table, "iloc") and table.size > 0 and np.ndim(table.iloc[0, 0]) == 1


def _read_nested(table: Any) -> Signals:
    signals = _read_list([list(row) for row in table.to_numpy()], rowvar=True)
    if all(isinstance(name, str) for name in table.columns):
        signals.names = tuple(table.columns)
    signals.has_known_axes = True
    return signals


def _read_item(item: Any, index: int, rowvar: bool) -> _Item:
    if isinstance(item, Block) and item.ndim == 2:
        names = item.feature_names
        return _Item([item.T], names if names and len(names) == item.shape[1] else None)
    if isinstance(item, Sourced) and item.ndim == 2 and item.has_facts:
        recording = None if item.recordings is None else item.recordings[0]
        return _Item([np.asarray(item)], recording and recording.names, recording)
    if is_epochs(item):
        data, recording = read_epochs(item)
        return _Item(data, recording.names, recording)
    if (table := as_table(item)) is not None:
        values, names = table_values(table, table.columns, f"X[{index}]")
        return _Item([values.T], names)
    sample = as_numbers(item, f"X[{index}]")
    if sample.ndim == 1:  # A series of one channel.
        return _Item([sample[None]])
    if sample.ndim != 2:
        raise _shape_error(f"X[{index}] has shape {sample.shape}")
    return _Item([sample if rowvar else sample.T], has_known_axes=False)


def _read_list(given: list[Any], rowvar: bool) -> Signals:
    if not given:
        raise _shape_error("it is empty")
    items = [_read_item(item, index, rowvar) for index, item in enumerate(given)]
    first, samples = items[0], list(items[0].samples)
    for index, item in enumerate(items[1:], 1):
        if item.names == first.names:
            samples.extend(item.samples)
        else:
            positions_of(item.names, first.names, "X[0]", f"in X[{index}]")
            order = positions_of(first.names, item.names, f"X[{index}]", "in X[0]")
            samples.extend(sample[order or slice(None)] for sample in item.samples)
        if len(samples[-1]) != len(samples[0]):
            raise ValueError(
                f"X[{index}] has {len(samples[-1])} channels, but X[0] has {len(samples[0])}. "
                f"Arrays are read with their channels in {'rows' if rowvar else 'columns'}; "
                f"rowvar={not rowvar} turns that round."
            )
    ids = [item.group if isinstance(item, Block) else None for item in given]
    signals = Signals(samples, first.names, None if any(one is None for one in ids) else ids)
    by_identity = {id(item.recording): item.recording for item in items}  # Hashing takes longer.
    signals.recordings = list(dict.fromkeys(filter(None, by_identity.values())))
    signals.has_known_axes = first.has_known_axes
    if all(map(is_epochs, given)):
        onsets = np.concatenate([item.events[:, 0] for item in given])
        signals.spans = spans_of_epochs(samples, onsets)
    else:
        signals.spans = spans_of(given)
    return signals


def _shape_error(found: str) -> ValueError:
    return ValueError(
        f"X must have shape (n_samples, n_channels, n_times), or be a list of 2-D samples, but "
        f"{found}. For a long table use group_rows, or pass groups= with each row's group; for a "
        "single sample pass [X]; for rows that are whole series, np.asarray(X)[:, None]."
    )


def read_blocks(X: Any, axis: int, rowvar: bool) -> SignalBlocks:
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
    return SignalBlocks([read_signals(block, rowvar) for block in blocks])


def read_time_frequency(X: Any) -> SignalBlocks:
    """Read an MNE EpochsTFR, with a block for each frequency."""
    picks = good_channels(X)
    data, names = X.get_data(picks=picks), tuple(X.ch_names[k] for k in picks)
    if data.ndim != 4:
        raise ValueError("X has an axis of tapers. Compute it by 'morlet', or with output='power'.")
    return SignalBlocks([Signals(block, names) for block in np.moveaxis(data, 2, 0)])
