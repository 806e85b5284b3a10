"""Congruences, sums and norms of symmetric or Hermitian matrices."""

import math

import numpy as np

from .._parallel.blas import one_blas_thread
from .._utils.indices import slices
from .._utils.types import Array
from .lapack import adjoint


def congruence(filters: Array, stack: Array) -> Array:
    """Return ``filters @ X @ filters^H`` for each X, exactly symmetric.

    With a stack of shape (n_samples, n_blocks, n, n), each block may have filters of its own.
    """
    size, n = filters.shape[-2:]
    out = np.empty((*stack.shape[:-2], size, size), np.result_type(filters, stack))
    left, right = 0.5 * filters, np.ascontiguousarray(adjoint(filters))
    step = 2**15 * n // (math.prod(stack.shape[1:]) * size)  # Temporaries stay in the cache.
    for part in slices(len(stack), step):
        if filters.size == size * n:  # One product serves all.
            half = stack[part].reshape(-1, n) @ right.reshape(n, size)
            product = left @ half.reshape(-1, *stack.shape[1:-1], size)
        else:
            product = left @ (stack[part] @ right)
        np.add(product, adjoint(product), out=out[part])
    return out


def weighted_sums(stack: Array, weights: Array) -> Array:
    """Return the weighted sum of each run of as many matrices as weights, exactly symmetric.

    The weights may have a row for each run.
    """
    n, count = stack.shape[1], weights.shape[-1]
    with one_blas_thread(stack.size > 2**13):  # Threads would split the sum.
        half = (0.5 * weights[..., None, :] @ stack.reshape(-1, count, n * n)).reshape(-1, n, n)
    return half + adjoint(half)


def gram(root: Array) -> Array:
    """Return ``root @ root^H``, exactly symmetric."""
    matrix = root @ adjoint(root)
    return 0.5 * (matrix + adjoint(matrix))


def polar_factor(stack: Array) -> Array:
    """Return the rotation that is nearest to each matrix."""
    left, _, right = np.linalg.svd(stack)
    return left @ right


def with_positive_peaks(rows: Array) -> Array:
    """Give rows the sign, or the phase, that makes their largest entry positive."""
    peaks = np.take_along_axis(rows, np.abs(rows).argmax(axis=-1)[..., None], axis=-1)
    return rows * np.sign(peaks).conj()


def squared_norms(stack: Array) -> Array:
    """Return the sum of the squared magnitudes of each vector or matrix."""
    rows = stack.reshape(len(stack), -1)
    return np.vecdot(rows, rows).real
