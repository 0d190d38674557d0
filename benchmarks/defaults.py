"""Measures the derived settings on several corpora, given only `--train` and `--minutes`.

    python benchmarks/defaults.py [CORPUS ...] [--pairs 2000 all] [--minutes 1 15]

The scores are greedy, on the validation set that each run holds out, so they compare only runs of one corpus and size.
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measuring import ROOT, get_data_directory, measure_command

from nmt_jax.data.readers import open_corpus
from nmt_jax.storage.config_file import read_config_file
from nmt_jax.storage.run_directory import RunDirectory

CORPORA = {
    "tatoeba-zh-en": ["train.zh", "train.en"],
    "multi30k": ["raw/train.en", "raw/train.de"],
    "python-docs-en-zh": ["en-zh.tsv.gz"],
}


def write_sample(files: list[Path], count: int, path: Path) -> list[Path]:
    corpus = open_corpus([str(file) for file in files])
    names = corpus.source_lang or "source", corpus.target_lang or "target"
    pairs = random.Random(0).sample(list(corpus.read()), count)
    path.write_text("".join(json.dumps(dict(zip(names, pair, strict=True))) + "\n" for pair in pairs))
    return [path]


def train_and_summarize(name: str, pairs: str, minutes: float, scratch: Path) -> str:
    files, run = [get_data_directory() / name / file for file in CORPORA[name]], scratch / "run"
    if pairs != "all":
        files = write_sample(files, int(pairs), scratch / "sample.jsonl")
    command = sys.executable, ROOT / "train.py", "--train", *files, "--minutes", minutes, "--workdir", run
    seconds = measure_command(*command, XDG_CACHE_HOME=str(scratch)).seconds
    config, history = read_config_file(run)[0], pd.read_csv(RunDirectory(run).history_file)
    model, best = config.model, history.loc[history.valid_bleu.idxmax()]
    return (
        f"{model.encoder_layers}+{model.decoder_layers} x {model.width}, {config.tokenizer.size:,} subwords, "
        f"dropout {model.dropout}; {history.epoch.max():.1f} epochs in {seconds:.0f} s; "
        f"BLEU {best.valid_bleu:.1f} and loss {best.valid_loss:.2f} at epoch {best.epoch:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=list(CORPORA))
    parser.add_argument("--pairs", nargs="+", default=["2000", "all"])
    parser.add_argument("--minutes", nargs="+", type=float, default=[1, 15])
    arguments = parser.parse_args()
    for name, pairs, minutes in itertools.product(arguments.corpora, arguments.pairs, arguments.minutes):
        with tempfile.TemporaryDirectory() as scratch:
            print(
                f"{name}, {pairs} pairs, {minutes:g} min: {train_and_summarize(name, pairs, minutes, Path(scratch))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
