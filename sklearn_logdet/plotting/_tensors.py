"""Pictures of tensor fields."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._descriptors.tensors import samples_to_volume, volume_to_samples
from .._utils.types import Array
from .._utils.validation import as_affine, as_symmetric, check_option, check_real, is_missing
from ._common import add_legend, axes_or_new, class_colors, pyplot

_BRIGHTNESS = 0.8  # Pure green is hard to see on white.
_PLANES = {"axial": "xy", "coronal": "xz", "sagittal": "yz"}
_ENDS = "LR", "PA", "IS"
_DIRECTIONS = "Left-right", "Back-front", "Down-up"


class _View(NamedTuple):
    """The layers of voxels that lie most nearly in a plane, as seen from in front."""

    axis: int  # Of the array, across the layers.
    basis: Array  # Rows: to the right of the picture, to its top, and across the layers.

    @classmethod
    def of(cls, steps: Array, shown: list[int]) -> "_View":
        across = 3 - sum(shown)
        normals = np.linalg.inv(steps)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        axis = int(np.abs(normals[:, across]).argmax())
        normal = normals[axis] * np.sign(normals[axis, across])
        axes, lengths = np.linalg.qr(np.column_stack([normal, np.eye(3)[:, shown]]))
        return cls(axis, (axes * np.sign(lengths.diagonal())).T[[1, 2, 0]])


class TensorSliceDisplay:
    """A slice of diffusion tensors as ellipses, coloured by direction or by label.

    An ellipse is the shadow of a tensor on the plane of the slice, so a fibre that crosses the
    plane looks small. Without labels, red is left-right, green back-front and blue down-up, and a
    tensor is the greyer the more isotropic it is. With an affine the axes are in millimetres, and
    the subject's left is on the left; ``ax_.invert_xaxis()`` gives the radiological view.

    Parameters
    ----------
    tensors : array-like of shape (X, Y, Z, 3, 3) or (X, Y, 3, 3)
        A volume, or one slice. With an affine, in world axes: see `tensors_from_components`.
    labels : array-like of shape (X, Y, Z) or (X, Y), default=None
        A label for each voxel. Each has the same colour in every slice. A voxel stays blank if its
        label is missing or -1, or is 0 where the background has 0 too. Numbers with fractions, such
        as p-values, get a colour scale.
    affine : array-like of shape (4, 4), default=None
        From a volume's voxel indices to millimetres. None draws the array's own axes.
    plane : {"axial", "coronal", "sagittal", "xy", "xz", "yz"}, default="xy"
        The last three are the same as the first. Of an oblique grid, the layer of voxels is drawn
        that lies nearest to that plane. Of one slice, this says how it was cut.
    position : float, default=None
        Where to cut a volume, in millimetres, or without an affine in voxels. None is the middle
        of the tissue, or of the labelled voxels.

    Attributes
    ----------
    ax_, figure_, ellipses_
        The matplotlib objects, after `plot`.
    position_ : float
        Where the drawn layer lies, in the middle of the tissue.
    """

    def __init__(
        self,
        tensors: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        affine: ArrayLike | None = None,
        plane: str = "xy",
        position: float | None = None,
    ) -> None:
        check_option(plane, "plane", (*_PLANES, *_PLANES.values()))
        self.tensors, self.labels, self.plane = np.asarray(tensors), labels, plane
        self.affine = None if affine is None else as_affine(affine)
        self.position = None if position is None else check_real(position, "position")
        self._classes: Sequence[Any] = ()
        shape = self.tensors.shape
        if len(shape) not in (4, 5) or shape[-2:] != (3, 3):
            raise ValueError(
                f"tensors must be a volume (X, Y, Z, 3, 3) or one slice (X, Y, 3, 3), not {shape}."
            )
        if len(shape) == 4 and (affine is not None or position is not None):
            raise ValueError("An affine or a position needs the whole volume, not one slice.")
        if labels is not None and np.shape(labels) != shape[:-2]:
            raise ValueError(f"labels has shape {np.shape(labels)}, but the voxels {shape[:-2]}.")

    @classmethod
    def from_tensors(
        cls, tensors: ArrayLike, labels: ArrayLike | None = None, *, ax: Any = None, **where: Any
    ) -> Self:
        """Draw a slice, with any labels. `where` is `affine`, `plane` and `position`."""
        return cls(tensors, labels, **where).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: Any, tensors: ArrayLike, *, ax: Any = None, **where: Any
    ) -> Self:
        """Draw a slice with the labels that a fitted estimator predicts; see `from_tensors`."""
        display = cls(tensors, **where)
        samples, mask = volume_to_samples(tensors)
        predicted = estimator.predict(samples) if len(samples) else []
        display.labels = samples_to_volume(predicted, mask, fill=None)
        display._classes = list(getattr(estimator, "classes_", set(predicted)))
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        shown = ["xyz".index(axis) for axis in _PLANES.get(self.plane, self.plane)]
        volume = self.tensors
        volume = volume if volume.ndim == 5 else np.expand_dims(volume, 3 - sum(shown))
        affine = np.eye(4) if self.affine is None else self.affine
        view, (samples, tissue) = _View.of(affine[:3, :3], shown), volume_to_samples(volume)
        samples = as_symmetric(samples, "tensors") if len(samples) else samples
        voxels, self.ax_ = np.argwhere(tissue), axes_or_new(ax, (8, 6.5))
        self.figure_ = self.ax_.figure
        extent = voxels if len(voxels) else np.array([(0, 0, 0), np.subtract(tissue.shape, 1)])
        if self.labels is not None:
            is_labelled, values = _labelled(
                np.reshape(self.labels, tissue.shape), tissue, self._classes
            )
            samples, voxels = samples[is_labelled], voxels[is_labelled]
        positions = _positions_of_layers(view.axis, affine[3 - sum(shown)], extent, tissue.shape)
        layer = self._choose_layer(positions, (voxels if len(voxels) else extent)[:, view.axis])
        self.position_, drawn = float(positions[layer]), voxels[:, view.axis] == layer

        if self.labels is None:
            colors = self._color_by_direction(samples[drawn])
        elif values.dtype.kind == "f" and (values % 1).any() and not self._classes:
            colors = self._color_by_value(values, drawn)
        else:
            colors = self._color_by_label(values, drawn)
        to_picture = view.basis[:2] @ affine[:3]
        spacings = np.linalg.norm(np.delete(affine[:3, :3], view.axis, axis=1), axis=0)
        centres = voxels[drawn] @ to_picture[:, :3].T + to_picture[:, 3]
        self._draw_ellipses(samples[drawn], view.basis[:2], centres, spacings.min(), colors)
        self._frame(extent @ to_picture[:, :3].T + to_picture[:, 3], spacings.max(), shown)
        return self

    def _choose_layer(self, positions: Array, layers_of_voxels: Array) -> int:
        if self.position is None:
            wanted = np.quantile(positions[layers_of_voxels], 0.5, method="higher")
            return int(np.abs(positions - wanted).argmin())
        # A tie goes to the same layer, in whichever direction the layers are stored.
        gaps = np.abs(positions - self.position - 1e-4)
        if len(positions) > 1 and gaps.min() > abs(positions[1] - positions[0]):
            raise ValueError(
                f"position={self.position:g} lies outside the volume, whose layers run from "
                f"{positions.min():g} to {positions.max():g}."
            )
        return int(gaps.argmin())

    def _add_legend(self, palette: Any, names: Sequence[str]) -> None:
        from matplotlib.patches import Patch

        if 0 < len(names) <= 60:
            add_legend(self.ax_, [Patch(color=color) for color in palette], names)

    def _color_by_direction(self, tensors: Array) -> Array:
        names = ("Along x", "Along y", "Along z") if self.affine is None else _DIRECTIONS
        self._add_legend(_BRIGHTNESS * np.eye(3), names)
        values, vectors = np.linalg.eigh(tensors)
        anisotropy = np.sqrt(4.5 * values.var(axis=1) / np.sum(values**2, axis=1))
        strength = np.clip(2 * anisotropy, 0, 1)[:, None]
        colors = strength * np.abs(vectors[:, :, -1]) + (1 - strength) * 0.85
        return np.clip(_BRIGHTNESS * colors, 0, 1)

    def _color_by_value(self, values: Array, drawn: Array) -> Array:
        scale = pyplot().cm.ScalarMappable(pyplot().Normalize(values.min(), values.max()))
        self.figure_.colorbar(scale, ax=self.ax_)
        return scale.to_rgba(values[drawn])

    def _color_by_label(self, labels: Array, drawn: Array) -> Array:
        ordered, own = sorted(self._classes or set(labels.tolist())), labels[drawn].tolist()
        if all(label in range(10) for label in ordered):  # Alike in a slice that lacks some.
            colors = {label: class_colors(10)[int(label)] for label in ordered}
        else:
            colors = dict(zip(ordered, class_colors(len(ordered)), strict=True))
        listed = ordered if len(ordered) <= 20 else sorted(set(own))
        self._add_legend([colors[label] for label in listed], list(map(_spelt, listed)))
        return np.array([colors[label] for label in own]).reshape(-1, 4)

    def _draw_ellipses(
        self, tensors: Array, basis: Array, centres: Array, spacing: float, colors: Array
    ) -> None:
        from matplotlib.collections import EllipseCollection

        shadows, axes = np.linalg.eigh(basis @ tensors @ basis.T)
        largest = np.abs(np.linalg.eigvalsh(tensors)).max(axis=1, keepdims=True)
        sizes = spacing * np.maximum(shadows / largest, 0.3)
        self.ellipses_ = EllipseCollection(
            sizes[:, 1],
            sizes[:, 0],
            np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1])),
            units="xy",
            offsets=centres,
            offset_transform=self.ax_.transData,
            facecolors=colors,
        )
        self.ax_.add_collection(self.ellipses_, autolim=False)

    def _frame(self, points: Array, spacing: float, shown: list[int]) -> None:
        """Show the tissue of all slices, and name the sides."""
        ax, has_sides = self.ax_, self.affine is not None
        low, high = points.min(axis=0), points.max(axis=0)
        margin = spacing + 0.07 * np.max(high - low) * has_sides
        xlabel, ylabel = ("xyz"[axis] + " (mm)" * has_sides for axis in shown)
        xlim, ylim = zip(low - margin, high + margin, strict=True)
        ax.set(xlim=xlim, ylim=ylim, aspect="equal", xlabel=xlabel, ylabel=ylabel)
        if not has_sides:
            return
        ax.set_title(f"{'xyz'[3 - sum(shown)]} = {round(self.position_, 1) + 0:g} mm")
        for k, axis in enumerate(shown):
            for name, edge in zip(
                _ENDS[axis], (low - 0.6 * margin, high + 0.6 * margin), strict=True
            ):
                place = np.where(np.arange(2) == k, edge, (low + high) / 2)
                ax.text(*place, name, ha="center", va="center", fontweight="bold")


def _positions_of_layers(
    axis: int, to_position: Array, voxels: Array, shape: tuple[int, ...]
) -> Array:
    """Return where each layer lies, in the middle of some voxels, by one row of an affine."""
    middles = np.tile((voxels.min(axis=0) + voxels.max(axis=0)) / 2, (shape[axis], 1))
    middles[:, axis] = np.arange(len(middles))
    return middles @ to_position[:3] + to_position[3]


def _labelled(labels: Array, tissue: Array, classes: Sequence[Any]) -> tuple[Array, Array]:
    """Mark the voxels of the tissue that have a label, and return those labels."""
    outside = Counter(labels[~tissue].tolist()).most_common(1)
    blank = {-1, "", *(label for label, _ in outside if label == 0)} - set(classes)
    own = labels[tissue]
    marks = np.array([not (is_missing(one) or one in blank) for one in own.tolist()], bool)
    return marks, own[marks]


def _spelt(label: Any) -> str:
    """Images hold whole numbers as floats."""
    return f"{label:.12g}" if isinstance(label, float) else str(label)
