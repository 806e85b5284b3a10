"""What a backend offers. `.lapack` offers all of it, and each compiled module one part.

A *summary* has a row for each matrix, with the three columns named here. Results that a fast
route cannot vouch for are NaN, or come with an infinite error estimate.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from .._utils.types import Array

# The condition is estimated by the trace of the inverse correlation matrix.
LOG_DETERMINANT, CONDITION, ASYMMETRY = range(3)
Limits = tuple[float, float]  # The most condition and asymmetry of a clearly valid matrix.
Factors = tuple[Array, Array] | None  # Cholesky factors and their inverses.
Decompose = Callable[[Array, Array, Array, Array], tuple[Array, Array]]  # See `.lapack.decompose`.
Logarithms = Callable[[Array, Array, Array, Array], Array]  # See `.lapack.logarithms`.
SumOfInverses = Callable[[Array, float, Array, Array], Array]  # See `.lapack.sum_of_inverses`.
Moments = Callable[[Array, bool], tuple[Array, Array]]  # See `.lapack.moments`.


class Side(NamedTuple):
    """One side of some pairs: ``stack[indices]``, and the summary of the matrices behind it."""

    stack: Array
    summary: Array
    indices: Array


class Backend(Protocol):
    """Primitives on pairs: each left with each right index if `is_grid`, else each with its own."""

    def pairs_per_tile(self, n: int, n_pairs: int, seconds: float) -> int:
        """Return how many pairs to do at once, of those that take `seconds` each on lanes."""

    def factor(
        self, stack: Array, limits: Limits, keeps_factors: bool
    ) -> tuple[Factors, Array, bool]:
        """Symmetrise in place; return the factors, the summary, and if all are clearly valid."""

    def spectra(self, left: Side, right: Side, is_grid: bool) -> tuple[Array, Array]:
        """Return the log-eigenvalues of (B A) (B A)^H, a pair a column, and their error.

        A is on the left and B on the right, and both are lower triangular.
        """

    def log_eigenvalues(self, stack: Array) -> tuple[Array, Array]:
        """Return the log-eigenvalues of each real matrix as a column, and their error."""

    def by_determinants(
        self, left: Side, right: Side, is_grid: bool, alpha: float, beta: float
    ) -> Array:
        """Return the AB divergence for alpha + beta = 1."""

    def last_pivots(self, left: Side, right: Side, is_grid: bool) -> Array:
        """Return the Schur complement of the last entry of each sum, from its lower triangle."""

    def sum_ab_terms(
        self, logs: Array, error: Array | None, alpha: float, beta: float, mode: int
    ) -> Array:
        """Return the AB divergence of each column of `logs`, or NaN where its `error` matters."""

    def in_one_pass(
        self, P: Array, Q: Array, limits: Limits, alpha: float, beta: float, mode: int
    ) -> Array:
        """Check, factor and compare each unchecked P[k] with Q[k], and keep no factors."""


class Reductions(Protocol):
    """The other functions of log-spectra that have kernels."""

    def gamma_divergences(self, logs: Array, sign: float, upper: float, lower: float) -> Array:
        """Return eq. (94) for each column of ``sign * logs``, where NaN marks a dropped entry."""

    def shrink_logs(
        self, logs: Array, sign: float, log_threshold: float, power: float, dropped: float
    ) -> Array:
        """Apply eq. (107) to ``sign * logs``."""


def listed(rows: Array, columns: Array, is_grid: bool) -> tuple[Array, Array]:
    """Return the row and the column of each pair; those of a grid row by row."""
    if not is_grid:
        return rows, columns
    return rows.repeat(len(columns)), columns[None].repeat(len(rows), axis=0).ravel()
