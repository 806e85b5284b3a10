"""The kernel that finds means and covariances of signals, with successive times in the lanes."""

from typing import Any

from numba import types

from .arrays import read_run
from .compiler import WIDTH, kernel, reads, writes
from .layout import padded
from .memory import as_buffer, cell_of, quad, quad_of, sum_of_lanes

_STRETCH = 512  # Times that are taken together: four channels of them stay in the first cache.


def workspace_size(n: int, n_times: int) -> int:
    """Return how many narrow cells `find_moments` needs."""
    return 8 + padded(n, 4) * -(-min(n_times, _STRETCH) // WIDTH)


@kernel(reads(3), types.boolean, writes(2), writes(2), writes(3))
def find_moments(signals: Any, centres: bool, work: Any, means: Any, moments: Any) -> None:
    """Do what `..lapack.moments` does, into arrays of zeros."""
    count, n, n_times = signals.shape
    sums, share = as_buffer(work), 1.0 / n_times
    centred = sums + 8  # In panels of four channels, so that a quad holds one cell of each.
    for sample in range(count):
        for i in range(n if centres else 0):
            # Measured from its first value, a constant channel gets its exact mean at any length.
            start, origin = (sample * n + i) * n_times, cell_of(sums, signals[sample, i, 0])
            total = cell_of(sums, 0.0)
            for time in range(0, n_times, WIDTH):
                total += read_run(signals, start + time, n_times - time, origin) - origin
            means[sample, i] = signals[sample, i, 0] + sum_of_lanes(total) * share
        for first in range(0, n_times, _STRETCH):
            length = min(n_times - first, _STRETCH)
            n_cells = (length + WIDTH - 1) // WIDTH
            for i in range(n):
                mean, start = cell_of(sums, means[sample, i]), (sample * n + i) * n_times + first
                channel = centred + ((i & -4) * n_cells + (i & 3))
                for k in range(n_cells):
                    channel[4 * k] = (
                        read_run(signals, start + k * WIDTH, length - k * WIDTH, mean) - mean
                    )
            for top in range(0, n, 4):
                panel, end = centred + top * n_cells, min(top + 4, n)
                for j in range(0, end, 2):
                    pair, x, y = (
                        centred + ((j & -4) * n_cells + (j & 3)),
                        quad_of(0.0),
                        quad_of(0.0),
                    )
                    for k in range(0, 4 * n_cells, 4):
                        x += quad(panel, k) * pair[k]
                        y += quad(panel, k) * pair[k + 1]
                    sums[0], sums[4] = x, y
                    for k in range(8):
                        i, other = top + (k & 3), j + (k >> 2)
                        if other <= i < end:
                            entry = moments[sample, i, other] + sum_of_lanes(sums[k]) * share
                            moments[sample, i, other] = moments[sample, other, i] = entry
