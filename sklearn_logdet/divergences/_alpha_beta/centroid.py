"""Centroids under the AB divergence, by gradient steps or else a safeguarded Newton iteration.

A stack may hold all samples of several blocks, one block after the other. Their centroids are then
found together, as the centroid of block-diagonal matrices. Weights have a row for each block, or
one row for all.
"""

from typing import Any

import numpy as np

from ..._linalg.lapack import adjoint, cholesky, cholesky_of_product, invert
from ..._linalg.symmetric import gram, squared_norms, weighted_sums
from ..._parallel.blas import one_blas_thread
from ..._samples.matrices import Matrices
from ..._utils.indices import slices
from ..._utils.types import Array
from .._interface import Iteration
from .descent import MOST_STEPS, descend
from .iterates import ByEigenvectors, ByInverses, Iterate, Objective, Problem

_FACTOR_ENTRIES = 2**16  # A block of factors and its weighted copy stay in the cache.
_FEW_BLOCKS = 32


def _norm(matrix: Array) -> float:
    return float(np.vdot(matrix, matrix).real) ** 0.5


def _largest_norm(stack: Array) -> float:
    return _norm(stack) if len(stack) == 1 else float(squared_norms(stack).max()) ** 0.5


def _inverse_roots(X: Matrices, weights: Array, part: slice = slice(None)) -> Array:
    """Return for each block a tall A for which ``A^H A`` is the inverse of the harmonic mean."""
    inverses = X.inverse.reshape(-1, weights.shape[1], X.size, X.size)[:, part]
    return (inverses * np.sqrt(weights[:, part, None, None])).reshape(len(inverses), -1, X.size)


def _harmonic_mean(X: Matrices, weights: Array) -> Array:
    if X.is_ill_conditioned():
        upper: Any = np.linalg.qr(_inverse_roots(X, weights), "r")
        lower = adjoint(upper).copy()
    else:
        parts = slices(weights.shape[1], _FACTOR_ENTRIES * weights.shape[1] // X.matrices.size)
        roots = (_inverse_roots(X, weights, part) for part in parts)
        lower = cholesky(sum(adjoint(root) @ root for root in roots))  # type: ignore[arg-type]
    return gram(adjoint(invert(lower)))


def _power_mean_guess(X: Matrices, weights: Array, order: float) -> Array:
    """Return a root of a point on the geodesic from the harmonic to the arithmetic mean."""
    arithmetic = cholesky(weighted_sums(X.matrices, weights))
    if order >= 1:
        return arithmetic
    # The inverse of the harmonic mean, seen from the arithmetic one.
    stacked = _inverse_roots(X, weights)
    values, vectors = np.linalg.eigh(
        adjoint(arithmetic) @ (adjoint(stacked) @ stacked) @ arithmetic
    )
    if values.max() > 1e3 or X.is_ill_conditioned():
        _, singular, conjugated = np.linalg.svd(np.linalg.qr(stacked, "r") @ arithmetic)
        values, vectors = singular**2, adjoint(conjugated)
    powers = values[:, None] ** (-(1 - max(order, -1)) / 4)
    return cholesky_of_product(arithmetic @ (vectors * powers))


def centroid(X: Matrices, weights: Array, objective: Objective, iteration: Iteration) -> Array:
    """Return each block's centroid."""
    if objective.is_arithmetic or weights.shape[1] == 1:
        return weighted_sums(X.matrices, weights)
    with one_blas_thread(len(X) * X.size**3 > 2**16):
        if objective.is_harmonic:
            return _harmonic_mean(X, weights)
        if objective.has_closed_form:
            return gram(_power_mean_guess(X, weights, objective.order))
        problem, start = Problem(X, weights, objective, iteration.n_jobs), None
        if iteration.start is not None:
            start = cholesky(iteration.start.reshape(-1, X.size, X.size))
        # A caller who allows only a few steps means Newton's.
        root = descend(start, problem, iteration.tol) if iteration.max_iter >= MOST_STEPS else None
        if root is not None:
            return gram(root)
        start = _power_mean_guess(X, weights, objective.order) if start is None else start
        if not 1 < len(weights) <= _FEW_BLOCKS:
            return gram(_minimize(start, problem, iteration))
        # Classes may differ in difficulty, and would hinder each other in one line search.
        parts = enumerate(slices(len(X), weights.shape[1]))
        apart = [
            (start[[k]], problem._replace(X=X[part], weights=weights[[k]])) for k, part in parts
        ]
        return gram(np.concatenate([_minimize(*one, iteration) for one in apart]))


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


def _minimize(root: Array, problem: Problem, iteration: Iteration) -> Array:
    tol = iteration.tol
    kind: Any = ByInverses if ByInverses.suits(problem, tol) else ByEigenvectors
    here, reach = kind(root, problem), 1 + problem.objective.alpha + problem.objective.beta
    steepness = _norm(here.descent)
    for _ in range(iteration.max_iter):
        goal = tol * here.scale
        if _largest_norm(here.descent) <= goal:
            return here.root
        accuracy = max(goal / 2, steepness * min(0.1, steepness / here.scale / 4))
        step, unsolved = _newton_step(here, steepness, accuracy)
        square, gain = step @ step, np.vdot(here.descent, step).real
        largest = _largest_norm(square) ** 0.5  # A little above the largest eigenvalue.
        length = min(1.0, 2 / largest)
        for _ in range(30):
            # expm(length * step / 2) to second order, which is all that Newton's method needs.
            growth = length / 2 * step + length**2 / 8 * square
            moved = cholesky_of_product(here.root + here.root @ growth)
            # What a full step leaves is of second order, so the last one needs no checking.
            left = unsolved + reach * here.scale * largest * _largest_norm(step)
            if length == 1 and left <= goal:
                return moved
            there = kind(moved, problem)
            falls = there.value <= here.value - 1e-4 * length * gain
            # Near the minimum the value is lost in rounding, but the gradient is not.
            flattens = _norm(there.descent) <= steepness / 2
            if falls or (flattens and there.value <= here.value + here.rounding):
                break
            length /= 2
        else:
            break
        here, steepness = there, _norm(there.descent)
    iteration.warn_if_missed(_largest_norm(here.descent) / here.scale)
    return here.root
