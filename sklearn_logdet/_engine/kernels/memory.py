"""Moving lanes to and from memory.

A *buffer* is a bare pointer to narrow values. ``buffer[k]`` reads one, ``quad(buffer, k)``
reads four, assignment writes either, and ``buffer + k`` starts further on. Unlike an array
it has no reference count, which would cost more than the arithmetic on 3 x 3 matrices.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from .compiler import WIDTH
from .lanes import NARROW, QUAD, QUAD_WIDTH, LanesType, represent, shuffle, vector, widen

_ALIGNMENT = 8 * WIDTH
_OFFSETS = types.UniTuple(types.intp, WIDTH)
_LANE = ir.IntType(32)


class BufferType(types.Type):
    """A pointer to narrow values, or to quads."""

    def __init__(self, entry: LanesType) -> None:
        self.entry = entry
        super().__init__(f"Buffer{entry.width}")


represent(BufferType, lambda kind: vector(kind.entry.width).as_pointer())


def workspace(n_values: int) -> np.ndarray:
    """Allocate zeros for a kernel to use as a buffer of `n_values` narrow values."""
    return np.zeros((n_values + 1) * WIDTH)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _cast(builder: Any, pointer: Any, width: int) -> Any:
    return builder.bitcast(pointer, vector(width).as_pointer())


@intrinsic
def as_buffer(_: Any, array: Any) -> Any:
    """View a `workspace`, which must be an argument of the kernel so that it stays alive."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.ptrtoint(_data(context, builder, array, values[0]), cgutils.intp_t)
        address = builder.add(address, address.type(_ALIGNMENT - 1))
        address = builder.and_(address, address.type(-_ALIGNMENT))
        return builder.inttoptr(address, vector(WIDTH).as_pointer())

    return BufferType(NARROW)(array), emit


@intrinsic
def by_quads(_: Any, buffer: Any) -> Any:
    """View a buffer so that each index is a whole quad."""
    return BufferType(QUAD)(buffer), lambda context, builder, _, values: _cast(
        builder, values[0], QUAD_WIDTH
    )


@type_callable(operator.add)
def _type_advance(_: Any) -> Any:
    return lambda buffer, k: buffer if isinstance(buffer, BufferType) else None


@lower_builtin(operator.add, BufferType, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda buffer, k: buffer.entry if isinstance(buffer, BufferType) else None


@lower_builtin(operator.getitem, BufferType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _cast(builder, builder.gep(values[0], [values[1]]), signature.return_type.width)
    return builder.load(pointer, align=_ALIGNMENT)


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    return lambda buffer, k, value: types.none if isinstance(buffer, BufferType) else None


@lower_builtin(operator.setitem, BufferType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[2]
    width = kind.width if isinstance(kind, LanesType) else WIDTH
    pointer = _cast(builder, builder.gep(values[0], [values[1]]), width)
    builder.store(widen(context, builder, values[2], kind, width), pointer, align=_ALIGNMENT)
    return context.get_dummy_value()


@intrinsic
def quad(_: Any, buffer: Any, k: Any) -> Any:
    """Read entries k to k + 3."""
    return QUAD(buffer, types.intp), _read


@intrinsic
def narrow_of(_: Any, x: Any) -> Any:
    """Put a number in every lane of a narrow value."""
    return NARROW(x), lambda context, builder, _, values: widen(
        context, builder, values[0], x, WIDTH
    )


@intrinsic
def quad_of(_: Any, x: Any) -> Any:
    """Put a number in every lane of a quad."""
    return QUAD(x), lambda context, builder, _, values: widen(
        context, builder, values[0], x, QUAD_WIDTH
    )


@intrinsic
def add_dot(_: Any, total: Any, x: Any, y: Any) -> Any:
    """Add the dot product of two quads, as vectors of four entries, to a narrow value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, flags = values[0], ("contract",)
        for start in range(0, QUAD_WIDTH, WIDTH):
            parts = [shuffle(builder, v, list(range(start, start + WIDTH))) for v in values[1:]]
            result = builder.fadd(result, builder.fmul(*parts, flags=flags), flags=flags)
        return result

    return NARROW(NARROW, QUAD, QUAD), emit


@intrinsic
def lane_indices(_: Any, indices: Any, start: Any) -> Any:
    """Return `WIDTH` entries of an index array, repeating its last one past the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(indices)(context, builder, values[0])
        last = builder.sub(array.nitems, array.nitems.type(1))
        chosen = []
        for lane in range(WIDTH):
            k = builder.add(values[1], last.type(lane))
            k = builder.select(builder.icmp_signed("<", k, last), k, last)
            chosen.append(builder.load(builder.gep(array.data, [k])))
        return context.make_tuple(builder, _OFFSETS, chosen)

    return _OFFSETS(indices, types.intp), emit


def _lane_pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    stride = builder.ashr(builder.extract_value(array.strides, 0), cgutils.intp_t(3))
    first = builder.gep(array.data, [values[2]])
    samples = cgutils.unpack_tuple(builder, values[1])
    return [builder.gep(first, [builder.mul(sample, stride)]) for sample in samples]


@intrinsic
def gather(_: Any, array: Any, samples: Any, k: Any) -> Any:
    """Read ``array[sample].flat[k]`` for each lane's sample."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = vector(WIDTH)(ir.Undefined)
        for lane, pointer in enumerate(_lane_pointers(context, builder, signature, values)):
            result = builder.insert_element(result, builder.load(pointer), _LANE(lane))
        return result

    return NARROW(array, samples, types.intp), emit


@intrinsic
def scatter(_: Any, array: Any, samples: Any, k: Any, value: Any) -> Any:
    """Write ``array[sample].flat[k]`` for each lane's sample."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for lane, pointer in enumerate(_lane_pointers(context, builder, signature, values)):
            builder.store(builder.extract_element(values[3], _LANE(lane)), pointer)
        return context.get_dummy_value()

    return types.none(array, samples, types.intp, NARROW), emit


def _copy_numbers(builder: Any, source: Any, target: Any, count: Any) -> None:
    cgutils.raw_memcpy(builder, target, source, count, 8, align=8)


@intrinsic
def read_run(_: Any, array: Any, start: Any, count: Any) -> Any:
    """Read a quad from ``array.flat[start:]``; lanes beyond `count` are 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = builder.gep(_data(context, builder, array, values[0]), [values[1]])
        slot = cgutils.alloca_once(builder, vector(QUAD_WIDTH))
        short = builder.icmp_signed("<", values[2], values[2].type(QUAD_WIDTH))
        with builder.if_then(short, likely=False):
            builder.store(vector(QUAD_WIDTH)([1.0] * QUAD_WIDTH), slot)
            _copy_numbers(builder, source, slot, values[2])
        pointer = builder.select(short, slot, _cast(builder, source, QUAD_WIDTH))
        return builder.load(pointer, align=8)

    return QUAD(array, types.intp, types.intp), emit


@intrinsic
def write_run(_: Any, array: Any, start: Any, count: Any, value: Any) -> Any:
    """Write at most `count` lanes to ``array.flat[start:]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = builder.gep(_data(context, builder, array, values[0]), [values[1]])
        slot = cgutils.alloca_once(builder, vector(value.width))
        short = builder.icmp_signed("<", values[2], values[2].type(value.width))
        pointer = builder.select(short, slot, _cast(builder, target, value.width))
        builder.store(values[3], pointer, align=8)
        with builder.if_then(short, likely=False):
            _copy_numbers(builder, slot, target, values[2])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, value), emit
