"""What a divergence offers to the estimators."""

import hashlib
import pickle
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from .._samples.base import Samples, Tile
from .._samples.matrices import Matrices
from .._utils.types import Array


class LowerBound(NamedTuple):
    """What lets a neighbour search skip pairs.

    `embed` turns matrices into vectors. Two samples at a divergence of at most d have vectors at
    most ``radius(d)`` apart.
    """

    embed: Callable[[Any], Array]
    radius: Callable[[Array], Array]


class Iteration(NamedTuple):
    """How closely to find a mean that has no closed form, and from where to start."""

    start: Array | None = None
    tol: float = 1e-10
    max_iter: int = 100
    n_jobs: int | None = None

    def warn_if_missed(self, residual: float) -> None:
        """Say so if the last residual is above `tol`."""
        if residual > self.tol:
            warnings.warn(
                f"The centroid did not converge: the residual is {residual:.1e}, above "
                f"tol={self.tol:g}. Raise max_iter or tol, or shrink ill-conditioned matrices.",
                ConvergenceWarning,
                stacklevel=2,
            )


class Divergence(BaseEstimator):
    """Base class of the objects that ``divergence=`` accepts.

    A subclass defines `compare`, and `prepare` if there is work to do once for each sample. It then
    works wherever pairs are compared. `mean`, `geodesic`, `to_tangent` with `from_tangent`, and
    `lower_bound` are optional: an estimator that needs one of them says so. For a function of the
    pair spectrum, subclass `SpectralDivergence`. Parameters are those of ``__init__``, so they can
    be searched as ``divergence__name``.

    Methods get checked stacks of matrices, which ``np.asarray`` and the functions of
    `sklearn_logdet.linalg` take. `symmetrize` is None, "mean" or "jensen", as in `ab_divergence`.

    Attributes
    ----------
    is_symmetric : bool
        Whether the order of the two samples is irrelevant.
    is_nonnegative : bool
        Whether no value is below zero.
    is_zero_on_equal : bool
        Whether a sample is at exactly zero from itself.
    is_scale_free : bool
        Whether multiplying just one of the two samples by a number changes nothing.
    is_additive : bool
        Whether its value for samples of several blocks is the sum over those.
    takes_many_blocks : bool
        Whether `mean` and the tangent maps serve several blocks in one call, which is faster for
        many small ones. Their stacks then hold all samples of one block, then all of the next, and
        a mean or a reference has one matrix for each block. `lower_bound` gets all blocks together.
    kinds : tuple of str
        The descriptors on which it is defined.
    symmetrizations : tuple
        The values that `symmetrize` may have.
    """

    is_symmetric: Any = False
    is_nonnegative: Any = True
    is_zero_on_equal: Any = True
    is_scale_free: Any = False
    is_additive: Any = True
    takes_many_blocks = False
    kinds: tuple[str, ...] = ("matrices",)
    symmetrizations: tuple[str | None, ...] = (None, "mean")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).keys() & {"mean", "to_tangent", "from_tangent", "lower_bound"}:
            cls.takes_many_blocks = vars(cls).get("takes_many_blocks", False)
        if "mean" in vars(cls) and "local_means" not in vars(cls):
            cls.local_means = Divergence.local_means  # type: ignore[method-assign]
        if "compare" in vars(cls) and cls.compare_tile not in (
            Divergence.compare_tile,
            vars(cls).get("compare_tile"),
        ):
            raise TypeError(
                f"{cls.__name__}.compare would be ignored, since its base class compares by a "
                "route of its own. Subclass Divergence."
            )

    def check_parameters(self) -> None:
        """Raise ValueError for a parameter that is out of range."""

    def check_accepts(self, X: Samples, symmetrize: str | None) -> None:
        """Raise ValueError for descriptors on which the divergence is not defined."""
        if X.kind not in self.kinds:
            raise ValueError(
                f"{self!r} compares {' or '.join(self.kinds)}, but the samples are {X.kind}."
            )

    def prepare(self, X: Matrices) -> Array:
        """Return what `compare` needs of each matrix, along the first axis."""
        return X.matrices

    def compare(self, P: Array, Q: Array) -> Array:
        """Return the divergence of each prepared sample P[k] from Q[k]."""
        raise NotImplementedError

    def prepared(self, X: Matrices) -> Array:
        """Return `prepare`, which is run once for each stack and setting of the parameters."""
        return X.derive(content_key(self), lambda: self.prepare(X))

    def begin(self, X: Samples, symmetrize: str | None) -> None:
        """Do the work on single samples that all tiles share, before threads start on them."""
        self.prepared(cast(Matrices, X))

    def compare_tile(self, pairs: Tile, symmetrize: str | None, reverse: bool) -> Array:
        """Return one value for each pair of a tile. Override it only for speed."""
        rows, columns = pairs.listed()
        P, Q = self.prepared(pairs.X)[rows], self.prepared(pairs.Y)[columns]
        P, Q = (Q, P) if reverse else (P, Q)
        values = np.asarray(self.compare(P, Q), dtype=float)
        if symmetrize is not None and not self.is_symmetric:
            values = 0.5 * (values + self.compare(Q, P))
        if values.shape != (len(P),):
            raise ValueError(
                f"{self!r}.compare gave shape {values.shape} for {len(P)} pairs. It has to give "
                "one value for each."
            )
        if (bad := np.flatnonzero(np.isnan(values))).size:
            raise ValueError(
                f"{self!r}.compare gave NaN for the samples {rows[bad[0]]} and {columns[bad[0]]}."
            )
        return values

    def seconds_per_pair(self, X: Samples, symmetrize: str | None) -> float:
        """Estimate the time of one pair, by which tiles are sized."""
        return 4 * X.seconds_per_pair()

    def mean(
        self, X: Matrices, weights: Array, symmetrize: str | None, iteration: Iteration
    ) -> Array:
        """Return the M that minimises the sum of D(X[i] || M), with weights that sum to 1."""
        raise self._lacks("centroid")

    def local_means(
        self,
        X: Matrices,
        neighbours: Array,
        weights: Array,
        symmetrize: str | None,
        iteration: Iteration,
    ) -> Array:
        """Return the `mean` of X[row] for each row of `neighbours`. Override it only for speed."""
        rows = zip(neighbours, weights, strict=True)
        means = [
            self.mean(X[row[own > 0]], own[own > 0], symmetrize, iteration) for row, own in rows
        ]
        return np.reshape(means, (-1, X.size, X.size))

    def reversed(self) -> "Divergence":
        """Return the divergence with its arguments swapped, whose `mean` stands on the left."""
        raise self._lacks("centroid on the left")

    def geodesic(self, P: Matrices, Q: Matrices, t: Array) -> Array:
        """Return the point that lies a share t[k] of the way from each P[k] to Q[k]."""
        raise self._lacks("geodesic")

    def to_tangent(self, X: Matrices, reference: Matrices, n_jobs: int | None) -> Array:
        """Return vectors whose lengths are the distances from the one matrix in `reference`."""
        raise self._lacks("tangent space")

    def from_tangent(self, vectors: Array, reference: Matrices) -> Array:
        """Invert `to_tangent`."""
        raise self._lacks("tangent space")

    def lower_bound(self, training: Matrices, symmetrize: str | None) -> LowerBound | None:
        """Return a bound that is tight near the training matrices, if there is one."""
        return None

    def cheaper_bound(self, symmetrize: str | None) -> "tuple[Divergence, float] | None":
        """Return another divergence, and a factor times which this one is never below it."""
        return None

    def _lacks(self, what: str) -> ValueError:
        return ValueError(
            f"{self!r} has no {what}. Use AlphaBeta, LogEuclidean or BuresWasserstein."
        )


def content_key(value: Any) -> Any:
    """Return a hashable value that is equal only for divergences with equal parameters."""
    if isinstance(value, Divergence):
        return type(value), *((name, content_key(item)) for name, item in vars(value).items())
    if value is None or np.isscalar(value):
        return value
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except (pickle.PicklingError, TypeError, AttributeError):  # Such as a lambda.
        return id(value)
