"""The kernel ridge models that are fitted on one kind of descriptor."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._linalg.symmetric import squared_norms
from ..._pairwise.functions import row_blocks, to_kernel
from ..._pairwise.spread import spread_among
from ..._samples.base import Samples
from ..._samples.matrices import MatrixSamples
from ..._samples.reading import as_matrices
from ..._utils.indices import slices
from ..._utils.memory import check_memory
from ..._utils.storage import Stored
from ..._utils.types import Array
from ..kernel import LogDetKernel
from ..ridge import Ridge, landmark_basis
from ..tangent import TangentSpace
from .coordinates import Coordinates
from .emphasis import Effects, Emphasis, EntryEmphasis, NoEmphasis, PowerEmphasis, SpatialEmphasis
from .problem import Problem
from .waveforms import SharpWaveformEmphasis, WaveformEmphasis

# Gamma times the typical divergence. Numbers, unlike classes, may lie beyond the training data, and
# are often linear in the logarithms.
_GAMMA_OF_CLASSES, _GAMMA_OF_NUMBERS, _NEARLY_LINEAR = 0.3, 0.1, 0.01
_FEW_LANDMARKS, _MOST_LANDMARKS = 800, 2000
_EMPHASES: dict[str, type[Emphasis]] = {
    "tangent": NoEmphasis,
    "spatial": SpatialEmphasis,
    "entries": EntryEmphasis,
    "power": PowerEmphasis,
    "waveform": WaveformEmphasis,
    "sharp waveform": SharpWaveformEmphasis,
}


class _EmphasisKernel(Stored, tag="emphasis kernel"):
    """A Gaussian kernel, after a map that is learnt from the targets."""

    def __init__(self, name: str) -> None:
        self.emphasis = _EMPHASES[name]()

    def fit_transform(
        self, X: Coordinates, problem: Problem, rows: Array, landmarks: Array
    ) -> Array:
        """Learn from the targets of `rows`; return the kernel of all samples with the landmarks."""
        effects = Effects(problem.targets, problem.weights_of(rows), problem.is_regression)
        features = self.emphasis.fit_transform(X, effects)
        self.training = features if len(landmarks) == len(features) else features[landmarks]
        # If most samples are landmarks, the symmetric product of all takes less time.
        is_most = 3 * len(landmarks) > 2 * len(features)
        products = (
            (features @ features.T).take(landmarks, axis=1)
            if is_most
            else features @ self.training.T
        )
        squares = self._squared_distances(features, products)
        is_linear = isinstance(self.emphasis, NoEmphasis)
        relative_gamma = _NEARLY_LINEAR if is_linear else _relative_gamma(problem)
        self.gamma = relative_gamma / spread_among(squares[landmarks]).scale
        return to_kernel(squares, self.gamma)

    def transform(self, X: Coordinates) -> Array:
        features = self.emphasis.transform(X)
        return to_kernel(self._squared_distances(features, features @ self.training.T), self.gamma)

    def _squared_distances(self, features: Array, products: Array) -> Array:
        """Turn the products with the landmarks into squared distances, in place."""
        squares, norms = products, squared_norms(self.training)
        for part in slices(len(features), 2**15 // len(norms)):
            sums, own = squared_norms(features[part])[:, None] + norms, squares[part]
            own *= -2
            own += sums
            own[own <= 1e-12 * sums] = 0  # Duplicates must not set the median.
        return squares


class Members(Stored, tag="members"):
    """Kernel ridge models by name, and the tangent space that all but "divergence" start from.

    Up to some thousand samples they are exact. Beyond, they rest on landmarks.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.models: dict[str, tuple[Any, Ridge]] = {}
        self.space: TangentSpace | None = None
        self.n_jobs = n_jobs

    def fit(
        self,
        names: Sequence[str],
        samples: Any,
        problem: Problem,
        kernel: LogDetKernel | None = None,
    ) -> dict[str, Array]:
        """Add models, and return their held-out scores. `kernel` is the divergence's template."""
        count = _count_landmarks(samples)
        check_memory(
            8 * count * (len(samples) + 6 * count),
            f"A self-tuning model on {len(samples):,} samples",
            "Fit on some of them, or use LogDetNystroem with a linear model.",
        )
        if isinstance(samples, MatrixSamples) and set(names) - {"divergence"}:
            self.space = TangentSpace(alpha=0.5, beta=0.5, tol=0.3, n_jobs=self.n_jobs).fit(samples)
        X, kernel = Coordinates(samples, self.space), kernel or LogDetKernel(n_jobs=self.n_jobs)
        return {name: self._fit_one(name, X, problem, count, kernel) for name in names}

    def _fit_one(
        self, name: str, X: Coordinates, problem: Problem, count: int, template: LogDetKernel
    ) -> Array:
        everyone, landmarks = np.arange(len(X.samples)), problem.draw(count)
        if not problem.has_evidence:  # No class may lack a landmark.
            landmarks = np.union1d(landmarks, problem.targets.argmax(axis=0))
        is_exact, ridge = len(landmarks) == len(everyone), Ridge()
        if name == "divergence":
            kernel, values = _divergence_kernel(
                template, _relative_gamma(problem), X.samples, landmarks
            )
        else:
            kernel = _EmphasisKernel(name)
            values = kernel.fit_transform(X, problem, everyone, landmarks)
        self.models[name], sees_targets = (kernel, ridge), name not in ("divergence", "tangent")
        if not problem.has_evidence:
            ridge.fit_nearest_mean(
                values[landmarks], problem.targets[landmarks], problem.weights[landmarks]
            )
        elif is_exact:
            features = ridge.fit(values, problem.targets, problem.weights)
            values = features @ features.T if name == "divergence" else values
        else:
            basis = landmark_basis(values[landmarks])
            ridge.fit_on_landmarks(values, basis, problem.targets, problem.weights)

        held_out = [problem.targets[:0]]
        for train, test in problem.splits:
            if sees_targets:  # So each fold learns its own map.
                landmarks = problem.draw(count, train)
                values = _EmphasisKernel(name).fit_transform(X, problem, train, landmarks)
            if is_exact:
                rows = values if sees_targets else values[:, train]
                inner = Ridge().fit_with(
                    ridge.relative_ridge,
                    rows[train],
                    problem.targets[train],
                    problem.weights[train],
                )
            else:
                rows, basis = values, landmark_basis(values[landmarks]) if sees_targets else basis
                inner = Ridge().fit_on_landmarks(
                    rows, basis, problem.targets, problem.weights_of(train)
                )
            held_out.append(inner.predict(rows[test]))
        return np.concatenate(held_out)

    def predict(self, samples: Any, weights: dict[str, float]) -> Array:
        """Return the weighted sum of some models' scores."""
        width = max(len(ridge.coefficients) for _, ridge in self.models.values())
        blocks, scores = row_blocks(len(samples), width), []
        for block in blocks:
            X = Coordinates(samples if len(blocks) == 1 else samples[block], self.space)
            scores.append(sum(weight * self._scores(name, X) for name, weight in weights.items()))
        return np.concatenate(scores)

    def _scores(self, name: str, X: Coordinates) -> Array:
        kernel, ridge = self.models[name]
        return ridge.predict(kernel.transform(X.samples if name == "divergence" else X))

    def keep_only(self, names: Collection[str]) -> None:
        """Forget the other models."""
        self.models = {name: self.models[name] for name in names}

    def block_importances(self, weights: dict[str, float]) -> Array | None:
        """Return each block's share in the models that weight the blocks, if there are any."""
        names = [name for name in ("spatial", "power") if name in self.models]
        if not names:
            return None
        found = [self.models[name][0].emphasis.importances for name in names]
        return np.average(found, axis=0, weights=[weights.get(name, 0) + 1e-9 for name in names])

    def patterns(self) -> Array | None:
        """Return the patterns of the model that learns sources, if there is one."""
        if "waveform" in self.models:
            return self.models["waveform"][0].emphasis.patterns
        if "spatial" not in self.models or self.space is None:
            return None
        return self.models["spatial"][0].emphasis.patterns(as_matrices(self.space.reference_[None]))


def tangent_members(samples: Samples, with_linear: bool) -> list[str]:
    """Name the models of the tangent space that suit such samples."""
    if not isinstance(samples, MatrixSamples):
        return []
    return ["tangent"] * with_linear + ["spatial", "entries"] + ["power"] * (samples.n_blocks > 1)


def _relative_gamma(problem: Problem) -> float:
    return _GAMMA_OF_NUMBERS if problem.is_regression else _GAMMA_OF_CLASSES


def _count_landmarks(samples: Any) -> int:
    """Return enough for a linear rule and some curvature, or all samples if that is little more."""
    n_entries = samples.size * samples.dimension if isinstance(samples, Samples) else 0
    count = min(max(n_entries, _FEW_LANDMARKS), _MOST_LANDMARKS)
    return len(samples) if len(samples) <= 1.5 * count else count


def _divergence_kernel(
    template: LogDetKernel, relative_gamma: float, samples: Samples, landmarks: Array
) -> tuple[Any, Array]:
    """Return a fitted copy of the template, and the kernel of all samples with the landmarks."""
    kernel, is_exact = clone(template), len(landmarks) == len(samples)
    chosen = samples if is_exact else samples[landmarks]
    kernel.set_params(relative_gamma=relative_gamma, correction=None)
    values = kernel.fit_transform(chosen)
    if (share := kernel.median_divergence_ / kernel.typical_divergence_) < 1:
        values = kernel.set_params(relative_gamma=relative_gamma * share).fit_transform(chosen)
    return kernel, values if is_exact else kernel.transform(samples)
