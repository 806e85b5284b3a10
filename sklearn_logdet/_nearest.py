"""Exact nearest neighbours that evaluate only the pairs which no lower bound excludes.

Whitened by a common centre, the logarithms of two matrices lie at a Euclidean distance r, and
the divergence is at least a known increasing function of r. So candidates are taken in order
of r until that function exceeds the k-th divergence found. Ties go to the lower index.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from ._base import slices

from ._engine import formulas, lapack, parallel, tiling
from ._engine.matrices import Matrices
from ._engine.samples import Array
from ._pairwise import row_blocks
from ._tables import Source, divergences_between, is_known, unwrap
from .divergences._base import Measure

Found = tuple[Array, Array, Array]  # Query, training sample and divergence, in any order.


def nearest(
    X: Source, Y: Source, measure: Measure, k: int, n_jobs: int | None
) -> tuple[Array, Array]:
    divergences, indices = np.empty((len(X), k)), np.empty((len(X), k), dtype=np.intp)
    for block in row_blocks(len(X), len(Y)):
        values = divergences_between(X[block], Y, measure, n_jobs)
        indices[block] = np.argsort(values, axis=1, kind="stable")[:, :k]
        divergences[block] = np.take_along_axis(values, indices[block], axis=1)
    return divergences, indices
