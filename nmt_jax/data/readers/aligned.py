"""Reads two text files whose lines are translations of each other."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nmt_jax.data.corpus import Corpus, Pair
from nmt_jax.data.readers.direction import CorpusSide, DirectionRequest, SkipCounts, choose_direction
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.text.languages import parse_language_label


def open_aligned(first: InputFile, second: InputFile, request: DirectionRequest) -> Corpus:
    files = (first, second)
    (first_count, first_text_count), (second_count, second_text_count) = map(_count_lines, files)
    if max(first_text_count, second_text_count) > min(first_count, second_count):  # trailing blank lines are ignored
        raise UserError(
            f"{first} has {first_count} lines but {second} has {second_count}. "
            "Aligned files need one line each for every pair: look for a missing or extra line."
        )
    sides = [infer_side(file) for file in files]
    if not any(side.language for side in sides):
        sides = _infer_sides_from_paths(first, second) or sides
    direction = choose_direction(f"{first} and {second}", sides, request, "in the order of the files")
    source, target = files[direction.source], files[direction.target]

    def read_pairs(_: SkipCounts) -> Iterator[Pair]:
        return zip(map(str.strip, source.read_lines()), map(str.strip, target.read_lines()), strict=False)

    return replace(direction, name=f"{source} and {target}").build_corpus(read_pairs)


def infer_side(file: InputFile) -> CorpusSide:
    """Takes the language from a file name such as train.fr, train.fr.txt or french.txt."""
    extension = file.plain_name.name.removesuffix(".txt").rpartition(".")[2]
    return CorpusSide(extension, parse_language_label(extension), is_inferred=True)


def _infer_sides_from_paths(first: InputFile, second: InputFile) -> list[CorpusSide] | None:
    """Labels paths that differ only in the language, such as train_fr.txt, train.fr.tok or fr/train.txt."""
    first_words, second_words = (re.split(r"[\W_]+", str(file)) for file in (first, second))
    differences = [words for words in zip(first_words, second_words, strict=False) if words[0] != words[1]]
    if len(first_words) != len(second_words) or len(differences) != 1:
        return None
    sides = [CorpusSide(word, parse_language_label(word), is_inferred=True) for word in differences[0]]
    return sides if all(side.language for side in sides) else None


def _count_lines(file: InputFile) -> tuple[int, int]:
    """Returns the line count with and without trailing blank lines."""
    line_count = last_text_line = 0
    for line_count, line in enumerate(file.read_lines(), 1):
        if not line.isspace():
            last_text_line = line_count
    return line_count, last_text_line
