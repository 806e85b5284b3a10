"""Steps that give a covariance a structure: time delays before it, blocks after it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._samples.domains import WithDomains
from .._samples.reading import as_unchecked_stacks
from .._utils.base import ChannelNamesMixin, StackEstimator, StackOutputMixin, atomic
from .._utils.types import Array
from .._utils.validation import check_count
from .signals import Signals
from .transformer import SignalTransformer


class TimeDelay(ChannelNamesMixin, SignalTransformer):
    """Stack each signal on delayed copies of itself, so that its covariance sees the spectrum.

    The output has ``n_channels * (1 + n_delays)`` rows, the undelayed ones first, and is shorter
    by the longest delay: nothing wraps round.

    Parameters
    ----------
    delays : int or sequence of int, default=2
        The delays in time samples. A number k means 1, 2, ..., k.
    rowvar : bool, default=None
        See `CovarianceDescriptor`. The output always has its channels in rows.

    Examples
    --------
    >>> from sklearn_logdet import TimeDelay
    >>> TimeDelay(1).fit_transform([[[1, 2, 3]]]).tolist()
    [[[2.0, 3.0], [1.0, 2.0]]]
    """

    _depends_on = ("band", "rate")

    def __init__(self, delays: int | Sequence[int] = 2, *, rowvar: bool | None = None) -> None:
        self.delays = delays
        self.rowvar = rowvar

    def _fit(self, signals: Signals, y: Any) -> None:
        delays: Any = self.delays
        listed = delays if np.ndim(delays) else range(1, check_count(delays, "delays") + 1)
        self.delays_ = [0, *sorted({check_count(delay, "each delay") for delay in listed})]

    def _names_out(self, channels: list[str]) -> list[str]:
        return [f"{name}[t-{k}]" if k else name for k in self.delays_ for name in channels]

    def _transform(self, signals: Signals) -> Any:
        longest = self.delays_[-1]
        signals.check_long_enough(longest + 1, f"a delay of {longest}", "use shorter delays")

        def stack_delays(stack: Array) -> Array:
            end = stack.shape[2]
            return np.concatenate(
                [stack[:, :, longest - k : end - k] for k in self.delays_], axis=1
            )

        return signals.map(stack_delays)


class BlockDiagonal(ChannelNamesMixin, StackOutputMixin, StackEstimator):
    """Keep only the diagonal blocks of each matrix, such as the bands of a filter bank.

    The AB divergence between the results is the sum of those between their blocks. That sum
    takes far less time if you pass the blocks themselves: see `Blocks` and `FilterBankCovariance`.

    Parameters
    ----------
    block_sizes : int or sequence of int, default=1
        The size of every block, or of each in turn.

    Examples
    --------
    >>> from sklearn_logdet import BlockDiagonal
    >>> BlockDiagonal([2, 1]).fit_transform([[[3, 1, 1], [1, 3, 1], [1, 1, 3]]]).tolist()
    [[[3, 1, 0], [1, 3, 0], [0, 0, 3]]]
    """

    def __init__(self, block_sizes: int | Sequence[int] = 1) -> None:
        self.block_sizes = block_sizes

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check that the blocks tile matrices X of shape (n_samples, n, n)."""
        parts, _ = as_unchecked_stacks(self._prepare(WithDomains.strip(X), reset=True))
        n = self.n_features_in_ = parts[0].stack.shape[-1]
        sizes = [check_count(size, "each block size") for size in np.atleast_1d(self.block_sizes)]
        sizes = sizes if np.ndim(self.block_sizes) else sizes * (n // sizes[0])
        if sum(sizes) != n:
            raise ValueError(
                f"block_sizes={self.block_sizes} do not add up to the matrix size, {n}."
            )
        blocks = np.repeat(np.arange(len(sizes)), sizes)
        self.mask_ = blocks[:, None] == blocks
        return self

    def transform(self, X: Any) -> Any:
        """Return the matrices with zeros outside the blocks."""
        self._check_fitted()
        parts, restore = as_unchecked_stacks(self._prepare(WithDomains.strip(X), reset=False))
        for part in parts:
            self._check_size(part.stack)
        return WithDomains.carry(X, restore([part.stack * self.mask_ for part in parts]))
