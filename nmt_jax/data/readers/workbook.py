"""Reads Excel workbooks."""

import io
import logging
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from nmt_jax.data.corpus import Corpus
from nmt_jax.data.readers.dialect import SAMPLE_ROW_COUNT
from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.header import Row, count_filled_cells, find_header
from nmt_jax.data.readers.layout import LayoutOverrides, ParsedTable
from nmt_jax.data.readers.tables import open_table
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

logger = logging.getLogger(__name__)


def open_workbook(file: InputFile, request: DirectionRequest, overrides: LayoutOverrides) -> Corpus:
    """Reads the sheet that looks most like a table of pairs, and any other with the same header."""
    with file.open() as stream:
        content = io.BytesIO(stream.read())
    with _convert_parse_errors(file), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no text
        file.check_unpacked_size(sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets

    def read_sheet_rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs write wrong dimensions
        with _convert_parse_errors(file):
            for values in sheet.iter_rows(values_only=True):
                yield [_convert_to_text(value) for value in values]

    samples = {sheet: list(islice(read_sheet_rows(sheet), SAMPLE_ROW_COUNT)) for sheet in sheets}
    first_row_indices = {
        sheet: index + 1 for sheet in sheets if (index := find_header(samples[sheet], request)) is not None
    }
    headers = {
        sheet: [cell.strip().lower() for cell in samples[sheet][start - 1]]
        for sheet, start in first_row_indices.items()
    }
    pair_counts = {sheet: sum(count_filled_cells(row) > 1 for row in sample) for sheet, sample in samples.items()}
    main_sheet = max(sheets, key=lambda sheet: (sheet in headers, pair_counts[sheet]))
    selected_sheets = [sheet for sheet in headers if headers[sheet] == headers[main_sheet]] or [main_sheet]
    if len(sheets) > 1:
        skipped_titles = ", ".join(sheet.title for sheet in sheets if sheet not in selected_sheets) or "none"
        logger.info(
            "%s: sheets read: %s; skipped: %s",
            file,
            ", ".join(sheet.title for sheet in selected_sheets),
            skipped_titles,
        )

    def read_rows() -> Iterator[Row]:
        yield from read_sheet_rows(selected_sheets[0])
        for sheet in selected_sheets[1:]:
            yield from islice(read_sheet_rows(sheet), first_row_indices[sheet], None)

    return open_table(ParsedTable(str(file), read_rows), request, overrides)


def _convert_to_text(value: object) -> str:
    if isinstance(value, str):
        return str(unescape(value)).replace("\r\n", "\n")
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)


@contextmanager
def _convert_parse_errors(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # openpyxl propagates any exception from a corrupt part
        raise UserError(f"{file} cannot be read as a workbook ({error}). Save it again as .xlsx.") from None
