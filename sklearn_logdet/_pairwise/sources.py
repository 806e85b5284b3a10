"""Where an estimator's divergences come from."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._samples.base import Collection, Samples
from .._samples.domains import WithDomains
from .._tiles import tiling
from .._utils.types import Array
from ..divergences._measure import Measure
from .copies import first_copies
from .functions import divergence_matrix
from .spread import Distinct


class Source(Collection):
    """Samples, and a way to get the divergences from them."""

    @property
    def size(self) -> int:
        """Size of the one matrix that a sample stands for."""
        return self.descriptors().dimension

    def descriptors(self) -> Samples:
        """Return the descriptors behind the samples."""
        raise NotImplementedError

    def is_lookup(self, measure: Measure) -> bool:
        """Return whether divergences are looked up, so that nothing is saved by avoiding them."""
        return False

    def divergences_of(
        self, queries: "Source | None", measure: Measure, n_jobs: int | None, verbose: int = 0
    ) -> Array:
        """Return a new matrix with a column for each of these samples. None queries them too."""
        own = self.descriptors()
        X, Y = (own, None) if queries is None else (queries.descriptors(), own)
        return divergence_matrix(X, Y, measure, n_jobs, verbose=verbose)

    def listed_divergences(self, i: Array, j: Array, measure: Measure, n_jobs: int | None) -> Array:
        """Return the divergence of each sample i[k] from the sample j[k]."""
        own = self.descriptors()
        return tiling.compare_listed(own, own, i, j, measure, n_jobs=n_jobs)

    def first_copies(self) -> Array:
        """Return, for each sample, the index of the first one that equals it."""
        return first_copies(self.descriptors())

    def remember(self, name: str, key: Any, compute: Callable[[], Any]) -> Any:
        """Return compute(). A source that serves many fits may keep it for those with this key."""
        return compute()


class Computed(Source, tag="computed"):
    """Descriptors whose divergences are found when they are asked for."""

    fields = ("samples",)

    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def descriptors(self) -> Samples:
        return self.samples


class Precomputed(Source, tag="precomputed"):
    """Rows of divergences from the training samples."""

    fields = ("positions", "rows")
    size = 1  # Unknown.

    def __init__(self, X: Any) -> None:
        X = WithDomains.strip(X)
        self.rows = check_array(X, dtype=float, copy=True, ensure_non_negative=True, input_name="X")
        self.positions = np.arange(len(self.rows))  # Of training samples: their own column.

    def descriptors(self) -> Samples:
        raise ValueError("This needs the descriptors, so it cannot use divergence='precomputed'.")

    def is_lookup(self, measure: Measure) -> bool:
        return True

    def divergences_of(self, queries: Any, *_: Any) -> Array:  # type: ignore[override]
        return (self if queries is None else queries).rows.take(self.positions, axis=1)

    def listed_divergences(self, i: Array, j: Array, measure: Measure, n_jobs: int | None) -> Array:
        return self.rows[i, self.positions[j]]

    def first_copies(self) -> Array:
        distinct = Distinct.among(self.divergences_of(None))
        return distinct.rows[distinct.owners]
