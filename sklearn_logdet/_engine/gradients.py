"""Derivatives of the AB divergence with respect to alpha and beta."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval

from . import formulas

Array = np.ndarray
_ORDERS = range(2, 22)


def _chi(z: Array) -> Array:
    """Return (z / (1 + z) - log1p(z)) / z^2."""
    series = polyval(z, [(-1) ** (k + 1) * (1 - 1 / k) for k in _ORDERS])
    return np.where(np.abs(z) < 0.1, series, (z / (1 + z) - np.log1p(z)) / z**2)


def _near(x: Array, alpha: float, beta: float) -> tuple[Array, Array]:
    # p(u, v) sums (u^k + u^(k-1) v + ... + v^k) / (k + 2)!, and h is the numerator.
    u, v = beta * x, -alpha * x
    h, h_u, h_v, p, p_u, p_v = np.ones_like(x), *np.zeros((5, *x.shape))
    for k, order in enumerate(_ORDERS):
        weight = 1 / math.factorial(order)
        p, p_u, p_v = p + weight * h, p_u + weight * h_u, p_v + weight * h_v
        h, h_u, h_v = u * h + v ** (k + 1), h + u * h_u, u * h_v + (k + 1) * v**k
    z = alpha * beta * x**2 * p
    shared = (x**2 * p) ** 2 * _chi(z)
    return beta * shared - x**3 * p_v / (1 + z), alpha * shared + x**3 * p_u / (1 + z)


def _far(x: Array, alpha: float, beta: float, term: Array) -> tuple[Array, Array]:
    y, u = (alpha + beta) * x, formulas.expm1_over(alpha + beta, x)
    series = polyval(y, [(k - 1) / math.factorial(k) for k in _ORDERS])
    v = (
        x**2
        * np.where(np.abs(y) <= 1, series, (y * np.exp(y) - np.expm1(y)) / y**2)
        / (1 + alpha * u)
    )
    return (v + u**2 * _chi(alpha * u)) / beta, (v - term) / beta


@np.errstate(all="ignore")
def parameter_derivatives(x: Array, alpha: float, beta: float) -> Array:
    """Return the two derivatives of `formulas.ab_term`, stacked; NaN outside its domain."""
    if abs(alpha) > abs(beta):
        return parameter_derivatives(-x, beta, alpha)[::-1]
    term = formulas.ab_term(x, alpha, beta, formulas.series_coefficients(alpha, beta))
    both = np.where(np.abs(beta * x) <= 1, _near(x, alpha, beta), _far(x, alpha, beta, term))
    if alpha * beta > 0:  # Where the exponential dominates, the term is x / alpha plus a constant.
        s, log_share = alpha + beta, math.log(alpha / (alpha + beta))
        by_alpha = -x / alpha**2 + (beta / s - log_share) / (alpha**2 * beta)
        by_beta = np.full_like(x, -(beta / s + log_share) / (alpha * beta**2))
        both = np.where(s * x > 300, (by_alpha, by_beta), both)
    return np.where(term < np.inf, both, np.nan)
