"""The classifier and the regressor that tune themselves on given descriptors."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context

from ..._pairwise.copies import first_copies
from ..._samples.domains import WithDomains
from ..._samples.sourced import spans_of
from ..._utils.types import Array, Input
from ..._utils.validation import check_weights
from ...divergences._interface import Divergence
from ..base import DescriptorEstimator, spoilt_matrices
from .base import HeldOut, SelfTuning
from .coordinates import Geometry
from .problem import Facts
from .stack import Stack, Training
from .targets import Classifying, Regressing
from .views.base import Inputs
from .views.given import GivenView


class _OnDescriptors(SelfTuning, DescriptorEstimator):
    """A stack of one view, which has no name."""

    alpha: float
    beta: float
    divergence: str | Divergence
    n_jobs: int | None

    def _fit(
        self,
        X: Input,
        y: ArrayLike,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None,
        cv: Input,
    ) -> HeldOut:
        if self.divergence == "precomputed":
            raise ValueError(
                f"{type(self).__name__} needs the descriptors, not precomputed divergences."
            )
        samples = self._read_training(X)
        weights = check_weights(sample_weight, len(samples))
        spans, spoilt = spans_of(WithDomains.strip(X)), partial(spoilt_matrices, samples)
        problem, rows = self._pose(
            y, Facts(weights, first_copies(samples), groups, spans, spoilt), cv
        )

        geometry = Geometry(self.n_jobs, self.alpha, self.beta, self.divergence)
        training = Training(Inputs(None, samples, None).take(rows), problem.y, problem, geometry)
        view = GivenView()
        choice = self._fit_stack(Stack({"": view}), training)

        members = list(view.members.values())
        self.kernel_, self.tangent_space_ = vars(members[0]).get("kernel"), view.space
        self.block_importances_ = view.block_importances(self._stack.weights[""])
        self.block_names_ = samples.names
        ridges = np.array([member.relative_ridge for member in members])
        self.cv_results_ = {**self._results(choice), "relative_ridge": ridges}
        return HeldOut(choice.held_out, rows[problem.tested], problem)

    @property
    def patterns_(self) -> Array:
        """How the sources whose power tells the targets appear on the channels."""
        self._check_fitted()
        view = self._stack.views[""]
        if (member := view.member_with_patterns) is None:
            raise AttributeError("Only a model that is fitted on matrices has patterns_.")
        return member.patterns(view.space)

    def _combined_scores(self, X: Input) -> Array:
        samples = self._read_queries(X)
        with config_context(transform_output="default"):
            return self._stack.apply(Inputs(None, samples, None))


class LogDetClassifierCV(Classifying, _OnDescriptors):
    """A classifier that needs no tuning, with probabilities.

    It averages three kernel ridge classifiers. "divergence" uses the AB log-det kernel. "spatial"
    and "entries" use Gaussian kernels in the tangent space, with more weight on the spatial
    components, or the single entries, that differ between the classes. Each finds its ridge by
    closed-form leave-one-out, and inner folds calibrate the probabilities.

    With several blocks, "spatial" also weights each block by how well it separates the classes,
    "power" does the same without the matrix logarithm, and the inner folds weight all four.
    Descriptors that are no matrices get "divergence" alone. From between 1200 and 3000 samples on,
    depending on their size, the models rest on landmarks, and time and memory grow linearly.

    Parameters
    ----------
    alpha, beta, divergence
        The divergence of the first model: see `LogDetKernel`. The others work in its tangent space,
        or in that of the AB family if it has none.
    cv : int or splitter, default=None
        The inner folds. None is five stratified, contiguous ones, or with ``groups`` up to five
        that keep each group whole. Windows that overlap stay together. Copies of a sample are
        merged, and count as its weight.
    class_weight : dict or "balanced", default=None
        Multiplies each class's odds. With "balanced", `predict` aims at balanced accuracy.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    cv_results_ : dict
        For each model (``member``), its ``weight`` and ``relative_ridge``, and its ``accuracy``
        and ``squared_error`` on the inner folds. ``pandas.DataFrame`` shows it as a table.
    block_importances_ : ndarray of shape (n_blocks,) or None
        The weights that were learnt for the blocks, which sum to 1. They are no test: also
        without any effect, some blocks get more than others.
    block_names_ : list of str or None
        Their names, if they came as a table or a dict.
    patterns_ : ndarray of shape (n, n) or (n_blocks, n, n)
        Each row shows how a source appears on the channels, as ``mne.viz.plot_topomap`` takes it.
        The source whose power tells the targets best comes first.
    outliers_ : ndarray
        The indices of the few training samples that were left out, since a channel's power is
        grossly unlike that in their class.
    kernel_ : LogDetKernel
        The first model's kernel.
    tangent_space_ : TangentSpace or None
        What the others start from.

    Examples
    --------
    >>> from sklearn_logdet import LogDetClassifierCV
    >>> from sklearn_logdet.datasets import make_spd_classes
    >>> X, y = make_spd_classes(60, separation=1.5, random_state=0)
    >>> model = LogDetClassifierCV().fit(X[:40], y[:40])
    >>> model.score(X[40:], y[40:]), model.cv_results_["member"]
    (1.0, ['divergence', 'spatial', 'entries'])
    """

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        cv: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.cv = cv
        self.class_weight = class_weight
        self.n_jobs = n_jobs


class LogDetRegressorCV(Regressing, _OnDescriptors):
    """A regressor that needs no tuning, for one target or several.

    It has the kernel ridge models of `LogDetClassifierCV`, and "tangent", which is nearly ridge
    regression in the tangent space. The inner folds weight them.

    Parameters
    ----------
    alpha, beta, divergence, n_jobs
        See `LogDetClassifierCV`.
    cv : int or splitter, default=None
        The inner folds. None is five contiguous ones, or interleaved ones if y is sorted, or with
        ``groups`` up to five that keep each group whole.

    Attributes
    ----------
    cv_results_ : dict
        For each model (``member``), its ``weight`` and ``relative_ridge``, and its ``r2`` on the
        inner folds.
    outliers_ : ndarray
        As for `LogDetClassifierCV`, and those whose target lies far beyond all others although the
        other samples predict no such thing.
    block_importances_, block_names_, patterns_, kernel_, tangent_space_
        See `LogDetClassifierCV`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import LogDetRegressorCV
    >>> from sklearn_logdet.datasets import make_spd_classes
    >>> X, _ = make_spd_classes(80, random_state=0)
    >>> y = np.log(X[:, 0, 0])
    >>> LogDetRegressorCV().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95
    True
    """

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        cv: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.cv = cv
        self.n_jobs = n_jobs
