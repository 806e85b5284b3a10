"""Spectral embeddings of affinities that are too large to hold densely."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from .._parallel.blas import one_blas_thread
from .._utils.types import Array


def nystroem_map(kernel: Array) -> Array:
    """Return the matrix that turns kernel values with the landmarks into features.

    Positive eigenvalues no larger than the most negative one are as much an artefact of an
    indefinite kernel, and dividing by their roots would blow up new samples. Both are dropped.
    """
    values, vectors = np.linalg.eigh(kernel)
    kept = values > max(-values[0], 1e-12 * values[-1])
    return vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T


def landmark_embedding(
    rows: Callable[[], Iterator[Array]], kernel: Array, n_components: int
) -> Array:
    """Return the leading eigenvectors of the random walk on an affinity, by Nyström's method.

    `rows()` yields the samples' kernel values with the landmarks, in blocks.
    """
    to_features = nystroem_map(kernel)
    totals, count = np.zeros(len(kernel)), 0
    for block in rows():
        totals, count = totals + block.sum(axis=0), count + len(block)
    to_degrees = to_features @ (to_features @ totals)
    floor = 1e-3 * (totals @ to_degrees) / count  # An approximate degree can be 0 or less.

    def normalized(power: float) -> Iterator[Array]:
        return (
            block / (np.maximum(block @ to_degrees, 0) + floor)[:, None] ** power
            for block in rows()
        )

    gram = to_features @ sum(block.T @ block for block in normalized(0.5)) @ to_features
    values, vectors = (part[..., -n_components:] for part in np.linalg.eigh(gram))
    to_embedding = to_features @ vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    return np.concatenate([block @ to_embedding for block in normalized(1)])


def main_components(graph: Any, most: int, is_distinct: Array) -> tuple[Array, int]:
    """Label the largest connected components, at most `most`, and mark the other nodes -1.

    Also returns how many components are not tiny. A heap of copies, of which `is_distinct` marks
    one, does not make the others look so.
    """
    _, labels = connected_components(graph, directed=False)
    sizes = np.bincount(labels)
    n_large = int(np.count_nonzero(sizes >= 0.02 * np.bincount(labels, is_distinct).max()))
    numbers, kept = np.full(len(sizes), -1), np.argsort(-sizes, kind="stable")[: min(n_large, most)]
    numbers[kept] = np.arange(len(kept))
    return numbers[labels], n_large


def graph_embedding(graph: Any, components: Array, n_components: int, rng: Any) -> Array:
    """Return the leading eigenvectors of the random walk on a sparse affinity.

    Lanczos needs only products, where factoring a neighbour graph would fill it in. It misses
    repeated eigenvalues, so those of the connected components are written down and projected out.
    """
    roots = np.sqrt(np.maximum(graph.sum(axis=1), np.finfo(float).tiny))
    normalized = sparse.diags_array(1 / roots) @ graph @ sparse.diags_array(1 / roots)
    known = roots[:, None] * (components[:, None] == np.arange(components.max() + 1))
    known /= np.linalg.norm(known, axis=0)
    n_more = min(n_components - known.shape[1], len(roots) - 1)
    if n_more < 1:
        return known / roots[:, None]
    deflated = LinearOperator(
        graph.shape, lambda x: normalized @ x - 2 * known @ (known.T @ x), dtype=float
    )
    n_lanczos = min(max(4 * n_more, 40), len(roots))
    with one_blas_thread():
        _, vectors = eigsh(
            deflated, n_more, which="LA", tol=1e-6, ncv=n_lanczos, v0=rng.uniform(-1, 1, len(roots))
        )
    return np.hstack([known, vectors]) / roots[:, None]
