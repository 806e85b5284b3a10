"""How a lower triangle lies in a buffer, which gives ``buffer[i, j]`` its meaning.

Rows go in *panels*, column after column, so that one quad holds a panel's rows of a column.
A panel ends with its whole diagonal block. Unused entries stay zero.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, register_jitable

from .arrays import gather, scatter
from .compiler import FLAGS, helper
from .lanes import QUAD
from .memory import Buffer, BufferType, height_of, read, write


@register_jitable(**FLAGS)
def padded(n: int, height: int) -> int:
    """Round a number of rows up to whole panels."""
    return (n + height - 1) & -height


@register_jitable(**FLAGS)
def triangle_size(n: int, height: int) -> int:
    """Return how many cells the triangle of an n x n matrix takes."""
    rows = padded(n, height)
    return rows * (rows + height) >> 1


def _position(builder: Any, height: int, i: Any, j: Any) -> Any:
    top = builder.and_(i, i.type(-height))
    above = builder.ashr(builder.mul(top, builder.add(top, i.type(height))), i.type(1))
    start_of_row = builder.add(above, builder.sub(i, top))
    return builder.add(start_of_row, builder.mul(j, j.type(height)))


def _at_entry(access: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entry = cgutils.unpack_tuple(builder, values[1])
        position = _position(builder, signature.args[0].height, *entry)
        return access(context, builder, signature, (values[0], position, *values[2:]))

    return emit


lower_builtin(operator.getitem, BufferType, types.BaseTuple)(_at_entry(read))
lower_builtin(operator.setitem, BufferType, types.BaseTuple, types.Any)(_at_entry(write))


@intrinsic
def column(_: Any, triangle: Any, top: Any, j: Any) -> Any:
    """Read column j of the panel whose first row is `top`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        position = _position(builder, triangle.height, *values[1:])
        return read(context, builder, signature, (values[0], position))

    return QUAD(triangle, types.intp, types.intp), emit


@helper
def pack(matrices: Any, samples: Any, target: Buffer) -> None:
    """Copy the lower triangle of each lane's sample into `target`; one sample fills all lanes."""
    n = matrices.shape[1]
    for i in range(n):
        for j in range(i + 1):
            target[i, j] = gather(matrices, samples, i * n + j)


@helper
def unpack(source: Buffer, samples: Any, matrices: Any, mirrors: bool) -> None:
    """Copy each lane of `source` into the lower triangle of its sample, or into both."""
    n = matrices.shape[1]
    for i in range(n):
        for j in range(i + 1):
            scatter(matrices, samples, i * n + j, source[i, j])
        for j in range(i if mirrors else 0):
            scatter(matrices, samples, j * n + i, source[i, j])


@helper
def mirror_diagonal_blocks(S: Buffer, n: int) -> None:
    """Fill the upper part of each diagonal block of a symmetric matrix."""
    for i in range(n):
        for j in range(i & -height_of(S), i):
            S[j, i] = S[i, j]
