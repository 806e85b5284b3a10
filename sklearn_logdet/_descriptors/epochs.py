"""Reading MNE Epochs, and remembering how they were recorded."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from .._utils.types import Array


class Recording(NamedTuple):
    """What an array of epochs cannot tell. Frequencies are in Hz."""

    sfreq: float
    tmin: float
    highpass: float
    lowpass: float

    def check_matches(self, other: "Recording", aspects: Collection[str], when: str) -> None:
        """Refuse to differ from `other` in any of the aspects "rate", "onset" and "band"."""
        if "rate" in aspects and abs(self.sfreq / other.sfreq - 1) > 0.01:
            raise ValueError(
                f"The epochs are sampled at {self.sfreq:g} Hz, but at {other.sfreq:g} Hz {when}. "
                f"Call epochs.resample({other.sfreq:g})."
            )
        if "onset" in aspects and abs(self.tmin - other.tmin) > 1.01 / self.sfreq:
            raise ValueError(
                f"The epochs start at tmin={self.tmin:g} s, but at tmin={other.tmin:g} s {when}. "
                "Cut the same window round each event."
            )
        if "band" in aspects and not self._has_band_of(other):
            raise ValueError(
                f"The epochs are filtered to {self.highpass:g}-{self.lowpass:g} Hz, but to "
                f"{other.highpass:g}-{other.lowpass:g} Hz {when}. Filter them alike or, if you "
                "mean to compare bands, pass epochs.get_data()."
            )

    def _has_band_of(self, other: "Recording") -> bool:
        # Amplifiers differ below 2 Hz and above 60 Hz, and no filter at all reads as Nyquist.
        low, high = sorted(max(one.highpass, 2) for one in (self, other))
        ceiling = min(60, 0.4 * self.sfreq, 0.4 * other.sfreq)
        narrow, wide = sorted(min(one.lowpass, ceiling) for one in (self, other))
        return high <= 1.3 * low and wide <= 1.3 * narrow


class Recorded(np.ndarray):
    """Signals that a step has made of Epochs. They tell the next step about the recording."""

    recording: Recording | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


def with_recording(signals: Any, recording: Recording | None) -> Any:
    """Return a stack of signals that remembers its recording, if there is one."""
    if recording is None or not isinstance(signals, np.ndarray):
        return signals
    recorded = signals.view(Recorded)
    recorded.recording = recording
    return recorded


def is_epochs(X: Any) -> bool:
    """Return whether X comes from MNE, without importing it."""
    return hasattr(X, "get_data") and hasattr(X, "ch_names")


def good_channels(recording: Any) -> list[int]:
    """Return the positions of the data channels of Epochs or a Raw that are not marked bad."""
    import mne

    by_type = mne.channel_indices_by_type(recording.info, picks="data")
    picks = sorted(k for kind, found in by_type.items() if kind != "ref_meg" for k in found)
    picks = [k for k in picks if recording.ch_names[k] not in recording.info["bads"]]
    if not picks:
        raise ValueError("X has no good data channel. Pass its get_data() to use all.")
    return picks


def read_epochs(epochs: Any) -> tuple[Array, tuple[str, ...], Recording]:
    """Return the good data channels, their names and the recording."""
    import mne

    if not isinstance(epochs, mne.BaseEpochs):
        raise ValueError(
            f"X is an MNE {type(epochs).__name__}. Pass mne.Epochs, or [X.get_data()] for one "
            "sample."
        )
    info = epochs.info
    picks = good_channels(epochs)
    data = epochs.get_data(picks=picks, verbose=False) if len(epochs.events) else np.empty(0)
    if not len(data):
        raise ValueError(
            "The Epochs are empty: all were dropped, or none was selected. epochs.drop_log says "
            "why; check the event ids and the limits in reject=."
        )
    recording = Recording(
        *map(float, (info["sfreq"], epochs.tmin, info["highpass"], info["lowpass"]))
    )
    return data, tuple(epochs.ch_names[k] for k in picks), recording
