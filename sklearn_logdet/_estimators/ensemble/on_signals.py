"""The classifier and the regressor that find their own descriptors."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.utils import get_tags

from ..._descriptors.signals import Signals
from ..._descriptors.transformer import SignalEstimator
from ..._parallel.blas import one_blas_thread
from ..._samples.domains import WithDomains
from ..._utils.base import atomic
from ..._utils.tables import is_table
from ..._utils.types import Array
from ..._utils.validation import check_weights
from ..base import scale_range, warn_if_far
from .problem import Problem, pose
from .selection import Training, Trial, try_views
from .stacking import stack
from .standardizing import Standardized, Survey
from .targets import Classifying, FromScores, Regressing
from .views import View, default_views, named_views, take
from .waveforms import Waveforms

_LEAST_SHARE = 0.01  # Of the weights. A model with less is not worth its time at prediction.


class _OnSignals(FromScores, SignalEstimator):
    views: Any
    sfreq: float | None
    cv: Any
    n_jobs: int | None
    verbose: int
    _depends_on = ("band", "rate", "onset")
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Choose descriptors and fit models on them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels, n_times)
            Also a list of trials of unequal length, the blocks of `group_rows`, a list of tables,
            or MNE Epochs.
        y : array-like of shape (n_samples,)
            The targets.
        groups : array-like of shape (n_samples,), default=None
            The run or subject of each trial. The inner folds keep each whole.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self : object
        """
        own = {"default": "default"} if self.views is None else named_views(self.views)
        given = WithDomains.strip(X)
        signals = (
            self._read_checked(X, reset=True)
            if any(isinstance(v, str) for v in own.values())
            else None
        )
        survey = None if signals is None else Survey(signals)
        count = len(given if signals is None else signals)
        weights = check_weights(sample_weight, count)
        targets = self._read_targets(y, weights)
        firsts = (
            np.arange(count) if survey is None or signals is None else survey.first_copies(signals)
        )
        problem, rows = pose(targets, self._is_regression, weights, firsts, self.cv, groups)

        views = {
            name: View(one, self.n_jobs) for name, one in own.items() if not isinstance(one, str)
        }
        given = take(given, rows) if views else None
        with one_blas_thread(count < 1000), config_context(transform_output="default"):
            if signals is not None and survey is not None:
                self.offsets_, self.scales_ = survey.offsets_and_scales(rows)
                self._scale_range = scale_range(survey.log_scales(self.scales_)[rows])
                signals = take(Standardized(signals, self.offsets_, self.scales_), rows)
                is_live = survey.variances[rows] > 0
                views = {**default_views(signals, is_live, self.sfreq, self.n_jobs), **views}
            training = Training(signals, given, np.asarray(y)[rows], problem)
            trials = try_views(views, training, "Views" if self.verbose else None)
            self._combine(views, trials, problem)
        return self

    def _read_checked(self, X: Any, reset: bool) -> Signals:
        if is_table(WithDomains.strip(X)) and not get_tags(self).input_tags.two_d_array:
            raise ValueError(
                "X is one table, but it has to be cut into trials first. Pass the blocks and the y "
                "of group_rows."
            )
        return self._read(X, None, None, reset)[0]

    def _combine(self, views: dict[str, View], trials: list[Trial], problem: Problem) -> None:
        """Weight the models that saw all samples, and keep only those that count."""
        is_full = np.array([trial.problem is problem for trial in trials])
        shares = np.zeros(len(trials))
        scores = np.array([trial.scores for trial in trials if trial.problem is problem])
        shares[is_full], held_out = stack(scores, problem)
        self._calibrate(held_out, problem)
        total = shares.sum()
        shares[shares < _LEAST_SHARE * total] = 0
        shares *= total / shares.sum()

        self._weights: dict[str, dict[str, float]] = {}
        for trial, share in zip(trials, shares.tolist(), strict=True):
            if share:
                self._weights.setdefault(trial.view, {})[trial.member] = share
        self._views = {name: views[name] for name in self._weights}
        self.views_, self.block_importances_ = {}, {}
        for name, view in self._views.items():
            self.views_[name] = (
                "passthrough" if isinstance(view.descriptor, Waveforms) else view.descriptor
            )
            importances = view.members.block_importances(self._weights[name])
            if importances is not None and len(importances) > 1:
                self.block_importances_[name] = importances
            view.members.keep_only(self._weights[name])
        judged = [self._judge(trial.scores[None], trial.problem) for trial in trials]
        self.cv_results_ = {
            "view": [trial.view for trial in trials],
            "member": [trial.member for trial in trials],
            "weight": shares,
            **{column: np.concatenate([one[column] for one in judged]) for column in judged[0]},
            "n_samples": np.array([len(trial.problem.targets) for trial in trials]),
        }

    def _combined_scores(self, X: Any) -> Array:
        self._check_fitted()
        signals = None
        if hasattr(self, "scales_"):
            signals = self._read_checked(X, reset=False)
            survey = Survey(signals)
            warn_if_far(survey.log_scales(self.scales_), *self._scale_range)
            signals.warn_if_revived(np.isinf(self.scales_) & survey.variances.any(axis=0))
            signals = Standardized(signals, self.offsets_, self.scales_)
        with one_blas_thread(), config_context(transform_output="default"):
            return np.sum(
                [
                    view.members.predict(
                        view.describe(signals if view.is_default else WithDomains.strip(X)),
                        self._weights[name],
                    )
                    for name, view in self._views.items()
                ],
                axis=0,
            )


class AutoLogDetClassifier(Classifying, _OnSignals):
    """Classify raw signals, with nothing to choose.

    Which descriptor suits a task matters far more than any setting of a classifier. So this one
    looks at the signals through several *views*: their covariance, time course, windows, frequency
    bands, delays and envelopes. It tries each with the log-det kernel, and gives the best two the
    other models of `LogDetClassifierCV`. Two more compare the waveforms themselves. Inner folds
    then weight all models, drop those that add nothing, and calibrate the probabilities.

    It needs no sampling rate, and does not depend on the channels' units or order. Time and
    memory grow linearly with the number of trials.

    Parameters
    ----------
    views : list or dict of transformers, default=None
        Your own views, which take X as you pass it and give matrices or blocks. The item "default"
        adds the default ones. A view that may learn from y is fitted anew in each inner fold.
    class_weight : dict or "balanced", default=None
        Multiplies each class's odds. With "balanced", `predict` aims at balanced accuracy.
    cv : int or splitter, default=None
        The inner folds: see `LogDetClassifierCV`.
    sfreq : float, default=None
        The sampling rate, only to report bands in Hz. MNE Epochs bring their own.
    rowvar : bool, default=None
        See `CovarianceDescriptor`.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    cv_results_ : dict
        For each ``view`` and ``member`` (model) that was tried: its ``weight``, its ``accuracy``
        and ``squared_error`` on the inner folds, and the ``n_samples`` that it saw.
        ``pandas.DataFrame`` shows it as a table, and `plotting.ViewsDisplay` as a plot.
    views_ : dict
        The fitted descriptors that are kept, by name; "passthrough" for the waveform.
    block_importances_ : dict
        The weight of each band or window, for the kept views that have learnt such weights.
    offsets_, scales_ : ndarray of shape (n_channels,)
        The default views see each channel less its offset, over its scale.

    Examples
    --------
    >>> from sklearn_logdet import AutoLogDetClassifier
    >>> from sklearn_logdet.datasets import make_epochs
    >>> epochs, y = make_epochs(60, n_channels=4, separation=1, random_state=0)
    >>> AutoLogDetClassifier().fit(epochs[:40], y[:40]).score(epochs[40:], y[40:])
    1.0
    """

    def __init__(
        self,
        views: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        class_weight: dict[Any, float] | str | None = None,
        cv: Any = None,
        sfreq: float | None = None,
        rowvar: bool | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.views = views
        self.class_weight = class_weight
        self.cv = cv
        self.sfreq = sfreq
        self.rowvar = rowvar
        self.n_jobs = n_jobs
        self.verbose = verbose


class AutoLogDetRegressor(Regressing, _OnSignals):
    """Predict one number or several from raw signals, with nothing to choose.

    It works as `AutoLogDetClassifier` does, with the models of `LogDetRegressorCV`.

    Parameters
    ----------
    views, sfreq, rowvar, n_jobs, verbose
        See `AutoLogDetClassifier`.
    cv : int or splitter, default=None
        The inner folds: see `LogDetRegressorCV`.

    Attributes
    ----------
    cv_results_, views_, block_importances_, offsets_, scales_
        See `AutoLogDetClassifier`. The table has ``r2`` in place of ``accuracy``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import AutoLogDetRegressor
    >>> rng = np.random.default_rng(0)
    >>> force = rng.uniform(1, 5, 80)
    >>> muscles = force[:, None, None] * rng.normal(size=(80, 3, 200))
    >>> AutoLogDetRegressor().fit(muscles[:60], force[:60]).score(muscles[60:], force[60:]) > 0.95
    True
    """

    def __init__(
        self,
        views: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        cv: Any = None,
        sfreq: float | None = None,
        rowvar: bool | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.views = views
        self.cv = cv
        self.sfreq = sfreq
        self.rowvar = rowvar
        self.n_jobs = n_jobs
        self.verbose = verbose
