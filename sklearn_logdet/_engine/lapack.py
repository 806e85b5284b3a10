"""The engine's primitives on NumPy and LAPACK, and the careful route.

`.simd` offers the same functions on compiled lanes.
"""

import contextlib
from typing import TYPE_CHECKING

import numpy as np
import scipy.linalg.lapack

from . import formulas

if TYPE_CHECKING:
    from .matrices import Matrices
    from .samples import Pairs

Array = np.ndarray
Factors = tuple[Array, Array] | None  # Cholesky factors and their inverses.
_quietly = np.errstate(all="ignore")


def adjoint(stack: Array) -> Array:
    """Return the conjugate transpose of each matrix."""
    return stack.conj().swapaxes(-1, -2)


def _on_triangles(routine: str, stack: Array) -> Array:
    """Apply potrf or trtri in place, with NaN where it fails. LAPACK sees each transpose as is."""
    apply = getattr(scipy.linalg.lapack, ("z" if stack.dtype.kind == "c" else "d") + routine)
    overwrite = {"overwrite_a" if routine == "potrf" else "overwrite_c": True}
    for matrix in stack:
        if apply(matrix.T, **overwrite)[1]:
            matrix[:] = np.nan
    return stack


def _is_many_small(stack: Array) -> bool:
    """Return whether NumPy's loop, which copies each matrix twice, beats a loop in Python."""
    return len(stack) > 4 and stack.shape[1] < 12


def cholesky(stack: Array) -> Array:
    """Return the Cholesky factors, with NaN for matrices that have none."""
    if _is_many_small(stack):
        with contextlib.suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(stack)
    return _on_triangles("potrf", stack.copy())


def log_determinants(lower: Array) -> Array:
    """Return the log-determinant of each matrix, given its Cholesky factor."""
    return np.log(lower.diagonal(0, 1, 2).real) @ np.full(lower.shape[1], 2.0)


def cholesky_of_product(root: Array) -> Array:
    """Return the Cholesky factor of ``root @ root^H``."""
    return cholesky((root @ adjoint(root))[None])[0]


def invert(lower: Array) -> Array:
    """Return the inverse of each lower triangle."""
    count, n, _ = lower.shape
    if not (_is_many_small(lower) and count > 8 * n):
        return _on_triangles("trtri", lower.copy())
    # Substitution with the samples on the last axis, where NumPy's loops are long.
    entries, inverse = lower.transpose(1, 2, 0).copy(), np.zeros((n, n, count), lower.dtype)
    for j in reversed(range(n)):
        inverse[j, j] = reciprocal = 1 / entries[j, j]
        later = slice(j + 1, n)
        inverse[later, j] = -reciprocal * (inverse[later, later] * entries[later, j]).sum(axis=1)
    return inverse.transpose(2, 0, 1).copy()


@_quietly
def factor(
    stack: Array, limits: tuple[float, float], keeps_factors: bool
) -> tuple[Factors, Array, bool]:
    """Symmetrise matrices in place; return their factors, a summary, and if all are clearly valid.

    The summary has three columns: the log-determinant; the trace of the inverse correlation
    matrix, which estimates the condition; and the largest relative asymmetry. `limits` bounds the
    last two. Without `keeps_factors`, a backend may leave the factors out.
    """
    summary, variances = np.zeros((len(stack), 3)), stack.diagonal(0, 1, 2).real
    if ((mirrored := adjoint(stack)) != stack).any():
        gap, scales = mirrored - stack, variances[:, None, :] ** -0.5
        summary[:, 2] = ((np.abs(gap) * scales).max(axis=2) * scales[:, 0]).max(axis=1)
        stack += 0.5 * gap
    lower = cholesky(stack)
    inverse = invert(lower)
    parts = inverse.view(float)  # Real and imaginary ones, side by side.
    squares = np.einsum("kij,kij->kj", parts, parts)
    summary[:, 0] = log_determinants(lower)
    summary[:, 1] = np.vecdot(squares, variances.repeat(stack.itemsize // 8, axis=1))
    valid = formulas.is_clearly_valid(summary[:, 1], summary[:, 2], *limits)
    return (lower, inverse), summary, np.count_nonzero(valid) == len(stack)


@_quietly
def log_eigenvalues(stack: Array, condition: Array | float = 0.0) -> tuple[Array, Array]:
    """Return the log-eigenvalues of each matrix as a column, and their noise."""
    stack[~np.isfinite(np.einsum("kii->k", stack))] = 0  # Overflow: infinite noise.
    eigenvalues = np.linalg.eigvalsh(stack).T
    return np.log(eigenvalues), formulas.spectrum_noise(eigenvalues[0], eigenvalues[-1], condition)


@_quietly
def spectra(P: "Matrices", Q: "Matrices", pairs: "Pairs") -> tuple[Array, Array]:
    """Return the log-eigenvalues of ``P @ inv(Q)``, one pair a column, and their noise."""
    rows, columns = pairs.listed()
    ratio = Q.inverse.take(columns, axis=0) @ P.lower.take(rows, axis=0)
    # On a transposed view NumPy calls syrk, which is slow for small matrices.
    squares = ratio @ (adjoint(ratio).copy() if _is_many_small(ratio) else adjoint(ratio))
    return log_eigenvalues(squares, P.summary[rows, 1] + Q.summary[columns, 1])


@_quietly
def by_determinants(
    P: "Matrices", Q: "Matrices", pairs: "Pairs", alpha: float, beta: float
) -> Array:
    """Return the divergence for alpha + beta = 1, or NaN where it cannot be trusted."""
    rows, columns = pairs.listed()
    mix = alpha * P.matrices.take(rows, axis=0) + beta * Q.matrices.take(columns, axis=0)
    of_mix = log_determinants(cholesky(mix))
    p, q = P.summary.take(rows, axis=0).T, Q.summary.take(columns, axis=0).T
    return formulas.ab_from_determinants(of_mix, p[0], q[0], p[1] + q[1], alpha, beta)


@_quietly
def sum_ab_terms(logs: Array, noise: Array | None, alpha: float, beta: float, mode: int) -> Array:
    """Return the divergence of each column of `logs`, or NaN where `noise` matters."""
    series = formulas.series_coefficients(alpha, beta)
    total = formulas.symmetrized_term(logs, alpha, beta, mode, series).sum(axis=0)
    return total if noise is None else formulas.ab_if_trusted(total, noise, alpha, beta)


@_quietly
def gamma_divergences(logs: Array, sign: float, upper: float, lower: float) -> Array:
    """Return eq. (94) for each column of ``sign * logs``, in which NaN marks a dropped entry."""
    return formulas.gamma_divergence(logs, len(logs), sign, upper, lower)


@_quietly
def shrink_logs(
    logs: Array, sign: float, log_threshold: float, power: float, dropped: float
) -> Array:
    """Apply eq. (107) to ``sign * logs``."""
    return formulas.shrunk_log(sign * logs, log_threshold, power, dropped)


@_quietly
def last_pivots(left: Array, right: Array, pairs: "Pairs") -> Array:
    """Return the Schur complement of the last entry of each sum; only lower triangles are read.

    `left` has one matrix for each of the tile's rows, and `right` one for each column.
    """
    sums = (left[:, None] + right if pairs.is_grid else left + right).reshape(-1, *left.shape[1:])
    whitened = invert(cholesky(sums[:, :-1, :-1])) @ sums[:, -1, :-1, None]
    return sums[:, -1, -1] - np.sum(whitened**2, axis=(1, 2))


def decompose(left: Array, rows: Array, right: Array, columns: Array) -> tuple[Array, Array]:
    """Return the eigenvalues, and conjugated eigenvectors in rows, of (B A) (B A)^H.

    A is ``left[rows]`` and B is ``right[columns]``. Without columns, A itself is decomposed.
    """
    stack = left[rows]
    if len(columns):
        stack = right[columns] @ stack
        stack = stack @ adjoint(stack)
    values, vectors = np.linalg.eigh(stack)
    return values, np.ascontiguousarray(adjoint(vectors))


@_quietly
def moments(signals: Array, centres: bool) -> tuple[Array, Array]:
    """Return each signal's mean, or zeros unless `centres`, and its second moments about that."""
    count, n, n_times = signals.shape
    means = np.zeros((count, n), signals.dtype)
    if centres:
        means = signals @ np.full(n_times, 1 / n_times)
        signals = signals - means[:, :, None]
    products = signals @ adjoint(signals)
    products *= 1 / n_times
    return means, products


def careful_spectra(P: "Matrices", Q: "Matrices", pairs: "Pairs") -> Array:
    """Return log-spectra as accurately as float64 allows, for the pairs that need it."""
    rows, columns = pairs.listed()
    difference = P.matrices[rows] - Q.matrices[columns]
    logs = np.zeros(difference.shape[:2])
    todo = difference.any(axis=(1, 2))  # Equal matrices are done: exactly 0.

    gap_in_scale = np.abs(P.summary[rows, 0] - Q.summary[columns, 0]) / P.size
    maybe_close = np.flatnonzero(todo & (gap_in_scale < formulas.CLOSE))
    if maybe_close.size:
        inverse = Q.inverse[columns[maybe_close]]
        excess = np.linalg.eigvalsh(inverse @ difference[maybe_close] @ adjoint(inverse))
        close = (excess[:, 0] > np.expm1(-formulas.CLOSE)) & (
            excess[:, -1] < np.expm1(formulas.CLOSE)
        )
        logs[maybe_close[close]] = np.log1p(excess[close])
        todo[maybe_close[close]] = False
    if todo.any():
        ratio = Q.inverse[columns[todo]] @ P.lower[rows[todo]]
        singular = np.linalg.svd(ratio, compute_uv=False)
        logs[todo] = 2 * np.log(np.maximum(singular, np.finfo(float).tiny))
    return logs.T
