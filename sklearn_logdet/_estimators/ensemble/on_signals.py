"""The classifier and the regressor that find their own descriptors."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.utils import get_tags

from ..._descriptors.grouping import factorize
from ..._descriptors.reading import holds_series
from ..._descriptors.signals import Signals
from ..._descriptors.survey import Survey
from ..._descriptors.transformer import SignalEstimator
from ..._parallel.blas import one_blas_thread
from ..._samples.domains import WithDomains
from ..._samples.sourced import spans_of
from ..._utils.base import names_or_numbers
from ..._utils.tables import is_table
from ..._utils.types import Array, Input
from ..._utils.validation import as_labels, check_weights
from ..base import scale_range, warn_if_far
from ..transfer.alignment import memberships
from . import settings
from .base import HeldOut, SelfTuning
from .coordinates import Geometry
from .problem import Facts, Problem
from .stack import Candidate, Choice, Stack, Training
from .stacking import correlations, fit_weights
from .standardizing import Standard, Standardized, first_copies
from .targets import Classifying, Regressing
from .views import VIEWS
from .views.base import Inputs, View, take
from .views.default import Shape
from .views.given import first_copies_in, own_views


class _OnSignals(SelfTuning, SignalEstimator):
    views: Input
    sfreq: float | None
    n_jobs: int | None
    verbose: int
    _depends_on = ("band", "rate", "onset")
    # Stored models of format 2 know of no limit to a query's levels or its length.
    _reaches: Array | float = np.inf
    _shortest = 0

    def _fit(
        self,
        X: Input,
        y: ArrayLike,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None,
        cv: Input,
    ) -> HeldOut:
        views, wants_defaults = own_views(self.views)
        given = WithDomains.strip(X)
        domains = X.domains if isinstance(X, WithDomains) else None
        self._has_domains = domains is not None
        if groups is None and domains is not None and (codes := factorize(domains)).any():
            groups = codes

        if wants_defaults:
            signals = self._read_checked(X, y, reset=True)
            survey = Survey(signals)
            weights = check_weights(sample_weight, len(signals))
            firsts, spoilt = first_copies(survey, signals), survey.within(domains).spoilt
            problem, rows = self._pose(y, Facts(weights, firsts, groups, signals.spans, spoilt), cv)
            standardized = self._fit_standard(signals, survey, rows)
            inputs = Inputs(standardized, given if views else None, domains).take(rows)
            views = {**self._default_views(inputs, problem, survey.variances[rows] > 0), **views}
        else:
            firsts = first_copies_in(given)
            weights = check_weights(sample_weight, len(firsts))
            problem, rows = self._pose(y, Facts(weights, firsts, groups, spans_of(given), None), cv)
            inputs = Inputs(None, given, domains).take(rows)

        training = Training(inputs, np.asarray(y)[rows], problem, Geometry(self.n_jobs))
        choice = self._fit_stack(Stack(views), training, "Views" if self.verbose else None)
        self._report(choice, problem)
        self._stack.forget_the_unweighted()
        return HeldOut(choice.held_out, rows[problem.tested], problem)

    def _read_checked(self, X: Input, y: ArrayLike | None, reset: bool) -> Signals:
        bare = WithDomains.strip(X)
        is_flat = (is_table(bare) or getattr(bare, "ndim", 3) == 2) and not holds_series(bare)
        if is_flat and not get_tags(self).input_tags.two_d_array:
            raise ValueError(
                "X is one table, but trials of shape (n_channels, n_times) are needed. Cut a long "
                "table with group_rows or sliding_windows. For rows that are whole series pass "
                "np.asarray(X)[:, None], and for a single trial [X]."
            )
        return self._read(X, y, None, reset)[0]

    def _fit_standard(self, signals: Signals, survey: Survey, rows: Array) -> Signals:
        """Learn the channels' units from some trials, and return all without them."""
        standard = Standard.of(survey, rows)
        self.offsets_, self.scales_, self._reaches = standard
        if self._has_domains:  # Aligning takes care of a domain's levels.
            self._reaches = np.maximum(self._reaches, settings.REACH_OF_DOMAINS * self.scales_)
        self._scale_range = scale_range(standard.log_scales(survey)[rows])
        self._shortest = signals.shortest
        return Standardized(signals, survey, standard)

    def _default_views(self, inputs: Inputs, problem: Problem, is_live: Array) -> dict[str, View]:
        assert inputs.signals is not None
        shape = Shape.of(inputs.signals, problem, self.sfreq)
        views = {name: view for row in VIEWS for name, view in row(shape).items()}
        with one_blas_thread(), config_context(transform_output="default"):
            for view in views.values():
                view.fit_descriptor(inputs.signals, problem.y, is_live)
        return dict(views)

    def _report(self, choice: Choice, problem: Problem) -> None:
        """Set the public attributes, while the stack still has all that was tried."""
        views, candidates = self._stack.views, choice.candidates
        self.cv_results_ = {
            "view": [one.view for one in candidates],
            **self._results(choice),
            "n_samples": np.array([len(one.problem.targets) for one in candidates]),
        }
        self.views_ = {name: views[name].public for name in self._stack.weights}
        self.block_importances_ = {}
        for name, weights in self._stack.weights.items():
            importances = views[name].block_importances(weights)
            if importances is not None and len(importances) > 1:
                self.block_importances_[name] = importances
        self._find_patterns(candidates, problem)

    def _find_patterns(self, candidates: list[Candidate], problem: Problem) -> None:
        """Keep the patterns of the model that predicts best, among those that learn sources."""
        views = self._stack.views
        able = [one for one in candidates if views[one.view].members[one.member].has_patterns]
        self.patterns_ = self.patterns_view_ = None
        if not able:
            return
        rank = max(views[one.view].pattern_rank for one in able)
        able = [one for one in able if views[one.view].pattern_rank == rank]
        merits = correlations(np.array([one.scores for one in able]), problem)
        best = able[merits.round(8).argmax()]
        view = views[best.view]
        member = view.members[best.member]
        patterns = member.patterns(view.space)
        if patterns.ndim != 2:  # Take the block that counts most.
            patterns = patterns[np.argmax(np.asarray(member.importances))]
        if hasattr(self, "scales_"):
            channels = names_or_numbers(self.channel_names_, self.n_features_in_)
            units = np.where(np.isinf(self.scales_), 0, self.scales_)
            patterns = view.on_channels(patterns, channels, units)
        self.patterns_view_, self.patterns_ = best.view, patterns

    def _queries(self, X: Input) -> Inputs:
        """Check new samples against the training ones."""
        self._check_fitted()
        domains = X.domains if isinstance(X, WithDomains) else None
        if self._has_domains and domains is None:
            raise ValueError(
                f"{type(self).__name__} was fitted with domains. Wrap X in WithDomains."
            )
        if not hasattr(self, "scales_"):
            return Inputs(None, WithDomains.strip(X), domains)
        signals = self._read_checked(X, None, reset=False)
        survey, standard = Survey(signals), Standard(self.offsets_, self.scales_, self._reaches)
        if signals.shortest < settings.SHORTEST_QUERY * self._shortest:
            raise ValueError(
                f"{signals.name_sample(int(signals.lengths.argmin()))} has {signals.shortest} time "
                f"samples beside any padding, but the training trials had at least "
                f"{self._shortest}, so its prediction would be far too confident. Pass longer "
                "trials, or fit on some that are as short."
            )
        if not self._has_domains:
            warn_if_far(standard.log_scales(survey), *self._scale_range)
            standard.warn_if_levels_are_lost(survey, signals)
        signals.warn_if_revived(np.isinf(self.scales_) & survey.variances.any(axis=0))
        return Inputs(Standardized(signals, survey, standard), WithDomains.strip(X), domains)

    def adapt(self, X: WithDomains) -> Self:
        """Add unlabelled trials to their domains, as `Recenter.partial_fit` does. One is enough."""
        self._check_fitted()
        if not self._has_domains:
            raise ValueError(f"{type(self).__name__} aligns only if it is fitted on WithDomains.")
        with one_blas_thread(), config_context(transform_output="default"):
            self._stack = self._stack.adapted(self._queries(X))
        return self

    def _combined_scores(self, X: Input) -> Array:
        with one_blas_thread(), config_context(transform_output="default"):
            inputs = self._queries(X)
            return self._stack.apply(inputs)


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
    ) -> HeldOut:
        overall = super()._fit(X, y, groups, sample_weight, cv)
        self.target_domain_, self.target_weight_ = None, 0.0
        key, rows = self._target(X)
        rows = np.intersect1d(rows, overall.rows)
        labels = np.asarray(y).ravel()[rows]
        if min(np.count_nonzero(labels == label) for label in self.classes_) < 2:
            return overall
        self._own = type(self)(self.views, rowvar=self.rowvar, n_jobs=self.n_jobs)
        self._own._strips_zeros = self._strips_zeros  # noqa: SLF001
        weights = check_weights(sample_weight, len(X))[rows]
        own = AutoLogDetClassifier._fit(self._own, take(X.X, rows), labels, None, weights, None)
        self._own._shortest = 0  # noqa: SLF001  # The model of all domains checks the length.
        positions = np.zeros(len(X), np.intp)
        positions[overall.rows] = np.arange(len(overall.rows))
        if not (own.rows.size and overall.rows.size):
            return overall
        both = np.array([own.scores, overall.scores[positions[rows[own.rows]]]])
        # So few trials validate poorly, so their number has a say too.
        by_count = len(rows) / (len(rows) + settings.TRIALS_FOR_HALF)
        validated = fit_weights(both, own.problem)[0][0]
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
        if len(by_size) > 1 and len(by_size[0][1]) < settings.SMALL_DOMAIN * len(by_size[1][1]):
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
