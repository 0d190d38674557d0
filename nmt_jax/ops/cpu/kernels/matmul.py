"""The int8 matmul: quantizes each row of activations, and multiplies by packed weights a tile at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from nmt_jax.ops.cpu.kernels.call_frame import get_operand, get_result, get_row_count
from nmt_jax.ops.cpu.kernels.intrinsics import define_intrinsic, emit_call, f32, jit
from nmt_jax.ops.cpu.kernels.simd import LANES, load, maximum, multiply_add, reduce_max, reduce_sum, splat, store_bytes
from nmt_jax.ops.cpu.kernels.task_queue import (
    FRAME,
    UNFINISHED_COUNT,
    WORKER_COUNT,
    add_to_field,
    claim_task,
    read_field,
    read_flag,
    try_submit,
    wait_and_unlock,
)
from nmt_jax.ops.cpu.kernels.tile import OFFSET_SYMBOL, TILE_ROWS, TILE_SYMBOL, TileArguments

_TASK_BYTES = 1 << 16  # of weights


@define_intrinsic(types.void(*[types.int64] * len(TileArguments._fields)))
def _multiply_tile(builder: ir.IRBuilder, *arguments: ir.Value) -> None:
    emit_call(builder, TILE_SYMBOL, ir.VoidType(), *arguments)


@define_intrinsic(types.float32())
def _get_activation_offset(builder: ir.IRBuilder) -> ir.Value:
    return emit_call(builder, OFFSET_SYMBOL, f32)


@jit
def _quantize_row(row: Any, quantized: Any, row_scale: Any) -> None:
    """Maps the row's range onto 8 bits, with zero exact. After a ReLU, that is twice as fine as a symmetric scale."""
    highs = negated_lows = nans = splat(0)
    for index in range(0, len(row), LANES):
        values = load(row, index, 0)
        highs, negated_lows = maximum(values, highs), maximum(splat(0) - values, negated_lows)
        nans = multiply_add(values, splat(0), nans)
    negated_low = reduce_max(negated_lows)
    scale = reduce_max(highs) / np.float32(254) + negated_low / np.float32(254) + np.float32(1e-35)
    zero_point = np.rint(negated_low / scale) + _get_activation_offset()
    for index in range(0, len(row), LANES):
        store_bytes(
            quantized, index, multiply_add(load(row, index, 0), splat(np.float32(1) / scale), splat(zero_point))
        )
    row_scale[0], row_scale[1] = scale + reduce_sum(nans), -zero_point


@jit
def _multiply_panels(frame: int, task_index: int, task_count: int) -> None:
    panels, bias = get_operand(frame, 2, np.int8, 3), get_operand(frame, 3, np.float32, 1)
    output, row_scales = get_result(frame, 0, np.float32, 2), get_result(frame, 2, np.float32, 2)
    quantized = get_result(frame, 1, np.uint8, 2)
    row_count, panel_width = get_row_count(frame, len(output)), panels.shape[2] // 4
    for panel in range(len(panels) * task_index // task_count, len(panels) * (task_index + 1) // task_count):
        column = min(panel * panel_width, output.shape[1] - panel_width)
        for row in range(0, row_count, TILE_ROWS):
            _multiply_tile(
                min(row_count - row, TILE_ROWS),
                quantized[row].ctypes.data,
                quantized.shape[1],
                row_scales[row].ctypes.data,
                panels[panel].ctypes.data,
                np.int64(bias.ctypes.data) + 4 * column if len(bias) else 0,
                np.int64(output[row].ctypes.data) + 4 * column,
                output.strides[0],
                row // TILE_ROWS,
            )


@jit
def _count_tasks(frame: int) -> int:
    return get_operand(frame, 2, np.int8, 3).size // _TASK_BYTES


@jit
def _run_queued_tasks() -> None:
    unclaimed_count = claim_task()
    while unclaimed_count:
        frame = read_field(FRAME)
        _multiply_panels(frame, _count_tasks(frame) - unclaimed_count, _count_tasks(frame))
        add_to_field(UNFINISHED_COUNT, -1)
        unclaimed_count = claim_task()


@jit
def run_matmul(frame: int) -> None:
    """(row limit, x, panels, bias) to (x @ weights + bias, and two scratch arrays: the quantized x and its scales)."""
    x, quantized = get_operand(frame, 1, np.float32, 2), get_result(frame, 1, np.uint8, 2)
    row_scales = get_result(frame, 2, np.float32, 2)
    for row in range(get_row_count(frame, len(x))):
        _quantize_row(x[row], quantized[row], row_scales[row])
    if _count_tasks(frame) > 1 and try_submit(frame, _count_tasks(frame)):
        _run_queued_tasks()
        wait_and_unlock()
    else:
        _multiply_panels(frame, np.int64(0), np.int64(1))


def run_worker(stop_flag_address: int) -> int:
    """Takes tasks from matmuls on other threads until the int64 at `stop_flag_address` is set."""
    add_to_field(WORKER_COUNT, 1)
    while not read_flag(stop_flag_address):
        _run_queued_tasks()
    add_to_field(WORKER_COUNT, -1)
    return 0
