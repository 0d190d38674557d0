"""Training with the real step: convergence, exact resumption, several processes and failures."""

import shutil
import signal
import socket
import time

import chex
import jax
import pandas as pd
import pytest

from nmt_jax import Translator, UserError, train
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import load_model
from nmt_jax.training.step import TrainStep
from tests.toys import format_set_flags, read_directory, read_metrics

SHORT_RUN = {"training.steps": 120, "training.validate_every": 50, "training.checkpoint_every": 22}


@pytest.fixture(scope="module")
def uninterrupted_run(reverse_task, tmp_path_factory):
    directory = tmp_path_factory.mktemp("uninterrupted")
    train(reverse_task | SHORT_RUN, directory)
    return directory


def assert_same_run(actual, expected):
    assert read_metrics(actual) == read_metrics(expected)
    assert RunDirectory(actual).list_checkpoint_steps() == RunDirectory(expected).list_checkpoint_steps()
    for name in ".", "checkpoints/120":
        chex.assert_trees_all_equal(load_model(actual / name).params, load_model(expected / name).params)


def wait_for_checkpoint(run, step, process):
    while process.poll() is None and max(RunDirectory(run).list_checkpoint_steps(), default=0) < step:
        time.sleep(0.01)


def test_train_learns_the_reverse_task(trained_run):
    history = pd.read_csv(trained_run / "history.csv")
    assert history.step.tolist() == [300, 600, 900]
    assert history.valid_accuracy.max() > 0.97 and history.valid_bleu.max() > 90
    assert Translator.load(trained_run).translate("yak cat hen ant") == "ant hen cat yak"


@pytest.mark.slow
def test_resumed_run_equals_uninterrupted_run(reverse_task, uninterrupted_run, tmp_path, script):
    flags = ["--workdir", tmp_path, *format_set_flags(reverse_task | SHORT_RUN)]
    killed = script("train.py", *flags)
    wait_for_checkpoint(tmp_path, 22, killed)
    killed.kill()
    killed.wait()
    terminated = script("train.py", *flags)
    wait_for_checkpoint(tmp_path, 66, terminated)
    terminated.send_signal(signal.SIGTERM)
    assert "The same command resumes" in terminated.communicate()[1]
    assert RunDirectory(tmp_path).list_checkpoint_steps()[0] < 120
    train(reverse_task | SHORT_RUN, tmp_path)
    assert_same_run(tmp_path, uninterrupted_run)


@pytest.mark.slow
def test_steps_a_call_does_not_change_the_run(reverse_task, uninterrupted_run, tmp_path):
    train(reverse_task | SHORT_RUN | {"training.steps_a_call": 3}, tmp_path)  # logs and saves fall inside calls
    assert_same_run(tmp_path, uninterrupted_run)


@pytest.mark.slow
def test_moved_run_resumes_from_before_a_corrupt_checkpoint(uninterrupted_run, tmp_path):
    run = shutil.copytree(uninterrupted_run, tmp_path / "moved")
    for path, content in read_directory(run / "checkpoints/120/weights").items():
        path.write_bytes(content[: len(content) // 2])
    assert Translator.load(run).translate("cat dog")
    train({}, run)
    assert_same_run(run, uninterrupted_run)


@pytest.mark.slow
def test_derived_micro_batch_shrinks_to_fit_and_a_requested_one_is_refused(reverse_task, tmp_path, monkeypatch):
    def call_with_memory_limit(step, *arguments):
        if step.micro_batch_rows > 8:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return original_call(step, *arguments)

    original_call = TrainStep.__call__
    monkeypatch.setattr(TrainStep, "__call__", call_with_memory_limit)
    with pytest.raises(UserError, match=r"training\.micro_batch_rows=16"):
        train(reverse_task | {"training.steps": 2, "training.micro_batch_rows": 16}, tmp_path / "requested")
    assert train(reverse_task | {"training.steps": 2}, tmp_path / "derived").progress.step == 2


@pytest.mark.slow
def test_two_processes_match_one_and_resume_after_one_dies(reverse_task, uninterrupted_run, tmp_path, script):
    def start_processes():
        with socket.create_server(("127.0.0.1", 0)) as server:
            flags = ["--coordinator", f"127.0.0.1:{server.getsockname()[1]}", "--processes", 2, "--workdir", tmp_path]
        flags += format_set_flags(reverse_task | SHORT_RUN)
        return [script("train.py", *flags, "--process-id", index, devices=1) for index in (0, 1)]

    primary, secondary = start_processes()
    wait_for_checkpoint(tmp_path, 22, primary)
    secondary.kill()
    primary.communicate(timeout=120)
    assert primary.returncode != 0
    primary, secondary = start_processes()
    stdout, stderr = primary.communicate(timeout=300)
    secondary_stdout, secondary_stderr = secondary.communicate(timeout=60)
    assert (primary.returncode, secondary.returncode) == (0, 0), stderr + secondary_stderr
    assert "Resuming" in stderr and "Best validation" in stdout
    assert "Best" not in secondary_stdout and "step" not in secondary_stderr
    actual, expected = ([row["loss"] for row in read_metrics(run)] for run in (tmp_path, uninterrupted_run))
    assert actual == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_diverging_run_stops_and_names_the_learning_rate(reverse_task, tmp_path):
    with pytest.raises(UserError, match=r"not been finite.*\n.*optimizer\.rate"):
        train(reverse_task | {"training.steps": 90, "optimizer.rate": 1e30}, tmp_path)
