"""Samples whose divergences are already known: given by the user, or shared by a search."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.utils import check_array

from ._engine.samples import Array, Collection, Samples
from ._pairwise import divergence_matrix
from .divergences._base import Measure

Result = TypeVar("Result")


class Precomputed(Collection):
    """Rows of divergences from the training samples."""

    fields = ("positions", "rows")
    size = 1  # Unknown.

    def __init__(self, X: Any) -> None:
        self.rows = check_array(
            X, dtype=np.float64, copy=True, ensure_non_negative=True, input_name="X"
        )
        self.positions = np.arange(len(self.rows))  # Of training samples: their own column.


class Table:
    """The divergences among some samples, under several measures."""

    def __init__(self, samples: Samples, matrices: dict[Any, Array]) -> None:
        self.samples, self.matrices = samples, matrices

    @functools.cached_property
    def _positions(self) -> dict[bytes, int]:
        return {key: position for position, key in enumerate(self.samples.fingerprints())}

    def find(self, X: "Source") -> Array | None:
        """Return where the samples of X are in the table, if all of them are."""
        if isinstance(X, Tabulated) and X.table is self:
            return X.positions
        found = [self._positions.get(key) for key in unwrap(X).fingerprints()]
        return None if None in found else np.array(found)


class Tabulated(Collection):
    """Some of the samples of a `Table`."""

    fields = ("positions",)

    def __init__(self, table: Table, positions: Array) -> None:
        self.table, self.positions, self.size = table, positions, table.samples.size
        self.memo: dict[str, tuple[Any, Any]] = {}

    def _with(self, fields: dict[str, Any]) -> Self:
        return type(self)(self.table, fields["positions"])


Source = Samples | Precomputed | Tabulated


def unwrap(X: Source) -> Samples:
    """Return the descriptors behind X."""
    if isinstance(X, Precomputed):
        raise ValueError("This needs the descriptors, so it cannot use divergence='precomputed'.")
    return X.table.samples[X.positions] if isinstance(X, Tabulated) else X


def is_known(Y: Source, measure: Measure) -> bool:
    """Return whether divergences from Y are looked up, not computed."""
    return isinstance(Y, Precomputed) or (
        isinstance(Y, Tabulated) and measure.key in Y.table.matrices
    )


def remember(X: Source, name: str, key: Any, compute: Callable[[], Result]) -> Result:
    """Return compute(). Within a search, the next candidate on the same fold reuses it."""
    if not isinstance(X, Tabulated):
        return compute()
    if name not in X.memo or X.memo[name][0] != key:
        X.memo[name] = key, compute()
    return X.memo[name][1]


def divergences_between(
    X: Source, Y: Source | None, measure: Measure, n_jobs: int | None, verbose: int = 0
) -> Array:
    """Return a new matrix of divergences, looked up where possible. Y=None means X."""
    columns = X if Y is None else Y
    if isinstance(X, Precomputed) and isinstance(columns, Precomputed):
        return X.rows.take(columns.positions, axis=1)
    if isinstance(columns, Tabulated) and is_known(columns, measure):
        rows = columns.table.find(X)
        if rows is not None:
            return columns.table.matrices[measure.key][rows].take(columns.positions, axis=1)
    return divergence_matrix(
        unwrap(X), None if Y is None else unwrap(Y), measure, n_jobs, verbose=verbose
    )
