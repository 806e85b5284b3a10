"""Element-wise mathematics, written once for NumPy arrays and for SIMD lanes.

Both sides of every ``np.where`` are evaluated, so NumPy callers silence floating-point
warnings. ``x`` is the logarithm of an eigenvalue of ``P @ inv(Q)``. Equation numbers are
those of Cichocki, Cruces and Amari (2015).
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

Values = Any  # A float64 array, or lanes inside a kernel.

PLAIN, MEAN, JENSEN = 0, 1, 2  # Eq. (10), and its symmetrisations (41) and (42).
MODES = {None: PLAIN, "mean": MEAN, "jensen": JENSEN}

EPSILON = 2.0**-52
TOLERANCE = 2e-10  # Errors are estimated, not bounded: stay five times inside the promised 1e-9.
CLOSE = 0.6  # Up to this max |x|, working on P - Q is more accurate than working on factors.
_SERIES_LENGTH = 18  # 1 / 19! is below rounding.
_EXP_LIMIT = 600.0


def log1p_over(c: float, z: Values) -> Values:
    """Return log1p(c z) / c, extended by its limits at c = 0 and at 1 + c z <= 0."""
    if c == 0.0:
        return z
    return np.where(c * z > -1.0, np.log1p(c * z), -np.inf) * (1.0 / c)


def expm1_over(c: float, z: Values) -> Values:
    """Return expm1(c z) / c, extended by its limit at c = 0."""
    if c == 0.0:
        return z
    return np.expm1(c * z) * (1.0 / c)


@functools.lru_cache(maxsize=256)
def series_coefficients(alpha: float, beta: float) -> np.ndarray:
    """Return the Taylor coefficients that `ab_term` needs, highest power first."""
    small, large = sorted((alpha, beta), key=abs)
    ratio = small / large if large else 0.0
    coefficients, geometric_sum = [], 1.0
    for k in range(_SERIES_LENGTH):
        coefficients.append(geometric_sum / math.factorial(k + 2))
        geometric_sum = 1.0 - ratio * geometric_sum
    return np.array(coefficients[::-1])


def ab_term(x: Values, alpha: float, beta: float, series: Values) -> Values:
    """Return one eigenvalue's share of eq. (10), for any (alpha, beta)."""
    if abs(alpha) > abs(beta):
        alpha, beta, x = beta, alpha, -x  # Dual symmetry, eq. (35).
    if beta == 0.0:
        return 0.5 * x * x
    s, y = alpha + beta, beta * x
    # The closed form subtracts its own first-order term, so it cancels for small y.
    near = np.abs(y) <= 1.0
    polynomial = series[0] * y + series[1]
    for k in range(2, _SERIES_LENGTH):
        polynomial = polynomial * y + series[k]
    inner = log1p_over(alpha, np.where(near, x * y * polynomial, expm1_over(s, x)))
    term = np.where(near, inner, inner - x) * (1.0 / beta)
    overflows = s * x > _EXP_LIMIT
    if np.any(overflows):
        if alpha == 0.0:
            term = np.where(overflows, np.expm1(y - 2.0 * math.log(abs(beta))), term)
        elif alpha * beta > 0.0:
            term = np.where(overflows, (x + math.log(alpha / s) / beta) / alpha, term)
    return term


def squared_chord(x: Values, s: float) -> Values:
    """Return (2 sinh(s x / 2) / s)^2 of eq. (44) for s >= 0, in a form that cannot cancel."""
    u = expm1_over(s, np.abs(x))
    return u * (u / (1.0 + s * u))


def symmetrized_term(x: Values, alpha: float, beta: float, mode: int, series: Values) -> Values:
    """Return one eigenvalue's share of eq. (10), (41) or (42), as `mode` says."""
    if alpha == 0.0 and beta == 0.0 and mode != JENSEN:
        return 0.5 * x * x
    if mode == PLAIN:
        return ab_term(x, alpha, beta, series)
    s, first = abs(alpha + beta), np.abs(x)
    if mode == JENSEN:
        to_midpoint = -np.log1p(0.5 * np.expm1(-first))
        first, second = to_midpoint, to_midpoint - first
    elif np.any(s * first > _EXP_LIMIT):
        second = -first
    else:
        return 0.5 * log1p_over(alpha * beta, squared_chord(first, s))
    return 0.5 * (ab_term(first, alpha, beta, series) + ab_term(second, alpha, beta, series))


def shrunk_log(x: Values, log_threshold: float, power: float, dropped: float) -> Values:
    """Return the logarithm of eq. (107), or `dropped` for an eigenvalue that it sets to 0."""
    shrunk = x
    if power < np.inf:
        shrunk = x + np.log(-np.expm1(power * (log_threshold - x)))
    return np.where(x > log_threshold, shrunk, dropped)


def log_power_mean(logs: Values, n: int, sign: float, order: float) -> Values:
    """Return the logarithm of eq. (92) for ``sign * logs[:n]``, leaving out any NaN."""
    # Measured from the entry that dominates, no power overflows and order 0 is regular.
    direction = 1.0 if order >= 0.0 else -1.0
    top = count = total = np.where(np.isnan(logs[0]), 0.0, 0.0)  # Zeros of the right kind.
    top = top - np.inf
    for k in range(n):
        top = np.where(direction * sign * logs[k] > top, direction * sign * logs[k], top)
    if abs(order) == np.inf:
        return direction * top
    for k in range(n):
        term = expm1_over(abs(order), direction * sign * logs[k] - top)
        total = total + np.where(np.isnan(logs[k]), 0.0, term)
        count = count + np.where(np.isnan(logs[k]), 0.0, 1.0)
    return direction * (top + log1p_over(abs(order), total / count))


def gamma_divergence(logs: Values, n: int, sign: float, upper: float, lower: float) -> Values:
    """Return eq. (94), and 0 if no eigenvalue is left."""
    gap = log_power_mean(logs, n, sign, upper) - log_power_mean(logs, n, sign, lower)
    return np.where(gap > 0.0, gap, 0.0)


def is_clearly_valid(
    condition: Values, asymmetry: Values, most_condition: float, most_asymmetry: float
) -> Values:
    """Return whether factoring alone shows a matrix to be symmetric and positive definite."""
    return (condition < most_condition) & (asymmetry <= most_asymmetry)


def spectrum_error(low: Values, high: Values, condition: Values) -> Values:
    """Estimate the error in fast log-eigenvalues that the careful route would remove.

    `low` and `high` are the extreme eigenvalues and `condition` is the sum of the two
    matrices' condition estimates. An eigensolver errs by ``eps * high``. Factoring errs by
    ``eps * condition``, which only close pairs can avoid.
    """
    close = (low > math.exp(-CLOSE)) & (high < math.exp(CLOSE))
    error = EPSILON * (high / low + np.where(close, condition, 0.0))
    return np.where((low > 1e-30) & (high < 1e30), error, np.inf)


def ab_if_trusted(total: Values, error: Values, alpha: float, beta: float) -> Values:
    """Return the divergence `total`, or NaN where `error` could move it too far."""
    # f'' = (1 - alpha f') (1 + beta f') bounds the slope f' in terms of the value f.
    slope = np.sqrt(2.0 * total) + max(abs(alpha), abs(beta)) * total
    if alpha * beta > 0.0:
        slope = np.minimum(slope, 1.0 / min(abs(alpha), abs(beta)))
    elif alpha * beta < 0.0:
        slope = slope * (1.0 + np.expm1(-alpha * beta * total))
    finite = np.where(error * slope < TOLERANCE * total, total, np.nan)
    return np.where((total > 1e308) & (error < TOLERANCE), total, finite)


def ab_from_determinants(
    of_mix: Values, of_p: Values, of_q: Values, condition: Values, alpha: float, beta: float
) -> Values:
    """Return eq. (24) from three log-determinants, or NaN where they cancel too far."""
    gap = of_mix - alpha * of_p - beta * of_q
    error = EPSILON * (condition + np.abs(of_p) + np.abs(of_q))
    return np.where(error < TOLERANCE * gap, gap * (1.0 / (alpha * beta)), np.nan)


def stein_from_trace(
    trace: Values, of_p: Values, of_q: Values, condition: Values, n: int
) -> Values:
    """Return Stein's loss from tr(P Q^-1) and two log-determinants, or NaN where they cancel."""
    loss = trace - n + (of_q - of_p)
    error = condition * (1.0 + trace * (1.0 / n)) + (np.abs(of_p) + np.abs(of_q))
    return np.where(error * (EPSILON / TOLERANCE) < loss, loss, np.nan)


@np.errstate(all="ignore")
def ab_derivatives(x: np.ndarray, alpha: float, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the first two derivatives of `ab_term`, for alpha and beta that are not negative."""
    # Dual symmetry maps x < 0 to x > 0, where nothing cancels.
    own, other = np.where(x > 0, alpha, beta), np.where(x > 0, beta, alpha)
    u = expm1_over(alpha + beta, np.abs(x))
    slope = 1.0 / (own + 1.0 / u)
    return np.copysign(slope, x), np.fmax((1.0 + other * slope) / (1.0 + own * u), 0.0)


@functools.lru_cache(maxsize=256)
def direct_point(alpha: float, beta: float, mode: int) -> tuple[float, float] | None:
    """Return the same divergence's point on alpha + beta = 1, if it needs no spectrum."""
    smaller = min(abs(alpha), abs(beta))  # Near an axis the determinants would cancel.
    on_the_line = abs(abs(alpha + beta) - 1) <= EPSILON
    if not on_the_line or alpha * beta < 0 or 0 < smaller <= 1e-3 or mode == JENSEN:
        return None
    return (alpha, beta) if alpha + beta > 0 else (-beta, -alpha)  # By eqs. (34) and (35).


def average_of_directions(
    directed: Callable[[float, float], Values], alpha: float, beta: float, mode: int
) -> Values:
    """Evaluate `directed`, and for eq. (41) also its reverse, which swaps the parameters."""
    values = directed(alpha, beta)
    if mode == MEAN and alpha != beta:
        return 0.5 * (values + directed(beta, alpha))
    return values
