"""Cutting long recordings into windows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils import Bunch

from .._utils.tables import as_table
from .._utils.types import Array
from .._utils.validation import as_numbers, check_count
from .columns import Columns, table_values
from .epochs import good_channels, is_epochs
from .grouping import as_block, features_but_clocks, joint_codes, order_rows


def sliding_windows(
    X: Any,
    size: int,
    step: int | None = None,
    *,
    y: Any = None,
    groups: Any = None,
    stretch: int | None = None,
    features: Sequence[Any] | None = None,
    sort_by: Any = None,
) -> Bunch:
    """Cut a recording into windows, none of which crosses a group or a change of label.

    Parameters
    ----------
    X : array-like of shape (n_channels, n_times), MNE Raw, or table with a row for each time
        Of a Raw, the good data channels are taken, and what is annotated as bad is left out.
    size : int
        The time samples in a window.
    step : int, default=None
        From the start of one window to that of the next. None is `size`.
    y, groups : array-like of shape (n_times,) or column name, default=None
        The label, and the run or subject, at each time. For a Raw, ``y="annotations"`` keeps only
        what is annotated, with the descriptions as labels.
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
        those as ``groups`` to a splitter.

    Examples
    --------
    >>> from sklearn_logdet import sliding_windows
    >>> windows = sliding_windows([[0, 1, 2, 3, 4, 5, 6]], 3, 1, y=list("aaaabbb"))
    >>> windows.starts.tolist(), windows.y.tolist(), windows.ids.tolist()
    ([0, 1, 4], ['a', 'a', 'b'], [0, 0, 1])
    """
    size = check_count(size, "size, in time samples,", least=2)
    step = size if step is None else check_count(step, "step, in time samples,")
    table, is_left_out = as_table(X), None
    if table is None:
        if features is not None or sort_by is not None:
            raise ValueError("features and sort_by would be ignored, since X is no table.")
        signals, y, is_left_out = _read_raw(X, y) if is_epochs(X) else (as_numbers(X, "X"), y, None)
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

    marks = [mark[order] for mark in (codes, labels, is_left_out) if mark is not None]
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
    if table is not None:
        windows = np.fromiter((as_block(every[start].T, names) for start in starts), object)
    elif (np.diff(starts) == step).all():
        windows = every[starts[0] : starts[-1] + 1 : step]
    else:
        windows = np.fromiter((every[start] for start in starts), object)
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


def _read_raw(raw: Any, y: Any) -> tuple[Array, Any, Array]:
    """Return the signals, the labels, and which times to leave out."""
    if not hasattr(raw, "first_time"):
        raise ValueError("X is cut into epochs already. Pass an MNE Raw.")
    notes, by_notes = raw.annotations, isinstance(y, str) and y == "annotations"
    edges = np.round(
        (notes.onset - raw.first_time + [[0], [1]] * notes.duration) * raw.info["sfreq"]
    )
    labels, is_bad = np.full(raw.n_times, "", object), np.zeros(raw.n_times, bool)
    for (start, stop), text in zip(edges.T.clip(0).astype(int), notes.description, strict=True):
        if text.lower().startswith(("bad", "edge")):  # The joint of two recordings has no duration.
            is_bad[start : max(stop, start + 1)] = True
        else:
            labels[start:stop] = str(text)
    is_unusable = is_bad | (by_notes & (labels == ""))
    return raw.get_data(picks=good_channels(raw)), labels if by_notes else y, is_unusable
