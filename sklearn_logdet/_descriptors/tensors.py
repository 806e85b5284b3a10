"""Diffusion tensors: to and from volumes, and repaired."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._linalg.lapack import adjoint
from .._samples.domains import WithDomains
from .._samples.reading import as_unchecked_stacks
from .._utils.base import ChannelNamesMixin, StackEstimator, StackOutputMixin, atomic
from .._utils.types import Array
from .._utils.validation import (
    CURE_OF_VOXELS,
    as_numbers,
    as_square,
    as_symmetric,
    check_real,
    name_samples,
)
from .components import MANY_INDEFINITE


def _as_mask(mask: ArrayLike) -> Array:
    values = as_numbers(mask, "mask")
    return (values != 0) & (values == values)  # Files hold masks as floats, some with NaN.


def _are_placeholders(tensors: Array) -> Array:
    """Mark the tiny multiples of the identity to which a fit clips a voxel without signal."""
    sizes = np.abs(tensors).max(axis=(1, 2))
    anisotropy = np.abs(tensors - tensors[:, :1, :1] * np.eye(tensors.shape[1])).max(axis=(1, 2))
    is_isotropic, is_tissue = anisotropy <= 1e-3 * sizes, anisotropy > 1e-3 * sizes
    if not is_isotropic.any():
        return is_isotropic
    typical = np.median(sizes[is_tissue]) if is_tissue.any() else sizes[is_isotropic].max()
    return is_isotropic & (sizes < 1e-4 * typical)


def volume_to_samples(tensors: ArrayLike, mask: ArrayLike | None = None) -> tuple[Array, Array]:
    """Take the tensors of a volume that lie inside a mask and are not background.

    Parameters
    ----------
    tensors : array-like of shape (X, Y, Z, 3, 3)
        Background is all zero, all NaN, or a multiple of the identity below 1e-4 of the tissue's
        size, which is what DIPY fits where there is no signal.
    mask : array-like of shape (X, Y, Z), default=None
        Non-zero where a voxel is wanted. None wants all.

    Returns
    -------
    samples : ndarray of shape (n_voxels, 3, 3)
    mask : ndarray of shape (X, Y, Z)
        The voxels taken, for `samples_to_volume`.
    """
    volume = as_square(tensors, "tensors")
    taken = np.asarray(((volume != 0) & (volume == volume)).any(axis=(-2, -1)))
    taken[taken] = ~_are_placeholders(volume[taken])
    if mask is not None:
        if np.shape(mask) != taken.shape:
            raise ValueError(
                f"mask has shape {np.shape(mask)}, but the volume has shape {taken.shape}."
            )
        taken &= _as_mask(mask)
    return volume[taken], taken


def samples_to_volume(values: ArrayLike, mask: ArrayLike, fill: Any = -1) -> Array:
    """Put one label or value for each sample back at its voxel.

    Parameters
    ----------
    values : array-like of shape (n_voxels, ...)
        In the order of `volume_to_samples`.
    mask : array-like of shape (X, Y, Z)
        The mask that `volume_to_samples` returned.
    fill : scalar, default=-1
        The value elsewhere. Cluster labels start at 0, so 0 would not be background.

    Returns
    -------
    volume : ndarray of shape (X, Y, Z, ...)
    """
    inside, given = _as_mask(mask), np.asarray(values)
    if len(given) != np.count_nonzero(inside):
        raise ValueError(
            f"There are {len(given)} values for {inside.sum()} voxels. Pass the mask that "
            "volume_to_samples returned."
        )
    is_numeric = given.dtype.kind in "biuf" and isinstance(fill, int | float | np.number)
    dtype = np.result_type(given, np.min_scalar_type(fill)) if is_numeric else object
    volume = np.full(inside.shape + given.shape[1:], fill, dtype=dtype)
    volume[inside] = given
    return volume


class RepairSPD(ChannelNamesMixin, StackOutputMixin, StackEstimator):
    """Lift the eigenvalues that a noisy fit left near or below zero.

    Matrices that need no repair come back as they are. Warns if more than a quarter need one.

    Parameters
    ----------
    floor : float, default=1e-3
        The least eigenvalue allowed, relative to the matrix's largest in size.

    Attributes
    ----------
    n_repaired_ : int
        How many training matrices are changed. `needs_repair` answers for any others.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import RepairSPD
    >>> repair = RepairSPD(floor=0.01)
    >>> repair.fit_transform([np.diag([2.0, 1.0, -0.1])])[0].diagonal().tolist(), repair.n_repaired_
    ([2.0, 1.0, 0.02], 1)
    """

    def __init__(self, floor: float = 1e-3) -> None:
        self.floor = floor

    def _repair(self, X: Any, reset: bool) -> tuple[Any, Array]:
        """Return the repaired matrices, and which were changed."""
        floor = check_real(self.floor, "floor", above=1e-12, most=1)
        parts, restore = as_unchecked_stacks(self._prepare(WithDomains.strip(X), reset))
        stacks = [as_symmetric(*part) for part in parts]
        largest = max(stacks, key=lambda stack: stack.shape[-1])
        if reset:
            self.n_features_in_ = largest.shape[-1]
        self._check_fitted()
        self._check_size(largest)
        by_part = [
            _lift(stack, part.name, floor) for stack, part in zip(stacks, parts, strict=True)
        ]
        changed = by_part[0] if len(parts) == 1 else np.column_stack(by_part)
        if changed.size >= 10 and changed.mean() > MANY_INDEFINITE:
            advice = (
                "Check the mask, and the order given to tensors_from_components."
                if largest.shape[-1] == 3
                else "Check that they are covariances, with their diagonal, and not logarithms."
            )
            warnings.warn(
                f"{changed.sum()} of {changed.size} matrices need repair. {advice}", stacklevel=3
            )
        return restore(stacks), changed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Count the matrices of X, of shape (n_samples, n, n) or blocks, that need repair."""
        self.fit_transform(X)
        return self

    @atomic
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Return the repaired matrices, and count the changed ones."""
        stack, changed = self._repair(X, reset=True)
        self.n_repaired_ = int(changed.sum())
        return WithDomains.carry(X, stack)

    def transform(self, X: Any) -> Any:
        """Return the repaired matrices."""
        return WithDomains.carry(X, self._repair(X, reset=False)[0])

    def needs_repair(self, X: Any) -> Array:
        """Return whether `transform` changes each matrix."""
        return self._repair(X, reset=False)[1]


def _lift(stack: Array, name: str, floor: float) -> Array:
    """Repair in place; return which matrices needed it."""
    eigenvalues = np.linalg.eigvalsh(stack)
    floors = floor * np.abs(eigenvalues).max(axis=-1)
    if (empty := np.flatnonzero(floors == 0)).size:
        cure = CURE_OF_VOXELS if stack.ndim == 4 else "Mask it out with volume_to_samples."
        raise ValueError(
            f"{name_samples(name, empty, stack.shape[:-2])} is all zero, which is background and "
            f"no tensor. {cure}"
        )
    changed = eigenvalues[..., 0] < floors * (1 - 1e-6)  # A repaired one needs no second repair.
    eigenvalues, vectors = np.linalg.eigh(stack[changed])
    lifted = np.maximum(eigenvalues, floors[changed, None])
    stack[changed] = vectors * lifted[:, None, :] @ adjoint(vectors)
    return changed
