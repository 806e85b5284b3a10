"""The columns of pandas, polars and similar tables: as features, as labels and as sort keys."""

import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.tables import as_table
from .._utils.types import Array
from .._utils.validation import as_labels

# pandas and polars read a saved index as "Unnamed: 0" and "".
_CLOCK_NAME = re.compile(r"(times?|seconds?|secs?)(\s*[(\[].*)?|timestamp.*|unnamed: 0|")
_MOSTLY = 0.9  # Of a clock's steps are alike, if it restarts now and then.
# With every digit as 0, the forms of text that sort as what they stand for.
_CLOCK = r"0+(:00)+([.,]0+)?"
_SORTABLE_TEXT = re.compile(
    rf"""(?!-)[^0]* (
        (?!00\.0000$) 0+ (\.0+)?  # One number, unless it may be a month and a year,
        | {_CLOCK}  # a time of day,
        | (0+\ days?,?\ ) {_CLOCK}  # a duration,
        | 0000 (0000)? ([^0]+0+)*  # a date that starts with its year,
        | (?<=[a-z_-]) (?<!^[qhwm]) 0+ (-?[a-z_][a-z_-]*0+)+  # or fields, as in sub-01_run-2.
    ) (?!\ ?[ap]m) [^0]*""",
    re.VERBOSE | re.IGNORECASE,
)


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
    are_positions = all(isinstance(feature, numbers.Integral) for feature in features)
    return np.column_stack(columns), None if are_positions else tuple(map(str, features))


def _index_levels(table: Any) -> list[Any]:
    index = getattr(table.to_native(), "index", None)
    return [name for name in getattr(index, "names", ()) if name is not None]


def _get_column(table: Any, name: Any) -> Any:
    """Return a column, or a level of a pandas index."""
    if table is not None and name in table.columns:
        return table.get_column(name)
    if table is not None and name in _index_levels(table):
        level = table.to_native().index.get_level_values(name)
        return as_table(level.to_frame(index=False)).get_column(name)
    found = "X is not a table" if table is None else f"X has the columns {table.columns}"
    raise ValueError(f"There is no column {name!r}: {found}.")


def names_a_column(table: Any, item: Any) -> bool:
    """Return whether `item` is meant as the name of a column, and not as its values."""
    if isinstance(item, tuple):
        is_plain = all(isinstance(part, str | numbers.Number) for part in item)
        return table is not None and is_plain and item in table.columns
    return isinstance(item, str | numbers.Integral)


def clocks_among(features: Sequence[Any], blocks: Sequence[Array]) -> list[Any]:
    """Return the features that count time: by their name, or by their values in some blocks."""
    is_clock = np.array([bool(_CLOCK_NAME.fullmatch(str(feature).lower())) for feature in features])
    blocks = [np.asarray(block) for block in blocks if len(block) > 2]
    if sum(map(len, blocks)) >= 20 and blocks[0].dtype.kind != "c":
        steps = np.concatenate([np.diff(block, axis=0) for block in blocks])
        gaps = np.concatenate([np.diff(np.sort(block, axis=0), axis=0) for block in blocks])
        # In shuffled rows a clock shows only by its even steps.
        is_regular = (np.abs(gaps - gaps[0]) < 0.5 * gaps[0]).all(axis=0)
        rises = (steps >= 0).all(axis=0) & ((steps > 0).mean(axis=0) > 0.2)
        is_clock |= is_regular | rises | _restarts(steps)
    return [feature for feature, found in zip(features, is_clock, strict=True) if found]


def _restarts(steps: Array) -> Array:
    """Mark the columns that rise in even steps, but for falling back to their start."""
    usual = np.median(steps, axis=0)
    is_even = np.abs(steps - usual) < 0.1 * usual
    falls_back = steps < -2 * usual
    return (is_even.mean(axis=0) >= _MOSTLY) & (is_even | falls_back).all(axis=0)


class Columns:
    """Resolves arguments that are column names or values, and remembers the names used."""

    def __init__(self, table: Any, n_rows: int) -> None:
        self.table, self.n_rows = table, n_rows
        self.used: set[Any] = set()

    def one(self, column: Any, name: str) -> Array:
        """Return one value for each row."""
        if names_a_column(self.table, column):
            self.used.add(column)
            return as_labels(_get_column(self.table, column).to_numpy(), name, self.n_rows)
        values = as_labels(column, name, self.n_rows)
        for candidate in () if self.table is None else self.table.columns:
            own = self.table.get_column(candidate)  # The labels must not stay among the features.
            if _are_equal(own[:1], values[:1]) and _are_equal(own, values):
                self.used.add(candidate)
        return values

    def several(self, columns: Any, name: str) -> list[Array]:
        """Return the values of one or more columns."""
        return [self.one(column, name) for column in self._listed(columns)]

    def sort_keys(self, columns: Any) -> list[Array]:
        """Return values that sort as the table's own library would sort the columns."""
        keys = []
        for column in self._listed(columns):
            values = self.one(column, "sort_by")
            is_named = names_a_column(self.table, column)
            categories = _ordered_categories(
                _get_column(self.table, column) if is_named else column
            )
            if categories is not None:
                ranks = {category: rank for rank, category in enumerate(categories)}
                values = np.fromiter(map(ranks.get, values), np.intp, len(values))
            elif values.dtype.kind in "OU" and isinstance(values[0], str):
                _check_sortable(values, f"sort_by={column!r}" if is_named else "sort_by")
            keys.append(values)
        return keys

    def _listed(self, columns: Any) -> Sequence[Any]:
        if names_a_column(self.table, columns):
            return [columns]
        if hasattr(columns, "get_level_values"):  # A pandas index, perhaps of several levels.
            return [columns.get_level_values(k).to_series() for k in range(columns.nlevels)]
        if (table := as_table(columns)) is not None:
            return [table.get_column(name).to_native() for name in table.columns]
        if isinstance(columns, np.ndarray) and columns.ndim == 2:
            return list(columns.T)
        if not (isinstance(columns, list | tuple) and columns):
            return [columns]
        if len(columns) == self.n_rows and not self._are_known(columns):
            is_composite = isinstance(columns[0], tuple)
            return [list(c) for c in zip(*columns, strict=True)] if is_composite else [columns]
        return (
            [columns] if np.ndim(columns[0]) == 0 and not self._are_known(columns[:1]) else columns
        )

    def _are_known(self, items: Sequence[Any]) -> bool:
        known = [] if self.table is None else self.table.columns + _index_levels(self.table)
        # More numbers than there are columns are ids, even if each is also a column's name.
        return len(items) < len(known) and all(
            names_a_column(self.table, item) and item in known for item in items
        )


def _are_equal(column: Any, values: Array) -> bool:
    return not column.null_count() and np.array_equal(column.to_numpy(), values)


def _ordered_categories(column: Any) -> list[Any] | None:
    if getattr(column, "ordered", False):  # A bare pandas Categorical.
        return list(column.categories)
    import narwhals

    series = narwhals.from_native(column, series_only=True, pass_through=True)
    is_ordered = isinstance(series, narwhals.Series) and series.dtype == narwhals.Enum
    return list(series.dtype.categories) if is_ordered else None


def _check_sortable(texts: Array, name: str) -> None:
    """Refuse text whose alphabetical order may not be the order of what it stands for."""
    zeroed = str.maketrans("123456789", "0" * 9)
    examples: dict[str, str] = {}
    for text in map(str, dict.fromkeys(texts.tolist())):
        examples.setdefault(text.translate(zeroed), text)
    first, *others = examples
    zones = {str(text)[-6:] for text in texts} if first[-6:] in ("+00:00", "-00:00") else ()
    if others or not _SORTABLE_TEXT.fullmatch(first) or len(zones) > 1:
        raise ValueError(
            f"{name} holds text such as {' and '.join(map(repr, list(examples.values())[:2]))}, "
            "whose alphabetical order may not be its true order. Convert it to numbers, to times "
            "(pandas.to_datetime or to_timedelta), or to an ordered categorical."
        )
