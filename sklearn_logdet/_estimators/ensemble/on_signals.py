"""The classifier and the regressor that find their own descriptors."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.utils import get_tags

from ..._descriptors.grouping import factorize
from ..._descriptors.reading import holds_series
from ..._descriptors.signals import Signals
from ..._descriptors.survey import Survey
from ..._descriptors.transformer import SignalEstimator
from ..._linalg.symmetric import with_positive_peaks
from ..._parallel.blas import one_blas_thread
from ..._samples.domains import WithDomains
from ..._samples.sourced import spans_of
from ..._utils.base import atomic, names_or_numbers
from ..._utils.tables import is_table
from ..._utils.types import Array
from ..._utils.validation import as_labels, check_weights
from ..base import scale_range, warn_if_far
from ..transfer.alignment import memberships
from .prior import prior_shares
from .problem import Facts, Problem, pose, reusable
from .selection import Training, Trial, try_views
from .stacking import correlations, stack
from .standardizing import Standard, Standardized, first_copies
from .targets import Classifying, FromScores, Regressing
from .views import View, default_views, first_copies_in, named_views, naming, take
from .waveforms import Waveforms

_LEAST_SHARE = 0.01  # Of the weights. A model with less is not worth its time at prediction.
_TRIALS_FOR_HALF = 30  # With this many of its own, a target's model counts as much as the others'.
_SHORTEST_SHARE = 0.5  # Of the shortest training trial. Calibration holds no further.
_REACH_OF_DOMAINS = 1e4  # In standard deviations, by which a domain's level may differ.


def _none_spoilt(rows: Array, targets: Array, is_regression: bool) -> Array:
    return np.zeros(len(rows), bool)


class _HeldOut(NamedTuple):
    """Combined scores on the inner folds, and the row of X behind each."""

    scores: Array
    rows: Array
    problem: Problem


class _OnSignals(FromScores, SignalEstimator):
    views: Any
    sfreq: float | None
    cv: Any
    n_jobs: int | None
    verbose: int
    _depends_on = ("band", "rate", "onset")
    # Stored models of format 2 know of no limit to a query's levels or its length.
    _reaches: Array | float = np.inf
    _shortest = 0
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
            or MNE Epochs. Inside `WithDomains`, every view is aligned as by `Recenter`.
        y : array-like of shape (n_samples,)
            The targets.
        groups : array-like of shape (n_samples,), default=None
            The run or subject of each trial. The inner folds keep each whole. None takes the
            domains, if there are several.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self : object
        """
        self._fit_sound_samples(
            partial(self._fit, X, y, groups, cv=reusable(self.cv)), X, y, sample_weight
        )
        return self

    def _fit(
        self, X: Any, y: Any, groups: Any, sample_weight: ArrayLike | None, cv: Any
    ) -> _HeldOut:
        own = {"default": "default"} if self.views is None else named_views(self.views)
        views = {
            name: View(one, self.n_jobs) for name, one in own.items() if not isinstance(one, str)
        }
        given, signals, survey = WithDomains.strip(X), None, None
        if len(views) < len(own):
            survey = Survey(signals := self._read_checked(X, y, reset=True))
            firsts = first_copies(survey, signals)
        else:
            firsts = first_copies_in(given)
        weights = check_weights(sample_weight, len(firsts))
        domains = X.domains if isinstance(X, WithDomains) else None
        self._has_domains = domains is not None
        if groups is None and domains is not None and (codes := factorize(domains)).any():
            groups = codes
        targets = self._read_targets(y, weights)
        if signals is None or survey is None:
            facts = Facts(weights, firsts, groups, spans_of(given), _none_spoilt)
        else:
            facts = Facts(weights, firsts, groups, signals.spans, survey.within(domains).spoilt)
        problem, rows, self.outliers_ = pose(targets, self._is_regression, facts, cv)

        given, domains = (
            take(given, rows) if views else None,
            None if domains is None else domains[rows],
        )
        with one_blas_thread(len(rows) < 1000), config_context(transform_output="default"):
            if signals is not None and survey is not None:
                standard = Standard.of(survey, rows)
                self.offsets_, self.scales_, self._reaches = standard
                if self._has_domains:  # Aligning takes care of a domain's levels.
                    self._reaches = np.maximum(self._reaches, _REACH_OF_DOMAINS * self.scales_)
                self._scale_range = scale_range(standard.log_scales(survey)[rows])
                signals = take(Standardized(signals, survey, standard), rows)
                self._shortest = signals.shortest
                is_live = survey.variances[rows] > 0
                defaults = default_views(signals, problem, is_live, self.sfreq, self.n_jobs)
                views = {**defaults, **views}
            training = Training(signals, given, np.asarray(y)[rows], domains, problem)
            trials = try_views(views, training, "Views" if self.verbose else None)
            held_out = self._combine(views, trials, signals, problem)
            return _HeldOut(held_out, rows[problem.tested], problem)

    def _read_checked(self, X: Any, y: Any, reset: bool) -> Signals:
        bare = WithDomains.strip(X)
        is_flat = (is_table(bare) or getattr(bare, "ndim", 3) == 2) and not holds_series(bare)
        if is_flat and not get_tags(self).input_tags.two_d_array:
            raise ValueError(
                "X is one table, but trials of shape (n_channels, n_times) are needed. Cut a long "
                "table with group_rows or sliding_windows. For rows that are whole series pass "
                "np.asarray(X)[:, None], and for a single trial [X]."
            )
        return self._read(X, y, None, reset)[0]

    def _combine(
        self, views: dict[str, View], trials: list[Trial], signals: Signals | None, problem: Problem
    ) -> Array:
        """Weight the models that saw all samples, and keep the best; return held-out scores."""
        if problem.has_evidence:
            is_full = np.array([trial.problem is problem for trial in trials])
            shares = np.zeros(len(trials))
            scores = np.array([trial.scores for trial in trials if trial.problem is problem])
            shares[is_full], held_out = stack(scores, problem)
        else:
            shares, held_out = prior_shares(trials, views, signals, problem), problem.targets[:0]
        self._calibrate(held_out, problem, len(views))
        total = shares.sum()
        shares[shares < _LEAST_SHARE * total] = 0
        shares *= total / shares.sum()

        self._weights: dict[str, dict[str, float]] = {}
        for trial, share in zip(trials, shares.tolist(), strict=True):
            if share:
                self._weights.setdefault(trial.view, {})[trial.member] = share
        self._find_patterns(views, trials, problem)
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
        return held_out

    def _find_patterns(self, views: dict[str, View], trials: list[Trial], problem: Problem) -> None:
        """Keep the patterns of the model that predicts best, among those that learn sources."""
        able = [trial for trial in trials if trial.member in ("spatial", "waveform")]
        # The waveform shows the same sources as the time course, and more sharply.
        able = [trial for trial in able if trial.view != "time course"] or able
        able = [trial for trial in able if views[trial.view].is_default] or able
        self.patterns_ = self.patterns_view_ = None
        if not able:
            return
        merits = correlations(np.array([trial.scores for trial in able]), problem)
        self.patterns_view_ = name = able[merits.round(8).argmax()].view
        if not views[name].is_default:
            self.patterns_ = views[name].patterns([])
            return
        channels = names_or_numbers(self.channel_names_, self.n_features_in_)
        units = np.where(np.isinf(self.scales_), 0, self.scales_)
        self.patterns_ = with_positive_peaks(views[name].patterns(channels) * units)

    def _described(self, X: Any) -> Iterator[tuple[str, Any]]:
        """Yield the output of each kept view's descriptor."""
        self._check_fitted()
        if self._has_domains and not isinstance(X, WithDomains):
            raise ValueError(
                f"{type(self).__name__} was fitted with domains. Wrap X in WithDomains."
            )
        signals = None
        if hasattr(self, "scales_"):
            survey = Survey(signals := self._read_checked(X, None, reset=False))
            standard = Standard(self.offsets_, self.scales_, self._reaches)
            self._check_not_too_short(signals)
            if not self._has_domains:
                warn_if_far(standard.log_scales(survey), *self._scale_range)
                standard.warn_if_levels_are_lost(survey, signals)
            signals.warn_if_revived(np.isinf(self.scales_) & survey.variances.any(axis=0))
            signals = Standardized(signals, survey, standard)
        for name, view in self._views.items():
            with naming(name):
                samples = view.describe(signals if view.is_default else WithDomains.strip(X))
            yield name, samples

    def _check_not_too_short(self, signals: Signals) -> None:
        if signals.shortest < _SHORTEST_SHARE * self._shortest:
            raise ValueError(
                f"{signals.name_sample(int(signals.lengths.argmin()))} has {signals.shortest} time "
                f"samples beside any padding, but the training trials had at least "
                f"{self._shortest}, so its "
                "prediction would be far too confident. Pass longer trials, or fit on some that "
                "are as short."
            )

    def adapt(self, X: WithDomains) -> Self:
        """Add unlabelled trials to their domains, as `Recenter.partial_fit` does. One is enough."""
        self._check_fitted()
        if not self._has_domains:
            raise ValueError(f"{type(self).__name__} aligns only if it is fitted on WithDomains.")
        with one_blas_thread(), config_context(transform_output="default"):
            self._views = {
                name: self._views[name].adapted(samples, X.domains)
                for name, samples in self._described(X)
            }
        return self

    def _combined_scores(self, X: Any) -> Array:
        domains, scores = X.domains if isinstance(X, WithDomains) else None, []
        with one_blas_thread(), config_context(transform_output="default"):
            for name, samples in self._described(X):
                view = self._views[name]
                scores.append(
                    view.members.predict(view.aligned(samples, domains), self._weights[name])
                )
        return np.sum(scores, axis=0)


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
    target_domain : object, default=None
        The domain to be predicted, if X has labelled trials of it. They also get a model of their
        own, which their held-out scores weigh against that of all domains. None takes the smallest
        domain, if it has under two thirds of the trials of the next.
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
    patterns_ : ndarray of shape (n_patterns, n_channels)
        Each row shows how a source appears on the channels, as ``mne.viz.plot_topomap`` takes it,
        the most telling first. With only views of your own, the columns are their matrices' rows.
    patterns_view_ : str
        The view whose sources predict best, which they come from; of bands or windows, the one that
        counts most.
    target_domain_, target_weight_ : object and float
        The domain that has a model of its own, and that model's share; or else None and 0.
    outliers_ : ndarray
        The indices of the few training trials that were left out, since a channel's power or level
        is grossly unlike that in their class.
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
        target_domain: Any = None,
        cv: Any = None,
        sfreq: float | None = None,
        rowvar: bool | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.views = views
        self.class_weight = class_weight
        self.target_domain = target_domain
        self.cv = cv
        self.sfreq = sfreq
        self.rowvar = rowvar
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(
        self, X: Any, y: Any, groups: Any, sample_weight: ArrayLike | None, cv: Any
    ) -> _HeldOut:
        overall = super()._fit(X, y, groups, sample_weight, cv)
        self.target_domain_, self.target_weight_ = None, 0.0
        key, rows = self._target(X)
        rows = np.intersect1d(rows, overall.rows)
        labels = np.asarray(y).ravel()[rows]
        if min(np.count_nonzero(labels == label) for label in self.classes_) < 2:
            return overall
        self._own = type(self)(self.views, rowvar=self.rowvar, n_jobs=self.n_jobs)
        weights = check_weights(sample_weight, len(X))[rows]
        own = AutoLogDetClassifier._fit(self._own, take(X.X, rows), labels, None, weights, None)
        positions = np.zeros(len(X), np.intp)
        positions[overall.rows] = np.arange(len(overall.rows))
        if not (own.rows.size and overall.rows.size):
            return overall
        both = np.array([own.scores, overall.scores[positions[rows[own.rows]]]])
        # So few trials validate poorly, so their number has a say too.
        by_count, validated = (
            len(rows) / (len(rows) + _TRIALS_FOR_HALF),
            stack(both, own.problem)[0][0],
        )
        self.target_domain_, self.target_weight_ = key, float(by_count * (1 - by_count + validated))
        return overall

    def _target(self, X: Any) -> tuple[Any, Array]:
        """Return the target domain and its rows, of which there may be none."""
        members = memberships(X.domains, len(X)) if isinstance(X, WithDomains) else {}
        if self.target_domain is not None:
            (key,) = memberships(as_labels([self.target_domain], "target_domain", 1), 1)
            if key not in members:
                raise ValueError(f"target_domain={key!r} is not among the domains of X.")
            return key, members[key] if len(members) > 1 else np.empty(0, np.intp)
        by_size = sorted(members.items(), key=lambda item: len(item[1]))
        if len(by_size) > 1 and 3 * len(by_size[0][1]) < 2 * len(by_size[1][1]):
            return by_size[0]
        return None, np.empty(0, np.intp)

    def _combined_scores(self, X: Any) -> Array:
        scores = super()._combined_scores(X)
        if (
            self.target_weight_
            and (rows := memberships(X.domains, len(X)).get(self.target_domain_)) is not None
        ):
            own = AutoLogDetClassifier._combined_scores(self._own, take(X.X, rows))
            scores[rows] += self.target_weight_ * (own - scores[rows])
        return scores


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
    cv_results_, views_, block_importances_, patterns_, patterns_view_, offsets_, scales_
        See `AutoLogDetClassifier`. The table has ``r2`` in place of ``accuracy``.
    outliers_ : ndarray
        See `LogDetRegressorCV`.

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
