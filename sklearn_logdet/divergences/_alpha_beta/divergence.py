"""The AB divergence as an object, and the measure that the public parameters describe."""

import copy
import functools
import math
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..._linalg import costs, formulas
from ..._samples.base import Samples, Tile
from ..._samples.gaussians import Gaussians
from ..._samples.matrices import Matrices, MatrixSamples
from ..._tiles.broadcasting import broadcast_measure
from ..._utils.indices import evenly_spaced
from ..._utils.types import Array
from ..._utils.validation import check_real
from .._interface import Divergence, Iteration, LowerBound
from .._measure import Measure
from .bounds import largest_radii
from .centroid import centroid
from .iterates import Objective
from .maps import riemannian_exponentials, riemannian_geodesic, riemannian_logarithms
from .routes import ab_divergences


class AlphaBeta(Divergence):
    """The Alpha-Beta log-det divergence of eq. (10), as an object.

    Between the Gaussians of `GaussianDescriptor` it is their Gamma divergence, eq. (113). Its
    geodesic and tangent maps are the Riemannian ones.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        See `ab_divergence`.
    """

    kinds: tuple[str, ...] = ("matrices", "Gaussians", "RKHS operators", "Kronecker products")
    symmetrizations = (None, "mean", "jensen")
    takes_many_blocks = True

    def __init__(self, alpha: float = 0.5, beta: float = 0.5) -> None:
        self.alpha = alpha
        self.beta = beta

    @property
    def is_symmetric(self) -> bool:
        return bool(self.alpha == self.beta)

    @property
    def point(self) -> tuple[float, float]:
        """Alpha and beta as floats, or 0 where their product would underflow."""
        alpha, beta = float(self.alpha), float(self.beta)
        return alpha if abs(alpha) > 1e-100 else 0.0, beta if abs(beta) > 1e-100 else 0.0

    def _setting(self, symmetrize: str | None) -> tuple[float, float, int]:
        """Return the point, and the cheapest mode of `formulas` that gives these values."""
        alpha, beta = self.point
        return alpha, beta, formulas.MODES[symmetrize or ("mean" if alpha == beta else None)]

    def check_parameters(self) -> None:
        check_real(self.alpha, "alpha")
        check_real(self.beta, "beta")

    def check_accepts(self, X: Samples, symmetrize: str | None) -> None:
        super().check_accepts(X, symmetrize)
        if isinstance(X, Gaussians) and (symmetrize == "jensen" or not sum(self.point) > 0):
            raise ValueError(
                "The divergence between Gaussians needs alpha + beta > 0, and symmetrize=None or "
                f"'mean'; got {self!r} and symmetrize={symmetrize!r}."
            )

    def _is_direct(self, X: Samples, symmetrize: str | None) -> bool:
        return isinstance(X, Matrices) and bool(formulas.direct_point(*self._setting(symmetrize)))

    def begin(self, X: Samples, symmetrize: str | None) -> None:
        if not self._is_direct(X, symmetrize):
            X.factor()
        elif not math.prod(self.point):
            cast(Matrices, X).precisions  # noqa: B018

    def compare_tile(self, pairs: Tile, symmetrize: str | None, reverse: bool) -> Array:
        alpha, beta, mode = self._setting(symmetrize)
        return ab_divergences(pairs, *((beta, alpha) if reverse else (alpha, beta)), mode)

    def compare_arrays(self, P: ArrayLike, Q: ArrayLike, symmetrize: str | None) -> Any:
        """Compare matrices that are not checked yet, along broadcast leading axes."""
        measure = Measure(self, symmetrize)
        return broadcast_measure(P, Q, measure, self._setting(symmetrize))

    def seconds_per_pair(self, X: Samples, symmetrize: str | None) -> float:
        return X.seconds_per_pair() * (
            costs.DETERMINANT_SHARE if self._is_direct(X, symmetrize) else 1
        )

    def mean(
        self, X: Matrices, weights: Array, symmetrize: str | None, iteration: Iteration
    ) -> Array:
        return centroid(X, weights[None], Objective(*self.point, symmetrize), iteration)

    def local_means(
        self,
        X: Matrices,
        neighbours: Array,
        weights: Array,
        symmetrize: str | None,
        iteration: Iteration,
    ) -> Array:
        return centroid(
            X[neighbours.ravel()], weights, Objective(*self.point, symmetrize), iteration
        )

    def reversed(self) -> Divergence:
        return AlphaBeta(self.beta, self.alpha)

    def geodesic(self, P: Matrices, Q: Matrices, t: Array) -> Array:
        return riemannian_geodesic(P, Q, t)

    def to_tangent(self, X: Matrices, reference: Matrices, n_jobs: int | None) -> Array:
        return riemannian_logarithms(X, reference, n_jobs)

    def from_tangent(self, vectors: Array, reference: Matrices) -> Array:
        return riemannian_exponentials(vectors, reference)

    def lower_bound(self, training: Matrices, symmetrize: str | None) -> LowerBound | None:
        if symmetrize == "jensen":
            return None

        geometry = Measure(AlphaBeta(), None)

        def embed(X: MatrixSamples) -> Array:
            return geometry.to_tangent(X, training.derive("centre", find_centre), None)

        def find_centre() -> Matrices:
            some = training[evenly_spaced(len(training), 64)]
            return some.like(geometry.mean(some, np.ones(len(some)), Iteration(tol=0.1))[None])

        is_symmetric = self.is_symmetric or symmetrize == "mean"
        return LowerBound(
            embed, functools.partial(largest_radii, *self.point, is_symmetric, training.dimension)
        )

    def cheaper_bound(self, symmetrize: str | None) -> tuple[Divergence, float] | None:
        if symmetrize == "jensen" or not (symmetrize or self.is_symmetric):
            return None
        return AlphaBeta(0.5, 0.5), max(1.0, 2 * math.sqrt(max(math.prod(self.point), 0)))


def resolve_measure(
    divergence: Any, alpha: float, beta: float, symmetrize: str | None, default: float = 0.5
) -> Measure:
    """Return the measure that the four public parameters describe; `default` is that of two."""
    if isinstance(divergence, Divergence):
        check_point_unset(alpha, beta, divergence, default)
        return Measure(copy.deepcopy(divergence), symmetrize)
    if not (isinstance(divergence, str) and divergence == "ab"):
        raise ValueError(
            "divergence must be 'ab', an object from sklearn_logdet.divergences or, for an "
            f"estimator on pairs alone, 'precomputed'; got {divergence!r}."
        )
    return Measure(AlphaBeta(alpha, beta), symmetrize)


def check_point_unset(alpha: float, beta: float, divergence: Any, default: float = 0.5) -> None:
    """Refuse an alpha or a beta that `divergence` would ignore."""
    if (alpha, beta) != (default, default):
        raise ValueError(
            f"alpha={alpha} and beta={beta} would be ignored with divergence={divergence!r}. "
            "Leave them at their defaults, or use divergence='ab'."
        )
