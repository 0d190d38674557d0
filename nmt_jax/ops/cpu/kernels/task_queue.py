"""A lock-free queue through which one matmul at a time shares its panels with spinning worker threads.

The submitting thread takes tasks too, so it never waits for a worker that has not started.
"""

from typing import Any

from llvmlite import ir
from numba import types

from nmt_jax.ops.cpu.kernels.intrinsics import define_intrinsic, i64, jit

WORKER_COUNT, IS_LOCKED, FRAME, UNCLAIMED_COUNT, UNFINISHED_COUNT = range(5)  # the queue's fields


def _get_field_pointer(builder: ir.IRBuilder, field: ir.Value) -> ir.Value:
    queue = builder.module.globals.get("nmt_jax_task_queue")
    if queue is None:
        queue = ir.GlobalVariable(builder.module, ir.ArrayType(i64, 8), "nmt_jax_task_queue")
        queue.linkage, queue.initializer, queue.align = "weak_odr", queue.value_type(None), 64
    return builder.gep(queue, [i64(0), field])


@define_intrinsic(types.int64(types.int64))
def read_field(builder: ir.IRBuilder, field: ir.Value) -> ir.Value:
    return builder.load_atomic(_get_field_pointer(builder, field), "acquire", 8)


@define_intrinsic(types.void(types.int64, types.int64))
def write_field(builder: ir.IRBuilder, field: ir.Value, value: ir.Value) -> None:
    builder.store_atomic(value, _get_field_pointer(builder, field), "release", 8)


@define_intrinsic(types.void(types.int64, types.int64))
def add_to_field(builder: ir.IRBuilder, field: ir.Value, value: ir.Value) -> None:
    builder.atomic_rmw("add", _get_field_pointer(builder, field), value, "seq_cst")


@define_intrinsic(types.boolean(types.int64, types.int64, types.int64))
def compare_and_swap(builder: ir.IRBuilder, field: ir.Value, expected: ir.Value, value: ir.Value) -> ir.Value:
    return builder.extract_value(builder.cmpxchg(_get_field_pointer(builder, field), expected, value, "seq_cst"), 1)


@define_intrinsic(types.int64(types.int64))
def read_flag(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.load_atomic(builder.inttoptr(address, i64.as_pointer()), "acquire", 8)


@jit
def try_submit(frame_address: int, task_count: int) -> Any:
    """Returns False if there is no worker, or another matmul holds the queue."""
    if read_field(WORKER_COUNT) == 0 or not compare_and_swap(IS_LOCKED, 0, 1):
        return False
    write_field(FRAME, frame_address)
    write_field(UNFINISHED_COUNT, task_count)
    write_field(UNCLAIMED_COUNT, task_count)
    return True


@jit
def claim_task() -> int:
    """Returns how many tasks were unclaimed, this one included, or 0. FRAME stays valid until the task is finished."""
    unclaimed_count = read_field(UNCLAIMED_COUNT)
    while unclaimed_count and not compare_and_swap(UNCLAIMED_COUNT, unclaimed_count, unclaimed_count - 1):
        unclaimed_count = read_field(UNCLAIMED_COUNT)
    return unclaimed_count


@jit
def wait_and_unlock() -> None:
    while read_field(UNFINISHED_COUNT):
        pass
    write_field(IS_LOCKED, 0)
