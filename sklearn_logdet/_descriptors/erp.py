"""Covariance descriptors of evoked responses."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Tags

from .._linalg.lapack import adjoint
from .._linalg.symmetric import polar_factor, with_positive_peaks
from .._utils.base import ChannelNamesMixin
from .._utils.crossfit import folds_of
from .._utils.types import Array
from .._utils.validation import as_classes, check_count
from .covariance import CovarianceDescriptor
from .signals import Signals
from .subspace import pooled_covariance, principal_filters
from .survey import unspoilt_rows
from .transformer import SignalTransformer

_WHY_ONE_LENGTH = "evoked responses are compared time sample by time sample"


class _Templates(NamedTuple):
    """What trials are stacked under and filtered by. The first axis runs over several fits."""

    prototypes: Array
    filters: Array | None


class _UnderPrototypes(Signals):
    """Filtered trials stacked under the prototypes, a batch at a time."""

    def __init__(self, trials: Signals, templates: _Templates, fits: Array) -> None:
        super().__init__(trials.samples, None, trials.ids)
        self.trials, self.fits = trials, fits  # Which fit serves each trial.
        self.prototypes, self.filters = templates
        n_outputs = trials.n_channels if self.filters is None else self.filters.shape[1]
        self.n_channels = self.prototypes.shape[1] + n_outputs
        self.dtype = np.result_type(self.dtype, self.prototypes)

    def batches(self, chosen: Array | None = None) -> Iterator[tuple[Array, Array]]:
        for indices, stack in self.trials.finite_batches(chosen):
            self.check_not_flat(indices, (stack == stack[:, :, :1]).all(axis=2))
            fits = self.fits[indices] if len(self.prototypes) > 1 else 0
            shape = len(stack), *self.prototypes.shape[1:]
            outputs = stack if self.filters is None else self.filters[fits] @ stack
            yield indices, np.hstack([np.broadcast_to(self.prototypes[fits], shape), outputs])


class ERPCovariance(ChannelNamesMixin, SignalTransformer):
    """Describe each trial by its covariance with the classes' mean responses.

    A plain covariance ignores the time course, which is all that an evoked response has. Here
    each trial is stacked under the class prototypes first, after xDAWN filters have reduced both.
    The few trials that have a gross artefact are no part of the prototypes or the filters.

    Parameters
    ----------
    classes : sequence, default=None
        The classes that get a prototype, such as ``["target"]``. None takes all.
    n_filters : int or None, default=4
        xDAWN filters for each class. None, or as many as there are channels, reduces nothing.
    estimator : str or object, default="shrunk"
        See `CovarianceDescriptor`. xDAWN's outputs are nearly white, so an adaptive rule such as
        "oas" can shrink away the weak correlations that carry the response.
    cv : int or None, default=5
        A trial resembles any mean that it is part of, which makes the next step overconfident. So
        `fit_transform` describes each of this many folds by the prototypes and filters of the
        others, and differs from `fit` followed by `transform`. With None, the two are equal.
    rowvar : bool, default=None
        See `CovarianceDescriptor`.

    Attributes
    ----------
    classes_ : ndarray
        The classes that have a prototype.
    prototypes_ : ndarray of shape (n_rows, n_times)
        The filtered mean responses, class after class.
    filters_ : ndarray of shape (n_outputs, n_channels) or None
        What each trial is multiplied by, if that reduces it.
    patterns_ : ndarray of shape (n_classes * n_filters, n_channels)
        How each xDAWN source appears on the channels, class after class and strongest first. A
        row suits ``mne.viz.plot_topomap``. There are no more for a class than the data's rank.
    """

    _depends_on = ("band", "rate", "onset")
    _strips_zeros = False  # They keep the times aligned.

    def __init__(
        self,
        classes: Sequence[Any] | None = None,
        *,
        n_filters: int | None = 4,
        estimator: Any = "shrunk",
        cv: int | None = 5,
        rowvar: bool | None = None,
    ) -> None:
        self.classes = classes
        self.n_filters = n_filters
        self.estimator = estimator
        self.cv = cv
        self.rowvar = rowvar

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit(self, signals: Signals, y: Any) -> None:
        self._fit_folds(signals, y, None)

    def _fit_transform(self, signals: Signals, y: Any) -> Array:
        stacked = self._fit_folds(signals, y, self.cv)
        return self.descriptor_.transform(stacked)

    def _fit_folds(self, signals: Signals, y: Any, cv: int | None) -> Signals:
        """Fit, and return the trials under the prototypes of the folds that they are not in."""
        labels = as_classes(y, len(signals))
        signals.check_one_length(_WHY_ONE_LENGTH)
        present, codes = np.unique(labels, return_inverse=True)
        self.classes_ = present if self.classes is None else np.atleast_1d(self.classes)
        if absent := [c for c in self.classes_.tolist() if c not in set(present.tolist())]:
            raise ValueError(f"The classes {absent} are not in y, which has {present.tolist()}.")
        fits, rows = np.zeros(len(codes), int), unspoilt_rows(signals, codes)
        if cv is not None:
            fits[rows] = 1 + folds_of(codes[rows], cv)
        is_used = np.isin(np.arange(len(codes)), rows)
        responses = [_mean_responses(signals, is_used & (labels == c), fits) for c in self.classes_]
        templates = self._templates(pooled_covariance(signals, rows), responses)
        prototypes, filters = templates
        self.prototypes_ = prototypes[0].copy()
        self.filters_ = None if filters is None else filters[0].copy()
        self.descriptor_ = CovarianceDescriptor(self.estimator)
        self.descriptor_.fit(self._with_prototypes(signals), None)
        return _UnderPrototypes(signals, templates, fits)

    def _templates(self, covariance: Array, responses: list[Array]) -> _Templates:
        principal, variances = principal_filters(covariance)
        count = len(principal)
        if self.n_filters is not None:
            count = min(check_count(self.n_filters, "n_filters"), count)
        whitener = principal / np.sqrt(variances)[:, None]
        reduces = count < len(principal)
        fits = slice(None if reduces else 1)  # The patterns need only the fit on all trials.
        by_class = [_xdawn(whitener, response[fits], count) for response in responses]
        filters = np.hstack(by_class)
        self.patterns_ = with_positive_peaks((filters[0] @ covariance).conj())
        if not reduces:
            return _Templates(np.hstack(responses), None)
        prototypes = np.hstack(list(map(np.matmul, by_class, responses)))
        return _Templates(prototypes, filters if filters.shape[1] < len(principal) else None)

    def _with_prototypes(self, signals: Signals) -> Signals:
        signals.check_one_length(_WHY_ONE_LENGTH)
        if signals.lengths[0] != self.prototypes_.shape[1]:
            raise ValueError(
                f"The trials have {signals.lengths[0]} time samples, but had "
                f"{self.prototypes_.shape[1]} at fit. Cut the same window round each event."
            )
        filters = None if self.filters_ is None else self.filters_[None]
        only = _Templates(self.prototypes_[None], filters)
        return _UnderPrototypes(signals, only, np.zeros(len(signals), int))

    def _names_out(self, channels: list[str]) -> list[str]:
        count = len(self.prototypes_) // len(self.classes_)
        rows = channels if count == len(channels) else [f"xdawn{k}" for k in range(count)]
        by_class = [f"{label} {row}" for label in self.classes_ for row in rows]
        return [f"mean({row})" for row in by_class] + (
            channels if self.filters_ is None else by_class
        )

    def _transform(self, signals: Signals) -> Array:
        return self.descriptor_.transform(self._with_prototypes(signals))


def _mean_responses(signals: Signals, members: Array, fits: Array) -> Array:
    """Return the mean of all `members`, and then their means without each fold."""
    shares = members & (fits != np.arange(fits.max() + 1)[:, None])
    shares[0] = members
    shares = shares / shares.sum(axis=1, keepdims=True)
    batches = signals.finite_batches(np.flatnonzero(members))
    return sum(np.tensordot(shares[:, indices], stack, 1) for indices, stack in batches)  # type: ignore[return-value]


def _xdawn(whitener: Array, responses: Array, count: int) -> Array:
    """Return the filters in whose output each response has the largest share of the power."""
    whitened = whitener @ (responses - responses.mean(axis=2, keepdims=True))
    filters = adjoint(np.linalg.eigh(whitened @ adjoint(whitened))[1][:, :, : -count - 1 : -1])
    outputs = filters @ whitened
    filters[1:] = polar_factor(outputs[0] @ adjoint(outputs[1:])) @ filters[1:]
    return filters @ whitener
