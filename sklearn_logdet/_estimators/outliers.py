"""Finding trials with artefacts, and the channels behind them."""

from typing import Any, Self

import numpy as np
from scipy.stats import median_abs_deviation
from sklearn.base import OutlierMixin

from .._pairwise.copies import first_copies
from .._samples.blocks import Blocks
from .._samples.matrices import MatrixSamples
from .._samples.reading import as_matrices
from .._tiles import tiling
from .._utils.base import atomic
from .._utils.indices import evenly_spaced
from .._utils.storage import Stored
from .._utils.types import Array
from .._utils.validation import check_count, check_real
from ..divergences._alpha_beta.divergence import resolve_measure
from ..divergences._interface import Divergence, Iteration
from ..divergences._measure import Measure
from .base import DescriptorEstimator

_LEAST_TRIALS = 5
_GROSS = 5  # In deviations below the median score. Beyond, a trial is no part of the norm.
_FLAT = 1000.0  # The score of a flat channel.


def _signs_of_trouble(X: MatrixSamples, centre: MatrixSamples, measure: Measure) -> Array:
    """Return logarithms: each block's divergence, each channel's variance, and its own variance.

    A channel's own variance is what the others cannot predict.
    """
    divergences, variances, own = [], [], []
    for run, centres in zip(X.runs, centre.runs, strict=True):
        each = np.arange(len(run))
        divergences.append(
            tiling.compare_listed(run, centres, each, each % len(centres), measure, n_jobs=1)
        )
        variances.append(run.matrices.diagonal(0, 1, 2).real)
        own.append(1 / np.vecdot(run.inverse.mT, run.inverse.mT).real)
    columns = [part.reshape(len(X), -1) for part in (*divergences, *variances, *own)]
    return np.log(np.maximum(np.concatenate(columns, axis=1), 1e-300))


def _uncorrelated(X: MatrixSamples) -> Array:
    """Mark the channels that have exactly no covariance, as a descriptor leaves a flat one."""
    marks = [((run.matrices != 0).sum(axis=1) == 1).reshape(len(X), -1) for run in X.runs]
    return np.concatenate(marks, axis=1)


class _Norm(Stored, tag="norm"):
    """The centroid of some trials, and the usual range of their signs of trouble."""

    def __init__(self, X: MatrixSamples, measure: Measure, n_jobs: int | None) -> None:
        iteration = Iteration(tol=0.01, n_jobs=n_jobs)
        self.measure, self.centre = (
            measure,
            X.like(measure.mean(X, np.ones(len(X)), iteration)[None]),
        )
        signs = _signs_of_trouble(X, self.centre, measure)
        self.levels = np.median(signs, axis=0)
        deviations = median_abs_deviation(signs, scale="normal")
        # From few trials a single deviation is noisy, so it is drawn towards those of its kind.
        kinds = np.split(deviations, [X.n_blocks, X.n_blocks + X.dimension])
        self.scales = (
            np.concatenate([np.hypot(kind, np.median(kind)) for kind in kinds]) / 2**0.5 + 1e-3
        )
        self.is_live = _uncorrelated(X).mean(axis=0) < 0.5

    def excesses(self, X: MatrixSamples) -> tuple[Array, Array]:
        """Return how unusual each block and each channel is, in robust standard deviations."""
        scores = (_signs_of_trouble(X, self.centre, self.measure) - self.levels) / self.scales
        whole, own = np.abs(scores[:, X.n_blocks :]).reshape(len(X), 2, -1).swapaxes(0, 1)
        channels = np.maximum(whole, own - 1)  # Own variances have longer tails on clean data.
        channels[_uncorrelated(X) & self.is_live] = _FLAT
        return scores[:, : X.n_blocks], channels

    def scores(self, X: MatrixSamples) -> Array:
        """Return the largest excess of a block plus that of a channel."""
        blocks, channels = self.excesses(X)
        return blocks.max(axis=1) + channels.max(axis=1)


def _gross_limit(scores: Array) -> float:
    low, middle = np.quantile(scores, [0.16, 0.5])  # Outliers do not reach this side.
    limit = float(middle + _GROSS * max(middle - low, 0.3))
    beyond = scores[scores > limit]
    # So many are no outliers but a second kind of ordinary sample, such as another class.
    return _gross_limit(beyond) if len(beyond) > 0.4 * len(scores) else limit


def _upper_quantile(scores: Array, rate: float) -> float:
    """Return what a new score exceeds at this rate; beyond the data, by an exponential tail."""
    ordered = np.sort(scores)[::-1]
    count = min(max(int(3 * rate * len(scores)), 15), len(scores) // 2)
    share = (count + 1) / (len(scores) + 1)
    if rate >= share or not count:
        return float(np.quantile(scores, 1 - rate, method="weibull"))
    excess = np.sum(ordered[:count] - ordered[count])
    return float(ordered[count] + excess * ((share / rate) ** (1 / count) - 1))


class LogDetOutlierDetector(OutlierMixin, DescriptorEstimator):
    """Flag matrices that are unlike most training ones, such as trials with artefacts.

    It watches each block's divergence from a robust centroid, and each channel's variance: the
    whole, and the part that the other channels cannot predict. A sample's score is the largest
    excess of a block plus that of a channel, in robust standard deviations. A channel that has gone
    flat is recognised by having exactly no covariance, so put the detector straight after the
    descriptor.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The share of new, clean samples that are to be flagged. The threshold comes from held-out
        training samples, without the gross outliers, which may be up to about a quarter.
    memory : int, default=1000
        The most samples that it learns from: evenly spaced ones in `fit`, the latest in
        `partial_fit`.
    alpha, beta, divergence, n_jobs
        See `LogDetNearestCentroid`.

    Attributes
    ----------
    centroid_ : ndarray of shape (n, n) or (n_blocks, n, n)
        That of the ordinary training samples.
    offset_ : float
        Samples whose `score_samples` is below it are outliers.

    Examples
    --------
    >>> from sklearn_logdet import CovarianceDescriptor, LogDetOutlierDetector
    >>> from sklearn_logdet.datasets import make_epochs
    >>> epochs, _ = make_epochs(80, n_channels=4, random_state=0)
    >>> epochs[7, 2] = 0
    >>> X = CovarianceDescriptor().fit_transform(epochs)
    >>> detector = LogDetOutlierDetector().fit(X)
    >>> detector.predict(X[6:9]).tolist(), int(detector.channel_scores(X)[7].argmax())
    ([1, -1, 1], 2)
    """

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        *,
        memory: int = 1000,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        n_jobs: int | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.memory = memory
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is ordinary from matrices or blocks, which may hold outliers."""
        samples = as_matrices(self._read_training(X))
        check_count(
            len(samples), f"The number of samples, n_samples={len(samples)},", least=_LEAST_TRIALS
        )
        self._learn(samples[evenly_spaced(len(samples), self._checked_memory())])
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add samples; one is enough. It learns anew whenever they have grown by half."""
        is_first = not hasattr(self, "_pending")
        samples = as_matrices(
            self._read_training(X) if is_first else self._read_queries(X, any_scale=True)
        )
        known: tuple[MatrixSamples, ...] = getattr(self, "_known", ())
        self._pending: tuple[MatrixSamples, ...] = (*getattr(self, "_pending", ()), samples)
        self._n_pending: int = getattr(self, "_n_pending", 0) + len(samples)
        if self._n_pending >= (len(known[0]) / 2 if known else _LEAST_TRIALS):
            first, *others = known + self._pending
            self._learn(first.followed_by(others)[-self._checked_memory() :])
        return self

    def _checked_memory(self) -> int:
        return check_count(self.memory, "memory", least=_LEAST_TRIALS)

    def _learn(self, X: MatrixSamples) -> None:
        rate = check_real(self.false_alarm_rate, "false_alarm_rate", above=0, most=0.5)
        measure = resolve_measure(self.divergence, self.alpha, self.beta, None)
        known, distinct = X, np.unique(first_copies(X))
        if _LEAST_TRIALS <= len(distinct) < len(X):  # Copies would leave the norm no spread.
            X = X[distinct]
        first_scores = _Norm(X, measure, self.n_jobs).scores(X)
        ordinary = np.flatnonzero(first_scores <= _gross_limit(first_scores))
        self._norm = _Norm(X[ordinary], measure, self.n_jobs)
        # A sample looks more ordinary under a norm that it is part of.
        held_out, folds = np.empty(len(X)), np.arange(len(X)) * 5 // len(X)
        for fold in range(5):
            others = ordinary[folds[ordinary] != fold]
            held_out[folds == fold] = _Norm(X[others], measure, self.n_jobs).scores(
                X[folds == fold]
            )
        limit = _gross_limit(held_out)
        threshold = _upper_quantile(held_out[held_out <= limit], rate)
        # A tail that is extrapolated from a handful of scores can run beyond any artefact.
        self.offset_ = -(min(threshold, limit) if len(X) < 30 else threshold)
        self.centroid_ = self._norm.centre.matrices[0]
        self._known, self._pending, self._n_pending = (known,), (), 0

    def _queries(self, X: Any) -> MatrixSamples:
        samples = as_matrices(self._read_queries(X, any_scale=True))
        if not hasattr(self, "_norm"):
            raise ValueError(
                f"The detector needs {_LEAST_TRIALS} samples first. Give partial_fit more."
            )
        return samples

    def score_samples(self, X: Any) -> Array:
        """Return minus the excess of each sample: the lower, the more unusual."""
        samples = self._queries(X)
        return -self._norm.scores(samples)

    def decision_function(self, X: Any) -> Array:
        """Return values that are negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Return -1 for outliers, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def channel_scores(self, X: Any) -> Array:
        """Return the excess of each channel. In an outlier, those above about 4 are to blame.

        The shape is (n_samples, n), or (n_samples, n_blocks, n). Blocks of unequal size have their
        channels side by side.
        """
        samples = self._queries(X)
        channels = self._norm.excesses(samples)[1]
        is_stacked = isinstance(samples, Blocks) and len(samples.runs) == 1
        return channels.reshape(len(samples), samples.n_blocks, -1) if is_stacked else channels
