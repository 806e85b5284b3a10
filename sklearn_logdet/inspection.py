"""What a fitted model relies on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from ._descriptors.epochs import good_channels, is_epochs
from ._descriptors.grouping import factorize
from ._descriptors.reading import read_blocks, read_signals
from ._descriptors.signals import Names, Signals
from ._descriptors.subspace import pooled_covariance
from ._descriptors.transformer import SignalEstimator
from ._parallel.progress import progress
from ._samples.domains import WithDomains
from ._utils.base import names_or_numbers, steps_of
from ._utils.types import Array
from ._utils.validation import as_labels, as_targets, check_count

__all__ = ["channel_importance"]

# On the correlations. Without it, the others predict all of an average-referenced channel.
_RIDGE = 0.3
# The attributes in which wrappers keep their models.
_HOLDERS = ["transformer_", "estimator_", "regressor_", "estimators_", "calibrated_classifiers_"]
_HOLDERS += ["estimator"]  # Last, since most wrappers leave it unfitted.


def _innovation_filters(signals: Signals) -> Array:
    """Return a row for each channel, which gives what a ridge regression on the others leaves."""
    covariance = pooled_covariance(signals)
    deviations = np.sqrt(covariance.diagonal().real)
    deviations[deviations == 0] = 1
    correlation = covariance / deviations / deviations[:, None]
    precision = np.linalg.inv(correlation + _RIDGE * np.eye(len(covariance)))
    return precision / precision.diagonal()[:, None] * (deviations[:, None] / deviations)


class _Trials:
    """Signals in which one channel at a time is exchanged between trials."""

    def __init__(self, signals: Signals, domains: list[Array]) -> None:
        self.signals, self.domains = signals, domains
        self.filters = [_innovation_filters(signals.take(rows)) for rows in domains]

    def exchanged(self, channel: int, donors: Array) -> Any:
        """Return the signals, with the innovations of `channel` taken from the `donors`."""
        samples = self.signals.samples
        innovations = {
            row: filters[channel] @ samples[row]
            for filters, rows in zip(self.filters, self.domains, strict=True)
            for row in rows
        }
        changed = self.signals.map(np.copy)
        for row, (own, donor) in enumerate(zip(changed, donors, strict=True)):
            given, length = innovations[donor], own.shape[1]
            if len(given) < length:
                given = np.pad(given, (0, length - len(given)), "symmetric")
            own[channel] += given[:length] - innovations[row]
        return changed


def _reader(
    X: Any, rowvar: bool, axis: Any, names: Names
) -> tuple[list[Signals], Callable[[list[Any]], Any]]:
    """Return the signals of each block, and what gives such signals the form of X again."""

    def oriented(samples: Any) -> Any:
        if rowvar:
            return samples
        return samples.mT if isinstance(samples, np.ndarray) else [one.T for one in samples]

    def stacked(blocks: list[Any]) -> Any:
        axis_of_sample = axis - 1 if axis > 0 else axis
        return [np.stack(own, axis_of_sample) for own in zip(*map(oriented, blocks), strict=True)]

    if axis is not None:
        return read_blocks(X, axis, rowvar).blocks, stacked
    signals = read_signals(X, rowvar)
    if not is_epochs(X):
        signals = signals.with_channels(names, "X", "seen at fit").unpadded(strips_zeros=False)
        return [signals], lambda blocks: oriented(blocks[0])
    epochs = X.copy().load_data()
    return [signals], lambda blocks: epochs.apply_function(
        lambda _: blocks[0], picks=good_channels(epochs), channel_wise=False, verbose=False
    )


def _descriptor_in(model: Any) -> Any:
    """Return the first step that reads signals, also inside a wrapper or an ensemble, or None."""
    for step in steps_of(model):
        if isinstance(step, SignalEstimator):
            return step
        for name in _HOLDERS:
            held = getattr(step, name, None)
            for inner in held if isinstance(held, list) else [held]:
                if inner is not None and (found := _descriptor_in(inner)) is not None:
                    return found
    return None


def _outputs(model: Any, X: Any) -> Array:
    """Return the model's most graded output, with a column for each class or target."""
    if not hasattr(model, "classes_"):
        return np.asarray(model.predict(X), dtype=float)
    is_by_pairs = getattr(steps_of(model)[-1], "decision_function_shape", None) == "ovo"
    if hasattr(model, "decision_function") and not is_by_pairs:
        scores = np.asarray(model.decision_function(X))
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return (model.predict(X)[:, None] == model.classes_).astype(float)


def _correlation(model: Any, X: Any, y: Array) -> float:
    """Return the correlation of the model's outputs with the targets, over all their columns."""
    targets = y[:, None] == model.classes_ if hasattr(model, "classes_") else y
    outputs = _outputs(model, X).reshape(targets.shape)
    outputs, targets = outputs - outputs.mean(axis=0), targets - targets.mean(axis=0)
    if not hasattr(model, "classes_"):  # Each target counts alike, whatever its unit.
        units = np.where(targets.any(axis=0), targets.std(axis=0), 1)
        outputs, targets = outputs / units, targets / units
    return float(
        np.vdot(outputs, targets) / (np.linalg.norm(outputs) * np.linalg.norm(targets) or 1)
    )


def _checked_targets(model: Any, y: ArrayLike, count: int) -> Array:
    if not hasattr(model, "classes_"):
        targets = as_targets(y, count)
    else:
        targets = as_labels(y, "y", count)
        if unknown := set(targets.tolist()) - set(model.classes_.tolist()):
            raise ValueError(f"y has {unknown}, but the model's classes are {model.classes_}.")
    if (targets == targets[0]).all():
        raise ValueError("y has one value, so no channel can tell it. Pass trials that differ.")
    return targets


def channel_importance(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    scoring: Any = None,
    n_repeats: int = 3,
    random_state: Any = None,
    rowvar: bool | None = None,
    verbose: int = 0,
) -> Bunch:
    """Measure how far a model's score falls when each channel is exchanged between trials.

    Only the part of a channel that the others do not predict is exchanged. Exchanging all of it
    would break its correlations, and make every channel look important. Use trials that the model
    was not fitted on. It takes ``n_channels * n_repeats`` predictions of X.

    A channel can matter because it cancels noise on another. For where a source lies, see the
    ``patterns_`` of the estimators.

    Parameters
    ----------
    model : estimator
        Any fitted classifier, regressor or pipeline that takes signals.
    X : array-like of shape (n_samples, n_channels, n_times)
        Signals in any form that `CovarianceDescriptor` takes. Of `WithDomains`, trials are
        exchanged within each domain.
    y : array-like of shape (n_samples,)
        Their targets.
    scoring : str or callable, default=None
        A scikit-learn scorer. None is the correlation of the model's decision values with y,
        which, unlike accuracy, responds on few trials and where no prediction is wrong.
    n_repeats : int, default=3
        Number of exchanges for each channel.
    random_state : int, RandomState or None, default=None
        Seed.
    rowvar : bool, default=None
        Whether arrays have their channels in rows. None follows the model's descriptor.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    result : Bunch
        ``importances`` of shape (n_channels, n_repeats), their ``importances_mean`` and
        ``importances_std``, the ``channel_names``, and the ``score`` of the unchanged signals.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_logdet import CovarianceDescriptor, LogDetSVC
    >>> from sklearn_logdet.inspection import channel_importance
    >>> X, y = np.random.default_rng(0).normal(size=(60, 4, 100)), np.arange(60) % 2
    >>> X[y == 1, 2] *= 2
    >>> model = make_pipeline(CovarianceDescriptor(), LogDetSVC()).fit(X[:40], y[:40])
    >>> found = channel_importance(model, X[40:], y[40:], random_state=0)
    >>> found.channel_names[found.importances_mean.argmax()]
    'x2'
    """
    check_is_fitted(model)
    n_repeats, rng = check_count(n_repeats, "n_repeats"), check_random_state(random_state)
    descriptor = _descriptor_in(model)
    rowvar = getattr(descriptor, "rowvar", None) is not False if rowvar is None else rowvar
    axis = getattr(descriptor, "block_axis", None)
    known_names = getattr(descriptor, "channel_names_", None)
    blocks, as_given = _reader(WithDomains.strip(X), rowvar, axis, known_names)
    signals = blocks[0]
    if signals.are_symmetric():
        raise ValueError(
            "X holds matrices, but channels are exchanged in signals. Put the descriptor in the "
            "model's pipeline, and pass the signals."
        )
    targets = _checked_targets(model, y, len(signals))
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name, not {scoring!r}.")
    scorer = _correlation if scoring is None else check_scoring(model, scoring)
    score = scorer(model, X, targets)

    codes = factorize(X.domains) if isinstance(X, WithDomains) else np.zeros(len(signals), int)
    domains = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    every_donor = np.empty((n_repeats, len(signals)), int)
    for rows in domains:
        every_donor[:, rows] = [rng.permutation(rows) for _ in range(n_repeats)]
    trials = [_Trials(block, domains) for block in blocks]
    importances = np.empty((signals.n_channels, n_repeats))
    with progress(importances.size, "Channels" if verbose else None) as advance:
        for channel, repeat in np.ndindex(importances.shape):
            changed = as_given([block.exchanged(channel, every_donor[repeat]) for block in trials])
            importances[channel, repeat] = score - scorer(
                model, WithDomains.carry(X, changed), targets
            )
            advance()
    return Bunch(
        importances=importances,
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        channel_names=names_or_numbers(signals.names or known_names, signals.n_channels),
        score=score,
    )
