"""Measures what each method for a small corpus gains over a run without it, as parallel processes.

    python benchmarks/low_resource.py OUTPUT_DIRECTORY [--steps 3000] [--jobs 16] [--only NAME ...]

Every run gets the same number of steps of the same batch shape, a reverse model's steps included. Time would be an
unfair budget here: the processes share one device, and compilation dominates a short run. The other settings are
derived. BLEU is on the test set, with beam 4 and `raw`, from the checkpoint with the best validation BLEU.
"""

import argparse
import json
import logging
import math
import multiprocessing
import random
import re
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

from measuring import get_data_directory, read_lines

from nmt_jax.config.schema import Settings, parse_setting

MULTI30K, TATOEBA = "multi30k/raw", "tatoeba-fr-en"
COMMON_SETTINGS = {
    "data.source_length": 80,
    "data.target_length": 80,
    "optimizer.batch_rows": 48,
    "training.validation_pairs": 500,
    "training.keep_checkpoints": 3,
}
MONOLINGUAL_COUNT = 24_000  # all of Multi30k's other targets
ENSEMBLE = ("multi30k-5000", "multi30k-5000-seed-2")

type Row = dict[str, Any]


class Experiment(NamedTuple):
    corpus: str
    test_directions: list[str]
    settings: Settings


def get_files(corpus: str, split: str, languages: Sequence[str]) -> list[Path]:
    return [get_data_directory() / corpus / f"{split}.{language}" for language in languages]


def write_sample(path: Path, files: Sequence[Path], start: int, stop: int) -> list[str]:
    """Writes a slice of one fixed shuffle of aligned `files`, so that different slices are disjoint."""
    rows = list(zip(*map(read_lines, files), strict=True))
    random.Random(0).shuffle(rows)
    paths = [path.with_suffix(file.suffix) for file in files]
    for sample_path, lines in zip(paths, zip(*rows[start:stop], strict=True), strict=True):
        sample_path.write_text("".join(line + "\n" for line in lines))
    return list(map(str, paths))


def define_experiments(directory: Path, arguments: argparse.Namespace) -> dict[str, Experiment]:
    """Writes the corpora to `directory`."""

    def define_bilingual(corpus: str, direction: str, pair_count: int) -> Experiment:
        languages = direction.split(":")
        path = directory / f"{corpus.partition('/')[0]}-{pair_count}"
        train = write_sample(path, get_files(corpus, "train", languages), 0, pair_count)
        valid = list(map(str, get_files(corpus, "valid", languages)))
        return Experiment(corpus, [direction], {"data.train": train, "data.valid": valid})

    def extend(experiment: Experiment, settings: Settings) -> Experiment:
        return experiment._replace(settings=experiment.settings | settings)

    experiments = {}
    for name, corpus, direction in ("multi30k", MULTI30K, "de:en"), ("tatoeba", TATOEBA, "fr:en"):
        baseline = define_bilingual(corpus, direction, 5000)
        text = write_sample(
            directory / f"{name}-text", get_files(corpus, "train", ["en"]), 5000, 5000 + MONOLINGUAL_COUNT
        )
        experiments[f"{name}-5000-monolingual"] = extend(baseline, {"data.monolingual": text})
        experiments[f"{name}-5000"] = baseline
    experiments[ENSEMBLE[1]] = extend(experiments[ENSEMBLE[0]], {"training.seed": 2})
    experiments["tatoeba-5000-teacher"] = extend(experiments["tatoeba-5000"], {"training.teacher": "bundled"})

    experiments["multi30k-2000"] = german = define_bilingual(MULTI30K, "de:en", 2000)
    french = define_bilingual(MULTI30K, "fr:en", 29_000)
    (directory / "valid").mkdir(exist_ok=True)
    write_sample(directory / "valid/valid", get_files(MULTI30K, "valid", ["de", "en", "fr"]), 0, 1000)
    corpora = {"data.train": [german.settings["data.train"], french.settings["data.train"]]}
    corpora["data.valid"] = [str(directory / "valid")]
    to_english, all_directions = ["de:en", "fr:en"], ["de:en", "fr:en", "en:de", "en:fr"]
    for name, directions in ("to-english", to_english), ("all", all_directions):
        experiments[f"multi30k-2000-{name}"] = Experiment(
            MULTI30K, directions, corpora | {"data.directions": directions}
        )
    experiments["multi30k-2000-temperature-5"] = extend(
        experiments["multi30k-2000-to-english"], {"data.temperature": 5}
    )

    experiments["multi30k-en-de"] = baseline = define_bilingual(MULTI30K, "en:de", 29_000)
    experiments["multi30k-en-de-student"] = extend(baseline, {"training.teacher": "google-t5/t5-small"})
    if arguments.teacher_output:
        files = [*get_files(MULTI30K, "train", ["en"]), arguments.teacher_output]
        experiments["multi30k-en-de-student"] = extend(baseline, {"data.train": list(map(str, files))})
    return {name: experiment for name, experiment in experiments.items() if name in (arguments.only or [name])}


def compute_wrong_language_rate(translations: Sequence[str], expected_language: str) -> float:
    """Identifies each sentence's language by naive Bayes over the words of Multi30k's training set."""
    languages = ["de", "en", "fr"]
    files = get_files(MULTI30K, "train", languages)
    counts = [Counter(re.findall(r"\w+", file.read_text().lower())) for file in files]

    def identify_language(text: str) -> str:
        scores = [sum(math.log(0.1 + count[word]) for word in re.findall(r"\w+", text.lower())) for count in counts]
        return languages[scores.index(max(scores))]

    return sum(identify_language(text) != expected_language for text in translations) / len(translations)


def score_models(name: str, models: Sequence[Any], corpus: str, directions: Sequence[str]) -> list[Row]:
    """Scores one model, or an ensemble of several."""
    from nmt_jax import Translator
    from nmt_jax.evaluation.scores import TranslationScores

    translator, rows = Translator(models), []
    for source, target in (direction.split(":") for direction in directions):
        sources, references = map(read_lines, get_files(corpus, "test", [source, target]))
        scores = TranslationScores(translator.into(target, source).translate(sources, raw=True), references, "13a")
        row = {"run": name, "direction": f"{source}:{target}", "bleu": scores.bleu, "chrf": scores.chrf}
        if len(directions) > 1:
            row["wrong_language_percent"] = 100 * compute_wrong_language_rate(scores.translations, target)
        rows.append(row)
    return rows


def run_experiment(directory: Path, experiment: Experiment, overrides: Settings) -> list[Row]:
    from nmt_jax import load_model, train
    from nmt_jax.storage.export import average_models
    from nmt_jax.storage.run_directory import RunDirectory

    logging.basicConfig(filename=f"{directory}.log", format="%(relativeCreated)7d %(message)s", force=True)
    logging.getLogger("nmt_jax").setLevel(logging.INFO)
    progress = train(COMMON_SETTINGS | experiment.settings | overrides, directory).progress
    rows = score_models(directory.name, [load_model(directory)], experiment.corpus, experiment.test_directions)
    run = RunDirectory(directory)
    average = average_models([str(run.get_checkpoint_path(step)) for step in run.list_checkpoint_steps()[:3]])
    (average_row,) = score_models(directory.name, [average], experiment.corpus, experiment.test_directions[:1])
    rows[0] |= {"averaged_bleu": average_row["bleu"], "best_step": progress.best_step}
    rows[0] |= {"steps": progress.stage_steps + progress.step}
    return rows


def score_ensemble(output_directory: Path) -> list[Row]:
    from nmt_jax import load_model

    return score_models("ensemble", [load_model(output_directory / name) for name in ENSEMBLE], MULTI30K, ["de:en"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output_directory", type=Path, help="keeps the runs, so that the same command resumes them")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--jobs", type=int, default=16, help="on a GPU, set XLA_PYTHON_CLIENT_PREALLOCATE=false")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help="for every run")
    parser.add_argument("--teacher-output", type=Path, metavar="FILE.de", help="t5-small's translation of train.en")
    arguments = parser.parse_args()
    output_directory, start_time = arguments.output_directory, time.monotonic()
    (output_directory / "corpora").mkdir(parents=True, exist_ok=True)
    experiments = define_experiments(output_directory / "corpora", arguments)
    overrides = {"training.steps": arguments.steps}
    for assignment in arguments.set:
        overrides |= parse_setting(assignment)

    def print_rows(rows: list[Row]) -> None:
        for row in rows:
            rounded = {key: round(value, 2) if isinstance(value, float) else value for key, value in row.items()}
            print(json.dumps(rounded | {"elapsed_seconds": round(time.monotonic() - start_time)}), flush=True)

    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        names = {
            pool.submit(run_experiment, output_directory / name, experiment, overrides): name
            for name, experiment in experiments.items()
        }
        pending_members, ensemble = set(ENSEMBLE), None
        for future in as_completed(names):
            if error := future.exception():
                print(json.dumps({"run": names[future], "error": repr(error)}), flush=True)
                continue
            print_rows(future.result())
            pending_members.discard(names[future])
            if not pending_members and not ensemble:
                ensemble = pool.submit(score_ensemble, output_directory)
        if ensemble:
            print_rows(ensemble.result())


if __name__ == "__main__":
    main()
