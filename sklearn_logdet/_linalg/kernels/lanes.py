"""Numba values that hold several float64 lanes, so that scalar-looking code runs as SIMD.

A *narrow* value is one machine register of `WIDTH` lanes. A *quad* is four narrow values.
It serves as several rows of a matrix, which blocks loops for registers, or as several batches
of pairs, which hides the latency of division. Mixed operands are repeated to the wider one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .compiler import WIDTH

QUAD_WIDTH = 4 * WIDTH
_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"{type(self).__name__}{width}")


class LanesType(_Vector):
    """One float64 in each lane."""


class MaskType(_Vector):
    """One truth value in each lane."""


SINGLE, NARROW, QUAD = LanesType(1), LanesType(WIDTH), LanesType(QUAD_WIDTH)


def vector(width: int, element: ir.Type = _DOUBLE) -> ir.VectorType:
    """Return the LLVM type of `width` lanes."""
    return ir.VectorType(element, width)


def represent(kind: type, llvm_type: Callable[[Any], ir.Type]) -> None:
    """Tell Numba which LLVM type holds values of `kind`."""
    register_model(kind)(lambda manager, t: models.PrimitiveModel(manager, t, llvm_type(t)))


represent(LanesType, lambda kind: vector(kind.width))
represent(MaskType, lambda kind: vector(kind.width, ir.IntType(1)))


def shuffle(builder: ir.IRBuilder, value: ir.Value, order: list[int]) -> ir.Value:
    """Emit the vector of the lanes of `value` listed in `order`."""
    return builder.shuffle_vector(value, value, vector(len(order), _INT32)(order))


def widen(context: Any, builder: ir.IRBuilder, value: ir.Value, kind: Any, width: int) -> ir.Value:
    """Emit `value`, a number or lanes, repeated to `width` lanes."""
    if not isinstance(kind, _Vector):
        number = context.cast(builder, value, kind, types.float64)
        value = builder.insert_element(vector(1)(ir.Undefined), number, _INT32(0))
    count = value.type.count
    return value if count == width else shuffle(builder, value, [k % count for k in range(width)])


def _define(function: Any, arity: int, result: Any, emit: Callable[..., ir.Value]) -> None:
    """Give `function` a meaning on lanes, where `emit` receives operands of one width."""

    def width_of(kinds: Any) -> int:
        return max((kind.width for kind in kinds if isinstance(kind, _Vector)), default=0)

    def infer(*kinds: Any) -> Any:
        return result(width_of(kinds)) if width_of(kinds) else None

    typers = (lambda x: infer(x), lambda x, y: infer(x, y), lambda x, y, z: infer(x, y, z))
    type_callable(function)(lambda context: typers[arity - 1])

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        width = width_of(signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(widen(context, builder, *operand, width) for operand in operands))

    lower_builtin(function, _Vector, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, _Vector)(lower)


def _arithmetic(name: str) -> Callable[..., ir.Value]:
    # "contract" lets a product and a sum fuse, and allows no other rewriting.
    return lambda builder, x, y: getattr(builder, name)(x, y, flags=("contract",))


def _comparison(sign: str) -> Callable[..., ir.Value]:
    return lambda builder, x, y: builder.fcmp_ordered(sign, x, y)


def _extreme(sign: str) -> Callable[..., ir.Value]:
    # One instruction on x86. A NaN on either side gives `y`.
    return lambda builder, x, y: builder.select(builder.fcmp_ordered(sign, x, y), x, y)


def _llvm(name: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
        kind = values[0].type
        signature = ir.FunctionType(kind, [kind] * len(values))
        full_name = f"llvm.{name}.v{kind.count}f64"
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, values)

    return emit


def _whole_mask(sign: str, bits: int) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
        word = ir.IntType(mask.type.count)
        return builder.icmp_unsigned(sign, builder.bitcast(mask, word), word(bits))

    return emit


def _shift(name: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        integers = vector(x.type.count, _INT64)
        moved = getattr(builder, name)(builder.bitcast(x, integers), integers([52] * x.type.count))
        return builder.bitcast(moved, x.type)

    return emit


def _bitwise(name: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
        integers = vector(x.type.count, _INT64)
        bits = getattr(builder, name)(builder.bitcast(x, integers), builder.bitcast(y, integers))
        return builder.bitcast(bits, x.type)

    return emit


def exponent_to_low_bits(x: Any) -> Any:
    """Shift the bits of each lane right by the length of the mantissa."""


def low_bits_to_exponent(x: Any) -> Any:
    """Shift the bits of each lane left by the length of the mantissa."""


def bits_and(x: Any, y: Any) -> Any:
    """Keep the bits that both floats have."""


def bits_or(x: Any, y: Any) -> Any:
    """Keep the bits that either float has."""


for _operator, _in_place, _name in [
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
]:
    _define(_operator, 2, LanesType, _arithmetic(_name))
    _define(_in_place, 2, LanesType, _arithmetic(_name))
_define(operator.neg, 1, LanesType, lambda builder, x: builder.fneg(x))
_define(operator.gt, 2, MaskType, _comparison(">"))
_define(operator.lt, 2, MaskType, _comparison("<"))
_define(operator.le, 2, MaskType, _comparison("<="))
_define(operator.and_, 2, MaskType, lambda builder, x, y: builder.and_(x, y))
_define(np.isnan, 1, MaskType, lambda builder, x: builder.fcmp_unordered("uno", x, x))
_define(np.any, 1, lambda width: types.boolean, _whole_mask("!=", 0))
_define(np.all, 1, lambda width: types.boolean, _whole_mask("==", -1))
_define(np.where, 3, LanesType, lambda builder, mask, x, y: builder.select(mask, x, y))
_define(np.maximum, 2, LanesType, _extreme(">"))
_define(np.minimum, 2, LanesType, _extreme("<"))
_define(np.sqrt, 1, LanesType, _llvm("sqrt"))
_define(np.abs, 1, LanesType, _llvm("fabs"))
_define(np.copysign, 2, LanesType, _llvm("copysign"))
_define(exponent_to_low_bits, 1, LanesType, _shift("lshr"))
_define(low_bits_to_exponent, 1, LanesType, _shift("shl"))
_define(bits_and, 2, LanesType, _bitwise("and_"))
_define(bits_or, 2, LanesType, _bitwise("or_"))
