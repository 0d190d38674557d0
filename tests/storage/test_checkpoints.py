import logging
import shutil
from unittest import mock

import chex
import numpy as np
import pytest
import tensorstore
from orbax.checkpoint import v1 as ocp

from nmt_jax import UserError
from nmt_jax.storage import checkpoints
from nmt_jax.storage.run_directory import RunDirectory


@pytest.fixture(scope="module")
def template_run(tmp_path_factory):
    """Checkpoints 1 and 2, whose arrays are filled with their step."""
    run = RunDirectory(tmp_path_factory.mktemp("run"))
    for step in 1, 2:
        params = {f"layer_{index}": np.full(400, step, np.float32) for index in range(12)}
        progress = {"step": step, "best_step": step}
        checkpoints.save_checkpoint(run.get_checkpoint_path(step), {checkpoints.PARAMS_TREE: params}, progress)
    return run


@pytest.fixture
def run(template_run, tmp_path):
    return RunDirectory(shutil.copytree(template_run.path, tmp_path / "run"))


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("pattern", ["_CHECKPOINT_METADATA", "weights/*.ocdbt", "weights/**/d/*"])
def test_load_best_params_skips_a_corrupt_checkpoint_with_one_line(run, pattern, is_deleted, monkeypatch, caplog):
    for path in run.get_checkpoint_path(2).glob(pattern):
        path.write_bytes(path.read_bytes()[:20])
        if is_deleted:
            path.unlink()
    monkeypatch.setattr(logging.getLogger("nmt_jax"), "propagate", True)
    assert checkpoints.load_best_params(run)["layer_0"][0] == 1
    [message] = caplog.messages
    assert f"{run.get_checkpoint_path(2)} is corrupt" in message and "\n" not in message


@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        (MemoryError(), MemoryError),
        (TypeError("unexpected argument"), TypeError),
        (PermissionError(13, "Permission denied"), PermissionError),
        (ValueError("FAILED_PRECONDITION: Error opening file [OS error 24: Too many open files]"), OSError),
    ],
)
def test_load_best_params_does_not_report_other_failures_as_corruption(run, cause, expected, monkeypatch):
    monkeypatch.setattr(tensorstore, "open", mock.Mock(side_effect=cause))
    with pytest.raises(expected):
        checkpoints.load_best_params(run)


def test_load_best_params_refuses_a_run_without_a_valid_checkpoint(run):
    for step in 1, 2:
        shutil.rmtree(run.get_checkpoint_path(step) / checkpoints.PARAMS_TREE)
    with pytest.raises(UserError, match="Every checkpoint"):
        checkpoints.load_best_params(run)


def test_run_directory_lists_only_complete_checkpoints(run):
    checkpoints.quarantine_checkpoint(run.get_checkpoint_path(2))
    (run.checkpoints_directory / "3.orbax-checkpoint-tmp").mkdir()
    assert run.list_checkpoint_steps() == [1]
    assert RunDirectory.from_checkpoint_path(run.get_checkpoint_path(1)) == run
    assert RunDirectory.from_checkpoint_path(run.path) is None


def test_load_checkpoint_params_agrees_with_orbax(tmp_path):
    params = {"encoder_0": {"norm": {"scale": np.arange(6, dtype=np.float32).reshape(2, 3)}}, "count": np.array(7)}
    path = tmp_path / "a directory: 100%" / "1"
    checkpoints.save_checkpoint(path, {checkpoints.PARAMS_TREE: params}, {})
    expected = ocp.load_checkpointables(path)[checkpoints.PARAMS_TREE]
    chex.assert_trees_all_equal(checkpoints.load_checkpoint_params(path), expected, params)
