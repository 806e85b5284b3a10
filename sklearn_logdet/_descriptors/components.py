"""Diffusion tensors as files hold them: six components, along the axes of some frame."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from .._linalg.symmetric import congruence, polar_factor
from .._utils.types import Array
from .._utils.validation import as_affine, as_numbers, as_symmetric, check_option

_BY_LOWER_ROWS = [[0, 1, 3], [1, 2, 4], [3, 4, 5]]
_POSITIONS = {
    "fsl": [[0, 1, 2], [1, 3, 4], [2, 4, 5]],
    "dipy": _BY_LOWER_ROWS,
    "nifti": _BY_LOWER_ROWS,
    "ants": _BY_LOWER_ROWS,
    "mrtrix": [[0, 3, 4], [3, 1, 5], [4, 5, 2]],
}
MANY_INDEFINITE = 0.25  # A sound fit leaves a few percent of a brain's tensors indefinite.


def _indefinite_share(components: Array, order: str) -> float:
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = components.T[_POSITIONS[order]]
    minor = xx * yy - xy**2
    determinant = minor * zz - xx * yz**2 - yy * xz**2 + 2 * xy * xz * yz
    return float(np.mean((xx <= 0) | (minor <= 0) | (determinant <= 0)))


def _frame_to_world(affine: ArrayLike | None, frame: str | None) -> Array | None:
    """Return the world direction of each of the frame's axes as a column; None changes nothing."""
    if affine is None and frame in (None, "world"):
        return None
    if affine is None:
        raise ValueError(f"frame={frame!r} needs the image's affine. Pass affine=image.affine.")
    if frame is None:
        raise ValueError(
            "With an affine, say along which axes the components lie: frame='fsl' for FSL, and for "
            "DIPY with a .bvec file from FSL or dcm2niix; 'world' for MRtrix; 'voxel' for "
            "ANTs and others."
        )
    check_option(frame, "frame", ("voxel", "fsl", "world"))
    steps = as_affine(affine)[:3, :3]
    if frame == "world":
        return None
    axes = polar_factor(steps / np.linalg.norm(steps, axis=0))  # Shear must not change a shape.
    if frame == "fsl" and np.linalg.det(axes) > 0:  # FSL's axes are always left-handed.
        axes[:, 0] *= -1
    return axes


@np.errstate(invalid="ignore")
def _turned(rotation: Array | None, tensors: Array) -> Array:
    if rotation is None:
        return tensors
    return congruence(rotation, tensors.reshape(-1, 3, 3)).reshape(tensors.shape)


def _warn_if_misordered(rows: Array, order: str) -> None:
    rows = rows[rows.any(axis=1) & np.isfinite(rows).all(axis=1)]
    if len(rows) >= 10 and (share := _indefinite_share(rows, order)) > MANY_INDEFINITE:
        better = [other for other in _POSITIONS if _indefinite_share(rows, other) < share / 2]
        advice = (
            f"The order is probably one of {better}." if better else "Check the order and the mask."
        )
        warnings.warn(
            f"With order={order!r}, {share:.0%} of the tensors are indefinite. {advice}",
            stacklevel=3,
        )


def tensors_from_components(
    components: ArrayLike, *, order: str, affine: ArrayLike | None = None, frame: str | None = None
) -> Array:
    """Build 3 x 3 tensors from their six components; with an affine, in world axes.

    World axes point to the right, the front and the top, whichever tool wrote the file and however
    its voxels are stored. Warns if more than a quarter of the non-zero tensors come out
    indefinite, since a wrong order does that.

    Parameters
    ----------
    components : array-like of shape (..., 6)
        The singleton axis of NIfTI's (X, Y, Z, 1, 6) is dropped, also after a mask has made that
        (n_voxels, 1, 6).
    order : {"fsl", "dipy", "nifti", "ants", "mrtrix"}
        The tool that wrote them. FSL has xx xy xz yy yz zz; DIPY, NIfTI and ANTs have
        xx xy yy xz yz zz; MRtrix has xx yy zz xy xz yz.
    affine : array-like of shape (4, 4), default=None
        From voxel indices to millimetres, as ``image.affine``. None keeps the file's axes.
    frame : {"voxel", "fsl", "world"}, default=None
        The axes of the components, required with an affine. "voxel" is those of the array. "fsl"
        is the same, but with the first reversed if the affine's determinant is positive. "world"
        is the scanner's, as in MRtrix. ANTs has "voxel". DIPY keeps the frame of the b-vectors that
        it was given.

    Returns
    -------
    tensors : ndarray of shape (..., 3, 3)
        The voxels stay where they are.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import tensors_from_components
    >>> tensors_from_components([7, 8, 9, 1, 2, 3], order="mrtrix").tolist()
    [[7.0, 1.0, 2.0], [1.0, 8.0, 3.0], [2.0, 3.0, 9.0]]
    >>> tensors_from_components([7, 1, 2, 8, 3, 9], order="fsl", affine=np.eye(4), frame="fsl")[0]
    array([ 7., -1., -2.])
    """
    check_option(order, "order", _POSITIONS)
    rotation, values = _frame_to_world(affine, frame), as_numbers(components, "components")
    if values.shape[-1:] != (6,):
        raise ValueError(f"components must have shape (..., 6), but has shape {values.shape}.")
    has_singleton = values.ndim in (3, 5) and values.shape[-2] == 1  # Under a mask, or whole.
    values = (values[..., 0, :] if has_singleton else values).astype(float)
    _warn_if_misordered(values.reshape(-1, 6), order)
    return _turned(rotation, values[..., _POSITIONS[order]])


def components_from_tensors(
    tensors: ArrayLike, *, order: str, affine: ArrayLike | None = None, frame: str | None = None
) -> Array:
    """Invert `tensors_from_components`, to write a file for some tool.

    Parameters
    ----------
    tensors : array-like of shape (..., 3, 3)
        With an affine, in world axes. Background may be zero or NaN.
    order, affine, frame
        Those of the file to be written: see `tensors_from_components`.

    Returns
    -------
    components : ndarray of shape (..., 6)
        For NIfTI's five axes, write ``components[:, :, :, None]``, and call
        ``image.header.set_intent("symmetric matrix", (3,))``, or ITK and ANTs read scalars.

    Examples
    --------
    >>> from sklearn_logdet import components_from_tensors
    >>> components_from_tensors([[7, 1, 2], [1, 8, 3], [2, 3, 9]], order="mrtrix").tolist()
    [7.0, 8.0, 9.0, 1.0, 2.0, 3.0]
    """
    check_option(order, "order", _POSITIONS)
    rotation, values = _frame_to_world(affine, frame), as_numbers(tensors, "tensors")
    if values.shape[-2:] != (3, 3) or values.dtype.kind == "c":
        raise ValueError(
            f"tensors must be real, of shape (..., 3, 3), not {values.dtype} of {values.shape}."
        )
    is_finite = np.isfinite(values)
    values = np.where(is_finite, as_symmetric(np.where(is_finite, values, 0), "tensors"), values)
    turned = _turned(None if rotation is None else rotation.T, values)
    entries = np.unique(_POSITIONS[order], return_index=True)[1]
    return turned.reshape(*values.shape[:-2], 9)[..., entries]
