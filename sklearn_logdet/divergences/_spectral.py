"""Other reductions of the pair spectrum: sections 3 and 7 of the first paper."""

import math
from typing import Any

import numpy as np

from .._linalg import backends, formulas
from .._linalg.protocols import Reductions
from .._samples.base import Samples, Tile
from .._utils.types import Array
from .._utils.validation import check_real
from ._alpha_beta.divergence import AlphaBeta
from ._interface import Divergence


class SpectralDivergence(Divergence):
    """Base class of the functions of the eigenvalues of ``P @ inv(Q)``.

    A subclass defines `of_spectrum`, and then works in every estimator and in the search. For
    samples of several blocks it gets the eigenvalues of all blocks together.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_logdet import pairwise_divergences
    >>> from sklearn_logdet.divergences import SpectralDivergence
    >>> class Thompson(SpectralDivergence):
    ...     def of_spectrum(self, logs):
    ...         return np.abs(logs).max(axis=0)
    >>> pairwise_divergences([np.eye(2)], [np.diag([2, 0.25])], divergence=Thompson()).round(3)
    array([[1.386]])
    """

    kinds: tuple[str, ...] = ("matrices", "Kronecker products")
    is_additive: Any = False

    def of_spectrum(self, logs: Array) -> Array:
        """Reduce log-eigenvalues of shape (n, n_pairs), in no order, to one value for each pair."""
        raise NotImplementedError

    def reduce(self, logs: Array, sign: float, pairs: Tile) -> Array:
        """Return `of_spectrum` of ``sign * logs``. Override it only to use the tile's backend."""
        return self.of_spectrum(logs if sign > 0 else -logs)

    def begin(self, X: Samples, symmetrize: str | None) -> None:
        X.factor()

    def seconds_per_pair(self, X: Samples, symmetrize: str | None) -> float:
        return X.seconds_per_pair()

    def compare_tile(self, pairs: Tile, symmetrize: str | None, reverse: bool) -> Array:
        sign = -1.0 if reverse else 1.0

        @np.errstate(all="ignore")
        def reducer(logs: Array, error: Array | None) -> Array:
            values = np.asarray(self.reduce(logs, sign, pairs), dtype=float)
            if symmetrize is not None and not self.is_symmetric:
                values = 0.5 * (values + self.reduce(logs, -sign, pairs))
            if error is None:
                return values
            # Slopes are taken to be of order 1 + value. An exact 0 has no digits to lose.
            margin = np.where(values == 0, 1.0, np.minimum(np.abs(values), 1.0))
            return np.where(error < formulas.TOLERANCE * margin, values, np.nan)

        return pairs.reduce(reducer)


class BetaInfinity(SpectralDivergence):
    """The limit of the Beta divergence, eq. (27): the sum of the positive log-eigenvalues."""

    kinds = (*SpectralDivergence.kinds, "RKHS operators")
    is_additive = True

    def of_spectrum(self, logs: Array) -> Array:
        return np.maximum(logs, 0).sum(axis=0)


class Hilbert(SpectralDivergence):
    """Hilbert's projective metric, eq. (95): the log of the largest over the smallest eigenvalue.

    It ignores the scale of each matrix. Between Kronecker products it is eq. (121).
    """

    is_symmetric = is_scale_free = True

    def of_spectrum(self, logs: Array) -> Array:
        return np.ptp(logs, axis=0)


class Gamma(SpectralDivergence):
    """The Gamma divergence of eq. (94): the log of the ratio of two power means of the eigenvalues.

    It ignores the scale of each matrix. ``(1, 0)`` is eq. (86), ``(1, -1)`` the symmetric
    eq. (90), and ``(inf, -inf)`` Hilbert's metric.

    Parameters
    ----------
    gamma2, gamma1 : float, default=1 and 0
        Orders of the two means, with ``gamma2 > gamma1``. They are not the kernel's gamma.
    terms : AlphaBeta, default=None
        Replaces each eigenvalue by the exponential of its AB term, eqs. (108) and (109). The
        scale then matters.
    """

    def __init__(
        self, gamma2: float = 1.0, gamma1: float = 0.0, *, terms: AlphaBeta | None = None
    ) -> None:
        self.gamma2 = gamma2
        self.gamma1 = gamma1
        self.terms = terms

    @property
    def is_symmetric(self) -> bool:
        return bool(self.gamma2 == -self.gamma1) if self.terms is None else self.terms.is_symmetric

    @property
    def is_scale_free(self) -> bool:
        return self.terms is None

    def check_parameters(self) -> None:
        if not self.gamma2 > self.gamma1:
            raise ValueError(f"gamma2 must be above gamma1; got {self.gamma2} and {self.gamma1}.")
        if self.terms is not None:
            if not isinstance(self.terms, AlphaBeta):
                raise ValueError(f"terms must be None or an AlphaBeta, not {self.terms!r}.")
            self.terms.check_parameters()
            if math.prod(self.terms.point) < 0:
                raise ValueError("The alpha and beta of terms must not have opposite signs.")

    def reduce(self, logs: Array, sign: float, pairs: Tile) -> Array:
        if self.terms is not None:
            alpha, beta = self.terms.point[:: int(sign)]
            terms = pairs.backend.sum_ab_terms(
                logs.reshape(1, -1), None, alpha, beta, formulas.PLAIN
            )
            logs, sign = terms.reshape(logs.shape), 1.0
        return _reductions(pairs).gamma_divergences(
            logs, sign, float(self.gamma2), float(self.gamma1)
        )


class Shrunk(SpectralDivergence):
    """A divergence of the truncated or shrunk spectrum, eqs. (107) and (109).

    Eigenvalues up to `tau` are dropped, and the others multiplied by ``1 - (tau / w)**power``. If
    none is left, the value is 0. A shrunk AB divergence is not zero on equal matrices, so the
    estimators refuse it; a truncated one, and any Gamma divergence, they accept.

    Parameters
    ----------
    base : AlphaBeta or Gamma, default=None
        What reduces the remaining eigenvalues. None is ``AlphaBeta()``.
    tau : float, default=0.1
        The threshold.
    power : float, default=inf
        1 is soft thresholding, and inf plain truncation.
    """

    def __init__(
        self, base: AlphaBeta | Gamma | None = None, *, tau: float = 0.1, power: float = math.inf
    ) -> None:
        self.base = base
        self.tau = tau
        self.power = power

    @property
    def is_additive(self) -> bool:
        return not isinstance(self.base, Gamma)

    @property
    def is_zero_on_equal(self) -> bool:
        return isinstance(self.base, Gamma) or self.power == math.inf or self.tau >= 1

    def check_parameters(self) -> None:
        check_real(self.tau, "tau", above=0)
        if self.power != math.inf:
            check_real(self.power, "power, unless it is inf,", above=0)
        if not (
            isinstance(self.base, AlphaBeta | None)
            or (isinstance(self.base, Gamma) and self.base.terms is None)
        ):
            raise ValueError(
                f"base must be an AlphaBeta, or a Gamma without terms; got {self.base!r}."
            )
        (self.base or AlphaBeta()).check_parameters()

    def reduce(self, logs: Array, sign: float, pairs: Tile) -> Array:
        base, rule = self.base or AlphaBeta(), (sign, math.log(self.tau), float(self.power))
        if isinstance(base, Gamma):
            return base.reduce(_reductions(pairs).shrink_logs(logs, *rule, np.nan), 1.0, pairs)
        return pairs.backend.sum_ab_terms(
            _reductions(pairs).shrink_logs(logs, *rule, 0.0), None, *base.point, formulas.PLAIN
        )


def _reductions(pairs: Tile) -> Reductions:
    return backends.for_reductions(pairs.X.size, len(pairs.X), len(pairs) * pairs.X.n_blocks)
