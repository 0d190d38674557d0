"""Layer normalization and RMSNorm."""

import numpy as np

from nmt_jax.ops.cpu.kernels.call_frame import get_operand, get_result, get_row_count
from nmt_jax.ops.cpu.kernels.intrinsics import jit
from nmt_jax.ops.cpu.kernels.simd import LANES, load, multiply_add, reduce_sum, splat, store


@jit
def run_normalization(frame: int) -> None:
    """(row limit, x, scale, bias, [epsilon, 1 to subtract the mean]) to the normalized x. `bias` may be empty."""
    x, output = get_operand(frame, 1, np.float32, 2), get_result(frame, 0, np.float32, 2)
    scale, bias = get_operand(frame, 2, np.float32, 1), get_operand(frame, 3, np.float32, 1)
    options, width = get_operand(frame, 4, np.float32, 1), x.shape[1]
    for row in range(get_row_count(frame, len(x))):
        sums = squares = splat(0)
        for index in range(0, width if options[1] else 0, LANES):
            sums = sums + load(x[row], index, 0)
        mean = reduce_sum(sums) / np.float32(width)
        for index in range(0, width, LANES):
            centered = load(x[row], index, mean) - splat(mean)
            squares = multiply_add(centered, centered, squares)
        inverse_deviation = splat(np.float32(1) / np.sqrt(reduce_sum(squares) / np.float32(width) + options[0]))
        for index in range(0, width, LANES):
            normalized = (load(x[row], index, 0) - splat(mean)) * inverse_deviation
            offsets = load(bias, index, 0) if len(bias) else splat(0)
            store(output[row], index, multiply_add(normalized, load(scale, index, 0), offsets))
