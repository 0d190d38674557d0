"""The compiled train step: data-parallel over every device, with gradient accumulation."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from nmt_jax.config.schema import OptimizerConfig
from nmt_jax.data.packing import PackedBatch
from nmt_jax.model.params import Params
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.cross_entropy import compute_cross_entropy
from nmt_jax.runtime.sharding import DATA_AXIS, REPLICATED
from nmt_jax.storage.lora import attach_adapters
from nmt_jax.training.optimizer import make_optimizer, select_trainable_params
from nmt_jax.training.shortlist import compute_shortlist_loss

_STEP_SHARDING = PartitionSpec(None, DATA_AXIS)  # [micro-batches, rows, ...]
_CALL_SHARDING = PartitionSpec(None, *_STEP_SHARDING)  # [steps, micro-batches, rows, ...]


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState


class StepInput(NamedTuple):
    batch: PackedBatch
    rng: np.random.Generator  # for the dropout seeds
    learning_rate: float

    @classmethod
    def make_empty(cls, source_length: int, target_length: int) -> "StepInput":
        """Returns an input without tokens, whose step changes nothing."""
        source, target = np.zeros((0, source_length), np.int32), np.zeros((0, target_length), np.int32)
        return cls(PackedBatch(source, source, target, target), np.random.default_rng(0), 0.0)


class StepMetrics(NamedTuple):
    """Sums over the target tokens of a batch, without padding."""

    loss: Array
    correct: Array
    tokens: Array


type StepResults = tuple[StepMetrics, Array]
"""A step's metrics, and whether its update was applied."""


def create_train_state(params: Params, config: OptimizerConfig) -> TrainState:
    """Returns a state on the host. Adam starts from broadcast zeros, which need no compilation and no memory."""
    shapes = jax.eval_shape(make_optimizer(config, 0.0).init, select_trainable_params(params, config))
    return TrainState(params, jax.tree.map(lambda leaf: np.broadcast_to(np.zeros((), leaf.dtype), leaf.shape), shapes))


class TrainStep:
    """Each device accumulates gradients over its micro-batches; then all devices sum them and apply the same update.

    With `shard_state`, each device holds only its shard of the parameters, the gradients and the optimizer state.
    One call makes up to `steps_per_call` updates, so that a fast device does not outrun the host.
    """

    def __init__(
        self,
        model: Transformer,
        config: OptimizerConfig,
        mesh: Mesh,
        max_micro_batch_rows: int,
        shard_state: bool = False,
        steps_per_call: int = 1,
    ) -> None:
        self.model, self.config, self.mesh = model, config, mesh
        self.shard_state, self.steps_per_call = shard_state, steps_per_call
        rows_per_device = math.ceil(config.batch_rows / mesh.size)
        micro_batch_count = math.ceil(rows_per_device / max_micro_batch_rows)
        self.micro_batch_rows = math.ceil(rows_per_device / micro_batch_count)
        self.batch_shape = (micro_batch_count, mesh.size * self.micro_batch_rows)
        self.compiled = jax.jit(self.apply_updates, donate_argnums=0)

    def get_local_row_mask(self) -> np.ndarray:
        """Returns whether each row of a batch goes to one of this process's devices."""
        is_local = [device.process_index == jax.process_index() for device in self.mesh.devices]
        return np.resize(np.repeat(is_local, self.micro_batch_rows), self.config.batch_rows)

    def put_on_devices(self, state: TrainState) -> TrainState:
        return jax.device_put(state, jax.tree.map(self.get_sharding, state), may_alias=False)

    def get_sharding(self, array: Array) -> NamedSharding:
        axes = [axis for axis, size in enumerate(array.shape) if self.shard_state and size % self.mesh.size == 0]
        return NamedSharding(self.mesh, PartitionSpec(*[None] * axes[0], DATA_AXIS) if axes else REPLICATED)

    def __call__(self, state: TrainState, inputs: Sequence[StepInput]) -> tuple[TrainState, StepResults]:
        """Returns the next state, and each step's results. The buffers of `state` are donated."""

        def shard_array(array: np.ndarray) -> Array:
            return jax.make_array_from_callback(
                array.shape, NamedSharding(self.mesh, _CALL_SHARDING), array.__getitem__
            )

        batches, seeds, learning_rates = self.stack_inputs(inputs)
        return self.compiled(state, *jax.tree.map(shard_array, (batches, seeds)), learning_rates)

    def lower(self, state: TrainState, lengths: tuple[int, int]) -> jax.stages.Lowered:
        """Traces a call on sequences of `lengths`, without allocating device memory."""

        def describe_array(array: Any, sharding: NamedSharding | None) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)

        *inputs, learning_rates = self.stack_inputs([StepInput.make_empty(*lengths)])
        state = jax.tree.map(lambda array: describe_array(array, self.get_sharding(array)), state)
        inputs = jax.tree.map(lambda array: describe_array(array, NamedSharding(self.mesh, _CALL_SHARDING)), inputs)
        return self.compiled.lower(state, *inputs, describe_array(learning_rates, None))

    def stack_inputs(self, inputs: Sequence[StepInput]) -> tuple[PackedBatch, np.ndarray, np.ndarray]:
        """Returns the batches, dropout seeds and learning rates of one call, filled up with empty steps."""

        def stack_steps(*arrays: np.ndarray) -> np.ndarray:
            return np.stack(arrays).reshape(len(arrays), *self.batch_shape, *arrays[0].shape[1:])

        empty = StepInput.make_empty(inputs[0].batch.source.shape[1], inputs[0].batch.target.shape[1])
        inputs, row_count = [*inputs, *[empty] * (self.steps_per_call - len(inputs))], math.prod(self.batch_shape)
        batches = jax.tree.map(stack_steps, *(step.batch.pad(row_count) for step in inputs))
        seeds = stack_steps(*(step.rng.integers(2**32, size=row_count, dtype="uint32") for step in inputs))
        return batches, seeds, np.array([step.learning_rate for step in inputs], np.float32)

    def apply_updates(self, state: TrainState, *inputs: Any) -> tuple[TrainState, StepResults]:
        return jax.lax.scan(lambda state, step: self.apply_update(state, *step), state, inputs)

    def apply_update(
        self, state: TrainState, batch: PackedBatch, seeds: Array, learning_rate: Array
    ) -> tuple[TrainState, StepResults]:
        """One step. It is skipped if its loss or gradient is not finite, as with an empty batch."""
        if self.shard_state:  # XLA gathers each matrix where it is used
            gradients, metrics = self.accumulate_gradients(state.params, batch, seeds)
        else:  # one all-reduce, after the last micro-batch
            gradients, metrics = jax.shard_map(
                lambda *inputs: jax.lax.psum(self.accumulate_gradients(*inputs), DATA_AXIS),
                mesh=self.mesh,
                in_specs=(REPLICATED, _STEP_SHARDING, _STEP_SHARDING),
                out_specs=REPLICATED,
                check_vma=False,
            )(state.params, batch, seeds)
        gradients = jax.tree.map(lambda gradient: gradient / metrics.tokens, gradients)
        is_finite = jnp.isfinite(metrics.loss + optax.tree.norm(gradients))

        def update_state() -> TrainState:
            trainable = select_trainable_params(state.params, self.config)
            updates, optimizer = make_optimizer(self.config, learning_rate).update(
                gradients, state.optimizer, trainable
            )
            return TrainState(state.params | optax.apply_updates(trainable, updates), optimizer)

        if self.model.ops.profile.skip_update_by_branch:
            updated = jax.lax.cond(is_finite, update_state, lambda: state)
        else:
            updated = optax.tree.where(is_finite, update_state(), state)
        return jax.lax.with_sharding_constraint(updated, jax.tree.map(self.get_sharding, state)), (metrics, is_finite)

    def accumulate_gradients(self, params: Params, batch: PackedBatch, seeds: Array) -> tuple[Params, StepMetrics]:
        trainable = select_trainable_params(params, self.config)
        compute_gradients = jax.grad(lambda part, *inputs: self.compute_loss(params | part, *inputs), has_aux=True)

        def add_micro_batch(sums: Any, micro_batch: tuple[PackedBatch, Array]) -> tuple[Any, None]:
            return optax.tree.add(sums, compute_gradients(trainable, *micro_batch)), None

        zeros = optax.tree.zeros_like(trainable), StepMetrics(jnp.zeros(()), jnp.zeros((), int), jnp.zeros((), int))
        return jax.lax.scan(add_micro_batch, zeros, (batch, seeds))[0]

    def compute_loss(self, params: Params, batch: PackedBatch, seeds: Array) -> tuple[Array, StepMetrics]:
        """Returns the loss summed over target tokens. The caller divides by the tokens of the whole batch."""
        label_smoothing, shortlist_size = self.config.label_smoothing, self.config.shortlist
        params, mask = attach_adapters(params), batch.target_segments > 0
        if shortlist_size and batch.target.size < shortlist_size < self.model.target_vocab_size:  # it holds all targets
            loss, scores = compute_shortlist_loss(self.model, params, batch, seeds, label_smoothing, shortlist_size)
        else:
            logits: Any = self.model.apply({"params": params}, **batch._asdict(), seeds=seeds)
            scores = compute_cross_entropy(logits, batch.target, mask, label_smoothing)
            loss = scores.loss.sum()
        return loss, StepMetrics(scores.loss.sum(), scores.correct.sum(), mask.sum())
