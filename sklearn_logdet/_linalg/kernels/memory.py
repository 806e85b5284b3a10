"""The kernels' working memory.

A *buffer* is a bare pointer to *cells*. Unlike an array it has no reference count, which would
cost more than the arithmetic on 3 x 3 matrices. ``buffer[k]`` reads a cell, ``quad(buffer, k)``
reads as many as fill a quad, assignment writes either, and ``buffer + k`` starts further on.

A cell is a narrow value, with one matrix in each lane, or a single number. Kernels are written
once over cells and compiled for both. A quad is then four rows of several matrices, or many
rows of one.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from .compiler import WIDTH
from .lanes import NARROW, QUAD, QUAD_WIDTH, SINGLE, LanesType, represent, shuffle, vector, widen

Buffer = Any
_ALIGNMENT = 8 * WIDTH


class BufferType(types.Type):
    """A pointer to cells, of which `height` fill a quad."""

    def __init__(self, cell: LanesType) -> None:
        self.cell, self.height = cell, QUAD_WIDTH // cell.width
        super().__init__(f"Buffer{cell.width}")


represent(BufferType, lambda kind: vector(kind.cell.width).as_pointer())


def workspace_shape(n_cells: int, lanes: int) -> tuple[int, ...]:
    """Return the shape of zeros that serve as a buffer; its length tells the kind of cell."""
    return (n_cells + WIDTH,) if lanes == 1 else (n_cells + 1, WIDTH)


def lanes_for(n: int, count: int, even_at: int = 210) -> int:
    """Return how many of `count` matrices of size n are best taken at once: `WIDTH` or 1.

    Empty lanes cost as much as full ones, and large batches fall out of the cache. At the size
    `even_at`, a full batch takes as long as its matrices one by one.
    """
    batch_in_singles = WIDTH * (0.3 + 0.7 * n / even_at)
    return 1 if count < batch_in_singles * -(-count // WIDTH) else WIDTH


@functools.lru_cache(maxsize=256)
def workspace_for(
    n_cells: Callable[[int, int], int], n: int, count: int, even_at: int = 210
) -> tuple[int, ...]:
    """Return the `workspace_shape` for a kernel that needs ``n_cells(n, height)``."""
    lanes = lanes_for(n, count, even_at)
    return workspace_shape(n_cells(n, QUAD_WIDTH // lanes), lanes)


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """Emit the address of an array's first entry."""
    return context.make_array(kind)(context, builder, array).data


def as_pointer(builder: Any, pointer: Any, width: int) -> Any:
    """Emit `pointer` as one to `width` lanes."""
    return builder.bitcast(pointer, vector(width).as_pointer())


@intrinsic
def as_buffer(_: Any, array: Any) -> Any:
    """View a workspace, which must be an argument of the kernel so that it stays alive."""
    cell = SINGLE if array.ndim == 1 else NARROW

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.ptrtoint(array_data(context, builder, array, values[0]), cgutils.intp_t)
        address = builder.add(address, address.type(_ALIGNMENT - 1))
        address = builder.and_(address, address.type(-_ALIGNMENT))
        return builder.inttoptr(address, vector(cell.width).as_pointer())

    return BufferType(cell)(array), emit


def _reinterpret(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


@intrinsic
def by_quads(_: Any, buffer: Any) -> Any:
    """View a buffer so that each index is a whole quad."""
    return BufferType(QUAD)(buffer), _reinterpret


@intrinsic
def as_integers(_: Any, buffer: Any) -> Any:
    """View a buffer as a pointer to integers."""
    return types.CPointer(types.intp)(buffer), _reinterpret


@intrinsic
def lanes_of(_: Any, buffer: Any) -> Any:
    """Return how many matrices a cell serves, as a constant."""
    return types.intp(buffer), lambda *_: cgutils.intp_t(buffer.cell.width)


@intrinsic
def height_of(_: Any, buffer: Any) -> Any:
    """Return how many cells fill a quad, as a constant."""
    return types.intp(buffer), lambda *_: cgutils.intp_t(buffer.height)


@type_callable(operator.add)
def _type_advance(_: Any) -> Any:
    return lambda buffer, k: buffer if isinstance(buffer, BufferType) else None


@lower_builtin(operator.add, BufferType, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda buffer, k: buffer.cell if isinstance(buffer, BufferType) else None


@lower_builtin(operator.getitem, BufferType, types.Integer)
def read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit the load of a cell or a quad."""
    pointer = as_pointer(builder, builder.gep(values[0], [values[1]]), signature.return_type.width)
    return builder.load(pointer, align=8 * min(signature.args[0].cell.width, WIDTH))


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    return lambda buffer, k, value: types.none if isinstance(buffer, BufferType) else None


@lower_builtin(operator.setitem, BufferType, types.Integer, types.Any)
def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit the store of a number, a cell or a quad."""
    # Loops over cells are blocked by hand. Unrolling them too would only prolong compiling.
    builder.function.attributes.add("optsize")
    cell, kind = signature.args[0].cell, signature.args[2]
    width = max(cell.width, kind.width if isinstance(kind, LanesType) else 1)
    pointer = as_pointer(builder, builder.gep(values[0], [values[1]]), width)
    value = widen(context, builder, values[2], kind, width)
    builder.store(value, pointer, align=8 * min(cell.width, WIDTH))
    return context.get_dummy_value()


@intrinsic
def quad(_: Any, buffer: Any, k: Any) -> Any:
    """Read the quad that starts at cell k."""
    return QUAD(buffer, types.intp), read


def _repeat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return widen(context, builder, values[-1], signature.args[-1], signature.return_type.width)


@intrinsic
def cell_of(_: Any, buffer: Any, x: Any) -> Any:
    """Put a number in every lane of a cell like those of `buffer`."""
    return buffer.cell(buffer, x), _repeat


@intrinsic
def quad_of(_: Any, x: Any) -> Any:
    """Put a number in every lane of a quad."""
    return QUAD(x), _repeat


def _part(builder: Any, value: ir.Value, start: int, width: int) -> ir.Value:
    return shuffle(builder, value, list(range(start, start + width)))


def _fold(builder: Any, value: ir.Value, width: int) -> ir.Value:
    """Emit the sum of the halves of `value`, again and again until `width` lanes are left."""
    while (half := value.type.count // 2) >= width:
        value = builder.fadd(_part(builder, value, 0, half), _part(builder, value, half, half))
    return value


@intrinsic
def sum_of_lanes(_: Any, x: Any) -> Any:
    """Return the sum of all lanes, as a number."""
    return types.float64(x), lambda context, builder, _, values: builder.extract_element(
        _fold(builder, values[0], 1), cgutils.int32_t(0)
    )


@intrinsic
def add_dot(_: Any, total: Any, x: Any, y: Any) -> Any:
    """Add the dot product of two quads, as vectors of cells, to a cell."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, flags = None, ("contract",)
        for start in range(0, QUAD_WIDTH, WIDTH):
            product = builder.fmul(
                *(_part(builder, v, start, WIDTH) for v in values[1:]), flags=flags
            )
            result = product if result is None else builder.fadd(result, product, flags=flags)
        return builder.fadd(values[0], _fold(builder, result, total.width))

    return total(total, QUAD, QUAD), emit
