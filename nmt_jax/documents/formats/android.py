"""Android's strings.xml: strings, string arrays and plurals."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from xml.parsers import expat

from nmt_jax.documents.formats.html import find_declared_encoding
from nmt_jax.documents.messages import MessageContext, build_message, find_placeholders
from nmt_jax.documents.placeholders import DEFAULT_SYNTAX, Syntax, get_resource_syntax
from nmt_jax.documents.plurals import CATEGORIES, PluralEntry, build_plural_spans
from nmt_jax.documents.segments import (
    Code,
    CodeKind,
    Document,
    InapplicableDocumentError,
    Languages,
    Parts,
    Segment,
    check_nesting_depth,
    get_codes,
    join_parts,
    normalize_parts,
)
from nmt_jax.documents.source_text import SourceText, read_source_text
from nmt_jax.documents.string_literals import escape_string, unescape_string
from nmt_jax.documents.templates import Span, Template, make_constant, make_escaped_template, make_segment_template
from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

_ATTRIBUTE = re.compile(r"""([^\s=]++)\s*+=\s*+(["'])(.*?)\2""", re.DOTALL)
_CHARACTER_ENTITY = re.compile("&(?:#|(?:amp|lt|gt|quot|apos);)")
_CDATA_START, _CDATA_END = "<![CDATA[", "]]>"


@dataclass
class _Element:
    name: str
    start: int
    content_start: int
    attributes: dict[str, re.Match[str]]
    content_end: int = 0
    end: int = 0
    children: list["_Element | Code | str"] = field(default_factory=list)

    def get_attribute(self, name: str) -> str:
        return self.attributes[name][3] if name in self.attributes else ""

    def find_children(self, *names: str) -> list["_Element"]:
        """Those with one of `names` that are translatable."""
        children = (child for child in self.children if isinstance(child, _Element) and child.name in names)
        return [child for child in children if child.get_attribute("translatable") != "false"]


def read_android_resources(file: InputFile, languages: Languages) -> Document:
    source = read_source_text(file, find_declared_encoding(file))
    root = _parse_elements(source)
    if not any(isinstance(child, _Element) and child.name == "resources" for child in root.children):
        raise InapplicableDocumentError(
            f"{file}: .xml files cannot be translated, except Android resources, whose root element is <resources>. "
            "If it is XLIFF, give it the extension .xlf.",
            reason="not a supported format",
        )
    elements = (
        element
        for resources in root.find_children("resources")
        for element in resources.find_children("string", "string-array", "plurals")
    )
    return source.build_document(span for element in elements for span in _find_spans(source, element, languages))


def _parse_elements(source: SourceText) -> _Element:
    """With only a default handler, expat reports each token as it is written, and expands no entity in content."""
    tokens: list[str] = []
    parser = expat.ParserCreate()
    parser.DefaultHandler = tokens.append
    try:
        parser.Parse(source.text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise UserError(f"{source.name}, line {error.lineno}: not well-formed XML ({cause}).") from None
    stack, end, is_in_cdata = [_Element("", 0, 0, {})], 0, False
    for token in tokens:
        start, end, children = end, end + len(token), stack[-1].children
        if token == (_CDATA_END if is_in_cdata else _CDATA_START):
            is_in_cdata = not is_in_cdata
            children.append(Code(token, CodeKind.START if is_in_cdata else CodeKind.END, _CDATA_START))
        elif is_in_cdata or token[0] not in "<&":
            children.append(token)
        elif token[0] == "&":
            children.append(html.unescape(token) if _CHARACTER_ENTITY.match(token) else Code(token, CodeKind.NAME))
        elif token[1] in "!?":
            children.append(Code(token, CodeKind.STANDALONE))
        else:
            if token[1] != "/":
                name = re.split(r"[\s/>]", token[1:], maxsplit=1)[0]
                matches = _ATTRIBUTE.finditer(source.text, start + 1 + len(name), end)
                stack.append(_Element(name, start, end, {match[1]: match for match in matches}))
                children.append(stack[-1])
                check_nesting_depth(len(stack) - 1, source.name)
            if token[1] == "/" or token.endswith("/>"):
                element = stack.pop()
                element.content_end, element.end = max(start, element.content_start), end
    return stack[0]


def _find_spans(source: SourceText, resource: _Element, languages: Languages) -> Iterator[Span]:
    key, is_formatted = resource.get_attribute("name"), resource.get_attribute("formatted") != "false"

    def build_value(element: _Element, count: int | None = None) -> Span:
        line_number = source.get_line_number(element.start)
        context = MessageContext(source.name, languages, key, line_number, count)
        return Span(
            element.content_start, element.content_end, _build_string(source.text, element, context, is_formatted)
        )

    entries = {}
    for element in [resource] if resource.name == "string" else resource.find_children("item"):
        if (category := element.get_attribute("quantity")) in CATEGORIES and category not in entries:
            content = source.text[element.content_start : element.content_end]
            placeholders = find_placeholders(content, get_resource_syntax(content))
            offset = element.attributes["quantity"].start(3)
            entries[category] = PluralEntry(
                element.start, element.end, offset, placeholders, partial(build_value, element)
            )
        else:
            yield build_value(element)
    if "other" in entries:
        yield from build_plural_spans(source.text, entries, languages)
    else:
        yield from (entry.build_value(None) for entry in entries.values())


def _build_string(text: str, element: _Element, context: MessageContext, is_formatted: bool) -> Template:
    markup = text[element.content_start : element.content_end]
    if re.fullmatch(r"\s*+[@?]\S*+\s*+", markup):  # a reference to another resource
        return make_constant(markup)
    syntax = get_resource_syntax(markup) if is_formatted else DEFAULT_SYNTAX
    parts = _unescape_parts(normalize_parts(_flatten_children(text, element)))
    if not get_codes(parts):
        value = join_parts(parts)
        template = build_message(value, context, syntax)
        return make_escaped_template(markup, value, template, lambda value: _write_parts((value,)))
    tags = set(get_codes(parts))
    parts = tuple(piece for part in parts for piece in (syntax.split_text(part) if isinstance(part, str) else [part]))

    def write(translation: Parts) -> str:
        return _write_parts(normalize_parts(_escape_part(part, tags, syntax) for part in translation))

    def is_writable(translation: Parts) -> bool:
        """A tag within a CDATA section would be text."""
        is_in_cdata = False
        for code in filter(tags.__contains__, get_codes(translation)):
            if is_in_cdata and code.markup != _CDATA_END:
                return False
            is_in_cdata = code.markup == _CDATA_START
        return syntax.is_writable(normalize_parts(" " if part in tags else part for part in translation))

    segment = Segment(parts, context.key, context.line_number, context.example_count, is_writable=is_writable)
    return make_segment_template(markup, segment, write)


def _escape_part(part: str | Code, tags: set[Code], syntax: Syntax) -> str | Code:
    """A placeholder is part of the string's value, unlike a tag."""
    if isinstance(part, str):
        return syntax.escape_text(part)
    return part if part in tags else part.markup


def _flatten_children(text: str, element: _Element) -> Iterator[str | Code]:
    for child in element.children:
        if not isinstance(child, _Element):
            yield child
        elif child.name.endswith(":g"):  # <xliff:g> marks text that is not to be translated
            codes = get_codes(get_resource_syntax(markup := text[child.start : child.end]).split_text(markup))
            kind = codes[0].kind if len(codes) == 1 else CodeKind.NAME
            yield Code(markup, kind, is_ordered=any(code.is_ordered for code in codes))
        elif child.content_end == child.end:
            yield Code(text[child.start : child.end], CodeKind.STANDALONE)
        else:
            yield Code(text[child.start : child.content_start], CodeKind.START, child.name)
            yield from _flatten_children(text, child)
            yield Code(text[child.content_end : child.end], CodeKind.END, child.name)


def _unescape_parts(parts: Parts) -> Parts:
    """Outside double quotes, which are themselves dropped, whitespace collapses."""
    unescaped: list[str | Code] = []
    is_quoted = False
    for index, part in enumerate(parts):
        if isinstance(part, Code):
            unescaped.append(part)
            continue
        part = part.lstrip(" \t\r\n") if index == 0 else part
        part = part.rstrip(" \t\r\n") if index == len(parts) - 1 else part
        for piece in re.findall(r'"|(?:[^"\\]|\\.?)++', part, re.DOTALL):
            is_quoted ^= piece == '"'
            if piece != '"':
                unescaped.append(unescape_string(piece if is_quoted else re.sub(r"[ \t\r\n]+", " ", piece)))
    return normalize_parts(unescaped)


def _write_parts(parts: Parts) -> str:
    pieces, is_in_cdata = [], False
    for part in parts:
        if isinstance(part, Code):
            is_in_cdata = part.markup == _CDATA_START
            pieces.append(part.markup)
            continue
        text = re.sub("(?<= ) ", r"\\u0020", escape_string(part, quotes="\"'", unicode_prefix="u"))
        pieces.append(text.replace("]]>", r"]]\u003E") if is_in_cdata else html.escape(text, quote=False))
    markup = re.sub(r"\A | \Z", r"\\u0020", "".join(pieces))
    return re.sub(r"\A(<!\[CDATA\[)?(?=[@?])", r"\g<0>\\", markup)
