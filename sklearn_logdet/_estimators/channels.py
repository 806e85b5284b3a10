"""Selecting the channels on which the targets show."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._samples.domains import WithDomains
from .._samples.matrices import Matrices, MatrixSamples
from .._samples.reading import as_matrices
from .._tiles import tiling
from .._utils.base import ChannelNamesMixin, atomic
from .._utils.indices import slices
from .._utils.types import Array
from .._utils.validation import check_count
from ..divergences._alpha_beta.divergence import resolve_measure
from ..divergences._interface import Divergence, Iteration
from ..divergences._measure import Measure
from .contrast import Reduction

_ONE_BY_ONE = 64  # Of more channels, a share is dropped in each round.
_BATCH_ENTRIES = 2**22


class ChannelSelector(ChannelNamesMixin, Reduction):
    """Keep the channels on which the classes' centroids differ most.

    Channels are dropped in turn, each time the one without which most divergence remains between
    the centroids. So a channel may stay because it helps to cancel the noise on another. All blocks
    keep the same channels. A continuous y is treated as in `LogDetProjection`.

    Parameters
    ----------
    n_channels : int, default=None
        Number of channels to keep. None is half of them.
    target : {"auto", "classes", "continuous"}, default="auto"
        What y holds: see `stats.permutation_test`.
    alpha, beta, divergence, n_jobs
        See `ab_mean`.

    Attributes
    ----------
    support_ : ndarray of shape (n,)
        True for the channels that are kept.
    ranking_ : ndarray of shape (n,)
        1 for those, 2 for the last one that was dropped, and so on.
    classes_ : ndarray of shape (n_classes,) or None
        The class labels, or None for a continuous y.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import ChannelSelector
    >>> X = [np.diag([1.0, 1, 1]), np.diag([1.1, 5, 1])]
    >>> ChannelSelector(1).fit(X, ["rest", "move"]).get_feature_names_out(["Cz", "C3", "C4"])
    array(['C3'], dtype=object)
    """

    def __init__(
        self,
        n_channels: int | None = None,
        *,
        target: str = "auto",
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        n_jobs: int | None = None,
    ) -> None:
        self.n_channels = n_channels
        self.target = target
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose channels from matrices X of shape (n_samples, n, n), or blocks, and their y."""
        matrices, contrast = self._read_labelled(X, y, sample_weight)
        if any(run.size != matrices.size for run in matrices.runs):
            raise ValueError(
                f"X holds {matrices.layout}, which cannot share their channels. Select those of "
                "each size apart."
            )
        n = matrices.size
        wanted = (n + 1) // 2 if self.n_channels is None else self.n_channels
        wanted = check_count(wanted, f"n_channels, with n_features={n},", most=n)
        measure = resolve_measure(self.divergence, self.alpha, self.beta, None)
        means = contrast.centroids(matrices, measure, Iteration(tol=1e-8, n_jobs=self.n_jobs))
        centroids, symmetric = matrices.like(means), Measure(measure.divergence, "mean")

        kept, self.ranking_ = np.arange(n), np.ones(n, int)
        while len(kept) > wanted:
            left = self._without_each(centroids, kept, symmetric)
            count = min(1 + max(len(kept) - _ONE_BY_ONE, 0) // 4, len(kept) - wanted)
            dropped = np.argsort(-left, kind="stable")[:count]
            self.ranking_[kept[dropped]] = len(kept) - wanted + 1 - np.arange(count)
            kept = np.delete(kept, dropped)
        self.support_ = self.ranking_ == 1
        return self

    def _without_each(self, centroids: MatrixSamples, kept: Array, measure: Measure) -> Array:
        """Return the divergence that remains between the centroids without each channel."""
        stack, size = np.concatenate(centroids.stacks, axis=1), len(kept) - 1
        first, second = np.triu_indices(len(stack), 1)
        others = np.array([np.delete(kept, k) for k in range(len(kept))])
        weights = np.ones(centroids.n_blocks) if centroids.weights is None else centroids.weights
        left = []
        for part in slices(len(kept), _BATCH_ENTRIES // stack.size):
            reduced = stack[:, :, others[part, :, None], others[part, None, :]]
            X, per_class = Matrices(reduced.reshape(-1, size, size)), reduced[0, :, :, 0, 0].size
            rows, columns = (
                (classes[:, None] * per_class + np.arange(per_class)).ravel()
                for classes in (first, second)
            )
            values = tiling.compare_listed(X, X, rows, columns, measure, n_jobs=self.n_jobs)
            left.append(weights @ values.reshape(len(first), len(weights), -1).sum(axis=0))
        return np.concatenate(left)

    def transform(self, X: Any) -> Any:
        """Return the rows and columns of the kept channels, in their own order."""
        matrices, kept = as_matrices(self._read_queries(X)), np.flatnonzero(self.support_)
        selected = [stack[:, :, kept[:, None], kept] for stack in matrices.stacks]
        return WithDomains.carry(X, matrices.output(selected))

    def get_support(self, indices: bool = False) -> Array:
        """Return the mask of the kept channels, or their `indices`."""
        self._check_fitted()
        return np.flatnonzero(self.support_) if indices else self.support_

    def _count_channels(self) -> int:
        return len(self.support_)

    def _names_out(self, channels: list[str]) -> list[str]:
        return [channels[k] for k in np.flatnonzero(self.support_)]
