"""The forms in which people hold matrices and blocks, as stacks that are not checked yet."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._utils.tables import as_table
from .._utils.types import Array
from .._utils.validation import as_square_stack


class Part(NamedTuple):
    """One block of all samples or, with a second axis, several; and what errors call it."""

    stack: Array
    name: str


def read_parts(X: Any, name: str) -> tuple[list[Part], list[str] | None]:
    """Return the parts of an array, a table, a dict or nested lists, and the blocks' names."""
    if type(X) is np.ndarray and X.dtype != object:
        return [Part(as_square_stack(X, name), name)], None
    if (columns := _named_columns(X, name)) is not None:
        parts = [_part(column, f"Block {key!r} of {name}") for key, column in columns.items()]
        _check_lengths(parts)
        names = [
            f"{key} {k}" if part.stack.ndim == 4 else str(key)
            for key, part in zip(columns, parts, strict=True)
            for k in range(part.stack.shape[1] if part.stack.ndim == 4 else 1)
        ]
        return parts, names
    if not _has_unequal_blocks(X):
        return [_part(X, name)], None
    samples = list(X)
    for index, sample in enumerate(samples):
        if len(sample) != len(samples[0]):
            raise ValueError(
                f"{name}[{index}] has {len(sample)} blocks, but {name}[0] has {len(samples[0])}. "
                "Keep the blocks that all samples share."
            )
    by_block = enumerate(zip(*samples, strict=True))
    return [_part(list(column), f"Block {k} of {name}") for k, column in by_block], None


def _part(X: Any, name: str) -> Part:
    return Part(as_square_stack(X, name), name)


def _is_matrix(cell: Any) -> bool:
    return hasattr(cell, "__len__") and not isinstance(cell, str) and np.ndim(cell[:1]) == 2


def _named_columns(X: Any, name: str) -> Mapping[Any, Any] | None:
    """Return the stacks of a dict, or of a table whose cells are matrices."""
    if isinstance(X, Mapping):
        if not X:
            raise ValueError(f"{name} is empty.")
        return X
    if (table := as_table(X)) is None or not len(table):
        return None
    first_cells = {key: table.get_column(key)[:1].to_list()[0] for key in table.columns}
    others = [key for key, cell in first_cells.items() if not _is_matrix(cell)]
    if len(others) == len(first_cells):
        return None
    if others:
        raise ValueError(
            f"The column {others[0]!r} of {name} does not start with a matrix. Keep only the "
            "columns that have a matrix in each row."
        )
    return {key: table.get_column(key).to_list() for key in table.columns}


def _has_unequal_blocks(X: Any) -> bool:
    is_listed = isinstance(X, list | tuple) or getattr(X, "dtype", None) == object  # noqa: E721
    first = next(iter(X), None) if is_listed and np.iterable(X) else None
    if not (isinstance(first, list | tuple | np.ndarray) and np.iterable(first) and len(first)):
        return False
    return _is_matrix(first[0]) and len({np.shape(cell) for cell in first}) > 1


def _check_lengths(parts: list[Part]) -> None:
    for stack, name in parts:
        if len(stack) != len(parts[0].stack):
            raise ValueError(
                f"{name} has {len(stack)} samples, but {parts[0].name} has "
                f"{len(parts[0].stack)}. Keep the samples that all blocks share."
            )
