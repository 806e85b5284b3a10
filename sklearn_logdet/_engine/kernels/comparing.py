"""The kernel that walks over pairs of matrices, one pair in each lane."""

from typing import Any

import numpy as np
from numba import types

from ..formulas import ab_from_determinants, spectrum_noise
from .compiler import WIDTH, helper, kernel, reads, writes
from .layout import Buffer, at, mirror_diagonal_blocks, pack, pack_repeated, padded, triangle_size
from .memory import as_buffer, gather, lane_indices, narrow_of, quad, quad_of, write_run
from .triangular import eliminate, whiten
from .tridiagonal import find_eigenvalues, tridiagonalize

# What to find for a pair of a left matrix A and a right matrix B.
SPECTRUM = 0  # Log-eigenvalues of (B A) (B A)^T, then their noise.
OWN_SPECTRUM = 1  # The same for the symmetric matrix B alone.
DIVERGENCE = 2  # Eq. (24), from the determinant of alpha A + beta B.
LAST_PIVOT = 3  # The Schur complement of the last entry of alpha A + beta B.


def blocks_per_group(n: int) -> int:
    """Return how many blocks of right matrices stay packed, within half a megabyte."""
    return max(1, min(8, 2**16 // (WIDTH * triangle_size(n))))


def workspace_size(n: int, n_blocks: int) -> int:
    """Return how many narrow values `compare` needs."""
    return (3 + n_blocks) * triangle_size(n) + 2 * n_blocks + 12 * padded(n) + 8


@helper
def _finish_spectra(diagonal: Buffer, off: Buffer, n: int) -> None:
    """Turn four tridiagonal matrices and their conditions into log-spectra and noise."""
    find_eigenvalues(diagonal, off, n)
    low = high = total = quad(diagonal, 0)
    for k in range(0, 4 * n, 4):
        eigenvalue = quad(diagonal, k)
        low, high = np.minimum(eigenvalue, low), np.maximum(eigenvalue, high)
        total += eigenvalue
        diagonal[k] = np.log(np.maximum(1e-300, eigenvalue))
        off[k] = quad_of(0.0)  # A slot that the last batch leaves empty then needs no sweep.
    low = np.where(np.isnan(total), 0.0, low)
    diagonal[4 * n] = spectrum_noise(low, high, quad(diagonal, 4 * n))


_SIDE = (reads(3), reads(2), reads(1, types.intp))


@kernel(
    types.intp,
    *_SIDE,
    *_SIDE,
    types.boolean,
    *[types.float64] * 2,
    types.intp,
    writes(1),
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
    n_blocks: int,
    work: Any,
    out: Any,
) -> None:
    """Do `job` for each row with each column, or with its own column; one pair a column of out."""
    n, size = right.shape[1], triangle_size(right.shape[1])
    A = as_buffer(work)
    M, S, packed = A + size, A + 2 * size, A + 3 * size
    summaries = packed + n_blocks * size
    diagonal = summaries + 2 * n_blocks
    off, scratch = diagonal + 4 * (n + 1), diagonal + 8 * (n + 1)
    # Spectra wait in a queue until four batches can go through QL together.
    queued, starts, counts = 0, (0, 0, 0, 0), (0, 0, 0, 0)
    n_rows, n_columns = len(rows) if is_grid else 1, len(columns)

    for first in range(0, n_columns, n_blocks * WIDTH):
        n_packed = min(n_blocks, (n_columns - first + WIDTH - 1) // WIDTH)
        for block in range(n_packed):
            samples = lane_indices(columns, first + block * WIDTH)
            pack(right, samples, packed + block * size)
            summaries[2 * block] = gather(right_summary, samples, 0)
            summaries[2 * block + 1] = gather(right_summary, samples, 1)
        for row in range(n_rows):
            if is_grid:
                pack_repeated(left, rows[row], A)
            logdet = narrow_of(left_summary[rows[row], 0])
            left_condition = narrow_of(left_summary[rows[row], 1])
            for block in range(n_packed):
                column, B = first + block * WIDTH, packed + block * size
                start, count = row * n_columns + column, n_columns - column
                if not is_grid and job != OWN_SPECTRUM:
                    samples = lane_indices(rows, column)
                    if column == 0 or samples != lane_indices(rows, column - WIDTH):
                        pack(left, samples, A)  # A query's candidates come in a run.
                    logdet = gather(left_summary, samples, 0)
                    left_condition = gather(left_summary, samples, 1)
                condition = left_condition + summaries[2 * block + 1]

                if job >= DIVERGENCE:
                    of_mix = eliminate(A, B, alpha, beta, n, S, scratch)
                    value = S[at(n - 1, n - 1)]
                    if job == DIVERGENCE:
                        of_right = summaries[2 * block]
                        value = ab_from_determinants(
                            of_mix, logdet, of_right, condition, alpha, beta
                        )
                    write_run(out, start, count, value)
                    continue

                if job == SPECTRUM:
                    whiten(B, A, n, M, S)
                else:
                    mirror_diagonal_blocks(B, n)
                tridiagonalize(
                    S if job == SPECTRUM else B, n, diagonal + queued, off + queued, scratch
                )
                diagonal[4 * n + queued] = condition
                starts = (start, starts[0], starts[1], starts[2])
                counts = (count, counts[0], counts[1], counts[2])
                queued += 1
                if queued == 4 or (row == n_rows - 1 and count <= WIDTH):
                    _finish_spectra(diagonal, off, n)
                    for slot in range(queued):
                        start, count = starts[queued - 1 - slot], counts[queued - 1 - slot]
                        for k in range(n + 1):
                            write_run(out, k * out.shape[1] + start, count, diagonal[4 * k + slot])
                    queued = 0
