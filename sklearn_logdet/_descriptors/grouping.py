"""From a long table to one block of rows for each group."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._utils.indices import evenly_spaced
from .._utils.tables import as_table
from .._utils.types import Array
from .._utils.validation import as_numbers, check_count
from .columns import Columns, clocks_among, table_values


class Block(np.ndarray):
    """The rows of one group. Its type says that its features are in columns."""

    feature_names: tuple[str, ...] | None
    group: Any  # Its id, by which errors name it after cross-validation has moved it.
    spans: Array | None = None  # Of a window that overlaps others.

    def __array_finalize__(self, source: Any) -> None:
        self.feature_names = getattr(source, "feature_names", None)
        self.group = getattr(source, "group", None)
        self.spans = getattr(source, "spans", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array.ndim != 2 or len(array) != len(self):
            return np.asarray(array)[()]  # A reduction has no rows and columns left.
        keeps_columns = array.shape == self.shape and not (context and context[0] is np.matmul)
        return as_block(
            np.asarray(array), self.feature_names if keeps_columns else None, self.group, self.spans
        )

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(key, tuple) and len(key) == 2 and np.ndim(part) == 2 and self.feature_names:
            part.feature_names = tuple(np.array(self.feature_names)[key[1]].ravel().tolist())
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return as_block, (np.asarray(self), self.feature_names, self.group, self.spans)

    def transpose(self, *axes: Any) -> Any:
        """Return a plain array, since its features are no longer in columns."""
        return np.asarray(self).transpose(*axes)

    def swapaxes(self, first: Any, second: Any) -> Any:  # type: ignore[override]
        """See `transpose`."""
        return np.asarray(self).swapaxes(first, second)

    T = property(transpose)  # type: ignore[assignment]


def as_block(
    rows: Array,
    feature_names: tuple[str, ...] | None,
    group: Any = None,
    spans: Array | None = None,
) -> Block:
    block = rows.view(Block)
    block.feature_names, block.group, block.spans = feature_names, group, spans
    return block


def factorize(values: Array) -> Array:
    """Give each distinct value a number, in order of first appearance, in linear time."""
    count = len(values)
    if values.dtype.kind in "iu" and int(values.max()) - int(values.min()) < 4 * count:
        offsets = values.astype(np.int64, copy=False) - values.min().astype(np.int64)
        first = np.full(offsets.max() + 1, count)
        np.minimum.at(first, offsets, np.arange(count))
        is_first = np.zeros(count + 1, dtype=bool)
        is_first[first] = True
        return (np.cumsum(is_first) - 1)[first][offsets]
    items = values.tolist()
    numbers = {value: number for number, value in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(numbers.__getitem__, items), np.intp, count)


def joint_codes(keys: list[Array]) -> Array:
    """Return `factorize` of the combinations of several columns."""
    codes = factorize(keys[0])
    for more in map(factorize, keys[1:]):
        codes = factorize(codes * (more.max() + 1) + more)
    return codes


def group_rows(
    X: Any,
    groups: Any,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    sort_by: Any = None,
    min_rows: int = 1,
    **per_row: Any,
) -> Bunch:
    """Split a long table into one block of rows for each group, in order of first appearance.

    Parameters
    ----------
    X : array-like or table of shape (n_rows, n_columns)
        One observation in each row. pandas and polars tables both work, lazy ones too. A level of
        a pandas index can be named like a column.
    groups : array-like of shape (n_rows,), column name, or a list of either
        The group of each row. Groups may be interleaved and of unequal size.
    y : array-like of shape (n_rows,) or column name, default=None
        The label of each row. It must be the same within a group.
    features : list of column names, default=None
        The columns to keep. None keeps all that no other argument uses, except for clocks, such as
        a time stamp or a row counter, which are left out with a warning.
    sort_by : array-like of shape (n_rows,), column name, or a list of either, default=None
        Orders the rows within each block, for example by time. None keeps their order. An ordered
        categorical goes by its categories. Text is refused unless its order is beyond doubt, as
        that of ISO dates is.
    min_rows : int, default=1
        Leave out the groups that have fewer rows. A covariance needs 2.
    **per_row : array-like of shape (n_rows,) or column name
        Further columns to reduce like `y`, such as ``subject="subject"``.

    Returns
    -------
    grouped : Bunch
        ``blocks`` is an object array of blocks of shape (n_rows_of_group, n_features), which
        every descriptor accepts and cross-validation can split. What ``np.stack`` or SciPy make of
        them are plain arrays, which need ``rowvar=False``. ``ids``, ``y`` and each
        keyword hold one value for each group; ids from several columns are tuples.
        ``features`` lists the columns used, and ``feature_names`` their names as text.

    Examples
    --------
    >>> from sklearn_logdet import group_rows
    >>> grouped = group_rows([[1, 2], [3, 4], [5, 6]], ["b", "a", "b"], y=[0, 1, 0])
    >>> grouped.ids.tolist(), grouped.y.tolist(), grouped.blocks[0].tolist()
    (['b', 'a'], [0, 1], [[1, 2], [5, 6]])
    """
    if taken := per_row.keys() & {"blocks", "ids", "feature_names"}:
        raise ValueError(
            f"The name {taken.pop()!r} is taken in the result; choose another keyword."
        )
    table = as_table(X)
    if table is None:
        values, names = as_numbers(X, "X"), None
        if values.ndim != 2 or features is not None:
            raise ValueError(
                f"X must have shape (n_rows, n_columns), and be a table if features are named; "
                f"got an array of shape {values.shape}."
            )
    columns = Columns(table, len(values if table is None else table))
    if not columns.n_rows:
        raise ValueError("X has no rows.")

    keys = columns.several(groups, "groups")
    codes = joint_codes(keys)
    order, bounds = order_rows(codes, [] if sort_by is None else columns.sort_keys(sort_by))
    firsts = order[bounds[:-1]]
    ids = keys[0][firsts]
    if len(keys) > 1:
        ids = np.fromiter(zip(*(key[firsts].tolist() for key in keys), strict=True), object)

    reduced = {
        name: None
        if column is None
        else _one_per_group(columns.one(column, name), name, codes, firsts, ids)
        for name, column in {"y": y, **per_row}.items()
    }
    if table is not None:
        if features is None:
            sampled = [order[bounds[k] : bounds[k + 1]] for k in evenly_spaced(len(ids), 20)]
            features = features_but_clocks(table, columns.used, sampled)
        values, names = table_values(table, features, "X")
    kept = np.flatnonzero(np.diff(bounds) >= check_count(min_rows, "min_rows"))
    if not kept.size:
        raise ValueError(f"No group has min_rows={min_rows} rows. Check the groups.")
    rows = as_block(values.take(order, axis=0), names)
    spans = map(slice, bounds[kept].tolist(), bounds[kept + 1].tolist())
    blocks = np.fromiter(map(super(Block, rows).__getitem__, spans), object)
    for block, group in zip(blocks, ids[kept].tolist(), strict=True):
        block.group = group
    reduced = {name: None if found is None else found[kept] for name, found in reduced.items()}
    return Bunch(blocks=blocks, ids=ids[kept], feature_names=names, features=features, **reduced)


def features_but_clocks(table: Any, used: set[Any], rows_of_groups: list[Array]) -> list[Any]:
    unused = [column for column in table.columns if column not in used]
    rows_of_groups = [rows[:1000] for rows in rows_of_groups]
    values, _ = table_values(table[np.concatenate(rows_of_groups)], unused, "X")
    clocks = clocks_among(unused, np.split(values, np.cumsum(list(map(len, rows_of_groups)))))
    if not 0 < len(clocks) < len(unused):
        return unused
    warnings.warn(
        f"The column {' and '.join(map(repr, clocks))} looks like a clock, so it is left out. Name "
        "it in sort_by=, or list the features in features=.",
        stacklevel=3,
    )
    return [column for column in unused if column not in clocks]


def order_rows(codes: Array, keys: list[Array]) -> tuple[Array, Array]:
    """Return the rows group by group, and where each group starts."""
    by_time = positions = np.arange(len(codes))
    for key in reversed(keys):
        by_time = by_time[np.argsort(key[by_time], kind="stable")]
    # Building a CSR matrix is a stable counting sort.
    layout = sparse.csr_array((by_time, (codes[by_time], positions)))
    later, earlier = layout.data[1:], layout.data[:-1]
    if keys and (ties := np.all([k[later] == k[earlier] for k in (codes, *keys)], axis=0)).any():
        warnings.warn(
            f"Rows {earlier[ties][0]} and {later[ties][0]} have the same group and the same "
            "sort_by. If ids repeat between subjects, group by both columns.",
            stacklevel=3,
        )
    return layout.data, layout.indptr


def _one_per_group(values: Array, name: str, codes: Array, firsts: Array, ids: Array) -> Array:
    numbers = factorize(values)
    clashes = np.flatnonzero(numbers != numbers[firsts][codes])
    if clashes.size:
        row, group = clashes[0], codes[clashes[0]]
        first, second = values[[firsts[group], row]].tolist()
        raise ValueError(
            f"Group {ids[[group]].tolist()[0]!r} has two values of {name}: {first!r} in row "
            f"{firsts[group]} and {second!r} in row {row}. If ids repeat between subjects or "
            "classes, group by both columns."
        )
    return values[firsts]
