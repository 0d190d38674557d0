"""Loads a generated translation memory, and times its lookups against the model.

    NMT_JAX_DATA=DIRECTORY python benchmarks/memory.py [--units 1000000]

Each unit joins two Tatoeba training pairs, and every fifth also has a number and an inline code.
"""

import argparse
import random
import resource
import tempfile
import time
from collections.abc import Callable
from html import escape
from itertools import islice
from pathlib import Path

from measuring import get_tatoeba_paths, read_lines

from nmt_jax import Pretranslator, TranslationMemory
from nmt_jax.project.close_matches import find_close_matches


def write_memory(path: Path, unit_count: int) -> None:
    sides = [list(map(escape, read_lines(side))) for side in get_tatoeba_paths("train")]
    generator = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        file.write('<tmx version="1.4"><header srclang="fr"/><body>\n')
        for index in range(unit_count):
            first, second = generator.choices(range(len(sides[0])), k=2)
            middle = " " if index % 5 else f" {index} <ph>%s</ph> "
            variants = (
                f'<tuv xml:lang="{language}"><seg>{side[first]}{middle}{side[second]}</seg></tuv>'
                for language, side in zip(("fr", "en"), sides, strict=True)
            )
            file.write(f"<tu>{''.join(variants)}</tu>\n")
        file.write("</body></tmx>\n")


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1_000_000)
    unit_count = parser.parse_args().units
    with tempfile.TemporaryDirectory() as directory:
        write_memory(path := Path(directory, "memory.tmx"), unit_count)
        start = time.perf_counter()
        memory = TranslationMemory.read(path, "fr", "en")
        seconds, megabytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{unit_count:,} units, {path.stat().st_size / 2**20:.0f} MiB: {seconds:.1f} s, peak {megabytes:.0f} MiB")

    from nmt_jax import Translator

    pretranslator, lines = Pretranslator(Translator.load("bundled"), memory), read_lines(get_tatoeba_paths("test")[0])
    matched_lines = list(islice(memory.targets, len(lines)))
    for name, function in {
        "translation, with lookups": lambda: pretranslator.translate_lines(lines),
        "those lookups alone": lambda: list(map(memory.may_match_line, lines)),
        "as many exact matches": lambda: pretranslator.translate_lines(matched_lines),
    }.items():
        print(f"{len(lines):,} lines, {name}: {min(measure_seconds(function) for _ in range(3)):.3f} s")
    print(f"their close matches: {measure_seconds(lambda: find_close_matches(memory, lines)):.1f} s")


if __name__ == "__main__":
    main()
