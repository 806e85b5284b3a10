"""Eigenvectors on compiled lanes. They are apart from `.simd` because few jobs need them."""

import numpy as np

from .._utils.types import Array
from . import lapack
from .kernels import decomposing
from .kernels.memory import workspace_for


def decompose(left: Array, rows: Array, right: Array, columns: Array) -> tuple[Array, Array]:
    """See `.lapack.decompose`."""
    if left.dtype.kind == "c" or right.dtype.kind == "c":
        return lapack.decompose(left, rows, right, columns)
    count, n = len(rows), left.shape[1]
    values, vectors = np.empty((count, n)), np.empty((count, n, n))
    work = np.zeros(workspace_for(decomposing.workspace_size, n, count))
    decomposing.decompose(left, rows, right, columns, np.arange(count), work, values, vectors)
    return values, vectors
