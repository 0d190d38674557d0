"""The highest logits of each row, and its logsumexp."""

import math
from typing import Any

import numpy as np

from nmt_jax.ops.cpu.kernels.call_frame import get_operand, get_result, get_row_count
from nmt_jax.ops.cpu.kernels.intrinsics import jit
from nmt_jax.ops.cpu.kernels.simd import LANES, exp, is_any_greater, load, maximum, reduce_max, reduce_sum, splat


@jit
def _insert_token(token: int, logit: float, banned_ids: Any, top_ids: Any, top_logits: Any) -> None:
    for index in range(len(banned_ids)):
        if banned_ids[index] == token:
            return
    rank = len(top_ids) - 1
    while rank and top_logits[rank - 1] < logit:
        top_ids[rank], top_logits[rank] = top_ids[rank - 1], top_logits[rank - 1]
        rank -= 1
    top_ids[rank], top_logits[rank] = token, logit


@jit
def run_top_k(frame: int) -> None:
    """(row limit, logits, banned ids) to (the ids, best first and -1 for none; the logsumexp; a scratch array)."""
    logits, banned_ids = get_operand(frame, 1, np.float32, 2), get_operand(frame, 2, np.int32, 1)
    ids, log_normalizers = get_result(frame, 0, np.int32, 2), get_result(frame, 1, np.float32, 1)
    top_logits = get_result(frame, 2, np.float32, 1)
    for row in range(get_row_count(frame, len(logits))):
        for rank in range(len(top_logits)):
            ids[row, rank], top_logits[rank] = -1, -math.inf
        row_logits, peaks = logits[row], splat(-math.inf)
        for index in range(0, len(row_logits), LANES):
            lanes = load(row_logits, index, -math.inf)
            peaks = maximum(lanes, peaks)
            if is_any_greater(lanes, splat(top_logits[-1])):
                for token in range(index, min(index + LANES, len(row_logits))):
                    if row_logits[token] > top_logits[-1]:
                        _insert_token(token, row_logits[token], banned_ids, ids[row], top_logits)
        peak, totals = reduce_max(peaks), splat(0)
        for index in range(0, len(row_logits), LANES):
            totals = totals + exp(load(row_logits, index, -math.inf) - splat(peak))
        log_normalizers[row] = peak + np.log(reduce_sum(totals))
