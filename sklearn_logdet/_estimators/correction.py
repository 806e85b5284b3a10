"""Telling whether a training kernel is too indefinite, and correcting its spectrum."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf
from sklearn.utils.extmath import randomized_range_finder

from .._linalg.formulas import EPSILON
from .._parallel.blas import one_blas_thread
from .._utils.indices import evenly_spaced
from .._utils.memory import check_memory
from .._utils.types import Array

SHARE_REMOVED = {"clip": 1.0, "flip": 2.0}  # Of each negative eigenvalue.
_TESTED_SAMPLES = 300
EXACT_SAMPLES = 1000  # Up to here, a whole decomposition is as fast as a partial one.
_LEADING_DIRECTIONS = 400


def falls_below(kernel: Array, rows: Array, weights: Array, tolerance: float) -> bool:
    """Return whether the kernel among `rows`, weighted, has an eigenvalue below -tolerance."""
    chosen = evenly_spaced(len(rows), _TESTED_SAMPLES)
    # Negative eigenvalues grow in proportion to the number of samples.
    roots = np.sqrt(weights[chosen] * (len(rows) / len(chosen)))
    shifted = kernel.take(rows[chosen], axis=0).take(rows[chosen], axis=1)
    shifted *= roots
    shifted *= roots[:, None]
    shifted.flat[:: len(shifted) + 1] += tolerance
    with one_blas_thread(len(shifted) > 64):
        return dpotrf(shifted.T, overwrite_a=True, clean=False)[1] > 0


class NegativePart(NamedTuple):
    """The negative part of a kernel's rows is ``rows @ directions @ images.T``."""

    directions: Array
    images: Array

    @classmethod
    def of(cls, kernel: Array, weights: Array, is_exact: bool) -> "NegativePart | None":
        """Decompose the weighted kernel. Unless `is_exact`, only in its dominant directions."""
        roots = np.sqrt(weights)[:, None]
        weighted = kernel * roots * roots.T
        if is_exact:
            check_memory(
                24 * len(kernel) ** 2,
                f"Correcting the indefinite kernel of {len(kernel):,} samples",
                "Use a larger gamma, a smaller C, or LogDetNystroem.",
            )
            values, vectors = eigh(weighted, driver="evd", overwrite_a=True, check_finite=False)
            directions = images = vectors[:, values < -len(kernel) * EPSILON * values[-1]]
        else:
            basis = randomized_range_finder(
                weighted, size=_LEADING_DIRECTIONS, n_iter=1, random_state=0
            )
            mapped = weighted @ basis
            values, vectors = np.linalg.eigh(basis.T @ mapped)
            kept = values < min(0.01 * values[0], -len(kernel) * EPSILON * values[-1])
            # These are not quite eigenvectors. With their true images the result stays symmetric.
            directions, images = basis @ vectors[:, kept], mapped @ vectors[:, kept] / values[kept]
        return cls(directions * roots, images / roots) if directions.size else None

    def remove(self, rows: Array, correction: str) -> Array:
        """Apply one linear map to training and test rows alike, in place."""
        rows -= SHARE_REMOVED[correction] * (rows @ self.directions) @ self.images.T
        return rows
