"""Turning a recentred domain so that its classes lie where those of other domains do."""

from typing import Any

import numpy as np

from ..._linalg import eigen
from ..._linalg.lapack import compose
from ..._linalg.symmetric import congruence, polar_factor, squared_norms
from ..._utils.storage import Stored
from ..._utils.types import Array


class ClassSums(Stored, tag="class sums"):
    """A domain's logarithms in one run of blocks, summed by class, and its rotation."""

    def __init__(self, stack: Array, labels: Array, earlier: "ClassSums | None") -> None:
        n = stack.shape[2]
        logs = compose(*eigen.log_eigh(stack.reshape(-1, n, n), 1)).reshape(stack.shape)
        self.sums: dict[Any, Array] = dict(earlier.sums) if earlier else {}
        self.sizes: dict[Any, int] = dict(earlier.sizes) if earlier else {}
        self.squares: Array = np.sum(np.abs(logs) ** 2, axis=(0, 2, 3)) + (
            earlier.squares if earlier else 0
        )
        for label in np.unique(labels).tolist():
            self.sums[label] = self.sums.get(label, 0) + logs[labels == label].sum(axis=0)
            self.sizes[label] = self.sizes.get(label, 0) + int(np.sum(labels == label))
        self.rotations = np.broadcast_to(np.eye(n), stack.shape[1:])

    @property
    def count(self) -> int:
        """The number of labelled trials."""
        return sum(self.sizes.values())

    def turn_towards(self, others: list["ClassSums"]) -> None:
        """Find the rotation onto the class means of other domains, as those are rotated."""
        shared = [label for label in self.sums if any(label in one.sums for one in others)]
        if not shared:
            return
        templates = []
        for label in shared:
            having = [one for one in others if label in one.sums]
            total = sum(congruence(one.rotations, one.sums[label][None])[0] for one in having)
            templates.append(total / sum(one.sizes[label] for one in having))
        explained = sum(
            squared_norms(self.sums[label]) / size for label, size in self.sizes.items()
        )
        noise = np.maximum(self.squares - explained, 0) / max(self.count - len(self.sizes), 1)
        sizes = np.array([self.sizes[label] for label in shared])
        means = np.array([self.sums[label] / self.sizes[label] for label in shared])
        self.rotations = _rotation_onto(means, np.array(templates), sizes, noise)


def _rotation_onto(means: Array, templates: Array, sizes: Array, noise: Array) -> Array:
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
