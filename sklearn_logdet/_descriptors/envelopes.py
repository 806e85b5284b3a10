"""Rectified copies of signals, whose covariance sees local shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._utils.base import ChannelNamesMixin
from .._utils.types import Array
from .._utils.validation import check_count
from .signals import Signals
from .transformer import SignalTransformer


class Envelopes(ChannelNamesMixin, SignalTransformer):
    """Stack each signal under its peaks, troughs, rises and falls at several time scales.

    A covariance is blind to all but the spectrum. That of these rectified copies, with
    ``mean="embed"``, also sees bursts, asymmetry, and which shapes occur together. It helps most
    where there are few channels.

    At each width the signal is smoothed by a moving average. The detail that this removes and the
    slope that remains are each split into a positive and a negative part, whose roots are taken.
    The output has ``n_channels * (4 * n_widths + 1)`` rows, the signal itself last.

    Parameters
    ----------
    widths : sequence of int, default=(3, 9)
        Of the moving averages, in time samples.
    rowvar : bool, default=None
        See `CovarianceDescriptor`. The output always has its channels in rows.

    Examples
    --------
    >>> from sklearn_logdet import Envelopes
    >>> peaks = Envelopes([3]).fit_transform([[[0, 0, 6, 0, 0]]])[0, 0]
    >>> peaks.round(3).tolist()
    [0.0, 0.0, 2.0, 0.0, 0.0]
    """

    _depends_on = ("band", "rate")

    def __init__(self, widths: Sequence[int] = (3, 9), *, rowvar: bool | None = None) -> None:
        self.widths = widths
        self.rowvar = rowvar

    def _fit(self, signals: Signals, y: Any) -> None:
        widths = np.atleast_1d(self.widths)
        self.widths_ = sorted({check_count(width, "each width", least=2) for width in widths})

    def _names_out(self, channels: list[str]) -> list[str]:
        kinds = "peaks", "troughs", "rises", "falls"
        parts = [f"{kind}{width}" for width in self.widths_ for kind in kinds]
        return [f"{part}({name})" for part in parts for name in channels] + channels

    def _transform(self, signals: Signals) -> Any:
        if signals.dtype.kind == "c":
            raise ValueError("X is complex, but only real signals have peaks. Pass its real part.")
        signals.check_long_enough(2, "a slope")
        for _ in signals.finite_batches():  # A moving average would spread a NaN.
            pass
        return signals.map(self._stacked)

    def _stacked(self, stack: Array) -> Array:
        start = finer = stack - stack[:, :, :1]
        parts = []
        for width in self.widths_:
            smooth = uniform_filter1d(start, width, axis=2)
            detail, slope = finer - smooth, np.gradient(smooth, axis=2)
            parts += [detail, -detail, slope, -slope]
            finer = smooth
        rectified = np.stack([*parts, stack], axis=1)
        own = rectified[:, :-1]
        own -= 1e-10 * np.ptp(stack, axis=2)[:, None, :, None]  # A root would magnify rounding.
        np.sqrt(np.maximum(own, 0, out=own), out=own)
        return rectified.reshape(len(stack), -1, stack.shape[2])
