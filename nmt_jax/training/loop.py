"""The training loop: step, log, validate and save, until the budget is spent."""

import dataclasses
import logging
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import jax

from nmt_jax.config.schema import Settings
from nmt_jax.data.batches import TrainingBatch
from nmt_jax.evaluation import Evaluation, evaluate
from nmt_jax.inference.translator import Translator
from nmt_jax.model.params import init_params
from nmt_jax.model.transformer import Transformer
from nmt_jax.runtime import allocator, distributed, jax_setup
from nmt_jax.runtime.backend import get_backend_profile
from nmt_jax.runtime.distributed import DistributedConfig
from nmt_jax.runtime.prefetch import prefetch_items
from nmt_jax.storage.model_builder import build_model
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import load_model
from nmt_jax.storage.token_store import read_batches
from nmt_jax.tokenization.tokenizer import split_direction
from nmt_jax.training.checkpointing import restore_state, save_state
from nmt_jax.training.clock import RunClock
from nmt_jax.training.directions import select_direction
from nmt_jax.training.interruption import catch_stop_signals
from nmt_jax.training.memory import compile_train_step
from nmt_jax.training.optimizer import compute_learning_rate, select_trainable_params
from nmt_jax.training.progress import MetricAccumulator, Progress, get_budget
from nmt_jax.training.reporting import Reporter, show_log_messages
from nmt_jax.training.run_setup import Run, open_run
from nmt_jax.training.stages import Stages, check_stage_settings
from nmt_jax.training.step import TrainState, create_train_state
from nmt_jax.training.step_queue import StepQueue
from nmt_jax.training.validation import Validator

log = logging.getLogger(__name__)

_CHECKPOINT_INTERVAL_SECONDS = 100
_PREFETCH_BATCH_COUNT = 16
_SYNCHRONIZATION_INTERVAL_STEPS = 10  # between processes, of the clock and the stop request


@dataclasses.dataclass(frozen=True)
class TrainingResult:
    progress: Progress
    test: Evaluation | None  # of the run's best model, on `data.test`
    initial_test: Evaluation | None = None  # of the `training.init` model
    direction_tests: dict[str, Evaluation] = dataclasses.field(default_factory=dict)  # for `test`, with directions


def train(
    settings: Settings,
    workdir: str | Path,
    *,
    start_time: float | None = None,
    distributed_config: DistributedConfig | None = None,
) -> TrainingResult:
    """Trains a model in `workdir`, or resumes the run that is there.

    Progress goes to stderr, unless the caller has configured the `nmt_jax` logger. SIGINT and SIGTERM save a
    checkpoint and then raise `KeyboardInterrupt`.

    Args:
        settings: Values by dotted name, as `read_config` returns them. The others are derived.
        workdir: The run directory.
        start_time: The `time.monotonic()` from which `training.minutes` counts. The default is now.
        distributed_config: This process's part in a multi-process run.
    """
    start_time = start_time or time.monotonic()
    allocator.retain_freed_memory()
    jax_setup.initialize_jax()
    directory = RunDirectory(Path(workdir))
    with show_log_messages():
        distributed.initialize_distributed(distributed_config)
        check_stage_settings(directory, settings, jax.process_count())
        stages = Stages(directory, start_time, lambda *arguments: train(*arguments, start_time=start_time).progress)
        with open_run(directory.path, settings, stages) as run:
            progress = _train_run(run, stages, start_time)
        tests = _evaluate_test_sets(run, directory.path)
        has_initial_test = progress.get_initial_validation() and "" in tests
        initial_tests = _evaluate_test_sets(run, directory.initial_model_directory) if has_initial_test else {}
    distributed.wait_for_all_processes()
    return TrainingResult(progress, tests.pop("", None), initial_tests.get(""), tests)


def _evaluate_test_sets(run: Run, model_path: Path) -> dict[str, Evaluation]:
    if not run.test_sets:
        return {}
    translator = Translator(load_model(model_path).select_languages(*split_direction(next(iter(run.test_sets)))))
    return {name: evaluate(select_direction(translator, name), pairs) for name, pairs in run.test_sets.items()}


def _train_run(run: Run, stages: Stages, start_time: float) -> Progress:
    config, options = run.config, run.config.training
    model = build_model(config.model, run.tokenizer, options.precision or get_backend_profile().float_precision)
    state, progress = _load_or_create_state(run, model, stages)
    is_budget_spent = progress.step > 0 and not progress.compute_remaining_budget(options)
    if is_budget_spent or progress.finished_budget == get_budget(options):
        log.info(f"{run.directory} has already finished. Give a larger budget to continue training it.")
        return progress
    if progress.finished_budget:  # the budget has changed, so early stopping starts over
        progress.finished_budget, progress.validations_since_best = None, 0

    parameter_count, trained_count = (
        sum(array.size for array in jax.tree.leaves(params))
        for params in (state.params, select_trainable_params(state.params, config.optimizer))
    )
    size = f"{parameter_count:,} parameters" + f" ({trained_count:,} trained)" * (trained_count < parameter_count)
    action = f"Resuming at step {progress.step}" if progress.step else "Starting"
    hardware = f"{model.precision}, {jax.device_count()} x {jax.devices()[0].device_kind}"
    log.info(f"{action} in {run.directory}: {size}, {hardware}.")

    batches = read_batches(run.directory.path, config)
    clock, validator = RunClock(progress, options, start_time), Validator(run, progress)
    if options.init and not progress.step:
        clock.synchronize()
        validator.validate_initial_model()
    allocator.release_freed_memory()
    train_step, state = compile_train_step(model, config, state, batches.slots)
    allocator.release_freed_memory()
    batches = dataclasses.replace(batches, local_rows=train_step.get_local_row_mask())
    with catch_stop_signals() as clock.stop_event:
        clock.synchronize()
        if not clock.compute_remaining_budget():
            log.warning("Start-up has used the whole budget, so the model is untrained. Give more --minutes.")
        with (
            closing(Reporter(run.directory, progress, clock.compute_remaining_budget())) as reporter,
            closing(prefetch_items(batches.iterate_from(progress.iterator_state), _PREFETCH_BATCH_COUNT)) as prefetched,
        ):
            queue = StepQueue(train_step, state, progress, config)
            Trainer(run, progress, queue, validator, clock, reporter).run_until_finished(prefetched)
    return progress


def _load_or_create_state(run: Run, model: Transformer, stages: Stages) -> tuple[TrainState, Progress]:
    options = run.config.training
    if run.directory.list_checkpoint_steps():
        tokens = jax.ShapeDtypeStruct((1, 1), "int32")
        shapes = jax.eval_shape(lambda tokens: model.init(jax.random.key(0), tokens, tokens), tokens)["params"]
        # A LoRA checkpoint has only the adapters, so the template supplies the other parameters.
        params = run.load_initial_params() if run.config.optimizer.lora_rank else shapes
        template = create_train_state(params, run.config.optimizer)
        return restore_state(run.directory, template, options.keep_checkpoints)
    params = run.load_initial_params() if options.init else init_params(model, options.seed)
    return create_train_state(params, run.config.optimizer), stages.create_progress(run.config)


class Trainer:
    """Decides after each step whether to log, validate, save or stop."""

    def __init__(
        self, run: Run, progress: Progress, queue: StepQueue, validator: Validator, clock: RunClock, reporter: Reporter
    ) -> None:
        self.run, self.options, self.progress = run, run.config.training, progress
        self.queue, self.validator, self.clock, self.reporter = queue, validator, clock, reporter
        self.saved_step, self.saved_seconds = progress.step, progress.seconds

    def run_until_finished(self, batches: Iterable[TrainingBatch]) -> None:
        for batch in batches:
            self.run_step(batch)
            if self.progress.finished_budget:
                return
            if self.clock.is_stop_requested:
                self.save_checkpoint()
                log.info(f"Saved at step {self.progress.step}. The same command resumes from there.")
                raise KeyboardInterrupt

    def run_step(self, batch: TrainingBatch) -> None:
        progress, clock = self.progress, self.clock
        remaining_budget = clock.compute_remaining_budget()
        learning_rate = compute_learning_rate(self.run.config.optimizer, progress.step + 1, remaining_budget)
        self.queue.enqueue_step(batch, learning_rate)
        if jax.process_count() == 1 or progress.step % _SYNCHRONIZATION_INTERVAL_STEPS == 0:
            clock.synchronize()
        is_last_step = not clock.compute_remaining_budget()
        if is_last_step or progress.step % self.options.log_every == 0:
            self.queue.flush_pending_steps()
            clock.synchronize()
            self.reporter.report_steps(learning_rate, clock.compute_remaining_budget())
            progress.metrics_since_log = MetricAccumulator()
        if is_last_step or self.is_validation_due():
            self.validate_and_save(is_last_step)
        elif self.is_checkpoint_due():
            self.save_checkpoint()

    def is_validation_due(self) -> bool:
        if self.options.validate_every == "epoch":
            return self.progress.epochs.is_integer()
        return self.progress.step % self.options.validate_every == 0

    def is_checkpoint_due(self) -> bool:
        if self.options.checkpoint_every:
            return self.progress.step % self.options.checkpoint_every == 0
        return self.progress.seconds > self.saved_seconds + _CHECKPOINT_INTERVAL_SECONDS

    def validate_and_save(self, is_last_step: bool) -> None:
        progress, clock = self.progress, self.clock
        self.queue.flush_pending_steps()
        start_seconds = progress.seconds
        allocator.release_freed_memory()
        translations = self.validator.validate_params(self.queue.state.params)
        self.reporter.report_validation(self.validator.sample_pairs, translations)
        allocator.release_freed_memory()
        clock.synchronize()
        if progress.should_stop_early(self.options.patience):
            log.info(f"Stopping early: no improvement in the last {self.options.patience} validations.")
            is_last_step = True
        if is_last_step or not clock.compute_remaining_budget():
            progress.finished_budget = get_budget(self.options)
        self.save_checkpoint()
        clock.synchronize()
        clock.reserved_seconds = 1 + progress.seconds - start_seconds

    def save_checkpoint(self) -> None:
        if self.saved_step != self.progress.step:
            self.queue.flush_pending_steps()
            save_state(self.run.directory, self.queue.state, self.progress, self.options.keep_checkpoints)
            allocator.release_freed_memory()
            self.saved_step, self.saved_seconds = self.progress.step, self.progress.seconds
