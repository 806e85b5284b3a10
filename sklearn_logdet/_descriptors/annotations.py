"""The signals of an MNE Raw, and what its annotations say of each time sample."""

import difflib
import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from .._utils.types import Array
from .epochs import Recording, good_channels, recording_of


class Annotation(NamedTuple):
    """A range of time samples with its description."""

    start: int
    stop: int
    text: str

    @property
    def is_bad(self) -> bool:
        """Whether MNE would reject it."""
        return self.text.lower().startswith(("bad", "edge"))

    @property
    def is_marker(self) -> bool:
        """Whether it marks an instant. Some formats give those one time sample."""
        return self.stop - self.start <= 1


def read_raw(raw: Any) -> tuple[Array, Recording]:
    """Return the good data channels with the projectors applied, as Epochs would have them."""
    if not hasattr(raw, "first_time"):
        raise ValueError("X is cut into epochs already. Pass an MNE Raw.")
    if not all(projector["active"] for projector in raw.info["projs"]):
        raw = raw.copy().load_data(verbose=False).apply_proj(verbose=False)
    picks = good_channels(raw)
    signals = raw.get_data(picks=picks)
    return signals, recording_of(raw.info, picks, None, signals)


def annotations_of(raw: Any) -> list[Annotation]:
    """Return the annotations in time samples, by their start."""
    notes = raw.annotations
    onsets = notes.onset - raw.first_time
    edges = np.round(np.array([onsets, onsets + notes.duration]) * raw.info["sfreq"])
    starts, stops = edges.clip(0).astype(int).tolist()
    return sorted(map(Annotation, starts, stops, map(str, notes.description)))


def bad_times(annotations: list[Annotation], n_times: int) -> tuple[Array, Array]:
    """Mark the bad time samples, and number the stretches between the starts of bad annotations.

    The joint of two recordings is such an annotation, without any duration.
    """
    is_bad, starts_anew = np.zeros((2, n_times), bool)
    for note in annotations:
        if note.is_bad:
            is_bad[note.start : note.stop] = starts_anew[note.start : note.start + 1] = True
    return is_bad, starts_anew.cumsum()


def annotated_labels(
    annotations: list[Annotation], descriptions: Collection[str] | None, n_times: int, sfreq: float
) -> Array:
    """Return the description that holds at each time sample, or "" if there is none."""
    labels, latest = np.full(n_times, "", object), Annotation(0, 0, "")
    for note in _chosen(annotations, descriptions):
        # Rounding to time samples can make neighbours share one.
        if note.start < latest.stop - 1 and note.text != latest.text:
            raise ValueError(
                f"The annotations {latest.text!r} and {note.text!r} overlap at "
                f"{note.start / sfreq:g} s, so that time has two labels. List the descriptions "
                "that are labels in descriptions=."
            )
        labels[note.start : note.stop] = note.text
        latest = max(latest, note, key=lambda one: one.stop)
    return labels


def _chosen(
    annotations: list[Annotation], descriptions: Collection[str] | None
) -> list[Annotation]:
    present = sorted({note.text for note in annotations if not note.is_bad})
    if not present:
        raise ValueError("X has no annotations that could be labels. Set some, or leave y out.")
    wanted = present if descriptions is None else list(descriptions)
    chosen = [note for note in annotations if note.text in wanted and not note.is_bad]
    if not chosen:  # A recording need not hold all classes, but some.
        raise ValueError(f"X has none of the descriptions {wanted}, only {present}. Choose those.")
    for absent in sorted(set(wanted) - set(present)):
        for near in difflib.get_close_matches(str(absent), set(present) - set(wanted), 1, 0.7):
            warnings.warn(f"X has no annotation {absent!r}. Did you mean {near!r}?", stacklevel=4)
    lasting = [note for note in chosen if not note.is_marker]
    markers = sorted({note.text for note in chosen} - {note.text for note in lasting})
    if markers and (descriptions is not None or not lasting):
        raise ValueError(
            f"The annotations {markers} have no duration, so they label no window. Give them one "
            "in seconds, with raw.annotations.set_durations(), or cut mne.Epochs round them."
        )
    return lasting
