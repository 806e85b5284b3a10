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

from ..._linalg import backends, costs, formulas
from ..._linalg.lapack import adjoint, cholesky, cholesky_of_product, invert, log_determinants
from ..._linalg.logarithms import whitened_by_triangles
from ..._linalg.symmetric import squared_norms, weighted_sums
from ..._linalg.vectorizing import from_vectors
from ..._parallel.threads import in_threads
from ..._utils.indices import block_of_each, slices
from ..._utils.types import Array
from .._interface import Iteration
from .iterates import Problem, is_ill_conditioned

_USUAL_STEPS, _MOST_STEPS, _MOST_SETBACKS = 7, 40, 3
_MARGIN, _STEADY_GAIN = 3, 0.1  # The last step is not checked if it clearly gains enough.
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


def downhill_of(problem: Problem, iteration: Iteration) -> Downhill | None:
    """Return minus the gradient, if it has such a form, and rounding stays well below `tol`."""
    objective = problem.objective
    alpha, beta = objective.alpha, objective.beta
    if iteration.max_iter < _MOST_STEPS:
        return None
    if alpha == beta == 0:
        return _by_logarithms(problem)
    if objective.both_ways or not formulas.direct_point(alpha, beta, formulas.PLAIN):
        return None
    limit = iteration.tol * min(alpha, beta) / (5 * formulas.EPSILON)
    return None if is_ill_conditioned(problem.X, limit) else _by_inverses(problem)


def rough_root(problem: Problem) -> tuple[Array, Array]:
    """Return a root of the mean shape of each block, at the geometric mean of its scales.

    Also returns the length of the first step, which is one over the likely curvature.
    """
    X, weights = problem[:2]
    log_scales = X.log_scales.reshape(-1, weights.shape[1])
    middle = np.vecdot(log_scales, weights)
    root = cholesky(weighted_sums(X.matrices, weights * np.exp(middle[:, None] - log_scales)))
    excess = log_determinants(root) / X.size - middle  # Half the variance of the log-eigenvalues.
    spread = np.sqrt(np.abs(excess) * (problem.objective.alpha == 0) + 1e-30)
    return root * np.exp(-excess / 2)[:, None, None], np.tanh(spread) / spread


def descend(root: Array, lengths: Array, downhill: Downhill, tol: float) -> tuple[Array, bool]:
    """Return a root of a better centroid, and whether each block's is within `tol`.

    No step depends on the channels' order or units, so even a rough centroid does not.
    """
    n_blocks, identity = len(root), np.eye(root.shape[1])
    best, least, gains, setbacks, before = root, math.inf, (1.0, 1.0), 0, None
    for _ in range(_MOST_STEPS):
        direction = downhill(root).reshape(n_blocks, -1)
        size = math.sqrt(np.maximum.reduce(np.vecdot(direction, direction).real))
        if size <= tol:
            return root, True
        setbacks = 0 if size < 0.9 * least else setbacks + 1
        if setbacks == _MOST_SETBACKS or not size < 10 * least:
            break
        if before is not None:  # Barzilai and Borwein's rule.
            change, gains = before - direction, (gains[1], size / least)
            along = np.abs(np.vecdot(before, change)) / (np.vecdot(change, change).real + 1e-300)
            lengths = np.minimum(lengths * along, 10)
        if size < least:
            best, least = root, size
        half, before = (lengths[:, None] / 2 * direction).reshape(root.shape), direction
        if size > 0.1:  # The series below holds for eigenvalues up to about 1.
            shares = np.maximum(squared_norms(half @ half), 1) ** -0.25
            half, lengths = half * shares[:, None, None], lengths * shares
        root = root + root @ (half @ (identity + 0.5 * half))  # Times expm(half).
        if max(gains) < _STEADY_GAIN and size * max(gains) * _MARGIN <= tol:
            return root, True
    return best, False
