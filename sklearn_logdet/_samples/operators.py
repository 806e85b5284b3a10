"""Regularised covariance operators in a kernel's feature space, known through Gram matrices."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from .._linalg import costs, lapack
from .._linalg.formulas import EPSILON
from .._linalg.protocols import Backend
from .._utils.storage import Stored
from .._utils.types import Array
from .base import Samples, Tile
from .matrices import Matrices

MAX_POINTS, MAX_RANK = 4000, 512
_GRAM_ENTRIES = 2**20


@dataclass(frozen=True)
class Kernel(Stored, tag="rkhs kernel"):
    """A scikit-learn kernel with its parameters."""

    metric: Any
    parameters: dict[str, Any]

    def __call__(self, X: Array, Y: Array) -> Array:
        return pairwise_kernels(X, Y, metric=self.metric, **self.parameters)

    def __str__(self) -> str:
        return f"{getattr(self.metric, '__name__', self.metric)} {self.parameters}"


def principal_components(
    points: Array, kernel: Kernel, rank: int | None, name: str
) -> tuple[Array, Array, float]:
    """Return the covariance's positive eigenvalues, a factor of it, and the Gram matrix's rounding.

    The factor is B, where the features of the points times B are the scaled eigenfunctions.
    """
    if not 2 <= len(points) <= MAX_POINTS:
        raise ValueError(
            f"{name} has {len(points)} time samples, but an exact RKHS covariance takes 2 to "
            f"{MAX_POINTS}. For long series use RKHSDescriptor(n_components=...)."
        )
    gram = kernel(points, points)
    rounding = 8 * EPSILON * np.abs(gram).max()
    gram = gram - gram.mean(axis=0)
    values, vectors = np.linalg.eigh((gram - gram.mean(axis=1, keepdims=True)) / len(points))
    if values[0] < -1e6 * rounding:
        raise ValueError(
            f"The kernel {kernel} is not positive definite on {name}, so it has no RKHS."
        )
    kept = np.flatnonzero(values > 4 * rounding)[::-1][:rank]
    if len(kept) > MAX_RANK:
        raise ValueError(
            f"The covariance of {name} has rank {len(kept)}, above the limit of {MAX_RANK}. Give a "
            "rank, or use RKHSDescriptor(n_components=...)."
        )
    vectors = vectors[:, kept]
    return values[kept], (vectors - vectors.mean(axis=0)) / np.sqrt(len(points)), rounding


def joint_coordinates(x_values: Array, y_values: Array, cross: Array) -> tuple[Array, Array]:
    """Return both factors in an orthonormal basis of their joint span, for stacks of pairs."""
    r, values = x_values.shape[-1], np.concatenate([x_values, y_values], axis=-1)
    gram = values[..., None] * np.eye(values.shape[-1])
    gram[..., r:, :r] = cross.swapaxes(-1, -2)
    weights, vectors = np.linalg.eigh(gram)
    both = np.sqrt(np.maximum(weights, 0))[..., None] * vectors.swapaxes(-1, -2)
    return both[..., :r], both[..., r:]


def factor_weights(values: Array, rho: float, regularization: str) -> Array:
    """Return w such that the regularised covariance is ``F diag(w) F^T + rho I``."""
    if regularization == "add":
        return (values > 0).astype(float)
    return np.divide(values - rho, values, out=np.zeros_like(values), where=values > 0)


def regularized(factor: Array, weights: Array, rho: float) -> Array:
    """Return ``F diag(w) F^T + rho I``."""
    matrices = factor * weights[..., None, :] @ factor.swapaxes(-1, -2)
    np.einsum("...ii->...i", matrices)[...] += rho
    return matrices


def _padded(arrays: Sequence[Array], shape: tuple[int, ...]) -> Array:
    stack = np.zeros((len(arrays), *shape))
    for target, array in zip(stack, arrays, strict=True):
        target[tuple(map(slice, array.shape))] = array
    return stack


class Operators(Samples, tag="operators"):
    """RKHS covariance operators of sets of points, all with one kernel and one regulariser."""

    kind = "RKHS operators"
    fields = ("ranks", "points", "eigenvalues", "factors", "roundings", "digests")

    def __init__(
        self,
        points: Sequence[Array],
        names: Sequence[str],
        kernel: Kernel,
        rank: int | None,
        rho: float,
        regularization: str,
    ) -> None:
        self.kernel, self.rho, self.regularization = kernel, rho, regularization
        parts = [
            principal_components(own, kernel, rank, name)
            for own, name in zip(points, names, strict=True)
        ]
        self.points = np.fromiter(points, object, len(points))
        self.eigenvalues, self.factors = (
            np.fromiter((part[k] for part in parts), object) for k in (0, 1)
        )
        self.ranks = np.array([len(values) for values in self.eigenvalues])
        self.roundings = np.array([part[2] for part in parts])
        self.digests = np.array(
            [hashlib.sha256(own.tobytes() + str(rank).encode()).hexdigest() for own in points]
        )

    @property
    def size(self) -> int:
        return 2 * max(1, int(self.ranks.max()))

    @property
    def layout(self) -> str:
        settings = f"{self.kernel}, {self.regularization} {self.rho!r}"
        return f"{self.kind} on {self.points[0].shape[1]} channels ({settings})"

    def content(self, index: int) -> list[Array]:
        return [self.digests[index : index + 1]]

    def seconds_per_pair(self) -> float:
        return costs.lane_seconds(self.size) / 2  # Tiles are long, since they split by rank.

    def _cross(self, other: Self, rows: Array, columns: Array, rank: int) -> Array:
        """Return the inner products of the two factors of each pair, padded to `rank`."""
        (own, i), (theirs, j) = (np.unique(side, return_inverse=True) for side in (rows, columns))
        x, y = np.concatenate(self.points[own]), np.concatenate(other.points[theirs])
        if len(rows) > 1 and (
            len(x) * len(y) > _GRAM_ENTRIES or len(own) * len(theirs) > 4 * len(rows)
        ):
            halves = np.array_split(
                np.argsort(i if len(own) > len(theirs) else j, kind="stable"), 2
            )
            cross = np.empty((len(rows), rank, rank))
            for half in halves:
                cross[half] = self._cross(other, rows[half], columns[half], rank)
            return cross
        gram = _project(self.kernel(x, y), self.factors[own], rank)
        gram = _project(gram.T, other.factors[theirs], rank)
        return gram.reshape(len(theirs), rank, len(own), rank)[j, :, i].swapaxes(1, 2)

    def _by_rank(self, other: Self, pairs: Tile, solve: Any) -> tuple[Array, Array]:
        """Solve the unequal pairs in groups of similar rank. Padding adds eigenvalues of 1."""
        rows, columns = pairs.listed()
        ranks = np.maximum(np.maximum(self.ranks[rows], other.ranks[columns]), 1)
        largest = int(ranks.max())
        cross = self._cross(other, rows, columns, largest)
        x_values, y_values = (
            _padded(side.eigenvalues[distinct], (largest,))[back]
            for side, (distinct, back) in (
                (self, np.unique(rows, return_inverse=True)),
                (other, np.unique(columns, return_inverse=True)),
            )
        )
        rounding = np.maximum(self.roundings[rows], other.roundings[columns])
        groups = np.where(
            self.digests[rows] == other.digests[columns], 0, np.minimum((ranks + 3) & -4, largest)
        )
        logs, error = np.zeros((2 * largest, len(rows))), np.zeros(len(rows))
        for rank in np.unique(groups[groups > 0]).tolist():
            members = np.flatnonzero(groups == rank)
            for part in np.array_split(members, -(-len(members) // max(8, 2**15 // rank**2))):
                problem = x_values[part, :rank], y_values[part, :rank], cross[part, :rank, :rank]
                logs[: 2 * rank, part], error[part] = solve(
                    *problem, rounding[part, None], pairs.backend
                )
        return logs, error

    def _solve_fast(
        self, x_values: Array, y_values: Array, cross: Array, rounding: Array, backend: Backend
    ) -> tuple[Array, Array]:
        # A block Cholesky factor of the joint Gram matrix, which rounding keeps definite, gives
        # coordinates in which the second operator is diagonal.
        inside = cross / np.sqrt(y_values + rounding)[:, None, :]
        outside = lapack.cholesky(
            (x_values + rounding)[:, :, None] * np.eye(cross.shape[1])
            - inside @ inside.swapaxes(1, 2).copy()
        )
        x_weights, y_weights = (
            factor_weights(v, self.rho, self.regularization) for v in (x_values, y_values)
        )
        second = self.rho + y_values * y_weights
        factor = np.concatenate(
            [inside / np.sqrt(second)[:, None, :], outside / np.sqrt(self.rho)], axis=2
        )
        ratio = (factor * x_weights[:, :, None]).swapaxes(1, 2) @ factor
        np.einsum("kii->ki", ratio)[:] += np.hstack([self.rho / second, np.ones_like(second)])
        logs, error = backend.log_eigenvalues(ratio)
        # A kept eigenvalue far below rho magnifies the added rounding.
        excess = -np.minimum(x_weights, y_weights).min(axis=1, initial=0)
        return logs, error + rounding[:, 0] / self.rho * excess * (1 + excess)

    def _solve_carefully(
        self, x_values: Array, y_values: Array, cross: Array, *_: Any
    ) -> tuple[Array, float]:
        P, Q = (
            Matrices(
                regularized(factor, factor_weights(values, self.rho, self.regularization), self.rho)
            )
            for factor, values in zip(
                joint_coordinates(x_values, y_values, cross), (x_values, y_values), strict=True
            )
        )
        if not np.isfinite(P.summary + Q.summary).all():
            raise ValueError(
                f"rho={self.rho:g} is below the rounding error of the kernel. Raise it."
            )
        each = np.arange(len(P))
        return P.careful_spectra(Q, Tile(P, Q, each, each, False, lapack)), 0.0

    def spectra(self, other: Self, pairs: Tile) -> tuple[Array, Array]:
        return self._by_rank(other, pairs, self._solve_fast)

    def careful_spectra(self, other: Self, pairs: Tile) -> Array:
        return self._by_rank(other, pairs, self._solve_carefully)[0]


def _project(gram: Array, factors: Array, rank: int) -> Array:
    """Multiply each sample's rows of `gram` by its transposed factor."""
    out, start = np.zeros((len(factors), rank, gram.shape[1])), 0
    for target, factor in zip(out, factors, strict=True):
        np.matmul(factor.T, gram[start : start + len(factor)], out=target[: factor.shape[1]])
        start += len(factor)
    return out.reshape(-1, gram.shape[1])
