"""Exact neighbours, by the fastest search that a job allows."""

import numpy as np

from .._parallel.cluster import Store
from .._parallel.dispatch import run_tasks
from .._samples.matrices import MatrixSamples
from .._samples.vectors import VectorLayout
from .._utils.types import Array
from ..divergences._measure import Measure
from .copies import without_surplus
from .pruning import (
    SLACK,
    ByProducts,
    ByTree,
    Exhaustive,
    Found,
    Index,
    Query,
    Screen,
    Screened,
    joined,
)
from .sources import Computed, Source

_FEW_PAIRS = 2**13  # Fewer are compared sooner than copies are looked for.
_LEAST_SAVING = 3e-4  # Seconds; what pruning costs in Python.


def _cheaper_bound(X: MatrixSamples, Y: MatrixSamples, measure: Measure) -> Screen | None:
    """Return the divergence's cheaper bound, if it has one that pays."""
    if Y.size <= 5 or (found := measure.divergence.cheaper_bound(measure.symmetrize)) is None:
        return None
    screen = Screen(Measure(found[0], None), found[1] * SLACK)
    saved = measure.seconds_per_pair(Y) - 2 * screen.measure.seconds_per_pair(Y)
    return screen if len(X) * len(Y) * saved > _LEAST_SAVING else None


def _index_pays(X: MatrixSamples, Y: MatrixSamples, measure: Measure, is_built: bool) -> bool:
    """Return whether this job alone gains by an index, so that no small one waits for it."""
    embedding = 10 * Y.seconds_per_pair()
    saving = len(X) * (len(Y) * measure.seconds_per_pair(Y) / 2 - embedding) - _LEAST_SAVING
    is_alike = VectorLayout.of(X).widths == VectorLayout.of(Y).widths  # Not if just one is complex.
    return is_alike and saving > (0 if is_built else (len(Y) + 200) * embedding)


def _choose_search(query: Query) -> Exhaustive:
    if query.Y.is_lookup(query.measure):
        return Exhaustive(query)
    X, Y, measure = query.X.descriptors(), query.Y.descriptors(), query.measure
    if not (isinstance(X, MatrixSamples) and isinstance(Y, MatrixSamples)):
        return Exhaustive(query)
    screen, key = _cheaper_bound(X, Y, measure), ("index", measure.key)
    pays = _index_pays(X, Y, screen.measure if screen else measure, key in Y.derived)
    if not pays or (bound := measure.lower_bound(Y)) is None:
        return Screened(query, screen)
    index = Y.derive(key, lambda: Index(bound.embed(Y)))
    vectors = index.vectors if X is Y else bound.embed(X)
    return (ByProducts if index.tree is None else ByTree)(
        query, screen, index, vectors, bound.radius
    )


def _search(query: Query, store: Store, verbose: int) -> None:
    search = _choose_search(query)
    blocks, label = search.blocks(), "Neighbours" if verbose else None
    search.n_jobs = query.n_jobs if len(blocks) == 1 else 1
    run_tasks(
        type(search).answer, search, blocks, store, n_jobs=query.n_jobs, label=label, per_message=2
    )


def nearest(
    X: Source, Y: Source, measure: Measure, k: int, n_jobs: int | None, verbose: int = 0
) -> tuple[Array, Array]:
    """Return the divergences and indices of each query's k nearest. Ties go to the lower index."""
    kept = owners = None
    if len(X) * len(Y) >= _FEW_PAIRS and not Y.is_lookup(measure):
        # Each copy of a query has the same answer, and only k copies of a sample can be in one.
        distinct, copies = np.unique(X.first_copies(), return_inverse=True)
        if len(X) - len(distinct) > len(X) // 20:
            X, owners = X[distinct], copies
        if (thinned := without_surplus(Y.descriptors(), k)) is not None:
            kept, Y = thinned[0], Computed(thinned[1])
    divergences, indices = np.empty((len(X), k)), np.empty((len(X), k), dtype=np.intp)

    def store(queries: Array, found: Found) -> None:
        first_k = np.searchsorted(found.queries, queries)[:, None] + np.arange(k)
        assert (found.queries[first_k[:, -1]] == queries).all()
        divergences[queries], indices[queries] = found.values[first_k], found.neighbors[first_k]

    _search(Query(X, Y, measure, k, np.inf, n_jobs), store, verbose)
    indices = indices if kept is None else kept[indices]
    return (divergences, indices) if owners is None else (divergences[owners], indices[owners])


def within(
    X: Source, Y: Source, measure: Measure, limit: float, n_jobs: int | None, verbose: int = 0
) -> Found:
    """Return the pairs up to `limit`, by query, divergence and index."""
    parts: list[Found] = []
    _search(
        Query(X, Y, measure, None, limit, n_jobs), lambda _, found: parts.append(found), verbose
    )
    found = joined(parts)
    return found.take(np.argsort(found.queries, kind="stable"))
