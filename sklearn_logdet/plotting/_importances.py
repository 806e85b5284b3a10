"""Pictures of what a self-tuning estimator has found to matter."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from .._descriptors.filter_bank import FilterBankCovariance
from .._descriptors.tensors import samples_to_volume
from .._utils.base import steps_of
from .._utils.types import Array
from .._utils.validation import as_affine
from ._common import axes_or_new, pyplot


class BlockImportanceDisplay:
    """The weight of each block: a spectrum for bands, a map for voxels, or else bars.

    Parameters
    ----------
    importances : ndarray of shape (n_blocks,)
        The weights.
    bands : ndarray of shape (n_blocks, 2), default=None
        The edges of each block's band.
    unit : str, default="Hz"
        The unit of the edges.
    mask : ndarray of 2 or 3 dimensions, default=None
        Marks the blocks' voxels, in the order of ``volume[mask]``. Of a volume, the largest weight
        along its last axis is drawn.
    affine : array-like of shape (4, 4), default=None
        That of a 3-D mask. The map is then seen from above, with the subject's left on the left.
    names : list of str, default=None
        For the bars.

    Attributes
    ----------
    ax_, figure_
        The matplotlib objects, after `plot`.
    """

    def __init__(
        self,
        importances: Array,
        *,
        bands: Array | None = None,
        unit: str = "Hz",
        mask: ArrayLike | None = None,
        affine: ArrayLike | None = None,
        names: list[str] | None = None,
    ) -> None:
        self.importances, self.bands, self.unit = importances, bands, unit
        self.mask, self.names = mask, names
        self.affine = None if affine is None else as_affine(affine)
        if affine is not None and np.ndim(mask) != 3:  # type: ignore[arg-type]
            raise ValueError("An affine needs a mask of three dimensions.")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        mask: ArrayLike | None = None,
        affine: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted `LogDetClassifierCV` or `LogDetRegressorCV`, or a pipeline with one.

        A `FilterBankCovariance` in the pipeline gives the bands.
        """
        steps = steps_of(estimator)
        if (importances := getattr(steps[-1], "block_importances_", None)) is None:
            raise ValueError(
                f"{steps[-1]!r} has no weights of blocks. Pass a LogDetClassifierCV or a "
                "LogDetRegressorCV that is fitted on blocks."
            )
        bank = next((step for step in steps if isinstance(step, FilterBankCovariance)), None)
        if bank is not None and mask is None and len(bank.bands_) == len(importances):
            return cls(importances, bands=bank.bands_, unit=_unit_of(bank)).plot(ax)
        return cls(importances, mask=mask, affine=affine, names=steps[-1].block_names_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        volume = None if self.mask is None else samples_to_volume(self.importances, self.mask)
        if volume is not None and volume.ndim not in (2, 3):
            raise ValueError(f"mask must have 2 or 3 dimensions, not the shape {volume.shape}.")
        self.ax_ = ax = axes_or_new(ax, (6.4, 4))
        self.figure_ = ax.figure
        if volume is not None:
            self._plot_map(ax, np.ma.masked_array(volume, ~np.asarray(self.mask, bool)))
            return self
        if self.bands is not None:
            centres, widths = self.bands.mean(axis=1), np.ptp(self.bands, axis=1)
            ax.bar(centres, self.importances, widths, alpha=0.5, edgecolor="C0")
            ax.set_xlabel(f"Frequency ({self.unit})")
        else:
            positions = np.arange(len(self.importances))
            ax.stairs(self.importances, np.append(positions, len(positions)) - 0.5, fill=True)
            ax.set_xlabel("Block")
            if len(positions) <= 30:
                texts = self.names or list(map(str, positions))
                ax.set_xticks(
                    positions, texts, parse_math=False, rotation=90 * (sum(map(len, texts)) > 60)
                )
        ax.set_ylabel("Importance")
        return self

    def _plot_map(self, ax: Any, volume: Any) -> None:
        extent, labels = None, ("First axis (voxels)", "Second axis (voxels)")
        if self.affine is not None:
            steps = self.affine[:3, :3]
            sizes = np.linalg.norm(steps, axis=0)
            axes = linear_sum_assignment(np.abs(steps) / sizes, maximize=True)[1]
            volume = np.flip(
                volume.transpose(axes), tuple(np.flatnonzero(steps[range(3), axes] < 0))
            )
            width, height, _ = sizes[axes] * volume.shape
            extent, labels = (0, width, 0, height), ("Left to right (mm)", "Back to front (mm)")
        image = volume.max(axis=2) if volume.ndim == 3 else volume
        drawn = ax.imshow(image.T, "viridis", origin="lower", vmin=0, extent=extent)
        ax.figure.colorbar(drawn, ax=ax, label="Importance")
        ax.set(xlabel=labels[0], ylabel=labels[1])


class ViewsDisplay:
    """What an Auto estimator chose: the weight of each view, and beside it that of each band.

    Parameters
    ----------
    weights : dict
        The weight of each view, by name.
    spectrum : BlockImportanceDisplay, default=None
        The bands of the filter bank that counts most.

    Attributes
    ----------
    ax_, figure_
        The matplotlib objects, after `plot`. Those of the bands are in `spectrum`.
    """

    def __init__(
        self, weights: dict[str, float], spectrum: BlockImportanceDisplay | None = None
    ) -> None:
        self.weights, self.spectrum = weights, spectrum

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted `AutoLogDetClassifier` or `AutoLogDetRegressor`, or a pipeline with one."""
        model = steps_of(estimator)[-1]
        if not hasattr(model, "views_"):
            raise ValueError(f"{model!r} has no views. Pass a fitted Auto estimator.")
        weights = dict.fromkeys(model.cv_results_["view"], 0.0)
        for view, weight in zip(
            model.cv_results_["view"], model.cv_results_["weight"], strict=True
        ):
            weights[view] += float(weight)
        banks = [
            name
            for name in model.block_importances_
            if isinstance(model.views_[name], FilterBankCovariance)
        ]
        if not banks:
            return cls(weights).plot(ax)
        bank = model.views_[name := max(banks, key=weights.__getitem__)]
        spectrum = BlockImportanceDisplay(
            model.block_importances_[name], bands=bank.bands_, unit=_unit_of(bank)
        )
        return cls(weights, spectrum).plot(ax)

    def plot(self, ax: Any = None, *, spectrum_ax: Any = None) -> Self:
        """Draw on `ax`, with the bands on `spectrum_ax` if given; or both on a new figure."""
        if ax is None and spectrum_ax is None and self.spectrum is not None:
            ax, spectrum_ax = pyplot().subplots(1, 2, figsize=(10.5, 4), layout="constrained")[1]
        self.ax_ = ax = axes_or_new(ax, (6, 4))
        self.figure_ = ax.figure
        names = sorted(self.weights, key=self.weights.__getitem__)
        ax.barh(range(len(names)), [self.weights[name] for name in names])
        ax.set_yticks(range(len(names)), names, parse_math=False)
        ax.set(xlabel="Weight", title="Views")
        if self.spectrum is not None and spectrum_ax is not None:
            self.spectrum.plot(spectrum_ax).ax_.set_title("Bands")
        return self


def _unit_of(bank: FilterBankCovariance) -> str:
    return "Hz" if bank.sfreq_ else "cycles per time sample"
