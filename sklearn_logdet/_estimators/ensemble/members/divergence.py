"""The model on the log-det kernel."""

from ...._samples.base import Samples
from ...._utils.types import Array
from ..coordinates import Coordinates, Described
from ..problem import Problem
from .base import KernelMember, usual_gamma


class DivergenceMember(KernelMember, name="divergence"):
    """The kernel of the divergence itself, which takes every kind of descriptor."""

    screens = True

    @classmethod
    def suits(cls, samples: Described, problem: Problem, was_screened_on_part: bool) -> bool:
        return isinstance(samples, Samples)

    def fit_kernel(self, X: Coordinates, problem: Problem, rows: Array, landmarks: Array) -> Array:
        is_exact = len(landmarks) == len(X.samples)
        chosen = X.samples if is_exact else X.samples[landmarks]
        self.kernel = X.geometry.new_kernel(usual_gamma(problem))
        values = self.kernel.fit_transform(chosen)
        # Where most samples are much alike, the median is far below the typical divergence.
        if (share := self.kernel.median_divergence_ / self.kernel.typical_divergence_) < 1:
            self.kernel = X.geometry.new_kernel(usual_gamma(problem) * share)
            values = self.kernel.fit_transform(chosen)
        return values if is_exact else self.kernel_rows(X)

    def kernel_rows(self, X: Coordinates) -> Array:
        return self.kernel.transform(X.samples)

    def definite(self, kernel: Array, features: Array) -> Array:
        return features @ features.T
