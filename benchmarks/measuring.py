"""What the benchmarks share: the corpora, and commands run with their time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class CommandMeasurement(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    busy_cores: float


def get_data_directory() -> Path:
    if "NMT_JAX_DATA" not in os.environ:
        sys.exit("Set NMT_JAX_DATA to the directory of corpora that docs/benchmarks.md describes.")
    return Path(os.environ["NMT_JAX_DATA"]).resolve()


def get_tatoeba_paths(split: str) -> list[Path]:
    return [get_data_directory() / f"tatoeba-fr-en/{split}.{language}" for language in ("fr", "en")]


def read_lines(path: Path) -> list[str]:
    return [line.removesuffix("\r") for line in path.read_bytes().decode().removesuffix("\n").split("\n")]


def measure_command(*command: object, directory: Path | None = None, **variables: str) -> CommandMeasurement:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | variables
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command], stdout=log, stderr=log, cwd=directory, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
        return CommandMeasurement(
            seconds, usage.ru_maxrss / 1024, log.read(), (usage.ru_utime + usage.ru_stime) / seconds
        )
