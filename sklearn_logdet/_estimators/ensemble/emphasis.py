"""Linear maps that stretch the directions in which the targets show.

They are soft forms of selection: nothing is cut off, so a wrong guess from few trials costs
little. The exponents are fixed; they were chosen on the tasks of docs/accuracy.md.
"""

from typing import Any

import numpy as np

from ..._linalg import eigen
from ..._linalg.lapack import adjoint, compose
from ..._linalg.symmetric import with_positive_peaks
from ..._linalg.vectorizing import as_vectors, vector_length
from ..._samples.matrices import MatrixSamples
from ..._samples.vectors import VectorLayout
from ..._utils.indices import slices
from ..._utils.storage import Stored
from ..._utils.types import Array
from .coordinates import Coordinates

_SHARE_EXPONENT = 2.5  # A block counts by this power of the share of it that the targets explain.


class Effects:
    """How anything that the samples have depends on their targets. Weights may be 0."""

    def __init__(self, targets: Array, weights: Array, is_regression: bool) -> None:
        self.shares = weights / weights.sum()
        if is_regression:  # Uncorrelated targets of unit variance.
            targets = targets - self.shares @ targets
            variances, axes = np.linalg.eigh(targets.T * self.shares @ targets)
            targets = targets @ (axes / np.sqrt(np.maximum(variances, 1e-12)))
        self.sizes = np.maximum(self.shares @ targets**2, 1e-12)
        averages = targets.T * self.shares / self.sizes[:, None]
        # Times the samples, each class's mean about the overall one, or each target's slope.
        self.contrasts = averages - averages.sum(axis=1, keepdims=True) * self.shares

    def explained_and_total(self, columns: Array) -> tuple[Array, Array]:
        """Return the variance of each column that the targets explain, and its whole variance."""
        explained = self.sizes @ (self.contrasts @ columns) ** 2
        mean_squares = np.einsum("s,sj,sj->j", self.shares, columns, columns)
        return explained, mean_squares - (self.shares @ columns) ** 2


class Emphasis(Stored):
    """A map from samples to features."""

    def fit_transform(self, X: Any, effects: Effects) -> Array:
        """Learn the map from `Coordinates`, and return their features."""
        return self.transform(X)

    def transform(self, X: Any) -> Array:
        """Return a row of features for each sample."""
        raise NotImplementedError


class NoEmphasis(Emphasis, tag="no emphasis"):
    """The tangent vectors as they are."""

    def transform(self, X: Coordinates) -> Array:
        return X.vectors


def over_variance(values: Array, variances: Array) -> Array:
    """Divide, but give 0 for what is constant by structure and holds only rounding noise."""
    is_varying = variances > max(1e-16 * variances.max(), 1e-24)
    return np.divide(values, variances, out=np.zeros_like(variances), where=is_varying)


class EntryEmphasis(Emphasis, tag="entry emphasis"):
    """Standardises each entry, and weights it by its correlation with the targets."""

    def fit_transform(self, X: Coordinates, effects: Effects) -> Array:
        explained, total = effects.explained_and_total(X.vectors)
        self.weights = over_variance(np.sqrt(explained), total)
        return self.transform(X)

    def transform(self, X: Coordinates) -> Array:
        return X.vectors * self.weights


def relative_power(stack: Array, exponent: float) -> Array:
    """Return a power of each positive semi-definite matrix, over its largest eigenvalue's."""
    # A few matrices would leave the lanes empty.
    values, vectors = eigen.eigh(stack, 1) if len(stack) >= 4 else _by_lapack(stack)
    largest = values.max(axis=1, keepdims=True)
    relative = np.divide(values, largest, out=np.ones_like(values), where=largest > 1e-200)
    return compose(np.maximum(relative, 1e-6) ** exponent, vectors)


def _by_lapack(stack: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(stack)
    return values, adjoint(vectors)


def _sum_of_squares(run: Array, weights: Array) -> Array:
    """Return for each block the weighted sum of the squares of its matrices."""
    n_blocks, _, n, _ = run.shape
    total = np.zeros((n_blocks, n, n), run.dtype)
    used = np.flatnonzero(weights)
    for part in (used[part] for part in slices(len(used), max(2**17 // run[:, 0].size, 64 // n))):
        rows = (run[:, part] * np.sqrt(weights[part, None, None])).reshape(n_blocks, -1, n)
        total += adjoint(rows) @ rows
    return total


class SpatialEmphasis(Emphasis, tag="spatial emphasis"):
    """A congruence towards the sources whose power depends on the targets, like a soft CSP.

    Each block has its own, and counts by how well it then tells the targets.
    """

    form = "logarithms"

    def fit_transform(self, X: Coordinates, effects: Effects) -> Array:
        runs = getattr(X, self.form)
        self.filters = tuple(self._filters(run, effects) for run in runs)
        features = self.transform(X)
        if X.samples.n_blocks == 1:
            self.importances = np.ones(1)
            return features
        layout = VectorLayout.of(X.reference)
        explained, total = map(layout.sums, effects.explained_and_total(features))
        self.importances = over_variance(explained, total) ** _SHARE_EXPONENT + 1e-300
        self.importances /= self.importances.sum()
        scales = np.sqrt(over_variance(self.importances, total))
        by_run = zip(self.filters, np.split(scales, np.cumsum(layout.counts)[:-1]), strict=True)
        self.filters = tuple(filters * np.sqrt(own)[:, None, None] for filters, own in by_run)
        features *= layout.spread(scales)
        return features

    @staticmethod
    def _filters(run: Array, effects: Effects) -> Array:
        n_blocks, n_samples, n, _ = run.shape
        mixes = np.vstack([effects.contrasts, effects.shares])
        means = (mixes @ run.reshape(n_blocks, n_samples, -1)).reshape(n_blocks, -1, n, n)
        explained = _sum_of_squares(means, np.append(effects.sizes, 1))
        quietener = relative_power(_sum_of_squares(run, effects.shares) - explained, -0.125)
        quiet_means = quietener[:, None] @ means[:, :-1] @ quietener[:, None]
        return (
            relative_power(_sum_of_squares(quiet_means, np.ones(len(effects.sizes))), 0.2)
            @ quietener
        )

    def patterns(self, reference: MatrixSamples) -> Array:
        """Return how each block's sources appear on the channels, the most stretched first."""
        stacks = []
        for filters, centre in zip(self.filters, reference.runs, strict=True):
            sources = np.linalg.svd(filters)[2] @ centre.roots
            stacks.append(with_positive_peaks(sources.conj())[None])
        return reference.join(stacks)[0]

    def transform(self, X: Coordinates) -> Array:
        features = [
            _filtered(*pair) for pair in zip(self.filters, getattr(X, self.form), strict=True)
        ]
        return features[0] if len(features) == 1 else np.hstack(features)


class PowerEmphasis(SpatialEmphasis, tag="power emphasis"):
    """The same for `Coordinates.powers`."""

    form = "powers"


def _filtered(filters: Array, run: Array) -> Array:
    """Return ``filters @ X @ filters^H`` as a vector, with a row for each sample."""
    n_blocks, n_samples, n, _ = run.shape
    right = np.ascontiguousarray(adjoint(filters))
    out = np.empty((n_samples, n_blocks, vector_length(n, run.dtype.kind == "c")))
    # X is Hermitian, so both products can run over many samples' rows at once.
    for part in slices(n_samples, max(2**16 // run[:, 0].size, 64 // n)):
        half = (run[:, part].reshape(n_blocks, -1, n) @ right).reshape(n_blocks, -1, n, n)
        whole = adjoint(half).reshape(n_blocks, -1, n) @ right
        out[part] = (
            as_vectors(whole.reshape(-1, n, n)).reshape(n_blocks, -1, out.shape[2]).swapaxes(0, 1)
        )
    return out.reshape(n_samples, -1)
