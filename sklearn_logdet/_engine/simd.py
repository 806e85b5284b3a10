"""The engine's primitives on compiled lanes, with the signatures of `.lapack`.

Importing this module compiles the kernels, or loads them from the disk cache.
"""

import functools
from typing import TYPE_CHECKING

import numpy as np

from . import formulas, lapack
from .backends import LARGEST_SIZE
from .doubling import as_real
from .kernels import comparing, factoring, reducing
from .kernels.compiler import WIDTH
from .kernels.lanes import QUAD_WIDTH
from .kernels.memory import lanes_for, workspace_for, workspace_shape
from .lapack import Factors

if TYPE_CHECKING:
    from .matrices import Matrices
    from .samples import Pairs

Array = np.ndarray
Limits = tuple[float, float]
Side = tuple[Array, Array, Array]  # Matrices, their summary, and the indices to compare.
_LARGEST_COMPLEX = LARGEST_SIZE // 2
_NO_NOISE, _NO_SUMMARY, _NO_FACTORS = np.empty(0), np.empty((0, 3)), np.empty((0, 0, 0))


def factor(stack: Array, limits: Limits, keeps_factors: bool) -> tuple[Factors, Array, bool]:
    """See `.lapack.factor`; the matrices are real."""
    count, n, _ = stack.shape
    factors = (np.zeros(stack.shape), np.zeros(stack.shape)) if keeps_factors else None
    lower, inverse = factors or (_NO_FACTORS, _NO_FACTORS)
    summary, work = (
        np.empty((count, 3)),
        np.zeros(workspace_for(factoring.workspace_size, n, count)),
    )
    all_valid, step = True, WIDTH * (1 + 2**19 // (n * n))
    for start in range(0, count, step):  # In steps, for Ctrl-C.
        indices = np.arange(start, min(start + step, count))
        all_valid &= factoring.factor_stack(
            stack, indices, *limits, work, stack, lower, inverse, summary
        )
    return factors, summary, all_valid


@functools.lru_cache(maxsize=256)
def _comparing_plan(n: int, n_columns: int, is_grid: bool) -> tuple[int, tuple[int, ...]]:
    """Return how many blocks of columns stay packed, and the shape of the workspace."""
    lanes = lanes_for(n, n_columns)
    height = QUAD_WIDTH // lanes
    n_blocks = min(comparing.blocks_per_group(n, height), -(-n_columns // lanes)) if is_grid else 1
    return n_blocks, workspace_shape(comparing.workspace_size(n, height, n_blocks), lanes)


def _compare(
    job: int,
    left: Side,
    right: Side,
    is_grid: bool,
    alpha: float = 0.0,
    beta: float = 0.0,
    limits: Limits = (0.0, 0.0),
) -> Array:
    n, n_columns = right[0].shape[1], len(right[2])
    n_pairs = n_columns * len(left[2]) if is_grid else n_columns
    n_blocks, shape = _comparing_plan(n, n_columns, is_grid)
    out = np.empty((n + 1 if job <= comparing.OWN_SPECTRUM else 1, n_pairs))
    comparing.compare(
        job, *left, *right, is_grid, alpha, beta, *limits, n_blocks, np.zeros(shape), out
    )
    return out


def unchecked_spectra(P: Array, Q: Array, limits: Limits) -> tuple[Array, Array]:
    """Check, factor and compare each real P[k] with Q[k], as `spectra` does, and keep nothing.

    Unless both are clearly within the `limits`, the noise is infinite.
    """
    each = np.arange(len(P))
    left, right = (P, _NO_SUMMARY, each), (Q, _NO_SUMMARY, each)
    out = _compare(comparing.SPECTRUM, left, right, False, 0.0, 0.0, limits)
    return out[:-1], out[-1]


def unchecked_directly(P: Array, Q: Array, limits: Limits, alpha: float, beta: float) -> Array:
    """Like `unchecked_spectra`, but return the divergence for alpha + beta = 1, or NaN."""
    each, job = np.arange(len(P)), comparing.DIVERGENCE if alpha * beta else comparing.STEIN_LOSS
    left, right = (P, _NO_SUMMARY, each), (Q, _NO_SUMMARY, each)
    if not beta:
        left, right = right, left
    return _compare(job, left, right, False, alpha, beta, limits)[0]


def log_eigenvalues(stack: Array) -> tuple[Array, Array]:
    """See `.lapack.log_eigenvalues`."""
    side = stack, np.zeros((len(stack), 2)), np.arange(len(stack))
    out = _compare(comparing.OWN_SPECTRUM, side, side, False)
    return out[:-1], out[-1]


def _side(X: "Matrices", field: str, indices: Array, is_complex: bool) -> Side:
    """Return the matrices or one of their factors, as real ones of twice the size if need be."""
    if not is_complex:
        return getattr(X, field), X.summary, indices
    if X.doubled is not None:
        return _side(X.doubled, field, indices, False)
    stack = as_real(getattr(X, field).take(indices, axis=0))
    return stack, 2 * X.summary.take(indices, axis=0), np.arange(len(indices))


def spectra(P: "Matrices", Q: "Matrices", pairs: "Pairs") -> tuple[Array, Array]:
    """See `.lapack.spectra`."""
    if (is_complex := P.is_complex or Q.is_complex) and P.size > _LARGEST_COMPLEX:
        return lapack.spectra(P, Q, pairs)
    left = _side(P, "lower", pairs.rows, is_complex)
    right = _side(Q, "inverse", pairs.columns, is_complex)
    out = _compare(comparing.SPECTRUM, left, right, pairs.is_grid)
    return np.sort(out[:-1], axis=0)[::2] if is_complex else out[:-1], out[-1]


def by_determinants(
    P: "Matrices", Q: "Matrices", pairs: "Pairs", alpha: float, beta: float
) -> Array:
    """See `.lapack.by_determinants`."""
    if (is_complex := P.is_complex or Q.is_complex) and P.size > _LARGEST_COMPLEX:
        return lapack.by_determinants(P, Q, pairs, alpha, beta)
    left = _side(P, "matrices", pairs.rows, is_complex)
    right = _side(Q, "matrices", pairs.columns, is_complex)
    values = _compare(comparing.DIVERGENCE, left, right, pairs.is_grid, alpha, beta)[0]
    return 0.5 * values if is_complex else values


def sum_ab_terms(logs: Array, noise: Array | None, alpha: float, beta: float, mode: int) -> Array:
    """See `.lapack.sum_ab_terms`."""
    out = np.empty(logs.shape[1])
    noise = _NO_NOISE if noise is None else noise
    series = formulas.series_coefficients(alpha, beta)
    reducing.sum_ab_terms(np.ascontiguousarray(logs), noise, alpha, beta, mode, series, out)
    return out


def gamma_divergences(logs: Array, sign: float, upper: float, lower: float) -> Array:
    """See `.lapack.gamma_divergences`."""
    from .kernels import other_reductions

    out = np.empty(logs.shape[1])
    work = np.zeros(workspace_shape(4 * len(logs), WIDTH))
    other_reductions.gamma_divergences(np.ascontiguousarray(logs), sign, upper, lower, work, out)
    return out


def shrink_logs(
    logs: Array, sign: float, log_threshold: float, power: float, dropped: float
) -> Array:
    """See `.lapack.shrink_logs`."""
    from .kernels import other_reductions

    out = np.empty(logs.shape)
    other_reductions.shrink_logs(
        np.ascontiguousarray(logs), sign, log_threshold, power, dropped, out
    )
    return out


def last_pivots(left: Array, right: Array, pairs: "Pairs") -> Array:
    """See `.lapack.last_pivots`."""
    sides = [(stack, np.zeros((len(stack), 2)), np.arange(len(stack))) for stack in (left, right)]
    return _compare(comparing.LAST_PIVOT, sides[0], sides[1], pairs.is_grid, 1.0, 1.0)[0]
