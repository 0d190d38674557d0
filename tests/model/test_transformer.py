import dataclasses

import chex
import jax
import numpy as np
import pytest

from nmt_jax.inference.params import prepare_for_inference
from nmt_jax.model.attention import MultiHeadAttention
from nmt_jax.model.kv_cache import KeyValues, KVCache
from nmt_jax.model.params import init_params
from nmt_jax.model.positions import get_positional_encoding
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.attention import CacheIndex
from nmt_jax.ops.cross_entropy import compute_cross_entropy
from tests.toys import ARCHITECTURES, BOS, TOY_CONFIG, TOY_VOCABULARY, VOCAB_SIZE, make_packed_batch, make_toy_model


def compute_logits(model, params, batch, seeds=None):
    return np.asarray(jax.jit(model.apply)({"params": params}, **batch._asdict(), seeds=seeds))


def compute_cached_logits(model, params, batch):
    """Decodes two unpacked pairs a position at a time, with their cache slots interleaved."""
    model = model.bind({"params": params})
    memory = jax.jit(lambda: model.project_memory(model.encode(batch.source, batch.source_segments)))()
    memory = jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), memory)
    cross_index = CacheIndex(np.where(batch.source_segments > 0, np.arange(16).reshape(2, 8), -1))

    @jax.jit
    def step(tokens, positions, self_index, caches):
        output = model.decode(tokens, positions, memory, self_index, cross_index, caches=caches)
        return model.compute_logits(output.states), output.caches

    caches = [KVCache(KeyValues(*np.zeros((2, *memory[0].keys.shape), np.float32)), np.int32(0))] * len(memory)
    tokens, logits = np.full((2, 1), BOS, np.int32), []
    for position in range(batch.target.shape[1]):
        self_index = CacheIndex(np.where(np.arange(8) <= position, np.arange(16).reshape(8, 2).T, -1))
        step_logits, caches = step(tokens, np.full((2, 1), position), self_index, caches)
        tokens = batch.target[:, position, None]
        logits.append(step_logits)
    return np.concatenate(logits, 1)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_packed_logits_equal_unpacked(architecture):
    model, params = make_toy_model(architecture)
    batches = (make_packed_batch([3, 5, 4], [4, 2, 5], rows).pad(3) for rows in ([0, 0, 0], [0, 1, 2]))
    packed, unpacked = (compute_logits(model, params, batch)[batch.target_segments > 0] for batch in batches)
    chex.assert_trees_all_close(packed, unpacked, atol=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_cached_decoding_equals_the_full_forward_pass(architecture):
    model, params = make_toy_model(architecture)
    batch = make_packed_batch([7, 4], [8, 8], [0, 1], (8, 8))
    cached = compute_cached_logits(*prepare_for_inference(model, params), batch)
    chex.assert_trees_all_close(cached, compute_logits(model, params, batch), atol=1e-4)


def test_change_to_split_heads_reaches_both_training_and_cached_decoding(monkeypatch):
    model, params = make_toy_model()
    batch, split_heads = make_packed_batch([7, 4], [8, 8], [0, 1], (8, 8)), MultiHeadAttention.split_heads
    unchanged = compute_logits(model, params, batch)
    monkeypatch.setattr(MultiHeadAttention, "split_heads", lambda self, x: 2 * split_heads(self, x))
    jax.clear_caches()
    changed = compute_logits(model, params, batch)
    assert np.abs(changed - unchanged).max() > 0.1
    chex.assert_trees_all_close(compute_cached_logits(model, params, batch), changed, atol=1e-3)
    jax.clear_caches()


def test_init_gives_parameters_that_all_have_a_gradient():
    model = Transformer(dataclasses.replace(TOY_CONFIG, copying_init=True), **TOY_VOCABULARY)
    batch = make_packed_batch([5], [5], [0], (5, 5))
    variables = jax.jit(model.init)(jax.random.key(3), batch.source, batch.target)
    chex.assert_trees_all_close(variables["params"], init_params(model, 3), atol=1e-6)

    def compute_loss(variables):
        return compute_cross_entropy(model.apply(variables, batch.source, batch.target), batch.target, True).loss.sum()

    assert all(np.any(gradient) for gradient in jax.tree.leaves(jax.jit(jax.grad(compute_loss))(variables)))
    attention = variables["params"]["decoder_0"]["cross_attention"]
    assert np.corrcoef(attention["query"]["kernel"].ravel(), attention["key"]["kernel"].ravel())[0, 1] > 0.7
    chex.assert_trees_all_close(attention["value"]["kernel"], np.eye(16), atol=0.15)


def test_no_gradient_reaches_a_later_position_another_pair_or_padding():
    # Every position has its own token, so the embedding gradients show which positions were attended to.
    model, params = make_toy_model("tutorial")
    tokens = np.arange(10, 22)[None]
    batch = make_packed_batch([4, 5], [3, 6], [0, 0])._replace(source=tokens, target=tokens)
    gradients = jax.jit(jax.grad(lambda params: model.apply({"params": params}, **batch._asdict())[0, 6, 5]))(params)
    assert np.flatnonzero(gradients["source_embedding"].any(1)).tolist() == [14, 15, 16, 17, 18]
    assert np.flatnonzero(gradients["embedding"].any(1)).tolist() == [BOS, 13, 14, 15]


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_lower_precision_logits_are_close_to_float32(precision):
    batch = make_packed_batch([7, 4], [6, 6], [0, 1])
    exact, approximate = (
        compute_logits(*prepare_for_inference(*make_toy_model(precision=name)), batch)
        for name in ("float32", precision)
    )
    assert 0 < np.abs(exact - approximate).mean() < 0.03 * exact.std()


def test_positional_encoding_follows_the_formula_of_the_paper():
    interleaved, halves = (
        get_positional_encoding(9, dataclasses.replace(TOY_CONFIG, positions=layout, position_base=10_000))
        for layout in ("interleaved", "halves")
    )
    angle = 7 / 10_000 ** (4 / 16)
    chex.assert_trees_all_close(interleaved[7, [4, 5]], halves[7, [2, 10]], np.array([np.sin(angle), np.cos(angle)]))


def test_token_dropout_acts_on_both_sides_and_only_in_training():
    (plain, params), (model, _) = (make_toy_model(dropout=0.0, token_dropout=rate) for rate in (0.0, 0.999))
    batch, seeds = make_packed_batch([5], [5], [0]), np.ones(1, np.uint32)
    other = batch._replace(source=(batch.source + 1) % VOCAB_SIZE, target=(batch.target + 1) % VOCAB_SIZE)
    np.testing.assert_array_equal(compute_logits(model, params, batch), compute_logits(plain, params, batch))
    np.testing.assert_array_equal(
        compute_logits(model, params, batch, seeds), compute_logits(model, params, other, seeds)
    )
