"""Packs pairs into rows of one fixed shape, which avoids recompilation and minimizes padding."""

import math
from typing import Any, NamedTuple

import numpy as np

from nmt_jax.data.token_sequences import TokenSequences

_TARGET_FILL_FRACTION = 0.97


class PackedBatch(NamedTuple):
    """Rows of concatenated pairs. Segment ids number the pairs of a row from 1; padding has segment id 0."""

    source: Any  # [B, S]
    source_segments: Any  # [B, S]
    target: Any  # [B, T]
    target_segments: Any  # [B, T]

    def take(self, rows: slice | np.ndarray) -> "PackedBatch":
        return PackedBatch(*(array[rows] for array in self))

    def pad(self, count: int) -> "PackedBatch":
        """Appends empty rows, up to a total of `count`."""
        return PackedBatch(*(np.pad(array, ((0, count - len(array)), (0, 0))) for array in self))


def assign_rows(source_lengths: np.ndarray, target_lengths: np.ndarray, slots: tuple[int, int]) -> np.ndarray:
    """Returns the row index of each pair. Every pair must fit in `slots`, a row's source and target length.

    This is two-dimensional worst-fit decreasing bin packing: from the longest pair on, each goes to the row that keeps
    the most free positions on its fuller side. Pairs of equal lengths are assigned in one vectorized step.
    """
    lengths = np.stack([source_lengths, target_lengths]).astype(np.int64)
    capacity = np.array(slots)[:, None]
    row_count = math.ceil((lengths.sum(1, keepdims=True) / capacity).max() / _TARGET_FILL_FRACTION)
    source_free, target_free = np.repeat(capacity, lengths.shape[1] + row_count, axis=1).astype(np.float32)
    order = np.lexsort((-lengths[0], -(lengths[0] * slots[1] + lengths[1] * slots[0])))
    rows = np.empty(len(order), np.int64)
    for pending in np.split(order, np.flatnonzero(np.diff(lengths[:, order]).any(0)) + 1):
        source, target = lengths[:, pending[0]].tolist()
        while len(pending):
            candidates = np.flatnonzero((source_free[:row_count] >= source) & (target_free[:row_count] >= target))
            if not len(candidates):
                row_count += math.ceil(len(pending) / min(slots[0] // source, slots[1] // target))
                continue
            if len(candidates) > len(pending):
                min_free = np.minimum(source_free[candidates] - source, target_free[candidates] - target)
                candidates = candidates[np.argsort(-min_free, kind="stable")[: len(pending)]]
            rows[pending[: len(candidates)]] = candidates
            source_free[candidates] -= source
            target_free[candidates] -= target
            pending = pending[len(candidates) :]
    return np.unique(rows, return_inverse=True)[1]


def pack_pairs(
    sources: TokenSequences, targets: TokenSequences, rows: np.ndarray, slots: tuple[int, int]
) -> PackedBatch:
    """Packs pair i into row `rows[i]`."""
    order = np.argsort(rows, kind="stable")
    return PackedBatch(
        *pack_sequences(sources.take(order), rows[order], slots[0]),
        *pack_sequences(targets.take(order), rows[order], slots[1]),
    )


def pack_sequences(sentences: TokenSequences, rows: np.ndarray, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns tokens and segment ids, both [B, slots], for sentences whose `rows` are in ascending order."""
    lengths = sentences.lengths
    first_in_row = np.searchsorted(rows, rows)
    offsets = np.cumsum(lengths) - lengths
    token_indices = np.arange(lengths.sum())
    positions = token_indices + np.repeat(rows * slots - offsets[first_in_row], lengths)
    tokens, segments = np.zeros((2, (rows[-1] + 1) * slots), np.int32)
    tokens[positions] = sentences.tokens[token_indices + np.repeat(sentences.starts - offsets, lengths)]
    segments[positions] = np.repeat(np.arange(len(rows)) - first_in_row + 1, lengths)
    return tokens.reshape(-1, slots), segments.reshape(-1, slots)
