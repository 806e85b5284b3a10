"""Moving lanes to and from NumPy arrays."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .lanes import LanesType, vector
from .memory import array_data, as_pointer

_LANE = ir.IntType(32)


@intrinsic
def lane_indices(_: Any, buffer: Any, indices: Any, start: Any) -> Any:
    """Return one of `indices` for each lane of a cell, repeating the last one past the end."""
    samples = types.UniTuple(types.intp, buffer.cell.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(indices)(context, builder, values[1])
        last = builder.sub(array.nitems, array.nitems.type(1))
        chosen = []
        for lane in range(len(samples)):
            k = builder.add(values[2], last.type(lane))
            k = builder.select(builder.icmp_signed("<", k, last), k, last)
            chosen.append(builder.load(builder.gep(array.data, [k])))
        return context.make_tuple(builder, samples, chosen)

    return samples(buffer, indices, types.intp), emit


def _lane_pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    stride = builder.ashr(builder.extract_value(array.strides, 0), cgutils.intp_t(3))
    return [
        builder.gep(builder.gep(array.data, [builder.mul(sample, stride)]), [values[2]])
        for sample in cgutils.unpack_tuple(builder, values[1])
    ]


@intrinsic
def gather(_: Any, array: Any, samples: Any, k: Any) -> Any:
    """Read ``array[sample].flat[k]`` for each lane's sample."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = vector(len(samples))(ir.Undefined)
        for lane, pointer in enumerate(_lane_pointers(context, builder, signature, values)):
            result = builder.insert_element(result, builder.load(pointer), _LANE(lane))
        return result

    return LanesType(len(samples))(array, samples, types.intp), emit


@intrinsic
def scatter(_: Any, array: Any, samples: Any, k: Any, value: Any) -> Any:
    """Write ``array[sample].flat[k]`` for each lane's sample."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for lane, pointer in enumerate(_lane_pointers(context, builder, signature, values)):
            builder.store(builder.extract_element(values[3], _LANE(lane)), pointer)
        return context.get_dummy_value()

    return types.none(array, samples, types.intp, value), emit


def _copy_numbers(builder: Any, source: Any, target: Any, count: Any) -> None:
    cgutils.raw_memcpy(builder, target, source, count, 8, align=8)


@intrinsic
def read_run(_: Any, array: Any, start: Any, count: Any, fill: Any) -> Any:
    """Return `fill` with its first `count` lanes read from ``array.flat[start:]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = builder.gep(array_data(context, builder, array, values[0]), [values[1]])
        slot = cgutils.alloca_once(builder, vector(fill.width))
        short = builder.icmp_signed("<", values[2], values[2].type(fill.width))
        with builder.if_then(short, likely=False):
            builder.store(values[3], slot)
            _copy_numbers(builder, source, slot, values[2])
        pointer = builder.select(short, slot, as_pointer(builder, source, fill.width))
        return builder.load(pointer, align=8)

    return fill(array, types.intp, types.intp, fill), emit


@intrinsic
def write_run(_: Any, array: Any, start: Any, count: Any, value: Any) -> Any:
    """Write at most `count` lanes to ``array.flat[start:]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = builder.gep(array_data(context, builder, array, values[0]), [values[1]])
        slot = cgutils.alloca_once(builder, vector(value.width))
        short = builder.icmp_signed("<", values[2], values[2].type(value.width))
        pointer = builder.select(short, slot, as_pointer(builder, target, value.width))
        builder.store(values[3], pointer, align=8)
        with builder.if_then(short, likely=False):
            _copy_numbers(builder, slot, target, values[2])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, value), emit
