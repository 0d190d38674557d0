"""Finds a table's header row and interprets its column labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nmt_jax.data.readers.direction import CorpusSide, DirectionRequest
from nmt_jax.text.languages import parse_language_label

type Row = list[str]

MAX_TITLE_ROWS = 20
_MAX_LABEL_LENGTH = 60
_ROLES = {
    **dict.fromkeys(["source", "src", "original", "input", "msgid", "sentence1", "text1"], "source"),
    **dict.fromkeys(
        ["target", "tgt", "trg", "translation", "translated", "output", "msgstr", "sentence2", "text2"], "target"
    ),
}
_TEXT_WORDS = {"text", "sentence", "string", "segment", "term", "phrase", "word", "reference", "ref"}
_TEXT_WORDS |= {word + "s" for word in _TEXT_WORDS}
_LANGUAGE_WORDS = {"lang", "language", "locale"}


@dataclass(frozen=True)
class Heading:
    """The meaning of a column label: "Source text (English)" has a role and a language."""

    role: str | None = None  # "source", "target", "text", "source language" or "target language"
    language: str | None = None

    def __bool__(self) -> bool:
        return bool(self.role or self.language)

    @classmethod
    def parse(cls, label: str) -> "Heading":
        if not label or len(label) > _MAX_LABEL_LENGTH or label.endswith(("?", "!", ".")):
            return cls()
        is_keyword = label.lower() in _ROLES or label.lower() in _TEXT_WORDS
        if not is_keyword and (language := parse_language_label(label)):
            return cls(None, language)
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=^source)|(?<=^target))", " ", label)  # sourceText, SOURCETEXT
        words = re.findall(r"[^\s_.:/()\[\]（）-]+", spaced.lower())
        role = next((_ROLES[word] for word in words if word in _ROLES), None)
        other_words = [word for word in words if word not in _ROLES and word not in _TEXT_WORDS]
        if not other_words:
            return cls(role or ("text" if words else None))
        if role and set(other_words) <= _LANGUAGE_WORDS | {"code"} and other_words != ["code"]:
            return cls(f"{role} language")
        if len(other_words) < len(words) and other_words != ["id"]:
            language = parse_language_label("-".join(other_words))
            return cls(role, language) if language else cls()
        return cls()


def find_header(sample: Sequence[Row], request: DirectionRequest) -> int | None:
    """Returns the index of the header row, or None if the table has none."""
    max_width_above, follows_blank_row = 0, False
    for index, row in enumerate(sample[:MAX_TITLE_ROWS]):
        cells = {cell.strip() for cell in row} - {""}
        # Below rows of the same width, "to, de" is a glossary entry rather than Tongan and German.
        if len(cells) > max_width_above or follows_blank_row:
            next_row = next((other for other in sample[index:] if other != row), [])
            labels = cells - {cell.strip() for cell, below in zip(row, next_row, strict=False) if cell == below}
            # "English, anglais" is an entry that names one language twice, while "en-GB, en-US" labels two columns.
            meanings = {(heading, re.sub(r"^\w+", "", label)) for label in labels if (heading := Heading.parse(label))}
            has_requested_labels = all(
                any(matches_label(label, name) for label in labels) for name in (request.source, request.target)
            )
            if len(meanings) >= 2 or (has_requested_labels and len(labels) >= 2):
                return index
        max_width_above, follows_blank_row = max(max_width_above, len(cells)), not cells
    return None


def index_columns_by_role(header: Row) -> dict[str | None, int]:
    """Maps each role to the first column that has it."""
    return {Heading.parse(label).role: column for column, label in reversed(list(enumerate(header)))}


def matches_label(label: str, requested_name: str | None) -> bool:
    side = CorpusSide(label)
    return side.is_labelled(requested_name) or (len(label) <= 20 and side.is_language(requested_name))


def count_filled_cells(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))
