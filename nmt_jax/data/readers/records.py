"""Reads JSON, JSON Lines and Parquet: records with named fields, flat or in Hugging Face's `translation` form."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from nmt_jax.data.corpus import Corpus, NotACorpusError
from nmt_jax.data.readers.dialect import SAMPLE_ROW_COUNT
from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.header import Row, find_header
from nmt_jax.data.readers.layout import LayoutOverrides, ParsedTable
from nmt_jax.data.readers.tables import open_table
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

MAX_JSON_CHARACTERS = 2**30  # for a document on a single line

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile("[\ud800-\udfff]")


def open_json(file: InputFile, request: DirectionRequest, overrides: LayoutOverrides) -> Corpus:
    first_lines = list(islice((line for line in file.read_lines(MAX_JSON_CHARACTERS) if line.strip()), 2))
    if len(first_lines) == 2 and re.fullmatch(r"\{.*\}|\[.*\]", first_lines[0].strip()):
        return open_records(str(file), lambda: _read_json_lines(file), request, overrides)
    records = _read_json_document(file, request)
    return open_records(str(file), lambda: iter(records), request, overrides)


def open_parquet(file: InputFile, request: DirectionRequest, overrides: LayoutOverrides) -> Corpus:
    import pyarrow.parquet

    def read_records() -> Iterator[Any]:
        with file.open() as stream:
            try:
                for batch in pyarrow.parquet.ParquetFile(stream).iter_batches(batch_size=10_000):
                    yield from batch.to_pylist()
            except pyarrow.ArrowException as error:
                raise UserError(f"{file} cannot be read as Parquet ({error}).\nCheck that it is complete.") from None

    return open_records(str(file), read_records, request, overrides)


def open_records(
    name: str, read_records: Callable[[], Iterator[Any]], request: DirectionRequest, overrides: LayoutOverrides
) -> Corpus:
    """Opens records that are either objects, whose keys label the columns, or lists of cells."""
    sample = list(islice(read_records(), SAMPLE_ROW_COUNT))
    has_keys = bool(sample) and isinstance(sample[0], dict)
    # The record with most fields sets the order: a field missing from the first record would reverse the direction.
    fields = sorted((_get_fields(record) for record in sample if isinstance(record, dict)), key=len, reverse=True)
    keys = list(dict.fromkeys(chain.from_iterable(fields)))
    nested = [key for key in keys if any(isinstance(record.get(key), dict | list) for record in fields)]
    if nested and sum(any(_convert_to_text(record.get(key)) for record in fields) for key in keys) < 2:
        raise NotACorpusError(
            f'{name}: "{nested[0]}" holds a list or an object. Write pairs as {{"en": "...", "fr": "..."}}.'
        )

    def read_rows() -> Iterator[Row]:
        if has_keys:
            yield keys
        for number, record in enumerate(read_records(), 1):
            if not isinstance(record, dict if has_keys else list):
                raise NotACorpusError(
                    f'{name}, record {number}: not a pair. Write each as {{"en": "...", "fr": "..."}}.'
                )
            values = map(_get_fields(record).get, keys) if isinstance(record, dict) else record
            row = [value if type(value) is str else _convert_to_text(value) for value in values]
            if _SURROGATE.search("".join(row)):
                raise UserError(f"{name}, record {number}: not valid Unicode text. Correct or remove it.")
            yield row

    return open_table(ParsedTable(name, read_rows, has_header=has_keys), request, overrides)


def _get_fields(record: dict[str, Any]) -> dict[str, Any]:
    """Returns the languages in `translation` if the record has them, else the record itself."""
    nested = record.get("translation") or record.get("translations")
    if not isinstance(nested, dict):
        return record
    # The form for a varying set of languages: two sequences.
    if nested.keys() == {"language", "translation"} and not any(
        isinstance(value, str | None) for value in nested.values()
    ):
        return dict(zip(map(_convert_to_text, nested["language"]), nested["translation"], strict=False))
    return nested


def _convert_to_text(value: object) -> str:
    if isinstance(value, bytes):  # tfds gives text as bytes; invalid UTF-8 is rejected later, as a lone surrogate
        return value.decode(errors="surrogateescape")
    return "" if isinstance(value, dict | list | None) or str(value) == "nan" else str(value)


def _read_json_lines(file: InputFile) -> Iterator[Any]:
    for number, line in enumerate(file.read_lines(), 1):
        if line := line.strip():
            try:
                yield _DECODER.decode(line)
            except (json.JSONDecodeError, RecursionError) as error:
                raise _make_syntax_error(file, number, error) from None


def _read_json_document(file: InputFile, request: DirectionRequest) -> list[Any]:
    """Returns the records of a file with one JSON value, or with several multi-line values."""
    text, values, end = "".join(file.read_lines(MAX_JSON_CHARACTERS)), [], 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = _DECODER.raw_decode(text, start.start())
            values.append(value)
    except (json.JSONDecodeError, RecursionError) as error:
        raise _make_syntax_error(file, getattr(error, "lineno", 1), error) from None
    if len(values) != 1 or not isinstance(values[0], dict | list):
        return values
    if isinstance(document := values[0], list):
        return document
    fields = _get_fields(document)
    texts = [key for key, value in fields.items() if isinstance(value, str)]
    if find_header([texts], request) == 0 and len(texts) <= 5:  # one record, and not a dictionary of words
        return [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == 1:  # {"data": [...]}
        return lists[0]
    if len(lists) == len(document) and len(set(map(len, lists))) == 1:  # {"en": [...], "fr": [...]}
        return [dict(zip(document, cells, strict=True)) for cells in zip(*lists, strict=True)]
    columns = [value for value in document.values() if isinstance(value, dict)]
    if len(columns) == len(document) > 1 and find_header([list(document)], request) == 0:  # as pandas writes a table
        return [{name: column.get(row) for name, column in document.items()} for row in columns[0]]
    raise NotACorpusError(f'{file} is not one list of pairs. Write it as [{{"en": "...", "fr": "..."}}, ...].')


def _make_syntax_error(file: InputFile, line_number: int, error: Exception) -> UserError:
    cause = getattr(error, "msg", "nested too deeply")
    return UserError(f"{file}, line {line_number}: not valid JSON ({cause}). Correct the syntax.")
