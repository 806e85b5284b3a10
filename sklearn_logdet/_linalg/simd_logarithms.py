"""Matrix logarithms on compiled lanes. They are apart from `.simd` because they need no pairs."""

import functools

import numpy as np

from .._utils.types import Array
from . import costs, lapack
from .doubling import as_real
from .kernels.logarithms import find_logarithms, workspace_size
from .kernels.memory import workspace_for
from .vectorizing import upper_triangle, vector_length


@functools.cache
def _entries_of_doubled(n: int) -> tuple[Array, Array]:
    """Return where a complex matrix's vector lies in that of its real form, and with which sign."""
    i, j, _ = upper_triangle(n)
    real = 2 * i * (4 * n - 2 * i - 1) // 2 + 2 * j
    return np.append(real, real[i != j] + 1), np.where(np.arange(n * n) < len(i), 1.0, -1.0)


def logarithms(left: Array, rows: Array, right: Array, columns: Array) -> Array:
    """See `.lapack.logarithms`."""
    count, n = len(rows), left.shape[1]
    each = np.arange(count)
    if left.dtype.kind == "c" or right.dtype.kind == "c":
        if 2 * n > costs.LARGEST_SIZE:
            return lapack.logarithms(left, rows, right, columns)
        places, signs = _entries_of_doubled(n)
        doubled = logarithms(
            as_real(left[rows]), each, as_real(right[columns]), each[: len(columns)]
        )
        return doubled.take(places, axis=1) * signs
    out = np.empty((count, vector_length(n, False)))
    work = np.zeros(workspace_for(workspace_size, n, count, even_at=340))
    find_logarithms(left, rows, right, columns, each, work, out)
    return out
