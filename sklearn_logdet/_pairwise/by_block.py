"""The divergences within each block, before they are summed."""

from collections.abc import Iterator

import numpy as np

from .._samples.matrices import MatrixSamples
from .._tiles import tiling
from .._utils.indices import slices
from .._utils.memory import check_memory
from .._utils.types import Array
from ..divergences._measure import Measure


def divergences_by_block(
    X: MatrixSamples, measure: Measure, step: int, n_jobs: int | None
) -> Iterator[Array]:
    """Yield a row for each of up to `step` blocks, with the pairs of ``np.triu_indices(n, 1)``."""
    check_memory(32 * len(X) ** 2, f"The pairs of {len(X):,} samples", "Use some of them.")
    rows, columns = np.triu_indices(len(X), 1)
    is_used, done = np.ones(X.n_blocks) if X.weights is None else X.weights > 0, 0
    for index, run in enumerate(X.runs):
        measure.check_accepts(run)
        for part in slices(len(run) // len(X), step):
            blocks = range(part.start, part.stop)
            some = X.by_block(index, blocks)
            starts = np.arange(0, len(some), len(X))[:, None]
            pairs = (starts + rows).ravel(), (starts + columns).ravel()
            values = tiling.compare_listed(some, some, *pairs, measure, n_jobs=n_jobs)
            if values.max() == np.inf:
                raise ValueError(
                    f"Block {done + values.argmax() // len(rows)} has infinite divergences under "
                    f"{measure.divergence!r}. Give alpha and beta the same sign."
                )
            values = values.reshape(len(blocks), -1)
            values *= is_used[done : done + len(blocks), None]
            done += len(blocks)
            yield values
