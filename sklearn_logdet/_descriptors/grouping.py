"""From a long table to one block of rows for each group."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._validation import as_labels, as_numbers

Array = np.ndarray
_CLOCK_NAMES = ("time", "times", "timestamp", "index", "unnamed: 0")


class Block(np.ndarray):
    """The rows of one group. Its type says that its features are in columns."""

    feature_names: tuple[str, ...] | None

    def __array_finalize__(self, source: Any) -> None:
        self.feature_names = getattr(source, "feature_names", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array.ndim != 2 or len(array) != len(self):
            return np.asarray(array)[()]  # A reduction has no rows and columns left.
        keeps_columns = array.shape == self.shape and not (context and context[0] is np.matmul)
        return _as_block(np.asarray(array), self.feature_names if keeps_columns else None)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(key, tuple) and len(key) == 2 and np.ndim(part) == 2 and self.feature_names:
            part.feature_names = tuple(np.array(self.feature_names)[key[1]].ravel().tolist())
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return _as_block, (np.asarray(self), self.feature_names)

    def transpose(self, *axes: Any) -> Any:
        """Return a plain array, since its features are no longer in columns."""
        return np.asarray(self).transpose(*axes)

    def swapaxes(self, first: Any, second: Any) -> Any:  # type: ignore[override]
        """See `transpose`."""
        return np.asarray(self).swapaxes(first, second)

    T = property(transpose)  # type: ignore[assignment]


def _as_block(rows: Array, feature_names: tuple[str, ...] | None) -> Block:
    block = rows.view(Block)
    block.feature_names = feature_names
    return block


def as_table(X: Any) -> Any:
    """Return a narwhals view of a pandas, polars or similar table, and None for anything else."""
    if not hasattr(X, "columns"):
        return None
    import narwhals

    return narwhals.from_native(X, eager_only=True)


def table_values(
    table: Any, features: Sequence[Any], name: str
) -> tuple[Array, tuple[str, ...] | None]:
    """Return numeric columns of a table, with NaN where a value is missing, and their names."""
    import narwhals

    columns = []
    for feature in features:
        column = _get_column(table, feature)
        if not (column.dtype.is_numeric() or column.dtype == narwhals.Boolean):
            if column.to_numpy().dtype.kind != "c":
                raise ValueError(
                    f"Column {feature!r} of {name} has type {column.dtype}, which is not numeric. "
                    "Convert it, drop it, or list the numeric ones in group_rows(features=...)."
                )
        elif column.dtype != narwhals.Float32:
            column = column.cast(narwhals.Float64)
        columns.append(column.to_numpy())
    if not columns:
        raise ValueError(f"{name} has no feature columns.")
    named = all(isinstance(feature, str) for feature in features)
    return np.column_stack(columns), tuple(features) if named else None


def _get_column(table: Any, name: Any) -> Any:
    if table is None or name not in table.columns:
        found = "X is not a table" if table is None else f"X has the columns {table.columns}"
        raise ValueError(f"There is no column {name!r}: {found}.")
    return table.get_column(name)


def _factorize(values: Array) -> Array:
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


class _Columns:
    """Resolves arguments that are column names or values, and remembers the names used."""

    def __init__(self, table: Any, n_rows: int) -> None:
        self.table, self.n_rows = table, n_rows
        self.used: set[Any] = set()

    def one(self, column: Any, name: str) -> Array:
        if is_named := isinstance(column, str):
            self.used.add(column)
            column = _get_column(self.table, column).to_numpy()
        values = as_labels(column, name, self.n_rows)
        if not is_named and self.table is not None:  # The labels must not stay among the features.
            for candidate in self.table.columns:
                own = self.table.get_column(candidate)
                if np.array_equal(own[:1].to_numpy(), values[:1]) and np.array_equal(
                    own.to_numpy(), values
                ):
                    self.used.add(candidate)
        return values

    def several(self, columns: Any, name: str) -> list[Array]:
        if (table := as_table(columns)) is not None:
            self.used.update(table.columns)
            columns = [table.get_column(c).to_numpy() for c in table.columns]
        elif isinstance(columns, np.ndarray) and columns.ndim == 2:
            columns = list(columns.T)
        elif not (isinstance(columns, list | tuple) and columns):
            columns = [columns]
        elif len(columns) == self.n_rows and not self._names_columns(columns):
            is_composite = isinstance(columns[0], tuple)
            columns = [list(c) for c in zip(*columns, strict=True)] if is_composite else [columns]
        elif np.ndim(columns[0]) == 0 and not self._names_columns(columns[:1]):
            columns = [columns]
        return [self.one(column, name) for column in columns]

    def _names_columns(self, items: Sequence[Any]) -> bool:
        known = [] if self.table is None else self.table.columns
        return all(isinstance(item, str) and item in known for item in items)


def group_rows(
    X: Any,
    groups: Any,
    y: Any = None,
    *,
    features: Sequence[str] | None = None,
    sort_by: Any = None,
    **per_row: Any,
) -> Bunch:
    """Split a long table into one block of rows for each group, in order of first appearance.

    Parameters
    ----------
    X : array-like or table of shape (n_rows, n_columns)
        One observation in each row. pandas and polars tables both work.
    groups : array-like of shape (n_rows,), column name, or a list of either
        The group of each row. Groups may be interleaved and of unequal size.
    y : array-like of shape (n_rows,) or column name, default=None
        The label of each row. It must be the same within a group.
    features : list of str, default=None
        The columns to keep. None keeps all that no other argument uses.
    sort_by : array-like of shape (n_rows,) or column name, default=None
        Orders the rows within each block, for example by time. None keeps their order.
    **per_row : array-like of shape (n_rows,) or column name
        Further columns to reduce like `y`, such as ``subject="subject"``.

    Returns
    -------
    grouped : Bunch
        ``blocks`` is an object array of blocks of shape (n_rows_of_group, n_features), which
        every descriptor accepts and cross-validation can split. What ``np.stack`` or SciPy make of
        them are plain arrays, which need ``rowvar=False``. ``ids``, ``y`` and each
        keyword hold one value for each group; ids from several columns are tuples.
        ``feature_names`` lists the columns used.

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
    columns = _Columns(table, len(X))
    if not columns.n_rows:
        raise ValueError("X has no rows.")

    keys = columns.several(groups, "groups")
    codes = _factorize(keys[0])
    for key in keys[1:]:
        more = _factorize(key)
        codes = _factorize(codes * (more.max() + 1) + more)
    order, bounds = _order_rows(codes, None if sort_by is None else columns.one(sort_by, "sort_by"))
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
        unused = [column for column in table.columns if column not in columns.used]
        clocks = [column for column in unused if str(column).lower() in _CLOCK_NAMES]
        if clocks and features is None:
            warnings.warn(
                f"The column {clocks[0]!r} is taken for a feature. Name it in sort_by=, or list "
                "the features in features=.",
                stacklevel=2,
            )
        values, names = table_values(table, unused if features is None else features, "X")
    rows = _as_block(values.take(order, axis=0), names)
    spans = map(slice, bounds[:-1].tolist(), bounds[1:].tolist())
    blocks = np.fromiter(map(super(Block, rows).__getitem__, spans), object)
    return Bunch(blocks=blocks, ids=ids, feature_names=names, **reduced)


def _order_rows(codes: Array, sort_by: Array | None) -> tuple[Array, Array]:
    """Return the rows group by group, and where each group starts."""
    positions = np.arange(len(codes))
    by_time = positions if sort_by is None else np.argsort(sort_by, kind="stable")
    # Building a CSR matrix is a stable counting sort.
    layout = sparse.csr_array((by_time, (codes[by_time], positions)))
    order = layout.data
    if sort_by is not None:
        later, earlier = order[1:], order[:-1]
        if (ties := (codes[later] == codes[earlier]) & (sort_by[later] == sort_by[earlier])).any():
            warnings.warn(
                f"Rows {earlier[ties][0]} and {later[ties][0]} have the same group and the same "
                "sort_by. If ids repeat between subjects, group by both columns.",
                stacklevel=3,
            )
    return order, layout.indptr


def _one_per_group(values: Array, name: str, codes: Array, firsts: Array, ids: Array) -> Array:
    numbers = _factorize(values)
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
