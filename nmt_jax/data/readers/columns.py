"""Distinguishes a table's text columns from its columns of numbers, identifiers and notes."""

import itertools
import math
import re
import statistics
from collections.abc import Sequence
from enum import IntEnum

from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.header import Heading, Row, index_columns_by_role, matches_label
from nmt_jax.errors import UserError

_IDENTIFIER = re.compile(r"[!-~]*[\w/)\]}>:]", re.ASCII)  # no space, and no sentence terminator at the end
_IDENTIFIER_EVIDENCE = re.compile(r"[\d_./]|[a-z][A-Z]")
_NUMBER = re.compile(r"\d+")
# Mean absolute log ratios of two columns' lengths.
_MAX_TRANSLATION_MISMATCH = 0.3
_MIN_UNRELATED_MISMATCH = 0.5
_MIN_SENTENCE_BYTES = 10
_MIN_ROWS_TO_REJECT_KEYS = 10  # the terms of a short glossary may all resemble identifiers


class _ColumnType(IntEnum):
    """In decreasing order of the likelihood that the column is the source or the target."""

    TEXT = 0
    NUMBERED_LABELS = 1  # "Row 1", "Row 2"
    IDENTIFIERS = 2  # keys, URLs, licence notices, or a few repeated labels such as "news"
    NUMBERS = 3


def select_text_columns(
    name: str, header: Row, body: Sequence[Row], request: DirectionRequest
) -> tuple[list[int], str]:
    """Returns the candidates for source and target, the default source first, and the reason for that default."""
    headings = [Heading.parse(label) for label in header]
    cells = [[row[column].strip() if column < len(row) else "" for row in body] for column in range(len(header))]
    types = {
        column: _classify_column(cells[column]) for column, label in enumerate(header) if label or any(cells[column])
    }
    roles = index_columns_by_role(header)
    if "text" in roles and "source" in roles and types[roles["source"]] == _ColumnType.IDENTIFIERS:
        roles["source"] = roles.pop("text")  # "source" is the text's origin
    declared = [roles[role] for role in ("source", "target") if role in roles]

    # "id" and "no" are the codes of Indonesian and Norwegian, but more often label row numbers.
    key_columns = [
        column
        for column in types
        if header[column].lower() in ("id", "no", "key")
        and (types[column] != _ColumnType.TEXT or not any(" " in cell for cell in cells[column]))
    ]
    for column in key_columns:
        if types[column] == _ColumnType.NUMBERS or len(declared) == 2:
            del types[column]
        else:
            types[column] = _ColumnType.IDENTIFIERS
    requested = [
        column
        for column in types
        if any(matches_label(header[column], item) for item in (request.source, request.target))
    ]
    languages = [column for column in types if headings[column].language and column not in key_columns]
    if len(non_numeric := [column for column in languages if types[column] != _ColumnType.NUMBERS]) >= 2:
        languages = non_numeric  # "ts" is a timestamp, not Tsonga

    if len(declared) == 2 and len(set(languages) - set(declared)) < 2 and set(requested) <= set(declared):
        return declared, "as the header declares"
    selected = {*languages, *requested}
    if len(selected) < 2:
        labelled = [*selected, *(roles[role] for role in ("source", "target", "text") if role in roles)]
        selected = set(list(dict.fromkeys([*labelled, *sorted(types, key=types.__getitem__)]))[:2])
        text_columns = {column: cells[column] for column in types if types[column] == _ColumnType.TEXT}
        has_key_column = any(types[column] >= _ColumnType.IDENTIFIERS for column in selected)
        if not labelled and has_key_column and len(body) >= _MIN_ROWS_TO_REJECT_KEYS:
            return [], ""  # a monolingual table of keys and texts
        if not labelled and len(text_columns) > 2:
            _check_first_columns_are_pair(name, text_columns, request)
    role_order = {"source": -1, "target": 1}
    columns = sorted(selected, key=lambda column: (role_order.get(headings[column].role or "", 0), column))
    return columns, "since the first column is the source"


def _classify_column(column_cells: Sequence[str]) -> _ColumnType:
    cells = [cell for cell in column_cells if cell]
    if not cells:
        return _ColumnType.TEXT
    if 2 * sum(any(map(str.isalpha, cell)) for cell in cells) <= len(cells):
        return _ColumnType.NUMBERS
    if all(cell.startswith("CC-BY") for cell in cells):  # the attribution column of Tatoeba's Anki exports
        return _ColumnType.IDENTIFIERS
    max_label_count = max(1, len(cells) // 20)
    has_few_values = len(cells) > 2 and len(set(cells)) <= max_label_count
    is_mostly_keys = 2 * sum(bool(_IDENTIFIER_EVIDENCE.search(cell)) for cell in cells) > len(cells)
    if (has_few_values or is_mostly_keys) and all(map(_IDENTIFIER.fullmatch, cells)):
        return _ColumnType.IDENTIFIERS
    templates = {_NUMBER.sub("0", cell) for cell in cells}
    is_numbered = len(cells) > 1 and len(templates) <= max_label_count and all("0" in item for item in templates)
    return _ColumnType.NUMBERED_LABELS if is_numbered else _ColumnType.TEXT


def _check_first_columns_are_pair(name: str, columns: dict[int, list[str]], request: DirectionRequest) -> None:
    """Raises UserError if lengths suggest that the first two of several unlabelled text columns are not the pair."""
    filled_columns = [column for column, cells in columns.items() if 2 * sum(map(bool, cells)) > len(cells)]
    default_pair = tuple(columns)[:2]
    default_mismatch = _compute_length_mismatch(*(columns[column] for column in default_pair))
    for pair in itertools.combinations(filled_columns[:10], 2):
        pair_cells = [columns[column] for column in pair]
        if pair == default_pair or _compute_length_mismatch(*pair_cells) > _MAX_TRANSLATION_MISMATCH:
            continue
        has_sentences = statistics.mean(len(cell.encode()) for cell in pair_cells[1]) >= _MIN_SENTENCE_BYTES
        # In a multilingual table, nothing says which columns have the requested languages.
        if default_mismatch > _MIN_UNRELATED_MISMATCH or (has_sentences and (request.source or request.target)):
            readings = [f"{source + 1} {target + 1}" for source, target in (default_pair, pair)]
            raise UserError(
                f"{name} has {len(columns)} text columns and no header, so its source and target are ambiguous.\n"
                f"Specify them, as in --columns {readings[0]} or --columns {readings[1]}, or add a header row."
            )


def _compute_length_mismatch(first_cells: Sequence[str], second_cells: Sequence[str]) -> float:
    """Returns the mean absolute log ratio of lengths. UTF-8 lengths make ideographs comparable with letters."""
    log_ratios = [
        abs(math.log((len(first.encode()) + 2) / (len(second.encode()) + 2)))
        for first, second in zip(first_cells, second_cells, strict=True)
        if first and second
    ]
    return statistics.fmean(log_ratios) if log_ratios else math.inf
