"""Centroids by gradient steps, where a gradient needs no eigenvectors.

That is so at (0, 0), and on alpha + beta = 1. A step costs about a tenth of one of Newton's. Unless
the matrices are widely spread, the Hessian is close to a multiple of the identity, and each step
gains one or two digits.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._linalg import backends, costs
from ..._linalg.lapack import adjoint, cholesky, cholesky_of_product, invert, log_determinants
from ..._linalg.logarithms import whitened_by_triangles
from ..._linalg.symmetric import squared_norms, weighted_sums
from ..._linalg.vectorizing import from_vectors
from ..._parallel.threads import in_threads
from ..._utils.indices import block_of_each, slices
from ..._utils.types import Array
from .iterates import ByInverses, Problem

MOST_STEPS = 40
_USUAL_STEPS = 7
_WIDEST_VARIANCE = 6  # Of the log-eigenvalues. Beyond it, Newton's method is faster.
_STEPS_OF_GRACE, _SLOWEST_GAIN = 3, 0.6  # After the first few, each step must gain so much.
_MARGIN, _STEADY_GAIN = 3, 0.1  # The last step is not checked if it clearly gains enough.
_LONGEST = 10  # Of a step, over the gradient.
Downhill = Callable[[Array], Array]  # From the candidates' roots to minus the gradients.
Term = Callable[[Array, slice, Array], Array]  # Of a matrix for each block, samples, and weights.


def _summed(term: Term, problem: Problem) -> Callable[[Array], Array]:
    """Return what adds up a term for each block, over tasks of a few blocks or a few samples."""
    X, weights, _, n_jobs = problem
    count, step = weights.shape[1], costs.matrices_per_task(X.size)
    if len(X) <= step:
        return lambda of_blocks: term(of_blocks, slice(0, len(X)), weights)
    tasks = list(itertools.product(slices(len(X) // count, step // count), slices(count, step)))

    def add_up(of_blocks: Array) -> Array:
        found: list[Any] = [None] * len(tasks)

        def fill(number: int) -> None:
            blocks, samples = tasks[number]
            rows = slice(
                blocks.start * count + samples.start, (blocks.stop - 1) * count + samples.stop
            )
            own = np.ascontiguousarray(weights[blocks if len(weights) > 1 else slice(1), samples])
            found[number] = term(of_blocks[blocks], rows, own)

        in_threads(fill, range(len(tasks)), n_jobs if len(tasks) > 2 else 1)
        sums = np.concatenate(found)
        return sums.reshape(len(of_blocks), -1, *sums.shape[1:]).sum(axis=1)

    return add_up


def _by_logarithms(problem: Problem) -> Downhill:
    """At (0, 0), minus the gradient is the mean logarithm of the whitened samples."""
    X = problem.X
    lower, backend = X.lower, backends.for_logarithms(X.size, len(X), _USUAL_STEPS)

    def term(inverses: Array, part: slice, weights: Array) -> Array:
        rows = np.arange(part.start, part.stop)
        logs = whitened_by_triangles(
            backend, lower, rows, inverses, block_of_each(len(rows), len(inverses))
        )
        return (weights[:, None] @ logs.reshape(len(inverses), weights.shape[1], -1))[:, 0]

    mean_logarithm = _summed(term, problem)

    def downhill(root: Array) -> Array:
        inverse = invert(cholesky_of_product(root))
        turn = inverse @ root
        return adjoint(turn) @ from_vectors(mean_logarithm(inverse), X.size) @ turn

    return downhill


def _by_inverses(problem: Problem) -> Downhill:
    """On the line, it is the mean of ``(I - inv(alpha P + beta I)) / alpha`` for whitened P."""
    X, alpha, beta = problem.X, problem.objective.alpha, problem.objective.beta
    backend, identity = backends.for_inverses(X.size, len(X), _USUAL_STEPS), np.eye(X.size)
    mean_inverse = _summed(
        lambda shifts, part, weights: backend(X.matrices[part], alpha, shifts, weights), problem
    )

    def downhill(root: Array) -> Array:
        back = adjoint(root)
        return (identity - back @ mean_inverse(beta * root @ back) @ root) / alpha

    return downhill


def downhill_of(problem: Problem) -> Downhill:
    """Return minus the gradient, at (0, 0) or on the line."""
    return _by_inverses(problem) if problem.objective.alpha else _by_logarithms(problem)


def _rough_start(problem: Problem) -> tuple[Array, Array] | None:
    """Return a root of each block's mean shape at its mean scale, and a first step length.

    Returns None if the samples are too widely spread for gradient steps.
    """
    X, weights, objective, _ = problem
    if weights.shape[1] == 2:  # Newton's method starts at their midpoint.
        return None
    log_scales = X.log_scales.reshape(-1, weights.shape[1])
    middle = np.vecdot(log_scales, weights)
    deviations = log_scales - middle[:, None]
    root = cholesky(weighted_sums(X.matrices, weights * np.exp(-deviations)))
    excess = log_determinants(root) / X.size - middle  # Half the variance of the log-eigenvalues.
    root *= np.exp(-excess / 2)[:, None, None]
    if objective.alpha:  # Only at (0, 0) do the scales leave the curvature alone.
        variances, lengths = 2 * excess + np.vecdot(deviations**2, weights), np.ones(len(root))
    else:
        variances, spread = 2 * excess, np.sqrt(np.abs(excess) + 1e-30)
        lengths = np.tanh(spread) / spread
    return (root, lengths) if variances.max() < _WIDEST_VARIANCE else None


def _next_lengths(lengths: Array, before: Array, now: Array) -> Array:
    """Apply Barzilai and Borwein's rule to the last lengths, and the gradients on either side."""
    change = before - now
    ratios = np.abs(np.vecdot(before, change)) / (np.vecdot(change, change).real + 1e-300)
    return np.minimum(lengths * ratios, _LONGEST)


def descend(start: Array | None, problem: Problem, tol: float) -> Array | None:
    """Return a root of each block's centroid, or None if gradient steps do not serve.

    No step depends on the channels' order or units, so even a rough centroid does not.
    """
    if not (
        problem.objective.alpha == problem.objective.beta == 0 or ByInverses.suits(problem, tol)
    ):
        return None
    if (first := _rough_start(problem) if start is None else (start, np.ones(len(start)))) is None:
        return None
    (root, lengths), downhill, identity = first, downhill_of(problem), np.eye(problem.X.size)
    sizes: list[float] = []
    before = None
    for step in range(MOST_STEPS):
        direction = downhill(root).reshape(len(root), -1)
        sizes.append(size := math.sqrt(np.maximum.reduce(np.vecdot(direction, direction).real)))
        if size <= tol:
            return root
        if not size < sizes[0] * _SLOWEST_GAIN ** (step - _STEPS_OF_GRACE):
            break
        if before is not None:
            lengths = _next_lengths(lengths, before, direction)
        half, before = (lengths[:, None] / 2 * direction).reshape(root.shape), direction
        if size * _LONGEST > 1:  # The series below holds for eigenvalues up to about 1.
            shares = np.maximum(squared_norms(half @ half), 1) ** -0.25
            half, lengths = half * shares[:, None, None], lengths * shares
        root = root + root @ (half @ (identity + 0.5 * half))  # Times expm(half).
        gain = max(size / sizes[-2], sizes[-2] / sizes[-3]) if step >= 2 else 1
        if gain < _STEADY_GAIN and size * gain * _MARGIN <= tol:
            return root
    return None
