"""Writes a run's checkpoints with Orbax, and reads their arrays with TensorStore, which is Orbax's storage layer.

Orbax's own reader wraps every failure in one exception type, and prints a traceback for each array of a corrupt
checkpoint. Both libraries are imported on first use, because an exported model needs neither.
"""

import contextlib
import errno
import json
import logging
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from nmt_jax.errors import UserError
from nmt_jax.storage.run_directory import RunDirectory

log = logging.getLogger(__name__)

PARAMS_TREE, OPTIMIZER_TREE = "weights", "optimizer"  # the stored names
# These describe the machine and not the checkpoint. TensorStore reports them as text inside a ValueError.
_ENVIRONMENT_ERRNOS = (errno.EACCES, errno.EPERM, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO, errno.ESTALE)


class CorruptCheckpointError(UserError):
    """A checkpoint's files are missing, unparsable, or fail their checksum."""

    def __init__(self, path: Path, reason: str) -> None:
        self.summary = f"Checkpoint {path} is corrupt ({reason})"
        super().__init__(f"{self.summary}. Name another checkpoint, or the run's directory.")


def save_checkpoint(path: Path, trees: dict[str, Any], progress: dict[str, Any]) -> None:
    """Writes `trees` atomically. Their leaves must be NumPy arrays, which record no device topology."""
    from orbax.checkpoint import v1 as ocp

    checksums = {name: _compute_checksum(tree) for name, tree in trees.items()}
    metadata: Any = {"progress": progress, "checksums": checksums}
    context = ocp.Context()
    context.memory.deepcopy_host_arrays = False  # the save is synchronous
    context.array.saving.use_ocdbt = context.array.saving.use_zarr3 = True  # the format that `load_arrays` reads
    with context:
        ocp.save_checkpointables(path.absolute(), trees, custom_metadata=metadata)


def read_progress(path: Path) -> dict[str, Any]:
    return _read_metadata(path, "progress")


def load_arrays(path: Path, name: str) -> dict[str, np.ndarray]:
    """Returns the leaves of the stored tree `name` by their dotted paths, verified against the tree's checksum."""
    import tensorstore

    expected_checksum = _read_metadata(path, "checksums").get(name)
    spec = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{path.absolute() / name}/"}}
    with _classify_read_errors(path):
        store = tensorstore.KvStore.open(spec).result()
        keys = {key.decode().partition("/")[0] for key in store.list().result()}
        opened = {key: tensorstore.open({"driver": "zarr3"}, kvstore=store / f"{key}/") for key in sorted(keys)}
        reads = {key: future.result().read() for key, future in opened.items()}
        arrays = {key: future.result() for key, future in reads.items()}
    if _compute_checksum(arrays) != expected_checksum:
        raise CorruptCheckpointError(path, f"checksum mismatch in {name}")
    return arrays


def load_checkpoint_params(path: Path) -> Any:
    return traverse_util.unflatten_dict(load_arrays(path, PARAMS_TREE), sep=".")


def load_best_params(run: RunDirectory) -> Any | None:
    """Returns the parameters of the run's best checkpoint, or None if the `--init` model is still the best."""

    def load_best_known_to(path: Path) -> Any | None:
        progress = read_progress(path)
        if progress["best_step"] == 0:
            return None
        if progress["best_step"] not in (None, progress["step"]):
            try:
                return load_checkpoint_params(run.get_checkpoint_path(progress["best_step"]))
            except CorruptCheckpointError as error:
                log.warning(f"{error.summary}. It was the best; using {path} instead.")
        return load_checkpoint_params(path)

    if not run.list_checkpoint_steps():
        raise UserError(f"{run} holds no model yet. Let it train until its first checkpoint.")
    return load_latest_valid_checkpoint(run, load_best_known_to)


def load_latest_valid_checkpoint[Result](run: RunDirectory, load: Callable[[Path], Result]) -> Result:
    """Returns `load(path)` for the newest checkpoint for which it does not raise `CorruptCheckpointError`."""
    tried_steps: set[int] = set()
    # Listed on each iteration, because a running trainer may have replaced the checkpoint that failed.
    while steps := [step for step in run.list_checkpoint_steps() if step not in tried_steps]:
        tried_steps.add(steps[0])
        try:
            return load(run.get_checkpoint_path(steps[0]))
        except CorruptCheckpointError as error:
            log.warning(f"{error.summary}; trying an older one.")
    raise UserError(f"Every checkpoint in {run} is corrupt. Restore the directory from a backup, or train in another.")


def quarantine_checkpoint(path: Path) -> None:
    """Renames a corrupt checkpoint, so that it is no longer listed but can still be inspected."""
    destination = path.with_suffix(".damaged")
    shutil.rmtree(destination, ignore_errors=True)
    path.rename(destination)


def prune_checkpoints(run: RunDirectory, keep_count: int) -> None:
    """Keeps the newest `keep_count` checkpoints, and the best according to each, which a fallback to it needs."""
    for pattern in "*.orbax-checkpoint-tmp*", "*.removed":
        for path in list(run.checkpoints_directory.glob(pattern)):
            shutil.rmtree(path, ignore_errors=True)
    steps = run.list_checkpoint_steps()
    retained_steps = set(steps[:keep_count])
    for step in steps[:keep_count]:
        with contextlib.suppress(CorruptCheckpointError):
            retained_steps.add(read_progress(run.get_checkpoint_path(step))["best_step"])
    for step in set(steps) - retained_steps:
        path = run.get_checkpoint_path(step)
        shutil.rmtree(path.rename(path.with_suffix(".removed")))  # renamed first, so that no partial one is listed


def _read_metadata(path: Path, key: str) -> dict[str, Any]:
    with _classify_read_errors(path):
        return json.loads((path / "_CHECKPOINT_METADATA").read_bytes())["custom_metadata"][key]


def _compute_checksum(tree: Any) -> int:
    return sum(zlib.crc32(np.asarray(leaf).tobytes()) for leaf in jax.tree.leaves(tree))


@contextlib.contextmanager
def _classify_read_errors(path: Path) -> Iterator[None]:
    """Raises `CorruptCheckpointError` for missing or unparsable data, and never for another kind of failure."""
    try:
        yield
    except (ValueError, KeyError, FileNotFoundError) as error:
        for number in _ENVIRONMENT_ERRNOS:
            if os.strerror(number) in str(error):
                raise OSError(number, os.strerror(number), str(path)) from error
        if str(error).startswith("RESOURCE_EXHAUSTED"):
            raise
        raise CorruptCheckpointError(path, "missing or unparsable files") from error
