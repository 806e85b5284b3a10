"""Frequency bands: where they lie, and what each takes of a trial's transform.

Frequencies are in cycles per time sample, so Nyquist's is 0.5.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from .._utils.indices import evenly_spaced
from .._utils.types import Array
from .signals import Signals

_ORDER = 4  # Of the Butterworth filter whose response, forwards and backwards, a band has.
_LEAST_GAIN = 1e-4  # Of power. Frequencies that would get less are left out.
_TAPERED_SHARE = 0.25
_DRIFT_COSINES = 8  # A taper would spread these.
_SLOW_COSINES = 24  # A peak among these is no line, but a smooth signal.
# Hum is one cosine with this share of the faster ones' power, and this many times their upper
# quartile. Their median may lie in what a filter has removed.
_SHARE_OF_HUM, _HEIGHT_OF_HUM = 0.2, 200


class Passband(NamedTuple):
    """The coefficients that a band takes, their factors, and how many samples they amount to."""

    part: slice
    factors: Array
    n_independent: float


def _power_gains(frequencies: Array, low: float, high: float) -> Array:
    warped, (start, stop) = np.tan(np.pi * frequencies), np.tan(np.pi * np.array([low, high]))
    detuning = (warped**2 - start * stop) / (warped * (stop - start))
    return (1 + np.minimum(np.abs(detuning), 1e3) ** (2 * _ORDER)) ** -2.0


@functools.lru_cache(maxsize=4096)
def passband(low: float, high: float, n_times: int, keeps_phase: bool) -> Passband:
    """Return the factors on `coefficients` whose mean outer product is the band's covariance."""
    count = n_times // 2 if keeps_phase else n_times - 1
    frequencies = np.arange(1, count + 1) / (n_times if keeps_phase else 2 * n_times)
    gains = _power_gains(frequencies, low, high)
    first, last = np.flatnonzero(gains > _LEAST_GAIN)[[0, -1]]
    gains, per_coefficient = gains[first : last + 1], 2 if keeps_phase else 1
    factors = np.sqrt(gains * (per_coefficient * len(gains) / n_times))
    return Passband(slice(first + 1, last + 2), factors, gains.sum() ** 2 / (gains @ gains))


def coefficients(stack: Array, keeps_phase: bool) -> Array:
    """Return the Fourier coefficients of tapered signals or, without the phase, their cosine ones.

    A cosine transform mirrors the signal at its ends, so a drift leaks little without any taper.
    """
    if not keeps_phase:
        return fft.dct(stack - stack[:, :, :1], norm="ortho", overwrite_x=True)
    taper = _taper(stack.shape[2])
    centred = stack - np.average(stack, axis=2, weights=taper)[:, :, None]
    return fft.rfft(centred * taper, norm="ortho")


def _taper(n_times: int) -> Array:
    """Return a window of unit mean power."""
    from scipy.signal.windows import tukey  # Slow to import.

    taper = tukey(n_times + 2, _TAPERED_SHARE)[1:-1]
    return taper / np.sqrt(np.mean(taper**2))


def taper_hum(cosines: Array) -> None:
    """Taper the trials that have a strong line, in place and given their cosine coefficients.

    Mirroring leaves a kink in a sinusoid, which leaks into every band.
    """
    fast = cosines[:, :, _SLOW_COSINES:]
    if fast.shape[2] < _SLOW_COSINES:
        return
    peaks = np.maximum(fast.max(axis=2), -fast.min(axis=2)) ** 2
    trials, channels = np.nonzero(peaks > _SHARE_OF_HUM * np.vecdot(fast, fast))
    if not trials.size:
        return
    floors = np.quantile(fast[trials, channels] ** 2, 0.75, axis=1)
    humming = np.unique(trials[peaks[trials, channels] > _HEIGHT_OF_HUM * floors])
    if humming.size:
        slow = cosines[humming] * (np.arange(cosines.shape[2]) < _DRIFT_COSINES)
        rest = fft.idct(cosines[humming] - slow, norm="ortho")
        cosines[humming] = slow + fft.dct(rest * _taper(cosines.shape[2]), norm="ortho")


def mean_spectrum(signals: Signals) -> Array:
    """Return the typical share of a channel's power at each cosine frequency of a typical trial."""
    count = int(np.median(signals.lengths))
    shares = []
    for _, stack in signals.finite_batches(evenly_spaced(len(signals), 32)):
        power = coefficients(stack, False)[:, :, 1:] ** 2
        totals = power.mean(axis=2, keepdims=True)
        power = np.divide(power, totals, out=np.zeros_like(power), where=totals > 0).mean(axis=1)
        own = np.arange(1, stack.shape[2]) / stack.shape[2]
        shares += [np.interp(np.arange(1, count) / count, own, row) for row in power]
    return np.mean(shares, axis=0)


def lay_bands(spectrum: Array, count: int, least_width: float) -> Array:
    """Return the edges of overlapping bands, which are narrower where there is more power."""
    density = np.maximum(uniform_filter1d(spectrum, 5), 0) ** 0.25
    # Leave out what a filter has removed. The peak is no yardstick, since it may be a drift.
    typical = np.quantile(density, 0.5, weights=density, method="inverted_cdf")
    density[density < 0.3 * typical] = 0
    first, last = np.flatnonzero(density)[[0, -1]]
    borders = (np.arange(first, last + 2) + 0.5) / (2 * len(spectrum) + 2)
    shares = np.append(0, density[first : last + 1].cumsum()) / density.sum()
    # A band has lost three quarters of its power at its edges, so neighbours overlap.
    ends = (np.arange(count)[:, None] + [-0.3, 1.3]) / count
    edges = np.interp(ends, shares, borders)
    half = np.maximum(edges[:, 1] - edges[:, 0], least_width) / 2
    centres = np.clip(edges.mean(axis=1), half, 0.5 - half)
    return np.column_stack([centres - half, centres + half])
