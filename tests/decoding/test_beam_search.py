"""The search alone, on a toy model whose logits depend on the whole prefix, which it keeps in a cache."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.decoding.beam_search import beam_search, get_max_node_count
from nmt_jax.decoding.interface import SearchConfig, SearchParams
from nmt_jax.decoding.reference import search_reference
from nmt_jax.decoding.sampling import SamplingParams, force_first_token, sample_tokens, select_top_k_tokens
from nmt_jax.ops.dispatch import Ops

BOS, EOS, MAX_STEPS = 0, 1, 10
seeds = st.integers(0, 10_000)


def make_logit_table(seed, vocab_size):
    """Returns logits for each hash of a prefix."""
    return np.random.default_rng(seed).normal(0, 2, (997, vocab_size)).astype(np.float32)


def get_log_probs(table, prefix):
    logits = table[sum(token * 3**position for position, token in enumerate([BOS, *prefix])) % len(table)]
    return logits - np.log(np.exp(logits).sum())


def compute_forced_score(table, tokens):
    return sum(get_log_probs(table, tokens[:position])[token] for position, token in enumerate(tokens))


@functools.partial(jax.jit, static_argnums=(1, 4))
def run_search(table, beam_size, max_lengths, params, chunk_size=3, sampling=None, forced_token=None):
    """Returns the finished hypotheses, and the number of calls of the step function."""

    def step(hypotheses, state):
        cache = jax.lax.dynamic_update_slice(state[0], hypotheses.token, [hypotheses.first_node])
        prefixes = jnp.where(hypotheses.path >= 0, cache[hypotheses.path], 0)
        return table[(prefixes * 3 ** jnp.arange(MAX_STEPS)).sum(-1) % len(table)], (cache, state[1] + 1)

    state = jnp.zeros(get_max_node_count(len(max_lengths), beam_size, MAX_STEPS, chunk_size), jnp.int32), 0
    select_tokens = functools.partial(select_top_k_tokens, Ops())
    if sampling:
        select_tokens = functools.partial(sample_tokens, sampling, jnp.arange(len(max_lengths)))
    if forced_token is not None:
        select_tokens = force_first_token(select_tokens, forced_token, 1)
    config = SearchConfig(beam_size, BOS, EOS, (BOS,), min_length=1 + (forced_token is not None))
    finished, (_, call_count) = beam_search(
        step, select_tokens, state, max_lengths, params, config, MAX_STEPS, chunk_size
    )
    return finished, call_count


def get_tokens(finished, sentence=0, rank=0):
    return np.asarray(finished.tokens)[sentence, rank, : np.asarray(finished.length)[sentence, rank]].tolist()


@pytest.mark.parametrize("pruning_threshold", [0.5, 3.0, np.inf])
def test_beam_search_equals_the_reference_on_every_seed(pruning_threshold):
    for seed in range(400):
        table, max_lengths = make_logit_table(seed, 5), np.array([4, MAX_STEPS])
        params = SearchParams([0.0, 0.6, 1.0][seed % 3], pruning_threshold, n_best=1 + seed % 2)
        finished, _ = run_search(table, 3, max_lengths, params)
        for sentence, max_length in enumerate(max_lengths):
            config = SearchConfig(3, BOS, EOS, (BOS,))
            expected = search_reference(functools.partial(get_log_probs, table), max_length, params, config)
            for rank, (tokens, log_probability) in enumerate(expected):
                assert get_tokens(finished, sentence, rank) == tokens
                assert np.asarray(finished.log_probability)[sentence, rank] == pytest.approx(log_probability, abs=1e-4)


@given(seeds, st.sampled_from([0.0, 0.6, 1.0]))
@settings(max_examples=30)
def test_wide_beam_equals_exhaustive_search(seed, length_penalty):
    table = make_logit_table(seed, 5)
    sequences = [[*words, EOS] for length in range(1, 4) for words in itertools.product([2, 3, 4], repeat=length)]
    expected = sorted(
        sequences, key=lambda tokens: -compute_forced_score(table, tokens) / len(tokens) ** length_penalty
    )
    finished, _ = run_search(table, 40, np.array([4]), SearchParams(length_penalty, n_best=3))
    assert [get_tokens(finished, rank=rank) for rank in range(3)] == expected[:3]


@given(seeds, st.sampled_from([5, 500]))
@settings(max_examples=30)
def test_beam_size_one_equals_greedy_search(seed, vocab_size):
    table, tokens = make_logit_table(seed, vocab_size), []
    while EOS not in tokens:
        first_id = 1 if tokens else 2
        tokens.append(EOS if len(tokens) == 3 else first_id + get_log_probs(table, tokens)[first_id:].argmax())
    assert get_tokens(run_search(table, 1, np.array([4]), SearchParams())[0]) == tokens


@given(seeds)
@settings(max_examples=30)
def test_search_score_equals_forced_score_and_each_sentence_keeps_its_length_limit(seed):
    table, max_lengths = make_logit_table(seed, 200), np.array([4, 2, 0, 3])
    finished, _ = run_search(table, 3, max_lengths, SearchParams())
    for sentence in 0, 1, 3:
        tokens = get_tokens(finished, sentence)
        assert tokens == get_tokens(run_search(table, 3, max_lengths[sentence : sentence + 1], SearchParams())[0])
        assert tokens.index(EOS) + 1 == len(tokens) <= max_lengths[sentence]
        assert finished.log_probability[sentence, 0] == pytest.approx(compute_forced_score(table, tokens), abs=1e-4)


def test_step_function_runs_only_on_live_hypotheses():
    table, max_lengths = make_logit_table(0, 200), np.array([4, 2, 0, 3])
    table[:, EOS] = -50
    assert run_search(table, 3, max_lengths, SearchParams(pruning_threshold=0.0), 1)[1] == max_lengths.sum()
    # Each of the three sentences starts with one hypothesis.
    assert run_search(table, 3, max_lengths, SearchParams(), 1)[1] == 3 * max_lengths.sum() - 2 * 3


def test_forced_token_comes_first_at_no_cost_and_does_not_count_as_text():
    table = make_logit_table(0, 20)
    table[:, EOS] = 20
    finished, _ = run_search(table, 3, np.array([6]), SearchParams(), forced_token=7)
    tokens = get_tokens(finished)
    assert tokens[0] == 7 and len(tokens) == 3
    expected = compute_forced_score(table, tokens) - compute_forced_score(table, [7])
    assert finished.log_probability[0, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("sampling", "weights"),
    [
        (SamplingParams(1.0, 6, 1.0), [8, 4, 2, 1]),
        (SamplingParams(0.5, 6, 1.0), [64, 16, 4, 1]),
        (SamplingParams(1.0, 3, 1.0), [8, 4, 2, 0]),
        (SamplingParams(1.0, 6, 0.7), [8, 4, 0, 0]),
        (SamplingParams(1.0, 2, 0.6), [8, 0, 0, 0]),
    ],
)
def test_samples_follow_the_distribution_and_keep_the_model_score(sampling, weights):
    table = np.tile(np.log([5, 1e-9, 8, 4, 2, 1], dtype=np.float32), (997, 1))
    finished, _ = run_search(table, 4, np.full(1000, 3), SearchParams(n_best=4), 64, sampling)
    first, second = np.asarray(finished.tokens)[:, :4, :2].reshape(-1, 2).T - 2
    frequencies, expected = (
        np.bincount(4 * first + second, minlength=16) / len(first),
        np.outer(weights, weights).ravel(),
    )
    np.testing.assert_allclose(frequencies, expected / expected.sum(), atol=0.025)
    assert not frequencies[expected == 0].any()
    expected_score = compute_forced_score(table, get_tokens(finished, 7, 2))
    assert finished.log_probability[7, 2] == pytest.approx(expected_score, abs=1e-4)
