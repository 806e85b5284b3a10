"""The kernel that walks over pairs of matrices."""

from typing import Any

import numpy as np
from numba import types

from ..formulas import ab_from_determinants, is_clearly_valid, spectrum_error, stein_from_trace
from .arrays import gather, lane_indices, write_run
from .compiler import WORKSPACE, helper, kernel, reads, writes
from .elementary import LOG2
from .factoring import factor
from .lanes import QUAD_WIDTH
from .layout import mirror_diagonal_blocks, pack, padded, triangle_size
from .memory import Buffer, as_buffer, as_integers, by_quads, cell_of, height_of, lanes_of
from .triangular import eliminate, multiply, square, sum_of_squares
from .tridiagonal import find_eigenvalues, tridiagonalize, tridiagonalize_3x3

# What to find for a pair of a left matrix A and a right matrix B.
SPECTRUM = 0  # Log-eigenvalues of (B A) (B A)^T, then their error.
OWN_SPECTRUM = 1  # The same for the symmetric matrix B alone.
STEIN_LOSS = 2  # From the trace of (B A) (B A)^T.
DIVERGENCE = 3  # Eq. (24), from the determinant of alpha A + beta B.
LAST_PIVOT = 4  # The Schur complement of the last entry of alpha A + beta B.


def blocks_per_group(n: int, height: int) -> int:
    """Return how many blocks of right matrices stay packed, within 600 kB."""
    return max(1, min(16, 75_000 * height // (QUAD_WIDTH * triangle_size(n, height))))


def workspace_size(n: int, height: int, n_blocks: int) -> int:
    """Return how many cells `compare` needs."""
    triangles = (3 + n_blocks) * triangle_size(n, height)
    return triangles + (2 * n + 8) * height + 4 * padded(n, height) + 2 * n_blocks


@helper
def _finish(
    job: int, alpha: float, beta: float, n: int, found: Buffer, off: Buffer, known: Buffer
) -> None:
    """Turn a quad of tridiagonal matrices, traces or determinants into the job's results."""
    condition, of_left, of_right = known[0], known[1], known[2]
    if job == DIVERGENCE:
        of_mix = np.log(found[0]) + found[1] * LOG2
        found[0] = ab_from_determinants(of_mix, of_left, of_right, condition, alpha, beta)
    elif job == STEIN_LOSS:
        found[0] = stein_from_trace(found[0], of_left, of_right, condition, n)
    elif job != LAST_PIVOT:
        find_eigenvalues(found, off, n)
        low = high = found[0]
        total = condition
        for k in range(n):
            eigenvalue = found[k]
            low, high = np.minimum(eigenvalue, low), np.maximum(eigenvalue, high)
            total += eigenvalue
            found[k] = np.log(np.maximum(1e-300, eigenvalue))
            off[k] = 0.0  # A slot that the last batch leaves empty then needs no sweep.
        found[n] = spectrum_error(np.where(np.isnan(total), 0.0, low), high, condition)


_SIDE = (reads(3), reads(2), reads(1, types.intp))


@kernel(
    types.intp,
    *_SIDE,
    *_SIDE,
    types.boolean,
    *[types.float64] * 4,
    types.intp,
    WORKSPACE,
    writes(2),
)
def compare(
    job: int,
    left: Any,
    left_summary: Any,
    rows: Any,
    right: Any,
    right_summary: Any,
    columns: Any,
    is_grid: bool,
    alpha: float,
    beta: float,
    most_condition: float,
    most_asymmetry: float,
    n_blocks: int,
    work: Any,
    out: Any,
) -> None:
    """Do `job` for each row with each column, or with its own column; one pair a column of out.

    Without summaries, both sides are unchecked matrices, each with its own partner. They are
    factored on the way, and a pair that is not within the two limits gets NaN.
    """
    A = as_buffer(work)
    n, lanes, height = right.shape[1], lanes_of(A), height_of(A)
    size = triangle_size(n, height)
    M, S, packed = A + size, A + 2 * size, A + 3 * size
    # Batches wait in a queue until they fill a quad, which hides the latency of the last steps.
    found = packed + n_blocks * size
    off = found + (n + 1) * height
    known = off + (n + 1) * height
    starts, counts = as_integers(known + 3 * height), as_integers(known + 4 * height)
    scratch = known + 5 * height
    summaries = scratch + 4 * padded(n, height)
    n_rows, n_columns, queued = len(rows) if is_grid else 1, len(columns), 0
    is_unchecked, mixes = not len(right_summary), job >= DIVERGENCE
    of_left = left_condition = cell_of(A, 0.0)

    for first in range(0, n_columns, n_blocks * lanes):
        n_packed = min(n_blocks, (n_columns - first + lanes - 1) // lanes)
        for block in range(n_packed):
            samples, B = lane_indices(A, columns, first + block * lanes), packed + block * size
            if is_unchecked:
                P, W = (B, M) if mixes else (M, B)
                of_right, condition, asymmetry = factor(right, samples, P, S, W, scratch)
                is_valid = is_clearly_valid(condition, asymmetry, most_condition, most_asymmetry)
                condition = np.where(is_valid, condition, np.nan)
            else:
                pack(right, samples, B)
                of_right = gather(right_summary, samples, 0)
                condition = gather(right_summary, samples, 1)
            summaries[2 * block], summaries[2 * block + 1] = of_right, condition
        for row in range(n_rows):
            if is_grid:
                pack(left, (rows[row],), A)
                of_left = cell_of(A, left_summary[rows[row], 0])
                left_condition = cell_of(A, left_summary[rows[row], 1])
            for block in range(n_packed):
                column, B = first + block * lanes, packed + block * size
                if not is_grid and job != OWN_SPECTRUM:
                    samples = lane_indices(A, rows, column)
                    if is_unchecked:
                        P, L = (A, M) if mixes else (M, A)
                        of_left, condition, asymmetry = factor(left, samples, P, L, S, scratch)
                        is_valid = is_clearly_valid(
                            condition, asymmetry, most_condition, most_asymmetry
                        )
                        left_condition = np.where(is_valid, condition, np.nan)
                    elif column == 0 or samples != lane_indices(A, rows, column - lanes):
                        pack(left, samples, A)  # A query's candidates come in a run.
                        of_left = gather(left_summary, samples, 0)
                        left_condition = gather(left_summary, samples, 1)

                if mixes:
                    product, found[height + queued] = eliminate(A, B, alpha, beta, n, S, scratch)
                    found[queued] = product if job == DIVERGENCE else S[n - 1, n - 1]
                elif job == STEIN_LOSS:
                    multiply(B, A, n, M)
                    for k in range(n):
                        scratch[k] = 1.0
                    found[queued] = sum_of_squares(M, n, scratch)
                elif job == OWN_SPECTRUM:
                    mirror_diagonal_blocks(B, n)
                    tridiagonalize(B, n, found + queued, off + queued, scratch)
                else:
                    multiply(B, A, n, M)
                    square(M, n, S)
                    if n == 3:
                        tridiagonalize_3x3(S, found + queued, off + queued)
                    else:
                        tridiagonalize(S, n, found + queued, off + queued, scratch)

                known[queued] = left_condition + summaries[2 * block + 1]
                known[height + queued], known[2 * height + queued] = of_left, summaries[2 * block]
                starts[queued], counts[queued] = row * n_columns + column, n_columns - column
                queued += 1
                if queued == height or (row == n_rows - 1 and n_columns - column <= lanes):
                    _finish(job, alpha, beta, n, by_quads(found), by_quads(off), by_quads(known))
                    for slot in range(queued):
                        for k in range(len(out)):
                            start = k * out.shape[1] + starts[slot]
                            write_run(out, start, counts[slot], found[k * height + slot])
                    queued = 0
