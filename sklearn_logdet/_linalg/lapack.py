"""Every backend primitive on NumPy and LAPACK. `.protocols` says what they do."""

import contextlib

import numpy as np
import scipy.linalg.lapack

from .._utils.types import Array
from . import costs, formulas
from .protocols import ASYMMETRY, CONDITION, LOG_DETERMINANT, Factors, Limits, Side, listed
from .rational import WIDE
from .vectorizing import as_vectors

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


@_quietly
def outer_products(roots: Array) -> Array:
    """Return ``root @ root^H`` for each root."""
    # On a transposed view NumPy calls syrk, which is slow for small matrices.
    return roots @ (
        adjoint(roots).copy() if len(roots) > 4 and roots.shape[1] < 48 else adjoint(roots)
    )


def cholesky_of_product(root: Array) -> Array:
    """Return the Cholesky factor of ``root @ root^H`` for each root."""
    return cholesky(outer_products(root))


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
    """See `Backend.factor`. The factors are at hand here, so they are always returned."""
    summary, variances = np.zeros((len(stack), 3)), stack.diagonal(0, 1, 2).real
    if ((mirrored := adjoint(stack)) != stack).any():
        gap, scales = mirrored - stack, variances[:, None, :] ** -0.5
        summary[:, ASYMMETRY] = ((np.abs(gap) * scales).max(axis=2) * scales[:, 0]).max(axis=1)
        stack += 0.5 * gap
    lower = cholesky(stack)
    inverse = invert(lower)
    parts = inverse.view(float)  # Real and imaginary ones, side by side.
    squares = np.einsum("kij,kij->kj", parts, parts)
    summary[:, LOG_DETERMINANT] = log_determinants(lower)
    summary[:, CONDITION] = np.vecdot(squares, variances.repeat(stack.itemsize // 8, axis=1))
    valid = formulas.is_clearly_valid(summary[:, CONDITION], summary[:, ASYMMETRY], *limits)
    return (lower, inverse), summary, np.count_nonzero(valid) == len(stack)


@_quietly
def log_eigenvalues(stack: Array, condition: Array | float = 0.0) -> tuple[Array, Array]:
    """Return the log-eigenvalues of each matrix as a column, and their error."""
    stack[~np.isfinite(np.einsum("kii->k", stack))] = 0  # Overflow: infinite error.
    eigenvalues = np.linalg.eigvalsh(stack).T
    return np.log(eigenvalues), formulas.spectrum_error(eigenvalues[0], eigenvalues[-1], condition)


def pairs_per_tile(n: int, n_pairs: int, seconds: float) -> int:
    """See `Backend.pairs_per_tile`."""
    return max(1, int(0.02 * costs.lane_seconds(n) / seconds / costs.lapack_seconds(n)))


def _gathered(left: Side, right: Side, is_grid: bool) -> tuple[Array, Array, Array, Array]:
    """Return the left and the right matrix of each pair, and the columns of their summaries."""
    rows, columns = listed(left.indices, right.indices, is_grid)
    p, q = left.summary.take(rows, axis=0).T, right.summary.take(columns, axis=0).T
    return left.stack.take(rows, axis=0), right.stack.take(columns, axis=0), p, q


@_quietly
def spectra(left: Side, right: Side, is_grid: bool) -> tuple[Array, Array]:
    """See `Backend.spectra`."""
    A, B, p, q = _gathered(left, right, is_grid)
    return log_eigenvalues(outer_products(B @ A), p[CONDITION] + q[CONDITION])


@_quietly
def by_determinants(left: Side, right: Side, is_grid: bool, alpha: float, beta: float) -> Array:
    """See `Backend.by_determinants`."""
    P, Q, p, q = _gathered(left, right, is_grid)
    of_mix, condition = (
        log_determinants(cholesky(alpha * P + beta * Q)),
        p[CONDITION] + q[CONDITION],
    )
    return formulas.ab_from_determinants(
        of_mix, p[LOG_DETERMINANT], q[LOG_DETERMINANT], condition, alpha, beta
    )


def in_one_pass(P: Array, Q: Array, limits: Limits, alpha: float, beta: float, mode: int) -> Array:
    """See `Backend.in_one_pass`. LAPACK has no such route, so it hands every pair over."""
    return np.full(len(P), np.nan)


@_quietly
def sum_ab_terms(logs: Array, error: Array | None, alpha: float, beta: float, mode: int) -> Array:
    """Return the divergence of each column of `logs`, or NaN where `error` matters."""
    series = formulas.series_coefficients(alpha, beta)
    total = formulas.symmetrized_term(logs, alpha, beta, mode, series).sum(axis=0)
    return total if error is None else formulas.ab_if_trusted(total, error, alpha, beta)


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
def last_pivots(left: Side, right: Side, is_grid: bool) -> Array:
    """See `Backend.last_pivots`."""
    sums = np.add(*_gathered(left, right, is_grid)[:2])
    whitened = invert(cholesky(sums[:, :-1, :-1])) @ sums[:, -1, :-1, None]
    return sums[:, -1, -1] - np.sum(whitened**2, axis=(1, 2))


def decompose(left: Array, rows: Array, right: Array, columns: Array) -> tuple[Array, Array]:
    """Return the eigenvalues, and conjugated eigenvectors in rows, of (B A) (B A)^H.

    A is ``left[rows]`` and B is ``right[columns]``. Without columns, A itself is decomposed.
    """
    stack = left[rows]
    if len(columns):
        stack = outer_products(right[columns] @ stack)
    values, vectors = np.linalg.eigh(stack)
    return values, np.ascontiguousarray(adjoint(vectors))


@_quietly
def sum_of_inverses(stack: Array, share: float, shifts: Array, weights: Array) -> Array:
    """Return for each block the weighted sum of the inverses of ``share * P + shift``.

    The matrices P come block after block. Weights have a row for each block, or one for all.
    """
    n_blocks, n, _ = shifts.shape
    mixed = share * stack.reshape(n_blocks, -1, n, n) + shifts[:, None]
    roots = invert(cholesky(mixed.reshape(-1, n, n))).reshape(mixed.shape)
    tall = (roots * np.sqrt(weights)[:, :, None, None]).reshape(n_blocks, -1, n)
    return adjoint(tall) @ tall


def compose(values: Array, vectors: Array) -> Array:
    """Return the matrices that have these eigenvalues and eigenvectors."""
    return adjoint(vectors) @ (values[..., None] * vectors)


@_quietly
def logarithms(left: Array, rows: Array, right: Array, columns: Array) -> Array:
    """Return the logarithms of the matrices of `decompose`, as vectors.

    A vector starts with NaN if the eigenvalues are so widely spread that the small ones would not
    keep ten digits.
    """
    values, vectors = decompose(left, rows, right, columns)
    low, high = values[:, :1], values[:, -1:]
    is_within = (low > WIDE.least * high) & (high > 1e-100) & (high < 1e100)
    return as_vectors(compose(np.log(np.where(is_within, values, np.nan)), vectors))


@_quietly
def moments(signals: Array, centres: bool) -> tuple[Array, Array]:
    """Return each signal's mean, or zeros unless `centres`, and its second moments about that."""
    signals = np.ascontiguousarray(signals)  # NumPy rounds products of other layouts differently.
    count, n, n_times = signals.shape
    means = np.zeros((count, n), signals.dtype)
    if centres:
        means = signals @ np.full(n_times, 1 / n_times)
        signals = signals - means[:, :, None]
    products = signals @ adjoint(signals)
    products *= 1 / n_times
    return means, products
