"""Nested JSON, i18next and ARB. String values are translated; keys and ARB's `@` metadata stay."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from nmt_jax.documents.formats.key_value import StringValue, find_value_spans
from nmt_jax.documents.segments import Document, Languages, check_nesting_depth
from nmt_jax.documents.source_text import SourceText, build_language_label, read_source_text
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

# The `json` module validates and unescapes, but reports no offsets.
_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+"?)(?P<colon>\s*+:)?|[\[\]{},]', re.DOTALL)
_ARB_LOCALE = re.compile(r'(?<!\\)"@@locale"\s*+:\s*+"([\w-]++)"')


@dataclass
class _Container:
    offset: int
    key: str = "0"  # of the current member, or the current index
    key_span: tuple[int, int] | None = None


def read_json(file: InputFile, languages: Languages) -> Document:
    source = read_source_text(file)
    try:
        json.loads(source.text, parse_int=str)
    except json.JSONDecodeError as error:
        raise UserError(f"{file}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        pass  # `_find_strings` reports the depth
    spans = list(find_value_spans(source, _find_strings(source), languages))
    if locale := _ARB_LOCALE.search(source.text):
        spans += build_language_label(source.text, *locale.span(1), languages, lambda tag: tag.replace("-", "_"))
    return source.build_document(spans)


def _find_strings(source: SourceText) -> Iterator[StringValue]:
    stack: list[_Container] = []
    for token in _TOKEN.finditer(source.text):
        if token[0] in ("[", "{"):
            stack.append(_Container(token.start()))
            check_nesting_depth(len(stack), source.name)
        elif token[0] in ("]", "}"):
            stack.pop()
        elif token[0] == ",":
            if stack[-1].key_span is None:
                stack[-1].key = str(int(stack[-1].key) + 1)
        elif token["colon"]:
            stack[-1].key, stack[-1].key_span = json.loads(token["string"]), token.span("string")
        elif not any(container.key.startswith("@") for container in stack):
            path = tuple(container.key for container in stack)
            parent = stack[-1] if stack else _Container(0)
            value = json.loads(token[0])
            # A file that escapes all non-ASCII characters goes on doing so.
            escape = json.dumps if token[0].isascii() and not value.isascii() else _dump_unescaped
            yield StringValue(parent.offset, path, parent.key_span, *token.span(), value, escape, ",")


def _dump_unescaped(value: str) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()  # lone surrogates
