"""The Euclidean geometry, and what every geometry shares that is Euclidean after a map."""

import functools

import numpy as np

from .._linalg.symmetric import squared_norms, weighted_sums
from .._linalg.vectorizing import as_vectors, from_vectors
from .._samples.base import Samples, Tile
from .._samples.matrices import Matrices, MatrixSamples
from .._utils.types import Array
from ._interface import Divergence, Iteration, LowerBound


class Euclidean(Divergence):
    """The squared Frobenius distance ``|P - Q|^2``. Its mean is the arithmetic one.

    It depends on the channels' units.

    Examples
    --------
    >>> from sklearn_logdet import pairwise_divergences
    >>> from sklearn_logdet.divergences import Euclidean
    >>> pairwise_divergences([[[1.0]]], [[[4.0]]], divergence=Euclidean())
    array([[9.]])
    """

    is_symmetric = takes_many_blocks = True

    def flatten(self, X: Matrices) -> Array:
        """Return the symmetric matrices between which the distance is Frobenius's."""
        return X.matrices

    def unflatten(self, flat: Array) -> Array:
        """Invert `flatten`."""
        return flat

    def close_pairs(self, pairs: Tile) -> Array:
        """Return the divergences of pairs whose dot products would cancel."""
        rows, columns = pairs.listed()
        return squared_norms(pairs.X.matrices[rows] - pairs.Y.matrices[columns])

    def least_trusted(self, X: Matrices) -> Array:
        """Return for each sample the divergence below which the rounding of `prepare` counts."""
        return 1e-10 * squared_norms(X.matrices)

    def prepare(self, X: Matrices) -> Array:
        return as_vectors(self.flatten(X))

    def seconds_per_pair(self, X: Samples, symmetrize: str | None) -> float:
        return 1e-9 * (1 + 0.02 * X.size**2)

    def compare_tile(self, pairs: Tile, symmetrize: str | None, reverse: bool) -> Array:
        P, Q = self.prepared(pairs.X)[pairs.rows], self.prepared(pairs.Y)[pairs.columns]
        if P.shape[1] != Q.shape[1]:  # Real against complex, whose imaginary parts come last.
            P, Q = (np.pad(V, ((0, 0), (0, pairs.X.size**2 - V.shape[1]))) for V in (P, Q))
        least = [
            X.derive(("least", type(self)), functools.partial(self.least_trusted, X))[indices]
            for X, indices in ((pairs.X, pairs.rows), (pairs.Y, pairs.columns))
        ]
        if pairs.is_grid:
            values = _squared_distances(P, Q, *least)
        else:
            values = squared_norms(P - Q)
            values[values < least[0] + least[1]] = np.nan
        return pairs.fill_gaps(values, self.close_pairs)

    def mean(
        self, X: Matrices, weights: Array, symmetrize: str | None, iteration: Iteration
    ) -> Array:
        return self.unflatten(weighted_sums(self.flatten(X), weights))

    def local_means(
        self,
        X: Matrices,
        neighbours: Array,
        weights: Array,
        symmetrize: str | None,
        iteration: Iteration,
    ) -> Array:
        vectors = weights[:, None] @ self.prepared(X).take(neighbours, axis=0)
        return self.unflatten(from_vectors(vectors[:, 0], X.size))

    def geodesic(self, P: Matrices, Q: Matrices, t: Array) -> Array:
        share = t[:, None, None]
        return self.unflatten((1 - share) * self.flatten(P) + share * self.flatten(Q))

    def to_tangent(self, X: Matrices, reference: Matrices, n_jobs: int | None) -> Array:
        return as_vectors(_shifted(self.flatten(X), -self.flatten(reference)))

    def from_tangent(self, vectors: Array, reference: Matrices) -> Array:
        return self.unflatten(
            _shifted(from_vectors(vectors, reference.size), self.flatten(reference))
        )

    def lower_bound(self, training: Matrices, symmetrize: str | None) -> LowerBound:
        return LowerBound(self._embed, np.sqrt)

    def _embed(self, X: MatrixSamples) -> Array:
        return np.hstack([self.prepared(run).reshape(len(X), -1) for run in X.runs])


def _shifted(stack: Array, shifts: Array) -> Array:
    """Add to all samples of each block that block's shift."""
    return (stack.reshape(len(shifts), -1, *stack.shape[1:]) + shifts[:, None]).reshape(stack.shape)


def _squared_distances(P: Array, Q: Array, least_of_P: Array, least_of_Q: Array) -> Array:
    """Return those of each row of P from each of Q, and NaN where they cannot be trusted."""
    # With the norms as further columns, one product gives the whole result.
    left, right = np.ones((len(P), P.shape[1] + 2)), np.ones((len(Q), Q.shape[1] + 2))
    centre = Q.mean(axis=0)
    left[:, -2] = p = squared_norms(np.subtract(P, centre, out=left[:, :-2]))
    right[:, -1] = q = squared_norms(np.subtract(Q, centre, out=right[:, :-2]))
    right[:, :-2] *= -2
    values = left @ right.T
    # The product errs by a few units in the last place of the norms.
    least_of_P, least_of_Q = least_of_P + 1e-5 * p, least_of_Q + 1e-5 * q
    if (rows := np.flatnonzero(values.min(axis=1) <= least_of_P + least_of_Q.max())).size:
        values[rows] = np.where(
            values[rows] <= least_of_P[rows, None] + least_of_Q, np.nan, values[rows]
        )
    return values.ravel()
