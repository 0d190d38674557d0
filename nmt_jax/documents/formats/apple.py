"""Apple's .strings files, whose entries are `"key" = "value";`."""

import re
from collections.abc import Iterator

from nmt_jax.documents.messages import MessageContext, build_message
from nmt_jax.documents.placeholders import get_resource_syntax
from nmt_jax.documents.segments import Document, Languages
from nmt_jax.documents.source_text import SourceText, read_source_text
from nmt_jax.documents.string_literals import escape_string, unescape_string
from nmt_jax.documents.templates import Span, make_escaped_template
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

_SPACE = r"(?:\s|/\*.*?\*/|//[^\n]*+)*+"
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w.$:/-]++"""
_ENTRY = re.compile(
    rf"{_SPACE}(?:(?P<key>{_STRING}){_SPACE}(?:={_SPACE}(?P<value>{_STRING}){_SPACE})?;|(?P<error>.)|\Z)", re.DOTALL
)


def read_apple_strings(file: InputFile, languages: Languages) -> Document:
    source = read_source_text(file)
    return source.build_document(_find_spans(source, languages))


def _find_spans(source: SourceText, languages: Languages) -> Iterator[Span]:
    for entry in _ENTRY.finditer(source.text):
        if entry["error"]:
            line_number = source.get_line_number(entry.start("error"))
            raise UserError(f'{source.name}, line {line_number}: not valid .strings syntax. Expected "key" = "value";')
        if entry["value"]:
            key, value = (_parse_literal(entry[group]) for group in ("key", "value"))
            context = MessageContext(source.name, languages, key, source.get_line_number(entry.start("value")))
            template = build_message(value, context, get_resource_syntax(value))
            yield Span(*entry.span("value"), make_escaped_template(entry["value"], value, template, _write_literal))


def _parse_literal(literal: str) -> str:
    return unescape_string(literal[1:-1]) if literal[0] in "\"'" else literal


def _write_literal(value: str) -> str:
    return '"' + escape_string(value, quotes='"', unicode_prefix="U") + '"'
