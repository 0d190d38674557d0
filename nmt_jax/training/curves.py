"""A run's learning curves, as a plot and as TensorBoard events. Both are derived from its metric rows."""

import functools
import logging
import time
from collections import defaultdict

from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.training.event_files import EventWriter
from nmt_jax.training.progress import MetricRow, Progress

log = logging.getLogger(__name__)

PLOT_INTERVAL_SECONDS = 60


class CurveWriter:
    def __init__(self, run: RunDirectory, progress: Progress, training_rows: list[MetricRow]) -> None:
        """Starts from `training_rows` and `progress.history`, so that a step repeated on resuming appears once."""
        self._run, self._progress = run, progress
        self._values: defaultdict[str, dict[int, float]] = defaultdict(dict)  # by tag and step
        self._time_origin = time.time() - progress.seconds  # excludes the time for which the run was stopped
        self._previous_row: MetricRow = {"seconds": 0.0, "target_tokens": 0.0}
        self._plot_time = time.monotonic()
        for row in training_rows:
            self.add_training_row(row)
        for row in progress.history:
            self.add_validation_row(row)

    def add_training_row(self, row: MetricRow) -> None:
        seconds, token_count = (row[name] - self._previous_row[name] for name in ("seconds", "target_tokens"))
        self._previous_row = row
        scalars = {"loss/train": row["loss"], "accuracy/train": row["accuracy"], "rate": row["rate"]}
        self._add_scalars(row, scalars | {"tokens_per_second": token_count / max(seconds, 0.001)})

    def add_validation_row(self, row: MetricRow) -> None:
        if "valid_loss" in row:
            self._add_scalars(row, {f"{name}/valid": row[f"valid_{name}"] for name in ("loss", "accuracy", "bleu")})

    def draw_plot_if_due(self) -> None:
        if time.monotonic() > self._plot_time + PLOT_INTERVAL_SECONDS:
            self._draw_plot()

    def close(self) -> None:
        if self._values:
            self._draw_plot()
            self._events.close()

    @functools.cached_property
    def _events(self) -> EventWriter:
        """Created on first use, so that a new run does not import tensorboardX before its first step."""
        return EventWriter(self._run.tensorboard_directory)

    def _draw_plot(self) -> None:
        try:
            from nmt_jax.evaluation.plots import draw_curves  # slow to import, so not before the first step

            draw_curves(self._values, self._progress.best_step, self._run.curves_file)
        except Exception as error:  # a failed plot must not end the run
            log.warning(f"Could not draw {self._run.curves_file}: {error}")
        self._plot_time = time.monotonic()

    def _add_scalars(self, row: MetricRow, scalars: dict[str, float]) -> None:
        self._events.write_scalars(int(row["step"]), self._time_origin + row["seconds"], scalars)
        for tag, value in scalars.items():
            self._values[tag][int(row["step"])] = value
