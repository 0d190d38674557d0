"""Measures the time and memory to prepare generated corpora for training, and the throughput of packing.

python benchmarks/scale.py [PAIRS ...]
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import measure_command

from nmt_jax.data.batches import IteratorState
from nmt_jax.storage.config_file import read_config_file
from nmt_jax.storage.token_store import read_batches

PREPARE_SCRIPT = """
import pathlib, sys
from nmt_jax.training.run_setup import open_run
with open_run(pathlib.Path(sys.argv[1]), {"data.train": sys.argv[2:], "optimizer.batch_rows": 512}): pass
"""


def generate_corpus(files: list[Path], pairs: int) -> None:
    """Writes sentences of 6 to 20 random words, drawn by Zipf's law and translated word for word."""
    random, letters = np.random.default_rng(0), np.array(list("abcdefghijklmnopqrstuvwxyz"))
    weights = 1 / np.arange(10, 20_010)
    lexicons = [
        np.array(["".join(random.choice(letters, 3 + rank % 5)) for rank in range(len(weights))], object) for _ in files
    ]
    for _ in range(pairs // 100_000):
        ranks = random.choice(len(weights), (100_000, 20), p=weights / weights.sum())
        lengths = random.integers(6, 21, len(ranks)).tolist()
        for path, lexicon in zip(files, lexicons, strict=True):
            sentences = zip(lexicon[ranks].tolist(), lengths, strict=True)
            with path.open("a") as file:
                file.writelines(" ".join(words[:length]) + ".\n" for words, length in sentences)


def measure_packing_throughput(run: Path) -> float:
    """Returns non-padding tokens of both sides per second on one thread, for 500 batches and the epoch's shuffle."""
    start = time.perf_counter()
    batches = itertools.islice(read_batches(run, read_config_file(run)[0]).iterate_from(IteratorState()), 500)
    tokens = sum(
        np.count_nonzero(rows.source_segments) + np.count_nonzero(rows.target_segments) for rows, *_ in batches
    )
    return tokens / (time.perf_counter() - start)


def main() -> None:
    for pairs in list(map(int, sys.argv[1:])) or [1_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory() as scratch:
            run, files = Path(scratch, "run"), [Path(scratch, "train.src"), Path(scratch, "train.tgt")]
            generate_corpus(files, pairs)
            preparation = measure_command(sys.executable, "-c", PREPARE_SCRIPT, run, *files)
            print(
                f"{pairs:,} pairs: prepared in {preparation.seconds:.0f} s and {preparation.megabytes:,.0f} MB, "
                f"with {preparation.busy_cores:.1f} cores busy; "
                f"packing gives {measure_packing_throughput(run) / 1e6:.1f} million tokens per second"
            )


if __name__ == "__main__":
    main()
