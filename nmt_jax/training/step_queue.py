"""Dispatches training steps to the devices asynchronously, and accumulates their metrics."""

import collections
from typing import Any

import jax
import numpy as np

from nmt_jax.config.schema import Config
from nmt_jax.data.batches import TrainingBatch
from nmt_jax.errors import UserError
from nmt_jax.training.optimizer import get_rate_setting
from nmt_jax.training.progress import Progress
from nmt_jax.training.step import StepInput, TrainState, TrainStep

MAX_CONSECUTIVE_SKIPPED_STEPS = 20


class StepQueue:
    """Owns the training state. `state` and the metrics in `progress` are current only after `flush_pending_steps`."""

    def __init__(self, train_step: TrainStep, state: TrainState, progress: Progress, config: Config) -> None:
        self.state = state
        self._train_step, self._progress, self._config = train_step, progress, config
        self._pending_inputs: list[StepInput] = []
        self._pending_results: collections.deque[tuple[int, Any]] = collections.deque()  # per call: steps and results
        self._consecutive_skip_count = 0

    def enqueue_step(self, batch: TrainingBatch, learning_rate: float) -> None:
        progress = self._progress
        dropout_rng = np.random.default_rng([progress.step, self._config.training.seed])
        self._pending_inputs.append(StepInput(batch.rows, dropout_rng, learning_rate))
        progress.step += 1
        progress.iterator_state, progress.epochs = batch.next_state, batch.epochs_done
        if len(self._pending_inputs) == self._train_step.steps_per_call:
            self.flush_pending_steps(in_flight_count=1)  # so that the devices never wait for the host

    def flush_pending_steps(self, in_flight_count: int = 0) -> None:
        """Dispatches the queued steps, and records the results of all but the last `in_flight_count` calls."""
        if self._pending_inputs:
            self.state, results = self._train_step(self.state, self._pending_inputs)
            self._pending_results.append((len(self._pending_inputs), results))
            self._pending_inputs = []
        while len(self._pending_results) > in_flight_count:
            step_count, (metrics, is_applied) = jax.device_get(self._pending_results.popleft())
            for index in range(step_count):
                loss_sum, correct_count, token_count = (values[index].item() for values in metrics)
                self._record_step(loss_sum, correct_count, token_count, is_applied[index])

    def _record_step(self, loss_sum: float, correct_count: int, token_count: int, is_applied: bool) -> None:
        progress = self._progress
        progress.target_tokens += token_count
        if is_applied:
            self._consecutive_skip_count = 0
            progress.metrics_since_log.add_step(loss_sum, correct_count, token_count)
            progress.metrics_since_validation.add_step(loss_sum, correct_count, token_count)
            return
        progress.skipped_steps += 1
        self._consecutive_skip_count += 1
        if self._consecutive_skip_count >= MAX_CONSECUTIVE_SKIPPED_STEPS:
            name, rate = get_rate_setting(self._config.optimizer)
            raise UserError(
                f"The loss or gradient has not been finite for {self._consecutive_skip_count} steps. Saved checkpoints "
                f"are intact.\nStart a new run with an {name} below {rate}."
            )
