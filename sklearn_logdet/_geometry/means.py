"""Centroids under the AB divergence, by a safeguarded Riemannian Newton iteration."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._base import slices
from .._engine import backends, parallel
from .._engine.lapack import adjoint, cholesky, cholesky_of_product, invert
from .._engine.matrices import Matrices
from .._engine.samples import Array
from .._pairwise import as_matrices
from .._validation import check_count, check_option, check_real, check_weights
from ..divergences._base import AlphaBeta, Measure
from .iterates import ByEigenvectors, ByInverses, Iterate, Objective, Problem, is_ill_conditioned

_FACTOR_ENTRIES = 2**16  # A block of factors and its weighted copy stay in the cache.


def _norm(matrix: Array) -> float:
    return float(np.vdot(matrix, matrix).real) ** 0.5


def _arithmetic_means(X: Matrices, shares: Array) -> Array:
    """Return one mean for each row of `shares`, exactly symmetric."""
    with parallel.one_blas_thread(X.matrices.size > 2**13):  # Threads would split the sum.
        halves = (0.5 * shares @ X.matrices.reshape(len(X), -1)).reshape(-1, X.size, X.size)
    return halves + adjoint(halves)


def _inverse_roots(X: Matrices, rows: Array, weights: Array) -> Array:
    """Return a tall A for which ``A^H A`` is the inverse of the harmonic mean."""
    stacked = X.inverse.take(rows, axis=0)
    stacked *= np.sqrt(weights)[:, None, None]
    return stacked.reshape(-1, X.size)


def _harmonic_mean(X: Matrices, rows: Array, weights: Array) -> Array:
    if is_ill_conditioned(X, rows):
        upper: Any = np.linalg.qr(_inverse_roots(X, rows, weights), "r")
        lower = adjoint(upper)[None].copy()
    else:
        parts = slices(len(rows), _FACTOR_ENTRIES // X.size**2)
        roots = (_inverse_roots(X, rows[part], weights[part]) for part in parts)
        lower = cholesky(sum(adjoint(root) @ root for root in roots)[None])  # type: ignore[index]
    return _gram(adjoint(invert(lower)[0]))


def _gram(root: Array) -> Array:
    matrix = root @ adjoint(root)
    return 0.5 * (matrix + adjoint(matrix))


def _power_mean_guess(X: Matrices, rows: Array, weights: Array, order: float) -> Array:
    """Return a root of a point on the geodesic from the harmonic to the arithmetic mean."""
    arithmetic = cholesky(_arithmetic_means(X, np.bincount(rows, weights, len(X))))[0]
    if order >= 1:
        return arithmetic
    # The inverse of the harmonic mean, seen from the arithmetic one.
    stacked = _inverse_roots(X, rows, weights)
    values, vectors = np.linalg.eigh(
        adjoint(arithmetic) @ (adjoint(stacked) @ stacked) @ arithmetic
    )
    if values[-1] > 1e3 or is_ill_conditioned(X, rows):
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
        return _arithmetic_means(X, np.bincount(rows, weights, len(X)))[0]
    with parallel.one_blas_thread(len(rows) * X.size**3 > 2**16):
        if objective.is_harmonic:
            return _harmonic_mean(X, rows, weights)
        root = start
        if root is None or objective.has_closed_form:
            root = _power_mean_guess(X, rows, weights, objective.order)
        if not objective.has_closed_form:
            root = _minimize(root, Problem(X, rows, weights, objective, n_jobs), tol, max_iter)
    return _gram(root)


def class_centroids(
    X: Matrices,
    labels: Array,
    classes: Array,
    weights: Array,
    objective: Objective,
    n_jobs: int | None,
    tol: float = 1e-10,
) -> Array:
    """Return the centroid of each of the `classes`, none of which is without weight."""
    if objective.is_arithmetic and len(classes) <= X.size**2:  # Then one pass over X serves all.
        shares = (labels == classes[:, None]) * weights
        return _arithmetic_means(X, shares / np.add.reduce(shares, 1, keepdims=True))
    members = ((labels == label).nonzero()[0] for label in classes)
    return np.array(
        [centroid(X, rows, weights[rows], objective, tol=tol, n_jobs=n_jobs) for rows in members]
    )


def _newton_step(here: Iterate, steepness: float, accuracy: float) -> tuple[Array, float]:
    """Solve the Newton equation to a residual of `accuracy`; return the step and the residual."""
    # SciPy's cg costs more to set up than this whole loop does on small matrices.
    hessian_times, residual, size_now = here.hessian(), here.descent, steepness
    step, direction = 0.0 * residual, residual
    for _ in range(50):
        image = hessian_times(direction) + 1e-12 * direction
        length = size_now**2 / np.vdot(direction, image).real
        step, residual = step + length * direction, residual - length * image
        size_before, size_now = size_now, _norm(residual)
        if size_now <= accuracy:
            break
        direction = residual + (size_now / size_before) ** 2 * direction
    return step, size_now


def _minimize(root: Array, problem: Problem, tol: float, max_iter: int) -> Array:
    kind: Any = ByInverses if ByInverses.suits(problem, tol) else ByEigenvectors
    if kind is ByEigenvectors:
        backends.DECOMPOSING.expect(len(root), 5 * len(problem.rows))
    here, reach = kind(root, problem), 1 + problem.objective.alpha + problem.objective.beta
    steepness = _norm(here.descent)
    for _ in range(max_iter):
        goal = tol * here.scale
        if steepness <= goal:
            return here.root
        accuracy = max(goal / 2, steepness * min(0.1, steepness / here.scale / 4))
        step, unsolved = _newton_step(here, steepness, accuracy)
        square, gain = step @ step, np.vdot(here.descent, step).real
        largest = _norm(square) ** 0.5  # At least the largest eigenvalue, and not far above it.
        length = min(1.0, 2 / largest)
        for _ in range(30):
            # expm(length * step / 2) to second order, which is all that Newton's method needs.
            growth = length / 2 * step + length**2 / 8 * square
            moved = cholesky_of_product(here.root + here.root @ growth)
            # What a full step leaves is of second order, so the last one needs no checking.
            if length == 1 and unsolved + reach * here.scale * largest * _norm(step) <= goal:
                return moved
            there = kind(moved, problem)
            falls = there.value <= here.value - 1e-4 * length * gain
            # Near the minimum the value is lost in rounding, but the gradient is not.
            flattens = _norm(there.descent) <= steepness / 2
            if falls or (flattens and there.value <= here.value + here.noise):
                break
            length /= 2
        else:
            break
        here, steepness = there, _norm(there.descent)
    if steepness > tol * here.scale:
        warnings.warn(
            f"The centroid did not converge: the residual is {steepness / here.scale:.1e}, "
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
