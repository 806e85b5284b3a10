"""Means and geodesics, as functions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._samples.blocks import Blocks
from .._samples.domains import WithDomains
from .._samples.matrices import Matrices, MatrixSamples
from .._samples.reading import as_matrices
from .._tiles.broadcasting import broadcast_pairs
from .._utils.types import Array
from .._utils.validation import as_square, check_count, check_option, check_real, check_weights
from ..divergences._alpha_beta.divergence import resolve_measure
from ..divergences._interface import Divergence, Iteration
from ..divergences._measure import Measure


def ab_mean(
    X: ArrayLike,
    *,
    axis: int = 0,
    alpha: float = 0.5,
    beta: float = 0.5,
    divergence: str | Divergence = "ab",
    sample_weight: ArrayLike | None = None,
    side: str = "right",
    tol: float = 1e-10,
    max_iter: int = 100,
    n_jobs: int | None = None,
) -> Array:
    """Compute the matrix M that minimises the weighted sum of D(X[i] || M).

    ``(0, 0)`` gives the Riemannian mean, ``(0.5, 0.5)`` the log-det mean, ``(0, 1)`` the
    arithmetic and ``(1, 0)`` the harmonic mean, and ``(0, p)`` the power mean of order p.

    Parameters
    ----------
    X : array-like of shape (..., n, n)
        Positive definite matrices, or `Blocks`.
    axis : int, default=0
        The axis to average over; each position on the other leading axes gets its own mean. A
        negative one counts from the end of the whole array, so -3 is the last leading axis.
    alpha, beta : float, default=0.5
        See `ab_divergence`. They must not have opposite signs.
    divergence : "ab" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` that has a mean replaces `alpha` and `beta`.
    sample_weight : array-like of shape (X.shape[axis],), default=None
        Non-negative weights.
    side : {"right", "left", "symmetric"}, default="right"
        Where M stands: "left" minimises the sum of D(M || X[i]), and "symmetric" that of both.
    tol : float, default=1e-10
        Bound on the relative size of the gradient. A ConvergenceWarning says if it is missed.
    max_iter : int, default=100
        Most Newton steps, of which three to five are usual. From 40 on, up to 40 cheaper gradient
        steps come first at (0, 0) and for ``alpha + beta = 1``, and mostly suffice.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Returns
    -------
    mean : ndarray
        The shape of X without `axis`. Blocks of unequal size give an array of objects.

    Examples
    --------
    >>> from sklearn_logdet import ab_mean
    >>> ab_mean([[[1.0]], [[9.0]]], alpha=0, beta=0).round(6)
    array([[3.]])
    """
    check_option(side, "side", ("right", "left", "symmetric"))
    measure = resolve_measure(divergence, alpha, beta, "mean" if side == "symmetric" else None)
    if side == "left" and not measure.is_symmetric:
        measure = Measure(measure.divergence.reversed(), None)
    iteration = Iteration(
        None, check_real(tol, "tol", above=0), check_count(max_iter, "max_iter"), n_jobs
    )
    matrices, shape = _samples_along(X, axis)
    mean = measure.mean(matrices, check_weights(sample_weight, len(matrices)), iteration)
    return mean if shape is None else mean.reshape(shape)


def _samples_along(X: Any, axis: int) -> tuple[MatrixSamples, tuple[int, ...] | None]:
    """Return the samples along an axis and, if other axes became blocks, the shape of one."""
    if axis == 0 and getattr(X, "ndim", 0) < 5:
        return as_matrices(X), None
    X = WithDomains.strip(X)
    array = as_square(X if isinstance(X, np.ndarray) else np.asarray(as_matrices(X)), "X")
    *leading, n, _ = array.shape
    position = axis + array.ndim if isinstance(axis, int) and axis < 0 else axis
    check_count(position, "axis, counted from the front,", least=0, most=len(leading) - 1)
    checked = Matrices(array.reshape(-1, n, n), "X", tuple(leading))
    order = np.moveaxis(np.arange(len(checked)).reshape(leading), position, 0)
    return Blocks.from_runs([checked[order.ravel()]], len(order)), (*order.shape[1:], n, n)


def geodesic(
    P: ArrayLike, Q: ArrayLike, t: ArrayLike = 0.5, *, divergence: str | Divergence = "ab"
) -> Array:
    """Compute the point ``P^(1/2) (P^(-1/2) Q P^(-1/2))^t P^(1/2)``, eq. (105).

    Parameters
    ----------
    P, Q : array-like of shape (..., n, n)
        Positive definite matrices.
    t : float or array-like, default=0.5
        0 gives P and 1 gives Q. It broadcasts with their leading axes.
    divergence : "ab" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` that has a geodesic replaces eq. (105).

    Returns
    -------
    point : ndarray of shape (..., n, n)

    Examples
    --------
    >>> from sklearn_logdet import geodesic
    >>> geodesic([[1.0]], [[16.0]], [0.25, 0.5]).round(6).ravel()
    array([2., 4.])
    """
    positions = np.asarray(t, dtype=float)
    if not np.isfinite(positions).all():
        raise ValueError(f"t must be finite, not {t!r}.")
    start, end, rows, columns, shape = broadcast_pairs(P, Q)
    geometry = resolve_measure(divergence, 0.5, 0.5, None).divergence
    rows, columns, positions = np.broadcast_arrays(
        rows.reshape(shape), columns.reshape(shape), positions
    )
    points = geometry.geodesic(start[rows.ravel()], end[columns.ravel()], positions.ravel())
    return points.reshape(*rows.shape, start.size, start.size)
