"""Gives a plural message the target language's CLDR categories, in ICU, JSON, YAML and Android resources alike."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from nmt_jax.documents.segments import Languages
from nmt_jax.documents.templates import Span, Template, concatenate_templates, make_constant
from nmt_jax.text.languages import get_language_code

CATEGORIES = ("zero", "one", "two", "few", "many", "other")

_SEPARATOR = re.compile(r"\s*+,?\s*+")
_MAX_SEPARATOR_LENGTH = 1000


class PluralEntry(NamedTuple):
    """One form of a plural message. `text[start:end]` includes its key."""

    start: int
    end: int
    category_offset: int  # of the category's name in the key
    placeholders: frozenset[str]
    build_value: Callable[[int | None], Span]  # given an example count


def is_singular_form(counts: list[int]) -> bool:
    return 1 in counts and 2 not in counts


def choose_plural_count(counts: list[int]) -> int | None:
    """An example count for a plural text: preferably over 20, since a model spells out smaller numbers."""
    return next((count for count in counts if count > 20), max(counts, default=None))


def build_plural_spans(
    text: str, entries: Mapping[str, PluralEntry], languages: Languages, delimiter: str = ""
) -> Iterator[Span]:
    """Translates the entries, by category. Adds those that only the target language has, and drops the source's.

    `delimiter` stands between two entries: a comma, the line terminator of a YAML block, or nothing.
    """
    source_counts, target_counts = _get_counts_by_category(languages.source), _get_counts_by_category(languages.target)
    other = entries["other"]
    for category, entry in entries.items():
        if target_counts and category not in target_counts and category in source_counts:
            yield _remove_entry(text, entry, is_before_other=entry.start < other.start)
        elif _covers_counts(entry, other, counts := target_counts.get(category, [])):
            yield entry.build_value(1 if is_singular_form(counts) else choose_plural_count(counts))
        else:
            yield Span(entry.start, entry.end, _copy_other_entry(text, other, category, counts))
    if source_counts.keys() == target_counts.keys():
        return
    separator = _make_separator(_get_preceding_text(text, other), delimiter)
    for category, counts in target_counts.items():
        if category not in entries:
            added = concatenate_templates([_copy_other_entry(text, other, category, counts), separator])
            yield Span(other.start, other.start, added)


def _make_separator(preceding_text: str, delimiter: str) -> str:
    """What follows an added entry, so that the `other` entry, after `preceding_text`, keeps its indentation."""
    line = preceding_text.rpartition("\n")[2]
    if delimiter.endswith("\n"):
        return delimiter + " " * len(line)
    if "\n" not in preceding_text or line.strip():
        return f"{delimiter} "
    return delimiter + ("\r\n" if preceding_text.endswith(f"\r\n{line}") else "\n") + line


def _covers_counts(entry: PluralEntry, other: PluralEntry, counts: list[int]) -> bool:
    """A form without the count, such as "One file", cannot serve a category that 21 also selects, as in Russian."""
    return 1 not in counts or counts[-1] == 1 or entry.placeholders >= other.placeholders


def _copy_other_entry(text: str, entry: PluralEntry, category: str, counts: list[int]) -> Template:
    value = entry.build_value(choose_plural_count(counts))
    key = (
        text[entry.start : entry.category_offset] + category + text[entry.category_offset + len("other") : value.start]
    )
    return concatenate_templates([key, value.template, text[value.end : entry.end]])


def _remove_entry(text: str, entry: PluralEntry, is_before_other: bool) -> Span:
    """Removes the separator on the side of the `other` entry too, which always stays."""
    if is_before_other:
        return Span(entry.start, entry.end + _measure_separator(text, entry.end), make_constant(""))
    return Span(
        entry.start - _measure_separator(_get_preceding_text(text, entry)[::-1], 0), entry.end, make_constant("")
    )


def _get_preceding_text(text: str, entry: PluralEntry) -> str:
    return text[max(0, entry.start - _MAX_SEPARATOR_LENGTH) : entry.start]


def _measure_separator(text: str, start: int) -> int:
    match = _SEPARATOR.match(text, start)
    return len(match[0]) if match else 0


@lru_cache(maxsize=256)
def _get_counts_by_category(language: str | None) -> dict[str, list[int]]:
    """The language's cardinal categories, each with the sample counts that select it. Empty if it is unknown."""
    try:
        rule = Locale.parse(get_language_code(language or "") or "").plural_form
    except (UnknownLocaleError, ValueError):
        return {}
    counts: dict[str, list[int]] = {category: [] for category in CATEGORIES if category in {*rule.tags, "other"}}
    for count in range(200):
        counts[rule(count)].append(count)
    return counts
