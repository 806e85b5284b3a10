"""The models that stretch the sources whose power tells the targets."""

import numpy as np

from ...._linalg.lapack import adjoint
from ...._linalg.symmetric import with_positive_peaks
from ...._linalg.vectorizing import as_vectors, vector_length
from ...._samples.matrices import MatrixSamples
from ...._samples.reading import as_matrices
from ...._samples.vectors import VectorLayout
from ...._utils.indices import slices
from ...._utils.types import Array
from ...tangent import TangentSpace
from .. import settings
from ..coordinates import Coordinates, Described
from ..effects import Effects, over_variance, relative_power
from ..problem import Problem
from .base import FeatureMember


def _sum_of_squares(run: Array, weights: Array) -> Array:
    """Return for each block the weighted sum of the squares of its matrices."""
    n_blocks, _, n, _ = run.shape
    total = np.zeros((n_blocks, n, n), run.dtype)
    used = np.flatnonzero(weights)
    for part in (used[part] for part in slices(len(used), max(2**17 // run[:, 0].size, 64 // n))):
        rows = (run[:, part] * np.sqrt(weights[part, None, None])).reshape(n_blocks, -1, n)
        total += adjoint(rows) @ rows
    return total


class SpatialMember(FeatureMember, name="spatial"):
    """A congruence towards the sources whose power depends on the targets, like a soft CSP.

    Each block has its own, and counts by how well it then tells the targets.
    """

    has_patterns = True

    def _runs(self, X: Coordinates) -> list[Array]:
        return X.logarithms

    def fit_features(self, X: Coordinates, effects: Effects) -> Array:
        runs = self._runs(X)
        self.filters = tuple(self._filters(run, effects) for run in runs)
        features = self.features(X)
        if X.reference.n_blocks == 1:
            self.importances = np.ones(1)
            return features
        layout = VectorLayout.of(X.reference)
        explained, total = map(layout.sums, effects.explained_and_total(features))
        self.importances = over_variance(explained, total) ** settings.BLOCK_EXPONENT + 1e-300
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
        unexplained = _sum_of_squares(run, effects.shares) - explained
        quietener = relative_power(unexplained, settings.NOISE_EXPONENT)
        quiet_means = quietener[:, None] @ means[:, :-1] @ quietener[:, None]
        between = _sum_of_squares(quiet_means, np.ones(len(effects.sizes)))
        return relative_power(between, settings.EFFECT_EXPONENT) @ quietener

    def patterns(self, space: TangentSpace | None) -> Array:
        """Return how each block's sources appear on the channels, the most stretched first."""
        assert space is not None
        reference, stacks = as_matrices(space.reference_[None]), []
        for filters, centre in zip(self.filters, reference.runs, strict=True):
            # Only the AB geometry's vectors are whitened, so that a root of the centre is left.
            colouring = centre.roots if space.divergence == "ab" else centre.matrices
            sources = np.linalg.svd(filters)[2] @ colouring
            stacks.append(with_positive_peaks(sources.conj())[None])
        return reference.join(stacks)[0]

    def features(self, X: Coordinates) -> Array:
        features = [_filtered(*pair) for pair in zip(self.filters, self._runs(X), strict=True)]
        return features[0] if len(features) == 1 else np.hstack(features)


class PowerMember(SpatialMember, name="power"):
    """The same for `Coordinates.powers`."""

    has_patterns = False

    @classmethod
    def suits(cls, samples: Described, problem: Problem, was_screened_on_part: bool) -> bool:
        return isinstance(samples, MatrixSamples) and samples.n_blocks > 1

    def _runs(self, X: Coordinates) -> list[Array]:
        return X.powers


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
