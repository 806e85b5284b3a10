"""Where each block lies in a tangent vector."""

from typing import Self

import numpy as np

from .._linalg.vectorizing import vector_length
from .._utils.storage import Stored
from .._utils.types import Array
from .matrices import MatrixSamples


class VectorLayout(Stored, tag="vector layout"):
    """For each run of blocks: their number, their size, and the length of each one's vector."""

    def __init__(self, counts: list[int], sizes: list[int], widths: list[int]) -> None:
        self.counts, self.sizes, self.widths = counts, sizes, widths

    @classmethod
    def of(cls, X: MatrixSamples) -> Self:
        """Return the layout of the tangent vectors of such samples."""
        runs = X.runs
        widths = [vector_length(run.size, run.is_complex) for run in runs]
        return cls([len(run) // len(X) for run in runs], [run.size for run in runs], widths)

    @property
    def length(self) -> int:
        """The length of a whole vector."""
        return sum(count * width for count, width in zip(self.counts, self.widths, strict=True))

    def by_run(self, vectors: Array) -> list[Array]:
        """Return a view of shape (n_samples, n_blocks, width) for each run."""
        views, start = [], 0
        for count, width in zip(self.counts, self.widths, strict=True):
            views.append(vectors[:, start : start + count * width].reshape(-1, count, width))
            start += count * width
        return views

    def spread(self, of_blocks: Array) -> Array:
        """Give each entry of a vector the value of its block."""
        return of_blocks.repeat(np.repeat(self.widths, self.counts))

    def sums(self, of_entries: Array) -> Array:
        """Add up the values of each block's entries."""
        return np.concatenate([run[0].sum(axis=1) for run in self.by_run(of_entries[None])])
