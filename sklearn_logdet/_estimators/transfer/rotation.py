"""Turning a recentred domain so that its classes lie where those of other domains do."""

import numpy as np

from ..._linalg import eigen
from ..._linalg.symmetric import polar_factor
from ..._utils.types import Array


def class_logarithms(stack: Array, labels: Array, classes: Array) -> tuple[Array, Array, Array]:
    """Return each class's mean logarithm and size, and each block's variance within classes."""
    n, members = stack.shape[2], labels == classes[:, None]
    logs = eigen.compose(*eigen.log_eigh(stack.reshape(-1, n, n), 1)).reshape(stack.shape)
    sizes = members.sum(axis=1)
    means = np.tensordot(members / np.maximum(sizes, 1)[:, None], logs, 1)
    residuals = np.abs(logs - np.tensordot(members.T, means, 1)) ** 2
    return means, sizes, residuals.sum(axis=(0, 2, 3)) / max(len(logs) - np.count_nonzero(sizes), 1)


def rotation_onto(means: Array, templates: Array, sizes: Array, noise: Array) -> Array:
    """Return for each block the R that takes each ``R @ mean @ R^H`` nearest to its template.

    It stays the nearer to the identity, the more `noise` the means have.
    """
    n, shares = means.shape[2], (sizes / sizes.sum())[:, None, None, None]
    pull = np.count_nonzero(sizes) * noise[:, None, None] / (sizes.sum() * n) * np.eye(n)
    # With this lift the objective is convex, so that each step raises it.
    norms = np.linalg.norm(means, 2, axis=(2, 3)) * np.linalg.norm(templates, 2, axis=(2, 3))
    lift = np.sum(shares * norms[:, :, None, None], axis=0) + 1e-12
    rotations = np.broadcast_to(np.eye(n), means.shape[1:])
    for _ in range(500):
        ascent = np.sum(shares * (templates @ rotations @ means), axis=0) + pull
        rotations, before = polar_factor(ascent + lift * rotations), rotations
        if np.abs(rotations - before).max() < 1e-4:
            break
    return rotations
