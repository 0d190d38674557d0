"""Quantizes a weight matrix to int8, in the layout that the matmul kernel reads.

The columns are cut into panels as wide as a tile. A panel is a sequence of rows of one 4-byte word per column: the
float32 scale, the float32 sum of the int8 weights, and then the weights, four consecutive depths in each word. The
last panel overlaps the one before it, so that no output column is padding.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from nmt_jax.ops.cpu.instruction_sets import InstructionSet

DEPTH_MULTIPLE = 16
_ALIGNMENT = 64  # bytes: a cache line, and what JAX needs to share a NumPy array between devices without a copy
_BLOCK_ELEMENTS = 1 << 17  # quantized at a time, to stay in the processor's cache


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PackedMatrix:
    panels: Any  # int8 [panels, 2 + depth / 4, 4 * panel width]
    column_count: int = dataclasses.field(metadata={"static": True})


def pack_matrix(matrix: Float[np.ndarray, "in out"], instruction_set: InstructionSet) -> PackedMatrix:
    (depth, column_count), width = matrix.shape, instruction_set.panel_width
    padded_depth = depth + -depth % DEPTH_MULTIPLE
    if column_count < width or depth < padded_depth:
        matrix = np.pad(matrix, ((0, padded_depth - depth), (0, max(0, width - column_count))))
    panel_count, whole_count = -(-matrix.shape[1] // width), matrix.shape[1] // width
    panels = allocate_aligned((panel_count, 2 + padded_depth // 4, 4 * width), np.int8)
    block_size = max(1, _BLOCK_ELEMENTS // (padded_depth * width))
    for start in range(0, whole_count, block_size):
        stop = min(start + block_size, whole_count)
        _pack_block(matrix[:, start * width : stop * width], panels[start:stop], instruction_set)
    if whole_count < panel_count:
        _pack_block(matrix[:, -width:], panels[-1:], instruction_set)
    return PackedMatrix(panels, column_count)


def allocate_aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.empty(byte_count + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def _pack_block(block: np.ndarray, panels: np.ndarray, instruction_set: InstructionSet) -> None:
    block = np.ascontiguousarray(block, np.float32)
    scales = _compute_scales(block, instruction_set.int16_group_size)
    values = np.rint(block / scales)
    header = panels[:, :2].view(np.float32)
    header[:, 0], header[:, 1] = scales.reshape(len(panels), -1), values.sum(0).reshape(len(panels), -1)
    words = panels[:, 2:].reshape(len(panels), -1, instruction_set.panel_width, 4)
    with np.errstate(invalid="ignore"):  # a NaN weight has made its column's scale NaN
        for byte in range(4):
            words[..., byte] = values[byte::4].reshape(words.shape[1], len(panels), -1).swapaxes(0, 1)


def _compute_scales(block: np.ndarray, group_size: int) -> np.ndarray:
    """Returns each column's finest scale with which the kernel cannot overflow."""
    scales = np.abs(block).max(0) / 127
    if group_size:
        # Activations reach 255, so the weights of one sign that share an int16 sum may total 128, rounding included.
        groups = block.reshape(-1, group_size // 2, 2, 2, block.shape[1])
        one_sign_totals = (np.abs(groups).sum((1, 3)) + np.abs(groups.sum((1, 3)))).max((0, 1)) / 2
        scales = np.maximum(scales, one_sign_totals / (128 - group_size / 2))
    return scales.clip(min=1e-30)
