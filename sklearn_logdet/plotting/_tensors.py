"""Pictures of tensor fields."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._descriptors.tensors import samples_to_volume, volume_to_samples
from .._utils.types import Array
from .._utils.validation import as_symmetric, check_option
from ._common import add_legend, axes_or_new, class_colors

_BRIGHTNESS = 0.8  # Pure green is hard to see on white.


class TensorSliceDisplay:
    """A slice of diffusion tensors as ellipses, coloured by direction or by label.

    An ellipse is the shadow of a tensor on the plane of the slice, so a fibre that crosses the
    plane looks small. Without labels, red, green and blue are the three axes, and a tensor is the
    greyer the more isotropic it is.

    Parameters
    ----------
    tensors : array-like of shape (X, Y, 3, 3)
        A slice, such as ``volume[:, :, k]``. Background is all zero or NaN.
    labels : array-like of shape (X, Y), default=None
        A label for each voxel.
    plane : {"xy", "xz", "yz"}, default="xy"
        How the slice was cut: ``volume[:, :, k]``, ``volume[:, k]`` or ``volume[k]``.

    Attributes
    ----------
    ax_, figure_, ellipses_
        The matplotlib objects, after `plot`.
    """

    def __init__(
        self, tensors: ArrayLike, labels: ArrayLike | None = None, *, plane: str = "xy"
    ) -> None:
        check_option(plane, "plane", ("xy", "xz", "yz"))
        self.tensors, self.labels, self.plane = np.asarray(tensors), labels, plane
        if self.tensors.ndim != 4 or self.tensors.shape[2:] != (3, 3):
            raise ValueError(
                f"tensors must be one slice, of shape (X, Y, 3, 3), not {self.tensors.shape}."
            )
        if labels is not None and np.shape(labels) != self.tensors.shape[:2]:
            raise ValueError(
                f"labels has shape {np.shape(labels)}, but the slice {self.tensors.shape[:2]}."
            )

    @classmethod
    def from_tensors(
        cls,
        tensors: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        plane: str = "xy",
        ax: Any = None,
    ) -> Self:
        """Draw a slice, with its labels if there are any."""
        return cls(tensors, labels, plane=plane).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: Any, tensors: ArrayLike, *, plane: str = "xy", ax: Any = None
    ) -> Self:
        """Draw a slice with the labels that a fitted estimator predicts."""
        samples, mask = volume_to_samples(tensors)
        return cls(tensors, samples_to_volume(estimator.predict(samples), mask), plane=plane).plot(
            ax
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax, (8, 6.5))
        from matplotlib.collections import EllipseCollection
        from matplotlib.patches import Patch

        samples, mask = volume_to_samples(self.tensors)
        samples, centres = as_symmetric(samples, "tensors"), np.argwhere(mask)
        values, vectors = np.linalg.eigh(samples)
        if self.labels is None:
            names, palette = (
                ["Along x", "Along y", "Along z"],
                _BRIGHTNESS * np.eye(3),
            )
            colors = _direction_colors(values, vectors)
        else:
            names, codes = np.unique(np.asarray(self.labels)[mask], return_inverse=True)  # type: ignore[assignment]
            palette = class_colors(len(names))
            colors = palette[codes]
        shown = ["xyz".index(axis) for axis in self.plane]
        shadows, axes = np.linalg.eigh(samples[:, shown][:, :, shown])
        sizes = np.maximum(shadows / np.abs(values).max(axis=1, keepdims=True), 0.3)
        angles = np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1]))
        self.ellipses_ = EllipseCollection(
            sizes[:, 1],
            sizes[:, 0],
            angles,
            units="xy",
            offsets=centres,
            offset_transform=ax.transData,
            facecolors=colors,
        )
        ax.add_collection(self.ellipses_)
        low, high = centres.min(axis=0) - 1, centres.max(axis=0) + 1
        ax.set(
            xlim=(low[0], high[0]),
            ylim=(low[1], high[1]),
            aspect="equal",
            xlabel=self.plane[0],
            ylabel=self.plane[1],
        )
        add_legend(ax, [Patch(color=color) for color in palette], list(names))
        self.figure_ = ax.figure
        return self


def _direction_colors(values: Array, vectors: Array) -> Array:
    anisotropy = np.sqrt(4.5 * values.var(axis=1) / np.sum(values**2, axis=1))
    strength = np.clip(2 * anisotropy, 0, 1)[:, None]
    return np.clip(
        _BRIGHTNESS * (strength * np.abs(vectors[:, :, -1]) + (1 - strength) * 0.85), 0, 1
    )
