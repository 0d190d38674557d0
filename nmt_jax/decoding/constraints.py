"""Lexically constrained decoding: each glossary term is generated where the model attends to its source span.

The next token's distribution is a mixture of the model's prediction and the next token of each unmet constraint. A
constraint's mixture weight is the attention on its source span and, once it has begun, the posterior probability that
it was begun as the constraint. EOS is banned until every constraint is met. All this wraps the step function, so the
search is unchanged.

Shapes: a sentence has J constraints of at most M tokens.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from nmt_jax.decoding.interface import LiveHypotheses, SearchConfig, StepFunction

type AttentionStepFunction = Callable[[LiveHypotheses, Any, Array], tuple[Array, Any, Array]]
"""A step function that also takes the source positions to mask and returns its cross-attention, both [C, S]."""

EOS_TRANSFER_FRACTION = 0.03  # of the probability of EOS, which goes to each unmet constraint
_MAX_CONSTRAINT_WEIGHT = 0.98
_FORCED_POSTERIOR = 0.9  # above this, the model did not generate the term by itself


class LexicalConstraint(NamedTuple):
    tokens: list[int]
    span: tuple[int, int]  # the half-open range of source positions that it translates


class ConstraintBatch(NamedTuple):
    tokens: Any  # [B, J, M]
    lengths: Any  # [B, J]; 0 for no constraint
    spans: Any  # [B, J, 2]


class ConstraintState(NamedTuple):
    matched_counts: Int[Array, "nodes J"]  # the constraint's tokens that end the hypothesis; all, once it is met
    posteriors: Float[Array, "nodes J"]  # that those tokens came from the constraint and not from the model


def pad_constraints(sentences: Sequence[Sequence[LexicalConstraint]], size: int) -> ConstraintBatch:
    """Returns arrays with room for `size` constraints of `size` tokens in each sentence."""
    batch = ConstraintBatch(*(np.zeros((len(sentences), size, *shape), np.int32) for shape in ([size], [], [2])))
    for sentence, constraints in enumerate(sentences):
        for index, (tokens, span) in enumerate(constraints):
            batch.tokens[sentence, index, : len(tokens)] = tokens
            batch.lengths[sentence, index], batch.spans[sentence, index] = len(tokens), span
    return batch


def constrain_step(
    model_step: AttentionStepFunction,
    cache: Any,
    constraints: ConstraintBatch,
    max_node_count: int,
    max_lengths: Int[Array, " B"],
    continues_word: Bool[Array, " V"],
    config: SearchConfig,
) -> tuple[StepFunction, Any]:
    """Returns a step function and its initial cache. `continues_word` marks the tokens that cannot follow a term."""
    constraint_count = constraints.tokens.shape[1]
    source_positions = jnp.arange(constraint_count)  # J equals S

    def step(hypotheses: LiveHypotheses, caches: tuple[Any, ConstraintState]) -> tuple[Array, Any]:
        cache, states = caches
        lengths, spans = constraints.lengths[hypotheses.sentence], constraints.spans[hypotheses.sentence]
        span_masks = ((spans[..., :1] <= source_positions) & (source_positions < spans[..., 1:])).astype(jnp.float32)
        state, just_met = _advance_state(states, hypotheses, constraints)
        is_met = state.matched_counts == lengths

        # The model does not recognize a forced term as a translation, and would translate its span again.
        is_forced = is_met & (state.posteriors > _FORCED_POSTERIOR)
        is_masked = jnp.einsum("cj,cjs->cs", is_forced.astype(jnp.float32), span_masks) > 0
        logits, cache, attention_weights = model_step(hypotheses, cache, is_masked)
        model_probs = jax.nn.softmax(logits.astype(jnp.float32))
        span_attention = jnp.einsum("cs,cjs->cj", attention_weights, span_masks)
        remaining_lengths = max_lengths[hypotheses.sentence] - hypotheses.position - 1
        weights = _compute_weights(state, lengths, span_attention, model_probs[:, config.eos_id], remaining_lengths)

        rows, next_tokens = jnp.arange(len(logits))[:, None], _get_next_tokens(constraints, hypotheses, state)
        probs = jnp.where(just_met[:, None] & continues_word, 0, model_probs) * (1 - weights.sum(-1, keepdims=True))
        probs = probs.at[:, config.eos_id].multiply(is_met.all(-1)).at[rows, next_tokens].add(weights)
        # The banned probability goes to BOS, which is never selected, so that the other tokens do not gain by it.
        probs = probs.at[:, config.bos_id].add(jnp.maximum(0, 1 - probs.sum(-1)))
        posteriors = jnp.where(is_met, state.posteriors, weights / (probs[rows, next_tokens] + 1e-30))
        write = functools.partial(jax.lax.dynamic_update_slice, start_indices=[hypotheses.first_node, 0])
        return jnp.log(probs + 1e-30), (cache, jax.tree.map(write, states, state._replace(posteriors=posteriors)))

    shape = max_node_count, constraint_count
    return step, (cache, ConstraintState(jnp.zeros(shape, jnp.int32), jnp.zeros(shape)))


def _get_next_tokens(
    constraints: ConstraintBatch, hypotheses: LiveHypotheses, state: ConstraintState
) -> Int[Array, "C J"]:
    offsets = jnp.minimum(state.matched_counts, constraints.lengths[hypotheses.sentence] - 1)
    return constraints.tokens[hypotheses.sentence[:, None], jnp.arange(offsets.shape[1]), offsets]


def _advance_state(
    states: ConstraintState, hypotheses: LiveHypotheses, constraints: ConstraintBatch
) -> tuple[ConstraintState, Bool[Array, " C"]]:
    """Returns each hypothesis's state, from its parent's and its last token, and whether that token met a term."""
    parents, lengths = hypotheses.path[:, hypotheses.position - 1], constraints.lengths[hypotheses.sentence]
    parent = jax.tree.map(lambda array: jnp.where(hypotheses.position > 0, array[parents], 0), states)
    was_met = parent.matched_counts == lengths
    is_match = hypotheses.token[:, None] == _get_next_tokens(constraints, hypotheses, parent)
    matched_counts = jnp.where(was_met, lengths, jnp.where(is_match, parent.matched_counts + 1, 0))
    # The same tokens meet only one constraint: the one with the highest posterior.
    is_complete = (matched_counts == lengths) & ~was_met
    is_best = jnp.arange(lengths.shape[1]) == jnp.where(is_complete, parent.posteriors, -1).argmax(-1, keepdims=True)
    matched_counts = jnp.where(is_complete & ~is_best, 0, matched_counts)
    return ConstraintState(matched_counts, parent.posteriors), is_complete.any(-1)


def _compute_weights(
    state: ConstraintState,
    lengths: Int[Array, "C J"],
    span_attention: Float[Array, "C J"],
    eos_probs: Float[Array, " C"],
    remaining_lengths: Int[Array, " C"],
) -> Float[Array, "C J"]:
    """Returns the mixture weight of each constraint's next token."""
    is_met, has_begun = state.matched_counts == lengths, state.matched_counts > 0
    # Squared, because a noun already draws some attention while its article is generated.
    start_weights = span_attention**2 + EOS_TRANSFER_FRACTION * eos_probs[:, None]
    # No constraint may interrupt one that has begun.
    start_weights *= 1 - jnp.where(has_begun & ~is_met, state.posteriors, 0).max(-1, keepdims=True)
    weights = jnp.where(is_met, 0, jnp.where(has_begun, state.posteriors, start_weights))
    weights *= _MAX_CONSTRAINT_WEIGHT / jnp.maximum(weights.sum(-1, keepdims=True), _MAX_CONSTRAINT_WEIGHT)
    # A hypothesis near its length limit generates its unmet constraints, one after another.
    is_overdue = ~is_met.all(-1) & (jnp.where(is_met, 0, lengths).sum(-1) >= remaining_lengths)
    most_advanced = jax.nn.one_hot(jnp.where(is_met, -1, state.matched_counts).argmax(-1), lengths.shape[1])
    return jnp.where(is_overdue[:, None], most_advanced, weights)
