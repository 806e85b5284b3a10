"""Kernel ridge regression with an intercept, regularised by closed-form leave-one-out."""

from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.spatial.distance import squareform
from scipy.stats import median_abs_deviation

from .._utils.indices import slices
from .._utils.storage import Stored
from .._utils.types import Array

RELATIVE_RIDGES = np.geomspace(0.003, 30, 13)  # Times the mean eigenvalue.
_LEAST_SPREAD = 0.1  # Of the typical squared distance. A few distances may be alike by chance.


def _centred(kernel: Array, weights: Array) -> tuple[Array, Array]:
    """Return the centred kernel times the roots of the weights, and its columns' means before."""
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    means = shares @ kernel
    centred = kernel - means
    centred -= (means - shares @ means)[:, None]
    if np.ptp(weights) or weights[0] != 1:
        centred *= roots[:, None] * roots
    return centred, means


def _clearly_positive(values: Array) -> Array:
    return values > max(-values[0], 1e-10 * values[-1], 1e-14)


class Ridge(Stored, tag="ridge"):
    """Fits targets on the clearly positive part of a kernel, which may be indefinite.

    The weights of the samples should average to about 1.
    """

    def fit(self, kernel: Array, targets: Array, weights: Array) -> Array:
        """Choose the ridge and fit; return features whose dot products are the part used."""
        system, means = _centred(kernel, weights)
        values, vectors = eigh(system, driver="evd", overwrite_a=True, check_finite=False)
        kept, shares, roots = (
            _clearly_positive(values),
            weights / weights.sum(),
            np.sqrt(weights)[:, None],
        )
        values, vectors = values[kept], vectors[:, kept]
        centred, scale = roots * (targets - shares @ targets), values.sum() / weights.sum() or 1.0
        errors = leave_one_out_errors(values, vectors, centred, shares, scale * RELATIVE_RIDGES)
        self._choose(errors, len(kernel))
        shrunk = (vectors.T @ centred) / (values + scale * self.relative_ridge)[:, None]
        self.coefficients = roots * (vectors @ shrunk)
        self.intercept = shares @ targets - means @ self.coefficients
        return vectors * np.sqrt(values) / roots

    def _choose(self, errors: Array, n_samples: int) -> None:
        self.relative_ridge = float(
            np.exp(plausibility(errors, n_samples) @ np.log(RELATIVE_RIDGES))
        )

    def fit_with(
        self, relative_ridge: float, kernel: Array, targets: Array, weights: Array
    ) -> Self:
        """Fit with a given ridge, in far less time. The kernel has to be positive semi-definite."""
        (system, means), roots = _centred(kernel, weights), np.sqrt(weights)[:, None]
        level = np.average(targets, axis=0, weights=weights)
        np.einsum("ii->i", system)[:] += relative_ridge * max(system.trace() / weights.sum(), 1e-12)
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        self.relative_ridge = relative_ridge
        self.coefficients = roots * cho_solve(factor, roots * (targets - level), check_finite=False)
        self.intercept = level - means @ self.coefficients
        return self

    def fit_on_landmarks(self, rows: Array, basis: Array, targets: Array, weights: Array) -> Self:
        """Fit on each sample's kernel values with some landmarks, in linear time.

        `basis` is their `landmark_basis`. With so many samples, generalised cross-validation is as
        good as leave-one-out, and needs no second pass over them.
        """
        used, shares = np.flatnonzero(weights), weights / weights.sum()
        means, level = shares @ rows, shares @ targets
        scatter, products = np.zeros((len(means),) * 2), np.zeros((len(means), len(level)))
        for part in (used[part] for part in slices(len(used), 2048)):
            roots = np.sqrt(weights[part, None])
            centred = (rows[part] - means) * roots
            scatter += centred.T @ centred
            products += centred.T @ (roots * (targets[part] - level))
        values, vectors = eigh(basis.T @ scatter @ basis, driver="evd", check_finite=False)
        values, projected = np.maximum(values, 0), vectors.T @ (basis.T @ products)
        scale = values.sum() / weights.sum() or 1.0
        inverses = 1 / (values + scale * RELATIVE_RIDGES[:, None])
        explained = (inverses * (2 - values * inverses)) @ np.vecdot(projected, projected)
        residual = weights @ np.sum((targets - level) ** 2, axis=1) - explained
        self._choose(residual / (len(used) - 1 - inverses @ values) ** 2, len(used))
        shrunk = projected / (values + scale * self.relative_ridge)[:, None]
        self.coefficients = basis @ (vectors @ shrunk)
        self.intercept = level - means @ self.coefficients
        return self

    def fit_nearest_mean(self, kernel: Array, indicators: Array, weights: Array) -> Self:
        """Score each class by minus the squared distance from its mean, over the spread of such.

        That needs no ridge, and so serves where too few samples can be held out to choose one.
        """
        shares = indicators * weights[:, None] / (weights @ indicators)
        squares = 2 - 2 * squareform(kernel, checks=False)
        spread = median_abs_deviation(squares, scale="normal")
        unit = max(spread, _LEAST_SPREAD * np.median(squares), 1e-12)
        self.relative_ridge = np.nan
        self.coefficients = 2 * shares / unit
        # A mean of few samples lies farther from all others, by those samples' own scatter.
        are_mates = squareform(indicators @ indicators.T, checks=False) > 0
        scatter = np.median(squares[are_mates]) / 2 if are_mates.any() else 0
        self.intercept = np.sum(shares * (scatter * shares - kernel @ shares), axis=0) / unit
        return self

    def predict(self, rows: Array) -> Array:
        """Return the fitted values for rows of kernel values with the training samples."""
        return rows @ self.coefficients + self.intercept


def landmark_basis(kernel: Array) -> Array:
    """Return the map from kernel values with these landmarks to orthonormal features."""
    values, vectors = eigh(kernel, driver="evd", check_finite=False)
    kept = _clearly_positive(values)
    return vectors[:, kept] / np.sqrt(values[kept])


def leave_one_out_errors(
    values: Array, vectors: Array, targets: Array, shares: Array | float, ridges: Array
) -> Array:
    """Return the mean squared leave-one-out error with each ridge.

    `values` and `vectors` decompose the centred kernel. With weights, its rows and columns and the
    centred `targets` are scaled by their roots, and `shares` are the weights over their sum.
    """
    kept = values / (values + ridges[:, None])
    projected, own_parts = vectors.T @ targets, shares + kept @ (vectors**2).T
    errors = np.empty(len(ridges))
    for part in slices(len(ridges), 2**20 // targets.size):
        residuals = targets.T - (kept[part, None] * projected.T) @ vectors.T
        residuals /= np.maximum(1 - own_parts[part, None], 1e-12)
        errors[part] = np.mean(residuals**2, axis=(1, 2))
    return errors


def plausibility(errors: Array, n_samples: int) -> Array:
    """Return weights for competing models: the root of a Gaussian likelihood of their errors.

    On few samples it averages, where choosing the best would follow noise; on many, it chooses.
    """
    errors = np.maximum(errors, 1e-12)
    weights = (errors / errors.min()) ** (-n_samples / 4)
    return weights / weights.sum()
