"""Kernel ridge regression with an intercept, regularised by closed-form leave-one-out."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from .._utils.indices import slices
from .._utils.storage import Stored
from .._utils.types import Array

RELATIVE_RIDGES = np.geomspace(0.003, 30, 13)  # Times the mean eigenvalue.


def _centred(kernel: Array) -> Array:
    kernel = kernel - kernel.mean(axis=0)
    return kernel - kernel.mean(axis=1, keepdims=True)


class Ridge(Stored, tag="ridge"):
    """Fits targets on the clearly positive part of a kernel, which may be indefinite."""

    def fit(self, kernel: Array, targets: Array) -> Array:
        """Choose the ridge and fit; return features whose dot products are the part used."""
        values, vectors = eigh(_centred(kernel), driver="evd", check_finite=False)
        kept = values > max(-values[0], 1e-10 * values[-1], 1e-14)
        values, vectors, count = values[kept], vectors[:, kept], len(kernel)
        centred, scale = targets - targets.mean(axis=0), values.sum() / count or 1.0
        errors = leave_one_out_errors(values, vectors, centred, 1 / count, scale * RELATIVE_RIDGES)
        self.relative_ridge = float(np.exp(plausibility(errors, count) @ np.log(RELATIVE_RIDGES)))
        shrunk = (vectors.T @ centred) / (values + scale * self.relative_ridge)[:, None]
        self.coefficients = vectors @ shrunk
        self.intercept = targets.mean(axis=0) - kernel.mean(axis=0) @ self.coefficients
        return vectors * np.sqrt(values)

    def predict(self, rows: Array) -> Array:
        """Return the fitted values for rows of kernel values with the training samples."""
        return rows @ self.coefficients + self.intercept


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


def held_out_predictions(
    kernel: Array, rows: Array, targets: Array, relative_ridge: float
) -> Array:
    """Fit on a positive semi-definite kernel with a given ridge, and predict for `rows`."""
    system = _centred(kernel)
    np.einsum("ii->i", system)[:] += relative_ridge * max(system.trace() / len(system), 1e-12)
    coefficients = cho_solve(
        cho_factor(system, overwrite_a=True, check_finite=False), targets - targets.mean(axis=0)
    )
    return (rows - kernel.mean(axis=0)) @ coefficients + targets.mean(axis=0)
