"""Splits the lines of a CSV or TSV file into rows, given its dialect."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from nmt_jax.data.readers.header import Row
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile
from nmt_jax.file_io.text_decoding import MAX_LINE_CHARACTERS

MAX_ROW_CHARACTERS = MAX_LINE_CHARACTERS
_QUOTED_CELL = re.compile(r'\s*"((?:[^"]|"")*+)"\s*')


class CellTooLongError(UserError):
    """A quoted cell spans more than MAX_ROW_CHARACTERS."""


class Quoting(Enum):
    """The meaning of quotation marks in a file."""

    NONE = auto()  # they are always text
    AS_NEEDED = auto()  # they are text, except around a delimiter, a line break or a doubled quotation mark
    ASSUMED = auto()  # they enclose cells, as is conventional for the delimiter
    CONFIRMED = auto()  # they enclose cells, as other rows of the file show


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: Quoting
    width: int | None = None  # the usual number of cells in a row, once it is known
    is_spaced: bool = False  # a space follows most delimiters


def read_delimited_rows(file: InputFile, dialect: Dialect) -> Iterator[Row]:
    """Yields the file's rows. Quotation marks that do not form a well-formed row are text."""
    csv.field_size_limit(max(csv.field_size_limit(), 3 * MAX_ROW_CHARACTERS))
    delimiter, quoting, width = dialect.delimiter, dialect.quoting, dialect.width
    lines = file.read_lines()
    pushed_back: list[str] = []
    line_number = 0

    def read_record_lines(consumed: list[str]) -> Iterator[str]:
        """Feeds the csv module from `consumed[0]` on, and appends each further line to `consumed`."""
        quote_count = character_count = boundary_count = 0
        # A row has two cell boundaries for each column. Stopping there keeps the time linear in the file's size.
        while consumed[-1] and boundary_count <= 2 * (width or 50):
            line = consumed[-1]
            quote_count += line.count('"')
            boundary_count += '"' in line.replace('""', "")
            character_count += len(line)
            if character_count > MAX_ROW_CHARACTERS and len(consumed) > 1:
                if not resemble_rows(consumed, dialect):
                    raise CellTooLongError(
                        f"{file}, line {line_number}: a quoted cell is longer than the limit of "
                        f"{MAX_ROW_CHARACTERS:,} characters. Split it, or add the missing quotation mark."
                    )
                return
            # The csv module would end the row at a stray CR, and reject a space after the closing quotation mark.
            yield line.rstrip("\r\n" if quote_count % 2 else " \r\n").replace("\r", " ") + "\n"
            consumed.append(pushed_back.pop() if pushed_back else next(lines, ""))

    while line := pushed_back.pop() if pushed_back else next(lines, ""):
        line_number += 1
        row = line.rstrip("\r\n").split(delimiter)
        if '"' not in line or quoting is Quoting.NONE:
            yield row
        elif quoting is Quoting.AS_NEEDED and len(row) == width and not _is_unclosed(row[-1]):
            yield [_unescape_cell(cell) for cell in row]
        else:
            consumed = [line]
            reader = csv.reader(read_record_lines(consumed), delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                record = next(reader)
            except csv.Error:
                record = []
            if not record or (len(consumed) > 1 and _spans_separate_rows(record, consumed, dialect)):
                pushed_back.extend(filter(None, reversed(consumed[1:])))
                yield row
                continue
            if quoting is Quoting.ASSUMED and resemble_rows(consumed, dialect):
                raise UserError(
                    f"{file}, lines {line_number} to {line_number + len(consumed) - 1} are ambiguous: one quoted cell, "
                    f"or separate rows.\nFor one cell add --delimiter '{delimiter}'; for rows, save the file as TSV."
                )
            line_number += len(consumed) - 1
            yield record


def resemble_rows(lines: Sequence[str], dialect: Dialect) -> bool:
    """Whether most of the lines that a quotation spans could each be a row."""

    def resembles_row(line: str) -> bool:
        cells = line.split(dialect.delimiter)
        # Punctuation inside a cell is followed by a space, which distinguishes it unless the delimiters are too.
        has_punctuation = not dialect.is_spaced and any(cell.startswith(" ") for cell in cells[1:])
        return len(cells) == (dialect.width or len(cells)) > 1 and all(map(str.strip, cells)) and not has_punctuation

    return len(lines) > 1 and sum(map(resembles_row, lines)) >= 0.8 * len(lines)


def _spans_separate_rows(record: Row, lines: Sequence[str], dialect: Dialect) -> bool:
    """Whether what parsed as a multi-line record is really a quotation that opens in one row and closes in another."""
    if dialect.width is None:
        return False
    full_row_count = sum(line.count(dialect.delimiter) + 1 == dialect.width for line in lines)
    return len(record) != dialect.width or (dialect.quoting is Quoting.AS_NEEDED and full_row_count > 1)


def _is_unclosed(cell: str) -> bool:
    return cell.startswith('"') and cell.count('"') % 2 == 1


def _unescape_cell(cell: str) -> str:
    """Spreadsheets quote a TSV cell that contains quotation marks, and double each of them."""
    match = _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"') if match and '""' in match[1] else cell
