"""The kernels for the Gamma divergence and for shrunk spectra, which few jobs need."""

from typing import Any

from numba import types

from ..formulas import gamma_divergence, shrunk_log
from . import elementary  # noqa: F401  (gives the formulas their meaning on lanes)
from .arrays import read_run, write_run
from .compiler import kernel, reads, writes
from .lanes import QUAD_WIDTH
from .memory import as_buffer, by_quads, quad_of


@kernel(reads(2), *[types.float64] * 3, writes(2), writes(1))
def gamma_divergences(
    logs: Any, sign: float, upper: float, lower: float, work: Any, out: Any
) -> None:
    """Reduce each column by eq. (94)."""
    (n, n_pairs), column = logs.shape, by_quads(as_buffer(work))
    for start in range(0, n_pairs, QUAD_WIDTH):
        for k in range(n):
            column[k] = read_run(logs, k * n_pairs + start, n_pairs - start, quad_of(1.0))
        write_run(out, start, n_pairs - start, gamma_divergence(column, n, sign, upper, lower))


@kernel(reads(2), *[types.float64] * 4, writes(2))
def shrink_logs(
    logs: Any, sign: float, log_threshold: float, power: float, dropped: float, out: Any
) -> None:
    """Apply eq. (107) to each entry."""
    for start in range(0, logs.size, QUAD_WIDTH):
        x = sign * read_run(logs, start, logs.size - start, quad_of(1.0))
        write_run(out, start, logs.size - start, shrunk_log(x, log_threshold, power, dropped))
