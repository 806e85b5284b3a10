"""Cutting pairwise work into tiles that fit the cache and return in milliseconds.

Tiles depend on the job alone, so the number of threads changes no bit of a result.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from .._base import above_diagonal
from . import backends, lapack, parallel
from .samples import Array, Pairs, Samples, each_with_each

_BLOCK = 32  # A multiple of every lane width.
Span = tuple[int, int]
Tile = tuple[Span, Span | None]  # Rows and columns; without columns, the triangle among the rows.


class Measure(Protocol):
    """A divergence in one direction or symmetrised, as the engine sees it."""

    @property
    def is_symmetric(self) -> bool:
        """Whether one triangle gives the other."""

    @property
    def is_zero_on_equal(self) -> bool:
        """Whether the diagonal is known."""

    @property
    def ab_setting(self) -> tuple[float, float, int] | None:
        """Alpha, beta and the mode of `.formulas`, if this is an AB divergence."""

    def evaluate(self, pairs: Pairs, reverse: bool = False) -> Array:
        """Return one value for each pair."""

    def seconds_per_pair(self, X: Samples) -> float:
        """Estimate the time of one value."""


def _plan(X: Samples, n_pairs: int, measures: Sequence[Measure]) -> tuple[bool, int]:
    """Return whether to use the lanes, and how many pairs go in a tile."""
    on_lanes = backends.COMPARING.choose(X.size, n_pairs) is not lapack
    if n_pairs <= 4 or (on_lanes and n_pairs * X.size**2 <= 2**12):  # Not worth estimating.
        return on_lanes, n_pairs or 1
    seconds = max(measure.seconds_per_pair(X) for measure in measures)
    if not on_lanes:
        return False, max(1, int(0.02 / max(seconds, backends.lapack_seconds(X.size))))
    # Long enough to hide Python, short enough for Ctrl-C, and several for the threads.
    tile_seconds = min(max(n_pairs * seconds / 16, 0.001), 0.01)
    least = _BLOCK if seconds < 0.005 else 4
    return True, min(max(int(tile_seconds / seconds), least), 2**16)


def _pairs(
    X: Samples, Y: Samples, rows: Array, columns: Array, is_grid: bool, on_lanes: bool
) -> Pairs:
    return Pairs(X, Y, rows, columns, is_grid, backends.COMPARING.load() if on_lanes else lapack)


def _spans(start: int, stop: int, step: int) -> list[Span]:
    return [(k, min(k + step, stop)) for k in range(start, stop, step)]


def _rectangle(rows: Span, columns: Span, capacity: int) -> Iterator[Tile]:
    height = min(rows[1] - rows[0], math.isqrt(capacity))
    width = min(max(capacity // height // _BLOCK, 1) * _BLOCK, capacity, columns[1] - columns[0])
    for row_span in _spans(*rows, max(capacity // width, 1)):
        for column_span in _spans(*columns, width):
            yield row_span, column_span


def _triangle(count: int, capacity: int) -> Iterator[Tile]:
    side = min(math.isqrt(2 * capacity) + 1, max(count // 12, 96))
    side -= side % 8 if side > 8 else 0
    for rows in _spans(0, count, side):
        if rows[1] < count:
            yield from _rectangle(rows, (rows[1], count), capacity)
        if rows[1] - rows[0] > 1:
            yield rows, None


def _grid(X: Samples, Y: Samples, rows: Array, columns: Array, on_lanes: bool) -> Pairs:
    if len(rows) > 1 and len(columns) < _BLOCK and len(columns) % 8:  # Rows leave lanes empty.
        return _pairs(X, Y, *each_with_each(rows, columns), False, on_lanes)
    return _pairs(X, Y, rows, columns, True, on_lanes)


def _compute_tile(job: tuple[Any, ...], tile: Tile) -> list[tuple[Array, Array | None]]:
    X, Y, measures, on_lanes = job
    if tile[1] is None:
        start, stop = tile[0]
        _, rows, columns = above_diagonal(stop - start)
        pairs = _pairs(X, X, rows + start, columns + start, False, on_lanes)
    else:
        pairs = _grid(X, X if Y is None else Y, np.arange(*tile[0]), np.arange(*tile[1]), on_lanes)
    results = []
    for measure in measures:
        needs_reverse = Y is None and not measure.is_symmetric
        reverse = measure.evaluate(pairs, reverse=True) if needs_reverse else None
        results.append((measure.evaluate(pairs), reverse))
    return results


def compare_all(
    X: Samples,
    Y: Samples | None,
    measures: Sequence[Measure],
    outs: Sequence[Array],
    *,
    n_jobs: int | None,
    label: str | None = None,
) -> None:
    """Fill one matrix for each measure, finding each spectrum once. Y=None compares X with X."""
    n_pairs = len(X) * (len(X) - 1) // 2 if Y is None else len(X) * len(Y)
    on_lanes, capacity = _plan(X, n_pairs, measures)
    if Y is not None and 0 < n_pairs <= capacity and label is None:
        pairs = _grid(X, Y, np.arange(len(X)), np.arange(len(Y)), on_lanes)
        for measure, out in zip(measures, outs, strict=True):
            out[:] = measure.evaluate(pairs).reshape(out.shape)
        return

    def store(tile: Tile, results: list[tuple[Array, Array | None]]) -> None:
        rows, columns = slice(*tile[0]), slice(*(tile[1] or tile[0]))
        for out, (values, reverse) in zip(outs, results, strict=True):
            sides = [(out[rows, columns], values)]
            if Y is None:
                sides.append((out[columns, rows].T, values if reverse is None else reverse))
            for block, found in sides:
                if tile[1] is None:
                    block[above_diagonal(len(block))[0]] = found
                else:
                    block[:] = found.reshape(block.shape)

    tiles = (
        _triangle(len(X), capacity) if Y is None else _rectangle((0, len(X)), (0, len(Y)), capacity)
    )
    parallel.run(
        _compute_tile, (X, Y, measures, on_lanes), list(tiles), store, n_jobs=n_jobs, label=label
    )
    if Y is None:
        own = np.arange(len(X))
        for measure, out in zip(measures, outs, strict=True):
            is_zero = measure.is_zero_on_equal
            out[own, own] = (
                0.0 if is_zero else compare_listed(X, X, own, own, measure, n_jobs=n_jobs)
            )


def _compute_listed(job: tuple[Any, ...], span: Span) -> Array:
    X, Y, rows, columns, measure, on_lanes = job
    part = slice(*span)
    return measure.evaluate(_pairs(X, Y, rows[part], columns[part], False, on_lanes))


def compare_listed(
    X: Samples, Y: Samples, rows: Array, columns: Array, measure: Measure, *, n_jobs: int | None
) -> Array:
    """Compare X[rows[k]] with Y[columns[k]] for each k."""
    on_lanes, capacity = _plan(X, len(rows), [measure])
    if 0 < len(rows) <= capacity:
        return measure.evaluate(_pairs(X, Y, rows, columns, False, on_lanes))
    out = np.empty(len(rows))

    def store(span: Span, values: Array) -> None:
        out[slice(*span)] = values

    job = X, Y, rows, columns, measure, on_lanes
    parallel.run(_compute_listed, job, _spans(0, len(rows), capacity), store, n_jobs=n_jobs)
    return out
