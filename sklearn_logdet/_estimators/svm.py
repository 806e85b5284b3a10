"""Support vector machines on the AB log-det kernel."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC, SVR
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from .._pairwise.functions import row_blocks
from .._pairwise.sources import Source
from .._samples.domains import WithDomains
from .._samples.matrices import MatrixSamples
from .._samples.sourced import spans_of
from .._utils.base import atomic
from .._utils.indices import above_diagonal
from .._utils.overlaps import redundancy, splits_in_time
from .._utils.spoilt import wild_targets
from .._utils.types import Array
from .._utils.validation import as_classes, as_targets, check_real, check_weights, class_weights
from ..divergences._interface import Divergence
from .calibration import fit_softmax, has_evidence
from .kernel import KernelEstimator
from .tuning import Task, indicators, standard_deviation

_MOST_DENSE_CLASSES = 20


class _SupportVectorMachine(KernelEstimator):
    C: float | str
    correction: str | None

    def _given_C(self) -> float | None:
        is_auto = isinstance(self.C, str) and self.C == "auto"
        return None if is_auto else check_real(self.C, "C, unless it is 'auto',", above=0)

    def _fit_machine(
        self, machine: Any, source: Source, y: Array, weights: Array, task: Task
    ) -> Array:
        """Fit a scikit-learn machine, and return the kernel that it was given."""
        kernel, self.C_ = self._fit_kernel(source, self.correction, [task], weights)
        machine.C = self.C_
        with config_context(assume_finite=True):  # All of its input is checked already.
            self.svm_ = machine.fit(
                kernel, y, sample_weight=None if (weights == 1).all() else weights
            )
        self.n_iter_ = machine.n_iter_
        self.dual_coef_, self.intercept_ = machine.dual_coef_, machine.intercept_
        # A correction mixes all columns. Without one, the support alone decides.
        needs_all = self._negative_part is not None or not len(machine.support_)
        self._columns = np.arange(len(source)) if needs_all else machine.support_
        self._training = source[self._columns]
        self._coefficients = _one_vs_one_coefficients(machine)[self._columns]
        return kernel

    @property
    def support_vectors_(self) -> Any:
        """The support descriptors: an array of shape (n_support, n, n), for matrices."""
        if not hasattr(self, "svm_") or self.is_precomputed:
            raise AttributeError("support_vectors_ needs an estimator fitted on descriptors.")
        kept = self._training.descriptors()
        support = (
            kept
            if len(kept) == len(self.support_) and self._negative_part is None
            else kept[self.svm_.support_]
        )
        return np.array(support) if isinstance(support, MatrixSamples) else support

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


def _with_weight(
    source: Source, y: Array, sample_weight: ArrayLike | None
) -> tuple[Array, Source, Array, Array]:
    """Return the indices, samples, targets and weights where the weight is above zero.

    libsvm would drop the others itself, and misnumber the rest.
    """
    weights = check_weights(sample_weight, len(source))
    used = np.flatnonzero(weights)
    return used, source if len(used) == len(source) else source[used], y[used], weights[used]


def _one_vs_one_coefficients(machine: Any) -> Any:
    """Return libsvm's coefficients, with samples in rows and pairs of classes in columns.

    One matrix product then gives all margins, several times faster than libsvm's own loop. A
    sample takes part only in the pairs of its own class, so with many classes they are sparse.
    """
    shape = machine.shape_fit_[0], len(machine.intercept_)
    n_classes = len(machine.dual_coef_) + 1
    rows, columns = np.broadcast_to(machine.support_, machine.dual_coef_.shape), np.zeros(1, int)
    if n_classes > 2:
        own, rivals = np.repeat(np.arange(n_classes), machine.n_support_), np.arange(n_classes - 1)
        _, first, second = above_diagonal(n_classes)
        numbers = np.zeros((n_classes, n_classes), np.int32)
        numbers[first, second] = numbers[second, first] = np.arange(len(first))
        columns = numbers[own, rivals[:, None] + (rivals[:, None] >= own)]
    if n_classes > _MOST_DENSE_CLASSES:
        return sparse.csr_array(
            (machine.dual_coef_.ravel(), (rows.ravel(), columns.ravel())), shape
        )
    coefficients = np.zeros(shape)
    coefficients[rows, columns] = machine.dual_coef_
    return coefficients


def _margin_table(margins: Array, n_classes: int) -> Array:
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
        The kernel is ``exp(-gamma * divergence)``. "scale" lets the training data choose between
        a nearly linear kernel and one as wide as the typical divergence.
    relative_gamma : float, default=None
        See `LogDetKernel`.
    C : float or "auto", default="auto"
        Inverse strength of the regularisation. "auto" follows the leave-one-out error of a ridge
        regression on the same kernel, with the same weights.
    correction : {"auto", "clip", "flip", None}, default="auto"
        See `LogDetKernel`. Prediction keeps only the support descriptors, unless a correction
        changes the kernel: then it needs all of them.
    divergence : "ab", "precomputed" or Divergence, default="ab"
        See `LogDetDistance`.
    symmetrize : {"mean", "jensen", None}, default="mean"
        See `LogDetKernel`.
    probability : bool, default=False
        Enables `predict_proba`: a softmax of the class margins, with a temperature and a share of
        the classes' sizes that five-fold cross-validation fits. `predict` then returns the most
        probable class.
    class_weight : dict or "balanced", default=None
        As in scikit-learn's SVC, except that "balanced" counts each sample by its weight.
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

    _offsets: Array | float = 0.0  # Of the classes' log-probabilities.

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
        labels = as_classes(y, len(source))
        used, source, labels, weights = _with_weight(source, labels, sample_weight)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                "y has only one class among the samples with a sample_weight above zero; two are "
                "needed."
            )
        of_classes = class_weights(self.class_weight, self.classes_, codes, weights)
        machine = SVC(
            kernel="precomputed",
            class_weight=self.class_weight and dict(zip(self.classes_, of_classes, strict=True)),
            decision_function_shape=self.decision_function_shape,
            break_ties=self.break_ties,
            shrinking=self.shrinking,
            tol=self.tol,
            cache_size=self.cache_size,
            max_iter=self.max_iter,
        )
        task = Task(indicators(codes), weights * of_classes[codes], self._given_C())
        kernel = self._fit_machine(machine, source, labels, weights, task)
        self.support_, self.n_support_ = used[machine.support_], machine.n_support_
        self._inverse_temperature: Any = None
        if self.probability:
            spans = spans_of(WithDomains.strip(X))
            self._inverse_temperature, self._offsets = self._calibrate(
                kernel, codes, weights, of_classes, None if spans is None else spans[used]
            )
        return self

    def _calibrate(
        self, kernel: Array, codes: Array, weights: Array, of_classes: Array, spans: Array | None
    ) -> tuple[float, Array]:
        # Copies become one sample, or they would be tested on each other.
        copies = np.column_stack([(kernel == kernel.diagonal()[:, None]).argmax(axis=1), codes])
        _, firsts, owners = np.unique(copies, axis=0, return_index=True, return_inverse=True)
        codes, weights = codes[firsts], np.bincount(owners.ravel(), weights)
        labels, n_classes = self.classes_[codes], len(self.classes_)

        def worst_margins(train: Array, test: Array) -> Array:
            machine = clone(self.svm_)
            machine.fit(kernel[np.ix_(firsts[train], firsts[train])], labels[train], weights[train])
            rows = kernel[np.ix_(firsts[test], firsts[train])]
            coefficients = _one_vs_one_coefficients(machine)
            margins = (
                rows[block] @ coefficients + machine.intercept_
                for block in row_blocks(len(rows), n_classes**2)
            )
            return np.concatenate([_margin_table(part, n_classes).min(axis=2) for part in margins])

        everyone, n_folds = np.arange(len(codes)), min(5, int(np.bincount(codes).min()))
        splits = [(everyone, everyone)]  # All there is if a class has one sample.
        if n_folds > 1:
            seed = self.random_state
            folds = StratifiedKFold(n_folds, shuffle=seed is not None, random_state=seed)
            splits = list(folds.split(codes, codes))
        if spans is not None:
            spans = spans[firsts]
            in_time = splits_in_time(spans, codes, 5)
            if sum(len(b) for a, b in in_time if len(set(codes[a])) == n_classes) == len(codes):
                splits = in_time
        margins = np.empty((len(codes), n_classes))
        for train, test in splits:
            margins[test] = worst_margins(train, test)
        sizes: Array = np.bincount(codes, weights)
        if not has_evidence(everyone, codes, weights):  # The margins alone then decide.
            sizes = of_classes = np.ones(n_classes)
        return fit_softmax(margins, codes, weights, of_classes, sizes, redundancy=redundancy(spans))

    def _one_vs_one_margins(self, kernel: Array) -> Array:
        return _margin_table(kernel @ self._coefficients + self.intercept_, len(self.classes_))

    def _worst_margins(self, kernel: Array) -> Array:
        """Score each class by its worst margin, so only one that beats all others is above 0."""
        return self._one_vs_one_margins(kernel).min(axis=2)

    def _by_machine(self, X: Any, method: str) -> Array:
        def on_block(kept: Array) -> Array:
            kernel = np.zeros((len(kept), self.svm_.shape_fit_[0]))
            kernel[:, self._columns] = kept
            return getattr(self.svm_, method)(kernel)

        return self._apply(X, on_block)

    def predict(self, X: Any) -> Array:
        """Return the class of each descriptor."""
        self._check_fitted()
        if self._inverse_temperature is not None:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        if self.svm_.break_ties:
            return self._by_machine(X, "predict")
        return self.classes_[
            self._apply(
                X, lambda kernel: (self._one_vs_one_margins(kernel) > 0).sum(axis=2).argmax(axis=1)
            )
        ]

    def decision_function(self, X: Any) -> Array:
        """Return the margins, in the shape that scikit-learn's SVC gives them.

        With `probability` they are shifted to agree with `predict`, and for several classes "ovr"
        gives each class's worst margin.
        """
        self._check_fitted()
        shifts = np.zeros(len(self.classes_))
        if is_calibrated := self._inverse_temperature is not None:
            shifts += self._offsets / self._inverse_temperature
        if len(self.classes_) == 2:
            return self._apply(X, self._first_margin) + (shifts[1] - shifts[0]) / 2
        if is_calibrated and self.decision_function_shape == "ovr":
            return self._apply(X, self._worst_margins) + shifts
        return self._by_machine(X, "decision_function")

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Array:
        """Return log-probabilities of shape (n_samples, n_classes)."""
        margins = self._apply(X, self._worst_margins)
        if self._inverse_temperature is None:
            raise ValueError("This LogDetSVC was fitted with probability=False; fit it again.")
        return log_softmax(self._inverse_temperature * margins + self._offsets, axis=1)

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
    outliers_ : ndarray
        With ``C="auto"``, the samples that were left out for a wild target: see
        `LogDetRegressorCV`.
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
        weights = check_weights(sample_weight, len(source))

        def refit(weights: Array) -> Array:
            return self._fit(source, targets, weights).predict(source)

        is_wild = np.zeros(len(source), bool)
        if self._given_C() is None:  # The unit of y and the tuning rest on squares.
            is_wild = wild_targets(targets, weights, refit)
        self.outliers_ = np.flatnonzero(is_wild)
        return self._fit(source, targets, weights * ~is_wild)

    def _fit(self, source: Source, targets: Array, weights: Array) -> Self:
        used, source, targets, weights = _with_weight(source, targets, weights)
        C = self._given_C()
        unit = standard_deviation(targets, weights) if C is None else 1.0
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
        targets = targets / unit
        self._fit_machine(machine, source, targets, weights, Task(targets[:, None], weights, C))
        self.support_ = used[machine.support_]
        self.C_, self._coefficients = unit * self.C_, unit * self._coefficients
        self.dual_coef_, self.intercept_ = unit * self.dual_coef_, unit * self.intercept_
        return self

    def predict(self, X: Any) -> Array:
        """Return the predicted target of each descriptor."""
        return self._apply(X, self._first_margin)
