"""Factoring, inverting and multiplying triangles on lanes."""

from typing import Any

import numpy as np

from .compiler import helper
from .elementary import LOG2, split
from .layout import Buffer, at, padded, panel
from .memory import narrow_of, quad, quad_of


@helper
def eliminate(
    P: Buffer, Q: Buffer, p_weight: float, q_weight: float, n: int, U: Buffer, scratch: Buffer
) -> Any:
    """Factor the weighted sum of P and Q as L D L^T, and leave L D in U.

    Returns its log-determinant, or NaN if it is not positive definite. Columns go two at
    a time, so that each quad read from memory is used twice.
    """
    reciprocals, multipliers = scratch, scratch + padded(n)
    for j in range(0, n, 2):
        row = U + at(j, 0)
        for k in range(j):
            multipliers[2 * k] = row[4 * k] * reciprocals[k]
            multipliers[2 * k + 1] = row[4 * k + 1] * reciprocals[k]
        coupling = narrow_of(0.0)
        for i in range(j & -4, n, 4):
            start = panel(i)
            here = start + 4 * j
            x = p_weight * quad(P, here) + q_weight * quad(Q, here)
            y = p_weight * quad(P, here + 4) + q_weight * quad(Q, here + 4)
            for k in range(j):
                column = quad(U, start + 4 * k)
                x -= column * multipliers[2 * k]
                y -= column * multipliers[2 * k + 1]
            U[here] = x
            if i <= j:
                reciprocals[j] = 1.0 / row[4 * j]
                coupling = row[4 * j + 1] * reciprocals[j]
            U[here + 4] = y - x * coupling
        reciprocals[j + 1] = 1.0 / row[4 * j + 5]

    # One logarithm serves all pivots; exponents are summed apart so that none overflows.
    product, exponents, total, least = (
        narrow_of(1.0),
        narrow_of(0.0),
        narrow_of(0.0),
        narrow_of(1.0),
    )
    for j in range(n):
        pivot = U[at(j, j)]
        mantissa, exponent = split(pivot)
        product, exponents = product * mantissa, exponents + exponent
        total, least = total + pivot, np.minimum(pivot, least)
    return np.where((least > 1e-307) & (total < np.inf), np.log(product) + exponents * LOG2, np.nan)


@helper
def finish_cholesky(U: Buffer, n: int) -> None:
    """Turn the L D of `eliminate` into the Cholesky factor, in place."""
    for j in range(n):
        scale = 1.0 / np.sqrt(U[at(j, j)])
        for i in range(j, n):
            U[at(i, j)] = U[at(i, j)] * scale


@helper
def invert(L: Buffer, n: int, W: Buffer) -> None:
    """Solve W L = I."""
    for i in range(0, n, 4):
        rows, end = W + panel(i), min(i + 4, n)
        for j in range(end - 1, -1, -1):
            rows[4 * j] = quad_of(0.0)
            if j >= i:
                W[at(j, j)] = 1.0
            x = quad(rows, 4 * j)
            for k in range(end - 1, j, -1):
                x -= quad(rows, 4 * k) * L[at(k, j)]
            rows[4 * j] = x * (1.0 / L[at(j, j)])


@helper
def whiten(W: Buffer, L: Buffer, n: int, M: Buffer, S: Buffer) -> None:
    """Set M = W L and S = M M^T, in blocks of four rows by two columns."""
    for i in range(0, n, 4):
        start, end = panel(i), min(i + 4, n)
        for j in range(0, end, 2):
            x = y = quad_of(0.0)
            for k in range(j, end):
                column, entry = quad(W, start + 4 * k), L + at(k, j)
                x += column * entry[0]
                y += column * entry[4]
            M[start + 4 * j] = x
            M[start + 4 * j + 4] = y
        for j in range(0, end, 2):
            x = y = quad_of(0.0)
            row = M + at(j, 0)
            for k in range(j + 2):
                column = quad(M, start + 4 * k)
                x += column * row[4 * k]
                y += column * row[4 * k + 1]
            S[start + 4 * j] = x
            S[start + 4 * j + 4] = y
