"""Covariance descriptors of evoked responses."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._validation import as_classes, check_count
from .covariance import CovarianceDescriptor
from .signals import Array, Signals, SignalTransformer
from .subspace import pooled_covariance, principal_filters

_WHY_ONE_LENGTH = "evoked responses are compared time sample by time sample"


class _UnderPrototypes(Signals):
    """Filtered trials stacked under the prototypes, a batch at a time."""

    def __init__(self, trials: Signals, prototypes: Array, filters: Array | None) -> None:
        super().__init__(trials.samples, None, trials.ids)
        self.trials, self.prototypes, self.filters = trials, prototypes, filters
        self.n_channels = len(prototypes) + (trials.n_channels if filters is None else len(filters))
        self.dtype = np.result_type(self.dtype, prototypes)

    def batches(self, chosen: Array | None = None) -> Iterator[tuple[Array, Array]]:
        for indices, stack in self.trials.finite_batches(chosen):
            self.check_not_flat(indices, (stack == stack[:, :, :1]).all(axis=2))
            prototypes = np.broadcast_to(self.prototypes, (len(stack), *self.prototypes.shape))
            yield (
                indices,
                np.hstack([prototypes, stack if self.filters is None else self.filters @ stack]),
            )


class ERPCovariance(SignalTransformer):
    """Describe each trial by its covariance with the classes' mean responses.

    A plain covariance ignores the time course, which is all that an evoked response has. Here
    each trial is stacked under the class prototypes first, after xDAWN filters have reduced both.

    Parameters
    ----------
    classes : sequence, default=None
        The classes that get a prototype, such as ``["target"]``. None takes all.
    n_filters : int or None, default=4
        xDAWN filters for each class. None, or as many as there are channels, reduces nothing.
    estimator : str or object, default="shrunk"
        See `CovarianceDescriptor`. xDAWN's outputs are nearly white, so an adaptive rule such as
        "oas" can shrink away the weak correlations that carry the response.
    rowvar : bool, default=True
        See `CovarianceDescriptor`.

    Attributes
    ----------
    classes_ : ndarray
        The classes that have a prototype.
    prototypes_ : ndarray of shape (n_rows, n_times)
        The filtered mean responses, class after class.
    filters_ : ndarray of shape (n_outputs, n_channels) or None
        What each trial is multiplied by, if that reduces it.
    """

    def __init__(
        self,
        classes: Sequence[Any] | None = None,
        *,
        n_filters: int | None = 4,
        estimator: Any = "shrunk",
        rowvar: bool = True,
    ) -> None:
        self.classes = classes
        self.n_filters = n_filters
        self.estimator = estimator
        self.rowvar = rowvar

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit(self, signals: Signals, y: Any) -> None:
        labels = as_classes(y, len(signals))
        signals.check_one_length(_WHY_ONE_LENGTH)
        self.classes_ = np.unique(labels) if self.classes is None else np.atleast_1d(self.classes)
        if absent := [c for c in self.classes_.tolist() if c not in set(labels.tolist())]:
            raise ValueError(
                f"The classes {absent} are not in y, which has {np.unique(labels).tolist()}."
            )
        responses: list[Any] = []
        for members in (np.flatnonzero(labels == label) for label in self.classes_):
            batches = signals.finite_batches(members)
            responses.append(sum(stack.sum(axis=0) for _, stack in batches) / len(members))
        self.filters_ = None
        if self.n_filters is not None:
            n_filters = check_count(self.n_filters, "n_filters")
            principal, variances = principal_filters(pooled_covariance(signals))
            if n_filters < len(principal):
                whitener = principal / np.sqrt(variances)[:, None]
                filters = [_xdawn(whitener, response)[:n_filters] for response in responses]
                responses = [
                    own @ response for own, response in zip(filters, responses, strict=True)
                ]
                self.filters_ = (
                    np.vstack(filters) if n_filters * len(filters) < len(principal) else None
                )
        self.prototypes_ = np.vstack(responses)
        self.descriptor_ = CovarianceDescriptor(self.estimator)
        self.descriptor_._fit(self._with_prototypes(signals), None)

    def _with_prototypes(self, signals: Signals) -> Signals:
        signals.check_one_length(_WHY_ONE_LENGTH)
        if signals.lengths[0] != self.prototypes_.shape[1]:
            raise ValueError(
                f"The trials have {signals.lengths[0]} time samples, but had "
                f"{self.prototypes_.shape[1]} at fit. Cut the same window round each event."
            )
        return _UnderPrototypes(signals, self.prototypes_, self.filters_)

    def _transform(self, signals: Signals) -> Array:
        return self.descriptor_._transform(self._with_prototypes(signals))


def _xdawn(whitener: Array, response: Array) -> Array:
    """Return filters in falling order of the response's share of their output power."""
    whitened = whitener @ (response - response.mean(axis=1, keepdims=True))
    return np.linalg.eigh(whitened @ whitened.conj().T)[1][:, ::-1].conj().T @ whitener
