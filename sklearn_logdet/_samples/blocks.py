"""Samples that are several matrices each."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from .._linalg import costs
from .._linalg.protocols import LOG_DETERMINANT
from .._utils.indices import slices
from .._utils.storage import decoded, encoded
from .._utils.types import Array
from .._utils.validation import check_weights
from .base import Tile
from .matrices import Matrices, MatrixSamples
from .parts import Part, read_parts

_SECONDS_FOR_OWN_TILE = 2e-4  # Of one block's spectra. Less work goes to the lanes with others.


class Blocks(MatrixSamples, tag="blocks"):
    """Samples of several matrices each, with a weight and a name for each block.

    The divergence of two samples is the weighted sum over their blocks. An array of shape
    (n_samples, n_blocks, n, n), a table with a matrix in each cell, and a list of each sample's
    matrices are read as blocks without this class. It adds weights, and joins separate stacks.
    Cross-validation splits it like an array. ``np.asarray`` gives the matrices back: in that
    shape or, if their sizes differ, as objects of shape (n_samples, n_blocks).

    Parameters
    ----------
    X : dict or array-like
        One of those forms, or a dict from names to stacks of shape (n_samples, n, n) or
        (n_samples, n_blocks, n, n). The stacks may differ in n.
    weights : array-like of shape (n_blocks,) or dict by name, default=None
        Non-negative factors on the blocks' divergences. None is 1 for each.

    Attributes
    ----------
    names : list of str or None
        From a dict's keys or a table's columns.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import Blocks, pairwise_divergences
    >>> meg, eeg = np.array([np.eye(3), 4 * np.eye(3)]), np.array([np.eye(2), 4 * np.eye(2)])
    >>> X = Blocks({"meg": meg, "eeg": eeg}, weights=[1 / 3, 1 / 2])
    >>> pairwise_divergences(X).round(3)
    array([[0.   , 1.785],
           [1.785, 0.   ]])
    """

    def __init__(self, X: Any, *, weights: Any = None) -> None:
        if isinstance(X, Blocks):
            vars(self).update(X.state(), derived={})
        else:
            self._check_and_keep(*read_parts(X, "X"))
        if weights is not None:
            weights = check_weights(self._by_position(weights), self.n_blocks, "weights")
            self.weights = None if (weights == 1).all() else weights

    def _by_position(self, weights: Any) -> Any:
        if not hasattr(weights, "items"):  # As a dict and a pandas Series have.
            return weights
        named = {str(key): weight for key, weight in weights.items()}
        for names in (self.names or [""], map(str, range(self.n_blocks))):
            if set(keys := list(names)) == named.keys():
                return [named[key] for key in keys]
        raise ValueError(
            f"weights has the keys {list(named)}, but the blocks' names are {self.names}."
        )

    @classmethod
    def from_parts(cls, parts: list[Part], names: list[str] | None) -> Self:
        """Check stacks that have been read."""
        self = object.__new__(cls)
        self._check_and_keep(parts, names)
        return self

    @classmethod
    def from_runs(cls, runs: Sequence[Matrices], count: int) -> Self:
        """Return `count` samples with these `runs`, and without names or weights."""
        return cls.from_state(
            {"by_size": tuple(runs), "count": count, "names": None, "weights": None}
        )

    def _check_and_keep(self, parts: list[Part], names: list[str] | None) -> None:
        self.count, self.names, self.weights = len(parts[0].stack), names, None
        self.derived: dict[Any, Any] = {}
        checked = (
            Matrices(stack.reshape(-1, *stack.shape[-2:]), name, stack.shape[:-2])
            for stack, name in parts
        )
        by_size = itertools.groupby(checked, lambda matrices: matrices.size)
        self.by_size = tuple(_interleaved(list(run), self.count) for _, run in by_size)

    def state(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("by_size", "count", "names", "weights")}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return super().from_state({**state, "derived": {}})

    def __getstate__(self) -> dict[str, Any]:
        return encoded(self.state())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(decoded(state), derived={})

    def _with_runs(self, runs: Sequence[Matrices], count: int) -> Self:
        return self.from_state({**self.state(), "by_size": tuple(runs), "count": count})

    @property
    def runs(self) -> tuple[Matrices, ...]:
        return self.by_size

    @property
    def counts(self) -> list[int]:
        """The number of blocks in each run."""
        return [len(run) // max(self.count, 1) for run in self.runs]

    def __len__(self) -> int:
        return self.count

    def __repr__(self) -> str:
        return f"<Blocks: {len(self)} samples, {self.layout}>"

    def __getitem__(self, key: Any) -> Self:
        if isinstance(key, tuple) and (len(key) != 2 or key[1] is not Ellipsis):
            raise TypeError("Blocks are indexed by sample alone. For more, use np.asarray first.")
        chosen = np.atleast_1d(np.arange(len(self))[key])
        runs = [
            run[(chosen[:, None] * count + np.arange(count)).ravel()]
            for run, count in zip(self.runs, self.counts, strict=True)
        ]
        return self._with_runs(runs, len(chosen))

    def followed_by(self, others: Sequence[Self]) -> Self:
        by_run = zip(self.runs, *(other.runs for other in others), strict=True)
        runs = [first.followed_by(rest) for first, *rest in by_run]
        return self._with_runs(runs, len(self) + sum(map(len, others)))

    @property
    def size(self) -> int:
        return max(run.size for run in self.runs)

    @property
    def dimension(self) -> int:
        return sum(run.size * count for run, count in zip(self.runs, self.counts, strict=True))

    @property
    def n_blocks(self) -> int:
        return sum(self.counts)

    @property
    def layout(self) -> str:
        sizes = zip(self.counts, self.runs, strict=True)
        text = " and ".join(f"{k} block{'s' * (k > 1)} of size {run.size}" for k, run in sizes)
        return text if self.weights is None else f"{text} with {_describe(self.weights)}"

    @property
    def is_complex(self) -> bool:
        return any(run.is_complex for run in self.runs)

    @property
    def log_scales(self) -> Array:
        logs = (run.summary[:, LOG_DETERMINANT].reshape(len(self), -1) for run in self.runs)
        return np.sum([part.sum(axis=1) for part in logs], axis=0) / self.dimension

    @property
    def matrices(self) -> Array:  # type: ignore[override]
        """The matrices as one array."""
        return self.join(self.stacks)

    def join(self, stacks: Sequence[Array]) -> Array:
        if len({stack.shape[2:] for stack in stacks}) == 1:
            return stacks[0] if len(stacks) == 1 else np.concatenate(stacks, axis=1)
        joined = np.empty((len(stacks[0]), self.n_blocks), dtype=object)
        blocks = (block for stack in stacks for block in stack.swapaxes(0, 1))
        for k, block in enumerate(blocks):
            for sample, matrix in enumerate(block):
                joined[sample, k] = matrix
        return joined

    def unjoin(self, matrices: Array) -> list[Array]:
        parts = np.split(matrices, np.cumsum(self.counts)[:-1], axis=1)
        return [np.array(part.tolist()) if part.dtype == object else part for part in parts]

    def like(self, matrices: Array) -> Self:
        runs = [Matrices(stack.reshape(-1, *stack.shape[2:])) for stack in self.unjoin(matrices)]
        return self._with_runs(runs, len(matrices))

    def output(self, stacks: Sequence[Array]) -> Any:
        if self.weights is None and self.names is None and len(stacks) == 1:
            return stacks[0]
        blocks = self.from_parts([Part(stack, "The output") for stack in stacks], self.names)
        blocks.weights = self.weights
        return blocks

    def content(self, index: int) -> list[Array]:
        return [stack[index] for stack in self.stacks]

    def factor(self) -> None:
        for run in self.runs:
            run.factor()

    def seconds_per_pair(self) -> float:
        return sum(map(np.multiply, self.counts, (run.seconds_per_pair() for run in self.runs)))

    def split(self, pairs: Tile) -> Iterator[tuple[Tile, Array]]:
        every_weight = np.ones(self.n_blocks) if self.weights is None else self.weights
        by_run = np.split(every_weight, np.cumsum(self.counts)[:-1])
        for own, other, weights in zip(self.runs, pairs.Y.runs, by_run, strict=True):
            seconds = len(pairs) * costs.lane_seconds(own.size)
            # A grid reads each matrix once, so it is faster wherever it fills the lanes by itself.
            is_grid = pairs.is_grid and seconds > _SECONDS_FOR_OWN_TILE
            rows, columns = (pairs.rows, pairs.columns) if is_grid else pairs.listed()
            rows, columns = rows[:, None] * len(weights), columns[:, None] * len(weights)
            used = np.flatnonzero(weights)
            step = 1 if is_grid else 8 * (1 + int(_SECONDS_FOR_OWN_TILE / seconds))
            for blocks in (used[part] for part in slices(len(used), step)):
                indices = (rows + blocks).ravel(), (columns + blocks).ravel()
                yield Tile(own, other, *indices, is_grid, pairs.backend), weights[blocks]

    def spectra(self, other: Self, pairs: Tile) -> tuple[Array, Array]:
        found = [part.spectra for part, _ in self.split(pairs)]
        errors = [error.reshape(len(pairs), -1).max(axis=1) for _, error in found]
        return _stacked([logs for logs, _ in found], len(pairs)), np.max(errors, axis=0)

    def careful_spectra(self, other: Self, pairs: Tile) -> Array:
        parts = (part for part, _ in self.split(pairs))
        return _stacked([part.X.careful_spectra(part.Y, part) for part in parts], len(pairs))


def _stacked(spectra: list[Array], n_pairs: int) -> Array:
    """Return the spectra of the block-diagonal matrices, from those of tiles of their blocks."""
    by_block = (logs.reshape(len(logs), n_pairs, -1).swapaxes(1, 2) for logs in spectra)
    return np.concatenate([logs.reshape(-1, n_pairs) for logs in by_block])


def _interleaved(parts: list[Matrices], n_samples: int) -> Matrices:
    """Return the matrices of all parts, sample after sample."""
    if len(parts) == 1:
        return parts[0]
    positions = np.split(np.arange(sum(map(len, parts))), np.cumsum(list(map(len, parts)))[:-1])
    order = np.hstack([own.reshape(n_samples, -1) for own in positions])
    return parts[0].followed_by(parts[1:])[order.ravel()]


def _describe(weights: Array) -> str:
    if len(weights) <= 8:
        return f"the weights {weights.tolist()}"
    return f"weights whose checksum is {zlib.crc32(weights.tobytes()):08x}"
