"""The innermost loop of the int8 matmul, in LLVM IR: the only code that depends on the instruction set.

A tile is up to four rows of activations times one panel of weights (see `packing.py`), accumulated in registers.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from nmt_jax.ops.cpu.instruction_sets import InstructionSet
from nmt_jax.ops.cpu.kernels.intrinsics import emit_call, emit_fma, emit_splat, f32, i8, i16, i32, i64

TILE_ROWS = 4
TILE_SYMBOL, OFFSET_SYMBOL = "nmt_jax_multiply_tile", "nmt_jax_get_activation_offset"
_CACHE_LINE = 64


class TileArguments(NamedTuple):
    """Addresses and sizes, all int64."""

    row_count: Any
    activations: Any  # 8-bit [row_count, depth]
    depth: Any
    row_scales: Any  # float32 [row_count, 2]: each row's scale, and minus its zero point
    panel: Any
    bias: Any  # float32 [panel width], or 0
    output: Any  # float32
    output_stride: Any  # in bytes
    tile_index: Any  # among the tiles of this panel, which share the work of prefetching the next


def emit_tile_module(instruction_set: InstructionSet) -> ir.Module:
    module = ir.Module()
    builder = ir.IRBuilder(ir.Function(module, ir.FunctionType(f32, []), OFFSET_SYMBOL).append_basic_block())
    builder.ret(f32(-128 * instruction_set.is_activation_signed))
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [i64] * len(TileArguments._fields)), TILE_SYMBOL)
    function.attributes.add("noinline")  # its accumulators need every register
    builder, arguments = ir.IRBuilder(function.append_basic_block()), TileArguments(*function.args)
    for row_count in range(1, TILE_ROWS + 1):
        with builder.if_then(builder.icmp_signed("==", arguments.row_count, i64(row_count))):
            totals = _emit_accumulation(builder, instruction_set, arguments, row_count)
            _emit_dequantization(builder, instruction_set, arguments, totals)
    builder.ret_void()
    return module


def _emit_accumulation(
    builder: ir.IRBuilder, instruction_set: InstructionSet, tile: TileArguments, row_count: int
) -> list[list[ir.Value]]:
    """Returns the int32 dot products of each row with each vector of the panel's columns."""
    lane_count, panel_row_bytes = instruction_set.lane_count, 4 * instruction_set.panel_width
    ints, vectors = ir.VectorType(i32, lane_count), range(instruction_set.vector_count)
    steps = range(max(1, instruction_set.int16_group_size // 2))  # words of four depths in one iteration
    iteration_bytes, iteration_count = len(steps) * panel_row_bytes, builder.udiv(tile.depth, i64(4 * len(steps)))
    totals = [[cgutils.alloca_once_value(builder, ints(None)) for _ in vectors] for _ in range(row_count)]
    prefetch_part = builder.urem(tile.tile_index, i64(-(-iteration_bytes // _CACHE_LINE)))
    next_panel = _offset(builder, tile.panel, iteration_count, iteration_bytes)
    prefetch_start = _offset(builder, next_panel, builder.mul(prefetch_part, iteration_count), _CACHE_LINE)
    with cgutils.for_range(builder, iteration_count) as loop:
        line = builder.inttoptr(_offset(builder, prefetch_start, loop.index, _CACHE_LINE), i8.as_pointer())
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), line, i32(0), i32(2), i32(1))
        words = _offset(builder, tile.panel, loop.index, iteration_bytes)
        weights = [
            [_load(builder, words, (2 + step) * panel_row_bytes + 4 * lane_count * vector, ints) for step in steps]
            for vector in vectors
        ]
        for row, row_totals in enumerate(totals):
            address = _offset(builder, _offset(builder, tile.activations, tile.depth, row), loop.index, 4 * len(steps))
            activations = [emit_splat(builder, _load(builder, address, 4 * step, i32), lane_count) for step in steps]
            for total, vector_weights in zip(row_totals, weights, strict=True):
                builder.store(
                    _emit_dot(builder, instruction_set, builder.load(total), activations, vector_weights), total
                )
    return [[builder.load(total) for total in row_totals] for row_totals in totals]


def _emit_dot(
    builder: ir.IRBuilder, instruction_set: InstructionSet, total: ir.Value, activations: list[Any], weights: list[Any]
) -> ir.Value:
    """Adds to each int32 lane the products of the four bytes that the lane holds in `activations` and `weights`."""
    byte_vector, shorts = ir.VectorType(i8, 4 * total.type.count), ir.VectorType(i16, 2 * total.type.count)
    operands = [
        [builder.bitcast(word, byte_vector) for word in pair] for pair in zip(activations, weights, strict=True)
    ]
    if not instruction_set.int16_group_size:
        return emit_call(builder, instruction_set.dot_intrinsic, total.type, total, *operands[0])
    sums = shorts(None)
    for pair in operands:  # the scales of `packing.py` rule out overflow
        sums = builder.add(sums, emit_call(builder, instruction_set.dot_intrinsic, shorts, *pair))
    return builder.add(
        total, emit_call(builder, "llvm.x86.avx2.pmadd.wd", total.type, sums, shorts([1] * shorts.count))
    )


def _emit_dequantization(
    builder: ir.IRBuilder, instruction_set: InstructionSet, tile: TileArguments, totals: list[list[ir.Value]]
) -> None:
    """Stores (total - zero point * column sum) * row scale * column scale + bias."""
    lane_count = instruction_set.lane_count
    floats = ir.VectorType(f32, lane_count)
    has_bias = builder.icmp_signed("!=", tile.bias, i64(0))
    for vector in range(instruction_set.vector_count):
        offset = 4 * lane_count * vector
        column_scales = _load(builder, tile.panel, offset, floats)
        column_sums = _load(builder, tile.panel, offset + 4 * instruction_set.panel_width, floats)
        bias = _load(builder, builder.select(has_bias, tile.bias, tile.panel), offset, floats)
        bias = builder.select(has_bias, bias, floats(None))
        for row, row_totals in enumerate(totals):
            scale, shift = (
                emit_splat(builder, _load(builder, tile.row_scales, 8 * row + byte, f32), lane_count) for byte in (0, 4)
            )
            centered = emit_fma(builder, shift, column_sums, builder.sitofp(row_totals[vector], floats))
            result = emit_fma(builder, builder.fmul(centered, scale), column_scales, bias)
            address = builder.add(_offset(builder, tile.output, tile.output_stride, row), i64(offset))
            builder.store(result, builder.inttoptr(address, floats.as_pointer()), align=4)


def _offset(builder: ir.IRBuilder, address: ir.Value, index: ir.Value, stride: int) -> ir.Value:
    return builder.add(address, builder.mul(index, i64(stride)))


def _load(builder: ir.IRBuilder, address: ir.Value, offset: int, value_type: ir.Type) -> ir.Value:
    return builder.load(builder.inttoptr(builder.add(address, i64(offset)), value_type.as_pointer()), align=1)
