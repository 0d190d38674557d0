"""Attention in which each query lists the slots of its keys, so that masked keys cost almost nothing."""

import math
from typing import Any

import numpy as np

from nmt_jax.ops.cpu.kernels.call_frame import get_operand, get_result, get_row_count
from nmt_jax.ops.cpu.kernels.intrinsics import jit
from nmt_jax.ops.cpu.kernels.simd import LANES, exp, find_max, load, multiply_add, reduce_sum, splat, store


@jit
def _list_visible_keys(slots: Any, slot_count: int, columns: Any, visible_slots: Any) -> int:
    """Compacts the keys whose slots are in range, and returns their number."""
    key_count = 0
    for column in range(len(slots)):
        if 0 <= slots[column] < slot_count:
            columns[key_count], visible_slots[key_count] = column, slots[column]
            key_count += 1
    return key_count


@jit
def _compute_dot(left: Any, right: Any) -> float:
    totals = splat(0)
    for index in range(0, len(left), LANES):
        totals = multiply_add(load(left, index, 0), load(right, index, 0), totals)
    return reduce_sum(totals)


@jit
def _exponentiate_scores(scores: Any, key_count: int) -> float:
    """Replaces the first `key_count` scores by their unnormalized softmax, and returns its sum."""
    peak, totals = splat(find_max(scores[:key_count])), splat(0)
    for index in range(0, key_count, LANES):
        weights = exp(load(scores[:key_count], index, -math.inf) - peak)
        store(scores, index, weights)
        totals = totals + weights
    return reduce_sum(totals)


@jit
def run_attention(frame: int) -> None:
    """(row limit, queries, keys, values, slots, bias, [scale]) to (context, weights, and two scratch arrays).

    `bias` [H, T, S] may be empty, and row r takes its query r % T. `weights` may be empty too.
    """
    queries, slots = get_operand(frame, 1, np.float32, 3), get_operand(frame, 4, np.int32, 2)
    keys, values = get_operand(frame, 2, np.float32, 3), get_operand(frame, 3, np.float32, 3)
    bias, scale = get_operand(frame, 5, np.float32, 3), get_operand(frame, 6, np.float32, 1)[0]
    context, weights = get_result(frame, 0, np.float32, 3), get_result(frame, 1, np.float32, 3)
    scores, key_lists = get_result(frame, 2, np.float32, 2), get_result(frame, 3, np.uint32, 2)
    columns, visible_slots = key_lists[0], key_lists[1]
    for row in range(get_row_count(frame, len(queries))):
        key_count = _list_visible_keys(slots[row], len(keys), columns, visible_slots)
        for head in range(len(scores)):
            for key in range(key_count):
                scores[head, key] = scale * _compute_dot(queries[row, head], keys[visible_slots[key], head])
            for key in range(key_count if len(bias) else 0):
                scores[head, key] += bias[head, row % bias.shape[1], columns[key]]
        for head in range(len(scores)):
            inverse_sum = np.float32(1) / _exponentiate_scores(scores[head], key_count) if key_count else np.float32(0)
            for index in range(0, values.shape[2], LANES):
                totals = splat(0)
                for key in range(key_count):
                    totals = multiply_add(
                        splat(scores[head, key]), load(values[visible_slots[key], head], index, 0), totals
                    )
                store(context[row, head], index, totals * splat(inverse_sum))
            if len(weights):
                for column in range(weights.shape[2]):
                    weights[row, head, column] = 0
                for key in range(key_count):
                    weights[row, head, columns[key]] = scores[head, key] * inverse_sum
