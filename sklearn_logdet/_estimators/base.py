"""What the estimators on pairwise divergences share."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._base import StackEstimator
from .._domains import WithDomains
from .._engine import parallel
from .._engine.matrices import Matrices
from .._engine.samples import Array, Samples
from .._pairwise import as_samples, row_blocks
from .._tables import Precomputed, Source, Tabulated, divergences_between
from ..divergences._base import AlphaBeta, Measure, check_point_unset, resolve_measure

_SUSPICIOUS_SCALE = 1e3  # Milli against micro is 1e6 in a covariance, and 1e3 in a tensor.


class DescriptorEstimator(StackEstimator):
    """An estimator that is fitted on descriptors and checks later ones against them."""

    def _read_training(
        self, X: Any, n_partners: float | None = 0, keeps_factors: bool = True
    ) -> Samples:
        X = self._prepare(X, reset=True)
        samples = as_samples(X, "X", n_partners, keeps_factors)
        self._describe_training(samples)
        return samples

    def _describe_training(self, samples: Samples) -> None:
        self.n_features_in_, self._layout = samples.size, samples.layout
        self._scale_range = None
        if isinstance(samples, Matrices):
            scales = np.sort(samples.log_scales)
            median = (scales[len(scales) // 2] + scales[(len(scales) - 1) // 2]) / 2
            self._scale_range = float(scales[0]), float(median), float(scales[-1])

    def _read_queries(
        self, X: Any, n_partners: float = 0, *, any_scale: bool = False, keeps_factors: bool = True
    ) -> Samples:
        self._check_fitted()
        X = self._prepare(X, reset=False)
        samples = as_samples(X, "X", n_partners, keeps_factors)
        if samples.layout != self._layout:
            raise ValueError(
                f"X holds {samples.layout}, but {type(self).__name__} was fitted on "
                f"{self._layout}. Make both with the same channels and the same fitted descriptor."
            )
        if not any_scale and self._scale_range and isinstance(samples, Matrices):
            _warn_if_far(samples.log_scales, *self._scale_range)
        return samples


def _warn_if_far(log_scales: Array, low: float, middle: float, high: float) -> None:
    # Most queries lie outside the training range by a margin, and far from its middle.
    reach, margin = math.log(_SUSPICIOUS_SCALE / 2), math.log(10)
    least, most = min(middle - reach, low - margin), max(middle + reach, high + margin)
    if 2 * np.count_nonzero((log_scales < least) | (log_scales > most)) > len(log_scales):
        warnings.warn(
            "The queries lie far from all training data: their scale is "
            f"{np.exp(np.median(log_scales) - middle):.1e} times the training scale. Check the "
            "units (volts against microvolts), or align the recordings with Recenter.",
            stacklevel=2,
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
    _compares_all_pairs = True  # So a search gains by tabulating them.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._is_precomputed:
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.divergence, str) and self.divergence == "precomputed"

    def _resolve_measure(self) -> Measure:
        if self._is_precomputed:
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

    def _fit_source(self, X: Any, n_partners: float | None = None) -> Source:
        """Check the measure and the training samples."""
        self._measure = self._resolve_measure()
        if isinstance(X, Tabulated):
            self.n_features_in_, self._layout, self._scale_range = (
                X.size,
                X.table.samples.layout,
                None,
            )
            self._measure.check_accepts(X.table.samples)
            return X
        if self._is_precomputed:
            source = Precomputed(WithDomains.strip(X))
            self.n_features_in_ = source.rows.shape[1]
            _check_training_divergences(source.rows, self._needs_symmetry)
            return source
        samples = self._read_training(X, n_partners)
        self._measure.check_accepts(samples)
        return samples

    def _query_source(self, X: Any) -> Source:
        """Check samples that are to be compared with the training samples."""
        if isinstance(X, Tabulated):
            return X
        self._check_fitted()
        if not isinstance(self._training, Precomputed):
            any_scale = self._measure.divergence.is_scale_free
            return self._read_queries(
                X,
                len(self._training),
                any_scale=any_scale,
                keeps_factors=self._measure.needs_factors,
            )
        source = Precomputed(WithDomains.strip(X))
        if source.rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {source.rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: one divergence from each training "
                "sample."
            )
        return source

    _training: Source  # The samples that queries are compared with.

    def _divergences(self, X: Source, Y: Source | None) -> Array:
        return self._finite(divergences_between(X, Y, self._measure, self.n_jobs, self.verbose))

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
        with parallel.progress(len(blocks), "Blocks" if self.verbose else None) as advance:
            for block in blocks:
                divergences = divergences_between(
                    queries[block], self._training, self._measure, self.n_jobs
                )
                values = function(self._finite(divergences))
                out = (
                    np.empty((len(queries), *values.shape[1:]), values.dtype)
                    if out is None
                    else out
                )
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
