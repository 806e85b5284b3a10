"""Positive definite matrices: validated, factored once, and compared by the cheapest route."""

import functools
from typing import Any, Self

import numpy as np

from .. import _validation as validation
from . import backends, doubling, eigen, formulas, lapack
from .samples import Array, Pairs, Samples, average_of_directions

_LARGEST_DOUBLED = 24  # Beyond this size, twice the work and room outweigh the lanes.
_HALVES = np.array([0.5, 0.5, 1.0])  # Doubling doubles the first two columns of a summary.


class Matrices(Samples):
    """A private copy of a stack of positive definite matrices, with their factors.

    The factors take twice the room of the matrices. A caller that expects not to need them can
    leave them out, and they are then found again on demand.
    """

    kind = "matrices"
    doubled: "Matrices | None" = None  # Small complex matrices are factored as real ones.

    def __init__(self, stack: Array) -> None:
        self._take(stack, validation.limits_for(stack), keeps_factors=True)

    @classmethod
    def checked(
        cls,
        stack: Array,
        name: str,
        shape: tuple[int, ...] | None = None,
        keeps_factors: bool = True,
    ) -> Self:
        """Factor a numeric stack; `shape` is that of its leading axes as the user knows them."""
        self = object.__new__(cls)
        if not self._take(stack, validation.limits_for(stack), keeps_factors):
            shape = stack.shape[:1] if shape is None else shape
            validation.check_definite(stack, self.summary, name, shape)
        return self

    def _take(self, stack: Array, limits: tuple[float, float], keeps_factors: bool) -> bool:
        """Copy and factor a stack; return whether all of it is clearly within the `limits`."""
        self.matrices: Array = stack.astype(validation.working_dtype(stack), order="C")
        count, n, _ = stack.shape
        backend = backends.COMPARING.choose(n, count)
        if self.is_complex and backend is not lapack and n <= _LARGEST_DOUBLED:
            self.doubled = object.__new__(Matrices)
            all_valid = self.doubled._take(doubling.as_real(self.matrices), limits, keeps_factors)
            self.summary: Array = self.doubled.summary * _HALVES
            if np.count_nonzero(self.summary[:, 2]):
                self.matrices = self.doubled.matrices.view(complex)[:, ::2].conj()
            return all_valid
        backend = lapack if self.is_complex else backend
        factors, self.summary, all_valid = backend.factor(self.matrices, limits, keeps_factors)
        if factors:
            self._factors = factors
        return all_valid

    @property
    def is_complex(self) -> bool:
        """Whether the entries are complex."""
        return self.matrices.dtype.kind == "c"

    @property
    def lower(self) -> Array:
        """The Cholesky factor of each matrix."""
        return self._factors[0]

    @property
    def inverse(self) -> Array:
        """The inverse of each Cholesky factor."""
        return self._factors[1]

    # In Python 3.11 each cached property has one lock for all instances. This one calls no other,
    # so threads cannot deadlock on them.
    @functools.cached_property
    def _factors(self) -> tuple[Array, Array]:
        if self.doubled is None:
            return Matrices(self.matrices)._factors
        lower, inverse = self.doubled._factors
        return doubling.as_complex(lower), doubling.as_complex(inverse)

    @property
    def fields(self) -> tuple[str, ...]:  # type: ignore[override]
        """What a selection takes along: the factors only if they are at hand."""
        factors = ("lower", "inverse") if "_factors" in vars(self) else ()
        return "matrices", "summary", *factors

    def __len__(self) -> int:
        return len(self.matrices)

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrices, (self.matrices,)  # Factors are rebuilt, never stored.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrices, dtype=dtype, copy=copy)

    def _with(self, fields: dict[str, Any]) -> Self:
        other = object.__new__(type(self))
        other.matrices, other.summary, *factors = map(np.ascontiguousarray, fields.values())
        if factors:
            other._factors = factors[0], factors[1]
        return other

    @property
    def size(self) -> int:
        return self.matrices.shape[1]

    @property
    def log_scales(self) -> Array:
        """Logarithm of the geometric mean of each matrix's eigenvalues."""
        return self.summary[:, 0] / self.size

    @functools.cached_property
    def precisions(self) -> Array:
        """The inverse of each matrix."""
        return lapack.adjoint(self.inverse) @ self.inverse

    @functools.cached_property
    def log_eigh(self) -> tuple[Array, Array]:
        """Each matrix's own log-eigenvalues and eigenvectors."""
        identity = np.eye(self.size)[None]
        return eigen.whitened_log_eigh(
            self.lower, np.arange(len(self)), identity, np.zeros(1, np.intp)
        )

    def content(self, index: int) -> list[Array]:
        return [self.matrices[index]]

    def spectra(self, other: Self, pairs: Pairs) -> tuple[Array, Array]:
        return pairs.backend.spectra(self, other, pairs)

    @np.errstate(all="ignore")
    def refined_spectra(self, other: Self, pairs: Pairs, logs: Array) -> tuple[Array, Array] | None:
        """Take the small eigenvalues from the reversed pair, where they are the large ones."""
        if pairs.backend is lapack or np.ptp(logs, axis=0).max() < 5:
            return None
        reverse = Pairs(other, self, pairs.columns, pairs.rows, False, pairs.backend)
        upper, lower = np.sort(logs, axis=0), np.sort(-reverse.spectra[0], axis=0)
        merged = np.where(upper > (upper[-1] + lower[0]) / 2, upper, lower)
        # The middle is now the least accurate part, by the root of the spread.
        condition = self.summary[pairs.rows, 1] + other.summary[pairs.columns, 1]
        noise = formulas.spectrum_noise(np.exp(lower[0] / 2), np.exp(upper[-1] / 2), condition)
        in_range = (lower[0] > -69) & (upper[-1] < 69) & ~np.isnan(upper + lower).any(axis=0)
        return np.ascontiguousarray(merged), np.where(in_range, noise, np.inf)

    def careful_spectra(self, other: Self, pairs: Pairs) -> Array:
        return lapack.careful_spectra(self, other, pairs)

    def seconds_per_pair(self, point: tuple[float, float] | None = None) -> float:
        is_direct = point is not None and direct_point(*point, formulas.PLAIN)
        return super().seconds_per_pair() / (7 if is_direct else 1)

    def alpha_beta(self, pairs: Pairs, alpha: float, beta: float, mode: int) -> Array:
        point = direct_point(alpha, beta, mode)
        # On a few small pairs, the spectra are found before NumPy could set up the traces.
        if point is None or (
            not alpha * beta and pairs.backend is not lapack and len(pairs) * self.size**2 < 500
        ):
            return super().alpha_beta(pairs, alpha, beta, mode)
        route = pairs.backend.by_determinants if alpha * beta else _by_traces
        values = average_of_directions(functools.partial(route, self, pairs.Y, pairs), *point, mode)
        return pairs.fill_gaps(
            values, lambda rest: Samples.alpha_beta(self, rest, alpha, beta, mode)
        )


@functools.lru_cache(maxsize=256)
def direct_point(alpha: float, beta: float, mode: int) -> tuple[float, float] | None:
    """Return the same divergence's point on alpha + beta = 1, if it needs no spectrum."""
    smaller = min(abs(alpha), abs(beta))  # Near an axis the determinants would cancel.
    on_the_line = abs(abs(alpha + beta) - 1) <= formulas.EPSILON
    if not on_the_line or alpha * beta < 0 or 0 < smaller <= 1e-3 or mode == formulas.JENSEN:
        return None
    return (alpha, beta) if alpha + beta > 0 else (-beta, -alpha)  # By eqs. (34) and (35).


@np.errstate(all="ignore")
def _by_traces(P: Matrices, Q: Matrices, pairs: Pairs, alpha: float, beta: float) -> Array:
    """Return Stein's loss (0, 1) or its reverse (1, 0), or NaN where it cannot be trusted."""
    left, right = (P.precisions, Q.matrices) if alpha else (P.matrices, Q.precisions)
    left = left[pairs.rows].reshape(len(pairs.rows), -1)
    right = right[pairs.columns].reshape(len(pairs.columns), -1).conj()
    p, q = P.summary[pairs.rows].T, Q.summary[pairs.columns].T
    if pairs.is_grid:
        trace, p = (left @ right.T).real, p[:, :, None]
    else:
        trace = np.einsum("ij,ij->i", left, right).real
    logdets = (q[0], p[0]) if alpha else (p[0], q[0])
    return formulas.stein_from_trace(trace, *logdets, p[1] + q[1], P.size).ravel()
