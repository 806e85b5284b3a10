"""What the estimators on pairwise divergences share."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from .._pairwise.functions import row_blocks
from .._pairwise.sources import Computed, Precomputed, Source
from .._parallel.progress import progress
from .._samples.base import Samples, check_block_names, cure_of_mismatch
from .._samples.blocks import Blocks
from .._samples.matrices import MatrixSamples
from .._samples.reading import as_samples
from .._utils.base import StackEstimator
from .._utils.indices import evenly_spaced
from .._utils.spoilt import spoilt_samples
from .._utils.types import Array
from ..divergences._alpha_beta.divergence import AlphaBeta, check_point_unset, resolve_measure
from ..divergences._measure import Measure

_SUSPICIOUS_SCALE = 1e3  # Milli against micro is 1e6 in a covariance, and 1e3 in a tensor.
# A running centroid keeps its samples until it has this many. In one that began as an artefact,
# each later sample would count as the outlier.
OPENING_SAMPLES = 16


class DescriptorEstimator(StackEstimator):
    """An estimator that is fitted on descriptors and checks later ones against them."""

    _block_names: list[str] | None = None
    _uses_factors = False  # Whether every sample's Cholesky factor will be needed.

    def _read_training(self, X: Any) -> Samples:
        samples = as_samples(self._prepare(X, reset=True), factored=self._uses_factors)
        self._describe_training(samples)
        return samples

    def _describe_training(self, samples: Samples) -> None:
        self.n_features_in_ = samples.n_blocks if isinstance(samples, Blocks) else samples.size
        self._layout, self._block_names, self._scale_range = samples.layout, samples.names, None
        if isinstance(samples, MatrixSamples):
            self._scale_range = scale_range(samples.log_scales)

    def _read_queries(self, X: Any, *, any_scale: bool = False) -> Samples:
        self._check_fitted()
        samples = as_samples(self._prepare(X, reset=False), factored=self._uses_factors)
        if samples.layout != self._layout:
            raise ValueError(
                f"X holds {samples.layout}, but {type(self).__name__} was fitted on "
                f"{self._layout}. {cure_of_mismatch(samples.layout, self._layout)}"
            )
        check_block_names(samples.names, self._block_names, "at fit")
        is_new = samples is not X  # Or else another estimator has seen them, and warned.
        if is_new and not any_scale and self._scale_range and isinstance(samples, MatrixSamples):
            warn_if_far(samples.log_scales, *self._scale_range)
        return samples


def spoilt_matrices(samples: Samples, rows: Array, targets: Array, is_regression: bool) -> Array:
    """Mark those of some samples that are `spoilt_samples` by their diagonals."""
    is_spoilt = np.zeros(len(rows), bool)
    for stack in samples.stacks if isinstance(samples, MatrixSamples) and rows.size else ():
        variances = stack.diagonal(0, -2, -1).real[rows].reshape(len(rows), -1, stack.shape[-1])
        is_spoilt |= spoilt_samples(np.log(variances), targets, is_regression)
    return is_spoilt


def scale_range(log_scales: Array) -> tuple[float, float, float]:
    """Return the least, the median and the largest."""
    scales = np.sort(log_scales)
    median = (scales[len(scales) // 2] + scales[(len(scales) - 1) // 2]) / 2
    return float(scales[0]), float(median), float(scales[-1])


def warn_if_far(log_scales: Array, low: float, middle: float, high: float) -> None:
    """Warn if most queries lie well outside the training `scale_range`, and far from its middle."""
    reach, margin = math.log(_SUSPICIOUS_SCALE / 2), math.log(10)
    least, most = min(middle - reach, low - margin), max(middle + reach, high + margin)
    if 2 * np.count_nonzero((log_scales < least) | (log_scales > most)) > len(log_scales):
        warnings.warn(
            "The queries lie far from all training data: their scale is "
            f"{np.exp(np.median(log_scales) - middle):.1e} times the training scale. Check the "
            "units (volts against microvolts), or align the recordings with Recenter.",
            stacklevel=2,
        )


def warn_of_unused_clusters(n_used: int, n_clusters: int) -> None:
    """Tell the caller of `fit` that some clusters stayed empty."""
    warnings.warn(
        f"Only {n_used} of {n_clusters} clusters are used: X has too few distinct samples. "
        "Lower n_clusters.",
        ConvergenceWarning,
        stacklevel=4,
    )


class PairwiseEstimator(DescriptorEstimator):
    """An estimator that needs only the divergences between samples."""

    alpha: float
    beta: float
    divergence: Any
    symmetrize: str | None
    n_jobs: int | None
    verbose: int = 0
    _needs_symmetry = False
    compares_all_pairs = True  # So a search gains by tabulating them.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.is_precomputed:
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags

    @property
    def is_precomputed(self) -> bool:
        """Whether X holds divergences, not descriptors."""
        return isinstance(self.divergence, str) and self.divergence == "precomputed"

    def checked_measure(self) -> Measure:
        """Return the divergence that the parameters describe, if it can serve this estimator."""
        if self.is_precomputed:
            check_point_unset(self.alpha, self.beta, self.divergence)
            if self.symmetrize != "mean":
                raise ValueError("symmetrize would be ignored with divergence='precomputed'.")
            return Measure(AlphaBeta(), "mean")
        measure = resolve_measure(self.divergence, self.alpha, self.beta, self.symmetrize)
        faults = {
            "can be negative": not measure.divergence.is_nonnegative,
            "is not zero on equal samples": not measure.is_zero_on_equal,
            "is not symmetric (set symmetrize='mean')": self._needs_symmetry
            and not measure.is_symmetric,
        }
        for fault in filter(faults.get, faults):
            raise ValueError(
                f"{type(self).__name__} cannot use {measure.divergence!r}, which {fault}. "
                "pairwise_divergences computes it all the same."
            )
        return measure

    def _fit_source(self, X: Any) -> Source:
        """Check the measure and the training samples."""
        self._measure = self.checked_measure()
        if self.is_precomputed:
            given = Precomputed(X)
            self.n_features_in_ = given.rows.shape[1]
            _check_training_divergences(given.rows, self._needs_symmetry)
            return given
        source = X if isinstance(X, Source) else Computed(as_samples(self._prepare(X, reset=True)))
        self._describe_training(source.descriptors())
        self._measure.check_accepts(source.descriptors())
        return source

    def _query_source(self, X: Any) -> Source:
        """Check samples that are to be compared with the training samples."""
        self._check_fitted()
        if isinstance(X, Source):
            return X
        if not isinstance(self._training, Precomputed):
            return Computed(self._read_queries(X, any_scale=self._measure.divergence.is_scale_free))
        source = Precomputed(X)
        if source.rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {source.rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: one divergence from each training "
                "sample."
            )
        return source

    _training: Source  # The samples that queries are compared with.

    def _divergences(self, queries: Source | None, training: Source) -> Array:
        return self._finite(
            training.divergences_of(queries, self._measure, self.n_jobs, self.verbose)
        )

    def divergences_among(self, X: Any, most: int) -> tuple[Array, Array]:
        """Return at most `most` evenly spaced indices of X, and the divergences among them."""
        samples = self._query_source(X)
        if self.is_precomputed and len(samples) != self.n_features_in_:
            raise ValueError("With divergence='precomputed', X must be the square training matrix.")
        chosen = evenly_spaced(len(samples), most)
        return chosen, self._divergences(None, samples[chosen])

    def _finite(self, divergences: Array) -> Array:
        if divergences.size and divergences.max() == np.inf:
            raise ValueError(
                f"{np.isinf(divergences).sum()} divergences are infinite under "
                f"{self._measure.divergence!r}. With alpha and beta of opposite signs, it is "
                "finite only between similar samples. Give them the same sign, or smaller sizes."
            )
        return divergences

    def _map_blocks(
        self, queries: Source, function: Callable[[Array], Array], width: int = 0
    ) -> Array:
        """Apply `function` to the divergences from the training samples, block by block."""
        blocks = row_blocks(len(queries), max(width, len(self._training)))
        if len(blocks) == 1:
            return function(self._divergences(queries, self._training))
        out = None
        with progress(len(blocks), "Blocks" if self.verbose else None) as advance:
            for block in blocks:
                divergences = self._training.divergences_of(
                    queries[block], self._measure, self.n_jobs
                )
                values = function(self._finite(divergences))
                if out is None:
                    out = np.empty((len(queries), *values.shape[1:]), values.dtype)
                out[block] = values
                advance()
        return np.asarray(out)


def _check_training_divergences(matrix: Array, needs_symmetry: bool) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"Precomputed divergences must be square at fit, not of shape {matrix.shape}."
        )
    tolerance = 1e-6 * matrix.max()
    if matrix.diagonal().max() > tolerance:
        raise ValueError(
            f"X[{matrix.diagonal().argmax()}] is not at zero divergence from itself. "
            "divergence='precomputed' takes divergences, not a kernel."
        )
    if needs_symmetry and np.abs(matrix - matrix.T).max() > tolerance:
        raise ValueError(
            "The precomputed divergences are not symmetric. Use symmetrize='mean' for them."
        )
