"""A run's elapsed time, remaining budget and stop request, on which all processes must agree."""

import threading
import time

from nmt_jax.config.schema import TrainingConfig
from nmt_jax.runtime import distributed
from nmt_jax.training.progress import Progress


class RunClock:
    def __init__(self, progress: Progress, config: TrainingConfig, start_time: float) -> None:
        """`start_time` is the `time.monotonic()` at which this process began to spend the budget."""
        self._progress, self._config = progress, config
        self._origin = start_time - progress.seconds
        self.stop_event = threading.Event()  # of this process
        self.is_stop_requested = False  # by any process, as of the last `synchronize`
        # For the final validation and checkpoint: an estimate, until one has been timed.
        self.reserved_seconds = min(8, 6 * config.minutes) if config.minutes else 0.0

    def synchronize(self) -> None:
        """Updates `progress.seconds` and `is_stop_requested`. Every process must call it."""
        local_values = time.monotonic() - self._origin, self.stop_event.is_set()
        self._progress.seconds, is_stop_requested = distributed.all_reduce_max(*local_values)
        self.is_stop_requested = bool(is_stop_requested)

    def compute_remaining_budget(self) -> float:
        return self._progress.compute_remaining_budget(self._config, self.reserved_seconds)
