"""The subspace in which some centroids are furthest apart."""

import math

import numpy as np
from scipy.optimize import minimize

from ..._linalg import eigen
from ..._linalg.lapack import adjoint, compose
from ..._linalg.symmetric import congruence, with_positive_peaks
from ..._samples.matrices import Matrices
from ..._utils.indices import above_diagonal
from ..._utils.types import Array
from .iterates import Objective

_ROUNDING = 1e-24  # What is left of the divergence between equal centroids.


def _pair_spectra(factored: Matrices, count: int) -> tuple[Array, Array]:
    """Return the log-spectrum and generalized eigenvectors of each pair among the first `count`."""
    _, first, second = above_diagonal(count)
    logs, vectors = eigen.whitened_log_eigh(factored.lower, first, factored.inverse, second)
    return logs, vectors @ factored.inverse.take(second, axis=0)


def _directions_by_share(shares: Array, vectors: Array) -> Array:
    """Return orthonormal rows, in falling order of the divergence along them.

    The centroids average to the identity. For two, these are their generalized eigenvectors.
    """
    rows = vectors.reshape(-1, vectors.shape[2])
    rows = rows / np.sqrt(np.vecdot(rows, rows).real)[:, None]
    if len(vectors) == 1:
        return rows.take((-shares).argsort(kind="stable"), axis=0)
    return adjoint(np.linalg.eigh(compose(shares, rows))[1][:, ::-1])


def _ascend(filters: Array, centroids: Array, objective: Objective, scale: float) -> Array:
    _, first, second = above_diagonal(len(centroids))

    def loss(flat: Array) -> tuple[float, Array]:
        current = flat.view(filters.dtype).reshape(filters.shape)
        logs, vectors = _pair_spectra(Matrices(congruence(current, centroids)), len(centroids))
        slopes = objective.derivatives(logs)[0]
        pulls = np.zeros((len(centroids), len(current), len(current)), filters.dtype)
        np.add.at(pulls, first, compose(slopes * np.exp(-logs), vectors))
        np.subtract.at(pulls, second, compose(slopes, vectors))
        gradient = 2 * (pulls @ current @ centroids).sum(axis=0)
        return -objective.values(logs).sum() / scale, -gradient.ravel().view(float) / scale

    best = minimize(
        loss, filters.ravel().view(float), jac=True, method="L-BFGS-B", options={"maxiter": 300}
    )
    return adjoint(np.linalg.qr(adjoint(best.x.view(filters.dtype).reshape(filters.shape)))[0])


def separate(centroids: Array, size: int, objective: Objective) -> tuple[Array, Array, float]:
    """Return the filters that keep the most divergence, their patterns, and the share they keep.

    The filters whiten the centroids' average.
    """
    count, average = len(centroids), np.add.reduce(centroids) / len(centroids)
    factored = Matrices(np.concatenate([centroids, average[None]]))
    colouring, whitener = factored.lower[-1], factored.inverse[-1]
    logs, vectors = _pair_spectra(factored, count)
    shares = objective.values(logs.reshape(-1, 1))
    total = math.fsum(shares.tolist())
    total = total if total > _ROUNDING else 1.0
    filters = _directions_by_share(shares, vectors @ colouring)[:size]
    if count > 2 and size < len(average):
        whitened = congruence(whitener, centroids)
        filters = _ascend(filters, whitened, objective, total)
        logs, vectors = _pair_spectra(Matrices(congruence(filters, whitened)), count)
        shares = objective.values(logs.reshape(-1, 1))
        filters = _directions_by_share(shares, vectors) @ filters
    # For two classes, the largest shares. For more, all those within the subspace.
    kept = math.fsum(sorted(shares.tolist())[-size * len(logs) :])
    filters = with_positive_peaks(filters) @ whitener  # Signs that no solver decides.
    return filters, (filters @ average).conj(), kept / total
