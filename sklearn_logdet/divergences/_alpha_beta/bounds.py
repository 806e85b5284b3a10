"""Lower bounds on the AB divergence; docs/mathematics.md has the reasons.

Whitened by a common centre, the logarithms of two matrices lie at a Euclidean distance r, and
their divergence is at least a known increasing function of r.
"""

import functools
import math

import numpy as np

from ..._linalg import formulas, lapack
from ..._utils.types import Array

RADII = np.geomspace(1e-9, 1e4, 8192)


@functools.lru_cache(maxsize=64)
@np.errstate(over="ignore")
def least_divergences(alpha: float, beta: float, is_symmetric: bool, n: int) -> Array:
    """Return the least divergence at each of `RADII`."""

    def term(x: Array, a: float, b: float, mode: int) -> Array:
        return lapack.sum_ab_terms(x[None], None, a, b, mode)

    if not is_symmetric:
        return np.minimum(*(term(x, alpha, beta, formulas.PLAIN) for x in (RADII, -RADII)))
    if alpha * beta > 0:
        return term(RADII, math.sqrt(alpha * beta), math.sqrt(alpha * beta), formulas.MEAN)
    return (
        n * term(RADII / math.sqrt(n), alpha, beta, formulas.MEAN)
        if alpha * beta == 0
        else RADII**2 / 2
    )


def largest_radii(alpha: float, beta: float, is_symmetric: bool, n: int, limits: Array) -> Array:
    """Return the largest r at which the divergence can be within each of the `limits`."""
    least = least_divergences(alpha, beta, is_symmetric, n)
    return np.append(RADII, np.inf)[np.searchsorted(least, limits, side="right")]
