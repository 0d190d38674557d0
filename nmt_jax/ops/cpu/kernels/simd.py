"""A Numba type for 16 float32 lanes. LLVM splits it into the registers that the processor has.

`load` and `store` stop at the end of their array, so a kernel stays in bounds and needs no loop for the remainder.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from nmt_jax.ops.cpu.kernels.intrinsics import define_intrinsic, emit_call, emit_fma, emit_splat, f32, i8, i32, i64, jit

LANES = 16
_FLOATS, _INTS = ir.VectorType(f32, LANES), ir.VectorType(i32, LANES)
_ROUNDING_OFFSET = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits of a float32
_LOG2_E = math.log2(math.e)
_EXP2_COEFFICIENTS = tuple(math.log(2) ** power / math.factorial(power) for power in range(7))


class VectorType(types.Type):
    pass


register_model(VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _FLOATS))
vector, _row = VectorType("float32x16"), types.float32[::1]
for _target, _emit in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
    define_intrinsic(vector(vector, vector), _target)(getattr(ir.IRBuilder, _emit))


@define_intrinsic(vector(types.float32))
def splat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return emit_splat(builder, value, LANES)


@define_intrinsic(vector(_row, types.int64, types.float32))
def load(builder: ir.IRBuilder, row: Any, index: ir.Value, fill: ir.Value) -> ir.Value:
    """Returns `row[index : index + 16]`, with `fill` in the lanes past the end."""
    pointer, is_whole, mask = _locate_lanes(builder, row, index)
    with builder.if_else(is_whole, likely=True) as (whole_branch, partial_branch):
        with whole_branch:
            whole = builder.load(pointer, align=4), builder.block
        with partial_branch:
            arguments = pointer, i32(4), mask(), emit_splat(builder, fill, LANES)
            partial = emit_call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, *arguments), builder.block
    result = builder.phi(_FLOATS)
    result.add_incoming(*whole)
    result.add_incoming(*partial)
    return result


@define_intrinsic(types.void(_row, types.int64, vector))
def store(builder: ir.IRBuilder, row: Any, index: ir.Value, values: ir.Value) -> None:
    pointer, is_whole, mask = _locate_lanes(builder, row, index)
    with builder.if_else(is_whole, likely=True) as (whole_branch, partial_branch):
        with whole_branch:
            builder.store(values, pointer, align=4)
        with partial_branch:
            emit_call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values, pointer, i32(4), mask())


def _locate_lanes(builder: ir.IRBuilder, row: Any, index: ir.Value) -> tuple[ir.Value, ir.Value, Callable[[], Any]]:
    remaining = builder.sub(row.nitems, index)

    def emit_mask() -> ir.Value:
        lane_indices = ir.Constant(_INTS, list(range(LANES)))
        return builder.icmp_signed("<", lane_indices, emit_splat(builder, builder.trunc(remaining, i32), LANES))

    pointer = builder.bitcast(builder.gep(row.data, [index]), _FLOATS.as_pointer())
    return pointer, builder.icmp_signed(">=", remaining, i64(LANES)), emit_mask


@define_intrinsic(types.void(types.uint8[::1], types.int64, vector))
def store_bytes(builder: ir.IRBuilder, row: Any, index: ir.Value, values: ir.Value) -> None:
    """Rounds `values`, and stores their low bytes if all 16 fit."""
    integers = builder.bitcast(builder.fadd(values, emit_splat(builder, f32(_ROUNDING_OFFSET), LANES)), _INTS)
    low_bytes = builder.trunc(integers, ir.VectorType(i8, LANES))
    with builder.if_then(builder.icmp_signed("<=", builder.add(index, i64(LANES)), row.nitems), likely=True):
        builder.store(low_bytes, builder.bitcast(builder.gep(row.data, [index]), low_bytes.type.as_pointer()), align=1)


@define_intrinsic(vector(vector, vector, vector))
def multiply_add(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, addend: ir.Value) -> ir.Value:
    return emit_fma(builder, left, right, addend)


@define_intrinsic(vector(vector, vector))
def maximum(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """Gives `right` in a lane where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@define_intrinsic(types.boolean(vector, vector))
def is_any_greater(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.icmp_unsigned(
        "!=", builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANES)), ir.IntType(LANES)(0)
    )


@define_intrinsic(types.float32(vector))
def reduce_sum(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    return _emit_reduction(builder, values, ir.IRBuilder.fadd)


@define_intrinsic(types.float32(vector))
def reduce_max(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    return _emit_reduction(builder, values, maximum)


def _emit_reduction(builder: ir.IRBuilder, values: ir.Value, combine: Callable[..., ir.Value]) -> ir.Value:
    while (half := values.type.count // 2) > 0:
        masks = (ir.Constant(ir.VectorType(i32, half), list(range(start, start + half))) for start in (0, half))
        values = combine(builder, *(builder.shuffle_vector(values, values, mask) for mask in masks))
    return builder.extract_element(values, i32(0))


@define_intrinsic(vector(vector))
def _shift_into_exponent(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    return builder.bitcast(builder.shl(builder.bitcast(values, _INTS), emit_splat(builder, i32(23), LANES)), _FLOATS)


@jit
def exp(x: Any) -> Any:
    """Computes eˣ for x ≤ 0 as 2ⁿ · 2ᶠ, with a whole n and a polynomial for 2ᶠ. It is 0 below -88."""
    exponent = maximum(splat(-127), x * splat(_LOG2_E))
    biased = exponent + splat(_ROUNDING_OFFSET + 127)
    fraction = exponent - (biased - splat(_ROUNDING_OFFSET + 127))
    power = splat(_EXP2_COEFFICIENTS[6])
    for degree in range(5, -1, -1):
        power = multiply_add(power, fraction, splat(_EXP2_COEFFICIENTS[degree]))
    return power * _shift_into_exponent(biased)


@jit
def find_max(row: Any) -> float:
    peaks = splat(-math.inf)
    for index in range(0, len(row), LANES):
        peaks = maximum(load(row, index, -math.inf), peaks)
    return reduce_max(peaks)
