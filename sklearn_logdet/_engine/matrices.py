"""Positive definite matrices: validated, factored once, and compared by the cheapest route."""

import functools
from typing import Any, Self

import numpy as np

from .. import _validation as validation
from . import backends, eigen, formulas, lapack
from .samples import Array, Pairs, Samples, average_of_directions


class Matrices(Samples):
    """A private copy of a stack of positive definite matrices, with their factors."""

    kind = "matrices"
    fields = ("matrices", "lower", "inverse", "summary")

    def __init__(self, stack: Array) -> None:
        backend = backends.COMPARING.choose(stack.shape[1], len(stack))
        self.matrices, self.lower, self.inverse, self.summary = backend.factor(stack)

    @classmethod
    def checked(cls, stack: Array, name: str, shape: tuple[int, ...] | None = None) -> Self:
        """Factor a numeric stack; `shape` is that of its leading axes as the user knows them."""
        precision = validation.precision_of(stack)
        stack = np.ascontiguousarray(stack, dtype=validation.working_dtype(stack))
        self = cls(stack)
        shape = stack.shape[:1] if shape is None else shape
        validation.check_definite(stack, self.summary, precision, name, shape)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrices, (self.matrices,)  # Factors are rebuilt, never stored.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrices, dtype=dtype, copy=copy)

    def _with(self, fields: dict[str, Any]) -> Self:
        other = object.__new__(type(self))
        vars(other).update({name: np.ascontiguousarray(part) for name, part in fields.items()})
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
        is_direct = point is not None and _needs_no_spectrum(*point)
        return super().seconds_per_pair() / (7 if is_direct else 1)

    def alpha_beta(self, pairs: Pairs, alpha: float, beta: float, mode: int) -> Array:
        by_spectrum = functools.partial(Samples.alpha_beta, self, alpha=alpha, beta=beta, mode=mode)
        if mode == formulas.JENSEN or not _needs_no_spectrum(alpha, beta):
            return by_spectrum(pairs)
        if not alpha * beta and pairs.backend is not lapack and len(pairs) * self.size**2 < 500:
            return by_spectrum(pairs)  # It is over before NumPy could set up the traces.
        if alpha + beta < 0:
            alpha, beta = -beta, -alpha  # The same divergence, by eqs. (34) and (35).
        route = pairs.backend.by_determinants if alpha * beta else _by_traces
        values = average_of_directions(
            functools.partial(route, self, pairs.Y, pairs), alpha, beta, mode
        )
        return pairs.fill_gaps(values, by_spectrum)


def _needs_no_spectrum(alpha: float, beta: float) -> bool:
    smaller = min(abs(alpha), abs(beta))  # Near an axis the determinants would cancel.
    on_the_line = abs(abs(alpha + beta) - 1) <= formulas.EPSILON
    return on_the_line and alpha * beta >= 0 and (smaller == 0 or smaller > 1e-3)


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
    loss = trace - P.size + (alpha - beta) * (p[0] - q[0])
    noise = (p[1] + q[1]) * (1 + trace / P.size) + (np.abs(p[0]) + np.abs(q[0]))
    return np.where(noise * (formulas.EPSILON / formulas.TOLERANCE) < loss, loss, np.nan).ravel()
