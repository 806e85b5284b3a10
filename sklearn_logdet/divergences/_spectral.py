"""Other reductions of the pair spectrum: sections 3 and 7 of the first paper."""

import math
from types import ModuleType

import numpy as np

from .._engine import formulas
from .._engine.samples import Array, Pairs
from .._validation import check_real
from ._base import AlphaBeta, Divergence


class SpectralDivergence(Divergence):
    """Base class of the functions of the eigenvalues of ``P @ inv(Q)``.

    A subclass defines `of_spectrum`, and then works in every estimator and in the search.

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

    _kinds: tuple[str, ...] = ("matrices", "Kronecker products")

    def of_spectrum(self, logs: Array) -> Array:
        """Reduce log-eigenvalues of shape (n, n_pairs), in no order, to one value for each pair."""
        raise NotImplementedError

    def _reduce(self, logs: Array, sign: float, backend: ModuleType) -> Array:
        return self.of_spectrum(logs if sign > 0 else -logs)

    def _evaluate(self, pairs: Pairs, mode: int, reverse: bool) -> Array:
        @np.errstate(all="ignore")
        def reducer(logs: Array, noise: Array | None) -> Array:
            values = np.asarray(
                self._reduce(logs, -1.0 if reverse else 1.0, pairs.backend), dtype=float
            )
            if mode == formulas.MEAN and not self.is_symmetric:
                values = 0.5 * (
                    values + self._reduce(logs, 1.0 if reverse else -1.0, pairs.backend)
                )
            if noise is None:
                return values
            # Slopes are taken to be of order 1 + value. An exact 0 has no digits to lose.
            margin = np.where(values == 0, 1.0, np.minimum(np.abs(values), 1.0))
            return np.where(noise < formulas.TOLERANCE * margin, values, np.nan)

        return pairs.reduce(reducer)


class BetaInfinity(SpectralDivergence):
    """The limit of the Beta divergence, eq. (27): the sum of the positive log-eigenvalues."""

    _kinds = (*SpectralDivergence._kinds, "RKHS operators")

    def of_spectrum(self, logs: Array) -> Array:
        return np.maximum(logs, 0).sum(axis=0)


class Hilbert(SpectralDivergence):
    """Hilbert's projective metric, eq. (95): the log of the largest over the smallest eigenvalue.

    It ignores the scale of each matrix. Between Kronecker products it is eq. (121).
    """

    is_scale_free = True

    @property
    def is_symmetric(self) -> bool:
        return True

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
    def is_scale_free(self) -> bool:  # type: ignore[override]
        return self.terms is None

    def _check_parameters(self) -> None:
        if not self.gamma2 > self.gamma1:
            raise ValueError(f"gamma2 must be above gamma1; got {self.gamma2} and {self.gamma1}.")
        if self.terms is not None:
            if not isinstance(self.terms, AlphaBeta):
                raise ValueError(f"terms must be None or an AlphaBeta, not {self.terms!r}.")
            self.terms._check_parameters()
            if math.prod(self.terms._ab_point()) < 0:
                raise ValueError("The alpha and beta of terms must not have opposite signs.")

    def _reduce(self, logs: Array, sign: float, backend: ModuleType) -> Array:
        if self.terms is not None:
            point = self.terms._ab_point()[:: int(sign)]
            terms = backend.sum_ab_terms(logs.reshape(1, -1), None, *point, formulas.PLAIN)
            logs, sign = terms.reshape(logs.shape), 1.0
        return backend.gamma_divergences(logs, sign, float(self.gamma2), float(self.gamma1))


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
    def is_zero_on_equal(self) -> bool:
        return isinstance(self.base, Gamma) or self.power == math.inf or self.tau >= 1

    def _check_parameters(self) -> None:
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
        (self.base or AlphaBeta())._check_parameters()

    def _reduce(self, logs: Array, sign: float, backend: ModuleType) -> Array:
        base, rule = self.base or AlphaBeta(), (sign, math.log(self.tau), float(self.power))
        if isinstance(base, Gamma):
            return base._reduce(backend.shrink_logs(logs, *rule, np.nan), 1.0, backend)
        return backend.sum_ab_terms(
            backend.shrink_logs(logs, *rule, 0.0), None, *base._ab_point(), formulas.PLAIN
        )
