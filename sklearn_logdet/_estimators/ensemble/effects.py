"""How features depend on the targets, and soft powers of that dependence."""

import numpy as np

from ..._linalg import eigen
from ..._linalg.lapack import adjoint, compose
from ..._utils.types import Array
from . import settings


class Effects:
    """How anything that the samples have depends on their targets. Weights may be 0."""

    def __init__(self, targets: Array, weights: Array, is_regression: bool) -> None:
        self.shares = weights / weights.sum()
        if is_regression:  # Uncorrelated targets of unit variance.
            targets = targets - self.shares @ targets
            variances, axes = np.linalg.eigh(targets.T * self.shares @ targets)
            targets = targets @ (axes / np.sqrt(np.maximum(variances, 1e-12)))
        self.sizes = np.maximum(self.shares @ targets**2, 1e-12)
        averages = targets.T * self.shares / self.sizes[:, None]
        # Times the samples, each class's mean about the overall one, or each target's slope.
        self.contrasts = averages - averages.sum(axis=1, keepdims=True) * self.shares

    def explained_and_total(self, columns: Array) -> tuple[Array, Array]:
        """Return the variance of each column that the targets explain, and its whole variance."""
        explained = self.sizes @ (self.contrasts @ columns) ** 2
        mean_squares = np.einsum("s,sj,sj->j", self.shares, columns, columns)
        return explained, mean_squares - (self.shares @ columns) ** 2


def over_variance(values: Array, variances: Array) -> Array:
    """Divide, but give 0 for what is constant by structure and holds only rounding noise."""
    is_varying = variances > max(1e-16 * variances.max(), 1e-24)
    return np.divide(values, variances, out=np.zeros_like(variances), where=is_varying)


def relative_power(stack: Array, exponent: float) -> Array:
    """Return a power of each positive semi-definite matrix, over its largest eigenvalue's."""
    # A few matrices would leave the lanes empty.
    values, vectors = eigen.eigh(stack, 1) if len(stack) >= 4 else _by_lapack(stack)
    largest = values.max(axis=1, keepdims=True)
    relative = np.divide(values, largest, out=np.ones_like(values), where=largest > 1e-200)
    return compose(np.maximum(relative, settings.LEAST_EIGENVALUE) ** exponent, vectors)


def _by_lapack(stack: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(stack)
    return values, adjoint(vectors)
