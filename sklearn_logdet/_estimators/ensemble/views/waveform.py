"""Trials compared time by time, for responses that are locked to their start in phase.

Covariances with a time course have room for some dozen cosines. Flicker, codes and many classes
need hundreds, which cost little where nothing is decomposed for each trial.
"""

from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from ...._descriptors.course import cosine_coefficients
from ...._descriptors.shrinkage import second_moments
from ...._descriptors.signals import Signals
from ...._linalg.symmetric import squared_norms, with_positive_peaks
from ...._samples.matrices import Matrices
from ...._utils.indices import evenly_spaced
from ...._utils.storage import Stored
from ...._utils.types import Array
from ...transfer.alignment import Alignment, Memberships
from .. import settings
from ..coordinates import Described
from ..members.waveform import channel_scatter, whitener_of
from .base import Inputs
from .default import DefaultView, Shape


def waveform(shape: Shape) -> dict[str, DefaultView]:
    """See responses that are locked in phase, at any frequency."""
    return {"waveform": WaveformView(Waveforms(), shape.same_times)}


class WaveformView(DefaultView, tag="waveform view"):
    """The whitened signals themselves. A domain is aligned by their second moments."""

    is_screened = is_steady = False

    @property
    def public(self) -> object:
        return "passthrough"

    def _rows_to_learn_from(self, lengths: Array, is_live: Array, needs_centre: bool) -> Array:
        return evenly_spaced(len(lengths), settings.TRIALS_FOR_A_WHITENING)

    def describe(self, inputs: Inputs) -> Described:
        return self._transformed(inputs)

    def on_channels(self, patterns: Array, channels: list[str], units: Array) -> Array:
        return with_positive_peaks(self.descriptor.on_channels(patterns) * units)

    def _to_align(self, samples: Described) -> Matrices:
        moments = second_moments(np.asarray(samples))
        n, traces = moments.shape[1], np.einsum("kii->k", moments)[:, None, None]
        return Matrices(moments + (settings.ALIGNMENT_RIDGE / n * traces + 1e-12) * np.eye(n))

    def _whitened(self, samples: Described, alignment: Alignment, domains: Memberships) -> Array:
        matrices, waves = self._to_align(samples), np.array(samples)
        for key, rows in domains.items():
            waves[rows] = alignment.domain_of(key, matrices, rows).whiteners[0] @ waves[rows]
        return waves


class Waveforms(Stored, tag="waveforms"):
    """Takes signals to their cosine coefficients, whitened over channels and over frequencies."""

    loudest = np.inf  # The most energy that a whitened trial keeps.

    def _coefficients(self, signals: Signals) -> Array:
        found = cosine_coefficients(signals, self.count)
        return np.hstack([found.real, found.imag]) if self.is_complex else found.real

    def fit(self, signals: Signals, y: Array) -> Self:
        """Learn the two whitenings."""
        self.count = int(np.median(signals.lengths))
        self.is_complex = signals.dtype.kind == "c"
        waves = self._coefficients(signals)
        weights = np.ones(len(waves))
        # Whitening hides part of an artefact, which shows once its trial counts for less.
        for _ in range(settings.WHITENING_ROUNDS):
            self.mean = np.tensordot(weights / weights.sum(), waves, 1)
            centred = waves - self.mean
            self.whitener = whitener_of(channel_scatter(centred, weights, np.ones(self.count)))
            white = self.whitener @ centred
            energies = squared_norms(white)
            loud = np.quantile(energies, settings.LOUD_QUANTILE)
            self.loudest = settings.TIMES_LOUD * loud or np.inf
            if energies.max() <= self.loudest:
                break
            weights = 1 / np.maximum(energies / self.loudest, 1)
        power = np.einsum("s,sck,sck->k", weights, white, white) / (len(white) * white.shape[1])
        power = np.maximum(uniform_filter1d(power, settings.SMOOTHED_COSINES), 0)
        floor = settings.FLOOR_OF_MEDIAN * np.median(power) + settings.FLOOR_OF_MEAN * power.mean()
        self.gains = (power + floor + 1e-20) ** -0.5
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
