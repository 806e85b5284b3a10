"""The table of default views, in the order of ``cv_results_``."""

from collections.abc import Callable

from . import covariances, waveform
from .default import DefaultView, Shape

# Each row gives the views of its kind that suit the signals, by name.
VIEWS: list[Callable[[Shape], dict[str, DefaultView]]] = [
    covariances.plain,
    covariances.time_course,
    covariances.windows,
    covariances.bands,
    covariances.delays,
    covariances.envelopes,
    waveform.waveform,
]
