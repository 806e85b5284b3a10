"""Cutting long recordings into windows."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils import Bunch

from .._samples.sourced import as_spans, for_each, sourced
from .._utils.indices import evenly_spaced
from .._utils.tables import as_table
from .._utils.types import Array
from .._utils.validation import as_numbers, check_count
from .annotations import annotated_labels, annotations_of, bad_times, read_raw
from .columns import Columns, table_values
from .epochs import Recording, is_epochs
from .grouping import as_block, features_but_clocks, joint_codes, order_rows


def sliding_windows(
    X: Any,
    size: int,
    step: int | None = None,
    *,
    y: Any = None,
    groups: Any = None,
    descriptions: Sequence[str] | None = None,
    stretch: int | None = None,
    features: Sequence[Any] | None = None,
    sort_by: Any = None,
) -> Bunch:
    """Cut a recording into windows, none of which crosses a group or a change of label.

    Parameters
    ----------
    X : array-like of shape (n_channels, n_times), MNE Raw, or table with a row for each time
        Of a Raw, the good data channels are taken, its projectors are applied as for Epochs, and
        what is annotated as bad is left out.
    size : int
        The time samples in a window.
    step : int, default=None
        From the start of one window to that of the next. None is `size`.
    y, groups : array-like of shape (n_times,) or column name, default=None
        The label, and the run or subject, at each time. For a Raw, ``y="annotations"`` keeps only
        what is annotated, with the descriptions as labels.
    descriptions : list of str, default=None
        With ``y="annotations"``, those that are labels. None is all that have a duration. Two of
        them must not overlap.
    stretch : int, default=None
        Also cut the recording after every this many time samples, so that a long one has several
        ``ids``.
    features, sort_by
        For a table: see `group_rows`.

    Returns
    -------
    windows : Bunch
        ``X`` holds the windows, as every descriptor takes them. They are read-only views: of your
        array, or of one copy of a table or a Raw. ``y``, ``groups`` and ``starts`` hold each one's
        label, group, and first time sample or row. Windows that overlap have equal ``ids``: pass
        those as ``groups`` to a splitter. Like Epochs, the windows of a Raw are checked against
        those seen at ``fit``; ``np.array(list(X))`` gives plain numbers, which cannot be.

    Examples
    --------
    >>> from sklearn_logdet import sliding_windows
    >>> windows = sliding_windows([[0, 1, 2, 3, 4, 5, 6]], 3, 1, y=list("aaaabbb"))
    >>> windows.starts.tolist(), windows.y.tolist(), windows.ids.tolist()
    ([0, 1, 4], ['a', 'a', 'b'], [0, 0, 1])
    """
    size = check_count(size, "size, in time samples,", least=2)
    step = size if step is None else check_count(step, "step, in time samples,")
    table, recording, cuts, is_left_out = as_table(X), None, None, None
    by_annotations = is_epochs(X) and isinstance(y, str) and y == "annotations"
    if descriptions is not None and not by_annotations:
        raise ValueError("descriptions would be ignored. Pass a Raw, and y='annotations'.")
    if table is None and (features is not None or sort_by is not None):
        raise ValueError("features and sort_by would be ignored, since X is no table.")
    if is_epochs(X):
        signals, recording = read_raw(X)
        annotations = annotations_of(X)
        is_left_out, cuts = bad_times(annotations, X.n_times)
        if by_annotations:
            chosen = [descriptions] if isinstance(descriptions, str) else descriptions
            y = annotated_labels(annotations, chosen, X.n_times, recording.sfreq)
            is_left_out |= y == ""
    elif table is None:
        signals = as_numbers(X, "X")
        if signals.ndim != 2 or not signals.size:
            raise ValueError(f"X must have shape (n_channels, n_times), not {signals.shape}.")
    columns = Columns(table, signals.shape[1] if table is None else len(table))
    keys = [] if groups is None else columns.several(groups, "groups")
    labels = None if y is None else columns.one(y, "y")
    codes = joint_codes(keys) if keys else np.zeros(columns.n_rows, np.intp)
    order = np.arange(columns.n_rows)
    if table is not None:
        order, bounds = order_rows(codes, [] if sort_by is None else columns.sort_keys(sort_by))
        if features is None:
            features = features_but_clocks(table, columns.used, np.split(order, bounds[1:-1])[:20])
        values, names = table_values(table, features, "X")
        signals = values.take(order, axis=0).T

    marks = [mark[order] for mark in (codes, labels, cuts, is_left_out) if mark is not None]
    if stretch is not None:
        marks.append(np.arange(len(order)) // check_count(stretch, "stretch", least=size))
    starts, ids = _starts(marks, size, step)
    if is_left_out is not None:
        starts, ids = starts[~is_left_out[starts]], ids[~is_left_out[starts]]
    if not starts.size:
        raise ValueError(
            f"No window of {size} time samples fits between the changes of label or group. Use a "
            "smaller size, or check that X has its channels in rows. For a continuous target leave "
            "y out, and index it with the starts."
        )
    every = sliding_window_view(signals, size, axis=1).swapaxes(0, 1)
    spans = as_spans(_fingerprint(signals), starts, starts + size) if step < size else None
    if table is not None:
        blocks = (
            as_block(every[start].T, names, spans=None if spans is None else spans[k : k + 1])
            for k, start in enumerate(starts)
        )
        windows = np.fromiter(blocks, object)
    else:
        windows = _views(every, starts, step, recording, spans)
    rows = order[starts]
    return Bunch(
        X=windows,
        y=None if labels is None else labels[rows],
        groups=(keys[0] if len(keys) == 1 else codes)[rows] if keys else None,
        starts=rows,
        ids=ids if step < size else np.arange(len(ids)),
    )


def _starts(marks: list[Array], size: int, step: int) -> tuple[Array, Array]:
    """Return where windows start, and the number of the unbroken stretch that each is in."""
    changes = np.flatnonzero(np.any([mark[1:] != mark[:-1] for mark in marks], axis=0)) + 1
    bounds = np.concatenate([[0], changes, [len(marks[0])]])
    counts = np.maximum((np.diff(bounds) - size) // step + 1, 0)
    ids = np.repeat(np.arange(len(counts)), counts)
    return bounds[ids] + step * (np.arange(len(ids)) - (counts.cumsum() - counts)[ids]), ids


def _views(
    every: Array, starts: Array, step: int, recording: Recording | None, spans: Array | None
) -> Array:
    """Return some of the windows as one stack if they are evenly spaced, or else as objects."""
    if (np.diff(starts) == step).all():
        stack = every[starts[0] : starts[-1] + 1 : step]
        return sourced(stack, for_each(recording, len(starts)), spans)
    recordings = for_each(recording, 1)
    windows = (
        sourced(every[start], recordings, None if spans is None else spans[k : k + 1], False)
        for k, start in enumerate(starts)
    )
    return np.fromiter(windows, object)


def _fingerprint(signals: Array) -> int:
    """Return a number that tells this recording from others, in any process."""
    return zlib.crc32(signals[:, evenly_spaced(signals.shape[1], 256)].tobytes())
