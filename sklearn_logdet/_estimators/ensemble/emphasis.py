"""Linear maps of tangent vectors that stretch the directions in which classes differ.

They are soft forms of selection: nothing is cut off, so a wrong guess from few trials costs
little. The exponents are fixed; they were chosen on the tasks of docs/accuracy.md.
"""

import numpy as np

from ..._linalg.lapack import adjoint
from ..._linalg.symmetric import congruence, from_vectors
from ..._utils.storage import Stored
from ..._utils.types import Array


def _class_means(values: Array, codes: Array) -> tuple[Array, Array]:
    """Return the mean of each class that is present, and each sample's position among them."""
    _, positions, counts = np.unique(codes, return_inverse=True, return_counts=True)
    members = positions == np.arange(len(counts))[:, None]
    return np.tensordot(members / counts[:, None], values, 1), positions


def _power_of_mean_square(stack: Array, exponent: float) -> Array:
    rows = stack.reshape(-1, stack.shape[2])
    values, vectors = np.linalg.eigh(adjoint(rows) @ rows)
    relative = np.maximum(values / values[-1], 1e-6) if values[-1] > 0 else np.ones_like(values)
    return vectors * relative**exponent @ adjoint(vectors)


class SpatialEmphasis(Stored, tag="spatial emphasis"):
    """A congruence towards the sources whose power differs between classes, like a soft CSP."""

    def __init__(self, vectors: Array, codes: Array, n: int) -> None:
        self.n, logarithms = n, from_vectors(vectors - vectors.mean(axis=0), n)
        means, positions = _class_means(logarithms, codes)
        quietener = _power_of_mean_square(logarithms - means[positions], -0.125)
        self.filters = _power_of_mean_square(congruence(quietener, means), 0.2) @ quietener

    def __call__(self, vectors: Array) -> Array:
        return (
            congruence(self.filters, from_vectors(vectors, self.n))
            .reshape(len(vectors), -1)
            .view(float)
        )


class EntryEmphasis(Stored, tag="entry emphasis"):
    """Standardises each entry, and weights it by its correlation with the class."""

    def __init__(self, vectors: Array, codes: Array, n: int) -> None:
        centred = vectors - vectors.mean(axis=0)
        means, positions = _class_means(centred, codes)
        between, total = np.bincount(positions) @ means**2, np.sum(centred**2, axis=0)
        # An entry that is zero by structure holds rounding noise, which must not be blown up.
        self.weights = np.divide(
            np.sqrt(between), total, out=np.zeros_like(total), where=total > 1e-16 * total.max()
        )

    def __call__(self, vectors: Array) -> Array:
        return vectors * self.weights
