"""A classifier that takes its domains as MOABB passes them."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metaestimators import available_if

from .._descriptors.filter_bank import FilterBankCovariance
from .._samples.domains import WithDomains
from .._utils.base import StackEstimator, atomic, steps_of
from .._utils.types import Array
from .._utils.validation import as_classes, as_labels
from .ensemble.on_descriptors import LogDetClassifierCV
from .ensemble.on_signals import AutoLogDetClassifier
from .transfer.alignment import memberships
from .transfer.recenter import Recenter

_TARGET = -1  # The source domains count from 0.


def _inner_has(method: str) -> Any:
    return lambda self: self.estimator is None or hasattr(self.estimator, method)


class TransferClassifier(ClassifierMixin, MetaEstimatorMixin, StackEstimator):
    """Learn from some subjects, and predict for one more, on plain arrays or Epochs.

    It puts the domains into `WithDomains` for you. Its `fit` asks for the arguments that MOABB's
    evaluations route, so it serves in all of them. What you pass to `predict` is taken to be the
    target subject. If `fit` saw none of the target's trials, each call is aligned by itself.
    The bands of a filter-bank paradigm are added up for Auto and for `FilterBankCovariance`.

    Parameters
    ----------
    estimator : estimator, default=None
        `AutoLogDetClassifier`, which None stands for, or a pipeline with `Recenter`.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    """

    __metadata_request__fit = dict.fromkeys(
        ("subjects", "X_target_unlabeled", "X_target_labeled", "y_target_labeled"), True
    )

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        subjects: ArrayLike | None = None,
        X_target_unlabeled: Any = None,
        X_target_labeled: Any = None,
        y_target_labeled: ArrayLike | None = None,
    ) -> Self:
        """Fit on the trials X of some `subjects`, and on any trials of the target."""
        if isinstance(X, WithDomains):
            raise ValueError("Pass X without its domains, and the domains as subjects=.")
        if (X_target_labeled is None) != (y_target_labeled is None):
            raise ValueError("Pass X_target_labeled and y_target_labeled together.")
        X = self._for_estimator(self._prepare(X, reset=True))
        labels, domains = as_classes(y, len(X)), np.zeros(len(X), int)
        if subjects is not None:
            for code, rows in enumerate(
                memberships(as_labels(subjects, "subjects", len(X)), len(X)).values()
            ):
                domains[rows] = code
        model = AutoLogDetClassifier() if self.estimator is None else clone(self.estimator)
        if X_target_labeled is not None:
            labels = np.append(labels, as_classes(y_target_labeled, len(X_target_labeled)))
            domains = np.append(domains, np.full(len(X_target_labeled), _TARGET))
            X = _joined(X, self._for_estimator(X_target_labeled))
            if isinstance(model, AutoLogDetClassifier):
                model.set_params(target_domain=_TARGET)
        if not (hasattr(model, "adapt") or _recentring_step(model) is not None):
            raise ValueError(
                f"{model!r} aligns nothing. Pass AutoLogDetClassifier, or a pipeline with Recenter."
            )
        self.estimator_ = model.fit(WithDomains(X, domains), labels)
        self.classes_ = model.classes_
        if X_target_unlabeled is not None:
            self._adapt(_of_target(self._for_estimator(X_target_unlabeled)))
        return self

    def _adapt(self, X: WithDomains) -> None:
        if (step := _recentring_step(self.estimator_)) is None:
            self.estimator_.adapt(X)
        else:
            self.estimator_[step].partial_fit(self.estimator_[:step].transform(X) if step else X)

    def _call(self, method: str, X: Any) -> Array:
        self._check_fitted()
        X = self._for_estimator(self._prepare(X, reset=False))
        return getattr(self.estimator_, method)(_of_target(X))

    def _for_estimator(self, X: Any) -> Any:
        """Add up the bands of MOABB's filter banks, for an estimator that finds its own."""
        first = steps_of(self.estimator)[0]
        is_auto = isinstance(first, AutoLogDetClassifier) and first.views is None
        finds_bands = first is None or is_auto or isinstance(first, FilterBankCovariance)
        return X.sum(axis=-1) if finds_bands and getattr(X, "ndim", 0) == 4 else X

    def predict(self, X: Any) -> Array:
        """Return the class of each of the target's trials."""
        return self._call("predict", X)

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (n_samples, n_classes)."""
        return self._call("predict_proba", X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Return the estimator's scores."""
        return self._call("decision_function", X)


def _recentring_step(model: Any) -> int | None:
    steps = list(model) if isinstance(model, Pipeline) else []
    return next((k for k, step in enumerate(steps) if isinstance(step, Recenter)), None)


def _of_target(X: Any) -> WithDomains:
    return WithDomains(X, np.full(len(X), _TARGET))


def _joined(X: Any, more: Any) -> Any:
    if isinstance(X, np.ndarray) and np.shape(more)[1:] == X.shape[1:]:
        return np.concatenate([X, more])
    return [part[k] for part in (X, more) for k in range(len(part))]


def moabb_pipelines() -> dict[str, Pipeline]:
    """Return classifiers by name, as the ``process`` method of MOABB's evaluations takes them.

    "AutoLogDet" finds its own descriptors, for any paradigm. "LogDet bands" is a faster one for
    imagery and SSVEP. Both align the subjects and sessions.
    """
    bands = make_pipeline(FilterBankCovariance(), Recenter(), LogDetClassifierCV())
    return {
        "AutoLogDet": make_pipeline(TransferClassifier()),
        "LogDet bands": make_pipeline(TransferClassifier(bands)),
    }
