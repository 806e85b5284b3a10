"""The engine's primitives on compiled lanes, with the signatures of `.lapack`.

Importing this module compiles the kernels, or loads them from the disk cache.
"""

from typing import TYPE_CHECKING

import numpy as np

from . import formulas, lapack
from .backends import is_too_few
from .kernels import comparing, factoring, reducing
from .kernels.compiler import WIDTH
from .kernels.memory import workspace

if TYPE_CHECKING:
    from .matrices import Matrices
    from .samples import Pairs

Array = np.ndarray
Side = tuple[Array, Array, Array]  # Matrices, their summary, and the indices to compare.
_NO_NOISE = np.empty(0)


def _as_real(stack: Array) -> Array:
    """Write each complex entry as a 2 x 2 block: triangles stay so, and eigenvalues double."""
    count, n, _ = stack.shape
    blocks = np.empty((count, n, 2, n, 2))
    blocks[:, :, 0, :, 0] = blocks[:, :, 1, :, 1] = stack.real
    blocks[:, :, 1, :, 0] = stack.imag
    blocks[:, :, 0, :, 1] = -stack.imag
    return blocks.reshape(count, 2 * n, 2 * n)


def factor(stack: Array) -> tuple[Array, Array, Array, Array]:
    """See `.lapack.factor`."""
    count, n, _ = stack.shape
    # Rounding would break the 2 x 2 blocks in the real factors of complex matrices.
    if stack.dtype.kind == "c" or is_too_few(n, count):
        return lapack.factor(stack)
    outputs = (
        np.empty(stack.shape),
        np.zeros(stack.shape),
        np.zeros(stack.shape),
        np.empty((count, 3)),
    )
    work, step = workspace(factoring.workspace_size(n)), WIDTH * (1 + 2**19 // n**2)
    for start in range(0, count, step):  # In steps, for Ctrl-C.
        factoring.factor_stack(stack, np.arange(start, min(start + step, count)), work, *outputs)
    return outputs


def _compare(
    job: int, left: Side, right: Side, is_grid: bool, alpha: float = 0.0, beta: float = 0.0
) -> Array:
    if left[0].dtype.kind == "c" or right[0].dtype.kind == "c":
        left, right = (
            (_as_real(stack[indices]), 2 * summary[indices], np.arange(len(indices)))
            for stack, summary, indices in (left, right)
        )
        out = _compare(job, left, right, is_grid, alpha, beta)
        return 0.5 * out if len(out) == 1 else np.vstack([np.sort(out[:-1], axis=0)[::2], out[-1]])
    n, n_columns = right[0].shape[1], len(right[2])
    n_pairs = n_columns * len(left[2]) if is_grid else n_columns
    n_blocks = comparing.blocks_per_group(n) if is_grid and n_columns > WIDTH else 1
    out = np.empty((n + 1 if job < comparing.DIVERGENCE else 1, n_pairs))
    work = workspace(comparing.workspace_size(n, n_blocks))
    comparing.compare(job, *left, *right, is_grid, alpha, beta, n_blocks, work, out)
    return out


def log_eigenvalues(stack: Array) -> tuple[Array, Array]:
    """See `.lapack.log_eigenvalues`."""
    side = stack, np.zeros((len(stack), 2)), np.arange(len(stack))
    out = _compare(comparing.OWN_SPECTRUM, side, side, False)
    return out[:-1], out[-1]


def spectra(P: "Matrices", Q: "Matrices", pairs: "Pairs") -> tuple[Array, Array]:
    """See `.lapack.spectra`."""
    if is_too_few(P.size, len(pairs)):
        return lapack.spectra(P, Q, pairs)
    left, right = (P.lower, P.summary, pairs.rows), (Q.inverse, Q.summary, pairs.columns)
    out = _compare(comparing.SPECTRUM, left, right, pairs.is_grid)
    return out[:-1], out[-1]


def by_determinants(
    P: "Matrices", Q: "Matrices", pairs: "Pairs", alpha: float, beta: float
) -> Array:
    """See `.lapack.by_determinants`."""
    if is_too_few(P.size, len(pairs)):
        return lapack.by_determinants(P, Q, pairs, alpha, beta)
    left, right = (P.matrices, P.summary, pairs.rows), (Q.matrices, Q.summary, pairs.columns)
    return _compare(comparing.DIVERGENCE, left, right, pairs.is_grid, alpha, beta)[0]


def sum_ab_terms(logs: Array, noise: Array | None, alpha: float, beta: float, mode: int) -> Array:
    """See `.lapack.sum_ab_terms`."""
    out = np.empty(logs.shape[1])
    noise = _NO_NOISE if noise is None else noise
    series = formulas.series_coefficients(alpha, beta)
    reducing.sum_ab_terms(np.ascontiguousarray(logs), noise, alpha, beta, mode, series, out)
    return out


def gamma_divergences(logs: Array, sign: float, upper: float, lower: float) -> Array:
    """See `.lapack.gamma_divergences`."""
    out = np.empty(logs.shape[1])
    reducing.gamma_divergences(
        np.ascontiguousarray(logs), sign, upper, lower, workspace(4 * len(logs)), out
    )
    return out


def shrink_logs(
    logs: Array, sign: float, log_threshold: float, power: float, dropped: float
) -> Array:
    """See `.lapack.shrink_logs`."""
    out = np.empty(logs.shape)
    reducing.shrink_logs(np.ascontiguousarray(logs), sign, log_threshold, power, dropped, out)
    return out


def last_pivots(left: Array, right: Array, pairs: "Pairs") -> Array:
    """See `.lapack.last_pivots`."""
    sides = [(stack, np.zeros((len(stack), 2)), np.arange(len(stack))) for stack in (left, right)]
    return _compare(comparing.LAST_PIVOT, sides[0], sides[1], pairs.is_grid, 1.0, 1.0)[0]
