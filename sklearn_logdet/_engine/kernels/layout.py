"""How a lower triangle lies in a buffer.

Rows go in *panels* of four, column after column, so that one quad holds four rows of a
column. A panel ends with its whole 4 x 4 diagonal block. Unused entries stay zero.
"""

from typing import Any

from numba.extending import register_jitable

from .compiler import FLAGS, helper
from .memory import gather, scatter

Buffer = Any


@register_jitable(**FLAGS)
def panel(i: int) -> int:
    """Return where the panel that holds row i starts."""
    return 8 * (i >> 2) * ((i >> 2) + 1)


@register_jitable(**FLAGS)
def at(i: int, j: int) -> int:
    """Return where entry (i, j) lies."""
    return panel(i) + 4 * j + (i & 3)


@register_jitable(**FLAGS)
def padded(n: int) -> int:
    """Round a number of rows up to whole panels."""
    return (n + 3) & -4


@register_jitable(**FLAGS)
def triangle_size(n: int) -> int:
    """Return how many entries the triangle of an n x n matrix takes."""
    return panel(n + 3)


@helper
def pack(matrices: Any, samples: Any, target: Buffer) -> None:
    """Copy the lower triangle of each lane's sample into `target`."""
    n = matrices.shape[1]
    for i in range(n):
        row = target + at(i, 0)
        for j in range(i + 1):
            row[4 * j] = gather(matrices, samples, i * n + j)


@helper
def pack_repeated(matrices: Any, sample: int, target: Buffer) -> None:
    """Copy the lower triangle of one sample into every lane of `target`."""
    for i in range(matrices.shape[1]):
        row = target + at(i, 0)
        for j in range(i + 1):
            row[4 * j] = matrices[sample, i, j]


@helper
def unpack(source: Buffer, samples: Any, matrices: Any) -> None:
    """Copy each lane of `source` into the lower triangle of its sample."""
    n = matrices.shape[1]
    for i in range(n):
        row = source + at(i, 0)
        for j in range(i + 1):
            scatter(matrices, samples, i * n + j, row[4 * j])


@helper
def mirror_diagonal_blocks(S: Buffer, n: int) -> None:
    """Fill the upper part of each diagonal block of a symmetric matrix."""
    for i in range(n):
        for j in range(i & -4, i):
            S[at(j, i)] = S[at(i, j)]
