"""The cheapest route to the AB divergences of a tile. Each hands its doubtful pairs to the next."""

import functools

import numpy as np

from ..._linalg import formulas
from ..._linalg.protocols import CONDITION, LOG_DETERMINANT, Side
from ..._samples.base import Tile
from ..._samples.gaussians import Gaussians
from ..._samples.matrices import Matrices
from ..._utils.types import Array


def ab_divergences(pairs: Tile, alpha: float, beta: float, mode: int) -> Array:
    """Return the divergence of each pair, for samples of any kind."""

    def by_spectra(rest: Tile) -> Array:
        return rest.reduce(
            lambda logs, error: rest.backend.sum_ab_terms(logs, error, alpha, beta, mode)
        )

    if isinstance(pairs.X, Gaussians):
        return formulas.average_of_directions(
            functools.partial(_of_gaussians, pairs), alpha, beta, mode
        )
    point = formulas.direct_point(alpha, beta, mode) if isinstance(pairs.X, Matrices) else None
    if point is None:
        return by_spectra(pairs)
    route = functools.partial(_by_determinants if alpha * beta else _by_traces, pairs)
    return pairs.fill_gaps(formulas.average_of_directions(route, *point, mode), by_spectra)


def _by_determinants(pairs: Tile, alpha: float, beta: float) -> Array:
    return pairs.backend.by_determinants(
        *pairs.sides(pairs.X.matrices, pairs.Y.matrices), alpha, beta
    )


@np.errstate(all="ignore")
def _by_traces(pairs: Tile, alpha: float, beta: float) -> Array:
    """Return Stein's loss (0, 1) or its reverse (1, 0), or NaN where it cannot be trusted."""
    P, Q = pairs.X, pairs.Y
    left, right = (P.precisions, Q.matrices) if alpha else (P.matrices, Q.precisions)
    left = left[pairs.rows].reshape(len(pairs.rows), -1)
    right = right[pairs.columns].reshape(len(pairs.columns), -1).conj()
    p, q = P.summary[pairs.rows].T, Q.summary[pairs.columns].T
    if pairs.is_grid:
        trace, p = (left @ right.T).real, p[:, :, None]
    else:
        trace = np.einsum("ij,ij->i", left, right).real
    first, second = (q, p) if alpha else (p, q)
    logdets = first[LOG_DETERMINANT], second[LOG_DETERMINANT]
    return formulas.stein_from_trace(trace, *logdets, p[CONDITION] + q[CONDITION], P.size).ravel()


def _bordered(X: Gaussians, indices: Array, weight: float, sign: float) -> Side:
    stack = np.zeros((len(indices), X.size + 1, X.size + 1))
    stack[:, :-1, :-1] = weight * X.covariances.matrices[indices]
    stack[:, -1, :-1] = sign * X.means[indices]
    return Side(stack, np.zeros((len(indices), 2)), np.arange(len(indices)))


def _of_gaussians(pairs: Tile, alpha: float, beta: float) -> Array:
    """Return the Gamma divergence of eq. (113)."""
    s, of_covariances = alpha + beta, pairs.between(pairs.X.covariances, pairs.Y.covariances)
    shapes = ab_divergences(of_covariances, beta / s, alpha / s, formulas.PLAIN)
    # The last pivot of [[beta P + alpha Q, d], [d^T, 0]] is minus the Mahalanobis term.
    left, right = (
        _bordered(pairs.X, pairs.rows, beta, 1),
        _bordered(pairs.Y, pairs.columns, alpha, -1),
    )
    pivots = pairs.backend.last_pivots(left, right, pairs.is_grid)
    return np.where(shapes < np.inf, shapes / (2 * s**2) + 0.5 * np.abs(pivots), np.inf)
