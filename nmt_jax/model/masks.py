"""Attention masks and positions, from segment ids.

Several sentences may be packed into one sequence. Segment ids number them from 1, and padding has id 0. Without
packing, the ids are just the padding mask, `tokens != pad_id`.
"""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int


def make_segment_mask(query_segments: Int[Array, "B T"], key_segments: Int[Array, "B S"]) -> Bool[Array, "B T S"]:
    """True within a sentence pair. Padding attends only to padding, and nothing else attends to it."""
    return query_segments[:, :, None] == key_segments[:, None, :]


def make_causal_mask(segments: Int[Array, "B T"]) -> Bool[Array, "B T T"]:
    """True within a sentence, up to the query's own position (3.2.3)."""
    return make_segment_mask(segments, segments) & jnp.tri(segments.shape[1], dtype=bool)


def compute_positions(segments: Int[Array, "B T"]) -> Int[Array, "B T"]:
    """Returns each token's position in its own sentence."""
    return make_causal_mask(segments).sum(-1) - 1
