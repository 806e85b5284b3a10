"""Centroids under the AB divergence, by a safeguarded Riemannian Newton iteration."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._base import slices
from .._engine import backends, eigen, formulas, parallel
from .._engine.lapack import adjoint, cholesky, cholesky_of_product, invert
from .._engine.matrices import Matrices
from .._engine.samples import Array
from .._pairwise import as_matrices
from .._validation import check_count, check_option, check_real, check_weights
from ..divergences._base import AlphaBeta, Measure

_BLOCK_ENTRIES = 2**14  # The Hessian is applied to blocks of samples that stay in the cache.


class Objective:
    """The function g of one log-eigenvalue whose sum a centroid minimises."""

    def __init__(self, measure: Measure) -> None:
        point = measure.point
        if point is None or point[0] * point[1] < 0:
            raise ValueError(
                f"{measure.divergence!r} with symmetrize={measure.symmetrize!r} has no centroid. "
                "That needs the AB divergence, plain or with symmetrize='mean', and alpha and beta "
                "that do not have opposite signs."
            )
        self.alpha, self.beta = point if sum(point) >= 0 else (-point[1], -point[0])
        self.both_ways = measure.symmetrize == "mean" and self.alpha != self.beta
        # To second order the centroid is the power mean of this order; on the axes, exactly.
        self.order = 0.0 if self.both_ways else self.beta - self.alpha
        self.has_closed_form = {self.alpha, self.beta} == {0.0, 1.0}
        self.is_arithmetic = self.has_closed_form and self.order == 1
        self.is_harmonic = self.has_closed_form and self.order == -1

    def values(self, logs: Array) -> Array:
        """Return the divergence of each row of log-eigenvalues."""
        is_even = self.both_ways or self.alpha == self.beta
        backend = backends.COMPARING.choose(1, 0)
        return backend.sum_ab_terms(
            logs.T, None, self.alpha, self.beta, formulas.MEAN if is_even else formulas.PLAIN
        )

    def derivatives(self, logs: Array) -> tuple[Array, Array]:
        """Return g' and g''."""
        slope, curvature = formulas.ab_derivatives(logs, self.alpha, self.beta)
        if not self.both_ways:
            return slope, curvature
        other_slope, other_curvature = formulas.ab_derivatives(logs, self.beta, self.alpha)
        return 0.5 * (slope + other_slope), 0.5 * (curvature + other_curvature)


class _Iterate:
    """A candidate centroid ``root @ root^H``, with the data as seen from it."""

    def __init__(
        self,
        root: Array,
        X: Matrices,
        rows: Array,
        weights: Array,
        objective: Objective,
        n_jobs: int | None,
    ) -> None:
        self.root, self.weights = root, weights
        self.logs, self.vectors = eigen.whitened_log_eigh(
            X.lower, rows, invert(root[None]), np.zeros(1, np.intp), n_jobs
        )
        self.slopes, self.curvatures = objective.derivatives(self.logs)
        self.value = weights @ objective.values(self.logs)
        weighted, stacked = (
            (weights[:, None] * self.slopes).reshape(-1, 1),
            self.vectors.reshape(-1, len(root)),
        )
        self.descent = adjoint(stacked) @ (weighted * stacked)
        self.steepness = _norm(self.descent)
        self.scale = max(1.0, np.abs(weighted).sum() / len(root))

    def _hessian_weights(self, part: slice) -> Array:
        logs, slopes, curvatures = self.logs[part], self.slopes[part], self.curvatures[part]
        spreads = np.tanh(0.5 * (logs[:, :, None] - logs[:, None, :]))
        weights = curvatures[:, :, None] + curvatures[:, None, :]  # The limit at equal eigenvalues.
        np.divide(
            slopes[:, :, None] - slopes[:, None, :],
            spreads,
            out=weights,
            where=np.abs(spreads) > 1e-6,
        )
        weights *= 0.5 * self.weights[part, None, None]
        return weights

    def newton_step(self, accuracy: float) -> Array:
        """Solve the Newton equation by conjugate gradients, to a residual of `accuracy`."""
        n = len(self.root)
        parts = slices(len(self.logs), _BLOCK_ENTRIES // n**2)
        # NumPy multiplies small matrices several times faster when neither is a transposed view.
        blocks = [
            (
                self.vectors[p],
                np.ascontiguousarray(adjoint(self.vectors[p])),
                self._hessian_weights(p),
            )
            for p in parts
        ]

        def hessian_times(direction: Array) -> Array:
            total = 1e-12 * direction
            for vectors, adjoints, weights in blocks:
                stacked = vectors.reshape(-1, n)
                rotated = (stacked @ direction).reshape(-1, n, n) @ adjoints
                rotated *= weights
                total += adjoint(stacked) @ (rotated @ vectors).reshape(-1, n)
            return total

        # SciPy's cg costs more to set up than this whole loop does on small matrices.
        step, residual = np.zeros_like(self.descent), self.descent
        direction, size_now = residual, self.steepness
        for _ in range(50):
            image = hessian_times(direction)
            length = size_now**2 / np.vdot(direction, image).real
            step, residual = step + length * direction, residual - length * image
            size_before, size_now = size_now, _norm(residual)
            if size_now <= accuracy:
                break
            direction = residual + (size_now / size_before) ** 2 * direction
        self.unsolved = size_now
        return step


def _norm(matrix: Array) -> float:
    return float(np.vdot(matrix, matrix).real) ** 0.5


def _arithmetic_mean(X: Matrices, rows: Array, weights: Array) -> Array:
    shares = np.bincount(rows, weights, len(X))
    return (shares @ X.matrices.reshape(len(X), -1)).reshape(X.size, -1)


def _inverse_roots(X: Matrices, rows: Array, weights: Array) -> Array:
    """Return a tall A for which ``A^H A`` is the inverse of the harmonic mean."""
    stacked = X.inverse.take(rows, axis=0)
    stacked *= np.sqrt(weights)[:, None, None]
    return stacked.reshape(-1, X.size)


def _is_ill_conditioned(X: Matrices, rows: Array) -> bool:
    """Return whether multiplying factors out would lose digits that count."""
    return bool(np.count_nonzero(X.summary[rows, 1] > 1e6))


def _harmonic_mean(X: Matrices, rows: Array, weights: Array) -> Array:
    if _is_ill_conditioned(X, rows):
        upper: Any = np.linalg.qr(_inverse_roots(X, rows, weights), "r")
        lower = adjoint(upper)[None].copy()
    else:
        parts = slices(len(rows), 4 * _BLOCK_ENTRIES // X.size**2)
        roots = (_inverse_roots(X, rows[part], weights[part]) for part in parts)
        lower = cholesky(sum(adjoint(root) @ root for root in roots)[None])  # type: ignore[index]
    return _gram(adjoint(invert(lower)[0]))


def _gram(root: Array) -> Array:
    matrix = root @ adjoint(root)
    return 0.5 * (matrix + adjoint(matrix))


def _power_mean_guess(X: Matrices, rows: Array, weights: Array, order: float) -> Array:
    """Return a root of a point on the geodesic from the harmonic to the arithmetic mean."""
    arithmetic = cholesky(_arithmetic_mean(X, rows, weights)[None])[0]
    if order >= 1:
        return arithmetic
    # The inverse of the harmonic mean, seen from the arithmetic one.
    stacked = _inverse_roots(X, rows, weights)
    values, vectors = np.linalg.eigh(
        adjoint(arithmetic) @ (adjoint(stacked) @ stacked) @ arithmetic
    )
    if values[-1] > 1e3 or _is_ill_conditioned(X, rows):
        _, singular, conjugated = np.linalg.svd(np.linalg.qr(stacked, "r") @ arithmetic)
        values, vectors = singular**2, adjoint(conjugated)
    return cholesky_of_product(arithmetic @ (vectors * values ** (-(1 - max(order, -1)) / 4)))


def centroid(
    X: Matrices,
    rows: Array,
    weights: Array,
    objective: Objective,
    *,
    start: Array | None = None,
    tol: float = 1e-10,
    max_iter: int = 100,
    n_jobs: int | None = None,
) -> Array:
    """Return the centroid of X[rows]; from the factor `start`, the objective only falls."""
    if np.count_nonzero(weights) < len(weights):
        rows, weights = rows[weights > 0], weights[weights > 0]
    if len(rows) == 1:
        return X.matrices[rows[0]].copy()
    weights = weights / np.add.reduce(weights)
    if objective.is_arithmetic:
        matrix = _arithmetic_mean(X, rows, weights)
        return 0.5 * (matrix + adjoint(matrix))
    with parallel.one_blas_thread(len(rows) * X.size**3 > 2**16):
        if objective.is_harmonic:
            return _harmonic_mean(X, rows, weights)
        root = start
        if root is None or objective.has_closed_form:
            root = _power_mean_guess(X, rows, weights, objective.order)
        if not objective.has_closed_form:
            backends.DECOMPOSING.expect(X.size, 5 * len(rows))
            root = _minimize(root, (X, rows, weights, objective, n_jobs), tol, max_iter)
    return _gram(root)


def _minimize(root: Array, problem: tuple[Any, ...], tol: float, max_iter: int) -> Array:
    here, reach = _Iterate(root, *problem), 1 + problem[3].alpha + problem[3].beta
    for _ in range(max_iter):
        goal = tol * here.scale
        if here.steepness <= goal:
            return here.root
        step = here.newton_step(
            max(goal / 2, here.steepness * min(0.1, here.steepness / here.scale / 4))
        )
        sizes, directions = np.linalg.eigh(step)
        gain, largest = np.vdot(here.descent, step).real, max(-sizes[0], sizes[-1])
        length = min(1.0, 2 / largest)
        for _ in range(30):
            moved = cholesky_of_product(here.root @ (directions * np.exp(0.5 * length * sizes)))
            # What a full step leaves is of second order, so the last one needs no checking.
            if length == 1 and here.unsolved + reach * here.scale * largest * _norm(step) <= goal:
                return moved
            there = _Iterate(moved, *problem)
            falls = there.value <= here.value - 1e-4 * length * gain
            # Near the minimum the value is lost in rounding, but the gradient is not.
            if falls or (
                there.steepness <= here.steepness / 2 and there.value <= here.value * (1 + 1e-8)
            ):
                break
            length /= 2
        else:
            break
        here = there
    if here.steepness > tol * here.scale:
        warnings.warn(
            f"The centroid did not converge: the residual is {here.steepness / here.scale:.1e}, "
            f"above tol={tol:g}. Raise max_iter or tol, or shrink ill-conditioned matrices.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return here.root


def ab_mean(
    X: ArrayLike,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    sample_weight: ArrayLike | None = None,
    side: str = "right",
    tol: float = 1e-10,
    max_iter: int = 100,
    n_jobs: int | None = None,
) -> Array:
    """Compute the matrix M that minimises the weighted sum of D(X[i] || M).

    ``(0, 0)`` gives the Riemannian mean, ``(0.5, 0.5)`` the log-det mean, ``(0, 1)`` the
    arithmetic and ``(1, 0)`` the harmonic mean, and ``(0, p)`` the power mean of order p.

    Parameters
    ----------
    X : array-like of shape (n_samples, n, n)
        Positive definite matrices.
    alpha, beta : float, default=0.5
        See `ab_divergence`. They must not have opposite signs.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights.
    side : {"right", "left", "symmetric"}, default="right"
        Where M stands: "left" minimises the sum of D(M || X[i]), and "symmetric" that of both.
    tol : float, default=1e-10
        Bound on the relative size of the gradient. A ConvergenceWarning says if it is missed.
    max_iter : int, default=100
        Most Newton steps. Three to five are usual.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Returns
    -------
    mean : ndarray of shape (n, n)

    Examples
    --------
    >>> from sklearn_logdet import ab_mean
    >>> ab_mean([[[1.0]], [[9.0]]], alpha=0, beta=0).round(6)
    array([[3.]])
    """
    check_option(side, "side", ("right", "left", "symmetric"))
    divergence = AlphaBeta(beta, alpha) if side == "left" else AlphaBeta(alpha, beta)
    objective = Objective(Measure(divergence, "mean" if side == "symmetric" else None))
    tol, max_iter = check_real(tol, "tol", above=0), check_count(max_iter, "max_iter")
    matrices = as_matrices(X, keeps_factors=not objective.is_arithmetic)
    rows, weights = np.arange(len(matrices)), check_weights(sample_weight, len(matrices))
    return centroid(matrices, rows, weights, objective, tol=tol, max_iter=max_iter, n_jobs=n_jobs)
