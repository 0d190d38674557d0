"""The keys and values that decoding keeps, so that each step computes only one new position.

A cache is one list of slots, each written once, and a `CacheIndex` lists the slots that each hypothesis attends to.
Hypotheses therefore share their common prefix and their source, and beam search never reorders or copies the cache.
"""

from typing import NamedTuple

import jax
from jaxtyping import Array, Float, Int


class KeyValues(NamedTuple):
    keys: Float[Array, "... H E"]
    values: Float[Array, "... H E"]


class KVCache(NamedTuple):
    key_values: KeyValues  # [slots, H, E]
    next_slot: Int[Array, ""]

    def append(self, new: KeyValues) -> "KVCache":
        """Writes all positions of `new`, in row-major order, from `next_slot` on."""

        def write(buffer: Array, update: Array) -> Array:
            update = update.reshape(-1, *buffer.shape[1:]).astype(buffer.dtype)
            return jax.lax.dynamic_update_slice_in_dim(buffer, update, self.next_slot, 0, allow_negative_indices=False)

        return KVCache(jax.tree.map(write, self.key_values, new), self.next_slot + new.keys[..., 0, 0].size)
