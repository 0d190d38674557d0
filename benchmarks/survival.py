"""Kills a run at random times, and checks that it ends bit-identical to an uninterrupted run.

    python benchmarks/survival.py [--kills 30]

The kills alternate between preparation, checkpoint writes, and arbitrary times.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import chex
from measuring import ROOT

from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import load_model

STEPS = 600
PREPARATION_KILL_COUNT = 6
PHASE_TIMEOUT_SECONDS = 20
SETTINGS = ["model.dropout=0.1", "training.checkpoint_every=15", "training.validate_every=100"]
PHASE_PATTERNS = {"preparation": ".nmt-jax-preparing", "checkpoint write": "checkpoints/*tmp*"}


def start_training(run: Path) -> subprocess.Popen:
    command = [sys.executable, ROOT / "train.py", "--config", "tiny", "--steps", str(STEPS), "--workdir", run]
    devnull = subprocess.DEVNULL
    return subprocess.Popen([*command, *(f"--set={setting}" for setting in SETTINGS)], stdout=devnull, stderr=devnull)


def kill_once(run: Path, kill_index: int, rng: random.Random) -> str:
    """Starts and kills the run, and returns the phase that it was in."""
    process, start_time = start_training(run), time.time()
    if kill_index < PREPARATION_KILL_COUNT:
        pattern, max_delay = PHASE_PATTERNS["preparation"], 0.3
    elif kill_index % 2:
        pattern, max_delay = PHASE_PATTERNS["checkpoint write"], 0.05
    else:
        pattern, max_delay = None, 6
    deadline = start_time + PHASE_TIMEOUT_SECONDS
    while pattern and process.poll() is None and time.time() < deadline:
        if is_written_since(run, pattern, start_time):  # files left by the previous kill do not count
            break
        time.sleep(0.002)
    time.sleep(rng.uniform(0, max_delay))
    if process.poll() is not None:
        return "already finished"
    process.kill()
    process.wait()
    return next(
        (name for name, pattern in PHASE_PATTERNS.items() if is_written_since(run, pattern, start_time)),
        "start-up or training",
    )


def is_written_since(run: Path, pattern: str, timestamp: float) -> bool:
    try:
        return any(path.stat().st_mtime > timestamp for path in run.glob(pattern))
    except FileNotFoundError:
        return False


def read_results(run: Path) -> tuple[list[dict], list[int], list]:
    rows = [json.loads(line) | {"seconds": 0} for line in RunDirectory(run).metrics_file.read_text().splitlines()]
    return (
        rows,
        RunDirectory(run).list_checkpoint_steps(),
        [load_model(model).params for model in (run, RunDirectory(run).get_checkpoint_path(STEPS))],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=30)
    kill_count, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        uninterrupted, interrupted = Path(scratch, "uninterrupted"), Path(scratch, "interrupted")
        start_training(uninterrupted).wait()
        print(
            "Killed during:", dict(Counter(kill_once(interrupted, kill_index, rng) for kill_index in range(kill_count)))
        )
        start_training(interrupted).wait()
        chex.assert_trees_all_equal(read_results(uninterrupted), read_results(interrupted))
    print("The metrics, the kept checkpoints, and the best and last parameters are the same, bit for bit.")


if __name__ == "__main__":
    main()
