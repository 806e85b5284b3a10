"""Axes, colours and legends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

MARKERS = "os^DvP*X"


def pyplot() -> Any:
    """Import matplotlib, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Drawing needs matplotlib: pip install matplotlib") from error
    return plt


def axes_or_new(ax: Any, size: tuple[float, float]) -> Any:
    """Return `ax`, or the axes of a new figure."""
    return pyplot().subplots(figsize=size, layout="compressed")[1] if ax is None else ax


def class_colors(count: int) -> np.ndarray:
    """Return one distinct RGBA colour for each class."""
    colormaps = pyplot().colormaps
    if count > 20:
        return colormaps["turbo"](np.linspace(0, 1, count))
    return colormaps["tab10" if count <= 10 else "tab20"](np.arange(count))


def add_legend(ax: Any, handles: Sequence[Any], labels: Sequence[Any]) -> None:
    """Put a legend beside the axes. Labels stay plain text, also with a "$" or a leading "_"."""
    legend = ax.legend(
        handles,
        ["label"] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        ncols=1 + len(handles) // 21,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False)
