"""Measures each reader's speed and memory, on a generated corpus and on one of ten times the size.

    python benchmarks/readers.py [FORMAT ...]

Each measurement runs in a process of its own. Time runs from opening the file to its last pair, imports included.
The last row, `select`, also cleans aligned text and holds out a validation set, as a training run does.
"""

import argparse
import csv
import gzip
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from nmt_jax.data.corpus import Pair
from nmt_jax.data.readers import open_corpus

# The small corpus's pair count, and the target throughput in pairs per second for the large one.
FORMATS = {
    **dict.fromkeys(["aligned", "tsv", "tsv.gz", "csv", "jsonl", "json", "parquet"], (50_000, 100_000)),
    **dict.fromkeys(["tmx", "xlf"], (20_000, 20_000)),
    **dict.fromkeys(["xlsx", "po"], (5_000, 2_000)),
    "select": (100_000, 60_000),
}
# A file's prefix, the template of each pair, and its suffix.
TEMPLATES = {
    "tsv": ("", "{}\t{}\n", ""),
    "tmx": (
        '<tmx version="1.4"><header srclang="fr"/><body>\n',
        '<tu><tuv xml:lang="fr"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>\n',
        "</body></tmx>",
    ),
    "xlf": (
        '<xliff version="1.2"><file source-language="fr" target-language="en"><body>\n',
        "<trans-unit><source>{}</source><target>{}</target></trans-unit>\n",
        "</body></file></xliff>",
    ),
    "po": ('msgid ""\nmsgstr "Language: en\\n"\n\n', 'msgid "{}"\nmsgstr "{}"\n\n', ""),
}


def generate_pairs(count: int) -> Iterator[Pair]:
    """Yields sentences of 3 to 12 random words, one in ten with a comma, translated word for word."""
    rng = random.Random(0)
    words = ["".join(rng.choices("aeiouébcdlmnprst", k=rng.randint(2, 7))) for _ in range(5_000)]
    words[::70] = [word + "," for word in words[::70]]
    for _ in range(count):
        source = " ".join(rng.choices(words, k=rng.randint(3, 12)))
        yield source + ".", source[::-1].replace("é", "w").replace(" ,", ", ") + "."


def write_corpus(format_name: str, count: int, directory: Path) -> list[str]:
    path, pairs = directory / f"corpus.{format_name}", generate_pairs(count)
    records = ({"translation": {"fr": source, "en": target}} for source, target in pairs)
    if format_name in ("aligned", "select"):
        paths = [directory / "corpus.fr", directory / "corpus.en"]
        with paths[0].open("w", encoding="utf-8") as sources, paths[1].open("w", encoding="utf-8") as targets:
            for source, target in pairs:
                sources.write(source + "\n")
                targets.write(target + "\n")
        return list(map(str, paths))
    if format_name == "parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(records)), path, row_group_size=50_000)
    elif format_name == "xlsx":
        import openpyxl

        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in [("fr", "en"), *pairs]:
            sheet.append(row)
        workbook.save(path)
    else:
        compressed = format_name.endswith(".gz")
        with gzip.open(path, "wt", 1, "utf-8") if compressed else path.open("w", encoding="utf-8", newline="") as file:
            if format_name == "csv":
                csv.writer(file).writerows([("fr", "en"), *pairs])
            elif format_name == "json":
                file.write(json.dumps(list(records), ensure_ascii=False))
            elif format_name == "jsonl":
                file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
            else:
                start, unit, end = TEMPLATES[format_name.removesuffix(".gz")]
                file.writelines([start, *(unit.format(*pair) for pair in pairs), end])
    return [str(path)]


def measure_reader(format_name: str, files: list[str], scratch: Path) -> tuple[int, float, float]:
    """Returns the pair count, the elapsed seconds and the process's peak memory in MB."""
    start_time = time.perf_counter()
    corpus = open_corpus(files)
    if format_name == "select":
        from nmt_jax.data.selection import select_pairs

        selection = select_pairs(corpus, None, None, scratch=scratch, hold_out=True, clean=True, force=False, seed=0)
        count = sum(map(len, selection.train())) + len(selection.valid)
    else:
        count = sum(1 for _ in corpus.read())
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return count, time.perf_counter() - start_time, peak_megabytes


def run_in_new_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("formats", nargs="*", default=list(FORMATS), help=f"of {', '.join(FORMATS)} (default: all)")
    format_names = parser.parse_args().formats
    print("| format | pairs | seconds | pairs per second | target | peak MB |\n| --- |" + " ---: |" * 5)
    for format_name in format_names:
        small_size, target_throughput = FORMATS[format_name]
        for size in (small_size, 10 * small_size):
            with tempfile.TemporaryDirectory() as directory:
                files = run_in_new_process(write_corpus, format_name, size, Path(directory))
                count, seconds, peak_megabytes = run_in_new_process(measure_reader, format_name, files, Path(directory))
            throughputs = f"{count / seconds:,.0f} | {target_throughput:,}"
            print(f"| {format_name} | {count:,} | {seconds:.2f} | {throughputs} | {peak_megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
