import json
import shutil
from pathlib import Path

import chex
import jax
import numpy as np
import optax
import pytest
from flax import traverse_util

from nmt_jax import UserError, train
from nmt_jax.config.schema import OptimizerConfig
from nmt_jax.storage.checkpoints import OPTIMIZER_TREE, PARAMS_TREE, load_arrays, load_checkpoint_params
from nmt_jax.storage.lora import ADAPTERS, attach_adapters, init_adapters, merge_adapters
from nmt_jax.storage.saved_model import load_model
from nmt_jax.training.fine_tuning_defaults import derive_fine_tuning_settings
from nmt_jax.training.optimizer import make_optimizer
from tests.toys import make_packed_batch, make_toy_model

STORED_RUN = Path(__file__).parents[1] / "formats/fixtures/version-1/run"


@pytest.fixture
def lora_settings(tmp_path):
    """The corpus has a character that the initial model lacks."""
    corpus = tmp_path / "pairs.jsonl"
    corpus.write_text(json.dumps({"source": "cat 猫", "target": "猫 cat"}) + "\n")
    settings = {"data.train": [str(corpus)], "training.init": str(STORED_RUN), "optimizer.lora_rank": 2}
    return settings | {"training.steps": 4, "training.checkpoint_every": 2, "optimizer.rate": 0.1}


def test_initial_adapters_leave_the_model_unchanged_and_skip_frozen_stacks():
    _, params = make_toy_model()
    adapters = init_adapters(params, rank=2, frozen_parts=["encoder"], seed=0)
    assert adapters and all(name.startswith("decoder") for name in adapters)
    chex.assert_trees_all_equal(merge_adapters(params | {ADAPTERS: adapters}), params)


def test_merged_adapters_give_the_logits_of_attached_ones():
    model, params = make_toy_model(encoder_layers=1, decoder_layers=1)
    rng, batch = np.random.default_rng(0), make_packed_batch([3, 4], [4, 2], [0, 1])
    adapters = jax.tree.map(lambda array: rng.normal(0, 0.2, array.shape).astype("f4"), init_adapters(params, 2, [], 0))
    compute_logits = jax.jit(lambda params: model.apply({"params": params}, **batch._asdict()))
    attached = compute_logits(attach_adapters(params | {ADAPTERS: adapters}))
    np.testing.assert_allclose(compute_logits(merge_adapters(params | {ADAPTERS: adapters})), attached, atol=1e-4)
    assert abs(attached - compute_logits(params)).max() > 0.01


def test_relative_rate_scales_each_update_by_the_rms_of_its_array():
    params = {"embedding": np.full(3, 20.0), "kernel": np.full(3, 0.05), "bias": np.zeros(3), "up": np.zeros(3)}
    optimizer = make_optimizer(OptimizerConfig(relative_rate=0.01, embedding_boost=1.0), 0.01)
    updates, _ = optimizer.update(optax.tree.ones_like(params), optimizer.init(params), params)
    expected = {"embedding": -0.2, "kernel": -5e-4, "bias": -1e-5, "up": -0.01}
    assert {name: float(update[0]) for name, update in updates.items()} == pytest.approx(expected, rel=1e-3)


def test_lora_checkpoint_holds_only_adapters_and_loads_merged(lora_settings, fake_computation, tmp_path):
    train(lora_settings, tmp_path / "run")
    checkpoint, initial = tmp_path / "run/checkpoints/4", load_model(STORED_RUN).params
    assert load_checkpoint_params(checkpoint).keys() == {ADAPTERS}
    assert all(ADAPTERS in key or key.endswith("count") for key in load_arrays(checkpoint, OPTIMIZER_TREE))

    adapters, merged = load_checkpoint_params(checkpoint)[ADAPTERS], load_model(tmp_path / "run").params
    assert traverse_util.flatten_dict(merged).keys() == traverse_util.flatten_dict(initial).keys()
    np.testing.assert_array_equal(merged["embedding"], np.concatenate([initial["embedding"], adapters["embedding"]]))
    before, adapter, after = (tree["decoder_0"]["feed_forward"]["hidden"] for tree in (initial, adapters, merged))
    np.testing.assert_allclose(after["kernel"], before["kernel"] + adapter["down"] @ adapter["up"], rtol=1e-6)


def test_lora_run_without_its_initial_model_is_refused(lora_settings, fake_computation, tmp_path):
    train(lora_settings, tmp_path / "run")
    shutil.rmtree(tmp_path / "run/start")
    with pytest.raises(UserError, match="only LoRA adapters"):
        load_model(tmp_path / "run")


@pytest.mark.slow
def test_resumed_lora_run_equals_an_uninterrupted_one(lora_settings, tmp_path):
    train(lora_settings, tmp_path / "run")
    expected = load_arrays(tmp_path / "run/checkpoints/4", PARAMS_TREE)
    halfway = load_arrays(tmp_path / "run/checkpoints/2", PARAMS_TREE)
    assert all((halfway[key] != expected[key]).any() for key in expected)
    shutil.rmtree(tmp_path / "run/checkpoints/4")
    train(lora_settings, tmp_path / "run")
    chex.assert_trees_all_equal(load_arrays(tmp_path / "run/checkpoints/4", PARAMS_TREE), expected)


def test_requested_rate_replaces_the_derived_relative_rate():
    requested = {"tokenizer.kind": "t5"}
    assert derive_fine_tuning_settings(requested, 0.003, 100, 8000)["optimizer.relative_rate"] > 0
    requested |= {"optimizer.rate": 1e-5}
    assert "optimizer.relative_rate" not in derive_fine_tuning_settings(requested, 0.003, 100, 8000)
