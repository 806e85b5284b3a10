"""Covariances that do not tell how long their trial was.

An estimate's shrinkage, bias and noise all depend on the number of time samples, and a classifier
reads each as a difference of covariance. So a longer trial is described by the geometric mean of
excerpts of the usual length, which has their shrinkage and their bias, but less noise. Where the
training trials differ in length, that would tell too, so the mean is then moved as far from the
training centre as its excerpts are.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._linalg import eigen, lapack
from .._linalg.lapack import adjoint, compose
from .._samples.reading import as_matrices
from .._utils.indices import slices
from .._utils.storage import Stored
from .._utils.types import Array
from ..divergences._alpha_beta.divergence import AlphaBeta
from ..divergences._interface import Iteration
from ..divergences._measure import Measure
from .signals import Signals

# Gives a covariance for each sample and block, of shape (n_samples, n_blocks, n, n).
Describe = Callable[[Signals], Array]
_SHORT_SHARE = 0.05  # Of the training trials may be shorter than the usual length.
_LEAST_USUAL = 32  # Shorter trials are single events, of which no excerpt stands for the whole.
_SAME_LENGTH = 1.02
_SAMPLES_FOR_A_CHANNEL = 5  # With fewer, a trial needs more shrinkage than the usual one had.
_FARTHEST_STRETCHED = 10  # In log-eigenvalues. So far from the centre, noise plays no part.
_CHUNK_ENTRIES = 2**22


def usual_length(signals: Signals) -> int | None:
    """Return the length that nearly all trials reach, unless it is too short for excerpts."""
    usual = signals.longest
    if signals.shortest < usual:
        usual = int(np.quantile(signals.lengths, _SHORT_SHARE, method="higher"))
    return usual if usual >= _LEAST_USUAL else None


class _Pooled(NamedTuple):
    """Each trial's mean over its excerpts, and their mean squared distance from it."""

    means: Array
    scatters: Array


class UsualLength(Stored, tag="usual length"):
    """The length at which all trials are described.

    An excerpt is made of `n_pieces` evenly spread pieces. With several, it covers all phases of a
    gesture; one keeps the spectrum.
    """

    centres: Array | None = None  # One for each block, if the training trials differ in length.

    def __init__(self, n_times: int, n_pieces: int) -> None:
        self.n_times, self.n_pieces = n_times, n_pieces

    @classmethod
    def of(cls, signals: Signals, n_pieces: int) -> "UsualLength | None":
        """Return that of some training signals, unless they are too short to have one."""
        usual = usual_length(signals)
        return None if usual is None else cls(usual, n_pieces)

    def is_exceeded_in(self, signals: Signals) -> bool:
        """Return whether some trials are longer."""
        return signals.longest > _SAME_LENGTH * self.n_times

    def sample_size(self, n_times: int, n_independent: float, n_channels: int) -> float:
        """Return the number of independent samples by which to shrink a trial that has so many."""
        usual = n_independent * (self.n_times / n_times)
        if n_times >= self.n_times:
            return usual
        adequacy = min(n_independent / (_SAMPLES_FOR_A_CHANNEL * n_channels), 1)
        return max(adequacy * usual, n_independent)

    def fit_transform(self, signals: Signals, covariances: Array, describe: Describe) -> Array:
        """Learn the centre of trials of unequal length, and do `transform`."""
        pooled = self._pooled(signals, covariances, describe)
        means = as_matrices(pooled.means if covariances.shape[1] > 1 else pooled.means[:, 0])
        # The first round finds the stretches. Weighted by those, the stretched trials balance
        # about the centre, and its error then does not point from the short ones to the long ones.
        weights = np.ones(len(means))
        for _ in range(2):
            centres = Measure(AlphaBeta(), None).mean(means, weights, Iteration(tol=1e-6))
            self.centres = centres.reshape(covariances.shape[1:])
            stretched, powers = self._stretched(pooled, signals.lengths)
            weights = powers.mean(axis=1)
        return stretched

    def transform(self, signals: Signals, covariances: Array, describe: Describe) -> Array:
        """Replace the `covariances` that `describe` gave the longer trials, which are used up."""
        pooled = self._pooled(signals, covariances, describe)
        return pooled.means if self.centres is None else self._stretched(pooled, signals.lengths)[0]

    def _excerpts(self, sample: Array) -> list[Array]:
        surplus, count = sample.shape[1] - self.n_times, math.ceil(sample.shape[1] / self.n_times)
        times = np.arange(self.n_times)
        pieces = times * self.n_pieces // self.n_times
        skipped = (pieces + np.linspace(0, 1, count)[:, None]) * surplus // self.n_pieces
        return [sample[:, own] for own in times + skipped.astype(int)]

    def _pooled(self, signals: Signals, covariances: Array, describe: Describe) -> _Pooled:
        scatters = np.zeros(covariances.shape[:2])
        longer = np.flatnonzero(signals.lengths > _SAME_LENGTH * self.n_times)
        size_of_one = signals.n_channels * self.n_times + covariances[0].size
        step = _CHUNK_ENTRIES * self.n_times // (signals.longest * size_of_one)
        for part in slices(len(longer), step):
            rows, excerpts, counts = [], [], []
            for indices, stack in signals.batches(longer[part]):
                rows += indices.tolist()
                for own in map(self._excerpts, stack):
                    excerpts += own
                    counts.append(len(own))
            found = describe(_Excerpts(np.array(excerpts), signals.names))
            means, scatters[rows] = _geometric_means(found, np.array(counts))
            covariances[rows] = _with_zeros_of(covariances[rows], means)
        return _Pooled(covariances, scatters)

    def _stretched(self, pooled: _Pooled, lengths: Array) -> tuple[Array, Array]:
        """Return the means at their excerpts' distance from the centre, and the factors on it."""
        assert self.centres is not None
        out, factors = pooled.means.copy(), np.ones(pooled.scatters.shape)
        trials, blocks = pooled.scatters.nonzero()
        if not trials.size:
            return out, factors
        roots = lapack.cholesky(self.centres.astype(pooled.means.dtype))
        logs, vectors = _relative_spectra(pooled.means[trials, blocks], roots, blocks)
        squares = np.maximum(np.vecdot(logs, logs), np.finfo(float).eps)
        gains = 1 + pooled.scatters[trials, blocks] / squares
        # Noise alone asks for the ratio of the lengths. Far more means that the trial changes.
        powers = np.sqrt(np.minimum(gains, 2 * lengths[trials] / self.n_times - 1))
        logs *= powers[:, None]
        near = np.flatnonzero(np.abs(logs).max(axis=1) < _FARTHEST_STRETCHED)
        stretched = _coloured(roots[blocks[near]], logs[near], vectors[near])
        chosen = trials[near], blocks[near]
        out[chosen], factors[chosen] = _with_zeros_of(out[chosen], stretched), powers[near]
        return out, factors


class _Excerpts(Signals):
    """Parts of trials that have been checked as a whole. One may be flat."""

    def check_not_flat(self, indices: Array, flat: Array) -> None:
        pass

    def warn_if_revived(self, revived: Array) -> None:
        pass


def _with_zeros_of(before: Array, after: Array) -> Array:
    """Keep a flat channel without any covariance, by which the outlier detector knows it."""
    return np.where(before == 0, 0, after)


def _relative_spectra(stack: Array, roots: Array, which: Array) -> tuple[Array, Array]:
    """Return the log-eigenvalues and eigenvectors of each matrix, whitened by one of the roots."""
    lower, inverse = lapack.cholesky(stack), np.ascontiguousarray(lapack.invert(roots))
    rows, which = np.arange(len(stack)), np.ascontiguousarray(which)
    return eigen.whitened_log_eigh(np.ascontiguousarray(lower), rows, inverse, which)


def _coloured(roots: Array, logs: Array, vectors: Array) -> Array:
    """Invert `_relative_spectra`."""
    factors = roots @ adjoint(vectors) * np.exp(0.5 * logs)[:, None, :]
    return lapack.outer_products(factors)


def _geometric_means(excerpts: Array, counts: Array) -> _Pooled:
    """Pool each trial's excerpts by one step of the Riemannian mean, from the arithmetic one."""
    _, n_blocks, n, _ = excerpts.shape
    firsts, owners = counts.cumsum() - counts, np.arange(len(counts)).repeat(counts)

    def means(values: Array) -> Array:
        sums = np.add.reduceat(values.reshape(len(owners), n_blocks, -1), firsts)
        return (sums / counts[:, None, None]).reshape(-1, *values.shape[1:])

    stack = excerpts.reshape(-1, n, n)
    roots = lapack.cholesky(means(stack))
    which = (n_blocks * owners[:, None] + np.arange(n_blocks)).ravel()
    logs, vectors = _relative_spectra(stack, roots, which)
    mean_logs, mean_vectors = eigen.eigh(means(compose(logs, vectors)))
    pooled = _coloured(roots, mean_logs, mean_vectors)
    scatters = np.maximum(means(np.vecdot(logs, logs)) - np.vecdot(mean_logs, mean_logs), 0)
    return _Pooled(pooled.reshape(-1, n_blocks, n, n), scatters.reshape(-1, n_blocks))
