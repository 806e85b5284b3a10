"""Searches for neighbours, which evaluate only the pairs that no lower bound excludes.

The nearest few by a bound give an upper limit on the k-th divergence, and so a value of the bound
beyond which no neighbour can lie. Each search leaves the queries that have too many candidates to
the plainer one that it extends.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._linalg.backends import SameKernels
from .._tiles import tiling
from .._utils.indices import slices
from .._utils.memory import working_bytes
from .._utils.types import Array
from ..divergences._measure import Measure
from .sources import Source

_TREE_DIMENSIONS = 10  # In more, a k-d tree loses to a matrix product.
SLACK = 1 + 1e-7  # The same pair may be rounded differently by another route.


class Query(NamedTuple):
    """The k nearest in Y of each sample of X, or, without a k, all within `limit`."""

    X: Source
    Y: Source
    measure: Measure
    k: int | None
    limit: float
    n_jobs: int | None


class Screen(NamedTuple):
    """A cheaper measure that is at most `factor` times the one searched for."""

    measure: Measure
    factor: float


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


def joined(parts: list[Found]) -> Found:
    """Return the pairs of all parts."""
    return Found(*map(np.concatenate, zip(*parts, strict=True)))


def _spatial_order(vectors: Array) -> Array:
    """Return an order in which near vectors are near in memory, so that the tree stays cached."""
    return KDTree(vectors, leafsize=64, compact_nodes=False, balanced_tree=False).indices


class Index:
    """The vectors of the training samples under a `LowerBound`."""

    def __init__(self, vectors: Array) -> None:
        self.vectors, self.norms = vectors, np.vecdot(vectors, vectors)
        self.tree: Any = None
        if vectors.shape[1] <= _TREE_DIMENSIONS:
            self.order = _spatial_order(vectors)
            self.tree = KDTree(vectors[self.order], leafsize=32, balanced_tree=False)


class Exhaustive:
    """Compares all pairs."""

    def __init__(self, query: Query) -> None:
        self.X, self.Y, self.measure, self.k, self.limit, self.n_jobs = query
        self.kernels = SameKernels()
        is_lookup = self.Y.is_lookup(self.measure)
        self.seconds = (
            2e-8 if is_lookup else self.measure.seconds_per_pair(self.Y.descriptors()) + 5e-9
        )
        # A block returns soon enough for Ctrl-C, and its divergences fit the working memory.
        count = len(self.Y)
        self.dense_rows = min(
            max(int(0.1 / (self.seconds * count)), 8), working_bytes() // (64 * count)
        )

    def blocks(self) -> list[Array]:
        """Return the queries, cut into tasks."""
        return [np.arange(part.start, part.stop) for part in slices(len(self.X), self.dense_rows)]

    def answer(self, queries: Array) -> Found:
        """Return at least the neighbours of some queries, by query, divergence and index."""
        found = joined([*self._find(queries), Found(queries[:0], queries[:0], np.empty(0))])
        return found.take(np.lexsort((found.neighbors, found.values, found.queries)))

    def _rows(self, queries: Array, measure: Measure) -> Array:
        is_all = len(queries) == len(self.X) and (np.diff(queries) > 0).all()
        return self.Y.divergences_of(self.X if is_all else self.X[queries], measure, self.n_jobs)

    def _exhaustively(self, queries: Array) -> list[Found]:
        parts = []
        for part in slices(len(queries), self.dense_rows):
            values, k = self._rows(queries[part], self.measure), self.k
            limits = self.limit if k is None else np.partition(values, k - 1)[:, k - 1, None]
            is_near = values <= limits
            if k is not None and np.count_nonzero(is_near) > 2 * k * len(values):
                is_tied = values == limits  # Of many copies, the first k are enough.
                is_near &= ~is_tied | (is_tied.cumsum(axis=1, dtype=np.int32) <= k)
            i, j = np.nonzero(is_near)
            parts.append(Found(queries[part][i], j, values[i, j]))
        return parts

    def _find(self, queries: Array) -> list[Found]:
        return self._exhaustively(queries)


class Screened(Exhaustive):
    """Compares all pairs by a cheaper measure, if there is one, and only some in full."""

    def __init__(self, query: Query, screen: Screen | None) -> None:
        super().__init__(query)
        self.screen, self.n_seeds = screen, min(len(self.Y), 2 + int(1.3 * (self.k or 0)))

    def _evaluate(self, queries: Array, neighbors: Array, measure: Measure) -> Array:
        X, Y = self.X.descriptors(), self.Y.descriptors()
        return tiling.compare_listed(X, Y, queries, neighbors, measure, n_jobs=self.n_jobs)

    def _seed(self, queries: Array, seeds: Array) -> tuple[Found, Array]:
        """Evaluate the neighbours by a bound; return the best of them, and the k-th divergence."""
        assert self.k is not None
        owners = np.repeat(queries, seeds.shape[1])
        values = self._evaluate(owners, seeds.flatten(), self.measure).reshape(seeds.shape)
        limits = np.partition(values, self.k - 1)[:, self.k - 1]
        i, j = np.nonzero(values <= limits[:, None])
        return Found(queries[i], seeds[i, j], values[i, j]), limits

    def _most_candidates(self, screen: Screen | None) -> float:
        """Return from how many candidates on it is faster to evaluate a whole row."""
        Y = self.Y.descriptors()
        seconds = self.seconds if screen is None else screen.measure.seconds_per_pair(Y)
        return len(Y) * seconds / (seconds + 1e-9 * (40 + Y.size * Y.dimension / 2))

    def _refine(
        self, queries: Array, neighbors: Array, limits: Array, screen: Screen | None
    ) -> Found:
        """Return the candidates that are within their limits."""
        if screen is not None:
            kept = self._evaluate(queries, neighbors, screen.measure) <= limits * screen.factor
            queries, neighbors, limits = queries[kept], neighbors[kept], limits[kept]
        values = self._evaluate(queries, neighbors, self.measure)
        return Found(queries, neighbors, values).take(values <= limits * SLACK)

    def _by_bounds(
        self,
        queries: Array,
        scores: Array,
        highest_score: Callable[[Array], Array],
        screen: Screen | None,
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

    def _find(self, queries: Array) -> list[Found]:
        if (screen := self.screen) is None:
            return self._exhaustively(queries)
        parts = []
        for part in slices(len(queries), self.dense_rows):
            bounds = self._rows(queries[part], screen.measure)
            settled, crowded = self._by_bounds(
                queries[part], bounds, lambda limits: limits * screen.factor, None
            )
            parts += settled + self._exhaustively(crowded)
        return parts


class ByProducts(Screened):
    """Bounds all pairs by the distances of their vectors, which one matrix product gives."""

    def __init__(
        self,
        query: Query,
        screen: Screen | None,
        index: Index,
        vectors: Array,
        radius: Callable[[Array], Array],
    ) -> None:
        super().__init__(query, screen)
        self.index, self.vectors, self.radius = index, vectors, radius
        self.norms = np.vecdot(vectors, vectors)
        # What rounding can do to a distance, through the squared norms.
        self.margins = 1e-6 * (np.sqrt(index.norms.max()) + np.sqrt(self.norms))

    def _radii(self, limits: Array, queries: Array) -> Array:
        return self.radius(limits * SLACK) + self.margins[queries]

    def _find(self, queries: Array) -> list[Found]:
        squares = (-2 * self.vectors[queries]) @ self.index.vectors.T
        squares += self.index.norms

        def highest_score(limits: Array) -> Array:
            return self._radii(limits, queries) ** 2 - self.norms[queries]

        settled, crowded = self._by_bounds(queries, squares, highest_score, self.screen)
        return settled + super()._find(crowded)


class ByTree(ByProducts):
    """Finds the candidates in a k-d tree of the vectors."""

    def blocks(self) -> list[Array]:
        is_own = self.vectors is self.index.vectors
        order = self.index.order if is_own else _spatial_order(self.vectors)
        return [order[part] for part in slices(len(order), 2**15 // (self.k or 32))]

    def _find(self, queries: Array) -> list[Found]:
        tree, order, parts = self.index.tree, self.index.order, []
        limits = np.full(len(queries), self.limit)
        if self.k is not None:
            distances, seeds = tree.query(self.vectors[queries], np.arange(1, self.n_seeds + 1))
            found, limits = self._seed(queries, order[seeds])
            is_open = distances[:, -1] <= self._radii(limits, queries)
            parts.append(found.without(queries[is_open]))
            queries, limits = queries[is_open], limits[is_open]
        vectors, radii = self.vectors[queries], np.minimum(self._radii(limits, queries), 1e100)
        for part in slices(len(queries), 256):
            counts = tree.query_ball_point(vectors[part], radii[part], return_length=True)
            crowded = counts > min(self._most_candidates(None) / 4, 2**16)
            parts += self._exhaustively(queries[part][crowded])
            if (rest := np.flatnonzero(~crowded & (counts > 0)) + part.start).size:
                neighbors = order[np.concatenate(tree.query_ball_point(vectors[rest], radii[rest]))]
                owners = np.repeat(rest, counts[rest - part.start])
                parts.append(self._refine(queries[owners], neighbors, limits[owners], None))
        return parts
