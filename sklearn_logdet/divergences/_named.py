"""The named measures between matrices, as functions.

All take positive definite P and Q of shape (..., n, n), broadcast over the leading axes, and
return a float for one pair.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._linalg import backends, formulas, gradients
from .._samples.base import Tile
from .._samples.kroneckers import Kroneckers
from .._tiles import tiling
from .._tiles.broadcasting import broadcast_measure, broadcast_pairs
from .._utils.indices import slices
from .._utils.types import Array
from ._alpha_beta.divergence import AlphaBeta, resolve_measure
from ._interface import Divergence
from ._measure import Measure
from ._spectral import BetaInfinity, Gamma, Hilbert
from ._trace import Trace


def ab_at(
    P: ArrayLike, Q: ArrayLike, alpha: float, beta: float, symmetrize: str | None = None
) -> Any:
    """Return the AB divergence at one point of the plane."""
    return AlphaBeta(alpha, beta).compare_arrays(P, Q, symmetrize)


def riemannian_distance(P: ArrayLike, Q: ArrayLike) -> Any:
    """Compute the affine-invariant Riemannian distance, eq. (19): the root of 2 D at (0, 0).

    Examples
    --------
    >>> from sklearn_logdet.divergences import riemannian_distance
    >>> round(riemannian_distance([[4.0]], [[1.0]]), 4)
    1.3863
    """
    return (2 * ab_at(P, Q, 0, 0)) ** 0.5


def s_divergence(P: ArrayLike, Q: ArrayLike) -> Any:
    """Compute ``logdet((P + Q) / 2) - logdet(P Q) / 2``, also called Jensen-Bregman log-det.

    This is the customary scale. Eq. (20), which is D at (0.5, 0.5), is four times as large.
    """
    return ab_at(P, Q, 0.5, 0.5) / 4


def bhattacharyya_distance(P: ArrayLike, Q: ArrayLike) -> Any:
    """Compute the root of `s_divergence`, a metric. Eq. (21) is twice as large."""
    return s_divergence(P, Q) ** 0.5


def stein_loss(P: ArrayLike, Q: ArrayLike, *, beta: float = 1.0) -> Any:
    """Compute ``tr(P Q^-1) - logdet(P Q^-1) - n``, or its generalisation (22): D at (0, beta)."""
    return ab_at(P, Q, 0, beta)


def itakura_saito_divergence(P: ArrayLike, Q: ArrayLike, *, alpha: float = 1.0) -> Any:
    """Compute the generalised Itakura-Saito log-det divergence of Table 1: D at (alpha, -alpha).

    It is infinite unless ``1 + alpha * log(w) > 0`` for every eigenvalue w. The Itakura-Saito
    form of eq. (83) is `stein_loss`.
    """
    return ab_at(P, Q, alpha, -alpha)


def alpha_divergence(P: ArrayLike, Q: ArrayLike, *, alpha: float = 0.5) -> Any:
    """Compute the Alpha log-det divergence, eq. (24): D at (alpha, 1 - alpha)."""
    return ab_at(P, Q, alpha, 1 - alpha)


def beta_divergence(P: ArrayLike, Q: ArrayLike, *, beta: float = 1.0) -> Any:
    """Compute the Beta log-det divergence, eq. (25): D at (1, beta). ``beta=inf`` is eq. (27)."""
    if beta == math.inf:
        return broadcast_measure(P, Q, Measure(BetaInfinity(), None))
    return ab_at(P, Q, 1, beta)


def power_divergence(P: ArrayLike, Q: ArrayLike, *, alpha: float = 1.0) -> Any:
    """Compute the Power log-det divergence, eq. (28): D at (alpha, alpha). Its root is a metric."""
    return ab_at(P, Q, alpha, alpha)


def jeffreys_divergence(P: ArrayLike, Q: ArrayLike) -> Any:
    """Compute ``tr(P Q^-1 + Q P^-1) / 2 - n``, eq. (45): the symmetrised D at (1, 0)."""
    return ab_at(P, Q, 1, 0, "mean")


def trace_divergence(P: ArrayLike, Q: ArrayLike, *, alpha: float = 0.5, beta: float = 0.5) -> Any:
    """Compute eq. (5); see `Trace`."""
    return broadcast_measure(P, Q, Measure(Trace(alpha, beta), None))


def gamma_divergence(
    P: ArrayLike, Q: ArrayLike, *, gamma2: float = 1.0, gamma1: float = 0.0
) -> Any:
    """Compute eq. (94); see `Gamma`."""
    return broadcast_measure(P, Q, Measure(Gamma(gamma2, gamma1), None))


def hilbert_distance(P: ArrayLike, Q: ArrayLike) -> Any:
    """Compute eq. (95); see `Hilbert`."""
    return broadcast_measure(P, Q, Measure(Hilbert(), None))


def log_spectrum(P: ArrayLike, Q: ArrayLike) -> Array:
    """Compute the logarithms of the eigenvalues of ``P @ inv(Q)``, ascending, of shape (..., n)."""
    X, Y, rows, columns, shape = broadcast_pairs(P, Q)
    out = np.empty((len(rows), X.size))
    backend = backends.for_pairs(X.size, len(rows), len(rows))
    for part in slices(len(rows), max(64, 2**18 // X.size**2)):
        pairs = Tile(X, Y, rows[part], columns[part], False, backend)
        logs, error = pairs.spectra
        hard = np.flatnonzero(~(error < 1e-12 * np.abs(logs).max(axis=0).clip(max=1)))
        if hard.size:
            logs[:, hard] = X.careful_spectra(Y, pairs.select(hard))
        out[part] = np.sort(logs.T)
    return out.reshape(*shape, -1)


def ab_parameter_gradient(
    P: ArrayLike, Q: ArrayLike, *, alpha: float = 0.5, beta: float = 0.5
) -> Array:
    """Compute the derivatives of D(P || Q) with respect to alpha and beta, of shape (..., 2).

    They are NaN where D is infinite.
    """
    divergence = AlphaBeta(alpha, beta)
    divergence.check_parameters()
    point = divergence.point
    return np.moveaxis(
        gradients.parameter_derivatives(log_spectrum(P, Q), *point).sum(axis=-1), 0, -1
    )


@np.errstate(over="ignore")
def eigenvalue_bounds(alpha: float, beta: float) -> tuple[float, float]:
    """Return the open interval of eigenvalues on which D is finite: Theorem 2, eqs. (11) to (14).

    Examples
    --------
    >>> from sklearn_logdet.divergences import eigenvalue_bounds
    >>> [round(bound, 6) for bound in eigenvalue_bounds(1, -0.5)]
    [0.25, inf]
    """
    AlphaBeta(alpha, beta).check_parameters()
    if alpha * beta >= 0:
        return 0.0, math.inf
    s = alpha + beta
    is_near_limit = abs(s) < abs(alpha) / 2
    log_bound = formulas.log1p_over(s, -1 / alpha) if is_near_limit else math.log(-beta / alpha) / s
    bound = float(np.exp(log_bound))
    return (bound, math.inf) if alpha > 0 else (0.0, bound)


def multiway_divergence(
    P_factors: Sequence[ArrayLike],
    Q_factors: Sequence[ArrayLike],
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    symmetrize: str | None = None,
    divergence: str | Divergence = "ab",
) -> float:
    """Compare two Kronecker products without forming them: section 8.1.

    ``(0, 1)`` is the multiway Stein loss (123), twice ``(0, 0)`` the squared Riemannian distance
    (125), and ``divergence=Hilbert()`` eq. (121).

    Parameters
    ----------
    P_factors, Q_factors : sequence of array-like of shape (n_k, n_k)
        Positive definite factors, of any determinant. Multiply one by the product's scale.
    alpha, beta, symmetrize, divergence
        See `sklearn_logdet.pairwise_divergences`.

    Returns
    -------
    divergence : float
    """
    measure = resolve_measure(divergence, alpha, beta, symmetrize)
    if not len(P_factors) == len(Q_factors) > 0:
        raise ValueError(f"There are {len(P_factors)} factors of P and {len(Q_factors)} of Q.")
    axes = [broadcast_pairs(P, Q) for P, Q in zip(P_factors, Q_factors, strict=True)]
    if any(shape for *_, shape in axes):
        raise ValueError(
            "Each factor must be one matrix. For many products use KroneckerDescriptor."
        )
    X, Y = (
        Kroneckers([P[i] for P, _, i, _, _ in axes]),
        Kroneckers([Q[j] for _, Q, _, j, _ in axes]),
    )
    measure.check_accepts(X)
    first = np.zeros(1, np.intp)
    return float(tiling.compare_listed(X, Y, first, first, measure, n_jobs=1)[0])
