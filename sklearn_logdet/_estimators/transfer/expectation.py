"""What the training domains tell of a domain that has shown few trials, or trials of one class.

The mean of such trials is partly the domain's shift and partly the trials' own signal. Each part of
it is kept by the share that the shift explains, as in empirical Bayes estimation.
"""

from typing import Any

import numpy as np
from scipy.special import chdtri

from ..._linalg.symmetric import squared_norms
from ..._samples.matrices import MatrixSamples
from ..._utils.storage import Stored
from ..._utils.types import Array
from ...divergences._alpha_beta.divergence import AlphaBeta
from ...divergences._interface import Iteration
from ...divergences._measure import Measure

ENOUGH_TRIALS = 20  # From here on, a domain that shows the usual variety stands on its own.
_MOST_AXES = 8
_FAR = 4  # Times the trials' scatter. A domain so far off may differ in its variety too.


class Expectation(Stored, tag="domain expectation"):
    """The typical centroid of a domain, and how trials and domains scatter along the class axes."""

    def __init__(self, centroids: MatrixSamples, recentred: MatrixSamples, y: Array | None) -> None:
        geometry = Measure(AlphaBeta(), None)
        mean = geometry.mean(centroids, np.ones(len(centroids)), Iteration(tol=1e-6))
        self.centre = centroids.like(mean[None])
        vectors = geometry.to_tangent(recentred, identity_like(recentred), 1)
        self.scatter = float(squared_norms(vectors).mean())
        # Along axes that were fitted to them, trials scatter more than any new ones will.
        order = np.arange(len(vectors)) if y is None else y.argsort(kind="stable")
        fitted, measured = order[::2], order[1::2]
        self.axes = _class_axes(vectors[fitted], None if y is None else y[fitted])
        along = vectors[measured] @ self.axes.T
        self.variances = np.mean(along**2, axis=0)
        self.between = np.sum(_spread(along, None if y is None else y[measured]) ** 2, axis=0)
        shifts = geometry.to_tangent(centroids, self.centre, 1) @ self.axes.T
        self.shift_variances = np.sum(shifts**2, axis=0) / max(len(centroids) - 1, 1)

    def corrected(
        self, centroid: MatrixSamples, trials: MatrixSamples, count: float
    ) -> Array | None:
        """Return a better centre than the centroid of `count` trials, if there is one.

        `trials` are some of them.
        """
        geometry, doubt = Measure(AlphaBeta(), None), max(1 - count / ENOUGH_TRIALS, 0)
        offset = geometry.to_tangent(centroid, self.centre, 1)[0]
        along = self.axes @ offset
        across = offset - along @ self.axes
        noise = doubt * max(self.scatter - self.variances.sum(), 0) / count
        shift = max(across @ across - noise, 0)
        missing = np.zeros(len(self.axes))
        if len(trials) > 1 and shift < _FAR * self.scatter:
            missing = self._missing_variances(geometry.to_tangent(trials, centroid, 1))
        if not (doubt or missing.any()):
            return None
        shifts = np.maximum(self.shift_variances, shift / len(offset))
        errors = missing + doubt * self.variances / min(count, 2)  # Few trials often share a class.
        kept = _share(shift, noise) * across + (_share(shifts, errors) * along) @ self.axes
        return centroid.join(geometry.from_tangent(kept[None], self.centre))[0]

    def _missing_variances(self, vectors: Array) -> Array:
        """Return how much of the classes' variance some trials clearly lack along each axis."""
        seen, freedom = np.var(vectors @ self.axes.T, axis=0, ddof=1), len(vectors) - 1
        is_narrow = seen < self.variances * min(chdtri(freedom, 0.99) / freedom, 0.5)
        shows_classes = self.between > self.variances / 2  # Or else one class looks like several.
        missing = np.minimum(self.variances - seen, self.between) * is_narrow * shows_classes
        # In a domain that is merely rotated, the variance is there, along other axes.
        return missing * (np.var(vectors, axis=0, ddof=1).sum() < self.scatter - missing.sum() / 2)


def _share(signal: Any, noise: Any) -> Any:
    return (signal + 1e-12) / (signal + noise + 1e-12)


def identity_like(X: MatrixSamples) -> MatrixSamples:
    """Return one such sample whose matrices are the identity."""
    stacks = [
        np.broadcast_to(np.eye(s.shape[2], dtype=s.dtype), (1, *s.shape[1:])) for s in X.stacks
    ]
    return X.like(X.join(stacks))


def _spread(vectors: Array, y: Array | None) -> Array:
    """Return rows whose squares add up to the variance between classes, or without any to all."""
    if y is None:
        return vectors / np.sqrt(len(vectors))
    members = y == np.unique(y)[:, None]
    return members @ vectors / np.sqrt(len(vectors) * members.sum(axis=1, keepdims=True))


def _class_axes(vectors: Array, y: Array | None) -> Array:
    """Return the orthonormal axes along which classes differ or, without any, trials do most."""
    spread = _spread(vectors, y)
    most = 2 if y is None else min(len(spread) - 1, _MOST_AXES)
    variances, mixes = (part[..., ::-1][..., :most] for part in np.linalg.eigh(spread @ spread.T))
    kept = variances > 1e-12 * max(variances.max(initial=0), 1)
    return mixes[:, kept].T @ spread / np.sqrt(variances[kept, None])
