"""Minh's log-det divergences between operators ``A + shift * I`` in infinitely many dimensions.

Minh's alpha is `order` here, and his gamma and mu are `shift_A` and `shift_B`, so that none is
taken for the AB divergence's alpha or the kernel's gamma.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.validation import as_symmetric, check_real
from ._alpha_beta.divergence import AlphaBeta
from ._named import ab_at
from ._rkhs import joint_matrices, spans_of, sum_of_terms


class Minh(AlphaBeta):
    """Minh's Alpha log-det divergence with equal shifts, his eqs. (1) to (3) and (10) to (12).

    It is the AB divergence at ``((1 - order) / 2, (1 + order) / 2)``. On the output of
    `sklearn_logdet.RKHSDescriptor`, whose `rho` is the shift, it is his eq. (14).

    Parameters
    ----------
    order : float in [-1, 1], default=0
        Minh's alpha. 0 is symmetric, and 1 is Stein's loss.
    """

    kinds = ("matrices", "RKHS operators", "Kronecker products")

    def __init__(self, order: float = 0.0) -> None:
        self.order = order

    alpha = property(lambda self: (1 - self.order) / 2)  # type: ignore[assignment]
    beta = property(lambda self: (1 + self.order) / 2)  # type: ignore[assignment]

    def check_parameters(self) -> None:
        check_real(self.order, "order", least=-1, most=1)


def extended_trace(A: ArrayLike, shift: float) -> Any:
    """Compute ``tr(A) + shift``, the extended trace of ``A + shift * I``."""
    return np.trace(as_symmetric(A, "A"), axis1=-2, axis2=-1).real + check_real(shift, "shift")


def extended_logdet(A: ArrayLike, shift: float) -> Any:
    """Compute ``log(shift) + logdet(I + A / shift)``.

    This is the log of Minh's extended Fredholm determinant, his eq. (4). A is symmetric, of shape
    (..., n, n), and ``A + shift * I`` positive definite.
    """
    relative = np.linalg.eigvalsh(as_symmetric(A, "A")) / check_real(shift, "shift", above=0)
    if relative.min() <= -1:
        raise ValueError(
            "A + shift * I is not positive definite: A has an eigenvalue of "
            f"{relative.min() * shift:.3g}."
        )
    return np.log(shift) + np.log1p(relative).sum(axis=-1)


def _with_shifts(P: np.ndarray, Q: np.ndarray, order: float, shift_A: float, shift_B: float) -> Any:
    """Return Minh's eqs. (7) to (9) as one formula, given the shifted operators."""
    point = Minh(order)
    point.check_parameters()
    alpha, beta = point.point
    mix = alpha * shift_A + beta * shift_B
    inside = ab_at(P / shift_A, Q / shift_B, alpha * shift_A / mix, beta * shift_B / mix)
    return sum_of_terms(shift_A / shift_B, alpha, beta) + shift_A * shift_B / mix**2 * inside


def minh_divergence(
    A: ArrayLike, B: ArrayLike, *, order: float = 0.0, shift_A: float, shift_B: float
) -> Any:
    """Compute Minh's divergence between ``A + shift_A * I`` and ``B + shift_B * I``.

    These are his eqs. (7) to (9). The space is infinite-dimensional, so with different shifts this
    is not the divergence between the shifted matrices. Two shifts of 0 give the finite-dimensional
    eqs. (1) to (3).

    Parameters
    ----------
    A, B : array-like of shape (..., n, n)
        Symmetric operators of finite rank, in a common orthonormal basis.
    order : float in [-1, 1], default=0
        Minh's alpha.
    shift_A, shift_B : float
        Minh's gamma and mu: both positive, or both 0.

    Returns
    -------
    divergence : float or ndarray
    """
    if shift_A == shift_B == 0:
        return _with_shifts(as_symmetric(A, "A"), as_symmetric(B, "B"), order, 1.0, 1.0)
    shifts = check_real(shift_A, "shift_A", above=0), check_real(shift_B, "shift_B", above=0)
    P, Q = as_symmetric(A, "A"), as_symmetric(B, "B")
    return _with_shifts(
        P + shift_A * np.eye(P.shape[-1]), Q + shift_B * np.eye(Q.shape[-1]), order, *shifts
    )


def minh_rkhs_divergence(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    order: float = 0.0,
    shift_X: float,
    shift_Y: float,
    **options: Any,
) -> float:
    """Compute `minh_divergence` between two RKHS covariances from Gram matrices, his eq. (14).

    X, Y and the options are those of `rkhs_divergence`. With different shifts, even a set and its
    copy are apart.
    """
    shifts = check_real(shift_X, "shift_X", above=0), check_real(shift_Y, "shift_Y", above=0)
    P, Q = joint_matrices(spans_of(X, Y, **options), *shifts, "add")
    return _with_shifts(P, Q, order, *shifts)
