import functools

import chex
import jax
import numpy as np
import optax
import pytest

from nmt_jax.config.schema import OptimizerConfig
from nmt_jax.runtime.sharding import make_data_mesh
from nmt_jax.training.optimizer import compute_learning_rate
from nmt_jax.training.step import StepInput, TrainStep, create_train_state
from tests.toys import GPU_PROFILE, make_packed_batch, make_toy_model

# The rows are filled very unequally, so that a mean of means would differ.
BATCH = make_packed_batch([2, 3, 5, 6, 4, 9, 2], [2, 2, 6, 6, 3, 11, 2], [0, 1, 2, 2, 3, 4, 5])


@functools.cache
def run_step(devices=1, micro_batch_rows=6, has_nan=False, shard=False, rematerialize=False, freeze=(), **ops):
    model, params = make_toy_model(**ops, decoder_layers=1, attention_dropout=0.1)
    if has_nan:
        params["embedding"][3] = np.nan
    config = OptimizerConfig(batch_rows=6, clip_norm=0, epsilon=1e-3, freeze=freeze)
    mesh = make_data_mesh(jax.devices("cpu")[:devices])
    step = TrainStep(model.clone(rematerialize=rematerialize), config, mesh, micro_batch_rows, shard)
    before = create_train_state(params, config)
    after, results = step(step.put_on_devices(before), [StepInput(BATCH, np.random.default_rng(0), 0.01)])
    return before, after, *jax.tree.map(np.squeeze, results)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"devices": 2, "micro_batch_rows": 2}, id="accumulation"),
        pytest.param({"devices": 2, "micro_batch_rows": 2, "shard": True}, id="sharded state"),
        pytest.param({"rematerialize": True}, id="rematerialization"),
        pytest.param({"profile": GPU_PROFILE}, id="GPU profile"),
    ],
)
def test_step_with_dropout_gives_the_same_update_however_it_is_divided(options):
    before, expected, expected_metrics, is_applied = jax.device_get(run_step())
    assert is_applied and expected_metrics.tokens == 32
    assert not np.allclose(before.params["embedding"], expected.params["embedding"], atol=1e-3)
    _, actual, metrics, _ = run_step(**options)
    chex.assert_trees_all_close(jax.device_get((actual, metrics)), (expected, expected_metrics), atol=1e-5, rtol=1e-5)
    assert {array.is_fully_replicated for array in jax.tree.leaves(actual) if array.ndim} == {"shard" not in options}


def test_frozen_parameters_stay_and_the_others_get_the_usual_update():
    before, after, _, _ = jax.device_get(run_step(freeze=("embeddings", "encoder")))
    unfrozen = jax.device_get(run_step()[1])
    frozen_names = {name for name in before.params if name.startswith(("embedding", "encoder"))}
    expected = {name: (before if name in frozen_names else unfrozen).params[name] for name in before.params}
    chex.assert_trees_all_close(after.params, expected, atol=1e-6)
    assert optax.tree.get(after.optimizer, "mu").keys() == before.params.keys() - frozen_names


def test_bfloat16_step_of_the_gpu_profile_is_close_to_float32():
    _, _, exact, _ = run_step()
    _, after, approximate, is_applied = run_step(precision="bfloat16", profile=GPU_PROFILE)
    assert is_applied and 0 < abs(approximate.loss - exact.loss) < 0.01 * exact.loss
    chex.assert_type(jax.tree.leaves(after.params), np.float32)


def test_step_that_is_not_finite_changes_nothing():
    before, after, _, is_applied = jax.device_get(run_step(has_nan=True))
    assert not is_applied
    chex.assert_trees_all_equal(before, after)


@pytest.mark.parametrize("step", [1, 100, 4000, 20_000])
def test_learning_rate_follows_equation_3(step):
    config = OptimizerConfig(rate=(128 * 4000) ** -0.5, warmup_steps=4000, cooldown=0)
    assert compute_learning_rate(config, step, 0.1) == pytest.approx(128**-0.5 * min(step**-0.5, step * 4000**-1.5))


def test_learning_rate_cools_down_unless_it_is_constant():
    config = OptimizerConfig(rate=1, warmup_steps=1, cooldown=0.5)
    assert [compute_learning_rate(config, 1, left) for left in (1, 0.5, 0.25, 0)] == [1, 1, 0.5, 0]
    assert compute_learning_rate(OptimizerConfig(rate=1e-5, schedule="constant"), 7, 0.01) == 1e-5
