"""Local means in a volume of tensors."""

import numpy as np
from numpy.typing import ArrayLike

from .._parallel.threads import in_threads
from .._samples.matrices import Matrices
from .._utils.indices import slices
from .._utils.types import Array
from .._utils.validation import as_affine, as_square, check_real
from ..divergences._interface import Divergence, Iteration
from ..divergences._log_euclidean import LogEuclidean
from ..divergences._measure import Measure
from .tensors import samples_to_volume, volume_to_samples

_FWHM_IN_DEVIATIONS = np.sqrt(8 * np.log(2))
_REACH = 3  # In standard deviations.
_MOST_NEIGHBOURS = 20_000
_NEIGHBOURS_PER_TASK = 2**16


def _gaussian(steps: Array, fwhm: float, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the offsets of the voxels within reach, and their weights."""
    deviation = fwhm / _FWHM_IN_DEVIATIONS
    reach = _REACH * deviation * np.linalg.norm(np.linalg.inv(steps), axis=1)
    radii = np.minimum(reach, np.subtract(shape, 1)).astype(int)
    if np.prod(2.0 * radii + 1) > 2 * _MOST_NEIGHBOURS:  # A ball fills half of its box.
        raise ValueError(
            f"fwhm={fwhm:g} reaches over about {_MOST_NEIGHBOURS:,} voxels or more. Give it in the "
            "affine's unit, which is millimetres, or resample the volume."
        )
    offsets = np.indices(2 * radii + 1).reshape(3, -1).T - radii
    distances = np.linalg.norm(offsets @ steps.T, axis=1) / deviation
    return offsets[distances <= _REACH], np.exp(-(distances[distances <= _REACH] ** 2) / 2)


def _checked(samples: Array, inside: Array) -> Matrices:
    try:
        return Matrices(samples, "tensors")
    except ValueError:  # Once more on the whole grid, so that the error names the voxel.
        volume = np.broadcast_to(np.eye(3, dtype=samples.dtype), (*inside.shape, 3, 3)).copy()
        volume[inside] = samples
    return Matrices(volume.reshape(-1, 3, 3), "tensors", inside.shape)


def smooth_tensors(
    tensors: ArrayLike,
    fwhm: float,
    *,
    affine: ArrayLike,
    mask: ArrayLike | None = None,
    divergence: Divergence | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Replace each tensor by the `ab_mean` of its neighbours, with Gaussian weights.

    Neighbours count up to three standard deviations away, and only inside the mask. So neither
    the background nor the edge of the volume shrinks a tensor.

    Parameters
    ----------
    tensors : array-like of shape (X, Y, Z, 3, 3)
        Positive definite inside the mask: see `RepairSPD`.
    fwhm : float
        The Gaussian's full width at half maximum, in millimetres.
    affine : array-like of shape (4, 4)
        From voxel indices to millimetres, as ``image.affine``.
    mask : array-like of shape (X, Y, Z), default=None
        Non-zero where a voxel counts. Background never does: see `volume_to_samples`.
    divergence : Divergence, default=None
        Whose mean to take. None is ``LogEuclidean()``, which has a closed form and does not
        swell tensors. ``AlphaBeta(0, 0)`` gives the Riemannian mean, and takes much longer.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Returns
    -------
    smoothed : ndarray of shape (X, Y, Z, 3, 3)
        Zero outside the mask.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import smooth_tensors
    >>> pair = np.array([np.eye(3), 8 * np.eye(3)]).reshape(2, 1, 1, 3, 3)
    >>> smooth_tensors(pair, 2, affine=np.eye(4))[:, 0, 0, 0, 0].round(6)
    array([2., 4.])
    """
    volume, width = as_square(tensors, "tensors"), check_real(fwhm, "fwhm", above=0)
    if volume.shape[3:] != (3, 3):
        raise ValueError(f"tensors must have shape (X, Y, Z, 3, 3), not {volume.shape}.")
    if not isinstance(divergence, Divergence | None):
        raise ValueError(f"divergence must come from sklearn_logdet.divergences: {divergence!r}.")
    geometry = Measure(divergence or LogEuclidean(), None).divergence
    offsets, kernel = _gaussian(as_affine(affine)[:3, :3], width, volume.shape[:3])
    samples, inside = volume_to_samples(volume, mask)
    if not len(samples):
        return np.zeros(volume.shape)
    X = _checked(samples, inside)
    geometry.begin(X, None)

    margins = np.abs(offsets).max(axis=0)[:, None].repeat(2, axis=1)
    numbers = np.pad(samples_to_volume(np.arange(len(X)), inside), margins, constant_values=-1)
    jumps = offsets @ [numbers[0].size, numbers.shape[2], 1]
    centres, means = np.flatnonzero(numbers >= 0), np.empty(X.shape, X.matrices.dtype)

    def fill(part: slice) -> None:
        neighbours = numbers.take(centres[part, None] + jumps)
        weights = kernel * (neighbours >= 0)
        weights /= weights.sum(axis=1, keepdims=True)
        neighbours = np.where(
            neighbours >= 0, neighbours, np.arange(part.start, part.stop)[:, None]
        )
        means[part] = geometry.local_means(X, neighbours, weights, None, Iteration(n_jobs=1))

    in_threads(fill, slices(len(X), _NEIGHBOURS_PER_TASK // len(kernel)), n_jobs)
    return samples_to_volume(means, inside, fill=0)
