"""Covariances that do not tell how long their trial was.

An estimate's shrinkage, bias and noise all depend on the number of time samples, and a classifier
reads each as a difference of covariance. So a longer trial is described by the geometric mean of
excerpts of the usual length, which has their shrinkage and their bias, but less noise. Where the
training trials differ in length, that would tell too, so the mean is then moved as far from the
training centre as its excerpts are.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._linalg import backends, eigen, lapack
from .._linalg.lapack import adjoint
from .._linalg.logarithms import whitened_by_triangles
from .._linalg.vectorizing import from_vectors, vector_length
from .._samples.reading import as_matrices
from .._utils.indices import slices
from .._utils.storage import Stored
from .._utils.types import Array
from ..divergences._alpha_beta.divergence import AlphaBeta
from ..divergences._interface import Iteration
from ..divergences._measure import Measure
from .confounds import goes_with_targets
from .signals import Signals

# Gives a covariance for each sample and block, of shape (n_samples, n_blocks, n, n).
Describe = Callable[[Signals], Array]
_SHORT_SHARE = 0.05  # Of the training trials may be shorter than the usual length.
# Trials under a third as long as 85% of the others were broken off, and do not set that length.
_STRAY_SHARE, _STRAY_RATIO = 0.15, 3
_LEVEL = 0.05  # A weaker link between lengths and targets leaves a classifier little to use.
# In trials of few time samples, overall and for each channel, no excerpt stands for the whole.
_LEAST_USUAL, _AMPLE_USUAL, _LEAST_FOR_A_CHANNEL = 16, 32, 3
_SAME_LENGTH = 1.02  # Rounding of events to time samples makes trials differ by so little.
_SAMPLES_FOR_A_CHANNEL = 5  # With fewer, a trial needs more shrinkage than the usual one had.
_WIDEST = 20  # In log-eigenvalues. So far from the centre, noise plays no part, and rounding does.
_CHUNK_ENTRIES = 2**19


def usual_length(signals: Signals, y: Any) -> int | None:
    """Return the length to which trials are brought, unless it is too short for excerpts.

    That is the one which nearly all reach. But lengths that are known not to go with the targets
    are harmless, and every trial is then best described as a whole.
    """
    usual = signals.longest
    if signals.shortest < usual and goes_with_targets(signals.lengths, y, _LEVEL) is not False:
        lengths = signals.lengths
        lengths = lengths[lengths >= np.quantile(lengths, _STRAY_SHARE) / _STRAY_RATIO]
        usual = int(np.quantile(lengths, _SHORT_SHARE, method="higher"))
    least = min(max(_LEAST_FOR_A_CHANNEL * signals.n_channels, _LEAST_USUAL), _AMPLE_USUAL)
    return usual if usual >= least else None


class _Logs(NamedTuple):
    """Each trial's mean logarithm, a vector for each block, and its excerpts' scatter about it."""

    means: Array
    scatters: Array


class UsualLength(Stored, tag="usual length"):
    """The length at which all trials are described.

    An excerpt is made of `n_pieces` evenly spread pieces. With several, it covers all phases of a
    gesture; one keeps the spectrum.
    """

    # If the training trials differ in length: the Cholesky factors of each block's rough centre,
    # and in its tangent space the exact one.
    roots: Array | None = None
    centres: Array

    def __init__(self, n_times: int, shortest: int, n_pieces: int) -> None:
        # From `shortest` to `n_times`, training had trials that are described as they are.
        self.n_times, self.shortest, self.n_pieces = n_times, shortest, n_pieces

    @classmethod
    def of(cls, signals: Signals, y: Any, n_pieces: int) -> "UsualLength | None":
        """Return that of some training signals, unless they are too short to have one."""
        if (usual := usual_length(signals, y)) is None:
            return None
        are_all_whole = usual == signals.longest and y is not None
        return cls(usual, signals.shortest if are_all_whole else usual, n_pieces)

    def is_exceeded_in(self, signals: Signals) -> bool:
        """Return whether some trials are longer."""
        return signals.longest > _SAME_LENGTH * self.n_times

    def _are_longer(self, signals: Signals) -> Array:
        return signals.lengths > _SAME_LENGTH * self.n_times

    def sample_size(self, n_times: int, n_independent: float, n_channels: int) -> float:
        """Return the number of independent samples by which to shrink a trial that has so many."""
        usual = n_independent * (min(max(n_times, self.shortest), self.n_times) / n_times)
        if n_times >= self.shortest:
            return usual
        adequacy = min(n_independent / (_SAMPLES_FOR_A_CHANNEL * n_channels), 1)
        return max(adequacy * usual, n_independent)

    def fit_transform(self, signals: Signals, covariances: Array, describe: Describe) -> Array:
        """Learn the centre of trials of unequal length, and do `transform`."""
        samples = as_matrices(covariances if covariances.shape[1] > 1 else covariances[:, 0])
        rough = Measure(AlphaBeta(), None).mean(samples, np.ones(len(samples)), Iteration(tol=0.01))
        self.roots = lapack.cholesky(rough.reshape(covariances.shape[1:]))
        roots, n_trials, (n_blocks, n, _) = self.roots[None], len(signals), self.roots.shape
        width = vector_length(n, covariances.dtype.kind == "c")
        logs = _Logs(np.empty((n_trials, n_blocks, width)), np.zeros((n_trials, n_blocks)))
        is_longer = self._are_longer(signals)
        whole, longer = np.flatnonzero(~is_longer), np.flatnonzero(is_longer)
        logs.means[whole] = _mean_logs(covariances[whole], np.ones_like(whole), roots).means
        for rows, excerpts, counts in self._described(signals, describe):
            logs.means[rows], logs.scatters[rows] = _mean_logs(excerpts, counts, roots)
        self._find_centres(logs, signals.lengths, n)
        stretched = self._stretched(logs, signals.lengths)
        for part in slices(len(longer), _CHUNK_ENTRIES // covariances[0].size):
            rows = longer[part]
            covariances[rows] = _from_logs(stretched[rows], roots, covariances[rows])
        return covariances

    def _find_centres(self, logs: _Logs, lengths: Array, n_channels: int) -> None:
        """Weight the trials by their stretches, so that after those they balance about the centre.

        Its error then does not point from the short trials to the long ones.
        """
        is_near = np.vecdot(logs.means, logs.means) < _WIDEST**2 * n_channels
        stretches = np.ones(is_near.shape)
        for _ in range(2):
            weights = np.maximum(stretches * is_near, np.finfo(float).eps)
            self.centres = np.einsum("sb,sbj->bj", weights / weights.sum(axis=0), logs.means)
            stretches = self._stretches(logs, lengths)

    def transform(self, signals: Signals, covariances: Array, describe: Describe) -> Array:
        """Replace the `covariances` that `describe` gave the longer trials, in place."""
        for rows, excerpts, counts in self._described(signals, describe):
            if self.roots is None:
                roots = _roots_of_means(excerpts, counts)
                vectors = _mean_logs(excerpts, counts, roots).means
            else:
                roots = self.roots[None]
                logs = _mean_logs(excerpts, counts, roots)
                vectors = self._stretched(logs, signals.lengths[rows])
            covariances[rows] = _from_logs(vectors, roots, covariances[rows])
        return covariances

    def _excerpts(self, sample: Array) -> list[Array]:
        """Return as few excerpts as cover the sample; they may overlap."""
        surplus, count = sample.shape[1] - self.n_times, math.ceil(sample.shape[1] / self.n_times)
        times = np.arange(self.n_times)
        pieces = times * self.n_pieces // self.n_times
        skipped = (pieces + np.linspace(0, 1, count)[:, None]) * surplus // self.n_pieces
        return [sample[:, own] for own in times + skipped.astype(int)]

    def _described(
        self, signals: Signals, describe: Describe
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yield some longer trials, the covariances of their excerpts, and how many each has."""
        longer = np.flatnonzero(self._are_longer(signals))
        size_of_one = signals.n_channels * max(signals.n_channels, self.n_times)
        step = _CHUNK_ENTRIES * self.n_times // (signals.longest * size_of_one)
        for part in slices(len(longer), step):
            batches = list(signals.batches(longer[part]))
            by_trial = [self._excerpts(sample) for _, stack in batches for sample in stack]
            excerpts = _Excerpts(np.concatenate(by_trial), signals.names)
            rows = np.concatenate([indices for indices, _ in batches])
            yield rows, describe(excerpts), np.array(list(map(len, by_trial)))

    def _stretches(self, logs: _Logs, lengths: Array) -> Array:
        """Return the factors that take the means as far from the centre as their excerpts are."""
        deviations = logs.means - self.centres
        squares = np.maximum(np.vecdot(deviations, deviations), np.finfo(float).eps)
        # Noise alone asks for the ratio of the lengths. Far more means that the trial changes.
        most = np.maximum(2 * lengths[:, None] / self.n_times - 1, 1)
        return np.sqrt(np.minimum(1 + logs.scatters / squares, most))

    def _stretched(self, logs: _Logs, lengths: Array) -> Array:
        stretches = self._stretches(logs, lengths)[..., None]
        return self.centres + stretches * (logs.means - self.centres)


class _Excerpts(Signals):
    """Parts of trials that have been checked as a whole. One may be flat."""

    def check_not_flat(self, indices: Array, flat: Array) -> None:
        pass

    def warn_if_revived(self, revived: Array) -> None:
        pass


def _trial_means(values: Array, counts: Array) -> Array:
    """Average over each trial's excerpts, which follow each other on the first axis."""
    return np.array([own.mean(axis=0) for own in np.split(values, counts.cumsum()[:-1])])


def _roots_of_means(excerpts: Array, counts: Array) -> Array:
    means = _trial_means(excerpts, counts)
    return lapack.cholesky(means.reshape(-1, *means.shape[2:])).reshape(means.shape)


def _mean_logs(excerpts: Array, counts: Array, roots: Array) -> _Logs:
    """Pool the logarithms of excerpts, whitened by their trial's roots or by those of all."""
    count, n_blocks, n, _ = excerpts.shape
    owners = np.arange(len(counts)).repeat(counts) % len(roots)
    columns = (n_blocks * owners[:, None] + np.arange(n_blocks)).ravel()
    lower = np.ascontiguousarray(lapack.cholesky(excerpts.reshape(-1, n, n)))
    inverse = np.ascontiguousarray(lapack.invert(roots.reshape(-1, n, n)))
    backend, rows = backends.for_logarithms(n, len(lower)), np.arange(len(lower))
    logs = whitened_by_triangles(backend, lower, rows, inverse, columns)
    logs = logs.reshape(count, n_blocks, -1)
    means = _trial_means(logs, counts)
    scatters = _trial_means(np.vecdot(logs, logs), counts) - np.vecdot(means, means)
    return _Logs(means, np.maximum(scatters, 0))


def _from_logs(vectors: Array, roots: Array, whole: Array) -> Array:
    """Invert the logarithms of `_mean_logs`; `whole` are the covariances of the whole trials."""
    n = whole.shape[2]
    logs, axes = eigen.eigh(from_vectors(vectors.reshape(-1, vectors.shape[2]), n))
    is_wide = np.ptp(logs, axis=1) > _WIDEST
    logs[is_wide] = 0
    factors = roots @ (adjoint(axes) * np.exp(0.5 * logs)[:, None, :]).reshape(whole.shape)
    found = lapack.outer_products(factors.reshape(-1, n, n)).reshape(whole.shape)
    # A flat channel keeps its exact zeros, by which the outlier detector knows it.
    return np.where((whole == 0) | is_wide.reshape(*whole.shape[:2], 1, 1), whole, found)
