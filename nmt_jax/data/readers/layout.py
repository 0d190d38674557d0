"""Infers a table's layout: its delimiter, its header, and the columns of its pairs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from nmt_jax.data.corpus import NotACorpusError
from nmt_jax.data.readers.columns import select_text_columns
from nmt_jax.data.readers.delimited import Dialect, read_delimited_rows
from nmt_jax.data.readers.dialect import SAMPLE_ROW_COUNT, infer_dialect
from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.header import MAX_TITLE_ROWS, Row, count_filled_cells, find_header, index_columns_by_role
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class LayoutOverrides:
    """The values of --delimiter, --header and --columns. What is not set is inferred."""

    delimiter: str | None = None
    header: bool | None = None
    columns: Sequence[int] = ()  # of the source and the target, from 1

    def __post_init__(self) -> None:
        if self.delimiter is not None and (not self.delimiter or set(self.delimiter) & set('"\r\n')):
            raise UserError(f"--delimiter must be text without quotation marks or line breaks, got {self.delimiter!r}.")
        if self.columns and not (len(self.columns) == len(set(self.columns)) == 2 and min(self.columns) >= 1):
            raise UserError(f"--columns must be two different numbers, counted from 1, got {list(self.columns)}.")


@dataclass(frozen=True)
class ParsedTable:
    """A table whose format already separates its cells, such as a workbook or a list of records."""

    name: str
    read_rows: Callable[[], Iterator[Row]]
    has_header: bool = False  # the format guarantees that the first row is a header

    def __str__(self) -> str:
        return self.name


type Table = InputFile | ParsedTable


@dataclass(frozen=True)
class TableLayout:
    dialect: Dialect | None  # None for a ParsedTable
    header: Row  # a label for each column, "" where there is none
    title_row_count: int  # non-blank rows above the table
    first_row_index: int  # of the data
    columns: list[int]  # the candidates for source and target, the default source first
    reason: str  # for that default
    language_columns: list[int]  # if each row names its languages: a column for each of `columns`


def read_rows(table: Table, dialect: Dialect | None) -> Iterator[Row]:
    if isinstance(table, ParsedTable):
        return table.read_rows()
    assert dialect is not None
    return read_delimited_rows(table, dialect)


def infer_layout(table: Table, request: DirectionRequest, overrides: LayoutOverrides) -> TableLayout:
    """Infers what `overrides` leaves unset from the first rows. Raises UserError if two readings are plausible."""
    name, dialect = str(table), None
    if isinstance(table, InputFile):
        dialect = infer_dialect(table, request, _DELIMITER_NAMES.get(overrides.delimiter or "", overrides.delimiter))
    sample = list(islice(read_rows(table, dialect), SAMPLE_ROW_COUNT))

    # A title fills one cell, and a header or a pair at least two.
    top_index = next((index for index, row in enumerate(sample[:MAX_TITLE_ROWS]) if count_filled_cells(row) > 1), 0)
    header_index = None if overrides.header is False else find_header(sample, request)
    if isinstance(table, ParsedTable) and table.has_header:
        header_index = 0
    elif overrides.header and header_index is None and sample:
        header_index = top_index
    header = [] if header_index is None else [cell.strip() for cell in sample[header_index]]
    top_index = top_index if header_index is None else header_index
    first_row_index = top_index + (header_index is not None)
    body = [row for row in sample[first_row_index:] if count_filled_cells(row)]
    header += [""] * (_infer_width(name, header, body, dialect) - len(header))

    roles, language_columns = index_columns_by_role(header), []
    if overrides.columns:
        if max(overrides.columns) > len(header):
            raise UserError(f"{name} has {len(header)} columns, but --columns names column {max(overrides.columns)}.")
        columns, reason = [number - 1 for number in overrides.columns], "as --columns specifies"
    elif {"source", "target", "source language", "target language"} <= roles.keys():
        columns, reason = [roles["source"], roles["target"]], "as the header declares"
        language_columns = [roles["source language"], roles["target language"]]
    else:
        columns, reason = select_text_columns(name, header, body, request)
    if len(columns) < 2:
        raise NotACorpusError(
            f"{name} does not have two columns of text. Give a table of pairs, two aligned text files, or --columns."
        )
    title_row_count = sum(bool(count_filled_cells(row)) for row in sample[:top_index])
    return TableLayout(dialect, header, title_row_count, first_row_index, columns, reason, language_columns)


def _infer_width(name: str, header: Row, body: Sequence[Row], dialect: Dialect | None) -> int:
    width_counts = Counter(map(len, body))
    width = max(width_counts, key=lambda width: (width_counts[width], width), default=0)
    if not (header and dialect and dialect.delimiter in (",", ";")):
        return max(width, len(header))
    # Cells beyond the header are more likely fragments of sentences than an unlabelled column.
    if width > len(header) and 2 * sum(bool(count_filled_cells(row[len(header) :])) for row in body) > len(body):
        raise UserError(
            f"{name}: most rows have more cells than the header's {len(header)}. "
            f"Label every column, and put quotation marks around each text that contains '{dialect.delimiter}'."
        )
    return len(header)
