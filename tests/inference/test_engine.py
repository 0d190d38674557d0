import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.decoding.interface import FinishedHypotheses, SearchConfig, SearchParams
from nmt_jax.inference.bucketing import LengthPolicy
from nmt_jax.inference.engine import Engine
from nmt_jax.inference.search_program import SearchRequest
from nmt_jax.ops.cpu.kernel_ops import KernelOps
from nmt_jax.runtime.backend import get_backend_profile
from tests.toys import BOS, EOS, GPU_PROFILE, make_random_sequences, make_toy_model

CONFIG, REQUEST = SearchConfig(3, BOS, EOS, (0, BOS)), SearchRequest(SearchParams(n_best=2))
LENGTH_POLICY = LengthPolicy(longest=24, ratio=1, extra=3)
SOURCES = make_random_sequences(np.random.default_rng(0).integers(2, 25, 70))


def make_engine(architecture="OPUS-MT", precision="float32", profile=None):
    # The cache is so small that the sources need several batches.
    profile = profile or dataclasses.replace(get_backend_profile(), kv_cache_bytes=(200_000, 200_000))
    return Engine([make_toy_model(architecture, precision, profile, decoder_layers=1)], LENGTH_POLICY)


@pytest.fixture(scope="module")
def engine():
    return make_engine()


def assert_scores_equal_forced_scores(engine, sources, results, tolerance=1e-4):
    for hypotheses in zip(*results, strict=True):
        forced = engine.score(sources, TokenSequences.from_lists([hypothesis.tokens for hypothesis in hypotheses]))
        actual = [hypothesis.log_probability for hypothesis in hypotheses]
        np.testing.assert_allclose(actual, forced.log_probability, rtol=tolerance)


def test_search_gives_the_same_tokens_in_a_large_batch_a_small_one_and_alone(engine):
    def search_tokens(indices):
        results = engine.search(SOURCES.take(indices), CONFIG, REQUEST)
        return [[hypothesis.tokens for hypothesis in ranked] for ranked in results]

    expected = search_tokens(slice(None))
    assert search_tokens(slice(9)) == expected[:9]
    assert [search_tokens([index])[0] for index in range(len(SOURCES))] == expected


def test_search_scores_equal_forced_scores(engine):
    results = engine.search(SOURCES, CONFIG, REQUEST)
    assert {len(ranked) for ranked in results} == {2}
    assert_scores_equal_forced_scores(engine, SOURCES, results)


def test_ensemble_averages_the_probabilities_of_its_members(engine):
    other = make_toy_model("T5", decoder_layers=1, width=8)
    ensemble = Engine([make_toy_model("OPUS-MT", decoder_layers=1), other], LENGTH_POLICY)
    sources, targets = SOURCES.take(slice(5)), TokenSequences.from_lists([[EOS]] * 5)
    engines = engine, Engine([other], LENGTH_POLICY), ensemble
    *members, averaged = (np.exp(engine.score(sources, targets).log_probability) for engine in engines)
    np.testing.assert_allclose(averaged, np.mean(members, 0), rtol=1e-4)
    assert_scores_equal_forced_scores(ensemble, sources, ensemble.search(sources, CONFIG, REQUEST))


def test_gpu_profile_gives_the_results_of_the_cpu_profile(engine):
    sources = SOURCES.take(slice(9))
    actual = make_engine(profile=GPU_PROFILE).search(sources, CONFIG, REQUEST)
    for ranked, expected in zip(actual, engine.search(sources, CONFIG, REQUEST), strict=True):
        assert [hypothesis.tokens for hypothesis in ranked] == [hypothesis.tokens for hypothesis in expected]
    results = make_engine(precision="bfloat16", profile=GPU_PROFILE).search(sources, CONFIG, REQUEST)
    assert_scores_equal_forced_scores(engine, sources, results, 0.03)


def test_search_ends_on_nan_parameters():
    model, params = make_toy_model("OPUS-MT", decoder_layers=1)
    engine = Engine([(model, jax.tree.map(lambda array: array * np.nan, params))], LENGTH_POLICY)
    assert engine.search(SOURCES.take(slice(1)), CONFIG, REQUEST) == [[]]


@given(st.lists(st.integers(1, 40), min_size=2, max_size=150), st.integers(1, 5))
@settings(max_examples=40)
def test_batches_hold_each_sentence_once_and_fit_their_shape(engine, lengths, beam_size):
    """XLA would not report an overflow: a write past the end of a cache lands on earlier slots."""
    dispatched_lengths = []

    def start_search(mesh, config, shape, request, batches):
        for batch in batches:
            assert (batch.offsets + batch.lengths).max() <= batch.tokens.size
            assert (batch.offsets % shape.row_length + batch.lengths).max() <= shape.row_length
            assert batch.max_lengths.max() <= shape.max_steps
            dispatched_lengths.extend(batch.lengths[batch.lengths > 0])
        row_count = len(batches) * shape.batch_size
        return FinishedHypotheses(*(np.zeros((row_count, 1, *axes), int) for axes in ([1], [], [])))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "_start_search", start_search)
        engine.search(make_random_sequences(lengths), SearchConfig(beam_size, BOS, EOS), REQUEST)
    assert sorted(dispatched_lengths) == sorted(lengths)


@pytest.mark.parametrize("architecture", ["default", "T5"])
def test_int8_search_gives_the_same_bits_in_any_batch(architecture):
    engine = make_engine(architecture, "int8")
    if not isinstance(engine.models[0].ops, KernelOps):
        pytest.skip("this processor has no kernels")
    alone = [engine.search(SOURCES.take([index]), CONFIG, REQUEST)[0] for index in range(len(SOURCES))]
    assert engine.search(SOURCES, CONFIG, REQUEST) == alone
