"""Kernel ridge regression with an intercept, regularised by closed-form leave-one-out."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

Array = np.ndarray
_RELATIVE_RIDGES = np.geomspace(0.003, 30, 13)  # Times the mean eigenvalue.


def _centred(kernel: Array) -> Array:
    kernel = kernel - kernel.mean(axis=0)
    return kernel - kernel.mean(axis=1, keepdims=True)


class Ridge:
    """Fits targets on the clearly positive part of a kernel, which may be indefinite."""

    def fit(self, kernel: Array, targets: Array) -> Array:
        """Choose the ridge and fit; return features whose dot products are the part used."""
        values, vectors = eigh(_centred(kernel), driver="evd", check_finite=False)
        kept = values > max(-values[0], 1e-10 * values[-1], 1e-14)
        values, vectors, count = values[kept], vectors[:, kept], len(kernel)
        centred = targets - targets.mean(axis=0)
        projected, squares = vectors.T @ centred, vectors**2
        scale = values.sum() / count or 1.0

        def leave_one_out_error(ridge: float) -> float:
            shares = values / (values + ridge)
            residuals = centred - vectors @ (shares[:, None] * projected)
            return np.mean((residuals / (1 - 1 / count - squares @ shares)[:, None]) ** 2)

        errors = np.array([leave_one_out_error(scale * ridge) for ridge in _RELATIVE_RIDGES])
        self.relative_ridge = float(np.exp(_plausibility(errors, count) @ np.log(_RELATIVE_RIDGES)))
        self.coefficients = vectors @ (projected / (values + scale * self.relative_ridge)[:, None])
        self.intercept = targets.mean(axis=0) - kernel.mean(axis=0) @ self.coefficients
        return vectors * np.sqrt(values)

    def predict(self, rows: Array) -> Array:
        """Return the fitted values for rows of kernel values with the training samples."""
        return rows @ self.coefficients + self.intercept


def _plausibility(errors: Array, n_samples: int) -> Array:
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
