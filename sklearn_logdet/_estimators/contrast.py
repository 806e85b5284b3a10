"""The centroids that a supervised reduction keeps apart."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._samples.matrices import MatrixSamples
from .._samples.reading import as_matrices
from .._utils.base import StackOutputMixin
from .._utils.targets import as_classes_or_numbers
from .._utils.types import Array
from .._utils.validation import check_weights
from ..divergences._interface import Iteration
from ..divergences._measure import Measure
from .base import DescriptorEstimator


class Contrast(NamedTuple):
    """Classes, or the low and the high end of a continuous target."""

    members: Array  # The weight of each sample in each centroid.
    codes: Array  # The centroid to which each sample belongs most.
    classes: Array | None

    def centroids(
        self, X: MatrixSamples, measure: Measure, iteration: Iteration, among: Any = True
    ) -> Array:
        """Return the centroids, of the samples that `among` marks."""
        return np.array([measure.mean(X, weights * among, iteration) for weights in self.members])


def read_contrast(y: ArrayLike, weights: Array, target: str) -> Contrast:
    """Return what the targets set against each other."""
    values, is_numeric = as_classes_or_numbers(y, len(weights), target)
    classes = np.unique(values[weights > 0])
    if len(classes) < 2:
        raise ValueError("y has 1 class or value, but telling samples apart needs two.")
    if not is_numeric:
        members = (values == classes[:, None]) * weights
        return Contrast(members, members.argmax(axis=0), classes)
    # Arithmetic means with these weights differ by the covariance of the matrices with y.
    centred = (values - np.average(values, weights=weights)) * (weights > 0)
    tilts = centred / (2 * np.abs(centred).max())
    return Contrast(np.array([1 - tilts, 1 + tilts]) * weights, (tilts > 0).astype(int), None)


class Reduction(StackOutputMixin, DescriptorEstimator):
    """A step that makes matrices smaller, with the help of their targets."""

    target: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _read_labelled(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[MatrixSamples, Contrast]:
        matrices = as_matrices(self._read_training(X))
        contrast = read_contrast(y, check_weights(sample_weight, len(matrices)), self.target)
        self.classes_ = contrast.classes
        return matrices, contrast
