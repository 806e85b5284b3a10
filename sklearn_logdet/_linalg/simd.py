"""The `Backend` on compiled lanes. Complex matrices run as real ones of twice the size.

Importing this module compiles the kernels, or loads them from the disk cache.
"""

import functools

import numpy as np

from .._utils.types import Array
from . import costs, formulas, lapack
from .doubling import as_complex, as_real
from .kernels import comparing, factoring, reducing
from .kernels.compiler import WIDTH
from .kernels.lanes import QUAD_WIDTH
from .kernels.memory import lanes_for, workspace_for, workspace_shape
from .protocols import ASYMMETRY, Factors, Limits, Side

_LARGEST_COMPLEX = costs.LARGEST_SIZE // 2
_HALVES = np.array([0.5, 0.5, 1.0])  # Doubling doubles the first two columns of a summary.
_NO_ERRORS, _NO_SUMMARY, _NO_FACTORS = np.empty(0), np.empty((0, 3)), np.empty((0, 0, 0))


def pairs_per_tile(n: int, n_pairs: int, seconds: float) -> int:
    """See `Backend.pairs_per_tile`."""
    # Long enough to hide Python, short enough for Ctrl-C, and several for the threads.
    tile_seconds = min(max(n_pairs * seconds / 16, 0.001), 0.01)
    return min(max(int(tile_seconds / seconds), 32 if seconds < 0.005 else 4), 2**16)


def _factor_complex(
    stack: Array, limits: Limits, keeps_factors: bool
) -> tuple[Factors, Array, bool]:
    if stack.shape[1] > costs.LARGEST_FACTORED_DOUBLED:
        return lapack.factor(stack, limits, keeps_factors)
    factors, summary, all_valid = factor(doubled := as_real(stack), limits, keeps_factors)
    if np.count_nonzero(summary[:, ASYMMETRY]):
        stack[:] = doubled.view(complex)[:, ::2].conj()
    return (
        factors and (as_complex(factors[0]), as_complex(factors[1])),
        summary * _HALVES,
        all_valid,
    )


def factor(stack: Array, limits: Limits, keeps_factors: bool) -> tuple[Factors, Array, bool]:
    """See `Backend.factor`."""
    if stack.dtype.kind == "c":
        return _factor_complex(stack, limits, keeps_factors)
    count, n, _ = stack.shape
    factors = (np.zeros(stack.shape), np.zeros(stack.shape)) if keeps_factors else None
    lower, inverse = factors or (_NO_FACTORS, _NO_FACTORS)
    summary = np.empty((count, 3))
    work = np.zeros(workspace_for(factoring.workspace_size, n, count))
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
    n, n_columns = right.stack.shape[1], len(right.indices)
    n_pairs = n_columns * len(left.indices) if is_grid else n_columns
    n_blocks, shape = _comparing_plan(n, n_columns, is_grid)
    out = np.empty((n + 1 if job <= comparing.OWN_SPECTRUM else 1, n_pairs))
    comparing.compare(
        job, *left, *right, is_grid, alpha, beta, *limits, n_blocks, np.zeros(shape), out
    )
    return out


def in_one_pass(P: Array, Q: Array, limits: Limits, alpha: float, beta: float, mode: int) -> Array:
    """See `Backend.in_one_pass`."""
    if P.dtype.kind == "c":
        if P.shape[1] > _LARGEST_COMPLEX:
            return lapack.in_one_pass(P, Q, limits, alpha, beta, mode)
        return 0.5 * in_one_pass(as_real(P), as_real(Q), limits, alpha, beta, mode)
    each = np.arange(len(P))
    left, right = (Side(np.ascontiguousarray(X, float), _NO_SUMMARY, each) for X in (P, Q))
    if (point := formulas.direct_point(alpha, beta, mode)) is None:
        out = _compare(comparing.SPECTRUM, left, right, False, limits=limits)
        return sum_ab_terms(out[:-1], out[-1], alpha, beta, mode)

    def directed(a: float, b: float) -> Array:
        job = comparing.DIVERGENCE if a * b else comparing.STEIN_LOSS
        first, second = (left, right) if b else (right, left)
        return _compare(job, first, second, False, a, b, limits)[0]

    return formulas.average_of_directions(directed, *point, mode)


def log_eigenvalues(stack: Array) -> tuple[Array, Array]:
    """See `Backend.log_eigenvalues`."""
    side = Side(stack, np.zeros((len(stack), 2)), np.arange(len(stack)))
    out = _compare(comparing.OWN_SPECTRUM, side, side, False)
    return out[:-1], out[-1]


def _is_complex(left: Side, right: Side) -> bool:
    return left.stack.dtype.kind == "c" or right.stack.dtype.kind == "c"


def _doubled(side: Side) -> Side:
    stack, summary, indices = side
    if len(indices) < len(stack):
        stack, summary, indices = stack[indices], summary[indices], np.arange(len(indices))
    return Side(as_real(stack), 2 * summary, indices)


def spectra(left: Side, right: Side, is_grid: bool) -> tuple[Array, Array]:
    """See `Backend.spectra`."""
    if not _is_complex(left, right):
        out = _compare(comparing.SPECTRUM, left, right, is_grid)
        return out[:-1], out[-1]
    if left.stack.shape[1] > _LARGEST_COMPLEX:
        return lapack.spectra(left, right, is_grid)
    logs, error = spectra(_doubled(left), _doubled(right), is_grid)
    return np.sort(logs, axis=0)[::2], error


def by_determinants(left: Side, right: Side, is_grid: bool, alpha: float, beta: float) -> Array:
    """See `Backend.by_determinants`."""
    if not _is_complex(left, right):
        return _compare(comparing.DIVERGENCE, left, right, is_grid, alpha, beta)[0]
    if left.stack.shape[1] > _LARGEST_COMPLEX:
        return lapack.by_determinants(left, right, is_grid, alpha, beta)
    return 0.5 * by_determinants(_doubled(left), _doubled(right), is_grid, alpha, beta)


def sum_ab_terms(logs: Array, error: Array | None, alpha: float, beta: float, mode: int) -> Array:
    """See `Backend.sum_ab_terms`."""
    out = np.empty(logs.shape[1])
    error = _NO_ERRORS if error is None else error
    series = formulas.series_coefficients(alpha, beta)
    reducing.sum_ab_terms(np.ascontiguousarray(logs), error, alpha, beta, mode, series, out)
    return out


def last_pivots(left: Side, right: Side, is_grid: bool) -> Array:
    """See `Backend.last_pivots`."""
    return _compare(comparing.LAST_PIVOT, left, right, is_grid, 1.0, 1.0)[0]
