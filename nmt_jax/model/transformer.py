"""The encoder-decoder of Figure 1."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float, Int

from nmt_jax.config.schema import Precision
from nmt_jax.model.attention import AttentionLayout
from nmt_jax.model.dropout import Dropout, DropoutSeeds, TokenDropout
from nmt_jax.model.initializers import init_zeros, make_embedding_initializer
from nmt_jax.model.kv_cache import KeyValues, KVCache
from nmt_jax.model.layers import Dense, LayerNorm
from nmt_jax.model.masks import compute_positions, make_causal_mask, make_segment_mask
from nmt_jax.model.module import Module
from nmt_jax.model.positions import get_positional_encoding, get_relative_buckets
from nmt_jax.model.stacks import DecoderLayer, EncoderLayer
from nmt_jax.ops.attention import CacheIndex
from nmt_jax.ops.dispatch import Ops


def shift_right(target: Int[Array, "B T"], positions: Int[Array, "B T"], bos_id: int) -> Int[Array, "B T"]:
    """Returns the decoder's input under teacher forcing: Figure 1's "Outputs (shifted right)".

    >>> shift_right(jnp.array([[5, 6, 7, 8, 9]]), positions=jnp.array([[0, 1, 2, 0, 1]]), bos_id=2).tolist()
    [[2, 5, 6, 2, 8]]
    """
    return jnp.where(positions == 0, bos_id, jnp.roll(target, 1, axis=1))


class DecoderOutput(NamedTuple):
    states: Float[Array, "B T D"]
    cross_attention_weights: Float[Array, "B T S"]  # the mean over layers and heads
    caches: list[Any]  # each layer's updated `KVCache`, or None


class Transformer(Module, kw_only=True):
    """The Transformer. The paper's model, our default and the pretrained families are all values of `config`.

    Attributes:
        config: The architecture.
        source_vocab_size: Rows of the source embedding matrix.
        target_vocab_size: Rows of the target embedding matrix, and the number of logits.
        bos_id: The token that the decoder reads first.
        ops: The precision and the implementations of matmul, attention and normalization. Default: float32.
        rematerialize: Recompute each layer in the backward pass instead of storing its activations.
    """

    source_vocab_size: int
    target_vocab_size: int
    bos_id: int
    ops: Ops = dataclasses.field(default_factory=Ops)
    rematerialize: bool = False

    @property
    def precision(self) -> Precision:
        return self.ops.precision

    def setup(self) -> None:
        config, ops = self.config, self.ops
        encoder_layer: Any = nn.remat(EncoderLayer) if self.rematerialize else EncoderLayer
        decoder_layer: Any = nn.remat(DecoderLayer) if self.rematerialize else DecoderLayer
        self.encoder = [encoder_layer(config, ops) for _ in range(config.encoder_layers)]
        self.decoder = [decoder_layer(config, ops) for _ in range(config.decoder_layers)]
        self.encoder_norm, self.decoder_norm = LayerNorm(config, ops), LayerNorm(config, ops)
        self.source_dropout, self.target_dropout = Dropout(config.dropout), Dropout(config.dropout)
        # A dropout mask depends on its module's name, so these names are fixed for runs that resume.
        self.source_token_dropout = TokenDropout(config.token_dropout, name="source_blanks")
        self.target_token_dropout = TokenDropout(config.token_dropout, name="target_blanks")
        self.projection = Dense(config, ops, self.target_vocab_size, config.bias and config.output_bias)

    def __call__(
        self,
        source: Int[Array, "B S"],
        target: Int[Array, "B T"],
        source_segments: Int[Array, "B S"] | None = None,
        target_segments: Int[Array, "B T"] | None = None,
        seeds: DropoutSeeds = None,
    ) -> Float[Array, "B T V"]:
        """Computes the logits of each target token, given the source and the target tokens before it.

        Args:
            source: Source token ids.
            target: Target token ids, with EOS and without BOS.
            source_segments: The padding mask `source != pad_id`, or the segment ids of packed sentences.
                Default: no padding.
            target_segments: The same for `target`.
            seeds: One uint32 for each sequence, to turn dropout on.
        """
        source_segments = jnp.ones_like(source) if source_segments is None else source_segments
        target_segments = jnp.ones_like(target) if target_segments is None else target_segments
        return self.compute_logits(self.teacher_force(source, target, source_segments, target_segments, seeds).states)

    def teacher_force(
        self,
        source: Int[Array, "B S"],
        target: Int[Array, "B T"],
        source_segments: Int[Array, "B S"],
        target_segments: Int[Array, "B T"],
        seeds: DropoutSeeds = None,
    ) -> DecoderOutput:
        """Runs the encoder, and then the decoder on all target positions at once."""
        memory = self.project_memory(self.encode(source, source_segments, seeds))
        positions = compute_positions(target_segments)
        self_mask, cross_mask = make_causal_mask(target_segments), make_segment_mask(target_segments, source_segments)
        return self.decode(shift_right(target, positions, self.bos_id), positions, memory, self_mask, cross_mask, seeds)

    def encode(
        self, source: Int[Array, "B S"], segments: Int[Array, "B S"], seeds: DropoutSeeds = None
    ) -> Float[Array, "B S D"]:
        """The left half of Figure 1: returns the memory that the decoder attends to."""
        positions, length = compute_positions(segments), source.shape[1]
        x = self.source_token_dropout(self.embed(source, self.get_source_embedding()), seeds)
        x = self.source_dropout(self.add_positional_encoding(x, positions, length), seeds)
        bias = self.compute_position_bias("encoder", jnp.arange(length), length)
        layout = AttentionLayout(positions, make_segment_mask(segments, segments), bias)
        for layer in self.encoder:
            x = layer(x, layout, seeds)
        return self.encoder_norm(x) if self.config.final_norm else x

    def project_memory(self, memory: Float[Array, "B S D"]) -> list[KeyValues]:
        """Returns each decoder layer's cross-attention keys and values, which decoding computes only once."""
        return [layer.cross_attention.project_key_values(memory) for layer in self.decoder]

    def decode(
        self,
        tokens: Int[Array, "B T"],
        positions: Int[Array, "B T"],
        memory: Sequence[KeyValues],
        self_mask: Bool[Array, "B T T"] | CacheIndex,
        cross_mask: Bool[Array, "B T S"] | CacheIndex,
        seeds: DropoutSeeds = None,
        caches: Sequence[KVCache] | None = None,
    ) -> DecoderOutput:
        """The right half of Figure 1, up to the output layer.

        In training, `tokens` are whole shifted targets. In a search, they are the last token of hypotheses of equal
        length, `caches` hold the earlier positions, and the masks index the caches and `memory`.
        """
        key_count = self_mask.shape[-1]
        x = self.target_token_dropout(self.embed(tokens, self.get_target_embedding()), seeds)
        x = self.target_dropout(self.add_positional_encoding(x, positions, key_count), seeds)
        bias = self.compute_position_bias("decoder", positions[0, 0] + jnp.arange(tokens.shape[1]), key_count)
        self_layout, cross_layout = AttentionLayout(positions, self_mask, bias), AttentionLayout(positions, cross_mask)
        attention_weights, updated_caches = [], []
        for index, layer in enumerate(self.decoder):
            x, weights, cache = layer(x, memory[index], self_layout, cross_layout, seeds, caches and caches[index])
            attention_weights.append(weights.mean(1))
            updated_caches.append(cache)
        x = self.decoder_norm(x) if self.config.final_norm else x
        return DecoderOutput(x, jnp.stack(attention_weights).mean(0), updated_caches)

    def compute_logits(self, states: Float[Array, "... D"]) -> Float[Array, "... V"]:
        """The output layer (3.4): a projection of its own, or the target embedding matrix transposed."""
        config, vocab_size = self.config, self.target_vocab_size
        states = states * config.width**-0.5 if config.scale_output else states
        if not config.tie_output:
            return self.projection(states)
        bias = self.get_param("output_bias", init_zeros, vocab_size) if self.projection.use_bias else None
        return self.ops.matmul(states, self.get_target_embedding().T, bias)

    def embed(self, tokens: Int[Array, "B T"], embedding: Float[Array, "V D"]) -> Float[Array, "B T D"]:
        """Looks up embeddings, and multiplies them by √d_model (3.4)."""
        return jnp.asarray(embedding)[tokens] * (self.config.width**0.5 if self.config.scale_embeddings else 1)

    def add_positional_encoding(
        self, x: Float[Array, "B T D"], positions: Int[Array, "B T"], max_length: int
    ) -> Float[Array, "B T D"]:
        """Adds the sinusoids of 3.5, unless positions are relative."""
        if self.config.positions != "relative":
            x = x + jnp.asarray(get_positional_encoding(max_length, self.config))[positions]
        return x.astype(self.ops.activation_dtype)

    def compute_position_bias(
        self, stack: str, query_indices: Int[Array, " T"], key_count: int
    ) -> Float[Array, "H T S"] | None:
        """Returns the learned bias that relative positions add to the self-attention scores of `stack`."""
        config, max_distance = self.config, self.config.relative_max_distance
        if config.positions != "relative":
            return None
        table = self.get_param(f"{stack}_position_bias", init_zeros, config.relative_buckets, config.heads)
        bias_by_offset = jnp.asarray(table).T[:, get_relative_buckets(config, is_causal=stack == "decoder")]
        offsets = jnp.arange(key_count) - query_indices[:, None]
        return bias_by_offset[:, offsets.clip(-max_distance, max_distance) + max_distance]

    def get_source_embedding(self) -> Float[Array, "V D"]:
        if self.config.share_embeddings:
            return self.get_target_embedding()
        initializer = make_embedding_initializer(self.config)
        return self.get_param("source_embedding", initializer, self.source_vocab_size, self.config.width)

    def get_target_embedding(self) -> Float[Array, "V D"]:
        initializer = make_embedding_initializer(self.config)
        return self.get_param("embedding", initializer, self.target_vocab_size, self.config.width)
