"""A grid search that finds each spectrum once."""

import inspect
import numbers
import time
from typing import Any, Self

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler, check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from .._samples.domains import WithDomains
from .._samples.sourced import spans_of
from .._utils.base import atomic
from .._utils.overlaps import splits_in_time
from .._utils.validation import check_count, check_option
from .candidates import default_grid, simplest_of_tied
from .folds import Params, Search, evaluate
from .results import cv_results, metric_names, report_failures

# From 1.7 on, GridSearchCV gives sample_weight to the scorer even without metadata routing.
_SCORER_GETS_WEIGHTS = not sklearn.__version__.startswith("1.6")
_WEIGHTED_SCORES = ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "neg_log_loss", "r2")


class LogDetSearchCV(GridSearchCV):
    """Tune alpha, beta, gamma and any other parameter by cross-validation.

    Given the same grid and folds, it returns what scikit-learn's GridSearchCV returns. But each
    pair's spectrum is found once for all (alpha, beta) and all folds, and the pipeline steps
    that make the descriptors are fitted once for each fold. Folds share divergences only where
    their descriptors are equal, so no step ever sees its test part.

    Parameters
    ----------
    estimator : estimator
        One of this package's, a Pipeline that holds one, or any other.
    param_grid : dict or list of dict, default=None
        As in GridSearchCV. None tries nine distinct (alpha, beta), with five values of
        ``relative_gamma`` for a kernel or both ``weights`` for neighbours.
    scoring, cv, refit, n_jobs, pre_dispatch, error_score, return_train_score
        As in GridSearchCV. `n_jobs` also sets the threads that find the spectra. For windows
        that overlap, a number as `cv` gives up to so many folds that share no time sample.
    verbose : int, default=0
        Whether to show progress bars.
    n_iter : int, default=None
        Sample this many candidates, as RandomizedSearchCV does. `param_grid` may then hold
        SciPy distributions.
    random_state : int, RandomState or None, default=None
        Seed for `n_iter`.
    select : {"best", "simplest"}, default="best"
        "simplest" chooses, among the candidates within one standard error of the best, the widest
        kernel, then the smallest C, the most neighbours, the fewest components, and the
        (alpha, beta) nearest to (0.5, 0.5).

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_
        As in GridSearchCV. The times in ``cv_results_`` leave out the shared work.

    Examples
    --------
    >>> from sklearn_logdet import LogDetSearchCV, LogDetSVC
    >>> from sklearn_logdet.datasets import make_spd_classes
    >>> X, y = make_spd_classes(40, random_state=0)
    >>> sorted(LogDetSearchCV(LogDetSVC(), cv=3).fit(X, y).best_params_)
    ['alpha', 'beta', 'relative_gamma']
    """

    param_grid: Any
    refit: Any
    n_splits_: int
    multimetric_: bool

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        cv: Any = None,
        refit: Any = True,
        n_jobs: int | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        n_iter: int | None = None,
        random_state: Any = None,
        select: str = "best",
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            cv=cv,
            refit=refit,
            n_jobs=n_jobs,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.n_iter = n_iter
        self.random_state = random_state
        self.select = select

    def _splits(self, X: Any, y: Any, split_params: Params) -> list[tuple[Any, Any]]:
        """Split as GridSearchCV does, but for keeping apart windows that overlap."""
        has_classes, spans = is_classifier(self.estimator), spans_of(WithDomains.strip(X))
        splitter = check_cv(self.cv, y, classifier=has_classes)
        if spans is not None and (self.cv is None or isinstance(self.cv, numbers.Integral)):
            labels = np.ravel(y) if has_classes else np.zeros(len(spans))
            classes, codes = np.unique(labels, return_inverse=True)
            for count in range(splitter.get_n_splits(), 1, -1):  # A score may need every class.
                splits = splits_in_time(spans, codes, count)
                if {len(set(codes[rows])) for split in splits for rows in split} == {len(classes)}:
                    return splits
        return list(splitter.split(X, y, **split_params))

    def _candidates(self) -> list[Params]:
        grid = (
            default_grid(self.estimator, self.scoring)
            if self.param_grid is None
            else self.param_grid
        )
        if self.n_iter is None:
            return list(ParameterGrid(grid))
        return list(
            ParameterSampler(
                grid, check_count(self.n_iter, "n_iter"), random_state=self.random_state
            )
        )

    def set_callbacks(self, *callbacks: Any) -> Self:
        """As in GridSearchCV, whose own loop then runs the search, with no work shared."""
        self._has_callbacks = bool(callbacks)
        return super().set_callbacks(*callbacks)

    def _needs_plain_search(self, X: Any, params: Params) -> bool:
        """Return whether this is a case that only GridSearchCV's own loop knows how to treat."""
        if getattr(self, "_has_callbacks", False) or sparse.issparse(X):
            return True
        if params.get("sample_weight") is None or sklearn.get_config()["enable_metadata_routing"]:
            return False
        # Which scorers then get the weights is GridSearchCV's secret, but for these common ones.
        if self.scoring is None:
            return "sample_weight" not in inspect.signature(self.estimator.score).parameters
        return not (isinstance(self.scoring, str) and self.scoring in _WEIGHTED_SCORES)

    def _plain_search(self, X: Any, y: Any, params: Params) -> Self:
        grid, refit = self.param_grid, self.refit
        self.param_grid = [{k: [v] for k, v in one.items()} for one in self._candidates()]
        metric = refit if isinstance(refit, str) else "score"
        if self.select == "simplest" and refit:
            self.refit = lambda results: simplest_of_tied(results, metric)
        try:
            super().fit(X, y, **params)
        finally:
            self.param_grid, self.refit = grid, refit
        if self.select == "simplest" and (refit or not self.multimetric_):
            self._choose(metric)
        return self

    def _route(self, params: Params) -> tuple[Params, Params, Params]:
        """Return the metadata for the estimator, the splitter and the scorer."""
        if sklearn.get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return routed.estimator.fit, routed.splitter.split, routed.scorer.score
        groups, weights = params.pop("groups", None), params.get("sample_weight")
        is_weighted = weights is not None and _SCORER_GETS_WEIGHTS
        return params, {"groups": groups}, {"sample_weight": weights} if is_weighted else {}

    def _refit_metric(self, metrics: list[str] | None) -> str:
        if metrics is None:
            return "score"
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise ValueError(
                f"With several scores, refit must be one of {metrics}, a function or False; "
                f"got {self.refit!r}."
            )
        return self.refit

    @atomic
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and refit the chosen one on all of X.

        Parameters
        ----------
        X : array-like of length n_samples
            Whatever the estimator takes. Pass a long table as the blocks of `group_rows`.
        y : array-like of shape (n_samples,), default=None
            The targets.
        **params : dict
            ``groups`` for the splitter, and metadata for the estimator and the scorer.

        Returns
        -------
        self : object
        """
        check_option(self.select, "select", ("best", "simplest"))
        if self.select == "simplest" and callable(self.refit):
            raise ValueError("select='simplest' would be ignored, since refit is a function.")
        if not isinstance(self.error_score, numbers.Real):
            check_option(self.error_score, "error_score, unless it is a number,", ("raise",))
        if self._needs_plain_search(X, params):
            return self._plain_search(X, y, params)
        raises = self.error_score == "raise"
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=raises)
        several = (
            list(self.scoring) if isinstance(self.scoring, list | tuple | set | dict) else None
        )
        self._refit_metric(several)

        X, y = indexable(X, y)
        positions = np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
        fit_params, split_params, score_params = self._route(params)
        splits = self._splits(X, y, split_params)
        splits = [(positions[train], positions[test]) for train, test in splits]
        candidates = self._candidates()
        if not (splits and candidates):
            raise ValueError(
                f"There are {len(candidates)} candidates and {len(splits)} splits to try."
            )
        parts = ("test", "train") if self.return_train_score else ("test",)
        task = Search(
            X,
            y,
            fit_params,
            scorer,
            score_params,
            self.scoring,
            parts,
            raises,
            self.n_jobs,
            self.pre_dispatch,
            self.verbose,
        )
        outcomes = evaluate(task, self.estimator, candidates, splits)
        flat = [outcome for row in outcomes for outcome in row]
        report_failures(flat, self.error_score)

        metrics = several or metric_names(flat)
        self.cv_results_ = cv_results(candidates, outcomes, parts, metrics, self.error_score)
        self.n_splits_, self.multimetric_, self.scorer_ = len(splits), metrics is not None, scorer
        if several:
            named = (
                self.scoring
                if isinstance(self.scoring, dict)
                else dict(zip(several, several, strict=True))
            )
            self.scorer_ = {name: check_scoring(self.estimator, one) for name, one in named.items()}
        metric = self._refit_metric(metrics)
        if self.refit or not self.multimetric_:
            self._choose(metric)
        if self.refit:
            self._refit(X, y, fit_params)
        return self

    def _choose(self, metric: str) -> None:
        if callable(self.refit):
            last = len(self.cv_results_["params"]) - 1
            self.best_index_ = check_count(
                self.refit(self.cv_results_), "refit's result", least=0, most=last
            )
        else:
            self.best_index_ = self.cv_results_[f"rank_test_{metric}"].argmin()
            if self.select == "simplest":
                self.best_index_ = simplest_of_tied(self.cv_results_, metric)
            self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = self.cv_results_["params"][self.best_index_]

    def _refit(self, X: Any, y: Any, fit_params: Params) -> None:
        start = time.perf_counter()
        model = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        self.best_estimator_ = model.fit(X, y, **fit_params)
        self.refit_time_ = time.perf_counter() - start
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
