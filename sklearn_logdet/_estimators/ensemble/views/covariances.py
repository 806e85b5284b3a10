"""The default views whose descriptors are covariances."""

import numpy as np
from sklearn.pipeline import make_pipeline

from ...._descriptors.course import TimeCourseCovariance, WindowedCovariance
from ...._descriptors.covariance import CovarianceDescriptor
from ...._descriptors.envelopes import Envelopes
from ...._descriptors.filter_bank import FilterBankCovariance
from ...._descriptors.structure import TimeDelay
from .. import settings
from .default import DefaultView, Shape

_ROWS_OF_A_WIDTH = 4  # Peaks, troughs, rises and falls.


def plain(shape: Shape) -> dict[str, DefaultView]:
    """See the power of sources."""
    return {"covariance": DefaultView(CovarianceDescriptor(), shape.any_length)}


def time_course(shape: Shape) -> dict[str, DefaultView]:
    """See also levels and slow evoked responses."""
    view = DefaultView(TimeCourseCovariance(), shape.same_times)
    view.pattern_rank = 0  # The waveform shows the same sources, and more sharply.
    return {"time course": view}


def windows(shape: Shape) -> dict[str, DefaultView]:
    """See when the power changes."""
    count = settings.N_WINDOWS
    if shape.n_times < count * settings.TIMES_FOR_A_WINDOW:
        return {}
    return {f"{count} windows": DefaultView(WindowedCovariance(count), shape.same_times)}


def bands(shape: Shape) -> dict[str, DefaultView]:
    """See rhythms and flicker."""
    most = shape.n_times // settings.TIMES_FOR_A_BAND
    counts = [min(settings.FEW_BANDS, most)]
    for count, (most_channels, times_for_a_channel) in settings.MANY_BANDS.items():
        is_long = shape.n_times >= times_for_a_channel * shape.n_channels
        if shape.n_channels <= most_channels or is_long:
            counts.append(count)
    banks = (
        FilterBankCovariance(count, sfreq=shape.sfreq) for count in counts if 2 <= count <= most
    )
    views = {f"{bank.bands} bands": DefaultView(bank, shape.any_length) for bank in banks}
    return views if shape.is_real else {}


def delays(shape: Shape) -> dict[str, DefaultView]:
    """See the spectrum, and lags between channels."""
    count = min(settings.MOST_DELAYS, settings.ROWS_OF_DELAYS // shape.n_channels - 1)
    if count < 1 or shape.n_times < settings.TIMES_FOR_A_BAND:
        return {}
    longest = settings.LONGEST_LAG * shape.n_times
    if count > 2:
        lags = np.geomspace(1, int(longest), count)
    else:  # Too few to span the range, so take one from below its middle.
        lags = np.sqrt([settings.LONGEST_LAG * longest]).clip(1)
    delayed = TimeDelay(sorted(set(map(round, lags))))
    descriptor = make_pipeline(delayed, CovarianceDescriptor(rowvar=True))
    return {"delays": DefaultView(descriptor, shape.any_length)}


def envelopes(shape: Shape) -> dict[str, DefaultView]:
    """See local shapes."""
    count = (settings.ROWS_OF_ENVELOPES // shape.n_channels - 1) // _ROWS_OF_A_WIDTH
    if count < 1 or shape.n_times < settings.TIMES_FOR_A_BAND or not shape.is_real:
        return {}
    narrowest = settings.NARROWEST_ENVELOPE
    widest = max(settings.LONGEST_LAG * shape.n_times, narrowest)
    widths = np.geomspace(narrowest, widest, min(count, settings.MOST_WIDTHS))
    rectified = Envelopes(sorted({round(width) | 1 for width in widths}))
    descriptor = make_pipeline(rectified, CovarianceDescriptor(mean="embed", rowvar=True))
    return {"envelopes": DefaultView(descriptor, shape.any_length)}
