"""Several floats at once, for Numba kernels.

Numba vectorises a sum only when allowed to reorder it, which would wreck compensated arithmetic. These
explicit lanes fix the order, and LLVM maps them to whatever vector registers the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

LANES = 8 if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features()) else 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="leverfit.Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """array[at : at + LANES], unchecked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _lanes(array, types.intp), build


@intrinsic
def store(typing: Any, array: Any, at: Any, value: Any) -> Any:
    """array[at : at + LANES] = value, unchecked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The same value in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * LANES)

    return _lanes(types.float64), build


@intrinsic
def fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fma.v{LANES}f64")
        return builder.call(function, arguments)

    return _lanes(_lanes, _lanes, _lanes), build


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes, in pairs."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for gap in (4, 2, 1)[LANES < 8 :]:
            vector = builder.fadd(vector, _shuffled(builder, vector, [lane ^ gap for lane in range(LANES)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_lanes), build


@intrinsic
def float_at(typing: Any, address: Any) -> Any:
    """The float64 at a memory address, which lets one kernel read columns of any layout."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.DoubleType().as_pointer()), align=1)

    return types.float64(types.intp), build


@intrinsic
def lanes_at(typing: Any, address: Any) -> Any:
    """The adjacent floats at a memory address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], _VECTOR.as_pointer()), align=1)

    return _lanes(types.intp), build


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _lanes(_lanes, _lanes), build

    @overload(python_operator)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda a, b: apply(a, b)) if a == b == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
