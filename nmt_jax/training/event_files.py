"""Writes scalars for TensorBoard, through tensorboardX."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from nmt_jax.file_io.atomic_write import add_path_to_disk_errors

_FILE_SUFFIX = ".nmt-jax"
_FLUSH_INTERVAL_SECONDS = 5  # each flush calls fsync


class EventWriter:
    """Replaces the event files that earlier processes of the run left in `directory`.

    The new file has a new name, so that a running TensorBoard reads it and discards the steps that are repeated.
    """

    def __init__(self, directory: Path) -> None:
        with _hide_torch():
            # Synchronous, unlike `SummaryWriter`, whose queue blocks forever once a write has failed.
            from tensorboardX.event_file_writer import EventsWriter

        directory.mkdir(exist_ok=True)
        for path in directory.glob(f"events.out.tfevents.*{_FILE_SUFFIX}"):
            path.unlink()
        self._directory, self._writer = directory, EventsWriter(str(directory.absolute() / "events"), _FILE_SUFFIX)
        self._next_flush_time = time.monotonic()

    def write_scalars(self, step: int, wall_time: float, scalars: Mapping[str, float]) -> None:
        from tensorboardX.proto.event_pb2 import Event

        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        with add_path_to_disk_errors(self._directory):
            self._writer.write_event(Event(wall_time=wall_time, step=step, summary={"value": values}))
            if time.monotonic() >= self._next_flush_time:
                self._next_flush_time = time.monotonic() + _FLUSH_INTERVAL_SECONDS
                self._writer.flush()

    def close(self) -> None:
        with add_path_to_disk_errors(self._directory):
            self._writer.close()


@contextlib.contextmanager
def _hide_torch() -> Iterator[None]:
    """tensorboardX imports an installed PyTorch for one type annotation, which takes seconds."""
    is_hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_hidden:
            del sys.modules["torch"]
