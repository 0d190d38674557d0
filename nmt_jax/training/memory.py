"""Compiles the train step, with the largest micro-batch that fits in device memory."""

import dataclasses
import logging
from typing import Any

import jax
from jax.sharding import Mesh

from nmt_jax.config.schema import Config
from nmt_jax.errors import UserError
from nmt_jax.model.transformer import Transformer
from nmt_jax.runtime.sharding import make_data_mesh
from nmt_jax.training.step import StepInput, TrainState, TrainStep

log = logging.getLogger(__name__)

_LARGE_MODEL_PARAMETERS = 20_000_000
_USABLE_MEMORY_FRACTION = 0.85  # the rest is for validation and fragmentation


def compile_train_step(
    model: Transformer, config: Config, state: TrainState, lengths: tuple[int, int]
) -> tuple[TrainStep, TrainState]:
    """Returns the compiled step for packed sequences of `lengths`, and the state on its devices.

    Every batch has the same shape, so one trial step on an empty batch shows whether the whole run fits.
    """
    step = make_train_step(model, config, state, lengths[1])
    while True:
        try:
            if (fitting_rows := _count_fitting_rows(step, state, lengths)) >= step.micro_batch_rows:
                if config.optimizer.lora_rank:  # a trial step would run beside the caller's copy of the frozen model
                    step.lower(state, lengths).compile()
                    return step, step.put_on_devices(state)
                empty = StepInput.make_empty(*lengths)
                return step, jax.block_until_ready(step(step.put_on_devices(state), [empty]))[0]
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error) and "out of memory" not in str(error).lower():
                raise
            fitting_rows = step.micro_batch_rows // 2
        if step.micro_batch_rows == 1:
            raise UserError(
                "Not even one row fits in device memory. Set training.rematerialize=true or "
                "training.shard_state=true, or start a run with a smaller model or shorter rows."
            )
        if row_count := config.training.micro_batch_rows:
            raise UserError(f"training.micro_batch_rows={row_count} does not fit in device memory. Lower it.")
        log.info(f"A micro-batch of {step.micro_batch_rows} rows does not fit in device memory; trying {fitting_rows}.")
        step = TrainStep(step.model, step.config, step.mesh, fitting_rows, step.shard_state, step.steps_per_call)


def make_train_step(model: Transformer, config: Config, state: TrainState, target_length: int) -> TrainStep:
    """Returns the step that suits the backend and the model's size, if memory allows it."""
    training, profile = config.training, model.ops.profile
    ops = dataclasses.replace(model.ops, fused_attention=training.fused_attention)
    model = model.clone(rematerialize=training.rematerialize, ops=ops)
    parameter_count = sum(param.size for param in jax.tree.leaves(state.params))
    is_small = parameter_count < _LARGE_MODEL_PARAMETERS
    is_replicated = (
        training.shard_state or parameter_count * jax.local_device_count() < profile.max_replicated_parameters
    )
    steps_per_call = training.steps_a_call or (profile.small_model_steps_per_call if is_small else 1)
    token_count = profile.micro_batch_tokens // (2 if is_small and model.precision == "float32" else 1)
    row_count = training.micro_batch_rows or max(1, round(token_count / target_length))
    return TrainStep(
        model, config.optimizer, _make_mesh(is_replicated), row_count, training.shard_state, steps_per_call
    )


def _count_fitting_rows(step: TrainStep, state: TrainState, lengths: tuple[int, int]) -> int:
    """Estimates the largest micro-batch from the compiled program, whose temporary memory grows with the rows."""
    if (memory_bytes := step.model.ops.profile.memory_bytes) is None:
        return step.micro_batch_rows
    memory: Any = step.lower(state, lengths).compile().memory_analysis()
    free_bytes = _USABLE_MEMORY_FRACTION * memory_bytes - memory.argument_size_in_bytes
    return max(1, int(step.micro_batch_rows * free_bytes / memory.temp_size_in_bytes))


def _make_mesh(use_all_devices: bool) -> Mesh:
    one_per_process = {device.process_index: device for device in jax.devices()}
    return make_data_mesh(jax.devices() if use_all_devices else list(one_per_process.values()))
