"""Fits any number of sentences, of any length, into a small, fixed set of compiled shapes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from nmt_jax.config.limits import MAX_SEQUENCE_LENGTH
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.decoding.constraints import LexicalConstraint, pad_constraints
from nmt_jax.inference.search_program import SearchShape, SourceBatch
from nmt_jax.runtime.backend import ChunkSizes

MIN_SEARCH_BUCKET, MIN_SCORING_BUCKET = 24, 48


class LengthPolicy(NamedTuple):
    longest: int  # tokens in the longest ordinary source, which is a bucket size beside the powers of two
    ratio: float = 2
    extra: int = 16

    def get_max_length(self, source_length: Any) -> Any:
        """Returns the length limit of a translation, in tokens."""
        return np.minimum(self.ratio * source_length + self.extra, 2 * MAX_SEQUENCE_LENGTH).astype(np.int32)


@dataclass(frozen=True)
class Bucketing:
    length_policy: LengthPolicy
    max_cache_slots: int  # on one device, unless one sentence needs more
    min_bucket_size: int = 0  # shorter sentences all take one shape, which saves compilation time and memory

    def get_bucket_sizes(self, lengths: np.ndarray, min_size: int) -> np.ndarray:
        """Returns the padded length for each of `lengths`."""
        ordinary = -(-self.length_policy.longest // 4) * 4
        powers = [2**power for power in range(4, 14)]
        sizes = np.array(sorted([ordinary, *(size for size in powers if size * 1.5 <= ordinary or size > ordinary)]))
        return sizes[sizes.searchsorted(np.maximum(lengths, max(min_size, self.min_bucket_size)))]

    def get_search_shape(
        self, bucket_size: int, beam_size: int, chunks: ChunkSizes, is_constrained: bool
    ) -> SearchShape:
        max_steps = int(self.length_policy.get_max_length(bucket_size)) + bucket_size * is_constrained
        max_batch_size = self.max_cache_slots // (bucket_size + beam_size * max_steps)
        batch_size = max(1, min(chunks.batch_size, max_batch_size))
        sentences_per_row = max(1, min(batch_size, (chunks.encoder_positions or 0) // bucket_size))
        batch_size -= batch_size % sentences_per_row
        encoder_sizes = sentences_per_row * bucket_size, 1 if chunks.encoder_positions else batch_size
        beam_count = max(2, batch_size * beam_size)  # XLA multiplies a single row slowly
        decoder_chunk_size = min(chunks.hypotheses or beam_count, beam_count)
        return SearchShape(batch_size, bucket_size, max_steps, *encoder_sizes, decoder_chunk_size)


def partition_batches(
    indices: np.ndarray, lengths: np.ndarray, batch_size: int, device_count: int
) -> Iterator[list[np.ndarray]]:
    """Yields, for each batch, each device's share of `indices`.

    A batch holds sentences of similar length, which finish together, and its devices get equal work.
    """
    indices = indices[np.argsort(lengths[indices], kind="stable")]
    for batch in np.array_split(indices, math.ceil(len(indices) / (batch_size * device_count))):
        yield [batch[device::device_count] for device in range(device_count)]


def pack_sources(
    shape: SearchShape,
    sources: TokenSequences,
    max_lengths: np.ndarray,
    seeds: np.ndarray,
    constraints: Sequence[Sequence[LexicalConstraint]] | None,
) -> SourceBatch:
    """Fills the rows in order. A row has room for `row_length / S` sentences at least, so all of them fit."""
    tokens, segments = np.zeros((2, shape.batch_size * shape.source_length), np.int32)
    offsets, end = np.zeros(len(sources), np.int32), 0
    for index, (start, length) in enumerate(zip(sources.starts.tolist(), sources.lengths.tolist(), strict=True)):
        if length > (free_count := -end % shape.row_length):
            end += free_count
        tokens[end : end + length], segments[end : end + length] = sources.tokens[start : start + length], index + 1
        offsets[index], end = end, end + length

    def pad_to_batch_size(array: np.ndarray) -> np.ndarray:
        padded = np.zeros((shape.batch_size, *array.shape[1:]), array.dtype)
        padded[: len(array)] = array
        return padded

    padded_constraints = None if constraints is None else pad_constraints(constraints, shape.source_length)
    per_sentence = jax.tree.map(pad_to_batch_size, (offsets, sources.lengths, max_lengths, seeds, padded_constraints))
    return SourceBatch(tokens.reshape(-1, shape.row_length), segments.reshape(-1, shape.row_length), *per_sentence)
