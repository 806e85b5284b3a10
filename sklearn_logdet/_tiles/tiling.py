"""Cutting pairwise work into tiles that fit the cache and return in milliseconds.

Tiles depend on the job alone, so the number of threads changes no bit of a result.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from .._linalg import backends, costs
from .._linalg.protocols import listed
from .._parallel.dispatch import run_tasks
from .._samples.base import Samples, Tile
from .._utils.indices import above_diagonal, slices
from .._utils.types import Array

_BLOCK = 32  # A multiple of every lane width.
Span = tuple[int, int]
Region = tuple[Span, Span | None]  # Rows and columns; without columns, the triangle among the rows.


class PairFunction(Protocol):
    """Anything that gives a number for each pair."""

    @property
    def is_symmetric(self) -> bool:
        """Whether one triangle gives the other."""

    @property
    def is_zero_on_equal(self) -> bool:
        """Whether the diagonal is known."""

    @property
    def is_additive(self) -> bool:
        """Whether the value for samples of several blocks is the sum over those."""

    def begin(self, X: Samples) -> None:
        """Do the work on single samples that all tiles share."""

    def evaluate(self, pairs: Tile, reverse: bool = False) -> Array:
        """Return one value for each pair."""

    def seconds_per_pair(self, X: Samples) -> float:
        """Estimate the time of one value."""


class _Job:
    """The samples and functions that all tiles share, with their backend and their size."""

    def __init__(
        self, X: Samples, Y: Samples, functions: Sequence[PairFunction], n_pairs: int
    ) -> None:
        self.X, self.Y, self.functions = X, Y, functions
        seconds = max(function.seconds_per_pair(X) for function in functions)
        self.backend = backends.for_pairs(
            X.size, len(X) * X.n_blocks, n_pairs * seconds / costs.lane_seconds(X.size)
        )
        # Blocks take a call each, so their tiles have to be longer to hide Python.
        self.capacity = self.backend.pairs_per_tile(X.size, n_pairs, seconds / min(X.n_blocks, 8))
        for function in functions:
            function.begin(X)
            function.begin(Y)

    def listed(self, rows: Array, columns: Array) -> Tile:
        return Tile(self.X, self.Y, rows, columns, False, self.backend)

    def grid(self, rows: Array, columns: Array) -> Tile:
        if len(rows) > 1 and len(columns) < _BLOCK and len(columns) % 8:  # Rows leave lanes empty.
            return self.listed(*listed(rows, columns, True))
        return Tile(self.X, self.Y, rows, columns, True, self.backend)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "backend": backends.SameKernels()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, backend=backends.for_pairs(state["X"].size, 0, 0))


def _spans(start: int, stop: int, step: int) -> list[Span]:
    return [(k, min(k + step, stop)) for k in range(start, stop, step)]


def _rectangle(rows: Span, columns: Span, capacity: int) -> Iterator[Region]:
    height = min(rows[1] - rows[0], math.isqrt(capacity))
    width = min(max(capacity // height // _BLOCK, 1) * _BLOCK, capacity, columns[1] - columns[0])
    for row_span in _spans(*rows, max(capacity // width, 1)):
        for column_span in _spans(*columns, width):
            yield row_span, column_span


def _triangle(count: int, capacity: int) -> Iterator[Region]:
    side = min(math.isqrt(2 * capacity) + 1, max(count // 12, 96))
    side -= side % 8 if side > 8 else 0
    for rows in _spans(0, count, side):
        if rows[1] < count:
            yield from _rectangle(rows, (rows[1], count), capacity)
        if rows[1] - rows[0] > 1:
            yield rows, None


def _compute_region(shared: tuple[_Job, bool], region: Region) -> list[tuple[Array, Array | None]]:
    (job, is_within), (row_span, column_span) = shared, region
    if column_span is None:
        _, rows, columns = above_diagonal(row_span[1] - row_span[0])
        pairs = job.listed(rows + row_span[0], columns + row_span[0])
    else:
        pairs = job.grid(np.arange(*row_span), np.arange(*column_span))
    needs_reverse = [is_within and not function.is_symmetric for function in job.functions]
    forwards = [(function, False) for function in job.functions]
    backwards = [(function, True) for function in itertools.compress(job.functions, needs_reverse)]
    values = _evaluate(pairs, forwards + backwards)
    reverses = iter(values[len(forwards) :])
    return [
        (values[k], next(reverses) if needed else None) for k, needed in enumerate(needs_reverse)
    ]


def _evaluate(pairs: Tile, requests: Sequence[tuple[PairFunction, bool]]) -> list[Array]:
    """Return the values of each function, reversed or not. They share each block's spectra."""
    additive = [request for request in requests if request[0].is_additive]

    def of_blocks(part: Tile) -> list[Array]:
        return [function.evaluate(part, reverse) for function, reverse in additive]

    sums = iter(pairs.summed(of_blocks) if additive else ())
    return [
        next(sums) if function.is_additive else function.evaluate(pairs, reverse)
        for function, reverse in requests
    ]


def compare_all(
    X: Samples,
    Y: Samples | None,
    measures: Sequence[PairFunction],
    outs: Sequence[Array],
    *,
    n_jobs: int | None,
    label: str | None = None,
) -> None:
    """Fill one matrix for each measure, finding each spectrum once. Y=None compares X with X."""
    n_pairs = len(X) * (len(X) - 1) // 2 if Y is None else len(X) * len(Y)
    job = _Job(X, X if Y is None else Y, measures, n_pairs)
    capacity = job.capacity
    if Y is not None and 0 < n_pairs <= capacity and label is None:
        pairs = job.grid(np.arange(len(X)), np.arange(len(Y)))
        found = _evaluate(pairs, [(measure, False) for measure in measures])
        for values, out in zip(found, outs, strict=True):
            out[:] = values.reshape(out.shape)
        return

    def store(tile: Region, results: list[tuple[Array, Array | None]]) -> None:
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
    run_tasks(_compute_region, (job, Y is None), list(tiles), store, n_jobs=n_jobs, label=label)
    if Y is None:
        own = np.arange(len(X))
        for measure, out in zip(measures, outs, strict=True):
            is_zero = measure.is_zero_on_equal
            out[own, own] = (
                0.0 if is_zero else compare_listed(X, X, own, own, measure, n_jobs=n_jobs)
            )


def _compute_listed(shared: tuple[_Job, Array, Array], part: slice) -> Array:
    job, rows, columns = shared
    return _evaluate(job.listed(rows[part], columns[part]), [(job.functions[0], False)])[0]


def compare_listed(
    X: Samples,
    Y: Samples,
    rows: Array,
    columns: Array,
    measure: PairFunction,
    *,
    n_jobs: int | None,
) -> Array:
    """Compare X[rows[k]] with Y[columns[k]] for each k."""
    job, out = _Job(X, Y, [measure], len(rows)), np.empty(len(rows))
    parts = slices(len(rows), job.capacity)
    run_tasks(_compute_listed, (job, rows, columns), parts, out.__setitem__, n_jobs=n_jobs)
    return out
