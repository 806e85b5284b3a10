"""The kernel that turns log-spectra into AB divergences."""

from typing import Any

import numpy as np
from numba import types

from ..formulas import MEAN, ab_if_trusted, log1p_over, squared_chord, symmetrized_term
from . import elementary  # noqa: F401  (gives the formulas their meaning on lanes)
from .arrays import read_run, write_run
from .compiler import kernel, reads, writes
from .lanes import QUAD_WIDTH
from .memory import quad_of


@kernel(reads(2), reads(1), types.float64, types.float64, types.intp, reads(1), writes(1))
def sum_ab_terms(
    logs: Any, error: Any, alpha: float, beta: float, mode: int, series: Any, out: Any
) -> None:
    """Sum each column's terms. Unless `error` is empty, write NaN where it matters."""
    (n, n_pairs), product = logs.shape, alpha * beta
    for start in range(0, n_pairs, QUAD_WIDTH):
        count, total = n_pairs - start, quad_of(0.0)
        is_done = mode == MEAN and product > 0.0
        if is_done:  # One logarithm serves all terms of eq. (44), unless their product overflows.
            for k in range(n):
                chord = squared_chord(
                    read_run(logs, k * n_pairs + start, count, quad_of(1.0)), abs(alpha + beta)
                )
                total += chord + product * total * chord
            is_done = not np.any(np.isnan(product * total * 0.0))
            total = 0.5 * log1p_over(product, total) if is_done else quad_of(0.0)
        for k in range(0 if is_done else n):
            x = read_run(logs, k * n_pairs + start, count, quad_of(1.0))
            total += symmetrized_term(x, alpha, beta, mode, series)
        if len(error):
            total = ab_if_trusted(total, read_run(error, start, count, quad_of(1.0)), alpha, beta)
        write_run(out, start, count, total)
