"""The Bures-Wasserstein geometry.

It is Euclidean between roots A A^H = P and B B^H = Q, once B is rotated as near to A as it can be.
"""

import functools

import numpy as np

from .._linalg import eigen
from .._linalg.formulas import EPSILON, TOLERANCE
from .._linalg.lapack import adjoint
from .._linalg.symmetric import congruence, gram, polar_factor, squared_norms, weighted_sums
from .._linalg.vectorizing import as_vectors, from_vectors
from .._samples.base import Samples, Tile
from .._samples.matrices import Matrices
from .._utils.types import Array
from ._interface import Divergence, Iteration, LowerBound

_CLOSE = 1e-8  # Of the trace. Below it, even the difference of the roots loses digits.


def _aligned(roots: Array, onto: Array) -> Array:
    """Return other roots of the same matrices, as near to `onto` as they can be."""
    return roots @ polar_factor(adjoint(roots) @ onto)


class _ChannelOrder:
    """The channels by falling scale. Only in that order does `_aligned` resolve the small ones."""

    def __init__(self, X: Matrices) -> None:
        self.order = np.argsort(-X.matrices.diagonal(0, 1, 2).real.sum(axis=0))

    def apply(self, stack: Array) -> Array:
        return stack[..., self.order[:, None], self.order]

    def undo(self, stack: Array) -> Array:
        back = self.order.argsort()
        return stack[..., back[:, None], back]

    def factored(self, X: Matrices) -> Matrices:
        return Matrices(self.apply(X.matrices), factored=True)


def _traces(stack: Array) -> Array:
    return np.einsum("kii->k", stack).real


class BuresWasserstein(Divergence):
    """The squared Bures-Wasserstein distance ``tr(P + Q - 2 (Q^(1/2) P Q^(1/2))^(1/2))``.

    It is the cost of the optimal transport between two centred Gaussians, and depends on the
    channels' units.

    Examples
    --------
    >>> from sklearn_logdet import pairwise_divergences
    >>> from sklearn_logdet.divergences import BuresWasserstein
    >>> pairwise_divergences([[[1.0]]], [[[9.0]]], divergence=BuresWasserstein()).round(9)
    array([[4.]])
    """

    is_symmetric = True

    def prepare(self, X: Matrices) -> Array:
        """Return lower triangles A and B with ``A A^H = B^H B``, the matrix at unit trace."""
        scaled = X.matrices / _traces(X.matrices)[:, None, None]
        reversed_factors = Matrices(scaled[:, ::-1, ::-1], factored=True).lower[:, ::-1, ::-1]
        return np.stack([Matrices(scaled, factored=True).lower, adjoint(reversed_factors)]).copy()

    def seconds_per_pair(self, X: Samples, symmetrize: str | None) -> float:
        return X.seconds_per_pair()

    @np.errstate(all="ignore")
    def compare_tile(self, pairs: Tile, symmetrize: str | None, reverse: bool) -> Array:
        sides = pairs.sides(self.prepared(pairs.X)[0], self.prepared(pairs.Y)[1])
        logs, spectrum_error = pairs.backend.spectra(*sides)  # Those of P Q.
        rows, columns = pairs.listed()
        p, q = (
            X.derive("traces", functools.partial(_traces, X.matrices)) for X in (pairs.X, pairs.Y)
        )
        p, q = p[rows], q[columns]
        values = p + q - 2 * np.sqrt(p) * np.sqrt(q) * np.exp(0.5 * logs).sum(axis=0)
        # The root of the least eigenvalue errs by the root of the spectrum's spread.
        error = (p + q) * (np.sqrt(EPSILON * spectrum_error) + 2 * pairs.X.size * EPSILON)
        values[~((error < TOLERANCE * values) & (spectrum_error < 0.1))] = np.nan
        return pairs.fill_gaps(values, self._by_roots)

    def _by_roots(self, pairs: Tile) -> Array:
        P, Q = pairs.X[pairs.rows], pairs.Y[pairs.columns]
        values = squared_norms(P.lower - _aligned(Q.lower, P.lower))
        if (close := np.flatnonzero(values < _CLOSE * _traces(P.matrices))).size:
            values[close] = _of_close_pairs(P[close], Q[close], values[close])
        return values

    def mean(
        self, X: Matrices, weights: Array, symmetrize: str | None, iteration: Iteration
    ) -> Array:
        channels = _ChannelOrder(X)
        start = (
            weighted_sums(X.matrices, weights)[0] if iteration.start is None else iteration.start
        )
        roots, root = channels.factored(X).lower, Matrices(channels.apply(start)[None]).lower[0]
        for _ in range(iteration.max_iter):  # The fixed point of Álvarez-Esteban and others (2016).
            root, before = np.tensordot(weights, _aligned(roots, root), 1), root
            residual = float(np.sqrt(squared_norms(root - before) / squared_norms(root)).max())
            if residual <= iteration.tol:
                break
        iteration.warn_if_missed(residual)
        return channels.undo(gram(root))

    def geodesic(self, P: Matrices, Q: Matrices, t: Array) -> Array:
        channels, share = _ChannelOrder(P), t[:, None, None]
        start, end = channels.factored(P).lower, channels.factored(Q).lower
        return channels.undo(gram((1 - share) * start + share * _aligned(end, start)))

    def to_tangent(self, X: Matrices, reference: Matrices, n_jobs: int | None) -> Array:
        channels = _ChannelOrder(reference)
        centre = channels.factored(reference)
        transport = _aligned(channels.factored(X).lower, centre.lower) @ centre.inverse
        # The map is symmetric, and its lower triangle is the accurate one.
        steps = np.tril(transport) + adjoint(np.tril(transport, -1)) - np.eye(X.size)
        return as_vectors(channels.undo(_weighted(steps, centre, 1)))

    def from_tangent(self, vectors: Array, reference: Matrices) -> Array:
        channels, n = _ChannelOrder(reference), reference.size
        centre = channels.factored(reference)
        steps = _weighted(channels.apply(from_vectors(vectors, n)), centre, -1)
        return channels.undo(gram((np.eye(n) + steps) @ centre.lower))

    def lower_bound(self, training: Matrices, symmetrize: str | None) -> LowerBound:
        return LowerBound(_square_roots, _radius)


def _square_roots(X: Matrices) -> Array:
    return as_vectors(eigen.mapped(X.matrices, eigen.log_eigh, lambda logs: np.exp(logs / 2)))


def _radius(limits: Array) -> Array:
    """Square roots are at most sqrt(2) times as far apart as the matrices are."""
    return np.sqrt(2 * limits)


def _weighted(steps: Array, centre: Matrices, power: int) -> Array:
    """Scale changes of the transport map so that their norm is the distance, or back again."""
    logs, (basis,) = centre.log_eigh
    lengths = np.sqrt(0.5 * (np.exp(logs.T) + np.exp(logs)))
    return congruence(adjoint(basis), congruence(basis, steps) * lengths**power)


@np.errstate(all="ignore")
def _of_close_pairs(P: Matrices, Q: Matrices, rough: Array) -> Array:
    """Solve ``E P + P E + E P E = Q - P`` for the transport map I + E, which moves by tr(E P E)."""
    logs, vectors = P.log_eigh
    p = np.exp(logs)[:, None, :]
    difference = vectors @ (Q.matrices - P.matrices) @ adjoint(vectors)
    steps = np.zeros_like(difference)
    for _ in range(12):
        steps = (difference - (steps * p) @ steps) / (p + p.mT)
    has_converged = squared_norms(steps) < 0.01
    return np.where(has_converged, squared_norms(steps * np.sqrt(p)), rough)
