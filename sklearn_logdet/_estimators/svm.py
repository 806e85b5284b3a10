"""Support vector machines on the AB log-det kernel."""

import itertools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC, SVR
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from .._base import above_diagonal, atomic
from .._engine.matrices import Matrices
from .._engine.samples import Array
from .._tables import Source, unwrap
from .._validation import as_classes, as_targets, check_real, check_weights
from ..divergences import Divergence
from .calibration import fit_sharpness
from .kernel import KernelEstimator


class _SupportVectorMachine(KernelEstimator):
    C: float | str
    correction: str | None

    def _choose_C(self, n_samples: int) -> float:
        if not (isinstance(self.C, str) and self.C == "auto"):
            return check_real(self.C, "C, unless it is 'auto',", above=0)
        # A wide kernel varies in proportion to gamma, so C * gamma sets the regularisation.
        width = self.gamma_ * self.median_divergence_
        return min(max(30 / width * min(1, (1000 / n_samples) ** 0.5), 1.0), 1e4)

    def _fit_machine(
        self, machine: Any, source: Source, y: Array, sample_weight: ArrayLike | None
    ) -> tuple[Array, Array, Array]:
        """Fit a scikit-learn machine; return the kernel, targets and weights that it was given."""
        weights = check_weights(sample_weight, len(source))
        used = np.flatnonzero(weights)
        if len(used) < len(source):  # libsvm would drop them itself, and misnumber the rest.
            source, y, weights = source[used], y[used], weights[used]
            if isinstance(machine, SVC) and (y == y[0]).all():
                raise ValueError("Only one class has a sample_weight above zero; two are needed.")
        kernel = self._fit_kernel(source, self.correction)
        self.C_ = machine.C = self._choose_C(len(source))
        self.svm_ = machine.fit(kernel, y, sample_weight=None if sample_weight is None else weights)
        self.support_, self.n_iter_ = used[machine.support_], machine.n_iter_
        self.dual_coef_, self.intercept_ = machine.dual_coef_, machine.intercept_
        # A correction mixes all columns. Without one, the support alone decides.
        needs_all = self._negative_directions is not None or not len(machine.support_)
        self._columns = np.arange(len(source)) if needs_all else machine.support_
        self._training, self._coefficients = (
            source[self._columns],
            _duel_coefficients(machine)[self._columns],
        )
        return kernel, y, weights

    @property
    def support_vectors_(self) -> Any:
        """The support descriptors: an array of shape (n_support, n, n), for matrices."""
        if not hasattr(self, "svm_") or self._is_precomputed:
            raise AttributeError("support_vectors_ needs an estimator fitted on descriptors.")
        kept = unwrap(self._training)
        support = (
            kept
            if len(kept) == len(self.support_) and self._negative_directions is None
            else kept[self.svm_.support_]
        )
        return np.array(support) if isinstance(support, Matrices) else support

    def _first_margin(self, kernel: Array) -> Array:
        return kernel @ self._coefficients[:, 0] + self.intercept_[0]

    def _apply(self, X: Any, function: Callable[[Array], Array]) -> Array:
        """Apply a function of the kernel values with the descriptors that are kept."""
        queries = self._query_source(X)
        return self._map_blocks(
            queries,
            lambda values: function(self._kernel_rows(values)),
            max(self.svm_.shape_fit_[0], len(self.intercept_)),
        )


def _duel_coefficients(machine: Any) -> Array:
    """Return libsvm's coefficients with a row for each training sample, and a column for each duel.

    One matrix product then gives all margins, several times faster than libsvm's own loop.
    """
    coefficients = np.zeros((machine.shape_fit_[0], len(machine.intercept_)))
    if len(machine.intercept_) == 1:
        coefficients[machine.support_, 0] = machine.dual_coef_[0]
        return coefficients
    own = np.repeat(np.arange(len(machine.classes_)), machine.n_support_)
    for duel, (i, j) in enumerate(itertools.combinations(range(len(machine.classes_)), 2)):
        coefficients[machine.support_[own == i], duel] = machine.dual_coef_[j - 1, own == i]
        coefficients[machine.support_[own == j], duel] = machine.dual_coef_[i, own == j]
    return coefficients


def _duel_table(margins: Array, n_classes: int) -> Array:
    """Return each class's margin against each other one, and inf against itself."""
    table = np.full((len(margins), n_classes, n_classes), np.inf)
    _, i, j = above_diagonal(n_classes)
    margins = -margins if n_classes == 2 else margins  # scikit-learn turns the binary sign round.
    table[:, i, j], table[:, j, i] = margins, -margins
    return table


class LogDetSVC(ClassifierMixin, _SupportVectorMachine):
    """Support vector classifier on the AB log-det kernel.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        See `ab_divergence`.
    gamma : float or "scale", default="scale"
        See `LogDetKernel`.
    relative_gamma : float, default=None
        See `LogDetKernel`.
    C : float or "auto", default="auto"
        Inverse strength of the regularisation. "auto" is 30 over the relative gamma, times
        ``sqrt(1000 / n_samples)`` beyond 1000 samples, and kept between 1 and 10,000.
    correction : {"auto", "clip", "flip", None}, default="auto"
        See `LogDetKernel`. Prediction keeps only the support descriptors, unless a correction
        changes the kernel: then it needs all of them.
    divergence : "ab", "precomputed" or Divergence, default="ab"
        See `LogDetDistance`.
    symmetrize : {"mean", "jensen", None}, default="mean"
        See `LogDetKernel`.
    probability : bool, default=False
        Enables `predict_proba`: a softmax of the class margins, at a temperature fitted by
        five-fold cross-validation. `predict` then returns the most probable class.
    class_weight : dict or "balanced", default=None
        As in scikit-learn's SVC.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        As in scikit-learn's SVC.
    break_ties : bool, default=False
        As in scikit-learn's SVC.
    shrinking : bool, default=True
        As in scikit-learn's SVC.
    tol : float, default=1e-3
        As in scikit-learn's SVC.
    cache_size : float, default=200
        As in scikit-learn's SVC.
    max_iter : int, default=-1
        As in scikit-learn's SVC.
    random_state : int, RandomState or None, default=None
        Shuffles the folds behind `probability`. None leaves them in order.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    gamma_, C_ : float
        The values in use.
    support_ : ndarray of shape (n_support,)
        Indices of the support descriptors.
    svm_ : sklearn.svm.SVC
        The machine, whose ``n_support_``, ``dual_coef_`` and ``intercept_`` are repeated here.

    Examples
    --------
    >>> from sklearn_logdet import LogDetSVC
    >>> from sklearn_logdet.datasets import make_spd_classes
    >>> X, y = make_spd_classes(60, separation=1.5, random_state=0)
    >>> LogDetSVC().fit(X[:40], y[:40]).score(X[40:], y[40:])
    1.0
    """

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        gamma: float | str = "scale",
        relative_gamma: float | None = None,
        C: float | str = "auto",
        correction: str | None = "auto",
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        probability: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int = -1,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.relative_gamma = relative_gamma
        self.C = C
        self.correction = correction
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on descriptors X of shape (n_samples, n, n), their labels and optional weights."""
        source = self._fit_source(X)
        machine = SVC(
            kernel="precomputed",
            class_weight=self.class_weight,
            decision_function_shape=self.decision_function_shape,
            break_ties=self.break_ties,
            shrinking=self.shrinking,
            tol=self.tol,
            cache_size=self.cache_size,
            max_iter=self.max_iter,
        )
        training = self._fit_machine(machine, source, as_classes(y, len(source)), sample_weight)
        self.classes_, self.n_support_ = machine.classes_, machine.n_support_
        self._sharpness = self._calibrate(*training) if self.probability else None
        return self

    def _calibrate(self, kernel: Array, y: Array, weights: Array) -> float:
        codes = np.searchsorted(self.classes_, y)
        n_folds = min(5, int(np.bincount(codes).min()))

        def worst_margins(machine: SVC, rows: Array) -> Array:
            margins = rows @ _duel_coefficients(machine) + machine.intercept_
            return _duel_table(margins, len(self.classes_)).min(axis=2)

        margins = worst_margins(self.svm_, kernel)  # All there is if a class has one sample.
        if n_folds > 1:
            seed = self.random_state
            for train, test in StratifiedKFold(
                n_folds, shuffle=seed is not None, random_state=seed
            ).split(y, y):
                machine = clone(self.svm_).fit(
                    kernel[np.ix_(train, train)], y[train], weights[train]
                )
                margins[test] = worst_margins(machine, kernel[np.ix_(test, train)])
        return fit_sharpness(margins, codes, weights)

    def _duels(self, kernel: Array) -> Array:
        return _duel_table(kernel @ self._coefficients + self.intercept_, len(self.classes_))

    def _worst_margins(self, kernel: Array) -> Array:
        """Score each class by its worst margin, so only one that beats all others is above 0."""
        return self._duels(kernel).min(axis=2)

    def _by_machine(self, X: Any, method: str) -> Array:
        def on_block(kept: Array) -> Array:
            kernel = np.zeros((len(kept), self.svm_.shape_fit_[0]))
            kernel[:, self._columns] = kept
            return getattr(self.svm_, method)(kernel)

        return self._apply(X, on_block)

    def predict(self, X: Any) -> Array:
        """Return the class of each descriptor."""
        self._check_fitted()
        if self._sharpness is not None:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        if self.svm_.break_ties:
            return self._by_machine(X, "predict")
        return self.classes_[
            self._apply(X, lambda kernel: (self._duels(kernel) > 0).sum(axis=2).argmax(axis=1))
        ]

    def decision_function(self, X: Any) -> Array:
        """Return the margins, in the shape that scikit-learn's SVC gives them.

        With `probability` and several classes, "ovr" gives each class's worst margin.
        """
        self._check_fitted()
        if (
            self._sharpness is not None
            and len(self.classes_) > 2
            and self.decision_function_shape == "ovr"
        ):
            return self._apply(X, self._worst_margins)
        if len(self.classes_) == 2:
            return self._apply(X, self._first_margin)
        return self._by_machine(X, "decision_function")

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (n_samples, n_classes)."""
        margins = self._apply(X, self._worst_margins)
        if self._sharpness is None:
            raise ValueError("This LogDetSVC was fitted with probability=False; fit it again.")
        return log_softmax(self._sharpness * margins, axis=1)

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (n_samples, n_classes)."""
        return np.exp(self.predict_log_proba(X))


class LogDetSVR(RegressorMixin, _SupportVectorMachine):
    """Support vector regressor on the AB log-det kernel.

    Parameters
    ----------
    alpha, beta, gamma, relative_gamma, C, correction, divergence, symmetrize
        See `LogDetSVC`.
    epsilon : float, default=None
        Errors up to this size, in the units of y, cost nothing. None is 0.1. With ``C="auto"``, y
        is divided by its standard deviation first, so that its units do not matter, and None is
        0.1 of that.
    shrinking, tol, cache_size, max_iter, n_jobs, verbose
        See `LogDetSVC`.

    Attributes
    ----------
    gamma_, C_ : float
        The values in use.
    support_ : ndarray of shape (n_support,)
        Indices of the support descriptors.
    svm_ : sklearn.svm.SVR
        The machine. ``dual_coef_`` and ``intercept_`` are repeated here, in the units of y.
    """

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        gamma: float | str = "scale",
        relative_gamma: float | None = None,
        C: float | str = "auto",
        correction: str | None = "auto",
        divergence: str | Divergence = "ab",
        symmetrize: str | None = "mean",
        epsilon: float | None = None,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int = -1,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.relative_gamma = relative_gamma
        self.C = C
        self.correction = correction
        self.divergence = divergence
        self.symmetrize = symmetrize
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on descriptors X of shape (n_samples, n, n), their targets and optional weights."""
        source = self._fit_source(X)
        targets = column_or_1d(as_targets(y, len(source)), warn=True)
        used = targets[check_weights(sample_weight, len(source)) > 0]
        unit = float(used.std()) if self.C == "auto" and np.ptp(used) else 1.0
        machine = SVR(
            kernel="precomputed",
            epsilon=0.1
            if self.epsilon is None
            else check_real(self.epsilon, "epsilon", least=0) / unit,
            shrinking=self.shrinking,
            tol=self.tol,
            cache_size=self.cache_size,
            max_iter=self.max_iter,
        )
        self._fit_machine(machine, source, targets / unit, sample_weight)
        self.C_, self._coefficients = unit * self.C_, unit * self._coefficients
        self.dual_coef_, self.intercept_ = unit * self.dual_coef_, unit * self.intercept_
        return self

    def predict(self, X: Any) -> Array:
        """Return the predicted target of each descriptor."""
        return self._apply(X, self._first_margin)
