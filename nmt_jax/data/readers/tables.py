"""Reads the pairs of a table in any format."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from nmt_jax.data.corpus import Corpus, Pair
from nmt_jax.data.readers.direction import CorpusSide, DirectionRequest, SkipCounts, choose_direction
from nmt_jax.data.readers.header import Heading, Row, count_filled_cells
from nmt_jax.data.readers.layout import LayoutOverrides, Table, TableLayout, infer_layout, read_rows
from nmt_jax.data.readers.units import TranslationUnit, open_units
from nmt_jax.errors import UserError

logger = logging.getLogger(__name__)

# Exports of gettext catalogues mark unapproved entries in a Boolean column or in a column of flags.
_FLAG_LABEL = re.compile(r"(?:is[ _-]?)?(fuzzy|obsolete)\??", re.IGNORECASE)
_STATUS_LABELS = {"flag", "flags", "state", "status"}
_STATUS_FLAG = re.compile(r"(?:^|,)\s*(fuzzy|obsolete)\s*(?:,|$)")
_TRUE_VALUES = {"1", "1.0", "x", "y", "yes", "t", "true", "vrai", "wahr", "verdadero", "vero", "fuzzy", "obsolete"}


def open_table(table: Table, request: DirectionRequest, overrides: LayoutOverrides) -> Corpus:
    name, layout = str(table), infer_layout(table, request, overrides)
    header, columns = layout.header, layout.columns
    if layout.title_row_count:
        logger.info("%s: skipped %d row(s) above the table", name, layout.title_row_count)
    if layout.language_columns:
        return _open_multilingual_table(table, layout, request)

    sides = [
        CorpusSide(header[index] or f"column {index + 1}", Heading.parse(header[index]).language) for index in columns
    ]
    direction = choose_direction(name, sides, request, layout.reason)
    source_column, target_column = columns[direction.source], columns[direction.target]
    if overrides.columns and source_column != columns[0]:
        raise UserError(
            f"{name}: --columns makes {sides[0].label} the source, but the languages make it the target. "
            "Swap the column numbers."
        )

    def read_pairs(skipped: SkipCounts) -> Iterator[Pair]:
        for row in _read_data_rows(table, layout, skipped):
            source, target = row[source_column].strip(), row[target_column].strip()
            if source or target:
                yield source, target

    return direction.build_corpus(read_pairs)


def _open_multilingual_table(table: Table, layout: TableLayout, request: DirectionRequest) -> Corpus:
    column_pairs = list(zip(layout.language_columns, layout.columns, strict=True))

    def read_units(skipped: SkipCounts) -> Iterator[TranslationUnit]:
        for row in _read_data_rows(table, layout, skipped):
            yield {row[language].strip(): row[text] for language, text in column_pairs if row[language].strip()}

    first_tag = next((tag for unit in read_units(Counter()) for tag in unit), None)
    return open_units(str(table), read_units, request, first_tag)


def _read_data_rows(table: Table, layout: TableLayout, skipped: SkipCounts) -> Iterator[Row]:
    """Yields the usable rows below the header, each with at least a cell for every column."""
    width, first_overlong_row = len(layout.header), 0
    flag_labels = {
        column: label
        for column, label in enumerate(layout.header)
        if column not in layout.columns and (_FLAG_LABEL.fullmatch(label) or label.lower() in _STATUS_LABELS)
    }
    rows = islice(read_rows(table, layout.dialect), layout.first_row_index, None)
    for row_number, row in enumerate(rows, layout.first_row_index + 1):
        if len(row) < width:
            if row == ["```"]:  # the end of a pasted Markdown code block
                continue
            row = row + [""] * (width - len(row))
        elif len(row) > width and layout.dialect and count_filled_cells(row[width:]):
            # The text contains a delimiter, so the boundary between source and target is unknown.
            first_overlong_row = first_overlong_row or row_number
            skipped[f"with more than {width} cells (the first is row {first_overlong_row})"] += 1
            continue
        if flag_labels and (flag := _find_flag(row, flag_labels)):
            skipped[flag] += 1
        else:
            yield row


def _find_flag(row: Row, flag_labels: dict[int, str]) -> str | None:
    """Returns "fuzzy" or "obsolete" if the row is marked so."""
    for column, label in flag_labels.items():
        value = row[column].strip().lower()
        if match := (value in _TRUE_VALUES and _FLAG_LABEL.fullmatch(label)) or _STATUS_FLAG.search(value):
            return match[1].lower()
    return None
