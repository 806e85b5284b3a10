"""Eigenvalues of symmetric matrices on lanes."""

from typing import Any

import numpy as np

from .compiler import helper, inlined
from .layout import column, padded
from .memory import Buffer, add_dot, cell_of, height_of, quad, quad_of

MAX_SWEEPS = 40


@inlined
def update_and_multiply(S: Buffer, n: int, vectors: Buffer, size: int) -> None:
    """Do S -= u q^T + q u^T and then p = S v, on the first n rows and columns, in one pass.

    `vectors` holds u, q, v and p, each `size` cells long.
    """
    height = height_of(S)
    u, q, v, p = vectors, vectors + size, vectors + 2 * size, vectors + 3 * size
    for top in range(0, n, height):
        u_rows, q_rows, v_rows = quad(u, top), quad(q, top), quad(v, top)
        total = quad_of(0.0)
        for k in range(top):
            S[top, k] = part = column(S, top, k) - u_rows * q[k] - q_rows * u[k]
            total += part * v[k]
            p[k] = add_dot(p[k], part, v_rows)
        for k in range(top, min(top + height, n)):
            S[top, k] = part = column(S, top, k) - u_rows * q[k] - q_rows * u[k]
            total += part * v[k]
        p[top] = total


@inlined
def hold_update(n: int, weight: Any, vectors: Buffer, size: int) -> None:
    """Set u and q to the update that reflects S by ``I - weight v v^T`` on both sides."""
    u, q, v, p = vectors, vectors + size, vectors + 2 * size, vectors + 3 * size
    half = cell_of(vectors, 0.0)
    for k in range(n):
        half += p[k] * v[k]
    half *= 0.5 * weight
    for k in range(n):
        q[k], u[k] = (p[k] - half * v[k]) * weight, v[k]


@helper
def tridiagonalize(S: Buffer, n: int, diagonal: Buffer, off: Buffer, scratch: Buffer) -> None:
    """Reduce S by Householder reflections, last row first.

    Entry k of the two diagonals goes to the start of quad k, so that several calls fill the quads.
    Row i of S is left holding its reflector v, then 2 / |v|^2. The update
    S -= u q^T + q u^T is put off until the next product S v, so each step reads S once.
    """
    height = height_of(S)
    size = padded(n, height)
    u, q, v = scratch, scratch + size, scratch + 2 * size
    for k in range(0, 3 * size, height):
        scratch[k] = quad_of(0.0)
    for i in range(n - 1, -1, -1):
        u_i, q_i = u[i], q[i]
        diagonal[height * i] = S[i, i] - 2.0 * u_i * q_i
        norm_squared = last = cell_of(S, 0.0)
        for k in range(i):
            last = S[i, k] - u_i * q[k] - q_i * u[k]
            v[k] = last
            norm_squared += last * last
        if i < 2:
            off[height * i] = last
            continue
        norm = np.copysign(np.sqrt(norm_squared), last)
        off[height * i] = -norm
        v[i - 1] = last + norm
        u[i] = q[i] = v[i] = 0.0
        weight = np.where(norm_squared > 1e-290, 1.0 / (norm_squared + last * norm), 0.0)

        update_and_multiply(S, i, scratch, size)
        hold_update(i, weight, scratch, size)
        for k in range(i):
            S[i, k] = v[k]
        S[i, i] = weight


@helper
def tridiagonalize_3x3(S: Buffer, diagonal: Buffer, off: Buffer) -> None:
    """Do the work of `tridiagonalize` by one rotation, with no loop and no root to wait for."""
    height, x, y = height_of(S), S[2, 0], S[2, 1]
    norm_squared = x * x + y * y
    weight = np.where(norm_squared > 1e-290, 1.0 / norm_squared, 0.0)
    sine_squared, product, gap = x * x * weight, x * y * weight, S[0, 0] - S[1, 1]
    moved = sine_squared * gap + 2.0 * product * S[1, 0]
    diagonal[0], diagonal[height], diagonal[2 * height] = S[0, 0] - moved, S[1, 1] + moved, S[2, 2]
    off[height] = product * gap + (1.0 - 2.0 * sine_squared) * S[1, 0]
    off[2 * height] = np.sqrt(norm_squared)


@helper
def wilkinson_shift(first: Any, second: Any, off_squared: Any) -> Any:
    """Return the eigenvalue of a 2 x 2 block that is nearer its first diagonal entry."""
    half_gap = 0.5 * (second - first)
    root = np.copysign(np.sqrt(half_gap * half_gap + off_squared), half_gap)
    return first - off_squared / (half_gap + root)


@helper
def _outer_eigenvalue(a: Any, b: Any, c: Any, ab_squared: Any, bc_squared: Any) -> Any:
    """Return the most isolated eigenvalue of a 3 x 3 tridiagonal block, in closed form.

    As a shift it saves about three sweeps, and the usual test for convergence guards it.
    """
    mean = (a + b + c) * (1.0 / 3.0)
    a, b, c = a - mean, b - mean, c - mean
    variance = (a * a + b * b + c * c + 2.0 * (ab_squared + bc_squared)) * (1.0 / 6.0)
    spread, determinant = np.sqrt(variance), a * (b * c - bc_squared) - c * ab_squared
    # The largest root of x^3 - 3 x = q lies between sqrt(3) and 2: a parabola, then Newton.
    q = np.abs(determinant) / (variance * spread)
    x = 1.7325 + q * (0.1603 - 0.0135 * q)
    for _ in range(2):
        x = (2.0 * x * x * x + q) / (3.0 * x * x - 3.0)
    return mean + np.copysign(x * spread, determinant)


@helper
def find_eigenvalues(diagonal: Buffer, off: Buffer, n: int) -> None:
    """Overwrite diagonals, a quad of them at each index, with their eigenvalues, by root-free QL.

    ``off[k]`` couples entries k - 1 and k. A lane that has converged stands still while
    the others sweep, so its result does not depend on its neighbours. Failure gives NaN.
    """
    for k in range(1, n):
        off[k] = off[k] * off[k]
    end = n - 1
    for low in range(end):
        for sweep in range(MAX_SWEEPS + 1):
            first, second = diagonal[low], diagonal[low + 1]
            coupling = off[low + 1]
            # Dropping a coupling moves an eigenvalue by its square over the gap, or by its size.
            active = coupling > np.abs(first) * (
                1e-19 * np.abs(second - first) + 1e-26 * np.abs(second)
            )
            if not np.any(active):
                break
            if sweep == MAX_SWEEPS:
                diagonal[low] = np.where(active, np.nan, first)
                break
            if sweep == 0 and low + 2 == end:
                shift = _outer_eigenvalue(first, second, diagonal[end], coupling, off[end])
            else:
                shift = wilkinson_shift(first, second, coupling)
            if low + 1 == end:  # The shift is exact for the last block.
                diagonal[low] = np.where(active, shift, first)
                diagonal[end] = np.where(active, second + (first - shift), second)
                break
            cosine, sine = quad_of(1.0), quad_of(0.0)  # Both squared.
            gamma = diagonal[end] - shift
            p, floor = gamma * gamma, 1e-80 * first * first
            for k in range(end, low, -1):
                p = np.maximum(p, floor)  # Far below rounding; keeps an exact shift regular.
                b, above = off[k], diagonal[k - 1]
                r = p + b
                off[k + 1] = np.where(active, sine * r, off[k + 1])
                reciprocal = 1.0 / (r * p)  # One division gives both 1 / r and 1 / p.
                numerator, old_gamma = p * (above - shift) - b * gamma, gamma
                at_exact_shift = cosine * b
                cosine, sine, gamma = (
                    p * (reciprocal * p),
                    b * (reciprocal * p),
                    numerator * (reciprocal * p),
                )
                diagonal[k] = np.where(active, old_gamma + (above - gamma), diagonal[k])
                p = np.where(p > 1e-50 * r, numerator * numerator * reciprocal, at_exact_shift)
            off[low + 1] = np.where(active, sine * p, coupling)
            diagonal[low] = np.where(active, shift + gamma, first)
