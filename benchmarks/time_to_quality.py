"""Measures the time to the Tatoeba test BLEU that Eole has after 30 minutes, start-up included.

    python benchmarks/time_to_quality.py [--sweep] [--plot FILE.png]

Eole makes one run, whose checkpoints are scored. nmt-jax makes one per budget, given only `--minutes`.
`--sweep` instead scores a few of Eole's settings on the validation set, after about four minutes each.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import sacrebleu
from eole_peer import ENVIRONMENT, PRECISIONS, Eole
from matplotlib.figure import Figure
from measuring import ROOT, get_tatoeba_paths, measure_command, read_lines

from nmt_jax import Translator
from nmt_jax.config.schema import ModelConfig

NATIVE_BUDGETS, EOLE_CHECKPOINTS = (1, 5, 15), 6
Curve = list[tuple[float, float]]  # minutes and BLEU


class Recipe(NamedTuple):
    width: int
    rate: float
    warmup_steps: int
    batch_size: int = 2048
    dropout: float = 0.0

    def train(self, eole: Eole, steps: int, **overrides: object) -> str:
        model = ModelConfig(
            encoder_layers=3, decoder_layers=2, width=self.width, heads=4, feed_forward=512, dropout=self.dropout
        )
        schedule = {"decay_method": "cosine", "learning_rate": self.rate, "warmup_steps": self.warmup_steps}
        return eole.train(model, 50, train_steps=steps, batch_size=self.batch_size, **schedule, **overrides).output


SWEEP = {
    Recipe(128, 0.003, 200): 1100,
    Recipe(128, 0.008, 200): 1100,
    Recipe(192, 0.003, 200): 780,
    Recipe(192, 0.003, 600, batch_size=1024): 1450,
    Recipe(192, 0.0015, 200): 780,
}
BEST = Recipe(192, 0.002, 1000, batch_size=1024)  # the sweep's best, with a lower rate for a longer run


def compute_bleu(translations: list[str], split: str) -> float:
    return sacrebleu.corpus_bleu(translations, [read_lines(get_tatoeba_paths(split)[1])]).score


def train_native(run: Path, *options: object) -> float:
    command = [
        ROOT / "train.py",
        "--train",
        *get_tatoeba_paths("train"),
        "--valid",
        *get_tatoeba_paths("valid"),
        "--workdir",
        run,
    ]
    return measure_command(sys.executable, *command, *options, XDG_CACHE_HOME=f"{run}.cache").seconds / 60


def run_sweep(eole: Eole) -> None:
    for index, (recipe, steps) in enumerate(SWEEP.items()):
        recipe.train(eole, steps, model_path=f"sweep-{index}")
        translations = eole.translate(f"sweep-{index}", read_lines(get_tatoeba_paths("valid")[0]))
        print(f"{recipe}, {steps} steps: validation BLEU {compute_bleu(translations, 'valid'):.1f}", flush=True)


def measure_eole_curve(eole: Eole, minutes: float) -> Curve:
    """Its schedule needs the step count, so a short run measures their speed first."""
    trials = {name: BEST.train(eole, 250, compute_dtype=name, model_path=name) for name in PRECISIONS}
    timestamps = {name: [int(seconds) for seconds in re.findall(r"(\d+) sec;", log)] for name, log in trials.items()}
    seconds_per_step, precision = min(((times[4] - times[0]) / 200, name) for name, times in timestamps.items())
    interval_steps, start = round(60 * minutes / seconds_per_step / EOLE_CHECKPOINTS), time.time()
    steps = range(interval_steps, interval_steps * EOLE_CHECKPOINTS + 1, interval_steps)
    BEST.train(eole, steps[-1], save_checkpoint_steps=interval_steps, compute_dtype=precision, model_path="full-run")
    curve = []
    for step in steps:
        checkpoint = eole.directory / f"full-run/step_{step}"
        translations = eole.translate(str(checkpoint), read_lines(get_tatoeba_paths("test")[0]))
        curve.append(((checkpoint.stat().st_mtime - start) / 60, compute_bleu(translations, "test")))
        print("Eole     {:5.1f} minutes  {:.1f}".format(*curve[-1]), flush=True)
    return curve


def measure_native_curve(directory: Path, target_bleu: float) -> Curve:
    curve = []
    for budget in NATIVE_BUDGETS:
        minutes = train_native(run := directory / f"run-{budget}", "--minutes", budget)
        curve.append(
            (minutes, compute_bleu(Translator.load(run).translate(read_lines(get_tatoeba_paths("test")[0])), "test"))
        )
        print("nmt-jax  {:5.1f} minutes  {:.1f}".format(*curve[-1]), flush=True)
        if budget >= 5 and curve[-1][1] >= target_bleu:
            break
    return curve


def draw_curves(curves: dict[str, Curve], path: Path) -> None:
    figure = Figure((6, 3.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), marker="o", label=name)
    axes.set(xlabel="minutes on two cores", ylabel="Tatoeba test BLEU", xlim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sweep", action="store_true")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--minutes", type=float, default=30, help="Eole's")
    parser.add_argument("--eole", type=Path, default=ENVIRONMENT, metavar="VENV")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        train_native(directory / "subwords", "--config", ROOT / "benchmarks/configs/peer.py", "--steps", 1)
        eole = Eole(arguments.eole, directory / "subwords", directory)
        if arguments.sweep:
            return run_sweep(eole)
        baseline = measure_eole_curve(eole, arguments.minutes)
        minutes, target_bleu = max(baseline, key=lambda point: point[1])
        native = measure_native_curve(directory, target_bleu)
    if native[-1][1] >= target_bleu:
        native_minutes = next(minutes for minutes, score in native if score >= target_bleu)
        print(f"nmt-jax passes Eole's {target_bleu:.1f} in {native_minutes / minutes:.2f} of its time.")
    if arguments.plot:
        draw_curves({"nmt-jax, a run for each point": native, "Eole, checkpoints of one run": baseline}, arguments.plot)


if __name__ == "__main__":
    main()
