"""What a model on one view has to offer, and the kernel ridge regression that all here share."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ...._linalg.symmetric import squared_norms
from ...._pairwise.functions import to_kernel
from ...._pairwise.spread import spread_among
from ...._samples.base import Samples
from ...._samples.matrices import MatrixSamples
from ...._utils.indices import slices
from ...._utils.memory import check_memory
from ...._utils.storage import Stored
from ...._utils.types import Array
from ...ridge import Ridge, landmark_basis
from ...tangent import TangentSpace
from .. import settings
from ..coordinates import Coordinates, Described
from ..effects import Effects
from ..problem import Problem


class Member(Stored):
    """A model on the output of a view. Its tag is its name and " member"."""

    name: ClassVar[str]
    screens = False  # Whether views compete by this member, for the others to be fitted on them.
    has_patterns = False
    importances: Array | None = None  # Each block's share, if the model weights the blocks.

    @property
    def relative_ridge(self) -> float:
        """For ``cv_results_``, if the model has one."""
        return np.nan

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__(tag=name and f"{name} member")
        if name is not None:
            cls.name = name

    @classmethod
    def suits(cls, samples: Described, problem: Problem, was_screened_on_part: bool) -> bool:
        """Return whether to fit this model on such samples."""
        return isinstance(samples, MatrixSamples)

    def fit(self, X: Coordinates, problem: Problem) -> Array:
        """Fit, and return scores for ``problem.tested`` by fits that have not seen those."""
        raise NotImplementedError

    def apply(self, X: Coordinates) -> Array:
        """Return a score for each sample and target."""
        raise NotImplementedError

    def patterns(self, space: TangentSpace | None) -> Array:
        """Return how the sources that it has learnt appear on the view's rows."""
        raise NotImplementedError


class KernelMember(Member):
    """Kernel ridge regression: exact up to some thousand samples, and on landmarks beyond."""

    learns_kernel = False  # Whether the kernel depends on the targets, so each fold needs its own.
    ridge: Ridge

    @property
    def relative_ridge(self) -> float:
        return self.ridge.relative_ridge

    def fit_kernel(self, X: Coordinates, problem: Problem, rows: Array, landmarks: Array) -> Array:
        """Learn from the targets of `rows`; return the kernel of all samples with the landmarks."""
        raise NotImplementedError

    def kernel_rows(self, X: Coordinates) -> Array:
        """Return the kernel of new samples with the landmarks."""
        raise NotImplementedError

    def definite(self, kernel: Array, features: Array) -> Array:
        """Return the kernel for the folds; the dot products of `features` are its positive part."""
        return kernel

    def apply(self, X: Coordinates) -> Array:
        return self.ridge.predict(self.kernel_rows(X))

    def fit(self, X: Coordinates, problem: Problem) -> Array:
        everyone, count = np.arange(len(X.samples)), count_landmarks(X.samples)
        check_memory(
            8 * count * (len(everyone) + 6 * count),
            f"A self-tuning model on {len(everyone):,} samples",
            "Fit on some of them, or use LogDetNystroem with a linear model.",
        )
        landmarks = problem.draw(count) if problem.has_evidence else problem.draw_all_classes(count)
        kernel = self.fit_kernel(X, problem, everyone, landmarks)
        targets, weights = problem.targets, problem.weights
        self.ridge = Ridge()
        if not problem.has_evidence:
            self.ridge.fit_nearest_mean(kernel[landmarks], targets[landmarks], weights[landmarks])
            return targets[:0]
        if len(landmarks) == len(everyone):
            kernel = self.definite(kernel, self.ridge.fit(kernel, targets, weights))
            return problem.held_out(self._exact_fold(X, problem, kernel))
        basis = landmark_basis(kernel[landmarks])
        self.ridge.fit_on_landmarks(kernel, basis, targets, weights)
        return problem.held_out(self._landmark_fold(X, problem, kernel, basis))

    def _exact_fold(
        self, X: Coordinates, problem: Problem, kernel: Array
    ) -> Callable[[Array, Array], Array]:
        def scores(train: Array, test: Array) -> Array:
            if self.learns_kernel:
                rows = type(self)().fit_kernel(X, problem, train, train)
            else:
                rows = kernel[:, train]
            targets, weights = problem.targets[train], problem.weights[train]
            ridge = Ridge().fit_with(self.ridge.relative_ridge, rows[train], targets, weights)
            return ridge.predict(rows[test])

        return scores

    def _landmark_fold(
        self, X: Coordinates, problem: Problem, kernel: Array, basis: Array
    ) -> Callable[[Array, Array], Array]:
        def scores(train: Array, test: Array) -> Array:
            rows, own_basis = kernel, basis
            if self.learns_kernel:
                landmarks = problem.draw(kernel.shape[1], train)
                rows = type(self)().fit_kernel(X, problem, train, landmarks)
                own_basis = landmark_basis(rows[landmarks])
            weights = problem.weights_of(train)
            ridge = Ridge().fit_on_landmarks(rows, own_basis, problem.targets, weights)
            return ridge.predict(rows[test])

        return scores


class FeatureMember(KernelMember):
    """A Gaussian kernel on features, which may stretch the directions in which the targets show."""

    learns_kernel = True

    def fit_features(self, X: Coordinates, effects: Effects) -> Array:
        """Learn what `features` needs, and return those."""
        return self.features(X)

    def features(self, X: Coordinates) -> Array:
        """Return a row for each sample."""
        raise NotImplementedError

    def relative_gamma(self, problem: Problem) -> float:
        """Return gamma times the typical squared distance."""
        return usual_gamma(problem)

    def fit_kernel(self, X: Coordinates, problem: Problem, rows: Array, landmarks: Array) -> Array:
        effects = Effects(problem.targets, problem.weights_of(rows), problem.is_regression)
        features = self.fit_features(X, effects)
        self.training = features if len(landmarks) == len(features) else features[landmarks]
        # If most samples are landmarks, the symmetric product of all takes less time.
        if 3 * len(landmarks) > 2 * len(features):
            products = (features @ features.T).take(landmarks, axis=1)
        else:
            products = features @ self.training.T
        squares = self._squared_distances(features, products)
        self.gamma = self.relative_gamma(problem) / spread_among(squares[landmarks]).scale
        return to_kernel(squares, self.gamma)

    def kernel_rows(self, X: Coordinates) -> Array:
        features = self.features(X)
        return to_kernel(self._squared_distances(features, features @ self.training.T), self.gamma)

    def _squared_distances(self, features: Array, products: Array) -> Array:
        """Turn the products with the landmarks into squared distances, in place."""
        norms = squared_norms(self.training)
        for part in slices(len(features), 2**15 // len(norms)):
            sums = squared_norms(features[part])[:, None] + norms
            own = products[part]
            own *= -2
            own += sums
            own[own <= 1e-12 * sums] = 0  # Duplicates must not set the median.
        return products


def usual_gamma(problem: Problem) -> float:
    """Return gamma times the typical divergence."""
    return settings.GAMMA_OF_NUMBERS if problem.is_regression else settings.GAMMA_OF_CLASSES


def count_landmarks(samples: Described) -> int:
    """Return one for each entry of a sample, within limits, or all if that is little more."""
    n_entries = samples.size * samples.dimension if isinstance(samples, Samples) else 0
    count = min(max(n_entries, settings.FEW_LANDMARKS), settings.MOST_LANDMARKS)
    return len(samples) if len(samples) <= settings.EXACT_UP_TO * count else count
