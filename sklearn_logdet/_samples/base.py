"""What a collection of descriptors offers, and a tile of their pairs."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._linalg import costs
from .._linalg.protocols import Backend, Side, listed
from .._utils.storage import Stored
from .._utils.types import Array

Reducer = Callable[[Array, Array | None], Array]


class Collection(Stored):
    """Per-sample fields that cross-validation can split like an array."""

    fields: tuple[str, ...]  # The attributes that have one entry for each sample.
    spans: Array | None = None  # Of windows that overlap: see `sourced`.

    def __len__(self) -> int:
        return len(getattr(self, self.fields[0]))

    @property
    def shape(self) -> tuple[int, ...]:
        """Number of samples; scikit-learn indexes whatever has a shape as an array."""
        return (len(self),)

    def __getitem__(self, key: Any) -> Self:
        """Select samples. An integer selects a collection of one."""
        key = key[0] if isinstance(key, tuple) else key
        key = [key] if isinstance(key, int | np.integer) else key
        part = self.with_fields({name: getattr(self, name)[key] for name in self.fields})
        if self.spans is not None:
            part.spans = self.spans[key]
        return part

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} samples>"

    def with_fields(self, fields: dict[str, Any]) -> Self:
        """Return the same kind of collection with other samples."""
        other = copy.copy(self)
        vars(other).update(fields)
        vars(other).pop("spans", None)
        return other

    def followed_by(self, others: Sequence[Self]) -> Self:
        """Return these samples and then the others."""
        joined = {}
        for name in self.fields:
            first, *rest = parts = [getattr(part, name) for part in (self, *others)]
            is_nested = isinstance(first, Collection)
            joined[name] = first.followed_by(rest) if is_nested else np.concatenate(parts)
        return self.with_fields(joined)


class Samples(Collection, ABC):
    """Valid descriptors of one kind, which know how to find the spectrum of a pair."""

    kind: ClassVar[str]  # For messages.
    names: list[str] | None = None  # Of the blocks.

    @property
    @abstractmethod
    def size(self) -> int:
        """Size of the eigenproblem of one pair."""

    @property
    def dimension(self) -> int:
        """Size of the one matrix that a sample stands for."""
        return self.size

    @property
    def n_blocks(self) -> int:
        """Number of matrices over which the divergence of a pair is summed."""
        return 1

    @property
    def runs(self) -> "tuple[Samples, ...]":
        """The collections that hold those matrices."""
        return (self,)

    def split(self, pairs: "Tile") -> Iterator[tuple["Tile", Array]]:
        """Yield tiles of a few blocks of each pair, pair after pair, and those blocks' weights."""
        yield pairs, np.ones(1)

    @property
    def layout(self) -> str:
        """Describe the samples; only collections with equal layouts can be compared."""
        return f"{self.kind} of size {self.size}"

    @abstractmethod
    def content(self, index: int) -> list[Array]:
        """Return the arrays that define one sample."""

    @abstractmethod
    def spectra(self, other: Self, pairs: "Tile") -> tuple[Array, Array]:
        """Return the log-spectrum of each pair as a column, and its error."""

    @abstractmethod
    def careful_spectra(self, other: Self, pairs: "Tile") -> Array:
        """Return log-spectra as accurately as possible."""

    def factor(self) -> None:
        """Find now what `spectra` would otherwise find on demand, perhaps in several threads."""
        for name in self.fields:
            if isinstance(part := getattr(self, name), Samples):
                part.factor()

    def refined_spectra(
        self, other: Self, pairs: "Tile", logs: Array
    ) -> tuple[Array, Array] | None:
        """Improve `spectra` for less than the careful route costs, if there is a way."""
        return None

    def seconds_per_pair(self) -> float:
        """Estimate the time of one spectrum on lanes."""
        return costs.lane_seconds(self.size)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError(
            f"{self.kind} are no array; only the estimators on pairwise divergences take them."
        )

    def fingerprints(self) -> list[bytes]:
        """Return keys that are equal exactly for equal samples."""
        return [
            hashlib.sha256(b"".join(part.tobytes() for part in self.content(k))).digest()
            for k in range(len(self))
        ]


def cure_of_mismatch(layout: str, other: str) -> str:
    """Say how to give two collections the same `layout`."""
    if ("block" in layout) != ("block" in other):
        return (
            "Matrices have the shape (n_samples, n, n), and blocks (n_samples, n_blocks, n, n). "
            "For a single sample pass [X]; for a volume of tensors, mask it with volume_to_samples."
        )
    if "weights" in layout + other:
        return "Give both the same blocks and, through Blocks, the same weights."
    return "Make both with the same channels and the same fitted descriptor."


def check_block_names(names: list[str] | None, expected: list[str] | None, where: str) -> None:
    """Refuse blocks that are not the expected ones, if both are named."""
    if names is not None and expected is not None and names != expected:
        found, wanted = next(
            pair for pair in zip(names, expected, strict=True) if len(set(pair)) > 1
        )
        raise ValueError(
            f"X has the block {found!r} where {wanted!r} stood {where}. Select and order the "
            "blocks alike."
        )


class Tile:
    """One tile: every row with every column if `is_grid`, else each row with its own column."""

    def __init__(
        self, X: Any, Y: Any, rows: Array, columns: Array, is_grid: bool, backend: Backend
    ) -> None:
        self.X, self.Y, self.rows, self.columns = X, Y, rows, columns
        self.is_grid, self.backend = is_grid, backend
        self._spectra: tuple[Array, Array] | None = None

    def __len__(self) -> int:
        return len(self.columns) * (len(self.rows) if self.is_grid else 1)

    def listed(self) -> tuple[Array, Array]:
        """Return the row and the column of each pair."""
        return listed(self.rows, self.columns, self.is_grid)

    def sides(self, left: Array, right: Array) -> tuple[Side, Side, bool]:
        """Return the backend's arguments for two stacks that have an entry for each matrix."""
        return (
            Side(left, self.X.summary, self.rows),
            Side(right, self.Y.summary, self.columns),
            self.is_grid,
        )

    def between(self, X: Samples, Y: Samples) -> "Tile":
        """Return the same pairs of two other collections."""
        return Tile(X, Y, self.rows, self.columns, self.is_grid, self.backend)

    def select(self, positions: Array) -> "Tile":
        """Return some of the pairs."""
        i, j = np.divmod(positions, len(self.columns)) if self.is_grid else (positions, positions)
        return Tile(self.X, self.Y, self.rows[i], self.columns[j], False, self.backend)

    @property
    def spectra(self) -> tuple[Array, Array]:
        """Log-spectra and their error, found once however many divergences reduce them."""
        if self._spectra is None:  # Python 3.11's cached_property would lock out other threads.
            self._spectra = self.X.spectra(self.Y, self)
        return self._spectra

    def summed(self, evaluate: Callable[["Tile"], list[Array]]) -> list[Array]:
        """Return the sums of each result of `evaluate` over the blocks, a few blocks at a time."""
        if self.X.runs[0] is self.X:
            return evaluate(self)
        totals: list[Array] = []
        for part, weights in self.X.split(self):
            sums = [
                np.einsum("ij,j->i", values.reshape(-1, len(weights)), weights)
                for values in evaluate(part)
            ]
            totals = list(map(np.add, totals, sums)) if totals else sums
        return totals

    def fill_gaps(self, values: Array, slower_route: Callable[["Tile"], Array]) -> Array:
        """Hand the pairs whose value is NaN over to a more accurate route."""
        if (gaps := np.isnan(values).nonzero()[0]).size:
            values[gaps] = slower_route(self.select(gaps))
        return values

    def reduce(self, reducer: Reducer) -> Array:
        """Apply ``reducer(logs, error)``, which returns NaN where the error matters."""
        logs, error = self.spectra
        values = reducer(logs, error)
        if (gaps := np.isnan(values).nonzero()[0]).size:
            hard = self.select(gaps)
            better = self.X.refined_spectra(self.Y, hard, logs[:, gaps])
            values[gaps] = hard.fill_gaps(
                values[gaps] if better is None else reducer(*better),
                lambda hardest: reducer(self.X.careful_spectra(self.Y, hardest), None),
            )
        return values
