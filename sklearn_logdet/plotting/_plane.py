"""Pictures of the (alpha, beta) plane."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._linalg import formulas, lapack
from .._utils.types import Array
from .._utils.validation import check_option
from ..divergences._named import eigenvalue_bounds, log_spectrum
from ._common import axes_or_new, pyplot

_NAMED_POINTS = {
    (0, 0): "Riemannian",
    (0.5, 0.5): "S-divergence",
    (0, 1): "Stein's loss",
    (1, 0): "Dual Stein",
}
_LABEL_BOX = {
    "boxstyle": "round,pad=0.15",
    "facecolor": "white",
    "edgecolor": "none",
    "alpha": 0.85,
}


def _mark_named_points(ax: Any, is_symmetrized: bool, lift: float) -> None:
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    for (alpha, beta), name in _NAMED_POINTS.items():
        if left <= alpha <= right and bottom <= beta <= top:
            ax.plot(alpha, beta, "+", color="black", markersize=7, zorder=1.5)
            text = "Jeffreys" if is_symmetrized and alpha != beta else name
            ax.annotate(
                text,
                (alpha, beta),
                (0, lift),
                textcoords="offset points",
                ha="center",
                va="bottom",
                size=8,
                bbox=_LABEL_BOX,
            )
    ax.set(xlabel="alpha", ylabel="beta")


class SearchDisplay:
    """A search's score over the (alpha, beta) plane, with the named divergences marked.

    Parameters
    ----------
    points : ndarray of shape (n_points, 2)
        The (alpha, beta) that were tried.
    scores : ndarray of shape (n_points,)
        The best mean score at each, over the other parameters.
    score_name : str, default="score"
        For the colour bar.
    is_symmetrized : bool, default=True
        Decides the names of (1, 0) and (0, 1).

    Attributes
    ----------
    ax_, figure_, scatter_
        The matplotlib objects, after `plot`.
    """

    def __init__(
        self,
        points: Array,
        scores: Array,
        *,
        score_name: str = "score",
        is_symmetrized: bool = True,
    ) -> None:
        self.points, self.scores = points, scores
        self.score_name, self.is_symmetrized = score_name, is_symmetrized

    @classmethod
    def from_estimator(cls, search: Any, *, metric: str | None = None, ax: Any = None) -> Self:
        """Draw a fitted LogDetSearchCV or GridSearchCV; `metric` picks one of several scores."""
        check_is_fitted(search, "cv_results_")
        results, defaults = search.cv_results_, search.estimator.get_params()
        metrics = [
            key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")
        ]
        metric = metric or (search.refit if search.refit in metrics else metrics[0])
        check_option(metric, "metric", metrics)
        varied = {key.removeprefix("param_") for key in results if key.startswith("param_")}
        prefixes = [key.removesuffix("alpha") for key in defaults if key.split("__")[-1] == "alpha"]
        prefixes = [
            p for p in prefixes if f"{p}beta" in defaults and varied & {f"{p}alpha", f"{p}beta"}
        ]
        if not prefixes:
            raise ValueError("The search varies no alpha or beta, so there is no plane to draw.")
        names = f"{prefixes[-1]}alpha", f"{prefixes[-1]}beta"
        tried = [
            [candidate.get(name, defaults[name]) for name in names]
            for candidate in results["params"]
        ]
        points, positions = np.unique(np.array(tried, dtype=float), axis=0, return_inverse=True)
        scores = np.full(len(points), np.nan)
        np.fmax.at(scores, positions.ravel(), results[f"mean_test_{metric}"])
        is_symmetrized = defaults.get(f"{prefixes[-1]}symmetrize") == "mean"
        return cls(points, scores, score_name=str(metric), is_symmetrized=is_symmetrized).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure. Each point with the best score has a red ring."""
        self.ax_ = ax = axes_or_new(ax, (6.4, 5.2))
        self.figure_, is_few = ax.figure, len(self.points) <= 40
        size, colors = (
            620 if is_few else 90,
            pyplot().colormaps["viridis"].with_extremes(bad="lightgrey"),
        )
        self.scatter_ = ax.scatter(
            *self.points.T, size, self.scores, cmap=colors, plotnonfinite=True, zorder=2
        )
        ax.scatter(
            *self.points[self.scores == np.nanmax(self.scores)].T,
            1.45 * size,
            facecolors="none",
            edgecolors="red",
            linewidths=2,
        )
        for point, score in zip(self.points, self.scores, strict=True) if is_few else ():
            color = "white" if self.scatter_.norm(score) < 0.55 else "black"
            ax.annotate(f"{score:.3g}", point, ha="center", va="center", size=7, color=color)
        margin = 0.14 * max(np.ptp(self.points), 1)
        low, high = (
            np.minimum(self.points.min(axis=0), 0) - margin,
            np.maximum(self.points.max(axis=0), 0.5) + margin,
        )
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        _mark_named_points(ax, self.is_symmetrized, lift=17 if is_few else 8)
        self.figure_.colorbar(self.scatter_, ax=ax).set_label(
            f"Best mean {self.score_name}", parse_math=False
        )
        return self


class DivergencePlaneDisplay:
    """A divergence over the (alpha, beta) plane, with its infinite regions and named members.

    Parameters
    ----------
    axis : ndarray of shape (n_steps,)
        The values of both alpha and beta.
    values : ndarray of shape (n_steps, n_steps)
        Positive values by beta and alpha. ``inf`` is hatched, and NaN left blank.
    label : str, default="Divergence"
        For the colour bar.
    is_symmetrized : bool, default=False
        Decides the names of (1, 0) and (0, 1).

    Attributes
    ----------
    ax_, figure_, mesh_
        The matplotlib objects, after `plot`.
    """

    def __init__(
        self, axis: Array, values: Array, *, label: str = "Divergence", is_symmetrized: bool = False
    ) -> None:
        self.axis, self.values, self.label, self.is_symmetrized = (
            axis,
            values,
            label,
            is_symmetrized,
        )

    @classmethod
    def from_matrices(
        cls,
        P: ArrayLike,
        Q: ArrayLike,
        *,
        symmetrize: str | None = None,
        limit: float = 2.0,
        ax: Any = None,
    ) -> Self:
        """Draw D(P || Q) for alpha and beta within `limit`, like the paper's Figures 2 and 3."""
        check_option(symmetrize, "symmetrize", formulas.MODES)
        logs, axis = log_spectrum(P, Q), np.linspace(-limit, limit, 121)
        if logs.ndim > 1 or not logs.any():
            raise ValueError("P and Q must be two different matrices of shape (n, n).")
        values = [
            [lapack.sum_ab_terms(logs, None, a, b, formulas.MODES[symmetrize]) for a in axis]
            for b in axis
        ]
        return cls(axis, np.array(values), is_symmetrized=symmetrize == "mean").plot(ax)

    @classmethod
    def from_bounds(cls, *, limit: float = 2.0, ax: Any = None) -> Self:
        """Draw the eigenvalue beyond which D is infinite, like the paper's Figure 1."""
        axis = np.linspace(-limit, limit, 121)
        values = [
            [eigenvalue_bounds(a, b)[int(a < 0)] if a * b < -1e-9 else np.nan for a in axis]
            for b in axis
        ]
        return cls(
            axis,
            np.clip(values, 0.01, 100),
            label="Least (alpha > 0) or largest (alpha < 0) eigenvalue",
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax, (6.6, 6.2))
        self.figure_, axis = ax.figure, self.axis
        low, high = np.percentile(self.values[np.isfinite(self.values)], [0, 98])
        self.mesh_ = ax.pcolormesh(
            axis,
            axis,
            np.ma.masked_invalid(self.values),
            norm="log",
            vmin=low,
            vmax=high,
            rasterized=True,
        )
        lines = {"Power": (axis, "-"), "Alpha": (1 - axis, "--"), "Itakura-Saito": (-axis, ":")}
        handles = [
            ax.plot(axis, beta, style, color="0.55", lw=1.2, label=name)[0]
            for name, (beta, style) in lines.items()
        ]
        handles.append(ax.axvline(1, linestyle="-.", color="0.55", lw=1.2, label="Beta"))
        if np.isinf(self.values).any():
            region = ax.contourf(
                axis, axis, np.isinf(self.values), [0.5, 1.5], colors="white", hatches=["xx"]
            )
            handles.append(region.legend_elements()[0][0])
            handles[-1].set_label("Infinite")
        ax.set(xlim=axis[[0, -1]], ylim=axis[[0, -1]])
        _mark_named_points(ax, self.is_symmetrized, lift=7)
        ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.12),
            ncols=3,
            frameon=False,
            fontsize=8,
        )
        bar = self.figure_.colorbar(self.mesh_, ax=ax, extend="max", shrink=0.8, format="%.3g")
        bar.set_ticks(np.geomspace(low, high, 5))
        bar.minorticks_off()
        bar.set_label(self.label, parse_math=False)
        return self
