import os
import subprocess
import sys
from pathlib import Path

import filelock
import hypothesis
import jax
import pytest

from nmt_jax import train
from nmt_jax.cli import main
from nmt_jax.runtime import jax_setup
from tests.toys import REVERSE_TASK, ROOT, write_reverse_task

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
# Tests compare bits and simulate devices, which needs the CPU, in this process and in those that it starts.
os.environ["JAX_PLATFORMS"] = "cpu"
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
if os.environ.get("NMT_JAX_DATA"):  # some tests change the working directory
    os.environ["NMT_JAX_DATA"] = str(Path(os.environ["NMT_JAX_DATA"]).resolve())


@pytest.fixture(scope="session")
def session_directory(tmp_path_factory):
    """A temporary directory that all of pytest-xdist's workers share."""
    directory = tmp_path_factory.getbasetemp()
    return directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory


@pytest.fixture(scope="session", autouse=True)
def private_cache(session_directory):
    os.environ["XDG_CACHE_HOME"] = str(session_directory / "cache")
    jax_setup.initialize_jax()


@pytest.fixture
def data_directory():
    directory = os.environ.get("NMT_JAX_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("needs the public corpora: set NMT_JAX_DATA to their directory")
    return Path(directory)


@pytest.fixture(scope="session")
def reverse_task(session_directory):
    """Settings for a small run whose targets are its sources' words in reverse."""
    with filelock.FileLock(session_directory / "corpus.lock"):
        if not (directory := session_directory / "corpus").exists():
            directory.mkdir()
            write_reverse_task(directory)
    return REVERSE_TASK | {"data.train": [str(directory / "words.src"), str(directory / "words.tgt")]}


@pytest.fixture(scope="session")
def trained_run(reverse_task, session_directory):
    """A finished run of the reverse task. Copy it before changing it."""
    with filelock.FileLock(session_directory / "trained.lock"):
        if not (directory := session_directory / "trained" / "run").exists():
            train(reverse_task | {"training.steps": 900, "training.validate_every": 300}, directory)
    return directory


@pytest.fixture
def command(capfd):
    """Runs `nmt-jax` in this process, and returns its exit status, stdout and stderr."""

    def run_command(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return run_command


@pytest.fixture
def script():
    """Starts train.py or decode.py as a process of its own."""
    processes = []

    def start_script(name, *arguments, devices=2):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command_line = [sys.executable, str(ROOT / name), *map(str, arguments)]
        processes.append(
            subprocess.Popen(command_line, text=True, env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}, **pipes)
        )
        return processes[-1]

    yield start_script
    for process in processes:
        process.kill()
        process.wait()
