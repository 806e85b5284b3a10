"""Reading MNE Epochs and Raw, and remembering how they were recorded."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orth

from .._samples.sourced import as_spans
from .._utils.types import Array

_SAME_DIRECTIONS = 1e-4  # In the squared sines of the angles between two sets of projectors.
# Of a channel's size. A mean of channels that is no reference has far more.
_REFERENCE_LEFT = 0.005
_OPENING_TIMES = 256  # A reference holds at every time, so an opening is enough to find it.
_COMPARED_TIMES = 8  # So many equal steps of two epochs are no accident.


class Recording(NamedTuple):
    """What an array of signals cannot tell. Frequencies are in Hz, and None is unknown."""

    sfreq: float
    tmin: float | None
    highpass: float
    lowpass: float
    names: tuple[str, ...] | None = None
    # Orthonormal rows over the named channels: what projectors and the reference took out.
    removed: tuple[tuple[float, ...], ...] | None = None
    has_own_reference: bool = False  # One that was set later, and is not the average.

    def without_channels(self) -> "Recording":
        """Return what still holds after a step has made new channels."""
        return self._replace(names=None, removed=None)

    def check_matches(self, other: "Recording", aspects: Collection[str], when: str) -> None:
        """Refuse to differ from `other` in any of "rate", "onset", "band" and "projectors"."""
        if "rate" in aspects and abs(self.sfreq / other.sfreq - 1) > 0.01:
            raise ValueError(
                f"The signals are sampled at {self.sfreq:g} Hz, but at {other.sfreq:g} Hz {when}. "
                f"Call epochs.resample({other.sfreq:g}), or raw.resample({other.sfreq:g}) before "
                "you cut windows."
            )
        if "onset" in aspects and not self._has_onset_of(other):
            raise ValueError(
                f"The epochs start at tmin={self.tmin:g} s, but at tmin={other.tmin:g} s {when}. "
                "Cut the same window round each event."
            )
        if "band" in aspects and not self._has_band_of(other):
            raise ValueError(
                f"The signals are filtered to {self.highpass:g}-{self.lowpass:g} Hz, but to "
                f"{other.highpass:g}-{other.lowpass:g} Hz {when}. Filter them alike or, if you "
                "mean to compare bands, pass epochs.get_data(), or np.array(list(windows.X))."
            )
        if "projectors" in aspects and not self._has_projectors_of(other):
            raise ValueError(
                f"The signals have other projectors, or another reference, than {when}. Here: "
                f"{_describe_reference(self)}. There: {_describe_reference(other)}. Give all "
                "recordings the same info['bads'], and then the same set_eeg_reference() and the "
                "same vectors by add_proj(); of Epochs with proj=False, call apply_proj(). If each "
                "needs its own, align them: pass WithDomains to an Auto estimator, or to a "
                "pipeline with Recenter."
            )

    def _has_onset_of(self, other: "Recording") -> bool:
        if self.tmin is None or other.tmin is None:
            return True
        return abs(self.tmin - other.tmin) <= 1.01 / self.sfreq

    def _has_band_of(self, other: "Recording") -> bool:
        # Amplifiers differ below 2 Hz and above 60 Hz, and no filter at all reads as Nyquist.
        low, high = sorted(max(one.highpass, 2) for one in (self, other))
        ceiling = min(60, 0.4 * self.sfreq, 0.4 * other.sfreq)
        narrow, wide = sorted(min(one.lowpass, ceiling) for one in (self, other))
        least, most = sorted((self.highpass, other.highpass))
        only_one_drifts = least < 0.2 and most >= 1
        return high <= 1.3 * low and wide <= 1.25 * narrow and not only_one_drifts

    def _has_projectors_of(self, other: "Recording") -> bool:
        if self.removed is None or other.removed is None:
            return True
        if self.has_own_reference != other.has_own_reference:
            return False
        if self.removed == other.removed and (self.names == other.names or not self.removed):
            return True
        # Channels that only this one has are dropped, and so is a direction that lies in them.
        own = _over_channels(self.removed, self.names or (), other.names or ())
        known = np.reshape(other.removed, (-1, own.shape[1]))
        shared = np.sum((own @ known.T) ** 2)
        return bool(np.sum(own**2) + len(known) - 2 * shared < _SAME_DIRECTIONS)


def _describe_reference(recording: Recording) -> str:
    counts = len(recording.removed or ()), len(recording.names or ())
    own = ", with a reference of its own" * recording.has_own_reference
    return f"{counts[0]} direction(s) taken out of {counts[1]} good channels{own}"


def _over_channels(rows: Any, names: Sequence[str], wanted: Sequence[str]) -> Array:
    """Return rows over some channels as rows over others, with 0 for those that they lack."""
    padded = np.pad(np.reshape(rows, (-1, len(names))), ((0, 0), (0, 1)))
    positions = {name: k for k, name in enumerate(names)}
    return padded[:, [positions.get(name, -1) for name in wanted]]


def is_epochs(X: Any) -> bool:
    """Return whether X comes from MNE, without importing it."""
    return hasattr(X, "get_data") and hasattr(X, "ch_names")


def is_time_frequency(X: Any) -> bool:
    """Return whether X is an MNE EpochsTFR."""
    return is_epochs(X) and all(hasattr(X, name) for name in ("freqs", "events", "times"))


def good_channels(recording: Any) -> list[int]:
    """Return the positions of the data channels of Epochs or a Raw that are not marked bad."""
    import mne

    by_type = mne.channel_indices_by_type(recording.info, picks="data")
    picks = sorted(k for kind, found in by_type.items() if kind != "ref_meg" for k in found)
    picks = [k for k in picks if recording.ch_names[k] not in recording.info["bads"]]
    if not picks:
        raise ValueError("X has no good data channel. Pass its get_data() to use all.")
    return picks


def recording_of(info: Any, picks: list[int], tmin: float | None, opening: Array) -> Recording:
    """Return the facts of some channels of MNE data; `opening` holds their first time samples."""
    names = tuple(info["ch_names"][k] for k in picks)
    vectors = [
        _over_channels(projector["data"]["data"], projector["data"]["col_names"], names)
        for projector in info["projs"]
        if projector["active"]
    ]
    has_own_reference = bool(info["custom_ref_applied"])
    if has_own_reference:
        is_eeg = np.array(info.get_channel_types(picks)) == "eeg"
        is_reference = is_eeg.copy()
        is_reference[is_eeg] = _reference_channels(opening[is_eeg])
        if is_reference.any():
            vectors.append(is_reference[None] / np.sqrt(is_reference.sum()))
            has_own_reference = not np.array_equal(is_reference, is_eeg)
    removed = orth(np.vstack(vectors).T, rcond=1e-2).T.tolist() if vectors else []
    sfreq, highpass, lowpass = (float(info[key]) for key in ("sfreq", "highpass", "lowpass"))
    directions = tuple(map(tuple, removed))
    return Recording(sfreq, tmin, highpass, lowpass, names, directions, has_own_reference)


def _reference_channels(signals: Array) -> Array:
    """Mark the channels whose mean is 0: all, one or a pair. MNE does not note which they were."""
    steps = np.diff(signals[:, :_OPENING_TIMES], axis=1)
    if len(steps) < 2 or not steps.size:
        return np.zeros(len(signals), bool)
    limit = _REFERENCE_LEFT * np.median(np.abs(steps))
    if np.median(np.abs(steps.mean(axis=0))) <= limit:
        return np.ones(len(signals), bool)
    products = steps @ steps.T
    of_pairs = products.diagonal() + products.diagonal()[:, None] + 2 * products
    pair = np.unravel_index(of_pairs.argmin(), of_pairs.shape)  # One channel twice, if it is flat.
    is_zero = of_pairs[pair] <= limit**2 * steps.shape[1]
    return np.isin(np.arange(len(signals)), pair) & is_zero


def read_epochs(epochs: Any) -> tuple[Array, Recording]:
    """Return the good data channels and the recording."""
    import mne

    if not isinstance(epochs, mne.BaseEpochs):
        cure = "Pass mne.Epochs, or [X.get_data()] for one sample."
        if isinstance(epochs, mne.io.BaseRaw):
            cure += " sliding_windows cuts it into windows."
        elif is_time_frequency(epochs):
            cure = "Pass the Epochs that it was made of, or give it to CovarianceDescriptor."
        elif hasattr(epochs, "freqs"):
            cure = "Pass the Epochs that it was made of."
        raise ValueError(f"X is an MNE {type(epochs).__name__}. {cure}")
    picks = good_channels(epochs)
    data = epochs.get_data(picks=picks, verbose=False) if len(epochs.events) else np.empty(0)
    if not len(data):
        raise ValueError(
            "The Epochs are empty: all were dropped, or none was selected. epochs.drop_log says "
            "why; check the event ids and the limits in reject=."
        )
    return data, recording_of(epochs.info, picks, float(epochs.tmin), data[0])


def spans_of_epochs(samples: Array | list[Array], onsets: Array) -> Array | None:
    """Return the spans of epochs if some overlap.

    Events can be made up, or count at another rate, so the signals have to confirm an overlap.
    """
    order = onsets.argsort(kind="stable")
    lengths = np.array([sample.shape[1] for sample in samples])
    gaps = np.diff(onsets[order])
    is_joined = np.zeros(len(order), bool)
    for k in np.flatnonzero(gaps + _COMPARED_TIMES < lengths[order[:-1]]):
        earlier, later = samples[order[k]][:, gaps[k] :], samples[order[k + 1]]
        own = later[:, :_COMPARED_TIMES]
        shifts = earlier[:, : own.shape[1]] - own  # Each has had its own baseline removed.
        is_joined[k + 1] = abs(shifts - shifts[:, :1]).max() < 1e-6 * abs(own - own[:, :1]).max()
    if not is_joined.any():
        return None
    sources = np.empty(len(order), int)
    sources[order] = np.cumsum(~is_joined)
    return as_spans(sources, onsets, onsets + lengths)
