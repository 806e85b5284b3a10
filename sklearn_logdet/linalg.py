"""Functions of symmetric or Hermitian matrices, over any leading axes.

Each takes an array-like of shape (..., n, n), checks it as the estimators do, and returns an array
of the same shape in float64 or complex128.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ._linalg import eigen
from ._linalg.logarithms import exponentials, logarithms
from ._linalg.vectorizing import from_vectors
from ._samples.matrices import Matrices
from ._utils.types import Array
from ._utils.validation import as_square, as_symmetric, check_real

__all__ = ["expm", "invsqrtm", "logm", "powm", "sqrtm"]


def _checked(X: ArrayLike) -> tuple[Array, tuple[int, ...]]:
    """Return a stack of positive definite matrices, and the shape of X."""
    array = as_square(X, "X")
    return Matrices(
        array.reshape(-1, *array.shape[-2:]), "X", array.shape[:-2]
    ).matrices, array.shape


def _exponentials(values: Array) -> Array:
    if values.max() > math.log(np.finfo(float).max):
        raise OverflowError(
            f"An eigenvalue would be exp({values.max():.4g}), which float64 cannot hold."
        )
    return np.exp(values)


def logm(X: ArrayLike) -> Array:
    """Compute the logarithm of positive definite matrices.

    Examples
    --------
    >>> from sklearn_logdet.linalg import expm, logm
    >>> expm(logm([[2, 1], [1, 2]])).round(9)
    array([[2., 1.],
           [1., 2.]])
    """
    stack, shape = _checked(X)
    return from_vectors(logarithms(stack), shape[-1]).reshape(shape)


def powm(X: ArrayLike, exponent: float) -> Array:
    """Raise positive definite matrices to a real power."""
    power, (stack, shape) = check_real(exponent, "exponent"), _checked(X)
    return eigen.mapped(stack, eigen.log_eigh, lambda logs: _exponentials(power * logs)).reshape(
        shape
    )


def sqrtm(X: ArrayLike) -> Array:
    """Compute the positive definite square root of positive definite matrices."""
    return powm(X, 0.5)


def invsqrtm(X: ArrayLike) -> Array:
    """Compute the inverse of `sqrtm`, which whitens a covariance."""
    return powm(X, -0.5)


def expm(X: ArrayLike) -> Array:
    """Compute the exponential of symmetric matrices, which need not be definite."""
    array = as_symmetric(X, "X")
    stack = array.reshape(-1, *array.shape[-2:])
    return exponentials(stack, _exponentials).reshape(array.shape)
