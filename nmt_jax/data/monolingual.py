"""Reads monolingual text, and checks that it is not in a corpus's source language."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from nmt_jax.data.corpus import Corpus, Pair
from nmt_jax.data.readers.formats import BILINGUAL_EXTENSIONS, UNSUPPORTED_EXTENSIONS
from nmt_jax.data.readers.resolution import resolve_data_path
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import find_files
from nmt_jax.text.sentences import find_sentence_spans

_SAMPLE_SIZE = 1_000  # lines
_MIN_SIMILARITY_RATIO = 1.2  # a smaller difference may be one of domain, between two varieties of a language


def open_monolingual(name: str, parallel: Corpus, encoding: str | None, force: bool) -> Corpus:
    """Opens a text file, directory or zip archive in the target language of `parallel`, as pairs of equal sides.

    Raises `UserError` if a file is not plain text or, without `force`, resembles the sources more than the targets.
    """
    files = find_files(resolve_data_path(name), encoding)
    pairs = list(itertools.islice(parallel.read(), _SAMPLE_SIZE))
    sources, targets = (_count_trigrams(pair[side] for pair in pairs) for side in (0, 1))
    for file in files:
        if file.plain_name.suffix in BILINGUAL_EXTENSIONS | UNSUPPORTED_EXTENSIONS:
            raise UserError(f"{file} is not plain text. Give --monolingual text with a sentence or paragraph per line.")
        file.check_gzip_size()
        if not (sample := _count_trigrams(itertools.islice(filter(str.strip, file.read_lines()), _SAMPLE_SIZE))):
            raise UserError(f"{file} is empty. Give --monolingual text in the target language.")
        if not force and _compute_cosine(sample, sources) > _MIN_SIMILARITY_RATIO * _compute_cosine(sample, targets):
            raise UserError(
                f"{file} looks like the source language of {parallel.name}, but --monolingual takes the target's.\n"
                "Give text in the language to translate into; to train anyway, add --set data.force=true."
            )
    language = parallel.target_lang
    return Corpus(
        name,
        language,
        language,
        lambda: _pair_sentences((line for file in files for line in file.read_lines()), language),
    )


def extract_target_sentences(corpus: Corpus) -> Corpus:
    """Returns the targets of an evaluation set in the form of monolingual text, to find them in that text."""
    return replace(corpus, read=lambda: _pair_sentences((target for _, target in corpus.read()), corpus.target_lang))


def _pair_sentences(lines: Iterable[str], language: str | None) -> Iterator[Pair]:
    """Pairs each sentence with itself, so that it is cleaned as a parallel corpus is."""
    for line in lines:
        for start, end in find_sentence_spans(line, language):
            yield line[start:end], line[start:end]


def _count_trigrams(lines: Iterable[str]) -> Counter[Sequence[int]]:
    """Counts trigrams of UTF-8 bytes, which identify a language in any script without a trained classifier."""
    text = " ".join(line.strip()[:500] for line in lines).lower().encode(errors="replace")
    return Counter(zip(text, text[1:], text[2:], strict=False))


def _compute_cosine(first: Counter[Sequence[int]], second: Counter[Sequence[int]]) -> float:
    """The cosine of the square roots of the counts, so that a few frequent trigrams do not decide it."""
    dot_product = sum(math.sqrt(count * second[trigram]) for trigram, count in first.items())
    return dot_product / math.sqrt(max(1, first.total() * second.total()))
