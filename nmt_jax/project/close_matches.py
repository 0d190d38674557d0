"""Finds the most similar unit of a translation memory, for a reviewer to compare."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nmt_jax.project.memory import TranslationMemory, normalize_text
from nmt_jax.text.diff import split_diff_units
from nmt_jax.text.scripts import is_unspaced

MIN_SIMILARITY = 70
_MAX_EXHAUSTIVE_UNITS = 20_000
_MAX_CANDIDATES = 5_000
_MAX_TEXT_LENGTH = 5_000  # a comparison takes quadratic time


class CloseMatch(NamedTuple):
    source: str
    target: str
    similarity: int  # in percent: the characters in the longest common subsequence
    difference: list[tuple[str, str]]  # from `source` to the text: spans that are "equal", "delete" or "insert"


def find_close_matches(memory: TranslationMemory, texts: Iterable[str]) -> dict[str, CloseMatch]:
    """By text, for those that have one."""
    from rapidfuzz import fuzz, process

    queries = {text: normalize_text(text) for text in texts if len(text) <= _MAX_TEXT_LENGTH}
    list_candidates = _index_sources(list(memory.targets), queries.values())
    matches = {}
    for text, query in queries.items():
        if best := process.extractOne(query, list_candidates(query), scorer=fuzz.ratio, score_cutoff=MIN_SIMILARITY):
            source, similarity, _ = best
            matches[text] = CloseMatch(source, memory.targets[source], int(similarity), _diff_words(source, query))
    return matches


def _index_sources(sources: list[str], queries: Iterable[str]) -> Callable[[str], list[str]]:
    """In a large memory, a query's candidates are the sources that share its rarest words."""
    if len(sources) <= _MAX_EXHAUSTIVE_UNITS:
        return lambda _: sources
    query_words = {word for query in queries for word in _split_words(query)}
    postings: dict[str, list[str]] = defaultdict(list)
    for source in sources if query_words else ():
        for word in query_words.intersection(_split_words(source)):
            if len(postings[word]) < _MAX_CANDIDATES:
                postings[word].append(source)

    def list_candidates(query: str) -> list[str]:
        candidates: list[str] = []
        for word in sorted(dict.fromkeys(_split_words(query)), key=lambda word: len(postings[word])):
            candidates += postings[word][: _MAX_CANDIDATES - len(candidates)]
        return candidates

    return list_candidates


def _split_words(text: str) -> list[str]:
    """A script without spaces is indexed by pairs of characters."""
    return re.findall("(?=(..))" if is_unspaced(text, len(text) // 2) else r"\w+", text.lower())


def _diff_words(old: str, new: str) -> list[tuple[str, str]]:
    from rapidfuzz.distance import Levenshtein

    old_words, new_words = split_diff_units(old), split_diff_units(new)
    spans = []
    for tag, old_start, old_end, new_start, new_end in Levenshtein.opcodes(old_words, new_words):
        removed, added = "".join(old_words[old_start:old_end]), "".join(new_words[new_start:new_end])
        spans += [("equal", added)] if tag == "equal" else [("delete", removed), ("insert", added)]
    return [span for span in spans if span[1]]
