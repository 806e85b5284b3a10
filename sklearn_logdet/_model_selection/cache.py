"""Divergences that all candidates and folds of a search share, known by the samples' content."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._pairwise.sources import Source
from .._samples.base import Samples
from .._utils.lazy import lazy
from .._utils.types import Array
from ..divergences._measure import Measure


class Table:
    """The divergences among some samples, under several measures."""

    def __init__(self, samples: Samples, matrices: dict[Any, Array]) -> None:
        self.samples, self.matrices = samples, matrices

    @lazy
    def _positions(self) -> dict[bytes, int]:
        return {key: position for position, key in enumerate(self.samples.fingerprints())}

    def find(self, X: Source) -> Array | None:
        """Return where the samples of X are in the table, if all of them are."""
        if isinstance(X, Cached) and X.table is self:
            return X.positions
        found = [self._positions.get(key) for key in X.descriptors().fingerprints()]
        return None if None in found else np.array(found)


class Cached(Source):
    """Some of the samples of a `Table`."""

    fields = ("positions",)

    def __init__(self, table: Table, positions: Array) -> None:
        self.table, self.positions = table, positions
        self.memo: dict[str, tuple[Any, Any]] = {}

    def with_fields(self, fields: dict[str, Any]) -> Self:
        return type(self)(self.table, fields["positions"])

    def descriptors(self) -> Samples:
        return self.remember("descriptors", None, lambda: self.table.samples[self.positions])

    def is_lookup(self, measure: Measure) -> bool:
        return measure.key in self.table.matrices

    def divergences_of(
        self, queries: Source | None, measure: Measure, n_jobs: int | None, verbose: int = 0
    ) -> Array:
        rows = (
            self.table.find(self if queries is None else queries)
            if self.is_lookup(measure)
            else None
        )
        if rows is None:
            return super().divergences_of(queries, measure, n_jobs, verbose)
        return self.table.matrices[measure.key][rows].take(self.positions, axis=1)

    def remember(self, name: str, key: Any, compute: Callable[[], Any]) -> Any:
        if name not in self.memo or self.memo[name][0] != key:
            self.memo[name] = key, compute()
        return self.memo[name][1]
