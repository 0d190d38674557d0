"""The progress of a run: all that resuming needs besides the arrays. Each checkpoint stores it as JSON."""

from dataclasses import dataclass, field
from typing import Any, Self

from nmt_jax.config.schema import TrainingConfig
from nmt_jax.data.batches import IteratorState

type MetricRow = dict[str, float]
"""A row of `history.csv` or `metrics.jsonl`, by column name."""


@dataclass
class MetricAccumulator:
    """Sums over several steps, so that means are per token and not per batch."""

    loss_sum: float = 0.0
    correct_count: int = 0
    token_count: int = 0

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["loss"], stored["correct"], stored["tokens"])

    def to_json(self) -> dict[str, Any]:
        return {"loss": self.loss_sum, "correct": self.correct_count, "tokens": self.token_count}

    def add_step(self, loss_sum: float, correct_count: int, token_count: int) -> None:
        self.loss_sum += loss_sum
        self.correct_count += correct_count
        self.token_count += token_count

    def compute_means(self) -> MetricRow:
        token_count = max(1, self.token_count)
        return {"loss": self.loss_sum / token_count, "accuracy": self.correct_count / token_count}


@dataclass
class Progress:
    step: int = 0  # with the seed, this determines all random state
    iterator_state: IteratorState = field(default_factory=IteratorState)
    epochs: float = 0.0
    seconds: float = 0.0
    target_tokens: int = 0
    skipped_steps: int = 0
    metrics_since_log: MetricAccumulator = field(default_factory=MetricAccumulator)
    metrics_since_validation: MetricAccumulator = field(default_factory=MetricAccumulator)
    history: list[MetricRow] = field(default_factory=list)  # one row per validation
    best_step: int | None = None
    validations_since_best: int = 0
    finished_budget: list[float | None] | None = None  # `get_budget` at the time when the run finished
    stage_steps: int = 0  # those of `training.steps` that the reverse model took

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            step=stored["step"],
            iterator_state=IteratorState(*stored["position"]),
            epochs=stored["epochs"],
            seconds=stored["seconds"],
            target_tokens=stored["target_tokens"],
            skipped_steps=stored["skipped_steps"],
            metrics_since_log=MetricAccumulator.from_json(stored["since_log"]),
            metrics_since_validation=MetricAccumulator.from_json(stored["since_validation"]),
            history=stored["history"],
            best_step=stored["best_step"],
            validations_since_best=stored["validations_since_best"],
            finished_budget=stored["finished_budget"],
            stage_steps=stored.get("stage_steps", 0),
        )

    def to_json(self) -> dict[str, Any]:
        """The keys are part of the checkpoint format."""
        return {
            "step": self.step,
            "position": list(self.iterator_state),
            "epochs": self.epochs,
            "seconds": self.seconds,
            "target_tokens": self.target_tokens,
            "skipped_steps": self.skipped_steps,
            "since_log": self.metrics_since_log.to_json(),
            "since_validation": self.metrics_since_validation.to_json(),
            "history": self.history,
            "best_step": self.best_step,
            "validations_since_best": self.validations_since_best,
            "finished_budget": self.finished_budget,
        } | ({"stage_steps": self.stage_steps} if self.stage_steps else {})

    def best(self) -> MetricRow | None:
        """Returns the validation of the best checkpoint, or None if the run has no validation set."""
        return next((row for row in self.history if row["step"] == self.best_step), None)

    def get_initial_validation(self) -> MetricRow | None:
        """Returns the validation of the `--init` model, if there was one."""
        return next((row for row in self.history if row["step"] == 0), None)

    def should_stop_early(self, patience: int | None) -> bool:
        """Whether `patience` validations gave neither a new best nor a lower loss, which is the less noisy signal."""
        if not patience or self.validations_since_best < patience:
            return False
        return self.history[-1]["valid_loss"] >= self.history[-max(2, patience)]["valid_loss"]

    def compute_remaining_budget(self, config: TrainingConfig, reserved_seconds: float = 0.0) -> float:
        """Returns the unspent fraction, from 1 down to 0, of the budget that is nearest its end."""
        spent_fractions = [
            self.step / max(1, config.steps - self.stage_steps) if config.steps else 0,
            self.epochs / config.epochs if config.epochs else 0,
            (self.seconds + reserved_seconds) / (60 * config.minutes) if config.minutes else 0,
        ]
        return max(0, 1 - max(spent_fractions))


def get_budget(config: TrainingConfig) -> list[float | None]:
    return [config.steps, config.epochs, config.minutes]
