"""What a divergence object is, and how one is bound to a direction."""

import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._engine import formulas
from .._engine.matrices import direct_point
from .._engine.samples import Array, Pairs, Samples
from .._validation import check_option, check_real


class Divergence(BaseEstimator):
    """Base class of the objects that ``divergence=`` accepts.

    Parameters are those of ``__init__``, so they can be searched as ``divergence__name``.
    To add a function of the pair spectrum, subclass `SpectralDivergence`.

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
    """

    is_nonnegative = True
    is_scale_free = False
    _kinds: tuple[str, ...] = ("matrices",)
    _symmetrizations: tuple[str | None, ...] = (None, "mean")

    @property
    def is_symmetric(self) -> bool:
        return False

    @property
    def is_zero_on_equal(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        """Raise ValueError for a parameter that is out of range."""

    def _ab_point(self) -> tuple[float, float] | None:
        """Return (alpha, beta) if this is an AB divergence, which has bounds and centroids."""
        return None

    def _ab_setting(self, mode: int) -> tuple[float, float, int] | None:
        """Return `_ab_point` with the cheapest mode that gives the values of `mode`."""
        return None

    def _seconds_per_pair(self, X: Samples) -> float:
        return X.seconds_per_pair(self._ab_point())

    def _evaluate(self, pairs: Pairs, mode: int, reverse: bool) -> Array:
        raise NotImplementedError


class AlphaBeta(Divergence):
    """The Alpha-Beta log-det divergence of eq. (10), as an object.

    Between the Gaussians of `GaussianDescriptor` it is their Gamma divergence, eq. (113).

    Parameters
    ----------
    alpha, beta : float, default=0.5
        See `ab_divergence`.
    """

    _kinds: tuple[str, ...] = ("matrices", "Gaussians", "RKHS operators", "Kronecker products")
    _symmetrizations = (None, "mean", "jensen")

    def __init__(self, alpha: float = 0.5, beta: float = 0.5) -> None:
        self.alpha = alpha
        self.beta = beta

    @property
    def is_symmetric(self) -> bool:
        return bool(self.alpha == self.beta)

    def _check_parameters(self) -> None:
        check_real(self.alpha, "alpha")
        check_real(self.beta, "beta")

    def _ab_point(self) -> tuple[float, float]:
        # The formulas divide by alpha * beta unless it is 0, so it must not underflow.
        alpha, beta = float(self.alpha), float(self.beta)
        return alpha if abs(alpha) > 1e-100 else 0.0, beta if abs(beta) > 1e-100 else 0.0

    def _ab_setting(self, mode: int) -> tuple[float, float, int]:
        alpha, beta = self._ab_point()
        is_even = alpha == beta and mode == formulas.PLAIN  # The mean has a cheaper formula.
        return alpha, beta, formulas.MEAN if is_even else mode

    def _evaluate(self, pairs: Pairs, mode: int, reverse: bool) -> Array:
        alpha, beta, mode = self._ab_setting(mode)
        if reverse:
            alpha, beta = beta, alpha
        return pairs.X.alpha_beta(pairs, alpha, beta, mode)


class Measure:
    """A checked divergence in one direction or symmetrised."""

    def __init__(self, divergence: Divergence, symmetrize: str | None) -> None:
        divergence._check_parameters()
        check_option(symmetrize, "symmetrize", divergence._symmetrizations)
        self.divergence, self.symmetrize = divergence, symmetrize

    @property
    def is_symmetric(self) -> bool:
        """Whether the order of the two samples is irrelevant."""
        return self.symmetrize is not None or self.divergence.is_symmetric

    @property
    def is_zero_on_equal(self) -> bool:
        """Whether a sample is at exactly zero from itself."""
        return self.divergence.is_zero_on_equal

    @property
    def point(self) -> tuple[float, float] | None:
        """(alpha, beta) for eq. (10) or (41), else None."""
        return None if self.symmetrize == "jensen" else self.divergence._ab_point()

    @property
    def ab_setting(self) -> tuple[float, float, int] | None:
        """Alpha, beta and the engine's mode, if this is an AB divergence."""
        return self.divergence._ab_setting(formulas.MODES[self.symmetrize])

    @property
    def needs_factors(self) -> bool:
        """Whether most pairs of matrices are compared through their factors, not determinants."""
        setting = self.ab_setting
        return not (setting and setting[0] * setting[1] and direct_point(*setting))

    @property
    def key(self) -> Any:
        """A value that is equal for equal measures."""
        return _parameters_of(self.divergence), self.symmetrize

    def check_accepts(self, X: Samples) -> None:
        """Refuse descriptors on which the divergence is not defined."""
        if X.kind not in self.divergence._kinds:
            raise ValueError(
                f"{self.divergence!r} compares {' or '.join(self.divergence._kinds)}, "
                f"but the samples are {X.kind}."
            )
        if X.kind == "Gaussians" and not sum(self.point or [0]) > 0:
            raise ValueError(
                "The divergence between Gaussians needs alpha + beta > 0, and symmetrize=None or "
                f"'mean'; got {self.divergence!r} and symmetrize={self.symmetrize!r}."
            )

    def evaluate(self, pairs: Pairs, reverse: bool = False) -> Array:
        """Return one value for each pair."""
        return self.divergence._evaluate(pairs, formulas.MODES[self.symmetrize], reverse)

    def seconds_per_pair(self, X: Samples) -> float:
        """Estimate the time of one value."""
        return (
            X.seconds_per_pair()
            if self.symmetrize == "jensen"
            else self.divergence._seconds_per_pair(X)
        )


def _parameters_of(value: Any) -> Any:
    if isinstance(value, Divergence):
        return type(value), tuple((name, _parameters_of(v)) for name, v in vars(value).items())
    return value if np.isscalar(value) else repr(value)


def resolve_measure(divergence: Any, alpha: float, beta: float, symmetrize: str | None) -> Measure:
    """Return the measure that the four public parameters describe."""
    if isinstance(divergence, Divergence):
        check_point_unset(alpha, beta, divergence)
        return Measure(copy.deepcopy(divergence), symmetrize)
    if not (isinstance(divergence, str) and divergence == "ab"):
        raise ValueError(
            "divergence must be 'ab', an object from sklearn_logdet.divergences or, for an "
            f"estimator, 'precomputed'; got {divergence!r}."
        )
    return Measure(AlphaBeta(alpha, beta), symmetrize)


def check_point_unset(alpha: float, beta: float, divergence: Any) -> None:
    """Refuse an alpha or a beta that `divergence` would ignore."""
    if (alpha, beta) != (0.5, 0.5):
        raise ValueError(
            f"alpha={alpha} and beta={beta} would be ignored with divergence={divergence!r}. "
            "Leave them at their defaults, or use divergence='ab'."
        )
