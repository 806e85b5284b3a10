"""Eigenvalues of symmetric matrices on lanes."""

from typing import Any

import numpy as np

from .compiler import helper
from .layout import Buffer, at, padded, panel
from .memory import add_dot, narrow_of, quad, quad_of

MAX_SWEEPS = 40


@helper
def tridiagonalize(S: Buffer, n: int, diagonal: Buffer, off: Buffer, scratch: Buffer) -> None:
    """Reduce S by Householder reflections, last row first.

    Entry k of the two diagonals goes to index 4 k, so that four calls fill their quads.
    Row i of S is left holding its reflector v, then 2 / |v|^2. The update
    S -= u q^T + q u^T is put off until the next product S v, so each step reads S once.
    """
    size = padded(n)
    u, q, v, p = scratch, scratch + size, scratch + 2 * size, scratch + 3 * size
    for k in range(0, 3 * size, 4):
        scratch[k] = quad_of(0.0)
    for i in range(n - 1, -1, -1):
        row, u_i, q_i = S + at(i, 0), u[i], q[i]
        diagonal[4 * i] = row[4 * i] - 2.0 * u_i * q_i
        norm_squared = last = narrow_of(0.0)
        for k in range(i):
            last = row[4 * k] - u_i * q[k] - q_i * u[k]
            v[k] = last
            norm_squared += last * last
        if i < 2:
            off[4 * i] = last
            continue
        norm = np.copysign(np.sqrt(norm_squared), last)
        off[4 * i] = -norm
        v[i - 1] = last + norm
        u[i] = q[i] = v[i] = narrow_of(0.0)
        weight = np.where(norm_squared > 1e-290, 1.0 / (norm_squared + last * norm), 0.0)

        for top in range(0, i, 4):
            rows, u_rows, q_rows, v_rows = S + panel(top), quad(u, top), quad(q, top), quad(v, top)
            total = quad_of(0.0)
            for k in range(top):
                column = quad(rows, 4 * k) - u_rows * q[k] - q_rows * u[k]
                rows[4 * k] = column
                total += column * v[k]
                p[k] = add_dot(p[k], column, v_rows)
            for k in range(top, min(top + 4, i)):
                column = quad(rows, 4 * k) - u_rows * q[k] - q_rows * u[k]
                rows[4 * k] = column
                total += column * v[k]
            p[top] = total

        half = narrow_of(0.0)
        for k in range(i):
            half += p[k] * v[k]
        half *= 0.5 * weight
        for k in range(i):
            q[k] = (p[k] - half * v[k]) * weight
            u[k] = row[4 * k] = v[k]
        row[4 * i] = weight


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
    """Overwrite a quad of diagonals with their eigenvalues, by root-free QL.

    ``off[4 * k]`` couples entries k - 1 and k. A lane that has converged stands still while
    the others sweep, so its result does not depend on its neighbours. Failure gives NaN.
    """
    for k in range(4, 4 * n, 4):
        off[k] = quad(off, k) * quad(off, k)
    end = 4 * (n - 1)
    for low in range(0, end, 4):
        for sweep in range(MAX_SWEEPS + 1):
            first, second = quad(diagonal, low), quad(diagonal, low + 4)
            coupling = quad(off, low + 4)
            # Dropping a coupling moves an eigenvalue by its square over the gap, or by its size.
            active = coupling > np.abs(first) * (
                1e-19 * np.abs(second - first) + 1e-26 * np.abs(second)
            )
            if not np.any(active):
                break
            if sweep == MAX_SWEEPS:
                diagonal[low] = np.where(active, np.nan, first)
                break
            if sweep == 0 and low + 8 == end:
                shift = _outer_eigenvalue(
                    first, second, quad(diagonal, end), coupling, quad(off, end)
                )
            else:
                shift = wilkinson_shift(first, second, coupling)
            if low + 4 == end:  # The shift is exact for the last block.
                diagonal[low] = np.where(active, shift, first)
                diagonal[end] = np.where(active, second + (first - shift), second)
                break
            cosine, sine = quad_of(1.0), quad_of(0.0)  # Both squared.
            gamma = quad(diagonal, end) - shift
            p, floor = gamma * gamma, 1e-80 * first * first
            for k in range(end, low, -4):
                p = np.maximum(p, floor)  # Far below rounding; keeps an exact shift regular.
                b, above = quad(off, k), quad(diagonal, k - 4)
                r = p + b
                off[k + 4] = np.where(active, sine * r, quad(off, k + 4))
                reciprocal = 1.0 / (r * p)  # One division gives both 1 / r and 1 / p.
                numerator, old_gamma = p * (above - shift) - b * gamma, gamma
                at_exact_shift = cosine * b
                cosine, sine, gamma = (
                    p * (reciprocal * p),
                    b * (reciprocal * p),
                    numerator * (reciprocal * p),
                )
                diagonal[k] = np.where(active, old_gamma + (above - gamma), quad(diagonal, k))
                p = np.where(p > 1e-50 * r, numerator * numerator * reciprocal, at_exact_shift)
            off[low + 4] = np.where(active, sine * p, coupling)
            diagonal[low] = np.where(active, shift + gamma, first)
