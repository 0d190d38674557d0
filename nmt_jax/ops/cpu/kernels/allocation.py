"""Uninitialized arrays, which XLA itself does not offer on a CPU."""

import mmap

import numpy as np
from llvmlite import ir
from numba import types

from nmt_jax.ops.cpu.kernels.call_frame import get_operand, get_result
from nmt_jax.ops.cpu.kernels.intrinsics import define_intrinsic, emit_call, i32, jit

_HUGE_PAGE_BYTES = 2 << 20


@define_intrinsic(types.void(types.int64, types.int64))
def _advise_huge_pages(builder: ir.IRBuilder, address: ir.Value, byte_count: ir.Value) -> None:
    if hasattr(mmap, "MADV_HUGEPAGE"):
        emit_call(builder, "madvise", i32, address, byte_count, i32(mmap.MADV_HUGEPAGE))


@jit
def run_allocation(frame: int) -> None:
    """(row limit, an array with one element per result) to float32 arrays. Huge pages save most page faults."""
    for index in range(len(get_operand(frame, 1, np.int32, 1))):
        array = get_result(frame, index, np.float32, 1)
        address = np.int64(array.ctypes.data)
        if 4 * len(array) >= 2 * _HUGE_PAGE_BYTES:
            _advise_huge_pages(address & -mmap.PAGESIZE, 4 * len(array))
