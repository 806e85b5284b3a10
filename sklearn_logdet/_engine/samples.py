"""What the engine asks of a collection of descriptors, and a tile of their pairs."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from . import backends, formulas

Array = np.ndarray
Reducer = Callable[[Array, Array | None], Array]
_NO_GAPS = np.empty(0, np.intp)


class Collection:
    """Per-sample fields that cross-validation can split like an array."""

    fields: tuple[str, ...]  # The attributes that have one entry for each sample.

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
        return self._with({name: getattr(self, name)[key] for name in self.fields})

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} samples>"

    def _with(self, fields: dict[str, Any]) -> Self:
        other = copy.copy(self)
        vars(other).update(fields)
        return other

    def followed_by(self, others: Sequence[Self]) -> Self:
        """Return these samples and then the others."""
        joined = {}
        for name in self.fields:
            first, *rest = parts = [getattr(part, name) for part in (self, *others)]
            is_nested = isinstance(first, Collection)
            joined[name] = first.followed_by(rest) if is_nested else np.concatenate(parts)
        return self._with(joined)


class Samples(Collection, ABC):
    """Valid descriptors of one kind, which know how to find the spectrum of a pair."""

    kind: ClassVar[str]  # For messages.

    @property
    @abstractmethod
    def size(self) -> int:
        """Size of the eigenproblem of one pair."""

    @property
    def layout(self) -> str:
        """Describe the samples; only collections with equal layouts can be compared."""
        return f"{self.kind} of size {self.size}"

    @abstractmethod
    def content(self, index: int) -> list[Array]:
        """Return the arrays that define one sample."""

    @abstractmethod
    def spectra(self, other: Self, pairs: "Pairs") -> tuple[Array, Array]:
        """Return the log-spectrum of each pair as a column, and its noise."""

    @abstractmethod
    def careful_spectra(self, other: Self, pairs: "Pairs") -> Array:
        """Return log-spectra as accurately as possible."""

    def refined_spectra(
        self, other: Self, pairs: "Pairs", logs: Array
    ) -> tuple[Array, Array] | None:
        """Improve `spectra` for less than the careful route costs, if there is a way."""
        return None

    def alpha_beta(self, pairs: "Pairs", alpha: float, beta: float, mode: int) -> Array:
        """Return the AB divergence of each pair."""
        return pairs.reduce(
            lambda logs, noise: pairs.backend.sum_ab_terms(logs, noise, alpha, beta, mode)
        )

    def seconds_per_pair(self, point: tuple[float, float] | None = None) -> float:
        """Estimate the time of one comparison, at a given (alpha, beta) if there is one."""
        return backends.lane_seconds(self.size)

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


class Pairs:
    """One tile: every row with every column if `is_grid`, else each row with its own column."""

    def __init__(
        self, X: Any, Y: Any, rows: Array, columns: Array, is_grid: bool, backend: ModuleType
    ) -> None:
        self.X, self.Y, self.rows, self.columns = X, Y, rows, columns
        self.is_grid, self.backend = is_grid, backend
        self._spectra: tuple[Array, Array] | None = None

    def __len__(self) -> int:
        return len(self.columns) * (len(self.rows) if self.is_grid else 1)

    def listed(self) -> tuple[Array, Array]:
        """Return the row and the column of each pair."""
        return (
            each_with_each(self.rows, self.columns) if self.is_grid else (self.rows, self.columns)
        )

    def between(self, X: Samples, Y: Samples) -> "Pairs":
        """Return the same pairs of two other collections."""
        return Pairs(X, Y, self.rows, self.columns, self.is_grid, self.backend)

    def select(self, positions: Array) -> "Pairs":
        """Return some of the pairs."""
        i, j = np.divmod(positions, len(self.columns)) if self.is_grid else (positions, positions)
        return Pairs(self.X, self.Y, self.rows[i], self.columns[j], False, self.backend)

    @property
    def spectra(self) -> tuple[Array, Array]:
        """Log-spectra and their noise, found once however many divergences reduce them."""
        if self._spectra is None:  # Python 3.11's cached_property would lock out other threads.
            self._spectra = self.X.spectra(self.Y, self)
        return self._spectra

    def fill_gaps(self, values: Array, slower_route: Callable[["Pairs"], Array]) -> Array:
        """Hand the pairs whose value is NaN over to a more accurate route."""
        if (gaps := gaps_in(values)).size:
            values[gaps] = slower_route(self.select(gaps))
        return values

    def reduce(self, reducer: Reducer) -> Array:
        """Apply ``reducer(logs, noise)``, which returns NaN where the noise matters."""
        logs, noise = self.spectra
        values = reducer(logs, noise)
        if (gaps := gaps_in(values)).size:
            hard = self.select(gaps)
            better = self.X.refined_spectra(self.Y, hard, logs[:, gaps])
            values[gaps] = hard.fill_gaps(
                values[gaps] if better is None else reducer(*better),
                lambda hardest: reducer(self.X.careful_spectra(self.Y, hardest), None),
            )
        return values


def each_with_each(rows: Array, columns: Array) -> tuple[Array, Array]:
    """List the pairs of a grid, row by row."""
    return rows.repeat(len(columns)), columns[None].repeat(len(rows), axis=0).ravel()


def gaps_in(values: Array) -> Array:
    """Return where a route has left NaN."""
    if len(values) == 1 and values[0] == values[0]:  # A tenth of the time of a single pair.
        return _NO_GAPS
    return np.isnan(values).nonzero()[0]


def average_of_directions(
    directed: Callable[[float, float], Array], alpha: float, beta: float, mode: int
) -> Array:
    """Evaluate `directed`, and for eq. (41) also its reverse, which swaps the parameters."""
    values = directed(alpha, beta)
    if mode == formulas.MEAN and alpha != beta:
        return 0.5 * (values + directed(beta, alpha))
    return values
