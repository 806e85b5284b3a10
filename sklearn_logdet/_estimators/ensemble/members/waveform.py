"""The models that compare whitened waveforms."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from ...._utils.indices import slices
from ...._utils.types import Array
from ...tangent import TangentSpace
from .. import settings
from ..coordinates import Coordinates, Described
from ..effects import Effects, over_variance, relative_power
from ..problem import Problem
from .base import FeatureMember


def channel_scatter(waves: Array, weights: Array, gains: Array) -> Array:
    """Return the weighted sum of the outer products of the channels, with a gain on each cosine."""
    total, used = np.zeros((waves.shape[1],) * 2), np.flatnonzero(weights)
    for part in (used[part] for part in slices(len(used), 2**16 // waves[0].size)):
        scaled = waves[part] * (np.sqrt(weights[part, None, None]) * np.sqrt(gains))
        total += np.sum(scaled @ scaled.mT, axis=0)
    return total


def whitener_of(scatter: Array) -> Array:
    """Return the inverse root of a scatter, up to a factor."""
    lifted = scatter + settings.WHITENING_RIDGE * np.trace(scatter) / len(scatter) * np.eye(
        len(scatter)
    )
    return relative_power(lifted[None], -0.5)[0]


class WaveformMember(FeatureMember, name="waveform"):
    """Stretches the sources and frequencies in which mean responses differ, like a soft xDAWN."""

    has_patterns = True
    exponent = settings.SOFT_EXPONENT
    cosines: Array | None = None  # Of long trials, those in which the targets show most.

    @classmethod
    def suits(cls, samples: Described, problem: Problem, was_screened_on_part: bool) -> bool:
        return isinstance(samples, np.ndarray)

    def patterns(self, space: TangentSpace | None) -> Array:
        return self.sources

    def fit_features(self, X: Coordinates, effects: Effects) -> Array:
        waves = X.waves
        gains = self._gains(waves, effects)
        if len(gains) > settings.MOST_COSINES:
            self.cosines = np.sort(np.argsort(-gains, kind="stable")[: settings.MOST_COSINES])
            waves, gains = waves[:, :, self.cosines], gains[self.cosines]
        means = np.tensordot(np.vstack([effects.contrasts, effects.shares]), waves, 1)
        whitener = whitener_of(
            channel_scatter(waves, effects.shares, gains)
            - channel_scatter(means[-1:], np.ones(1), gains)
        )
        explained = channel_scatter(whitener @ means[:-1], effects.sizes, gains)
        shares, sources = (
            part[..., -settings.MOST_SOURCES :] for part in np.linalg.eigh(explained)
        )
        stretches = np.maximum(shares / (shares[-1] or 1), 0) ** self.exponent
        self.filters = (sources * stretches).T @ whitener
        self.sources = np.linalg.solve(whitener, sources[:, ::-1]).T
        filtered = self.filters @ waves
        self.gains = np.sqrt(self._gains(filtered, effects))
        return (filtered * self.gains).reshape(len(waves), -1)

    def _gains(self, waves: Array, effects: Effects) -> Array:
        """Return a power of the share of each frequency that the targets explain."""
        by_entry = effects.explained_and_total(waves.reshape(len(waves), -1))
        explained, total = (part.reshape(waves.shape[1:]).sum(axis=0) for part in by_entry)
        shares = np.maximum(
            uniform_filter1d(over_variance(explained, total), settings.SMOOTHED_COSINES), 1e-12
        )
        return (shares / shares.max()) ** self.exponent

    def features(self, X: Coordinates) -> Array:
        waves = X.waves if self.cosines is None else X.waves[:, :, self.cosines]
        return (self.filters @ waves * self.gains).reshape(len(waves), -1)


class SharpWaveformMember(WaveformMember, name="sharp waveform"):
    """The same, for a response that lies in very few sources and frequencies."""

    has_patterns = False
    exponent = settings.SHARP_EXPONENT
