"""Token selectors, which pick the tokens that the search tries after a hypothesis: the top k, or random samples."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt32

from nmt_jax.decoding.interface import LiveHypotheses, SearchConfig, TokenSelector
from nmt_jax.ops.dispatch import Ops
from nmt_jax.ops.matmul import pin_row_major

_BISECTION_STEPS = 32  # enough to separate any two float32 logits that matter


class SamplingParams(NamedTuple):
    temperature: float
    top_k: int  # only this many of the most probable tokens can be sampled,
    top_p: float  # and of those only the fewest that hold this fraction of their probability


def select_top_k_tokens(
    ops: Ops, logits: Float[Array, "C V"], hypotheses: LiveHypotheses, config: SearchConfig
) -> tuple[Array, Array]:
    banned_ids = config.get_banned_ids(hypotheses.position)
    return ops.limit_rows(hypotheses.valid_count).select_top_k(logits, config.beam_size, banned_ids)


def sample_tokens(
    params: SamplingParams,
    seeds: UInt32[Array, " B"],
    logits: Float[Array, "C V"],
    hypotheses: LiveHypotheses,
    config: SearchConfig,
) -> tuple[Array, Array]:
    """Samples K tokens after BOS and one after any other token, so that the K beams are independent samples."""
    logits = pin_row_major(logits).astype(jnp.float32)
    is_banned = jnp.isin(jnp.arange(logits.shape[1]), config.get_banned_ids(hypotheses.position))
    scaled = jnp.where(is_banned, -jnp.inf, logits)
    scaled = (scaled - scaled.max(1, keepdims=True)) / params.temperature
    weights = jnp.where(compute_nucleus_mask(scaled, jnp.ones_like(scaled), params.top_k), jnp.exp(scaled), 0)
    weights = jnp.where(compute_nucleus_mask(scaled, weights, params.top_p * weights.sum(1, keepdims=True)), weights, 0)

    def sample_row(seed: Array, beam: Array, weights: Array) -> Array:
        key = jax.random.fold_in(jax.random.key(seed), hypotheses.position * config.beam_size + beam)
        return jax.random.choice(key, len(weights), [config.beam_size], p=weights)

    tokens = jax.vmap(sample_row)(seeds[hypotheses.sentence], hypotheses.beam, weights)
    tokens = jnp.where((hypotheses.position == 0) | (jnp.arange(config.beam_size) == 0), tokens, -1)
    return tokens, jax.nn.logsumexp(logits, 1)


def force_first_token(select_tokens: TokenSelector, forced_token: Array, beam_count: int) -> TokenSelector:
    """Starts `beam_count` beams with `forced_token`, such as NLLB's language code, at a log-probability of 0."""

    def select_forced(logits: Array, hypotheses: LiveHypotheses, config: SearchConfig) -> tuple[Array, Array]:
        forced = jnp.where(jnp.arange(config.beam_size) < beam_count, forced_token, -1), logits[:, forced_token]
        selected = select_tokens(logits, hypotheses, config)
        return jax.tree.map(functools.partial(jnp.where, hypotheses.position == 0), forced, selected)

    return select_forced


def compute_nucleus_mask(
    logits: Float[Array, "C V"], weights: Float[Array, "C V"], min_weight: jax.typing.ArrayLike
) -> Bool[Array, "C V"]:
    """Marks the fewest highest logits whose `weights` sum to `min_weight`. Bisection is faster than sorting."""

    def bisect(step: Array, threshold: Array) -> Array:
        midpoint = threshold + 64 * 0.5**step
        is_enough = jnp.where(logits >= midpoint, weights, 0).sum(1, keepdims=True) >= min_weight
        return jnp.where(is_enough, midpoint, threshold)

    step_count = jnp.where((weights.sum(1, keepdims=True) > min_weight).any(), _BISECTION_STEPS, 0)
    return logits >= jax.lax.fori_loop(0, step_count, bisect, jnp.full((len(logits), 1), -100.0))
