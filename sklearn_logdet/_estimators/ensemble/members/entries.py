"""The models on the entries of the tangent vectors."""

import numpy as np

from ...._samples.matrices import MatrixSamples
from ...._utils.types import Array
from .. import settings
from ..coordinates import Coordinates, Described
from ..effects import Effects, over_variance
from ..problem import Problem
from .base import FeatureMember


class TangentMember(FeatureMember, name="tangent"):
    """Nearly ridge regression on the vectors as they are."""

    learns_kernel = False

    @classmethod
    def suits(cls, samples: Described, problem: Problem, was_screened_on_part: bool) -> bool:
        # For classes, it only stands in for a "divergence" that has not seen all samples.
        is_needed = problem.is_regression or was_screened_on_part
        return isinstance(samples, MatrixSamples) and is_needed

    def relative_gamma(self, problem: Problem) -> float:
        return settings.NEARLY_LINEAR

    def features(self, X: Coordinates) -> Array:
        return X.vectors


class EntriesMember(FeatureMember, name="entries"):
    """Standardises each entry, and weights it by its correlation with the targets."""

    def fit_features(self, X: Coordinates, effects: Effects) -> Array:
        explained, total = effects.explained_and_total(X.vectors)
        self.weights = over_variance(np.sqrt(explained), total)
        return self.features(X)

    def features(self, X: Coordinates) -> Array:
        return X.vectors * self.weights
