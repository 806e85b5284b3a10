"""Signals without their units and offsets, so that those can change no prediction."""

import hashlib
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._descriptors.signals import Signals
from ..._descriptors.survey import OFF_AMPLITUDE, Survey
from ..._utils.types import Array
from . import settings


class Standard(NamedTuple):
    """Each channel's typical level and deviation, and how far from that level a trial may lie."""

    offsets: Array
    scales: Array
    reaches: Array | float

    @classmethod
    def of(cls, survey: Survey, rows: Array) -> "Standard":
        """Return that of some trials.

        A channel that never changes gets an infinite scale, so that it stays out if it comes alive.
        """
        medians, variances = survey.typical_levels(rows), survey.typical_variances(rows)
        levels = survey.means[rows] - medians
        variances = variances + np.var(levels, axis=0) * ~survey.variances.any(axis=0)
        scales = np.sqrt(np.where(variances > 0, variances, np.inf))
        is_near = np.abs(levels) <= settings.FARTHEST_LEVEL * scales
        shifts = np.sum(levels, axis=0, where=is_near) / np.maximum(is_near.sum(axis=0), 1)
        farthest = np.max(np.abs(levels - shifts), axis=0, where=is_near, initial=0)
        return cls(medians + shifts, scales, settings.REACH_OF_LEVELS * farthest)

    def log_scales(self, survey: Survey) -> Array:
        """Return the logarithm of each trial's typical variance, in the units of `scales`."""
        return np.ma.log(survey.variances / self.scales**2).mean(axis=1).filled(0)

    def far_levels(self, survey: Survey) -> Array:
        """Mark the channels of each trial whose level says nothing that training could explain."""
        return np.abs(survey.means - self.offsets) > self.reaches

    def warn_if_levels_are_lost(self, survey: Survey, signals: Signals) -> None:
        """Warn if most trials lose the level of a channel in which levels differed in training."""
        could_tell = self.reaches > settings.REACH_OF_LEVELS * self.scales
        if (
            could_tell.any()
            and (lost := could_tell & (self.far_levels(survey).mean(axis=0) > 0.5)).any()
        ):
            warnings.warn(
                "The queries lie far from all training data in the level of "
                f"{signals.name_channel(int(lost.argmax()))}, so that level is left out. Check the "
                "offsets, or align the recordings with WithDomains.",
                stacklevel=2,
            )


def first_copies(survey: Survey, signals: Signals) -> Array:
    """Return, for each trial, the index of the first one that equals it."""
    firsts, seen = np.arange(len(signals)), {}  # type: ignore[var-annotated]
    _, owners, counts = np.unique(
        survey.variances.sum(axis=1), return_inverse=True, return_counts=True
    )
    for index in np.flatnonzero(counts[owners] > 1):
        digest = hashlib.sha256(signals.samples[index].tobytes()).digest()
        firsts[index] = seen.setdefault(digest, index)
    return firsts


class Standardized(Signals):
    """Signals less an offset and over a scale for each channel, a batch at a time.

    A trial in which all is flat gets faint noise, so that it has a covariance, and a small one.
    """

    def __init__(self, signals: Signals, survey: Survey, standard: Standard) -> None:
        vars(self).update(vars(signals), dtype=np.result_type(signals.dtype, standard.offsets))
        self.offsets = np.where(standard.far_levels(survey), survey.means, standard.offsets)
        self.factors, self.is_off = 1 / standard.scales[:, None], survey.is_off

    def batches(self, chosen: Array | None = None) -> Iterator[tuple[Array, Array]]:
        for indices, stack in super().batches(chosen):
            rows = indices if self.positions is None else self.positions[indices]
            shifted = stack - self.offsets[rows, :, None]
            shifted *= self.factors
            if (is_off := self.is_off[rows]).any():
                noise = np.random.default_rng(0).standard_normal(stack.shape[:0:-1]).T
                amplitudes = np.maximum(
                    np.abs(shifted[is_off]) / settings.FARTHEST_LEVEL, OFF_AMPLITUDE
                )
                shifted[is_off] += amplitudes * noise * (self.factors > 0)
            yield indices, shifted
