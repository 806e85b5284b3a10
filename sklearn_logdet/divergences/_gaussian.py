"""Divergences between Gaussians with means: section 8 of the first paper."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._samples.gaussians import Gaussians
from .._samples.matrices import Matrices
from .._tiles import tiling
from .._utils.validation import as_numbers, as_square, check_real
from ._alpha_beta.divergence import AlphaBeta
from ._measure import Measure


def _as_gaussians(
    mean: ArrayLike, covariance: ArrayLike, name: str
) -> tuple[Gaussians, np.ndarray]:
    means, stack = as_numbers(mean, f"mean_{name}"), as_square(covariance, name)
    n = stack.shape[-1]
    if means.shape[-1:] != (n,) or not np.isfinite(means).all():
        raise ValueError(
            f"mean_{name} must be finite and of shape (..., {n}); its shape is {means.shape}."
        )
    shape = np.broadcast_shapes(means.shape[:-1], stack.shape[:-2])
    matrices = Matrices(np.broadcast_to(stack, (*shape, n, n)).reshape(-1, n, n), name, shape)
    return Gaussians(np.broadcast_to(means, (*shape, n)).reshape(-1, n), matrices), np.arange(
        len(matrices)
    ).reshape(shape)


def gaussian_divergence(
    mean_P: ArrayLike,
    P: ArrayLike,
    mean_Q: ArrayLike,
    Q: ArrayLike,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    symmetrize: str | None = None,
) -> Any:
    """Compute the Gamma divergence between N(mean_P, P) and N(mean_Q, Q), eq. (113).

    With ``s = alpha + beta`` and ``d = mean_P - mean_Q``, it is the AB divergence at
    ``(beta / s, alpha / s)`` over ``2 s^2``, plus ``d^T (alpha Q + beta P)^-1 d / 2``. The
    estimators use it on the output of `sklearn_logdet.GaussianDescriptor`.

    Parameters
    ----------
    mean_P : array-like of shape (..., n)
        The first mean.
    P : array-like of shape (..., n, n)
        The first covariance.
    mean_Q, Q : array-like
        The second Gaussian. Leading axes broadcast.
    alpha, beta : float, default=0.5
        Their sum must be positive.
    symmetrize : {None, "mean"}, default=None
        "mean" averages the two directions.

    Returns
    -------
    divergence : float or ndarray
        ``inf`` unless ``alpha Q + beta P`` is positive definite.

    Examples
    --------
    >>> from sklearn_logdet.divergences import gaussian_divergence
    >>> gaussian_divergence([0], [[1]], [2], [[1]], alpha=1, beta=0)
    2.0
    """
    measure = Measure(AlphaBeta(alpha, beta), symmetrize)
    (X, rows), (Y, columns) = _as_gaussians(mean_P, P, "P"), _as_gaussians(mean_Q, Q, "Q")
    measure.check_accepts(X)
    if X.size != Y.size:
        raise ValueError(f"P has size {X.size}, but Q has size {Y.size}.")
    rows, columns = np.broadcast_arrays(rows, columns)
    values = tiling.compare_listed(X, Y, rows.flatten(), columns.flatten(), measure, n_jobs=None)
    return values.reshape(rows.shape) if rows.shape else float(values[0])


def gaussian_kullback_leibler(
    mean_P: ArrayLike, P: ArrayLike, mean_Q: ArrayLike, Q: ArrayLike
) -> Any:
    """Compute KL(p || q), eq. (115): `gaussian_divergence` at (1, 0)."""
    return gaussian_divergence(mean_P, P, mean_Q, Q, alpha=1, beta=0)


def gaussian_bhattacharyya(mean_P: ArrayLike, P: ArrayLike, mean_Q: ArrayLike, Q: ArrayLike) -> Any:
    """Compute minus the log of the integral of sqrt(p q): a quarter of eq. (116)."""
    return gaussian_divergence(mean_P, P, mean_Q, Q, alpha=0.5, beta=0.5) / 4


def gaussian_renyi(
    mean_P: ArrayLike, P: ArrayLike, mean_Q: ArrayLike, Q: ArrayLike, *, order: float = 0.5
) -> Any:
    """Compute Rényi's divergence of a positive order: `order` times eq. (117)."""
    check_real(order, "order", above=0)
    return order * gaussian_divergence(mean_P, P, mean_Q, Q, alpha=order, beta=1 - order)


def gaussian_cauchy_schwarz(
    mean_P: ArrayLike, P: ArrayLike, mean_Q: ArrayLike, Q: ArrayLike
) -> Any:
    """Compute the Cauchy-Schwarz divergence, eq. (118): `gaussian_divergence` at (1, 1)."""
    return gaussian_divergence(mean_P, P, mean_Q, Q, alpha=1, beta=1)
