"""Exact neighbours that evaluate only the pairs which no lower bound excludes.

Whitened by a common centre, the logarithms of two matrices lie at a Euclidean distance r, and
their divergence is at least a known increasing function of r. The nearest few by r give an
upper limit on the k-th divergence, and so a radius beyond which no neighbour can lie. The
S-divergence, which takes one determinant, is a second bound on most symmetric measures.
"""

import functools
import math
import weakref
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from scipy.spatial import KDTree

from ._base import evenly_spaced, slices
from ._copies import first_copies, without_surplus
from ._engine import backends, formulas, lapack, parallel, tiling
from ._engine.matrices import Matrices
from ._engine.samples import Array
from ._geometry.iterates import Objective
from ._geometry.maps import to_tangent
from ._geometry.means import centroid
from ._tables import Source, divergences_between, is_known, unwrap
from ._validation import working_bytes
from .divergences._base import AlphaBeta, Measure

_TREE_DIMENSIONS = 10  # In more, a k-d tree loses to a matrix product.
_LEAST_SAVING = 3e-4  # Seconds; what pruning costs in Python.
_FEW_PAIRS = 2**13  # Fewer are compared sooner than copies are looked for.
_SLACK = 1 + 1e-7  # The same pair may be rounded differently by another route.
_RADII = np.geomspace(1e-9, 1e4, 8192)
_S_DIVERGENCE = Measure(AlphaBeta(0.5, 0.5), None)


class Found(NamedTuple):
    """Pairs and their divergences."""

    queries: Array
    neighbors: Array
    values: Array

    def take(self, chosen: Array) -> "Found":
        """Return some of the pairs."""
        return Found(*(field[chosen] for field in self))

    def without(self, queries: Array) -> "Found":
        """Return the pairs of all other queries."""
        return self.take(~np.isin(self.queries, queries))


def _joined(parts: list[Found]) -> Found:
    return Found(*map(np.concatenate, zip(*parts, strict=True)))


@functools.lru_cache(maxsize=64)
@np.errstate(over="ignore")
def _lower_bounds(alpha: float, beta: float, is_symmetric: bool, n: int) -> Array:
    """Return the least divergence at each of `_RADII`; docs/mathematics.md has the reasons."""

    def term(x: Array, a: float, b: float, mode: int) -> Array:
        return lapack.sum_ab_terms(x[None], None, a, b, mode)

    if not is_symmetric:
        return np.minimum(*(term(x, alpha, beta, formulas.PLAIN) for x in (_RADII, -_RADII)))
    if alpha * beta > 0:
        return term(_RADII, math.sqrt(alpha * beta), math.sqrt(alpha * beta), formulas.MEAN)
    return (
        n * term(_RADII / math.sqrt(n), alpha, beta, formulas.MEAN)
        if alpha * beta == 0
        else _RADII**2 / 2
    )


def _spatial_order(vectors: Array) -> Array:
    """Return an order in which near vectors are near in memory, so that the tree stays cached."""
    return KDTree(vectors, leafsize=64, compact_nodes=False, balanced_tree=False).indices


class _Index:
    """The training matrices as Euclidean vectors."""

    def __init__(self, Y: Matrices, n_jobs: int | None) -> None:
        rows, objective = evenly_spaced(len(Y), 64), Objective(_S_DIVERGENCE)
        self.centre = Matrices(centroid(Y, rows, np.ones(len(rows)), objective, tol=0.1)[None])
        self.vectors = to_tangent(Y, self.centre, None, n_jobs)
        self.norms = np.vecdot(self.vectors, self.vectors)
        # What rounding can do to r: through factoring, and through squared norms.
        self.margin = 1e-6 * (1 + math.sqrt(self.norms.max()))
        self.tree = None
        if self.vectors.shape[1] <= _TREE_DIMENSIONS:
            self.order = _spatial_order(self.vectors)
            self.tree = KDTree(self.vectors[self.order], leafsize=32, balanced_tree=False)


# Rebuilt on demand and never pickled. A float is the time spent so far without an index.
_indexes: weakref.WeakKeyDictionary[Matrices, _Index | float] = weakref.WeakKeyDictionary()


def _index_if_worthwhile(
    X: Source, Y: Source, measure: Measure, n_jobs: int | None
) -> _Index | None:
    if not (isinstance(X, Matrices) and isinstance(Y, Matrices) and measure.point):
        return None
    logarithm = 10 * backends.lane_seconds(Y.size)
    saving = len(X) * (len(Y) * measure.seconds_per_pair(Y) / 2 - logarithm) - _LEAST_SAVING
    if saving <= 0 or X.matrices.dtype != Y.matrices.dtype:
        return None
    state = _indexes.get(Y, 0.0)
    if isinstance(state, float):
        state += saving
        _indexes[Y] = state = _Index(Y, n_jobs) if state > (len(Y) + 200) * logarithm else state
    return state if isinstance(state, _Index) else None


def _screen_if_worthwhile(X: Source, Y: Source, measure: Measure) -> float | None:
    """Return a factor such that the S-divergence is at most the measure times it."""
    if not (isinstance(Y, Matrices) and measure.point and measure.is_symmetric and Y.size > 5):
        return None
    saving = len(X) * len(Y) * (measure.seconds_per_pair(Y) - 2 * _S_DIVERGENCE.seconds_per_pair(Y))
    alpha, beta = measure.point
    return (
        max(1.0, 2 * math.sqrt(max(alpha * beta, 0))) * _SLACK if saving > _LEAST_SAVING else None
    )


class _Search:
    """The k nearest of each query, or, without a k, all within a divergence of `limit`."""

    def __init__(
        self,
        X: Source,
        Y: Source,
        measure: Measure,
        k: int | None,
        limit: float,
        n_jobs: int | None,
    ) -> None:
        if not is_known(Y, measure):
            X, Y = unwrap(X), unwrap(Y)
        self.X, self.Y = cast(Matrices, X), cast(Matrices, Y)  # Wherever more than len is used.
        self.measure, self.k, self.limit = measure, k, limit
        self.n_seeds = min(len(Y), 2 + int(1.3 * (k or 0)))
        self.screen = _screen_if_worthwhile(X, Y, measure)
        self.index = _index_if_worthwhile(
            X, Y, measure if self.screen is None else _S_DIVERGENCE, n_jobs
        )
        self.seconds = 2e-8 if is_known(Y, measure) else measure.seconds_per_pair(unwrap(Y)) + 5e-9
        order = np.arange(len(X))
        # A block returns soon enough for Ctrl-C, and its divergences fit the working memory.
        size = self.dense_rows = min(
            max(int(0.1 / (self.seconds * len(Y))), 8), working_bytes() // (64 * len(Y))
        )
        if self.index is not None:
            self.vectors = (
                self.index.vectors
                if X is Y
                else to_tangent(self.X, self.index.centre, None, n_jobs)
            )
            if self.index.tree is not None:
                order = self.index.order if X is Y else _spatial_order(self.vectors)
                size = 2**15 // (k or 32)
        self.blocks = [order[part] for part in slices(len(X), size)]
        self.n_jobs = n_jobs if len(self.blocks) == 1 else 1

    def run(self, store: parallel.Store, n_jobs: int | None, verbose: int) -> None:
        blocks, self.blocks = self.blocks, []
        label = "Neighbours" if verbose else None
        parallel.run(_Search.block, self, blocks, store, n_jobs=n_jobs, label=label, per_message=2)

    def _evaluate(self, queries: Array, neighbors: Array, measure: Measure) -> Array:
        return tiling.compare_listed(
            self.X, self.Y, queries, neighbors, measure, n_jobs=self.n_jobs
        )

    def _rows(self, queries: Array, measure: Measure) -> Array:
        is_all = len(queries) == len(self.X) and (np.diff(queries) > 0).all()
        return divergences_between(
            self.X if is_all else self.X[queries], self.Y, measure, self.n_jobs
        )

    def _exhaustively(self, queries: Array) -> list[Found]:
        parts = []
        for part in slices(len(queries), self.dense_rows):
            values = self._rows(queries[part], self.measure)
            limits = (
                self.limit
                if self.k is None
                else np.partition(values, self.k - 1)[:, self.k - 1, None]
            )
            is_near = values <= limits
            if self.k is not None and np.count_nonzero(is_near) > 2 * self.k * len(values):
                is_tied = values == limits  # Of many copies, the first k are enough.
                is_near &= ~is_tied | (is_tied.cumsum(axis=1, dtype=np.int32) <= self.k)
            i, j = np.nonzero(is_near)
            parts.append(Found(queries[part][i], j, values[i, j]))
        return parts

    def _by_determinants(self, queries: Array) -> list[Found]:
        """Screen whole rows by the S-divergence, where that bounds the measure."""
        if self.screen is None:
            return self._exhaustively(queries)
        parts = []
        for part in slices(len(queries), self.dense_rows):
            bounds = self._rows(queries[part], _S_DIVERGENCE)
            settled, crowded = self._by_bounds(
                queries[part], bounds, lambda limits: limits * self.screen, None
            )
            parts += settled + self._exhaustively(crowded)
        return parts

    def _radii(self, limits: Array, vectors: Array) -> Array:
        assert self.index is not None
        assert self.measure.point is not None
        bounds = _lower_bounds(*self.measure.point, self.measure.is_symmetric, self.Y.size)
        radii = np.append(_RADII, np.inf)[np.searchsorted(bounds, limits * _SLACK, side="right")]
        return radii + self.index.margin + 1e-6 * np.sqrt(np.vecdot(vectors, vectors))

    def _seed(self, queries: Array, seeds: Array) -> tuple[Found, Array]:
        """Evaluate the Euclidean neighbours; return the best of them, and the k-th divergence."""
        assert self.k is not None
        values = self._evaluate(
            np.repeat(queries, seeds.shape[1]), seeds.flatten(), self.measure
        ).reshape(seeds.shape)
        limits = np.partition(values, self.k - 1)[:, self.k - 1]
        i, j = np.nonzero(values <= limits[:, None])
        return Found(queries[i], seeds[i, j], values[i, j]), limits

    def _most_candidates(self, screen: float | None) -> float:
        """Return from how many candidates on it is faster to evaluate a whole row."""
        seconds = self.seconds if screen is None else _S_DIVERGENCE.seconds_per_pair(self.Y)
        return len(self.Y) * seconds / (seconds + 1e-9 * (40 + self.Y.size**2 / 2))

    def _refine(
        self, queries: Array, neighbors: Array, limits: Array, screen: float | None
    ) -> Found:
        """Return the candidates that are within their limits."""
        if screen is not None:
            kept = self._evaluate(queries, neighbors, _S_DIVERGENCE) <= limits * screen
            queries, neighbors, limits = queries[kept], neighbors[kept], limits[kept]
        values = self._evaluate(queries, neighbors, self.measure)
        kept = values <= limits * _SLACK
        return Found(queries[kept], neighbors[kept], values[kept])

    def _by_tree(self, tree: KDTree, order: Array, queries: Array) -> list[Found]:
        vectors, parts = self.vectors[queries], []
        if self.k is None:
            limits = np.full(len(queries), self.limit)
            radii, is_open = self._radii(limits, vectors), np.ones(len(queries), dtype=bool)
        else:
            distances, seeds = tree.query(vectors, np.arange(1, self.n_seeds + 1))
            found, limits = self._seed(queries, order[seeds])
            radii = self._radii(limits, vectors)
            is_open = distances[:, -1] <= radii
            parts.append(found.without(queries[is_open]))
        queries, vectors, limits, radii = (
            values[is_open] for values in (queries, vectors, limits, radii)
        )
        radii = np.minimum(radii, 1e100)
        for part in slices(len(queries), 256):
            counts = tree.query_ball_point(vectors[part], radii[part], return_length=True)
            crowded = counts > min(self._most_candidates(None) / 4, 2**16)
            parts += self._exhaustively(queries[part][crowded])
            if (rest := np.flatnonzero(~crowded & (counts > 0)) + part.start).size:
                neighbors = order[np.concatenate(tree.query_ball_point(vectors[rest], radii[rest]))]
                owners = np.repeat(rest, counts[rest - part.start])
                parts.append(self._refine(queries[owners], neighbors, limits[owners], None))
        return parts

    def _by_bounds(
        self,
        queries: Array,
        scores: Array,
        highest_score: Callable[[Array], Array],
        screen: float | None,
    ) -> tuple[list[Found], Array]:
        """Search where `highest_score(limits)` is the most that a neighbour can score.

        Also returns the queries that have too many candidates for that to pay.
        """
        limits, parts = np.full(len(queries), self.limit), []
        if self.k is not None:
            seeds = np.argpartition(scores, self.n_seeds - 1)[:, : self.n_seeds]
            seeded, limits = self._seed(queries, seeds)
            np.put_along_axis(scores, seeds, np.nan, axis=1)
        candidates = scores <= highest_score(limits)[:, None]
        crowded = np.count_nonzero(candidates, axis=1) > self._most_candidates(screen)
        candidates[crowded] = False
        if self.k is not None:
            parts.append(seeded.without(queries[crowded]))
        i, j = np.divmod(np.flatnonzero(candidates), len(self.Y))
        return [*parts, self._refine(queries[i], j, limits[i], screen)], queries[crowded]

    def _by_products(self, index: _Index, queries: Array) -> list[Found]:
        vectors = self.vectors[queries]
        squares, norms = (-2 * vectors) @ index.vectors.T, np.vecdot(vectors, vectors)
        squares += index.norms
        settled, crowded = self._by_bounds(
            queries, squares, lambda limits: self._radii(limits, vectors) ** 2 - norms, self.screen
        )
        return settled + self._by_determinants(crowded)

    def block(self, queries: Array) -> Found:
        """Return at least the neighbours of some queries, by query, divergence and index."""
        if self.index is None:
            parts = self._by_determinants(queries)
        elif self.index.tree is None:
            parts = self._by_products(self.index, queries)
        else:
            parts = self._by_tree(self.index.tree, self.index.order, queries)
        found = _joined([*parts, Found(queries[:0], queries[:0], np.empty(0))])
        return found.take(np.lexsort((found.neighbors, found.values, found.queries)))


def nearest(
    X: Source, Y: Source, measure: Measure, k: int, n_jobs: int | None, verbose: int = 0
) -> tuple[Array, Array]:
    """Return the divergences and indices of each query's k nearest. Ties go to the lower index."""
    if len(X) * len(Y) < _FEW_PAIRS or is_known(Y, measure):
        return _nearest(X, Y, measure, k, n_jobs, verbose)
    # Each copy of a query has the same answer, and only k copies of a sample can be in one.
    queries, training = unwrap(X), unwrap(Y)
    queries = training if X is Y else queries
    kept, training = without_surplus(training, k) or (None, training)
    distinct, owners = np.unique(first_copies(queries), return_inverse=True)
    has_copies = len(X) - len(distinct) > len(X) // 20
    queries = queries[distinct] if has_copies else queries
    divergences, indices = _nearest(queries, training, measure, k, n_jobs, verbose)
    indices = indices if kept is None else kept[indices]
    return (divergences[owners], indices[owners]) if has_copies else (divergences, indices)


def _nearest(
    X: Source, Y: Source, measure: Measure, k: int, n_jobs: int | None, verbose: int
) -> tuple[Array, Array]:
    divergences, indices = np.empty((len(X), k)), np.empty((len(X), k), dtype=np.intp)

    def store(queries: Array, found: Found) -> None:
        first_k = np.searchsorted(found.queries, queries)[:, None] + np.arange(k)
        assert (found.queries[first_k[:, -1]] == queries).all()
        divergences[queries], indices[queries] = found.values[first_k], found.neighbors[first_k]

    _Search(X, Y, measure, k, np.inf, n_jobs).run(store, n_jobs, verbose)
    return divergences, indices


def within(
    X: Source, Y: Source, measure: Measure, limit: float, n_jobs: int | None, verbose: int = 0
) -> Found:
    """Return the pairs up to `limit`, by query, divergence and index."""
    parts: list[Found] = []
    _Search(X, Y, measure, None, limit, n_jobs).run(
        lambda _, found: parts.append(found), n_jobs, verbose
    )
    found = _joined(parts)
    return found.take(np.argsort(found.queries, kind="stable"))
