"""Logarithm and exponential on lanes, and the shared formulas that stand on them."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from .. import formulas
from .compiler import FLAGS, helper
from .lanes import LanesType, bits_and, bits_or, exponent_to_low_bits, low_bits_to_exponent

Lanes = Any

# log(2) in two parts; the first has few enough bits to multiply an exponent exactly.
_LOG2_HIGH = float(np.float32(math.log(2)))
_LOG2_LOW = -1.904654299957768e-09
LOG2 = math.log(2)
_SQRT2 = math.sqrt(2)
_MANTISSA_BITS = float(np.uint64(2**52 - 1).view(np.float64))
_ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))


@helper
def split(x: Lanes) -> tuple[Lanes, Lanes]:
    """Write a positive normal x as mantissa * 2**exponent, with the mantissa from 1 to 2."""
    exponent = bits_or(exponent_to_low_bits(x), 2.0**52) - (2.0**52 + 1023.0)
    return bits_or(bits_and(x, _MANTISSA_BITS), 1.0), exponent


@helper
def _log_given_excess(x: Lanes, excess: Lanes) -> Lanes:
    """Return log(x) for x > 0, where `excess` is x - 1 before any rounding."""
    mantissa, exponent = split(x)
    large = mantissa > _SQRT2
    mantissa, exponent = (
        np.where(large, 0.5 * mantissa, mantissa),
        np.where(large, exponent + 1.0, exponent),
    )
    f = np.where(np.abs(exponent) < 0.5, excess, mantissa - 1.0)
    s = f / (2.0 + f)  # log(1 + f) = 2 atanh(s).
    square = s * s
    tail = _ATANH_SERIES[0] * square + _ATANH_SERIES[1]
    for k in range(2, len(_ATANH_SERIES)):
        tail = tail * square + _ATANH_SERIES[k]
    return np.where(x < np.inf, exponent * LOG2 + (f - s * (f - square * tail)), x)


def _on_lanes(function: Any) -> Callable[[Any], None]:
    """Make the decorated function the meaning of a NumPy function on lanes."""

    def register(implementation: Any) -> None:
        define = overload(function, jit_options={"forceinline": True, **FLAGS}, strict=False)
        define(lambda x: implementation if isinstance(x, LanesType) else None)

    return register


@_on_lanes(np.log)
def _log(x: Lanes) -> Lanes:
    return _log_given_excess(x, x - 1.0)


@_on_lanes(np.log1p)
def _log1p(x: Lanes) -> Lanes:
    return _log_given_excess(1.0 + x, x)


@_on_lanes(np.expm1)
def _expm1(x: Lanes) -> Lanes:
    x = np.minimum(710.0, np.maximum(-40.0, x))
    # Adding 1.5 * 2**52 rounds to an integer and leaves it in the low bits. Half the
    # power of two is built, because the whole one overflows before the result does.
    bias = 1.5 * 2.0**52 + 1022.0
    shifted = x * (1.0 / LOG2) + bias
    half_power, exponent = low_bits_to_exponent(shifted), shifted - bias
    r = x - exponent * _LOG2_HIGH - exponent * _LOG2_LOW
    tail = _EXP_SERIES[0] * r + _EXP_SERIES[1]
    for k in range(2, len(_EXP_SERIES)):
        tail = tail * r + _EXP_SERIES[k]
    return 2.0 * (half_power * (r + r * r * tail) + (half_power - 0.5))


for _, _formula in inspect.getmembers(formulas, inspect.isfunction):
    register_jitable(forceinline=True, **FLAGS)(_formula)
