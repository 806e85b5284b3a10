"""One covariance for each frequency band."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._linalg import backends
from .._linalg.formulas import EPSILON
from .._utils.base import ChannelNamesMixin
from .._utils.indices import evenly_spaced
from .._utils.memory import check_memory
from .._utils.types import Array
from .._utils.validation import check_count, check_option, check_real
from . import shrinkage as estimators
from .bands import coefficients, lay_bands, mean_spectrum, passband, taper_hum
from .lengths import UsualLength
from .shrinkage import diagonals
from .signals import Signals
from .transformer import SignalTransformer

_DEFAULT_BANDS = 8
_OUTPUTS = ("covariance", "cross-spectrum", "coherence")


class FilterBankCovariance(ChannelNamesMixin, SignalTransformer):
    """Estimate one covariance matrix for each frequency band of each trial.

    The output has the shape (n_samples, n_bands, n_channels, n_channels), which every estimator
    reads as blocks. A band has the response of a fourth-order Butterworth filter that is run
    forwards and backwards. It is applied to one transform of each trial, so no filtered copy is
    made. A trial with a strong line, such as mains hum, is tapered first. Trials may differ in
    length, as for `CovarianceDescriptor`.

    Parameters
    ----------
    bands : list or dict of (low, high), or int, default=None
        The edges in Hz, or a number of overlapping bands to lay over the spectrum that the
        training signals occupy. None is 8, or fewer for short trials. A band has to be at least
        1 over the trial's duration wide.
    sfreq : float, default=None
        The sampling rate in Hz, which edges need. MNE Epochs bring their own.
    output : {"covariance", "cross-spectrum", "coherence"}, default="covariance"
        The cross-spectrum is complex: its real part estimates the covariance, and its phases are
        those of ``X_i conj(X_j)``. The coherence is its squared magnitude at a unit diagonal.
        Both taper an eighth of the trial at each end.
    shrinkage : float in [0, 1], default=None
        The weight of the diagonal. None is the rule of `CovarianceDescriptor`, for the number of
        independent samples that the band holds: about twice its width times the duration.
    rowvar : bool, default=None
        See `CovarianceDescriptor`.

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands, 2)
        The edges: in Hz or, if the rate is unknown, in cycles per time sample.
    sfreq_ : float or None
        The rate, if it is known.
    typical_variances_ : ndarray of shape (n_bands, n_channels)
        See `CovarianceDescriptor`, as for `flat_channels_`.

    Examples
    --------
    >>> from sklearn_logdet import FilterBankCovariance
    >>> from sklearn_logdet.datasets import make_epochs
    >>> epochs, y = make_epochs(20, n_channels=4, n_times=256, random_state=0)
    >>> FilterBankCovariance([(8, 13), (13, 30)], sfreq=128).fit_transform(epochs).shape
    (20, 2, 4, 4)
    """

    _depends_on = ("band", "rate")
    _usual_length: UsualLength | None = None
    _tapers_hum = True  # Stored models of formats 1 and 2 do not, and must keep their values.

    def __init__(
        self,
        bands: Sequence[Any] | Mapping[str, Any] | int | None = None,
        *,
        sfreq: float | None = None,
        output: str = "covariance",
        shrinkage: float | None = None,
        rowvar: bool | None = None,
    ) -> None:
        self.bands = bands
        self.sfreq = sfreq
        self.output = output
        self.shrinkage = shrinkage
        self.rowvar = rowvar

    def _fit(self, signals: Signals, y: Any) -> None:
        self._learn(signals, y)

    def _fit_transform(self, signals: Signals, y: Any) -> Array:
        found = self._learn(signals, y)
        return self._transform(signals) if found is None else self._finished(found)

    def _learn(self, signals: Signals, y: Any) -> Array | None:
        """Fit; return the covariances if they were needed on the way."""
        check_option(self.output, "output", _OUTPUTS)
        if self.shrinkage is not None:
            check_real(self.shrinkage, "shrinkage", least=0, most=1)
        _check_filterable(signals)
        self.sfreq_ = self._sampling_rate(signals)
        is_count = self.bands is None or np.isscalar(self.bands)
        self.bands_ = self._laid_bands(signals) if is_count else self._given_bands()
        self._check_widths(signals)
        for chosen in (evenly_spaced(len(signals), 8), None):
            logs, counts = np.zeros((2, len(self.bands_), signals.n_channels))
            for _, band, covariances, flat, _ in self._unshrunk(signals, chosen):
                logs[band] += np.log(np.where(flat, 1, diagonals(covariances).real)).sum(axis=0)
                counts[band] += (~flat).sum(axis=0)
            if counts.all():
                break
        self.typical_variances_ = estimators.geometric_means(logs, counts)
        self.flat_channels_ = ~counts.any(axis=0)
        usual = UsualLength.of(signals, y, n_pieces=1) if self.shrinkage is None else None
        self._usual_length = usual
        if usual is None or not usual.is_exceeded_in(signals):
            return None
        return usual.fit_transform(signals, self._of_whole_trials(signals), self._of_whole_trials)

    def _sampling_rate(self, signals: Signals) -> float | None:
        given = None if self.sfreq is None else check_real(self.sfreq, "sfreq", above=0)
        _check_rate(signals, given)
        return signals.recordings[0].sfreq if signals.recordings else given

    def _laid_bands(self, signals: Signals) -> Array:
        shortest = int(signals.lengths.min())
        count = int(np.clip(shortest // 16, 1, _DEFAULT_BANDS))
        if self.bands is not None:
            name = f"bands, if it is a number and a trial has only {shortest} time samples,"
            count = check_count(self.bands, name, most=shortest // 2)
        spectrum = mean_spectrum(signals)
        signals.check_not_flat(np.zeros(1, int), spectrum[None] == 0)
        return lay_bands(spectrum, count, min(2 / shortest, 0.5)) * (self.sfreq_ or 1)

    def _given_bands(self) -> Array:
        listed = list(self.bands.values()) if isinstance(self.bands, Mapping) else self.bands
        edges = np.array(listed, dtype=object)
        if edges.shape[1:] != (2,) or not edges.size or not all(map(np.isscalar, edges.flat)):
            raise ValueError(
                f"bands must be a number or pairs of edges, such as [(8, 13)], not {self.bands!r}."
            )
        if self.sfreq_ is None:
            raise ValueError("Bands in Hz need the sampling rate. Pass sfreq=, or MNE Epochs.")
        for low, high in edges:
            if not 0 <= low < high:
                raise ValueError(f"The band {low:g}-{high:g} Hz needs 0 <= low < high.")
            if high > self.sfreq_ / 2:
                raise ValueError(
                    f"The band {low:g}-{high:g} Hz reaches above the Nyquist frequency, "
                    f"{self.sfreq_ / 2:g} Hz. Lower it, or check sfreq."
                )
        return edges.astype(float)

    def _check_widths(self, signals: Signals) -> None:
        shortest, (low, high) = (
            signals.lengths.argmin(),
            self.bands_[np.ptp(self.bands_, axis=1).argmin()],
        )
        n_times, unit = signals.lengths[shortest], "Hz" if self.sfreq_ else "cycles per sample"
        if high - low < (resolution := (self.sfreq_ or 1) / n_times) * (1 - 1e-9):
            raise ValueError(
                f"The band {low:.4g}-{high:.4g} {unit} is too narrow for "
                f"{signals.name_sample(int(shortest))}, whose {n_times} time samples resolve only "
                f"{resolution:.3g} {unit}. Use wider bands, or longer trials."
            )

    def _unshrunk(
        self, signals: Signals, chosen: Array | None = None
    ) -> Iterator[tuple[Array, int, Array, Array, float]]:
        """Yield indices, a band, its covariances, their flat channels, and its sample size."""
        keeps_phase, edges = self.output != "covariance", self.bands_ / (self.sfreq_ or 1)
        for indices, stack in signals.batches(chosen):
            with np.errstate(all="ignore"):
                found = coefficients(stack, keeps_phase)
                power = np.vecdot(found, found).real / stack.shape[2]
            signals.check_variances(indices, stack, power)
            flat = estimators.is_flat(power, stack[:, :, 0])
            signals.check_not_flat(indices, flat)
            if self._tapers_hum and not keeps_phase:
                taper_hum(found)
            for band, (low, high) in enumerate(edges.tolist()):
                part, factors, n_independent = passband(low, high, stack.shape[2], keeps_phase)
                if (usual := self._usual_length) is not None:
                    n_independent = usual.sample_size(stack.shape[2], n_independent, stack.shape[1])
                covariances = estimators.second_moments(found[:, :, part] * factors)
                is_empty = diagonals(covariances).real <= EPSILON**2 * power
                yield indices, band, covariances, flat | is_empty, n_independent

    def _transform(self, signals: Signals) -> Array:
        _check_filterable(signals)
        _check_rate(signals, self.sfreq_)
        self._check_widths(signals)
        covariances, usual = self._of_whole_trials(signals), self._usual_length
        if usual is not None and usual.is_exceeded_in(signals):
            covariances = usual.transform(signals, covariances, self._of_whole_trials)
        return self._finished(covariances)

    def _finished(self, covariances: Array) -> Array:
        if self.output != "coherence":
            return covariances
        n = covariances.shape[-1]
        return _coherence(covariances.reshape(-1, n, n)).reshape(covariances.shape)

    def _of_whole_trials(self, signals: Signals) -> Array:
        n, dtype = signals.n_channels, np.dtype(float if self.output == "covariance" else complex)
        shape = len(signals), len(self.bands_), n, n
        check_memory(
            dtype.itemsize * math.prod(shape),
            f"{shape[0]:,} x {shape[1]} covariances of {n:,} channels",
            "Use fewer bands, or check rowvar.",
        )
        # Chosen for the whole job, which no batch would repay.
        backends.for_moments(n, len(signals), int(signals.lengths[0]))
        out, revived = np.empty(shape, dtype), np.zeros(n, bool)
        for indices, band, covariances, flat, n_independent in self._unshrunk(signals):
            revived |= self.flat_channels_ & ~flat.all(axis=0)
            if (flat := flat | self.flat_channels_).any():
                estimators.fill_in(covariances, flat, self.typical_variances_[band])
            estimators.shrink(
                covariances, self._intensity(covariances, n_independent, flat), "diagonal"
            )
            out[indices, band] = covariances
        signals.warn_if_revived(revived)
        return out

    def _intensity(self, covariances: Array, n_independent: float, flat: Array) -> Array:
        if self.shrinkage is not None:
            return np.full(len(covariances), self.shrinkage)
        return estimators.correlation_intensity(
            covariances, max(n_independent, 2), "diagonal", flat.sum(axis=1)
        )


def _check_filterable(signals: Signals) -> None:
    if signals.dtype.kind == "c":
        raise ValueError("X is complex, but bands are taken from real signals. Pass its real part.")
    signals.check_long_enough(4, "any band")


def _check_rate(signals: Signals, sfreq: float | None) -> None:
    for recording in signals.recordings:
        if sfreq is not None and abs(sfreq / recording.sfreq - 1) > 0.01:
            raise ValueError(
                f"sfreq={sfreq:g}, but the epochs are sampled at {recording.sfreq:g} Hz. Correct "
                "sfreq, or resample them."
            )


def _coherence(cross_spectra: Array) -> Array:
    scales = diagonals(cross_spectra).real ** -0.5
    return estimators.squared(cross_spectra * (scales[:, :, None] * scales[:, None, :]))
