"""Compares training throughput and peak memory with Eole's, on the same subwords and at the same model size.

    python benchmarks/training.py [small] [base]

Eole is installed into a separate environment on first use. Throughput counts non-padding target tokens in the steady
state, without start-up and compilation; the time to the first step is printed separately.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

from eole_peer import ENVIRONMENT, PRECISIONS, Eole
from measuring import ROOT, get_data_directory, measure_command

from nmt_jax.storage.config_file import read_config_file
from nmt_jax.storage.run_directory import RunDirectory

BASE_SIZE = ["model.encoder_layers=6", "model.decoder_layers=6", "model.width=512", "model.feed_forward=2048"]
# The corpus, the overrides to configs/peer.py, and the steps in each of three intervals. The first is a warm-up.
CASES = {
    "small": (["tatoeba-fr-en/train.fr", "tatoeba-fr-en/train.en"], [], 25),
    "base": (["python-docs-en-zh/en-zh.tsv.gz"], [*BASE_SIZE, "optimizer.batch_rows=8"], 3),
}


def run_native(run: Path, corpus: list[str], overrides: list[str], interval_steps: int) -> tuple[float, float]:
    settings = [f"--set={change}" for change in [*overrides, "training.log_every=1", "data.hold_out=false"]]
    command = [ROOT / "train.py", "--config", ROOT / "benchmarks/configs/peer.py", "--workdir", run, *settings]
    files = [get_data_directory() / file for file in corpus]
    result = measure_command(
        sys.executable, *command, "--train", *files, "--steps", 3 * interval_steps, XDG_CACHE_HOME=f"{run}.cache"
    )
    rows = [json.loads(line) for line in RunDirectory(run).metrics_file.read_text().splitlines()]
    print(f"  the first step finished {rows[0]['seconds']:.1f} s after the command's start, with nothing cached")
    first, last = rows[interval_steps - 1], rows[-1]
    return (last["target_tokens"] - first["target_tokens"]) / (last["seconds"] - first["seconds"]), result.megabytes


def run_eole(eole: Eole, run: Path, interval_steps: int, precision: str) -> tuple[float, float]:
    model = read_config_file(run)[0].model
    result = eole.train(
        model, interval_steps, train_steps=3 * interval_steps, compute_dtype=precision, model_path=precision
    )
    speeds = [float(speed) for speed in re.findall(r"/\s*(\d+) tok/s", result.output)][1:]
    return sum(speeds) / len(speeds), result.megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--eole", type=Path, default=ENVIRONMENT, metavar="VENV")
    arguments = parser.parse_args()
    for name in arguments.cases:
        corpus, overrides, interval_steps = CASES[name]
        print(f"{name}, on {corpus[0]}:")
        with tempfile.TemporaryDirectory() as scratch:
            directory, run = Path(scratch), Path(scratch, "run")
            native = run_native(run, corpus, overrides, interval_steps)
            eole = Eole(arguments.eole, run, directory)
            baseline = max(run_eole(eole, run, interval_steps, precision) for precision in PRECISIONS)
        for side, (speed, megabytes) in ("nmt-jax", native), ("Eole", baseline):
            print(f"  {side:8} {speed:7,.0f} target tokens/s {megabytes:7,.0f} MB")
        print(f"  ratio    {native[0] / baseline[0]:7.2f}")


if __name__ == "__main__":
    main()
