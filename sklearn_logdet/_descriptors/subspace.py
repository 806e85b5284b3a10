"""The subspace that all trials share, for data of reduced rank."""

from typing import Any

import numpy as np

from .._utils.base import ChannelNamesMixin
from .._utils.types import Array
from .._utils.validation import as_symmetric, check_count, check_option
from .reading import read_blocks, read_signals
from .shrinkage import clear_channels, is_flat, moments
from .signals import SignalBlocks, Signals
from .survey import unspoilt_rows
from .transformer import SignalTransformer

# Rounding to float32 leaves eigenvalues near 1e-7 in a correlation matrix; sensors stay above 1e-5.
_RANK_FLOOR = 1e-6


def pooled_covariance(signals: Signals, rows: Array | None = None) -> Array:
    """Return the mean sample covariance of all trials, or of some."""
    total = np.zeros((signals.n_channels,) * 2, signals.dtype)
    for indices, stack in signals.batches(rows):
        means, covariances = moments(stack)
        variances = covariances.diagonal(0, 1, 2).real
        signals.check_variances(indices, stack, variances)
        if (flat := is_flat(variances, means)).any():
            clear_channels(covariances, flat)
        total += covariances.sum(axis=0)
    return total / len(signals if rows is None else rows)


def principal_filters(covariance: Array) -> tuple[Array, Array]:
    """Return filters onto the range of a covariance, strongest first, and their output variances.

    Channels are standardised first, so that none is lost for having small units.
    """
    deviations = np.sqrt(np.abs(covariance.diagonal()))
    if not deviations.any():
        raise ValueError("X is flat in every channel of every trial.")
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    variances, vectors = np.linalg.eigh(covariance * scales * scales[:, None])
    kept = np.flatnonzero(variances > _RANK_FLOOR)[::-1]
    return vectors[:, kept].conj().T * scales, variances[kept]


class CommonSubspace(ChannelNamesMixin, SignalTransformer):
    """Project data of reduced rank on the subspace that it occupies.

    Average referencing, ICA and Maxwell filtering leave fewer dimensions than channels. After
    this step even the unshrunk sample covariance is positive definite.

    Parameters
    ----------
    rank : int, default=None
        Number of dimensions to keep. None keeps those with an eigenvalue above 1e-6 in the
        pooled correlation matrix.
    acts_on : {"signals", "matrices"}, default="signals"
        Whether X holds signals, or singular covariance matrices. Blocks of them share one subspace.
    rowvar : bool, default=None
        See `CovarianceDescriptor`. The output always has its channels in rows.

    Attributes
    ----------
    rank_ : int
        Number of dimensions kept.
    components_ : ndarray of shape (rank, n_channels)
        The filters.
    """

    def __init__(
        self, rank: int | None = None, *, acts_on: str = "signals", rowvar: bool | None = None
    ) -> None:
        self.rank = rank
        self.acts_on = acts_on
        self.rowvar = rowvar

    @property
    def _takes_signals(self) -> bool:
        return self.acts_on != "matrices"

    def _read_signals(self, X: Any, rowvar: bool) -> Signals:
        if self.acts_on == "matrices" and getattr(X, "ndim", 0) == 4:
            return read_blocks(X, 1, rowvar)
        return read_signals(X, rowvar)

    def _fit(self, signals: Signals, y: Any) -> None:
        check_option(self.acts_on, "acts_on", ("signals", "matrices"))
        if self.acts_on == "matrices":
            n = signals.n_channels
            filters, _ = principal_filters(_matrices(signals).reshape(-1, n, n).mean(axis=0))
        else:
            filters, _ = principal_filters(pooled_covariance(signals, unspoilt_rows(signals)))
        self.rank_ = len(filters)
        if self.rank is not None:
            self.rank_ = check_count(
                self.rank, "rank, at most that of the data,", most=len(filters)
            )
        self.components_ = filters[: self.rank_]

    def _names_out(self, channels: list[str]) -> list[str]:
        return [f"component{k}" for k in range(self.rank_)]

    def _transform(self, signals: Signals) -> Any:
        if self.acts_on == "matrices":
            return self.components_ @ _matrices(signals) @ self.components_.conj().T
        return signals.map(lambda stack: self.components_ @ stack)


def _matrices(signals: Signals) -> Array:
    if isinstance(signals, SignalBlocks):
        return as_symmetric(np.stack([block.samples for block in signals.blocks], axis=1), "X")
    return as_symmetric(signals.samples, "X")
