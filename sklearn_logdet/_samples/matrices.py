"""Positive definite matrices: validated, factored once, and compared by the cheapest route."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from .._linalg import backends, costs, eigen, formulas
from .._linalg.lapack import adjoint, compose
from .._linalg.protocols import CONDITION, LOG_DETERMINANT
from .._linalg.symmetric import polar_factor
from .._utils import validation
from .._utils.types import Array
from .base import Samples, Tile

_FEW_ENTRIES = 2**15  # Up to here, keeping the factors costs less than a second call would.
_WIDEST_WHITENED = 1e4  # Up to this spread, eigenvectors whiten to twelve digits.


class MatrixSamples(Samples):
    """Samples that are one positive definite matrix each, or several: the blocks.

    Estimators work on `stacks`, in which a single matrix is one block.
    """

    kind = "matrices"
    weights: Array | None = None  # Of the blocks, unless all are 1.
    matrices: Array  # As users hold them: see `Blocks`.
    derived: dict[Any, Any]

    def derive(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Return compute(), which is kept for as long as these matrices are."""
        if key not in self.derived:
            self.derived[key] = compute()
        return self.derived[key]

    @property
    @abstractmethod
    def runs(self) -> "tuple[Matrices, ...]":
        """For each run of blocks of one size, their matrices, sample after sample."""

    @property
    def stacks(self) -> list[Array]:
        """The matrices of each run, in the shape (n_samples, n_blocks, n, n)."""
        return [run.matrices.reshape(len(self), -1, run.size, run.size) for run in self.runs]

    def by_block(self, run: int, blocks: range) -> "Matrices":
        """Return, of some blocks of one run, all samples of the first, then all of the next."""
        matrices = self.runs[run]
        if len(matrices) == len(self):
            return matrices
        firsts = np.arange(0, len(matrices), len(matrices) // len(self))
        return matrices[(np.array(blocks)[:, None] + firsts).ravel()]

    @property
    @abstractmethod
    def log_scales(self) -> Array:
        """Logarithm of the geometric mean of each sample's eigenvalues."""

    @property
    @abstractmethod
    def is_complex(self) -> bool:
        """Whether any entries are complex."""

    @abstractmethod
    def join(self, stacks: Sequence[Array]) -> Array:
        """Turn arrays like `stacks`, of any number of samples, into one like `matrices`."""

    @abstractmethod
    def unjoin(self, matrices: Array) -> list[Array]:
        """Invert `join`."""

    @abstractmethod
    def like(self, matrices: Array) -> Self:
        """Return such a collection of other matrices, which are known to be valid."""

    def output(self, stacks: Sequence[Array]) -> Any:
        """Return transformed `stacks` as the next step should get them."""
        return self.join(stacks)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrices, dtype=dtype, copy=copy)


class Matrices(MatrixSamples, tag="matrices"):
    """A private copy of a stack of positive definite ``matrices``, with their factors.

    The factors take twice the room of the matrices, and many jobs need none. So those of a large
    stack are found on demand. ``np.asarray`` gives the matrices.
    """

    def __init__(
        self,
        stack: Array,
        name: str | None = None,
        shape: tuple[int, ...] | None = None,
        *,
        factored: bool = False,
    ) -> None:
        """Copy a numeric stack, and check it if it has a `name`, with leading axes of `shape`."""
        self.matrices: Array = stack.astype(validation.working_dtype(stack), order="C")
        self.derived: dict[Any, Any] = {}
        backend = backends.for_pairs(self.size, len(stack), len(stack) * costs.DETERMINANT_SHARE)
        keeps_factors = factored or stack.size <= _FEW_ENTRIES
        self.factors, self.summary, all_valid = backend.factor(
            self.matrices, validation.limits_for(stack), keeps_factors
        )
        if name is not None and not all_valid:
            validation.check_definite(
                stack, self.summary, name, stack.shape[:1] if shape is None else shape
            )

    def state(self) -> dict[str, Any]:
        return {"matrices": self.matrices}  # Factors are rebuilt, never stored.

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["matrices"])

    @property
    def is_complex(self) -> bool:
        return self.matrices.dtype.kind == "c"

    def factor(self) -> tuple[Array, Array]:  # type: ignore[override]
        self.factors = self.factors or Matrices(self.matrices, factored=True).factor()
        return self.factors

    @property
    def lower(self) -> Array:
        """The Cholesky factor of each matrix."""
        return self.factor()[0]

    @property
    def inverse(self) -> Array:
        """The inverse of each Cholesky factor."""
        return self.factor()[1]

    @property
    def fields(self) -> tuple[str, ...]:  # type: ignore[override]
        """What a selection takes along: the factors only if they are at hand."""
        return "matrices", "summary", *(("lower", "inverse") if self.factors else ())

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrices.shape

    def __len__(self) -> int:
        return len(self.matrices)

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrices, (self.matrices,)

    @property
    def runs(self) -> "tuple[Matrices, ...]":
        return (self,)

    def join(self, stacks: Sequence[Array]) -> Array:
        return stacks[0][:, 0]

    def unjoin(self, matrices: Array) -> list[Array]:
        return [matrices[:, None]]

    def like(self, matrices: Array) -> Self:
        return type(self)(matrices)

    def with_fields(self, fields: dict[str, Any]) -> Self:
        other = object.__new__(type(self))
        other.matrices, other.summary, *factors = map(np.ascontiguousarray, fields.values())
        other.factors, other.derived = (factors[0], factors[1]) if factors else None, {}
        return other

    @property
    def size(self) -> int:
        return self.matrices.shape[1]

    @property
    def log_scales(self) -> Array:
        return self.summary[:, LOG_DETERMINANT] / self.size

    def is_ill_conditioned(self, limit: float = math.inf) -> bool:
        """Return whether multiplying factors out would lose digits that count, or pass `limit`."""
        return bool(np.count_nonzero(self.summary[:, CONDITION] > min(1e6, limit)))

    @property
    def precisions(self) -> Array:
        """The inverse of each matrix."""
        return self.derive(
            "precisions", lambda: np.ascontiguousarray(adjoint(self.inverse)) @ self.inverse
        )

    @property
    def whiteners(self) -> Array:
        """The inverse square root of each matrix, in a form that whitens in any units."""
        return self.derive("whiteners", self._find_whiteners)

    def _find_whiteners(self) -> Array:
        values, vectors = eigen.eigh(self.matrices, 1)
        is_wide = ~(values.max(axis=1) < _WIDEST_WHITENED * values.min(axis=1))
        values[is_wide] = 1
        whiteners = compose(values**-0.5, vectors)
        if np.count_nonzero(is_wide):  # Any rotation of the triangular whitener still whitens.
            whiteners[is_wide] = polar_factor(self.lower[is_wide]) @ self.inverse[is_wide]
        return whiteners

    @property
    def roots(self) -> Array:
        """The square root of each matrix."""
        return self.whiteners @ self.lower @ adjoint(self.lower)

    @property
    def log_eigh(self) -> tuple[Array, Array]:
        """Each matrix's own log-eigenvalues and eigenvectors; see `eigen`."""
        return self.derive("log_eigh", lambda: eigen.log_eigh(self.matrices))

    def content(self, index: int) -> list[Array]:
        return [self.matrices[index]]

    def spectra(self, other: Self, pairs: Tile) -> tuple[Array, Array]:
        return pairs.backend.spectra(*pairs.between(self, other).sides(self.lower, other.inverse))

    @np.errstate(all="ignore")
    def refined_spectra(self, other: Self, pairs: Tile, logs: Array) -> tuple[Array, Array] | None:
        """Take the small eigenvalues from the reversed pair, where they are the large ones."""
        if np.ptp(logs, axis=0).max() < 5:
            return None
        reverse = Tile(other, self, pairs.columns, pairs.rows, False, pairs.backend)
        upper, lower = np.sort(logs, axis=0), np.sort(-reverse.spectra[0], axis=0)
        merged = np.where(upper > (upper[-1] + lower[0]) / 2, upper, lower)
        # The middle is now the least accurate part, by the root of the spread.
        condition = self.summary[pairs.rows, CONDITION] + other.summary[pairs.columns, CONDITION]
        error = formulas.spectrum_error(np.exp(lower[0] / 2), np.exp(upper[-1] / 2), condition)
        in_range = (lower[0] > -69) & (upper[-1] < 69) & ~np.isnan(upper + lower).any(axis=0)
        return np.ascontiguousarray(merged), np.where(in_range, error, np.inf)

    def careful_spectra(self, other: Self, pairs: Tile) -> Array:
        rows, columns = pairs.listed()
        difference = self.matrices[rows] - other.matrices[columns]
        logs = np.zeros(difference.shape[:2])
        todo = difference.any(axis=(1, 2))  # Equal matrices are done: exactly 0.

        gap_in_scale = (
            np.abs(self.summary[rows, LOG_DETERMINANT] - other.summary[columns, LOG_DETERMINANT])
            / self.size
        )
        maybe_close = np.flatnonzero(todo & (gap_in_scale < formulas.CLOSE))
        if maybe_close.size:
            inverse = other.inverse[columns[maybe_close]]
            excess = np.linalg.eigvalsh(inverse @ difference[maybe_close] @ adjoint(inverse))
            close = (excess[:, 0] > np.expm1(-formulas.CLOSE)) & (
                excess[:, -1] < np.expm1(formulas.CLOSE)
            )
            logs[maybe_close[close]] = np.log1p(excess[close])
            todo[maybe_close[close]] = False
        if todo.any():
            ratio = other.inverse[columns[todo]] @ self.lower[rows[todo]]
            singular = np.linalg.svd(ratio, compute_uv=False)
            logs[todo] = 2 * np.log(np.maximum(singular, np.finfo(float).tiny))
        return logs.T
