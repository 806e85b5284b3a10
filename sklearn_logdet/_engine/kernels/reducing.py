"""The kernel that turns log-spectra into divergences."""

from typing import Any

from numba import types

from ..formulas import ab_if_trusted, symmetrized_term
from . import elementary  # noqa: F401  (gives the formulas their meaning on lanes)
from .compiler import kernel, reads, writes
from .lanes import QUAD_WIDTH
from .memory import quad_of, read_run, write_run


@kernel(reads(2), reads(1), types.float64, types.float64, types.intp, reads(1), writes(1))
def sum_ab_terms(
    logs: Any, noise: Any, alpha: float, beta: float, mode: int, series: Any, out: Any
) -> None:
    """Sum each column's terms. Unless `noise` is empty, write NaN where it matters."""
    n, n_pairs = logs.shape
    for start in range(0, n_pairs, QUAD_WIDTH):
        count, total = n_pairs - start, quad_of(0.0)
        for k in range(n):
            x = read_run(logs, k * n_pairs + start, count)
            total += symmetrized_term(x, alpha, beta, mode, series)
        if len(noise):
            total = ab_if_trusted(total, read_run(noise, start, count), alpha, beta)
        write_run(out, start, count, total)
