"""Beam search (6.1) as one compiled loop. `reference.py` is the same algorithm in plain NumPy: read it first.

Each sentence has K beams, but most are empty most of the time: the sentence is finished, or its best hypothesis is
far ahead. So each step compacts the live hypotheses of all sentences, and the model sees only those.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from nmt_jax.decoding.interface import (
    LOOKAHEAD_STEPS,
    FinishedHypotheses,
    LiveHypotheses,
    SearchConfig,
    SearchParams,
    StepFunction,
    TokenSelector,
)


class _Beams(NamedTuple):
    log_probability: Float[Array, "B K"]  # -inf where a beam is empty
    token: Int[Array, "B K"]  # the last one
    parent: Int[Array, "B K"]  # the node of the hypothesis without its last token
    path: Int[Array, "B K T"]  # the nodes of its proper prefixes; then -1


class _Finished(NamedTuple):
    score: Float[Array, "B N"]
    log_probability: Float[Array, "B N"]
    length: Int[Array, "B N"]
    parent: Int[Array, "B N"]  # the node of the hypothesis without its EOS


class _SearchState(NamedTuple):
    position: Int[Array, ""]
    live_count: Int[Array, ""]
    beams: _Beams
    finished: _Finished
    node_count: Int[Array, ""]
    tree: Int[Array, "nodes 2"]  # each node's last token and parent
    cache: Any


def get_max_node_count(sentence_count: int, beam_size: int, max_steps: int, chunk_size: int) -> int:
    """Returns the number of cache slots that a step function needs. The last chunk writes past the last node."""
    return sentence_count * beam_size * max_steps + chunk_size


def beam_search(
    step: StepFunction,
    select_tokens: TokenSelector,
    cache: Any,
    max_lengths: Int[Array, " B"],
    params: SearchParams,
    config: SearchConfig,
    max_steps: int,
    chunk_size: int,
) -> tuple[FinishedHypotheses, Any]:
    """Finds the translations of B sentences that maximize log_probability / length ** length_penalty.

    With a beam size of 1 this is greedy search, and with a random `select_tokens` it is sampling.

    Args:
        step: Returns the logits of the next token for a chunk of hypotheses.
        select_tokens: Picks the K tokens to try after each hypothesis.
        cache: The initial state of `step`.
        max_lengths: Each sentence's limit in tokens, EOS included, up to `max_steps`. 0 marks padding.
        params: The length penalty, the pruning threshold and the number of translations.
        config: The beam size and the special tokens.
        max_steps: T.
        chunk_size: C, the hypotheses in one call of `step`.

    Returns:
        The finished hypotheses, and the final cache.
    """

    def advance(state: _SearchState) -> _SearchState:
        state, nodes, tokens, log_probs = _expand_beams(state, step, select_tokens, max_lengths, config, chunk_size)
        length = state.position + 1
        beams = _select_beams(state.beams, state.position, nodes, tokens, log_probs, params.pruning_threshold)
        finished = _update_finished(state.finished, beams, length, params, config.eos_id)
        beams = _drop_beams(beams, finished, length, max_lengths, params, config.eos_id)
        live_count = (beams.log_probability > -jnp.inf).sum()
        return state._replace(position=length, live_count=live_count, beams=beams, finished=finished)

    state = _init_state(cache, max_lengths, config, max_steps, chunk_size)
    state = jax.lax.while_loop(lambda state: state.live_count > 0, advance, state)
    tokens = _backtrack_tokens(state.finished, state.tree, max_steps, config.eos_id)
    return FinishedHypotheses(tokens, state.finished.length, state.finished.log_probability), state.cache


def apply_length_penalty(log_probability: Array, length: Array, length_penalty: float) -> Array:
    return log_probability / jnp.maximum(length, 1) ** length_penalty


def _init_state(cache: Any, max_lengths: Array, config: SearchConfig, max_steps: int, chunk_size: int) -> _SearchState:
    """Each sentence starts with one hypothesis, which holds only BOS."""
    shape, finished_shape = (len(max_lengths), config.beam_size), (len(max_lengths), config.max_n_best)
    is_live = (max_lengths[:, None] > 0) & (jnp.arange(config.beam_size) == 0)
    log_probability = jnp.where(is_live, jnp.float32(0), -jnp.inf)
    tokens, paths = jnp.full(shape, config.bos_id, int), jnp.full((*shape, max_steps), -1, int)
    beams = _Beams(log_probability, tokens, jnp.zeros(shape, int), paths)
    no_scores, zeros = jnp.full(finished_shape, -jnp.inf, jnp.float32), jnp.zeros(finished_shape, int)
    tree = jnp.zeros((get_max_node_count(*shape, max_steps, chunk_size), 2), int)
    zero = jnp.zeros((), int)
    return _SearchState(zero, is_live.sum(), beams, _Finished(no_scores, no_scores, zeros, zeros), zero, tree, cache)


def _expand_beams(
    state: _SearchState,
    step: StepFunction,
    select_tokens: TokenSelector,
    max_lengths: Array,
    config: SearchConfig,
    chunk_size: int,
) -> tuple[_SearchState, Int[Array, "B K"], Int[Array, "B K K"], Float[Array, "B K K"]]:
    """Runs the model on the live beams. Returns each beam's node, K next tokens and their log-probabilities."""
    beams, beam_size = state.beams, config.beam_size
    chunk_count = -(-beams.token.size // chunk_size)
    compacted_indices, compacted_positions = _compact_beams(beams.log_probability > -jnp.inf, chunk_count * chunk_size)

    def expand_chunk(chunk: Any, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        cache, tree, tokens, token_log_probs = carry
        sentence, beam = jnp.divmod(compacted_indices.reshape(-1, chunk_size)[chunk], beam_size)
        first_node, token = state.node_count + chunk * chunk_size, beams.token[sentence, beam]
        path = _extend_path(beams.path[sentence, beam], state.position, first_node + jnp.arange(chunk_size))
        count = jnp.minimum(state.live_count - chunk * chunk_size, chunk_size)
        hypotheses = LiveHypotheses(first_node, count, state.position, sentence, beam, token, path)
        logits, cache = step(hypotheses, cache)
        next_tokens, log_probs = _score_next_tokens(logits, hypotheses, select_tokens, max_lengths, config)
        tree = jax.lax.dynamic_update_slice(tree, jnp.stack([token, beams.parent[sentence, beam]], 1), [first_node, 0])
        return cache, tree, tokens.at[chunk].set(next_tokens), token_log_probs.at[chunk].set(log_probs)

    shape = chunk_count, chunk_size, beam_size
    carry = state.cache, state.tree, jnp.zeros(shape, int), jnp.zeros(shape)
    if chunk_count == 1:  # a GPU waits for the host at every iteration of a data-dependent loop
        carry = expand_chunk(0, carry)
    else:
        carry = jax.lax.fori_loop(0, -(-state.live_count // chunk_size), expand_chunk, carry)
    cache, tree, *candidates = carry
    tokens, token_log_probs = (array.reshape(-1, beam_size)[compacted_positions] for array in candidates)
    nodes = state.node_count + compacted_positions
    state = state._replace(node_count=state.node_count + state.live_count, tree=tree, cache=cache)
    return state, nodes, tokens, token_log_probs


def _compact_beams(is_live: Array, size: int) -> tuple[Int[Array, " size"], Int[Array, "B K"]]:
    """Returns the flat indices of the live beams, padded to `size`, and each live beam's position among them."""
    positions = jnp.maximum(jnp.cumsum(is_live).reshape(is_live.shape) - 1, 0)
    indices = jnp.zeros(size, int).at[jnp.where(is_live, positions, size).ravel()].set(jnp.arange(is_live.size))
    return indices, positions


def _extend_path(path: Int[Array, "... T"], position: Array, node: Int[Array, "..."]) -> Int[Array, "... T"]:
    return jnp.where(jnp.arange(path.shape[-1]) == position, node[..., None], path)


def _score_next_tokens(
    logits: Array, hypotheses: LiveHypotheses, select_tokens: TokenSelector, max_lengths: Array, config: SearchConfig
) -> tuple[Int[Array, "C K"], Float[Array, "C K"]]:
    """Returns the tokens to try and their log-probabilities. At its length limit, a hypothesis can only end."""
    tokens, log_normalizer = select_tokens(logits, hypotheses, config)
    is_at_limit = hypotheses.position + 1 >= max_lengths[hypotheses.sentence, None]
    tokens = jnp.where(is_at_limit, jnp.where(jnp.arange(config.beam_size) == 0, config.eos_id, -1), tokens)
    log_probs = jnp.take_along_axis(logits, tokens, 1, mode="clip") - log_normalizer[:, None]
    return tokens, jnp.where((tokens >= 0) & ~jnp.isnan(log_probs), log_probs, -jnp.inf)


def _select_beams(
    beams: _Beams, position: Array, nodes: Array, tokens: Array, token_log_probs: Array, pruning_threshold: float
) -> _Beams:
    """Keeps the K most probable of each sentence's K × K continuations, less those that are far behind the best."""
    sentence_count, beam_size = nodes.shape
    candidates = (beams.log_probability[..., None] + token_log_probs).reshape(sentence_count, -1)
    sequence_log_probs, indices = jax.lax.top_k(candidates, beam_size)
    sentence, beam = jnp.arange(sentence_count)[:, None], indices // beam_size
    is_pruned = sequence_log_probs < sequence_log_probs[:, :1] - pruning_threshold
    return _Beams(
        log_probability=jnp.where(is_pruned, -jnp.inf, sequence_log_probs),
        token=tokens.reshape(sentence_count, -1)[sentence, indices],
        parent=nodes[sentence, beam],
        path=_extend_path(beams.path[sentence, beam], position, nodes[sentence, beam]),
    )


def _update_finished(finished: _Finished, beams: _Beams, length: Array, params: SearchParams, eos_id: int) -> _Finished:
    """Merges the beams that end in EOS into the N best finished hypotheses."""
    log_probability = jnp.where(beams.token == eos_id, beams.log_probability, -jnp.inf)
    score = apply_length_penalty(log_probability, length, params.length_penalty)
    ended = _Finished(score, log_probability, jnp.full_like(beams.token, length), beams.parent)
    merged = jax.tree.map(lambda *arrays: jnp.concatenate(arrays, 1), finished, ended)
    _, indices = jax.lax.top_k(merged.score, finished.score.shape[1])
    return jax.tree.map(lambda array: jnp.take_along_axis(array, indices, 1, mode="promise_in_bounds"), merged)


def _drop_beams(
    beams: _Beams, finished: _Finished, length: Array, max_lengths: Array, params: SearchParams, eos_id: int
) -> _Beams:
    """Empties the beams that have ended, and those that cannot reach the n-best list within the look-ahead."""
    lookahead_lengths = jnp.minimum(length + LOOKAHEAD_STEPS, max_lengths[:, None])
    score_upper_bounds = apply_length_penalty(beams.log_probability, lookahead_lengths, params.length_penalty)
    is_live = (beams.token != eos_id) & (score_upper_bounds > finished.score[:, params.n_best - 1, None])
    return beams._replace(log_probability=jnp.where(is_live, beams.log_probability, -jnp.inf))


def _backtrack_tokens(finished: _Finished, tree: Array, max_steps: int, eos_id: int) -> Int[Array, "B N T"]:
    """Follows each finished hypothesis's parents to the root. Positions from its last one on hold EOS."""

    def read_position(node: Array, position: Array) -> tuple[Array, Array]:
        is_inside, entry = position < finished.length - 1, tree[node]
        return jnp.where(is_inside, entry[..., 1], node), jnp.where(is_inside, entry[..., 0], eos_id)

    _, tokens = jax.lax.scan(read_position, finished.parent, jnp.arange(max_steps), reverse=True)
    return jnp.moveaxis(tokens, 0, -1)
