"""A short vector of floats for compiled code, and kernels with no overhead per call.

A row of a small factor is too short for the loops that LLVM vectorises by itself: their set-up costs
more than the arithmetic. So the rows are padded to a multiple of LANES and worked on LANES at a time.
LLVM maps the vector to whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from leverfit.arrays import Floats
from leverfit.compiled import kernel

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def lean(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to the arrays that it is passed."""
    compiled = kernel(function)
    compiled.targetoptions.update(_nrt=False, no_cfunc_wrapper=True)
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """A lean kernel that only other kernels call, into which it is inlined."""
    compiled = lean(function)
    compiled.targetoptions.update(no_cpython_wrapper=True, forceinline=True)
    return compiled


def padded(columns: int) -> int:
    return -(-columns // LANES) * LANES


def aligned_zeros(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + LANES)
    skip = -memory.ctypes.data // memory.itemsize % LANES
    return memory[skip : skip + size].reshape(shape)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(matrix, types.intp, types.intp), build


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """matrix[row, column : column + LANES] = vector"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.none(matrix, types.intp, types.intp, _lanes), build


@intrinsic
def between(typing: Any, vector: Any, start: Any, stop: Any) -> Any:
    """The vector with every lane outside start:stop set to 0."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, stop = (_broadcast(builder, bound) for bound in arguments[1:])
        places = start.type(list(range(LANES)))
        kept = builder.and_(builder.icmp_signed(">=", places, start), builder.icmp_signed("<", places, stop))
        return builder.select(kept, arguments[0], _VECTOR([0.0] * LANES))

    return _lanes(_lanes, types.intp, types.intp), build


@intrinsic
def lane(typing: Any, vector: Any, position: Any) -> Any:
    """vector[position]. It stays in registers if the position is a constant once loops are unrolled."""
    return types.float64(_lanes, types.intp), lambda _, builder, __, given: builder.extract_element(*given)


@intrinsic
def with_lane(typing: Any, vector: Any, value: Any, position: Any) -> Any:
    """The vector with `value` at `position`."""
    signature = _lanes(_lanes, types.float64, types.intp)
    return signature, lambda _, builder, __, given: builder.insert_element(*given)


@intrinsic
def zeros(typing: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR([0.0] * LANES)


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _lanes(_lanes, _lanes), build


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, half = arguments[0], LANES // 2
        while half:
            partners = ir.VectorType(ir.IntType(32), LANES)([lane ^ half for lane in range(LANES)])
            value, half = builder.fadd(value, builder.shuffle_vector(value, value, partners)), half // 2
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(_lanes), build


def _define(operation: Any, instruction: str) -> None:
    """Arithmetic of a vector or a float with a vector. A product and a sum may fuse."""

    @type_callable(operation)
    def result_type(typing: Any) -> Any:
        return lambda left, right: _lanes if _lanes in (left, right) else None

    @lower_builtin(operation, _Lanes, _Lanes)
    @lower_builtin(operation, types.float64, _Lanes)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [_broadcast(builder, argument) for argument in arguments]
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
