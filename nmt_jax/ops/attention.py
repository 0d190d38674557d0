"""Attention over a KV cache, and cuDNN's fused attention. The reference is equation 1 in `model/attention.py`."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

type AttentionFunction = Callable[..., tuple[Array, Array]]
"""(queries, keys, values, mask, bias, scale, dropout) to (context, attention weights)."""


class CacheIndex(NamedTuple):
    """The attention mask of C hypotheses, each with one query, whose keys and values are in a KV cache."""

    slots: Int[Array, "C S"]  # the cache slot of each key; -1 masks it

    @property
    def shape(self) -> tuple[int, ...]:
        return self.slots.shape


def gather_slots(
    keys: Float[Array, "slots H E"], values: Float[Array, "slots H E"], index: CacheIndex
) -> tuple[Float[Array, "C S H E"], Float[Array, "C S H E"], Bool[Array, "C 1 S"]]:
    """Returns each hypothesis's keys, values and mask. Masked keys read slot 0, which must have been written."""
    slots = jnp.maximum(index.slots, 0)
    keys, values = (cache.at[slots].get(mode="clip", wrap_negative_indices=False) for cache in (keys, values))
    return keys, values, index.slots[:, None] >= 0


def attend_fused(
    queries: Float[Array, "B T H E"],
    keys: Float[Array, "B S H E"],
    values: Float[Array, "B S H E"],
    mask: Bool[Array, "B T S"],
    scale: float,
    use_cudnn: bool,
) -> Float[Array, "B T H E"]:
    """Runs one cuDNN kernel, which never writes the attention weights to memory, or else XLA's equivalent."""
    query_count = queries.shape[1]
    queries, keys, values = (_pad_to_even(array, 1) for array in (queries, keys, values))
    mask = _pad_to_even(_pad_to_even(mask, 1), 2)
    mask |= ~mask.any(-1, keepdims=True)  # padding may have no key, and a softmax needs one
    use_cudnn = use_cudnn and queries.dtype == jnp.bfloat16 and queries.shape[-1] in range(8, 129, 8)
    context = jax.nn.dot_product_attention(
        queries, keys, values, mask=mask[:, None], scale=scale, implementation="cudnn" if use_cudnn else "xla"
    )
    return context[:, :query_count]


def _pad_to_even(array: Array, axis: int) -> Array:
    """With a mask, cuDNN's backward pass takes only even lengths."""
    return jnp.pad(array, [(0, size % 2 * (index == axis)) for index, size in enumerate(array.shape)])
