"""Telling the codes of classes from numbers on a scale."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from .types import Array
from .validation import as_classes, as_labels, as_targets, check_option, required


def _guess(labels: Array) -> tuple[bool, bool]:
    """Return whether targets look continuous, and whether that is clear."""
    if labels.dtype.kind not in "iuf":
        return False, True
    values, counts = np.unique(labels, return_counts=True)
    is_balanced = counts.min() > 2 and counts.max() <= 1.25 * counts.min()
    if (values % 1).any():  # Unless they are, say, the frequencies of a few stimuli.
        return True, not is_balanced or len(values) <= 2
    if 2 * len(values) > max(len(labels), 8):
        return True, True
    is_numbering = values[0] in (0, 1) and np.ptp(values) == len(values) - 1
    if len(values) > 10 and (counts.min() <= 2 or (len(values) > 40 and not is_numbering)):
        return not is_balanced, True
    return False, len(values) <= 6 or is_balanced or is_numbering


def is_continuous(labels: Array) -> bool:
    """Return whether targets are numbers on a scale, such as ages."""
    return _guess(labels)[0]


def as_classes_or_numbers(y: Any, n_samples: int, target: str) -> tuple[Array, bool]:
    """Return one target per sample, and whether they are continuous."""
    check_option(target, "target", ("auto", "classes", "continuous"))
    values = y if np.asarray(required(y)).ndim == 1 else column_or_1d(y, warn=True)
    labels, is_numeric = as_labels(values, "y", n_samples), target == "continuous"
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist())
    if target == "auto" and str(getattr(y, "dtype", "")) != "category":
        is_numeric, is_clear = _guess(labels)
        if not is_clear:
            warnings.warn(
                f"y has {len(np.unique(labels))} distinct numbers, which are read as "
                f"{'a scale' if is_numeric else 'classes'}. Say which they are, with "
                "target='classes' or target='continuous'.",
                stacklevel=3,
            )
    if is_numeric:
        return as_targets(labels, n_samples), True
    return labels if labels.dtype.kind == "f" else as_classes(labels, n_samples), False
