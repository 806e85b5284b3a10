"""Trials compared time by time, for responses that are locked to their start in phase.

Covariances with a time course have room for some dozen cosines. Flicker, codes and many classes
need hundreds, which cost little where nothing is decomposed for each trial.
"""

from typing import Any, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..._descriptors.course import cosine_coefficients
from ..._descriptors.signals import Signals
from ..._linalg.symmetric import squared_norms
from ..._utils.indices import slices
from ..._utils.storage import Stored
from ..._utils.types import Array
from .emphasis import Effects, Emphasis, over_variance, relative_power

_MOST_COSINES, _MOST_SOURCES = 512, 12
_TIMES_LOUD = 2  # A trial is scaled down to this many times the energy that one in ten exceeds.
_ROUNDS = 4


def _scatter(waves: Array, weights: Array, gains: Array) -> Array:
    """Return the weighted sum of the outer products of the channels, with a gain on each cosine."""
    total, used = np.zeros((waves.shape[1],) * 2), np.flatnonzero(weights)
    for part in (used[part] for part in slices(len(used), 2**16 // waves[0].size)):
        scaled = waves[part] * (np.sqrt(weights[part, None, None]) * np.sqrt(gains))
        total += np.sum(scaled @ scaled.mT, axis=0)
    return total


def _whitener(scatter: Array) -> Array:
    lifted = scatter + 1e-3 * np.trace(scatter) / len(scatter) * np.eye(len(scatter))
    return relative_power(lifted[None], -0.5)[0]


class Waveforms(Stored, tag="waveforms"):
    """Takes signals to their cosine coefficients, whitened over channels and over frequencies."""

    loudest = np.inf  # The most energy that a whitened trial keeps.

    def _coefficients(self, signals: Signals) -> Array:
        found = cosine_coefficients(signals, self.count)
        return np.hstack([found.real, found.imag]) if self.is_complex else found.real

    def fit(self, signals: Signals, y: Any = None) -> Self:
        """Learn the two whitenings."""
        self.count = int(np.median(signals.lengths))
        self.is_complex = signals.dtype.kind == "c"
        waves = self._coefficients(signals)
        weights = np.ones(len(waves))
        # Whitening hides part of an artefact, which shows once its trial counts for less.
        for _ in range(_ROUNDS):
            self.mean = np.tensordot(weights / weights.sum(), waves, 1)
            centred = waves - self.mean
            self.whitener = _whitener(_scatter(centred, weights, np.ones(self.count)))
            white = self.whitener @ centred
            energies = squared_norms(white)
            self.loudest = _TIMES_LOUD * np.quantile(energies, 0.9) or np.inf
            if energies.max() <= self.loudest:
                break
            weights = 1 / np.maximum(energies / self.loudest, 1)
        power = np.einsum("s,sck,sck->k", weights, white, white) / (len(white) * white.shape[1])
        power = np.maximum(uniform_filter1d(power, 3), 0)
        # The floor keeps down what a filter has removed.
        self.gains = (power + 1e-2 * np.median(power) + 1e-3 * power.mean() + 1e-20) ** -0.5
        return self

    def transform(self, signals: Signals) -> Array:
        """Return coefficients of shape (n_samples, n_channels, n_cosines)."""
        white = self.whitener @ (self._coefficients(signals) - self.mean)
        excess = np.maximum(squared_norms(white) / self.loudest, 1)
        return white * (self.gains / np.sqrt(excess)[:, None, None])

    def on_channels(self, patterns: Array) -> Array:
        """Take rows over the whitened channels back to the signals' own."""
        rows = np.linalg.solve(self.whitener, patterns.T).T
        if not self.is_complex:
            return rows
        real, imaginary = np.hsplit(rows, 2)
        return real + 1j * imaginary


class WaveformEmphasis(Emphasis, tag="waveform emphasis"):
    """Stretches the sources and frequencies in which mean responses differ, like a soft xDAWN."""

    exponent = 1.0
    cosines: Array | None = None  # Of long trials, those in which the targets show most.

    def fit_transform(self, X: Any, effects: Effects) -> Array:
        waves = X.samples
        gains = self._gains(waves, effects)
        if len(gains) > _MOST_COSINES:
            self.cosines = np.sort(np.argsort(-gains, kind="stable")[:_MOST_COSINES])
            waves, gains = waves[:, :, self.cosines], gains[self.cosines]
        means = np.tensordot(np.vstack([effects.contrasts, effects.shares]), waves, 1)
        whitener = _whitener(
            _scatter(waves, effects.shares, gains) - _scatter(means[-1:], np.ones(1), gains)
        )
        explained = _scatter(whitener @ means[:-1], effects.sizes, gains)
        shares, sources = (part[..., -_MOST_SOURCES:] for part in np.linalg.eigh(explained))
        stretches = np.maximum(shares / (shares[-1] or 1), 0) ** self.exponent
        self.filters = (sources * stretches).T @ whitener
        self.patterns = np.linalg.solve(whitener, sources[:, ::-1]).T
        filtered = self.filters @ waves
        self.gains = np.sqrt(self._gains(filtered, effects))
        return (filtered * self.gains).reshape(len(waves), -1)

    def _gains(self, waves: Array, effects: Effects) -> Array:
        """Return a power of the share of each frequency that the targets explain."""
        by_entry = effects.explained_and_total(waves.reshape(len(waves), -1))
        explained, total = (part.reshape(waves.shape[1:]).sum(axis=0) for part in by_entry)
        shares = np.maximum(uniform_filter1d(over_variance(explained, total), 3), 1e-12)
        return (shares / shares.max()) ** self.exponent

    def transform(self, X: Any) -> Array:
        waves = X.samples if self.cosines is None else X.samples[:, :, self.cosines]
        return (self.filters @ waves * self.gains).reshape(len(waves), -1)


class SharpWaveformEmphasis(WaveformEmphasis, tag="sharp waveform emphasis"):
    """The same, for a response that lies in very few sources and frequencies."""

    exponent = 2.5
