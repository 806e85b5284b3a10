"""Covariance estimators on stacks of centred signals of shape (count, n_channels, n_times)."""

import warnings

import numpy as np
from scipy.special import gammaincinv
from sklearn.exceptions import ConvergenceWarning

from .._linalg import backends
from .._linalg.formulas import EPSILON
from .._utils.types import Array

_TYLER_ITERATIONS = 300
_LEAST_IMAGINED = 2  # Time samples of uncorrelated channels that shrinkage amounts to.


def diagonals(stack: Array) -> Array:
    """Return a writable view of the diagonal of each matrix."""
    return np.einsum("kii->ki", stack)


def squared(values: Array) -> Array:
    """Return the squared magnitudes."""
    return (values * values.conj()).real if values.dtype.kind == "c" else values * values


def is_flat(variances: Array, means: Array) -> Array:
    """Mark constant channels, which removing the mean leaves at its rounding error, not at 0."""
    return variances <= (256 * EPSILON) ** 2 * squared(means)


def clear_channels(covariances: Array, chosen: Array) -> None:
    """Set the rows and columns of the channels that `chosen` marks to 0, in place."""
    covariances[chosen[:, :, None] | chosen[:, None, :]] = 0


def fill_in(covariances: Array, flat: Array, typical: Array) -> None:
    """Give the channels that `flat` marks their typical variance and no covariance, in place."""
    clear_channels(covariances, flat)
    diagonals(covariances)[flat] = np.broadcast_to(typical, flat.shape)[flat]


def geometric_means(log_sums: Array, counts: Array) -> Array:
    """Return each channel's typical variance, from the trials in which it was not flat."""
    # A channel that is always flat gets a constant, so it adds nothing to any divergence.
    overall = log_sums.sum() / max(counts.sum(), 1)
    return np.exp(
        np.divide(log_sums, counts, out=np.full_like(log_sums, overall), where=counts > 0)
    )


def moments(signals: Array, centres: bool = True) -> tuple[Array, Array]:
    """Return each sample's mean, or zeros unless `centres`, and its second moments about that."""
    count, n, n_times = signals.shape
    return backends.for_moments(n, count, n_times)(signals, centres)


def second_moments(signals: Array) -> Array:
    """Return the mean outer product of each sample's time points."""
    return moments(signals, centres=False)[1]


def _standardizers(variances: Array, target: str) -> Array:
    """Return what turns the covariances into matrices with a mean diagonal of 1."""
    if target == "identity":
        variances = np.broadcast_to(variances.mean(axis=1, keepdims=True), variances.shape)
    return 1 / variances


def _squared_norms(covariances: Array, scale: Array) -> Array:
    return (scale[:, None, :] @ squared(covariances) @ scale[:, :, None]).ravel()


def _error_share(error: Array, distance: Array) -> Array:
    """Return the squared error over the squared distance from the target, at most 1."""
    return np.divide(error, distance, out=np.ones(len(error)), where=distance > error)


def oas_intensity(covariances: Array, n_times: int, target: str, n_flat: Array | int) -> Array:
    """Return the weight of the target by the OAS rule, in scikit-learn's form."""
    n = covariances.shape[1] - n_flat
    scale = _standardizers(diagonals(covariances).real, target)
    norms = _squared_norms(covariances, scale) - n_flat
    return _error_share((norms + n**2) / (n_times + 1), norms - n)


def correlation_intensity(
    covariances: Array, n_times: float, target: str, n_flat: Array | int
) -> Array:
    """Return the weight of the diagonal by Schäfer and Strimmer's rule, for Gaussian samples.

    It is the variance of the sample correlations over their sum of squares. OAS also counts the
    variance of the diagonal, which is not shrunk here, and so shrinks few channels far too much.
    """
    size = covariances.shape[1]
    n, scale = size - n_flat, 1 / diagonals(covariances).real
    squares = squared(covariances) * scale[:, None, :]
    squares *= scale[:, :, None]
    squares = squares.reshape(len(squares), -1)
    second, fourth = squares.sum(axis=1) - size, np.vecdot(squares, squares) - size
    intensity = _error_share((n * (n - 1) - 2 * second + fourth) / (n_times - 1), second)
    # The floor keeps dependent channels definite. The ceiling, the weight of n imagined time
    # samples, stops the few noisy terms of a small matrix from wiping out a real correlation.
    return np.minimum(np.maximum(intensity, _LEAST_IMAGINED / n_times), n / (n + n_times))


RULES = {"schaefer_strimmer": correlation_intensity, "oas": oas_intensity}


def shrinkage_intensity(
    rule: str | float, covariances: Array, signals: Array, target: str, n_flat: Array | int
) -> Array:
    """Return the weight of the target: a fixed one, or by one of the `RULES` or "ledoit_wolf".

    `n_flat` channels of each sample have a stand-in variance and no covariance. They do not count.
    """
    count, n_channels, n_times = signals.shape
    if not isinstance(rule, str):
        return np.full(count, rule)
    if rule in RULES or n_times == 2:  # Ledoit and Wolf see no error in two centred samples.
        return RULES.get(rule, oas_intensity)(covariances, n_times, target, n_flat)
    scale = _standardizers(diagonals(covariances).real, target)
    norms = _squared_norms(covariances, scale)
    fourth_moments = ((scale[:, None, :] @ squared(signals)) ** 2).mean(axis=(1, 2))
    error = np.maximum(fourth_moments - (norms - n_flat), 0) / n_times
    return _error_share(error, norms - n_channels)


def shrink(covariances: Array, intensity: Array, target: str) -> None:
    """Move covariances towards their own diagonal or a multiple of the identity, in place."""
    variances = diagonals(covariances).real.copy()
    covariances *= (1 - intensity)[:, None, None]
    if target == "identity":
        variances += intensity[:, None] * (variances.mean(axis=1, keepdims=True) - variances)
    diagonals(covariances)[:] = variances


def tyler(
    signals: Array, start: Array, flat: Array, rule: str | float, target: str, n_flat: Array
) -> Array:
    """Return Tyler's M-estimates, shrunk at each step and scaled as a Gaussian's covariance.

    `flat` marks the channels whose variance has to stay what it is in `start`.
    """
    covariances, pending = start.copy(), np.arange(len(start))
    halves = 1.0 if signals.dtype.kind == "c" else 0.5  # Degrees of freedom of a channel, over 2.
    gaussian_median = gammaincinv(halves * (~flat).sum(axis=1), 0.5) / halves
    for _ in range(_TYLER_ITERATIONS):
        old, data = covariances[pending], signals[pending]
        distances = squared(np.linalg.inv(np.linalg.cholesky(old)) @ data).sum(axis=1)
        weights = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
        weighted = data * np.sqrt(weights * signals.shape[1])[:, None, :]
        new = second_moments(weighted)
        # Tyler's equation leaves the scale free: pin it by the median distance.
        live = ~flat[pending]
        drift = np.mean(diagonals(new).real / diagonals(old).real, axis=1, where=live)
        middle = np.nanmedian(np.where(distances > 0, distances, np.nan), axis=1)
        new *= (middle / gaussian_median[pending] / drift)[:, None, None]
        diagonals(new)[~live] = diagonals(start)[pending][~live]
        shrink(new, shrinkage_intensity(rule, new, weighted, target, n_flat[pending]), target)
        covariances[pending] = new
        scales = np.sqrt(diagonals(new).real)
        change = np.abs(new - old) / scales[:, :, None] / scales[:, None, :]
        pending = pending[change.max(axis=(1, 2)) > 1e-8]
        if not pending.size:
            return covariances
    warnings.warn(
        f"Tyler's estimator did not converge on {len(pending)} samples: their entries still move "
        f"by up to {change.max():.1e}. Give a larger shrinkage.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return covariances
