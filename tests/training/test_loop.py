"""The control flow of `train`, with a fake training step. test_end_to_end.py uses the real one."""

import errno
import logging
import shutil
import time
import types
from pathlib import Path
from unittest import mock

import chex
import filelock
import pytest

from nmt_jax import UserError, train
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import load_model
from nmt_jax.training.progress import Progress
from nmt_jax.training.validation import Validator
from tests.toys import read_directory, read_metrics

pytestmark = pytest.mark.usefixtures("fake_computation")


def list_steps(path):
    return RunDirectory(path).list_checkpoint_steps()


def test_train_leaves_a_finished_run_unchanged_until_its_budget_grows(prepared_run):
    train({"training.steps": 10}, prepared_run)
    files, metrics = read_directory(prepared_run), read_metrics(prepared_run)
    assert train({"training.steps": 10}, prepared_run).progress.step == 10
    assert read_directory(prepared_run) == files
    assert train({"training.epochs": 2}, prepared_run).progress.epochs == 2
    assert read_metrics(prepared_run)[:2] == metrics


def test_train_keeps_the_best_checkpoint_and_the_two_latest(prepared_run, monkeypatch):
    monkeypatch.setattr(Validator, "compute_selection_key", lambda _, row: -abs(row["step"] - 4))
    train({"training.steps": 10, "training.validate_every": 2}, prepared_run)
    assert list_steps(prepared_run) == [10, 8, 4]
    chex.assert_trees_all_equal(load_model(prepared_run).params, load_model(prepared_run / "checkpoints/4").params)
    shutil.rmtree(prepared_run / "checkpoints/4/weights")
    chex.assert_trees_all_equal(load_model(prepared_run).params, load_model(prepared_run / "checkpoints/10").params)


def test_train_stops_early_without_improvement(prepared_run):
    settings = {"training.steps": 99, "training.validate_every": 2, "training.patience": 3}
    assert train(settings, prepared_run).progress.step == 8


def test_train_counts_minutes_from_start_time(reverse_task, tmp_path):
    settings = reverse_task | {"training.minutes": 60, "data.hold_out": False}
    assert train(settings, tmp_path, start_time=time.monotonic() - 3600).progress.step == 1
    assert train(settings, tmp_path).progress.step == 1
    chex.assert_trees_all_equal(load_model(tmp_path).params, load_model(tmp_path / "checkpoints/1").params)


def test_train_keeps_older_checkpoints_on_a_full_disk(prepared_run, monkeypatch):
    train({"training.steps": 2}, prepared_run)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=5000))
    with pytest.raises(UserError, match=r"checkpoints/4: the disk is full"):
        train({"training.steps": 4}, prepared_run)
    assert list_steps(prepared_run) == [2]


@pytest.mark.parametrize("name", ["metrics.jsonl", "source.spm", "valid.json"])
def test_train_names_the_path_on_a_full_disk(reverse_task, tmp_path, name, monkeypatch):
    def open_path(path, mode="r", *arguments, **options):
        if path.name == name and "r" not in mode:
            raise OSError(errno.ENOSPC, "No space left on device")  # without a file name, as `write` raises it
        return original_open(path, mode, *arguments, **options)

    original_open = Path.open
    monkeypatch.setattr(Path, "open", open_path)
    with pytest.raises(OSError, match=f"No space left on device: '{tmp_path}"):
        train(reverse_task | {"training.steps": 1}, tmp_path)


def test_train_quarantines_a_checkpoint_only_if_it_is_corrupt(prepared_run):
    train({"training.steps": 4, "training.checkpoint_every": 2}, prepared_run)
    with mock.patch.object(Progress, "from_json", side_effect=KeyError("a bug")), pytest.raises(KeyError):
        train({"training.steps": 5}, prepared_run)
    assert list_steps(prepared_run) == [4, 2]
    shutil.rmtree(prepared_run / "checkpoints/4/optimizer")
    train({"training.steps": 3}, prepared_run)
    assert list_steps(prepared_run) == [3, 2] and (prepared_run / "checkpoints/4.damaged").is_dir()


def test_train_refuses_a_locked_run(prepared_run):
    with filelock.FileLock(RunDirectory(prepared_run).lock_file), pytest.raises(UserError, match="Another process"):
        train({}, prepared_run)


@pytest.mark.parametrize(("level", "is_shown"), [(logging.NOTSET, True), (logging.WARNING, False)])
def test_train_shows_progress_unless_the_logger_is_configured(prepared_run, level, is_shown, capsys, monkeypatch):
    logger = logging.getLogger("nmt_jax")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "level", logger.level)  # restores it afterwards
    logger.setLevel(level)
    train({"training.steps": 5}, prepared_run)
    stderr = capsys.readouterr().err
    assert ("step 5, epoch" in stderr, "Validation at step 5" in stderr) == (is_shown, is_shown)
    assert (logger.handlers, logger.level) == ([], level)


def test_progress_keeps_the_stored_keys():
    metrics = {"loss": 2.5, "correct": 3, "tokens": 4}
    stored = {"step": 9, "position": [1, 2, 3], "epochs": 1.5, "seconds": 7.0, "target_tokens": 80, "skipped_steps": 1}
    stored |= {"since_log": metrics, "since_validation": metrics | {"tokens": 8}, "history": [{"step": 5}]}
    stored |= {"best_step": 5, "validations_since_best": 2, "finished_budget": [9, None, None]}
    assert Progress.from_json(stored).to_json() == stored
