"""A few float32 numbers as one value in Numba, which LLVM maps onto any CPU's vector registers.

Numba vectorises only the innermost loop, and to half the width of AVX-512. With these a kernel can
keep a tile of sums in registers. Nothing here checks bounds: arrays are contiguous, and padded.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

from unknot.transport.kernels import ONE

# Compiled kernels hold the width, so it may depend only on what Numba keys its cache by.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Six of these, and the one being read, must fit in the registers.
WIDTH = 32 if "+avx512f" in _FEATURES else 16

EXP2_ERROR = 4e-6
# 2 ** (x - 1), from 1 to 2.
_SERIES = (0.013520672, -0.002044811, 0.16643715, 0.312184361, 0.509905119)

_FLOATS, _INTS = (ir.VectorType(item, WIDTH) for item in (ir.FloatType(), ir.IntType(32)))


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _Lanes("Lanes")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """The numbers from position ``start`` of the flattened array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return _LANES(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _LANES), build


def _operation(signature: Any, build: Callable[..., Any]) -> Any:
    """A function for kernels, from ``build(builder, *arguments)``."""

    def typed() -> Any:
        return signature, lambda context, builder, _, arguments: build(builder, *arguments)

    if len(signature.args) == 1:
        return intrinsic(lambda _, a: typed())
    return intrinsic(lambda _, a, b: typed())


def _repeat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _below(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _exp2(builder: Any, scaled: Any) -> Any:
    """As an integer, the argument has a float's layout: the whole power, then the fraction."""
    bits = builder.fptosi(scaled, _INTS)
    whole = builder.and_(bits, _INTS([-ONE] * WIDTH))
    digits = builder.or_(builder.and_(bits, _INTS([ONE - 1] * WIDTH)), _INTS([127 * ONE] * WIDTH))
    one_to_two, series = builder.bitcast(digits, _FLOATS), _FLOATS([_SERIES[0]] * WIDTH)
    for term in _SERIES[1:]:
        series = builder.fmul(series, one_to_two, flags=["contract"])
        series = builder.fadd(series, _FLOATS([term] * WIDTH), flags=["contract"])
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), whole), _FLOATS)


def _total(builder: Any, a: Any) -> Any:
    kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
    add = cgutils.get_or_insert_function(
        builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32"
    )
    return builder.call(add, [ir.FloatType()(0), a], fastmath=["reassoc"])


repeat = _operation(_LANES(types.float32), _repeat)
below = _operation(types.int64(_LANES, _LANES), _below)
"""A bit for each lane in which the first argument is the smaller."""
larger = _operation(_LANES(_LANES, _LANES), _larger)
total = _operation(types.float32(_LANES), _total)
exp2 = _operation(_LANES(_LANES), _exp2)
"""``2 ** (argument / ONE)``, to within `EXP2_ERROR`. The power must be between -125 and 125."""


def _arithmetic(symbol: Any, instruction: str) -> None:
    apply = _operation(
        _LANES(_LANES, _LANES),
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]),
    )
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.mul, "fmul")
