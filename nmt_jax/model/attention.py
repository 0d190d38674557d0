"""Attention (3.2). Training and cached decoding both run this code."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from nmt_jax.model.dropout import Dropout, DropoutSeeds
from nmt_jax.model.initializers import make_attention_initializers
from nmt_jax.model.kv_cache import KeyValues, KVCache
from nmt_jax.model.layers import Dense
from nmt_jax.model.module import Module
from nmt_jax.ops.attention import CacheIndex


def scaled_dot_product_attention(
    queries: Float[Array, "B T H E"],
    keys: Float[Array, "B S H E"],
    values: Float[Array, "B S H E"],
    mask: Bool[Array, "B T S"],
    bias: Float[Array, "H T S"] | None,
    scale: float,
    dropout: Callable[[Array], Array] | None = None,
) -> tuple[Float[Array, "B T H E"], Float[Array, "B H T S"]]:
    """Equation 1, for every head: Attention(Q, K, V) = softmax(Q Kᵀ / √d_k) V.

    Args:
        mask: True where a query may attend to a key.
        bias: Added to the scores by models with relative positions.
        scale: 1 / √d_k in the paper.
        dropout: Applied to the attention weights.

    Returns:
        The context vectors, and the attention weights.
    """
    queries, keys, values = (array.swapaxes(1, 2) for array in (queries, keys, values))
    scores = jnp.einsum("bhte,bhse->bhts", queries, keys).astype(jnp.float32) * scale
    scores = scores if bias is None else scores + bias
    attention_weights = jax.nn.softmax(jnp.where(mask[:, None], scores, -1e9))
    attention_weights = dropout(attention_weights) if dropout else attention_weights
    context = jnp.einsum("bhts,bhse->bhte", attention_weights.astype(values.dtype), values)
    return context.swapaxes(1, 2), attention_weights


class AttentionLayout(NamedTuple):
    """Where the queries stand, and which keys they attend to. All layers of a stack share it."""

    positions: Int[Array, "B T"]  # of the queries, each in its own sentence
    mask: Bool[Array, "B T S"] | CacheIndex  # an index where the keys are in a KV cache
    bias: Float[Array, "H T S"] | None = None


class MultiHeadAttention(Module):
    """MultiHead(Q, K, V) = Concat(head₁, ..., head_h) Wᴼ, where headᵢ = Attention(Q Wᵢ^Q, K Wᵢ^K, V Wᵢ^V) (3.2.2)."""

    is_cross_attention: bool = False

    def setup(self) -> None:
        config = self.config
        dense = functools.partial(Dense, config, self.ops, use_bias=config.bias and config.attention_bias)
        self.head_size = config.head_size or config.width // config.heads
        with jax.ensure_compile_time_eval():
            rng = self.make_rng("params") if self.is_initializing() else None
        initializers = make_attention_initializers(config, rng, self.is_cross_attention)
        self.query = dense(config.heads * self.head_size, kernel_init=initializers.query)
        self.key = dense(config.heads * self.head_size, kernel_init=initializers.key)
        self.value = dense(config.heads * self.head_size, kernel_init=initializers.value)
        self.output = dense(config.width, kernel_init=initializers.output)
        self.dropout = Dropout(config.attention_dropout)

    def __call__(
        self,
        x: Float[Array, "B T D"],
        layout: AttentionLayout,
        seeds: DropoutSeeds,
        memory: KeyValues | None = None,
        cache: KVCache | None = None,
    ) -> tuple[Float[Array, "B T D"], Float[Array, "B H T S"], KVCache | None]:
        """Attends from `x` to `memory`, or to `x` itself and the earlier positions in `cache`.

        Returns:
            The output, the attention weights, and the cache with the keys and values of `x` appended.
        """
        queries = self.split_heads(self.query(x))
        key_values = memory or self.project_key_values(x)
        if cache is not None:
            cache = cache.append(key_values)
            key_values = cache.key_values
        scale = self.head_size**-0.5 if self.config.scale_attention else 1.0
        dropout = functools.partial(self.dropout, seeds=seeds) if seeds is not None and self.dropout.rate else None
        context, attention_weights = self.ops.attend(
            scaled_dot_product_attention, queries, *key_values, layout.mask, layout.bias, scale, dropout
        )
        return self.output(context.reshape(*x.shape[:2], -1)), attention_weights, cache

    def project_key_values(self, x: Float[Array, "B S D"]) -> KeyValues:
        return KeyValues(self.split_heads(self.key(x)), self.split_heads(self.value(x)))

    def split_heads(self, x: Float[Array, "B T H*E"]) -> Float[Array, "B T H E"]:
        return x.reshape(*x.shape[:2], self.config.heads, self.head_size)
