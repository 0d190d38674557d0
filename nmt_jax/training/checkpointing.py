"""Saves and restores the training state and the progress of a run."""

import errno
import os
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from nmt_jax.errors import UserError
from nmt_jax.runtime import distributed
from nmt_jax.storage import checkpoints
from nmt_jax.storage.checkpoints import OPTIMIZER_TREE, PARAMS_TREE
from nmt_jax.storage.lora import ADAPTERS
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.training.progress import Progress
from nmt_jax.training.step import TrainState


def save_state(run: RunDirectory, state: TrainState, progress: Progress, keep_count: int) -> None:
    """Writes a checkpoint for `progress.step`. Older checkpoints are pruned only once it is complete."""
    path, trees = run.get_checkpoint_path(progress.step), _get_stored_trees(state)
    try:
        # Checked first, because TensorStore logs an error per array when it runs out of space itself.
        if shutil.disk_usage(run.path).free < 1.1 * sum(array.nbytes for array in jax.tree.leaves(trees)) + 2**20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        checkpoints.save_checkpoint(path, distributed.gather_to_host(trees), progress.to_json())
    except (OSError, ValueError) as error:  # TensorStore reports an I/O error as a ValueError
        cause = "the disk is full" if os.strerror(errno.ENOSPC) in str(error) else repr(str(error)[:200])
        raise UserError(
            f"Cannot write {path}: {cause}.\n"
            "Earlier checkpoints are intact. Once the directory is writable, the same command resumes from the last."
        ) from error
    finally:
        if distributed.is_primary_process():
            checkpoints.prune_checkpoints(run, keep_count)


def restore_state(run: RunDirectory, template: TrainState, keep_count: int) -> tuple[TrainState, Progress]:
    """Loads the newest valid checkpoint into the structure of `template`, and quarantines corrupt ones after it.

    In a LoRA run, the frozen parameters are those of `template`.
    """

    def load_state(path: Path) -> tuple[TrainState, Progress]:
        params, optimizer_state = (
            _restructure_tree(checkpoints.load_arrays(path, name), tree, path / name)
            for name, tree in _get_stored_trees(template).items()
        )
        progress = Progress.from_json(checkpoints.read_progress(path))
        return TrainState(template.params | params, optimizer_state), progress

    state, progress = checkpoints.load_latest_valid_checkpoint(run, load_state)
    distributed.wait_for_all_processes()
    if distributed.is_primary_process():
        for step in run.list_checkpoint_steps():
            if step > progress.step:
                checkpoints.quarantine_checkpoint(run.get_checkpoint_path(step))
        checkpoints.prune_checkpoints(run, keep_count)
    return state, progress


def _get_stored_trees(state: TrainState) -> dict[str, Any]:
    params, optimizer_state = state
    if ADAPTERS in params:  # the run already has a copy of the other parameters
        params = {ADAPTERS: params[ADAPTERS]}
    return {PARAMS_TREE: params, OPTIMIZER_TREE: optimizer_state}


def _restructure_tree(arrays: dict[str, np.ndarray], template: Any, path: Path) -> Any:
    """Returns `arrays` in the containers of `template`. A mismatch is an error, but not corruption."""
    leaves = jax.tree.leaves_with_path(template)
    shapes = {jax.tree_util.keystr(key_path, simple=True, separator="."): leaf.shape for key_path, leaf in leaves}
    if {key: array.shape for key, array in arrays.items()} != shapes:
        raise UserError(f"{path} does not match the model and optimizer settings of its run. Restore its config.json.")
    return jax.tree.unflatten(jax.tree.structure(template), [arrays[key] for key in shapes])
