"""Derivatives of the AB divergence with respect to alpha and beta."""

import math
from typing import Any

import numpy as np

from .._utils.types import Array
from . import formulas

_ORDERS = range(2, 22)


def _polynomial(x: Array, coefficients: list[Any]) -> Array:
    """Evaluate one or several power series, lowest order first, by one matrix product."""
    return np.transpose(coefficients) @ np.vander(x, len(coefficients), increasing=True).T


def _chi(z: Array) -> Array:
    """Return (z / (1 + z) - log1p(z)) / z^2."""
    series = _polynomial(z, [(-1) ** (k + 1) * (1 - 1 / k) for k in _ORDERS])
    return np.where(np.abs(z) < 0.1, series, (z / (1 + z) - np.log1p(z)) / z**2)


def _near(x: Array, alpha: float, beta: float) -> tuple[Array, Array]:
    # p(u, v) sums (u^k + u^(k-1) v + ... + v^k) / (k + 2)! at u = beta x and v = -alpha x. Each
    # numerator h is homogeneous, so p and its derivatives are power series in y = beta x.
    ratio, h, h_u, h_v, series = -alpha / beta if beta else 0.0, 1.0, 0.0, 0.0, []
    for k, order in enumerate(_ORDERS):
        h_u, h_v = h + h_u, h_v + (k + 1) * ratio**k
        series.append(np.array([h, h_u / (order + 1), h_v / (order + 1)]) / math.factorial(order))
        h += ratio ** (k + 1)
    p, p_u, p_v = _polynomial(beta * x, series)
    z = alpha * beta * x**2 * p
    shared = (x**2 * p) ** 2 * _chi(z)
    return beta * shared - x * x * x * p_v / (1 + z), alpha * shared + x * x * x * p_u / (1 + z)


def _far(x: Array, alpha: float, beta: float, term: Array) -> tuple[Array, Array]:
    y, u = (alpha + beta) * x, formulas.expm1_over(alpha + beta, x)
    series = _polynomial(y, [(k - 1) / math.factorial(k) for k in _ORDERS])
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
    both, near = np.empty((2, *x.shape)), np.abs(beta * x) <= 1
    both[:, near] = _near(x[near], alpha, beta)
    both[:, ~near] = _far(x[~near], alpha, beta, term[~near])
    if alpha * beta > 0:  # Where the exponential dominates, the term is x / alpha plus a constant.
        s, log_share = alpha + beta, math.log(alpha / (alpha + beta))
        by_alpha = -x / alpha**2 + (beta / s - log_share) / (alpha**2 * beta)
        by_beta = np.full_like(x, -(beta / s + log_share) / (alpha * beta**2))
        both = np.where(s * x > 300, (by_alpha, by_beta), both)
    return np.where(term < np.inf, both, np.nan)
