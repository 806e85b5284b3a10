"""Separable covariances of array-valued samples."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._linalg import lapack
from .._samples.domains import WithDomains
from .._samples.kroneckers import Kroneckers
from .._samples.matrices import Matrices
from .._utils.base import StackEstimator, StackOutputMixin, atomic
from .._utils.indices import slices
from .._utils.types import Array
from .._utils.validation import as_numbers, check_real, working_dtype
from .shrinkage import diagonals, second_moments, shrink

_MAX_ROUNDS = 500


class KroneckerDescriptor(StackOutputMixin, StackEstimator):
    """Describe each array by one covariance for each of its axes, such as channels and time.

    The factors are estimated by the flip-flop iteration. Their Kronecker product models the
    covariance of the flattened array, and is never formed. All but the first have determinant 1.
    The output has a length, can be indexed, and has ``factors``.

    Parameters
    ----------
    shrinkage : float in [0, 1], default=0.3
        Weight of each factor's own diagonal. 0 gives the maximum-likelihood estimate, which
        exists only with enough replicates.
    replicates : bool, default=False
        Whether the first axis of each sample holds repeated observations of the array.
    center : bool, default=True
        Remove the mean over the replicates or, without them, along the last axis.
    tol : float, default=1e-4
        A sample is done when no entry moves by more than this, relative to its variances.

    Attributes
    ----------
    shape_ : tuple of int
        The sizes of the factors.
    """

    def __init__(
        self,
        *,
        shrinkage: float = 0.3,
        replicates: bool = False,
        center: bool = True,
        tol: float = 1e-4,
    ) -> None:
        self.shrinkage = shrinkage
        self.replicates = replicates
        self.center = center
        self.tol = tol

    def _read(self, X: Any, reset: bool) -> Array:
        arrays = as_numbers(self._prepare(WithDomains.strip(X), reset), "X")
        if arrays.ndim < 3 + self.replicates or not arrays.size:
            axes = "n_samples, n_replicates" if self.replicates else "n_samples"
            raise ValueError(
                f"X must have shape ({axes}, n_1, n_2, ...), but has shape {arrays.shape}."
            )
        return arrays if self.replicates else arrays[:, None]

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the shape of arrays X, which is (n_samples, [n_replicates,] n_1, n_2, ...)."""
        check_real(self.shrinkage, "shrinkage", least=0, most=1)
        check_real(self.tol, "tol", above=0)
        self.shape_ = self._read(X, reset=True).shape[2:]
        return self

    def transform(self, X: Any) -> Any:
        """Return the factors of each array."""
        self._check_fitted()
        arrays = self._read(X, reset=False)
        if arrays.shape[2:] != self.shape_:
            raise ValueError(
                f"X holds arrays of shape {arrays.shape[2:]}, but those at fit had {self.shape_}."
            )
        size = 2**17 // (arrays[0].size + max(self.shape_) ** 2)
        parts = [
            self._flip_flop(self._centred(arrays[part], part.start))
            for part in slices(len(arrays), size)
        ]
        *factors, changes = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
        if np.isnan(changes).any():
            raise ValueError(
                f"X[{np.isnan(changes).argmax()}] has a singular factor with "
                f"shrinkage={self.shrinkage}. Raise it, or give more replicates."
            )
        if changes.max() > self.tol:
            warnings.warn(
                f"The factors of {np.sum(changes > self.tol)} samples still move by up to "
                f"{changes.max():.1e}. Raise tol or shrinkage.",
                ConvergenceWarning,
                stacklevel=2,
            )
        checked = [Matrices(stack, f"Factor {k} of X") for k, stack in enumerate(factors)]
        return WithDomains.carry(X, Kroneckers(checked))

    def _centred(self, arrays: Array, start: int) -> Array:
        arrays = arrays.astype(working_dtype(arrays))
        if not np.isfinite(arrays).all():
            raise ValueError(
                f"X[{start + np.argwhere(~np.isfinite(arrays))[0, 0]}] contains NaN or infinity. "
                "Drop it."
            )
        if self.center:
            along = 1 if self.replicates else -1
            arrays -= arrays.take([0], axis=along)  # So that a constant becomes exactly 0.
            arrays -= arrays.mean(axis=along, keepdims=True)
        for axis in range(len(self.shape_)):
            if (flat := np.argwhere(~_unfold(arrays, axis).any(axis=2))).size:
                raise ValueError(
                    f"X[{start + flat[0, 0]}] is flat at index {flat[0, 1]} of its axis {axis}, "
                    "such as a dead channel. Drop that index or the sample."
                )
        return arrays

    @np.errstate(invalid="ignore")
    def _flip_flop(self, arrays: Array) -> list[Array]:
        """Return each axis's factors, and then how far they moved in the last round."""
        count, n_axes = len(arrays), len(self.shape_)
        factors = [np.tile(np.eye(n, dtype=arrays.dtype), (count, 1, 1)) for n in self.shape_]
        whiteners, changes = [stack.copy() for stack in factors], np.full(count, np.inf)
        for _ in range(_MAX_ROUNDS):
            pending = np.flatnonzero(changes > self.tol)
            if not pending.size:
                break
            changes[pending] = 0
            for axis in range(n_axes):
                white = arrays[pending]
                for other in set(range(n_axes)) - {axis}:
                    white = _multiply_axis(whiteners[other][pending], white, other)
                estimate = second_moments(_unfold(white, axis))
                shrink(estimate, np.full(len(pending), self.shrinkage), "diagonal")
                whitener = lapack.invert(lapack.cholesky(estimate))
                if axis:  # The first factor carries the scale.
                    gain = np.exp(np.log(diagonals(whitener).real).mean(axis=1))[:, None, None]
                    estimate, whitener = estimate * gain**2, whitener / gain
                scales = np.sqrt(diagonals(estimate).real)
                moved = (
                    np.abs(estimate - factors[axis][pending])
                    / scales[:, :, None]
                    / scales[:, None, :]
                )
                moved[np.isnan(whitener)] = np.nan
                changes[pending] = np.maximum(changes[pending], moved.max(axis=(1, 2)))
                factors[axis][pending], whiteners[axis][pending] = estimate, whitener
        return [*factors, changes]


def _unfold(arrays: Array, axis: int) -> Array:
    """Put one axis of each array in rows, and all the rest in columns."""
    moved = np.moveaxis(arrays, axis + 2, 1)
    return moved.reshape(*moved.shape[:2], -1)


def _multiply_axis(matrices: Array, arrays: Array, axis: int) -> Array:
    shape = np.moveaxis(arrays, axis + 2, 1).shape
    return np.moveaxis((matrices @ _unfold(arrays, axis)).reshape(shape), 1, axis + 2)
