"""The layout of a run directory. No other module spells these file names; docs/formats.md describes their contents."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nmt_jax.storage.config_file import CONFIG_FILE

_CHECKPOINTS_DIRECTORY = "checkpoints"


@dataclass(frozen=True)
class RunDirectory:
    """The paths inside the run at `path`. The tokenizer's files are directly in `path`, as in an export."""

    path: Path

    @classmethod
    def from_checkpoint_path(cls, checkpoint_path: Path) -> Self | None:
        """Returns the run that contains `checkpoint_path`, or None if that is not a checkpoint directory."""
        resolved = checkpoint_path.resolve()
        is_checkpoint = resolved.is_dir() and resolved.parent.name == _CHECKPOINTS_DIRECTORY
        return cls(resolved.parents[1]) if is_checkpoint and resolved.name.isdecimal() else None

    def __str__(self) -> str:
        return str(self.path)

    @property
    def config_file(self) -> Path:
        """Written last during preparation, so it exists only in a fully prepared run."""
        return self.path / CONFIG_FILE

    @property
    def lock_file(self) -> Path:
        return self.path / ".lock"

    @property
    def scratch_directory(self) -> Path:
        """Exists only during preparation, and marks the files beside it as incomplete output of ours."""
        return self.path / ".nmt-jax-preparing"

    @property
    def tokens_directory(self) -> Path:
        return self.path / "tokens"

    @property
    def initial_model_directory(self) -> Path:
        """An export of the `--init` model, which is the run's step 0."""
        return self.path / "start"

    @property
    def stages_directory(self) -> Path:
        """The reverse model and the translations of `--monolingual` and `--teacher`, which only preparation reads."""
        return self.path / "stages"

    @property
    def checkpoints_directory(self) -> Path:
        return self.path / _CHECKPOINTS_DIRECTORY

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def history_file(self) -> Path:
        return self.path / "history.csv"

    @property
    def curves_file(self) -> Path:
        return self.path / "curves.png"

    @property
    def tensorboard_directory(self) -> Path:
        return self.path / "tensorboard"

    def get_checkpoint_path(self, step: int) -> Path:
        return self.checkpoints_directory / str(step)

    def list_checkpoint_steps(self) -> list[int]:
        """Returns the steps of the complete checkpoints, newest first. An incomplete one has a non-numeric name."""
        names = (path.name for path in self.checkpoints_directory.glob("*"))
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)
