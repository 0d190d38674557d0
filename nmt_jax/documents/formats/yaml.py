"""YAML. String scalars are translated; keys, comments, anchors, aliases and values of other types stay."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import yaml

from nmt_jax.documents.formats.key_value import StringValue, find_value_spans
from nmt_jax.documents.segments import Document, Languages, check_nesting_depth
from nmt_jax.documents.source_text import SourceText, build_language_label, read_source_text
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING_TAG = "tag:yaml.org,2002:str"
_RESOLVER = yaml.resolver.Resolver()
_PROPERTIES = re.compile(r"(?:[&!]\S*+(?:\s|#.*+)*+)*+")  # an anchor and a tag
_ROOT_KEY = re.compile(r"""(?:\s|#.*+|---)*+(?P<quote>["']?)(?P<key>[\w-]++)(?P=quote) *+:""")
_UNPRINTABLE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SAFE_PLAIN = re.compile(r"[^\W_](?:[^:#]|:(?=\S)|(?<=\S)#)*+(?<!\s)")


@dataclass
class _Collection:
    offset: int
    is_mapping: bool
    is_flow: bool
    is_in_key: bool
    node_count: int = 0
    key: str = ""
    key_span: tuple[int, int] | None = None


def read_yaml(file: InputFile, languages: Languages) -> Document:
    source = read_source_text(file)
    try:
        values = list(_find_strings(source))
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        location = f"{file}, line {mark.line + 1}" if mark else file
        raise UserError(f"{location}: not valid YAML ({problem or str(error).splitlines()[0]}).") from None
    spans = list(find_value_spans(source, values, languages))
    # In a Rails file, all strings are below one root key, which is the locale.
    root = _ROOT_KEY.match(source.text)
    if root and all(len(value.path) > 1 and value.path[0] == root["key"] for value in values):
        write_tag = str if root["quote"] else lambda tag: tag if _is_plain_string(tag) else f'"{tag}"'  # `no` is false
        spans += build_language_label(source.text, *root.span("key"), languages, write_tag)
    return source.build_document(spans)


def _find_strings(source: SourceText) -> Iterator[StringValue]:
    """Reads parser events, so no alias is expanded and no object is constructed."""
    stack = [_Collection(-1, False, False, False)]
    for event in yaml.parse(source.text, _LOADER):
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        if not isinstance(event, yaml.NodeEvent):
            continue
        parent, start, end = stack[-1], event.start_mark.index, event.end_mark.index
        is_key = parent.is_mapping and parent.node_count % 2 == 0
        if is_key:
            parent.key, parent.key_span = getattr(event, "value", ""), (start, end)
        elif not parent.is_mapping:
            parent.key = str(parent.node_count)
        parent.node_count += 1
        if isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            stack.append(_Collection(start, is_mapping, bool(event.flow_style), parent.is_in_key or is_key))
            check_nesting_depth(len(stack) - 1, source.name)
        elif isinstance(event, yaml.ScalarEvent) and not is_key and not parent.is_in_key and _is_text(event):
            start = next(_PROPERTIES.finditer(source.text, start, end)).end()
            literal = source.text[start:end].rstrip(" \t\r\n")
            escape = partial(_write_scalar, literal, event.value, parent.is_flow, source.newline)
            # An entry with an anchor is not copied or removed as a plural form.
            key_span = None if event.anchor else parent.key_span
            path = tuple(collection.key for collection in stack[1:])
            delimiter = "," if parent.is_flow else source.newline
            span = start, start + len(literal)
            yield StringValue((parent.offset, len(stack)), path, key_span, *span, event.value, escape, delimiter)


def _is_text(event: yaml.ScalarEvent) -> bool:
    if event.tag not in (None, "!", _STRING_TAG) or not event.value.strip():
        return False
    return bool(event.style) or (_is_plain_string(event.value) and not event.value.startswith(":"))  # a Ruby symbol


def _is_plain_string(text: str) -> bool:
    return bool(_RESOLVER.resolve(yaml.ScalarNode, text, (True, False)) == _STRING_TAG)


def _write_scalar(literal: str, source_value: str, is_flow: bool, newline: str, value: str) -> str:
    """Writes `value` in the style of `literal` if that can represent it, and otherwise in double quotes."""
    style = literal[0]
    if style in "|>":
        header, _, body = literal.partition("\n")
        indentation = re.findall(r"(?m)^ *(?=\S)", body)[0]
        text = value.rstrip("\n")
        lines = text.split("\n")
        is_simple = not re.match(r".[+-]?\d", header) and text[:1].strip() and not _UNPRINTABLE.search("".join(lines))
        if style == ">":  # a single line break is folded, and a blank line is kept as one
            is_simple = is_simple and not any(line.startswith(" ") for line in lines)
            lines = re.sub("\n+", "\n\\g<0>", text).split("\n")
        if is_simple and value[len(text) :] == source_value[len(source_value.rstrip("\n")) :]:
            return newline.join([header.rstrip("\r"), *(line and indentation + line for line in lines)])
    elif not _UNPRINTABLE.search(value):
        if style == "'":
            return "'" + value.replace("'", "''") + "'"
        is_plain = _SAFE_PLAIN.fullmatch(value) and _is_plain_string(value) and value.lower() not in ("y", "n")
        if style != '"' and is_plain and not (is_flow and re.search(r"[,\[\]{}?:]", value)):
            return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**31).rstrip("\n")
