"""Reads the `XLA_FFI_CallFrame` that XLA passes to a kernel. The structures are those of xla/ffi/api/c_api.h."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from nmt_jax.ops.cpu.kernels.intrinsics import i64, jit

API_MAJOR, API_MINOR = 0, 6  # XLA refuses a handler whose version it does not support
_METADATA_EXTENSION = 1


def _define_struct(*fields: str) -> np.dtype:
    """Each field is a pointer, a size, or an enum that is padded to 8 bytes."""
    return np.dtype([(name, np.int64) for name in ("struct_size", "extension_start", *fields)])


BUFFER = _define_struct("dtype", "data", "rank", "dims")
BUFFER_LIST = _define_struct("size", "types", "buffers")
CALL_FRAME = np.dtype([*_define_struct("api", "context", "stage").descr, ("args", BUFFER_LIST), ("rets", BUFFER_LIST)])
_FRAME_SIZE, _LIST_SIZE, _BUFFER_SIZE = CALL_FRAME.itemsize, BUFFER_LIST.itemsize, BUFFER.itemsize
_POINTER = np.dtype([("address", "i8")])
_EXTENSION = np.dtype([("struct_size", "i8"), ("type", "i4"), ("next", "i8"), ("metadata", "i8")], align=True)
_METADATA = np.dtype(
    [("struct_size", "i8"), ("version_header", "S16"), ("major", "i4"), ("minor", "i4"), ("traits", "u4")]
)


@intrinsic
def _cast_to_struct(_: Any, address: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(dtype.dtype))

    return dtype.dtype(types.int64, dtype), generate


def _emit_word(builder: ir.IRBuilder, address: ir.Value, offset: int) -> ir.Value:
    return builder.load(builder.inttoptr(builder.add(address, i64(offset)), i64.as_pointer()))


def _get_offset(struct: Any, field: str) -> int:
    return struct.fields[field][1]


def _define_array_getter(buffer_list: str) -> Any:
    """Returns the intrinsic (frame address, index, dtype, rank) to array, for the frame's "args" or "rets"."""
    buffers_offset = _get_offset(CALL_FRAME, buffer_list) + _get_offset(BUFFER_LIST, "buffers")

    @intrinsic(prefer_literal=True)
    def get_array(_: Any, frame: Any, index: Any, dtype: Any, rank: Any) -> Any:
        array_type, item_size = types.Array(dtype.dtype, rank.literal_value, "C"), i64(dtype.dtype.bitwidth // 8)

        def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
            buffers = _emit_word(builder, arguments[0], buffers_offset)
            buffer = _emit_word(builder, builder.add(buffers, builder.mul(arguments[1], i64(8))), 0)
            data, dims = (_emit_word(builder, buffer, _get_offset(BUFFER, field)) for field in ("data", "dims"))
            shape = [_emit_word(builder, dims, 8 * axis) for axis in range(array_type.ndim)]
            strides = list(itertools.accumulate(shape[:0:-1], builder.mul, initial=item_size))[::-1]
            array = context.make_array(array_type)(context, builder)
            populate_array(array, builder.inttoptr(data, array.data.type), shape, strides, item_size, None)
            return array._getvalue()

        return array_type(types.int64, types.int64, dtype, rank), generate

    return get_array


get_operand, get_result = _define_array_getter("args"), _define_array_getter("rets")


@jit
def get_row_count(frame: int, array_row_count: int) -> int:
    """Every kernel's first operand is the number of rows that it must compute."""
    return min(get_operand(frame, 0, np.int32, 1)[0], array_row_count)


@jit
def _should_execute(address: int) -> bool:
    """Answers XLA's request for metadata. On an unknown layout nothing runs, so the self-test fails."""
    frame = _cast_to_struct(address, CALL_FRAME)
    if frame.extension_start and _cast_to_struct(frame.extension_start, _EXTENSION).type == _METADATA_EXTENSION:
        metadata = _cast_to_struct(_cast_to_struct(frame.extension_start, _EXTENSION).metadata, _METADATA)
        metadata.major, metadata.minor, metadata.traits = API_MAJOR, API_MINOR, 0
        return False
    if frame.struct_size < _FRAME_SIZE or frame.args.struct_size != _LIST_SIZE or frame.rets.struct_size != _LIST_SIZE:
        return False
    first_buffer = _cast_to_struct(frame.args.buffers, _POINTER).address
    return _cast_to_struct(first_buffer, BUFFER).struct_size >= _BUFFER_SIZE


def make_handler(kernel: Callable[[int], None]) -> Callable[[int], int]:
    """Returns the XLA FFI handler of `kernel`, which takes the address of a call frame."""

    def handle_call(address: int) -> int:
        if _should_execute(address):
            kernel(address)
        return 0  # a null XLA_FFI_Error

    return handle_call
