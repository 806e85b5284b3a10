"""Pictures of the divergences among samples."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import KernelPCA
from sklearn.pipeline import Pipeline

from .._estimators.base import PairwiseEstimator
from .._pairwise.functions import indefiniteness, to_kernel
from .._utils.types import Array
from .._utils.validation import as_labels
from ._common import MARKERS, add_legend, axes_or_new, class_colors, pyplot

_MOST_SAMPLES = 2000


def _divergences_among(
    estimator: Any, X: Any, y: ArrayLike | None
) -> tuple[Any, Array, Array | None]:
    """Return the comparing step, its divergences among at most 2000 of X, and their labels."""
    step = getattr(estimator, "best_estimator_", estimator)
    if isinstance(step, Pipeline):
        at = next(
            (k for k, part in enumerate(step) if isinstance(part, PairwiseEstimator)), len(step) - 1
        )
        step, X = step[at], step[:at].transform(X) if at else X
    step = getattr(step, "kernel_", step)
    if not isinstance(step, PairwiseEstimator):
        raise ValueError(
            f"{step!r} has no pairwise divergence to draw. Pass a fitted LogDetDistance or "
            "LogDetKernel."
        )
    chosen, divergences = step.divergences_among(X, _MOST_SAMPLES)
    return step, divergences, None if y is None else as_labels(y, "y", len(X))[chosen]


class PairwiseDisplay:
    """A divergence or kernel matrix ordered by class, with a kernel's spectrum beside it.

    Parameters
    ----------
    matrix : ndarray of shape (n_samples, n_samples)
        The values.
    labels : ndarray of shape (n_samples,), default=None
        The classes.
    is_kernel : bool, default=False
        Whether `matrix` is a kernel.

    Attributes
    ----------
    ax_, figure_, image_, spectrum_ax_
        The matplotlib objects, after `plot`. The last is None if there is no spectrum.
    """

    def __init__(
        self, matrix: Array, labels: Array | None = None, *, is_kernel: bool = False
    ) -> None:
        self.matrix, self.labels, self.is_kernel = matrix, labels, is_kernel

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike | None = None, *, ax: Any = None
    ) -> Self:
        """Draw a fitted model's uncorrected kernel or, if it has none, its divergences."""
        step, matrix, labels = _divergences_among(estimator, X, y)
        is_kernel = hasattr(step, "gamma_")
        return cls(
            to_kernel(matrix, step.gamma_) if is_kernel else matrix, labels, is_kernel=is_kernel
        ).plot(ax)

    def plot(self, ax: Any = None, *, spectrum_ax: Any = None) -> Self:
        """Draw on `ax`, with the spectrum on `spectrum_ax` if given; or both on a new figure."""
        if ax is None and spectrum_ax is None and self.is_kernel:
            ax, spectrum_ax = pyplot().subplots(1, 2, figsize=(10.5, 4.6), layout="constrained")[1]
        self.ax_ = ax = axes_or_new(ax, (6, 4.8))
        self.figure_, self.spectrum_ax_ = ax.figure, None
        order = (
            np.arange(len(self.matrix))
            if self.labels is None
            else np.argsort(self.labels, kind="stable")
        )
        low, high = np.percentile(self.matrix[~np.eye(len(order), dtype=bool)], [1, 99])
        colors = "viridis" if self.is_kernel else "viridis_r"  # Bright is similar in both.
        self.image_ = ax.imshow(self.matrix[np.ix_(order, order)], colors, vmin=low, vmax=high)
        bar = self.figure_.colorbar(self.image_, ax=ax, extend="both")
        bar.set_label("Kernel" if self.is_kernel else "Divergence")
        if self.labels is not None:
            names, counts = np.unique(self.labels, return_counts=True)
            ends, texts = np.cumsum(counts) - 0.5, [str(name) for name in names]
            ax.set_xticks(
                ends - counts / 2,
                texts,
                parse_math=False,
                rotation=90 * (sum(map(len, texts)) > 40),
            )
            ax.set_yticks(ends - counts / 2, texts, parse_math=False)
            for end in ends[:-1]:
                ax.axhline(end, color="white", lw=0.7)
                ax.axvline(end, color="white", lw=0.7)
        ax.set_xlabel("Sample" if self.labels is None else "Samples by class")
        if self.is_kernel and spectrum_ax is not None:
            self._plot_spectrum(spectrum_ax)
        return self

    def _plot_spectrum(self, ax: Any) -> None:
        self.spectrum_ax_, eigenvalues = ax, np.linalg.eigvalsh(self.matrix)[::-1]
        ranks, floor = np.arange(1, len(eigenvalues) + 1), 1e-13 * eigenvalues[0]
        for sign, name, style in ((1, "Positive", "C0."), (-1, "Negative", "C3x")):
            if (shown := sign * eigenvalues > floor).any():
                ax.semilogy(
                    ranks[shown], sign * eigenvalues[shown], style, markersize=4, label=name
                )
        ax.set(
            xlabel="Rank",
            ylabel="Size of the eigenvalue",
            title=f"{indefiniteness(self.matrix):.2%} of the spectrum is negative",
        )
        ax.legend(frameon=False)


class EmbeddingDisplay:
    """Descriptors as points in a plane, by classical scaling of the root of their divergence.

    Parameters
    ----------
    embedding : ndarray of shape (n_samples, 2)
        The coordinates.
    labels : ndarray of shape (n_samples,), default=None
        The classes.

    Attributes
    ----------
    ax_, figure_
        The matplotlib objects, after `plot`.
    """

    def __init__(self, embedding: Array, labels: Array | None = None) -> None:
        self.embedding, self.labels = embedding, labels

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike | None = None, *, ax: Any = None
    ) -> Self:
        """Draw X under the divergence of a fitted estimator, pipeline or search."""
        _, divergences, labels = _divergences_among(estimator, X, y)
        scaling = KernelPCA(2, kernel="precomputed", eigen_solver="dense").set_output(
            transform="default"
        )
        return cls(scaling.fit_transform(-(divergences + divergences.T) / 4), labels).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax, (6.6, 5))
        self.figure_ = ax.figure
        names, codes = np.unique(
            np.zeros(len(self.embedding)) if self.labels is None else self.labels,
            return_inverse=True,
        )
        handles = [
            ax.scatter(
                *self.embedding[codes == code].T,
                16,
                color=color,
                marker=MARKERS[code % len(MARKERS)],
                alpha=0.8,
                lw=0,
            )
            for code, color in enumerate(class_colors(len(names)))
        ]
        if self.labels is not None:
            add_legend(ax, handles, list(names))
        ax.set(xlabel="First coordinate", ylabel="Second coordinate")
        ax.set_aspect("equal", adjustable="datalim")
        return self
