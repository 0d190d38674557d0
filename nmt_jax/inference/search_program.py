"""The compiled program that translates one batch on one device: it encodes the sources, and then searches."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from nmt_jax.decoding.beam_search import beam_search, get_max_node_count
from nmt_jax.decoding.constraints import ConstraintBatch, constrain_step
from nmt_jax.decoding.interface import FinishedHypotheses, LiveHypotheses, SearchConfig, SearchParams, TokenSelector
from nmt_jax.decoding.sampling import SamplingParams, force_first_token, sample_tokens, select_top_k_tokens
from nmt_jax.model.kv_cache import KeyValues, KVCache
from nmt_jax.model.params import Params
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.attention import CacheIndex

type EnsembleKeyValues = list[list[KeyValues]]
"""For each model of an ensemble, for each decoder layer."""


class SearchShape(NamedTuple):
    """The sizes that are compiled in."""

    batch_size: int  # B
    source_length: int  # S
    max_steps: int  # T
    row_length: int  # of the packed sources; a multiple of S that divides B * S
    encoder_chunk_size: int  # rows in one encoder call: one, or all
    decoder_chunk_size: int  # C


class SourceBatch(NamedTuple):
    """Sources packed into the first rows. The other fields have an entry for each sentence, and then zeros."""

    tokens: Any  # [rows, row length]
    segments: Any  # [rows, row length]
    offsets: Any  # [B]: indices into the flattened `tokens`
    lengths: Any  # [B]
    max_lengths: Any  # [B], of the translations
    seeds: Any  # [B]
    constraints: ConstraintBatch | None


class SearchRequest(NamedTuple):
    """The settings that all sentences share."""

    params: SearchParams
    sampling: SamplingParams | None = None
    continues_word: Any = None  # [V], with constraints: the tokens that cannot follow a term
    forced_token: int | None = None  # the first token of every translation


def search_batch(
    models: Sequence[Transformer],
    params: Sequence[Params],
    config: SearchConfig,
    shape: SearchShape,
    request: SearchRequest,
    batch: SourceBatch,
) -> FinishedHypotheses:
    node_count = get_max_node_count(shape.batch_size, config.beam_size, shape.max_steps, shape.decoder_chunk_size)
    shapes = [_get_cache_shapes(models, slot_count) for slot_count in (batch.tokens.size, node_count)]
    memories, caches = models[0].ops.allocate(shapes)
    memories = _encode_sources(models, params, shape, batch, memories)
    attention_step = functools.partial(_decode_step, models, params, shape, batch, memories)

    def step(hypotheses: LiveHypotheses, caches: Any) -> tuple[Array, Any]:
        return attention_step(hypotheses, caches, jnp.array(False))[:2]

    search_step: Any = step
    if batch.constraints is not None:
        search_step, caches = constrain_step(
            attention_step, caches, batch.constraints, node_count, batch.max_lengths, request.continues_word, config
        )
    select_tokens: TokenSelector = functools.partial(select_top_k_tokens, models[0].ops)
    if request.sampling:
        select_tokens = functools.partial(sample_tokens, request.sampling, batch.seeds)
    if request.forced_token is not None:
        beam_count = config.beam_size if request.sampling else 1
        select_tokens = force_first_token(select_tokens, jnp.asarray(request.forced_token), beam_count)
    sizes = shape.max_steps, shape.decoder_chunk_size
    return beam_search(search_step, select_tokens, caches, batch.max_lengths, request.params, config, *sizes)[0]


def average_predictions(logits: Sequence[Float[Array, "... V"]]) -> Float[Array, "... V"]:
    """Returns an ensemble's logits: the logarithm of its members' mean probability."""
    if len(logits) == 1:
        return logits[0]
    return jnp.log(sum(jax.nn.softmax(member.astype(jnp.float32)) for member in logits) / len(logits) + 1e-37)


def get_slot_shapes(model: Transformer) -> list[KeyValues]:
    """Returns the shapes of one cache slot's keys and values in each decoder layer."""
    config = model.config
    slot = jax.ShapeDtypeStruct(
        (config.heads, config.head_size or config.width // config.heads), model.ops.activation_dtype
    )
    return [KeyValues(slot, slot)] * config.decoder_layers  # type: ignore[arg-type]


def _get_cache_shapes(models: Sequence[Transformer], slot_count: int) -> EnsembleKeyValues:
    slots = [get_slot_shapes(model) for model in models]
    return jax.tree.map(lambda slot: slot.update(shape=(slot_count, *slot.shape)), slots)


def _bind_model(model: Transformer, params: Params, row_count: Array) -> Transformer:
    return model.clone(ops=model.ops.limit_rows(row_count)).bind({"params": params})


def _encode_sources(
    models: Sequence[Transformer],
    params: Sequence[Params],
    shape: SearchShape,
    batch: SourceBatch,
    memories: EnsembleKeyValues,
) -> EnsembleKeyValues:
    """Writes the cross-attention keys and values of every source position into `memories`, a chunk at a time."""
    chunk_shape = shape.encoder_chunk_size, shape.row_length
    chunk_positions, used_positions = chunk_shape[0] * chunk_shape[1], (batch.offsets + batch.lengths).max()

    def encode_chunk(chunk: Any, memories: EnsembleKeyValues) -> EnsembleKeyValues:
        tokens, segments = (array.reshape(-1, *chunk_shape)[chunk] for array in (batch.tokens, batch.segments))
        first_slot, updated = chunk * chunk_positions, []
        token_count = jnp.where(segments.ravel() > 0, jnp.arange(chunk_positions) + 1, 0).max()  # the rest is padding
        for model, model_params, memory in zip(models, params, memories, strict=True):
            model = _bind_model(model, model_params, token_count)
            layers = zip(memory, model.project_memory(model.encode(tokens, segments)), strict=True)
            updated.append([KVCache(buffers, first_slot).append(new).key_values for buffers, new in layers])
        return updated

    if shape.encoder_chunk_size == len(batch.tokens):
        return encode_chunk(0, memories)
    return jax.lax.fori_loop(0, -(-used_positions // chunk_positions), encode_chunk, memories)


def _decode_step(
    models: Sequence[Transformer],
    params: Sequence[Params],
    shape: SearchShape,
    batch: SourceBatch,
    memories: EnsembleKeyValues,
    hypotheses: LiveHypotheses,
    caches: EnsembleKeyValues,
    is_masked: Bool[Array, "C S"],
) -> tuple[Float[Array, "C V"], EnsembleKeyValues, Float[Array, "C S"]]:
    """Returns the next token's logits, the updated caches and the cross-attention weights."""
    source_positions, sentence = jnp.arange(shape.source_length), hypotheses.sentence[:, None]
    is_visible = (source_positions < batch.lengths[sentence]) & ~is_masked
    masks = (
        CacheIndex(hypotheses.path),
        CacheIndex(jnp.where(is_visible, batch.offsets[sentence] + source_positions, -1)),
    )
    tokens = hypotheses.token[:, None]
    positions = jnp.full_like(tokens, hypotheses.position)
    logits, updated, attention_weights = [], [], []
    for model, model_params, memory, cache in zip(models, params, memories, caches, strict=True):
        model = _bind_model(model, model_params, hypotheses.valid_count)
        output = model.decode(
            tokens, positions, memory, *masks, caches=[KVCache(layer, hypotheses.first_node) for layer in cache]
        )
        logits.append(model.compute_logits(output.states[:, 0]))
        updated.append([layer.key_values for layer in output.caches])
        attention_weights.append(output.cross_attention_weights[:, 0])
    return average_predictions(logits), updated, jnp.stack(attention_weights).mean(0)
