"""The encoder layer and the decoder layer: the two boxes marked "N×" in Figure 1 (3.1).

The `name=` arguments are the parameter paths in stored models.
"""

from jaxtyping import Array, Float

from nmt_jax.model.attention import AttentionLayout, MultiHeadAttention
from nmt_jax.model.dropout import DropoutSeeds
from nmt_jax.model.kv_cache import KeyValues, KVCache
from nmt_jax.model.layers import FeedForward, Residual
from nmt_jax.model.module import Module


class EncoderLayer(Module):
    def setup(self) -> None:
        self.self_attention = MultiHeadAttention(self.config, self.ops)
        self.self_attention_residual = Residual(self.config, self.ops, name="around_self_attention")
        self.feed_forward = FeedForward(self.config, self.ops)
        self.feed_forward_residual = Residual(self.config, self.ops, name="around_feed_forward")

    def __call__(self, x: Float[Array, "B S D"], layout: AttentionLayout, seeds: DropoutSeeds) -> Float[Array, "B S D"]:
        y = self.self_attention_residual.apply_pre_norm(x)
        y, _, _ = self.self_attention(y, layout, seeds)
        x = self.self_attention_residual.add_residual(x, y, seeds)

        y = self.feed_forward_residual.apply_pre_norm(x)
        y = self.feed_forward(y, seeds)
        return self.feed_forward_residual.add_residual(x, y, seeds)


class DecoderLayer(Module):
    def setup(self) -> None:
        self.self_attention = MultiHeadAttention(self.config, self.ops)
        self.self_attention_residual = Residual(self.config, self.ops, name="around_self_attention")
        self.cross_attention = MultiHeadAttention(self.config, self.ops, is_cross_attention=True)
        self.cross_attention_residual = Residual(self.config, self.ops, name="around_cross_attention")
        self.feed_forward = FeedForward(self.config, self.ops)
        self.feed_forward_residual = Residual(self.config, self.ops, name="around_feed_forward")

    def __call__(
        self,
        x: Float[Array, "B T D"],
        memory: KeyValues,
        self_layout: AttentionLayout,
        cross_layout: AttentionLayout,
        seeds: DropoutSeeds,
        cache: KVCache | None,
    ) -> tuple[Float[Array, "B T D"], Float[Array, "B H T S"], KVCache | None]:
        """Returns the layer's output, its cross-attention weights and its updated cache."""
        y = self.self_attention_residual.apply_pre_norm(x)
        y, _, cache = self.self_attention(y, self_layout, seeds, cache=cache)
        x = self.self_attention_residual.add_residual(x, y, seeds)

        y = self.cross_attention_residual.apply_pre_norm(x)
        y, cross_attention_weights, _ = self.cross_attention(y, cross_layout, seeds, memory=memory)
        x = self.cross_attention_residual.add_residual(x, y, seeds)

        y = self.feed_forward_residual.apply_pre_norm(x)
        y = self.feed_forward(y, seeds)
        return self.feed_forward_residual.add_residual(x, y, seeds), cross_attention_weights, cache
