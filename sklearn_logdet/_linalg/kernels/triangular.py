"""Factoring, inverting and multiplying triangles.

Columns go two at a time, so that each quad read from memory is used twice.
"""

from typing import Any

import numpy as np

from .arrays import lane_indices
from .compiler import helper
from .elementary import split
from .layout import column, mirror_diagonal_blocks, pack, padded, triangle_size
from .memory import Buffer, add_dot, cell_of, height_of, quad_of


@helper
def eliminate(
    P: Buffer, Q: Buffer, p_weight: float, q_weight: float, n: int, U: Buffer, scratch: Buffer
) -> tuple[Any, Any]:
    """Factor the weighted sum of P and Q as L D L^T, and leave L D in U.

    Returns its determinant as a factor, NaN unless it is positive definite, and a power of two.
    """
    height = height_of(U)
    reciprocals, multipliers = scratch, scratch + padded(n, height)
    for j in range(0, n, 2):
        # The 2 x 2 pivot is found apart, in registers: the next columns wait for its divisions.
        first = p_weight * P[j, j] + q_weight * Q[j, j]
        below = p_weight * P[j + 1, j] + q_weight * Q[j + 1, j]
        second = p_weight * P[j + 1, j + 1] + q_weight * Q[j + 1, j + 1]
        for k in range(j):
            upper, lower = U[j, k], U[j + 1, k]
            multipliers[2 * k] = of_upper = upper * reciprocals[k]
            multipliers[2 * k + 1] = of_lower = lower * reciprocals[k]
            first -= upper * of_upper
            below -= lower * of_upper
            second -= lower * of_lower
        reciprocals[j] = reciprocal = 1.0 / first
        coupling = below * reciprocal
        second -= below * coupling
        reciprocals[j + 1] = 1.0 / second
        U[j, j], U[j + 1, j], U[j + 1, j + 1] = first, below, second
        for top in range((j + 2) & -height, n if j + 2 < n else 0, height):
            x = p_weight * column(P, top, j) + q_weight * column(Q, top, j)
            y = p_weight * column(P, top, j + 1) + q_weight * column(Q, top, j + 1)
            for k in range(j):
                earlier = column(U, top, k)
                x -= earlier * multipliers[2 * k]
                y -= earlier * multipliers[2 * k + 1]
            U[top, j] = x
            U[top, j + 1] = y - x * coupling

    product = least = cell_of(U, 1.0)
    exponents = total = cell_of(U, 0.0)
    for j in range(n):
        pivot = U[j, j]
        mantissa, exponent = split(pivot)
        product, exponents = product * mantissa, exponents + exponent
        total, least = total + pivot, np.minimum(pivot, least)
    return np.where((least > 1e-307) & (total < np.inf), product, np.nan), exponents


@helper
def finish_cholesky(U: Buffer, n: int) -> None:
    """Turn the L D of `eliminate` into the Cholesky factor, in place."""
    height = height_of(U)
    for j in range(padded(n, 2)):
        scale = 1.0 / np.sqrt(U[j, j])
        for top in range(j & -height, n, height):
            U[top, j] = column(U, top, j) * scale
        for i in range(j & -2, j):  # The only entry above the diagonal that is ever read.
            U[i, j] = 0.0


@helper
def invert(L: Buffer, n: int, W: Buffer) -> None:
    """Solve W L = I."""
    height = height_of(W)
    for top in range(0, n, height):
        end = min(top + height, n)
        for j in range(top, padded(end, 2)):
            W[top, j] = quad_of(0.0)
            W[j, j] = 1.0 if j < n else 0.0
        for j in range((end - 1) & -2, -1, -2):
            x = y = quad_of(0.0)
            if j >= top:
                x, y = column(W, top, j), column(W, top, j + 1)
            for k in range(end - 1, j + 1, -1):
                later = column(W, top, k)
                x -= later * L[k, j]
                y -= later * L[k, j + 1]
            if j + 1 < n:
                W[top, j + 1] = y = y * (1.0 / L[j + 1, j + 1])
                x -= y * L[j + 1, j]
            W[top, j] = x * (1.0 / L[j, j])


@helper
def multiply(W: Buffer, L: Buffer, n: int, M: Buffer) -> None:
    """Set M = W L."""
    for top in range(0, n, height_of(M)):
        end = min(top + height_of(M), n)
        for j in range(0, end, 2):
            x = y = quad_of(0.0)
            for k in range(j, end):
                part = column(W, top, k)
                x += part * L[k, j]
                y += part * L[k, j + 1]
            M[top, j] = x
            M[top, j + 1] = y


@helper
def square(M: Buffer, n: int, S: Buffer) -> None:
    """Set S = M M^T."""
    for top in range(0, n, height_of(M)):
        for j in range(0, min(top + height_of(M), n), 2):
            x = y = quad_of(0.0)
            for k in range(j + 2):
                part = column(M, top, k)
                x += part * M[j, k]
                y += part * M[j + 1, k]
            S[top, j] = x
            S[top, j + 1] = y


@helper
def load_symmetric(
    left: Any, rows: Any, right: Any, columns: Any, start: int, triangles: Buffer
) -> None:
    """Set the fourth triangle to a batch of (B A) (B A)^T or, without columns, of A itself.

    A is ``left[rows]`` and B is ``right[columns]``. The second triangle must not change between
    batches.
    """
    n = left.shape[1]
    size = triangle_size(n, height_of(triangles))
    A, B, M, S = triangles, triangles + size, triangles + 2 * size, triangles + 3 * size
    pack(left, lane_indices(A, rows, start), A if len(columns) else S)
    if not len(columns):
        mirror_diagonal_blocks(S, n)
        return
    if start < len(columns):  # A single column serves every row.
        pack(right, lane_indices(A, columns, start), B)
    multiply(B, A, n, M)
    square(M, n, S)


@helper
def sum_of_squares(M: Buffer, n: int, scales: Buffer) -> Any:
    """Return the squared norm of M, with its column j times ``scales[j]``."""
    total = quad_of(0.0)
    for top in range(0, n, height_of(M)):
        for j in range(min(top + height_of(M), n)):
            part = column(M, top, j) * scales[j]
            total += part * part
    return add_dot(cell_of(M, 0.0), total, quad_of(1.0))
