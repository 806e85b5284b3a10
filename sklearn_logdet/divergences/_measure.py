"""A divergence as the estimators use it: checked, symmetrised, and applied to all blocks."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from .._linalg import costs
from .._samples.base import Samples, Tile
from .._samples.matrices import Matrices, MatrixSamples
from .._samples.vectors import VectorLayout
from .._utils.indices import slices
from .._utils.storage import Stored
from .._utils.types import Array
from .._utils.validation import check_option
from ._interface import Divergence, Iteration, LowerBound, content_key

_GROUP_ENTRIES = 2**17  # The blocks of one call, and their temporaries, stay in the cache.


class _Group(NamedTuple):
    """Some of the blocks of one run."""

    run: int
    blocks: range

    def of(self, X: MatrixSamples) -> Matrices:
        """See `MatrixSamples.by_block`."""
        return X.by_block(self.run, self.blocks)

    def kept_of(self, X: MatrixSamples) -> Matrices:
        """Return `of` for a reference, which serves many calls."""
        return X.derive(self, lambda: self.of(X)) if X.n_blocks > 1 else X.runs[0]

    def within(self, stacks: list[Array]) -> Array:
        """Return a view of the blocks, of shape (n_blocks, n_samples, ...)."""
        return stacks[self.run][:, self.blocks.start : self.blocks.stop].swapaxes(0, 1)


class Measure(Stored, tag="measure"):
    """A checked divergence, in one direction or symmetrised."""

    def __init__(self, divergence: Divergence, symmetrize: str | None) -> None:
        divergence.check_parameters()
        check_option(symmetrize, "symmetrize", divergence.symmetrizations)
        self.divergence, self.symmetrize = divergence, symmetrize

    @property
    def is_symmetric(self) -> bool:
        """Whether the order of the two samples is irrelevant."""
        return self.symmetrize is not None or self.divergence.is_symmetric

    @property
    def is_zero_on_equal(self) -> bool:
        """Whether a sample is at exactly zero from itself."""
        return self.divergence.is_zero_on_equal

    @property
    def key(self) -> Any:
        """A value that is equal for equal measures."""
        return content_key(self.divergence), self.symmetrize

    @property
    def is_additive(self) -> bool:
        """Whether the value for samples of several blocks is the sum over those."""
        return self.divergence.is_additive

    def check_accepts(self, X: Samples) -> None:
        """Refuse descriptors on which the divergence is not defined."""
        self.divergence.check_accepts(X, self.symmetrize)
        if isinstance(X, MatrixSamples) and X.weights is not None and not self.is_additive:
            raise ValueError(
                f"{self.divergence!r} is no sum over blocks, so it would ignore their weights. "
                "Leave them out."
            )

    def begin(self, X: Samples) -> None:
        """See `Divergence.begin`."""
        for run in X.runs:
            self.divergence.begin(run, self.symmetrize)

    def evaluate(self, pairs: Tile, reverse: bool = False) -> Array:
        """Return one value for each pair."""
        return self.divergence.compare_tile(pairs, self.symmetrize, reverse)

    def seconds_per_pair(self, X: Samples) -> float:
        """Estimate the time of one value."""
        return sum(
            self.divergence.seconds_per_pair(run, self.symmetrize) * (len(run) // len(X))
            for run in X.runs
        )

    def lower_bound(self, training: MatrixSamples) -> LowerBound | None:
        """See `Divergence.lower_bound`. Weighted blocks have none."""
        is_plain = isinstance(training, Matrices)
        if not (is_plain or (self.divergence.takes_many_blocks and training.weights is None)):
            return None
        return self.divergence.lower_bound(cast(Matrices, training), self.symmetrize)

    def _groups(self, X: MatrixSamples, n_samples: int) -> Iterator[_Group]:
        for index, run in enumerate(X.runs):
            fitting = _GROUP_ENTRIES // (n_samples * run.size**2)
            # Powers of two, so that a reference is cut in few ways.
            step = 1 << fitting.bit_length() >> 1 if self.divergence.takes_many_blocks else 1
            for part in slices(len(run) // len(X), step):
                yield _Group(index, range(part.start, part.stop))

    def mean(self, X: MatrixSamples, weights: Array, iteration: Iteration) -> Array:
        """Return the centroid of the samples that have a weight, in the form of one of them."""
        used = weights.nonzero()[0]
        X, weights = (X, weights) if len(used) == len(X) else (X[used], weights[used])
        weights = weights / np.add.reduce(weights)
        starts = None if iteration.start is None else X.unjoin(iteration.start[None])
        means = [stack[:1].astype(np.result_type(stack, *(starts or ()))) for stack in X.stacks]
        for group in self._groups(X, len(X)):
            if starts is not None:
                start = group.within(starts)[:, 0]
                iteration = iteration._replace(start=start if len(start) > 1 else start[0])
            found = self.divergence.mean(group.of(X), weights, self.symmetrize, iteration)
            if len(X) > 1:
                group.within(means)[:, 0] = found
        return X.join(means)[0]

    def class_means(
        self, X: MatrixSamples, labels: Array, classes: Array, weights: Array, iteration: Iteration
    ) -> Array:
        """Return the centroid of each of some codes, none of which is without weight."""
        counts = np.bincount(labels, weights > 0)[classes]
        longest = int(counts.max())
        n_padded = len(classes) * longest
        is_small = n_padded <= min(costs.matrices_per_task(X.size) // 8, 2 * len(X))
        if (
            not (is_small and isinstance(X, Matrices) and counts.min() > 1)
            or X.is_ill_conditioned()
        ):
            return np.array([self.mean(X, weights * (labels == k), iteration) for k in classes])
        # Python's overhead would fill most of the time, so all classes share one iteration.
        members = (labels == classes[:, None]) * weights
        rows = (members == 0).argsort(axis=1, kind="stable")[:, :longest]
        own = members[np.arange(len(classes))[:, None], rows]
        rows = np.where(own > 0, rows, rows[:, :1])
        own /= own.sum(axis=1, keepdims=True)
        return self.divergence.local_means(X, rows, own, self.symmetrize, iteration)

    def to_tangent(self, X: MatrixSamples, reference: MatrixSamples, n_jobs: int | None) -> Array:
        """Return the tangent vectors of the blocks side by side, times their weights' roots."""
        if isinstance(X, Matrices):
            return self.divergence.to_tangent(X, reference.runs[0], n_jobs)
        layout = VectorLayout.of(reference)
        vectors = np.empty((len(X), layout.length))
        by_run = layout.by_run(vectors)
        for group in self._groups(X, len(X)):
            found = self.divergence.to_tangent(group.of(X), group.kept_of(reference), n_jobs)
            group.within(by_run)[:] = found.reshape(len(group.blocks), len(X), -1)
        if X.weights is not None:
            vectors *= layout.spread(np.sqrt(X.weights))
        return vectors

    def from_tangent(self, vectors: Array, reference: MatrixSamples) -> list[Array]:
        """Invert `to_tangent`; return the stacks. A block without weight gives its reference."""
        layout = VectorLayout.of(reference)
        if (weights := reference.weights) is not None:
            vectors = vectors / layout.spread(np.sqrt(np.where(weights > 0, weights, np.inf)))
        stacks = [stack.repeat(len(vectors), axis=0) for stack in reference.stacks]
        for group in self._groups(reference, len(vectors)):
            own, out = group.within(layout.by_run(vectors)), group.within(stacks)
            rows = own.reshape(-1, own.shape[2])
            out[:] = self.divergence.from_tangent(rows, group.kept_of(reference)).reshape(out.shape)
        return stacks
