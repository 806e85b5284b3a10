"""Covariances that see how a trial unfolds in time, without any labels."""

import math
from typing import Any

import numpy as np
from scipy import fft

from .._linalg.lapack import adjoint
from .._utils.base import ChannelNamesMixin
from .._utils.types import Array
from .._utils.validation import check_count
from .covariance import CovarianceDescriptor
from .shrinkage import second_moments
from .signals import Signals
from .transformer import SignalTransformer

_DEFAULT_COSINES = 32


def cosine_coefficients(signals: Signals, count: int) -> Array:
    """Return each channel's mean product with the `count` slowest cosines of unit power.

    The cosines span the trial, whatever its length. Those that it is too short for get 0.
    """
    out = np.zeros((len(signals), signals.n_channels, count), signals.dtype)
    for indices, stack in signals.finite_batches():
        n_times = stack.shape[2]
        out[indices, :, :n_times] = fft.dct(stack, norm="ortho")[:, :, :count] / np.sqrt(n_times)
    return out


class TimeCourseCovariance(ChannelNamesMixin, SignalTransformer):
    """Describe each trial by its covariance together with its slow time course.

    With M the trial's products with some slow cosines and C its covariance, the descriptor is
    ``[[C + M M^T, M], [M^T, I]]``. One cosine gives ``mean="embed"``. It serves evoked responses
    like `ERPCovariance`, but needs no labels, and takes trials of unequal length.

    Parameters
    ----------
    n_components : int, default=None
        Number of cosines; they reach up to half as many cycles in a trial. None is 32, or half
        the usual number of time samples if that is less.
    rowvar : bool, default=None
        See `CovarianceDescriptor`.

    Attributes
    ----------
    n_components_ : int
        Number of cosines. The matrices have that many rows more than there are channels.

    Examples
    --------
    >>> from sklearn_logdet import TimeCourseCovariance
    >>> from sklearn_logdet.datasets import make_epochs
    >>> epochs, y = make_epochs(20, n_channels=4, random_state=0)
    >>> TimeCourseCovariance(6).fit_transform(epochs).shape
    (20, 10, 10)
    """

    _depends_on = ("band", "onset")

    def __init__(self, n_components: int | None = None, *, rowvar: bool | None = None) -> None:
        self.n_components = n_components
        self.rowvar = rowvar

    def _fit(self, signals: Signals, y: Any) -> None:
        self.n_components_ = int(np.clip(np.median(signals.lengths) // 2, 1, _DEFAULT_COSINES))
        if self.n_components is not None:
            self.n_components_ = check_count(self.n_components, "n_components")
        self.descriptor_ = CovarianceDescriptor(mean="embed").fit(signals, y)

    def _names_out(self, channels: list[str]) -> list[str]:
        return channels + [f"cosine{k}" for k in range(self.n_components_)]

    def _transform(self, signals: Signals) -> Array:
        n, (means, covariances) = signals.n_channels, self.descriptor_.estimate(signals)
        courses = cosine_coefficients(signals, self.n_components_)
        courses[:, :, 0] = self.descriptor_.levels(signals, means, covariances)
        identity = np.broadcast_to(
            np.eye(self.n_components_), (len(signals), *[self.n_components_] * 2)
        )
        extended = np.hstack([courses, identity])
        out = extended @ adjoint(extended)
        out[:, :n, :n] += covariances
        return out


class WindowedCovariance(ChannelNamesMixin, SignalTransformer):
    """Estimate one covariance matrix for each of some successive windows of each trial.

    The output has the shape (n_samples, n_windows, n_channels, n_channels), which every estimator
    reads as blocks. Each is taken about the mean of the whole trial, and is shrunk towards the
    trial's covariance, so a window may be flat or short.

    Parameters
    ----------
    n_windows : int, default=3
        Number of equal parts.
    rowvar : bool, default=None
        See `CovarianceDescriptor`.

    Examples
    --------
    >>> from sklearn_logdet import WindowedCovariance
    >>> from sklearn_logdet.datasets import make_epochs
    >>> epochs, y = make_epochs(20, n_channels=4, random_state=0)
    >>> WindowedCovariance().fit_transform(epochs).shape
    (20, 3, 4, 4)
    """

    _depends_on = ("band", "onset")
    _n_times = math.inf

    def __init__(self, n_windows: int = 3, *, rowvar: bool | None = None) -> None:
        self.n_windows = n_windows
        self.rowvar = rowvar

    def _unpadded(self, signals: Signals, y: Any, reset: bool) -> Signals:
        # Zeros within the training length are a window in which nothing happens.
        return signals.unpadded(not reset and signals.longest > self._n_times)

    def _fit(self, signals: Signals, y: Any) -> None:
        check_count(self.n_windows, "n_windows")
        self._n_times = signals.longest
        self.descriptor_ = CovarianceDescriptor().fit(signals, y)

    def _transform(self, signals: Signals) -> Array:
        signals.check_long_enough(self.n_windows, f"{self.n_windows} windows", "use fewer windows")
        n, (means, whole) = signals.n_channels, self.descriptor_.estimate(signals)
        out = np.empty((len(signals), self.n_windows, n, n), signals.dtype)
        for indices, stack in signals.batches():
            centred = (stack - means[indices, :, None]) * ~self.descriptor_.flat_channels_[:, None]
            for k, window in enumerate(np.array_split(centred, self.n_windows, axis=2)):
                share = max(0.5 * n / (n + window.shape[2]), 0.02)
                out[indices, k] = (1 - share) * second_moments(window) + share * whole[indices]
        return out
