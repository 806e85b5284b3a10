"""The subspace in which some centroids are furthest apart."""

import itertools

import numpy as np
from scipy.optimize import minimize

from .._engine import eigen
from .._engine.lapack import adjoint
from .._engine.matrices import Matrices
from .._engine.samples import Array
from .maps import congruence
from .means import Objective


def _pair_spectra(centroids: Array) -> tuple[Array, Array, Array, Array]:
    """Return both members of each pair, its log-spectrum, and its generalized eigenvectors."""
    first, second = np.array(list(itertools.combinations(range(len(centroids)), 2))).T.copy()
    factored = Matrices(centroids)
    logs, vectors = eigen.whitened_log_eigh(factored.lower, first, factored.inverse, second)
    return first, second, logs, vectors @ factored.inverse[second]


def total_divergence(centroids: Array, objective: Objective) -> float:
    """Return the sum of the divergences between all pairs."""
    return float(objective.values(_pair_spectra(centroids)[2]).sum())


def _directions_by_share(centroids: Array, objective: Objective) -> Array:
    """Return orthonormal rows, in falling order of the divergence along them.

    The centroids average to the identity. For two, these are their generalized eigenvectors.
    """
    _, _, logs, vectors = _pair_spectra(centroids)
    shares = objective.values(logs.reshape(-1, 1))
    rows = vectors.reshape(-1, vectors.shape[2])
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    if len(centroids) == 2:
        return rows[np.argsort(-shares, kind="stable")]
    return adjoint(np.linalg.eigh(eigen.compose(shares, rows))[1][:, ::-1])


def _ascend(filters: Array, centroids: Array, objective: Objective) -> Array:
    scale = total_divergence(centroids, objective) or 1.0

    def loss(flat: Array) -> tuple[float, Array]:
        current = flat.view(filters.dtype).reshape(filters.shape)
        first, second, logs, vectors = _pair_spectra(congruence(current, centroids))
        slopes = objective.derivatives(logs)[0]
        pulls = np.zeros((len(centroids), len(current), len(current)), filters.dtype)
        np.add.at(pulls, first, eigen.compose(slopes * np.exp(-logs), vectors))
        np.subtract.at(pulls, second, eigen.compose(slopes, vectors))
        gradient = 2 * (pulls @ current @ centroids).sum(axis=0)
        return -objective.values(logs).sum() / scale, -gradient.ravel().view(float) / scale

    best = minimize(
        loss, filters.ravel().view(float), jac=True, method="L-BFGS-B", options={"maxiter": 300}
    )
    return adjoint(np.linalg.qr(adjoint(best.x.view(filters.dtype).reshape(filters.shape)))[0])


def separating_filters(centroids: Array, n_components: int, objective: Objective) -> Array:
    """Return the filters that keep the most divergence and whiten the centroids' average."""
    whitener = Matrices(centroids.mean(axis=0, keepdims=True)).inverse[0]
    whitened = congruence(whitener, centroids)
    filters = _directions_by_share(whitened, objective)[:n_components]
    if len(centroids) > 2 and n_components < len(whitener):
        filters = _ascend(filters, whitened, objective)
        filters = _directions_by_share(congruence(filters, whitened), objective) @ filters
    leading = np.take_along_axis(filters, np.abs(filters).argmax(axis=1, keepdims=True), axis=1)
    return (
        filters * (np.abs(leading) / leading) @ whitener
    )  # Signs that do not depend on the solver.
