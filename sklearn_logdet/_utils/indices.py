"""Cutting up and choosing indices."""

import functools

import numpy as np

from .types import Array


def slices(count: int, size: int) -> list[slice]:
    """Cut a range into slices. scikit-learn's gen_batches takes longer than a small prediction."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def are_all(rows: Array, count: int) -> bool:
    """Return whether `rows` select `count` samples as they stand. A bootstrap has as many."""
    return len(rows) == count and bool((rows == np.arange(count)).all())


def evenly_spaced(count: int, most: int) -> Array:
    """Return at most `most` of `count` indices."""
    return np.arange(count) if count <= most else np.arange(most) * count // most


def rows_by_code(codes: Array) -> list[Array]:
    """Return the ascending positions of each of the codes 0, 1, 2 and so on."""
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


@functools.lru_cache(maxsize=8)
def above_diagonal(side: int) -> tuple[Array, Array, Array]:
    """Return a mask of the entries above the diagonal, and their rows and columns; all shared."""
    mask = np.arange(side)[:, None] < np.arange(side)
    rows, columns = mask.nonzero()
    return mask, rows.copy(), columns.copy()


def block_of_each(count: int, n_blocks: int) -> Array:
    """Return the block of each of `count` matrices that come block after block; of one, just 0."""
    return np.arange(n_blocks).repeat(count // n_blocks if n_blocks > 1 else 1)
