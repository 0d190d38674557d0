"""Shows a run's progress, and writes `metrics.jsonl` and `history.csv`."""

import contextlib
import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from nmt_jax.data.corpus import Pair
from nmt_jax.file_io.atomic_write import add_path_to_disk_errors, open_atomic_file
from nmt_jax.runtime import distributed
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.training.curves import CurveWriter
from nmt_jax.training.progress import MetricRow, Progress

log = logging.getLogger(__name__)

DIRECTION_BLEU_PREFIX = "valid_bleu_"  # of a column such as valid_bleu_de:en
_LOG_INTERVAL_SECONDS = 10  # between progress lines, when stderr is not a terminal


@contextlib.contextmanager
def show_log_messages() -> Iterator[None]:
    """Sends the package's messages to stderr, which a notebook shows too, unless the caller has configured them."""
    logger = logging.getLogger("nmt_jax")
    if logger.handlers or logger.level or logger.isEnabledFor(logging.INFO):
        yield
        return
    handler, original_propagate = logging.StreamHandler(), logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a handler on the root logger would repeat each message
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = original_propagate


class Reporter:
    """Only the primary process reports: in the others, every method is a no-op."""

    def __init__(self, run: RunDirectory, progress: Progress, remaining_budget: float) -> None:
        self._run, self._progress = run, progress
        self._curves = None
        if distributed.is_primary_process():
            self._curves = CurveWriter(run, progress, self._truncate_metrics())
        is_hidden = not self._curves or not log.isEnabledFor(logging.INFO)
        bar_format = "{percentage:3.0f}%|{bar:12}| {desc}"
        self._bar = tqdm(total=1.0, disable=is_hidden or None, leave=False, bar_format=bar_format)  # None: if no TTY
        self._initial_seconds, self._initial_budget = progress.seconds, remaining_budget
        self._previous_seconds, self._previous_tokens = progress.seconds, progress.target_tokens
        self._next_log_time = time.monotonic()

    def report_steps(self, learning_rate: float, remaining_budget: float) -> None:
        """Reports the steps since the previous call."""
        if not self._curves:
            return
        progress, path = self._progress, self._run.metrics_file
        row = {
            "step": progress.step,
            "epoch": round(progress.epochs, 4),
            **progress.metrics_since_log.compute_means(),
            "rate": learning_rate,
            "target_tokens": progress.target_tokens,
            "skipped_steps": progress.skipped_steps,
            "seconds": round(progress.seconds, 3),
        }
        with add_path_to_disk_errors(path), path.open("a") as file:
            file.write(json.dumps(row) + "\n")
        self._show_status(row["loss"], remaining_budget)
        self._curves.add_training_row(row)
        self._curves.draw_plot_if_due()

    def report_validation(self, sample_pairs: Sequence[Pair], translations: Sequence[str]) -> None:
        """Reports the last row of `progress.history`."""
        if not self._curves:
            return
        import pandas as pd  # slow to import, so not before the first step

        progress, row = self._progress, self._progress.history[-1]
        with open_atomic_file(self._run.history_file) as file:
            pd.DataFrame(progress.history).to_csv(file, index=False)
        self._curves.add_validation_row(row)
        lines = []
        if "valid_loss" in row:
            suffix = " (the best so far)" if progress.best_step == progress.step else ""
            lines.append(f"Validation at step {progress.step}: {format_validation(row)}{suffix}")
        for (source, reference), translation in zip(sample_pairs, translations, strict=True):
            lines += [f"  input:      {source}", f"  reference:  {reference}", f"  prediction: {translation}"]
        if lines:
            with tqdm.external_write_mode(sys.stderr):
                log.info("\n".join(lines))

    def close(self) -> None:
        self._bar.close()
        if self._curves:
            self._curves.close()

    def _show_status(self, loss: float, remaining_budget: float) -> None:
        progress = self._progress
        new_token_count = progress.target_tokens - self._previous_tokens
        tokens_per_second = new_token_count / max(progress.seconds - self._previous_seconds, 1e-9)
        self._previous_seconds, self._previous_tokens = progress.seconds, progress.target_tokens
        spent_budget = max(self._initial_budget - remaining_budget, 1e-9)
        remaining_seconds = (progress.seconds - self._initial_seconds) * remaining_budget / spent_budget
        status = (
            f"step {progress.step}, epoch {progress.epochs:.1f}, loss {loss:.3f}, "
            f"{tokens_per_second:,.0f} tokens/s, {tqdm.format_interval(remaining_seconds)} left"
        )
        if not self._bar.disable:
            self._bar.n = 1 - remaining_budget
            self._bar.set_description_str(status)
        elif time.monotonic() >= self._next_log_time:
            self._next_log_time = time.monotonic() + _LOG_INTERVAL_SECONDS
            log.info(status)

    def _truncate_metrics(self) -> list[MetricRow]:
        """Drops partial rows and those after the checkpoint, whose steps will be repeated. Returns the others."""
        path = self._run.metrics_file
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        lines = [line for line in lines if line.endswith(b"}\n") and json.loads(line)["step"] <= self._progress.step]
        with open_atomic_file(path) as file:
            file.writelines(lines)
        return [json.loads(line) for line in lines]


def format_validation(row: MetricRow) -> str:
    means = f"loss {row['valid_loss']:.3f}, accuracy {row['valid_accuracy']:.4f}, BLEU {row['valid_bleu']:.1f} (greedy)"
    keys = (key for key in row if key.startswith(DIRECTION_BLEU_PREFIX))
    return ", ".join([means, *(f"{key.removeprefix(DIRECTION_BLEU_PREFIX)} {row[key]:.1f}" for key in keys)])
