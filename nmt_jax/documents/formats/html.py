"""HTML pages and fragments. The markup is copied byte for byte, and is never parsed into a tree and rewritten."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

import webencodings

from nmt_jax.documents.formats.html_tokens import ElementStack, Token
from nmt_jax.documents.segments import (
    Code,
    CodeKind,
    Document,
    Languages,
    Parts,
    Segment,
    has_letters,
    join_parts,
    normalize_parts,
)
from nmt_jax.documents.source_text import SourceText, build_language_label, read_source_text
from nmt_jax.documents.templates import Span, Template, make_segment_template, splice_spans
from nmt_jax.file_io.input_files import InputFile

# Expressions and statements of Jinja, Django, Liquid, Handlebars, Vue and ERB, in which nothing may be escaped.
TEMPLATE_TAG = r"\{\{(?:[^{}]|\{[^{}]*+\})*+\}\}|\{%(?:[^%{]|%(?!\})|\{(?!%))*+%\}|\{#[^{}]*+\}|<%[^%]*+%>"

_WHITESPACE = " \t\n\f\r"
_TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "label", "aria-label", "aria-description", "aria-placeholder"}
_TEXT_METADATA = {"description", "keywords", "og:title", "og:description", "twitter:title", "twitter:description"}
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""")
_DECLARED_ENCODING = re.compile(rb"""<(?:meta\b[^>]*?charset|\?xml[^>]*?encoding)\s*=\s*["']?([\w.:-]+)""", re.I)
_ROOT_TAG = re.compile(r"(?:[^<]++|<!--.*?-->|<[!?][^>]*+>)*+<html(\s[^>]*+)>", re.IGNORECASE | re.DOTALL)
_TAG_KINDS = {"start": CodeKind.START, "end": CodeKind.END}


def read_html(file: InputFile, languages: Languages) -> Document:
    source = read_source_text(file, find_declared_encoding(file))
    spans = list(find_html_spans(source, ElementStack(source.name), 0, len(source.text)))
    return source.build_document([*spans, *_find_language_labels(source.text, languages)])


def parse_html(text: str) -> Template:
    source = SourceText("the HTML", text)
    return splice_spans(text, find_html_spans(source, ElementStack(source.name), 0, len(text)))


def find_html_spans(source: SourceText, stack: ElementStack, start: int, end: int) -> Iterator[Span]:
    """A span for each run of text and inline elements, and for each other tag that has text in its attributes."""
    tokens = (
        token._replace(start=start + token.start, end=start + token.end)
        for token in stack.read_tokens(source.text[start:end])
    )
    for is_inline, group in groupby(tokens, lambda token: token.is_inline):
        for run in _split_link_list(source.text, list(group)) if is_inline else ([token] for token in group):
            if any(_has_text(source.text, token) for token in run):
                yield _build_run(source, run)
            else:
                yield from (span for token in run for span in find_attribute_spans(source, token))


def find_attribute_spans(source: SourceText, token: Token, line_number: int = 0) -> Iterator[Span]:
    if not (token.attributes and token.is_translatable) or token.name == "link":  # whose title names a style sheet
        return
    names = set(_TEXT_ATTRIBUTES)
    if token.name == "input" and token.attributes.get("type", "").lower() in ("button", "reset", "submit"):
        names.add("value")
    if token.name == "meta" and (token.attributes.get("name") or token.attributes.get("property")) in _TEXT_METADATA:
        names.add("content")
    for match in _ATTRIBUTE.finditer(source.text, token.start + 1 + len(token.name), token.end):
        # Unbalanced braces: a quotation mark within a template tag has ended the value early.
        if match[2] and match[1].lower() in names and match[2].count("{") == match[2].count("}"):
            location = line_number or source.get_line_number(match.start())
            yield Span(*match.span(2), _build_attribute(match[2], match[1], location))


def find_declared_encoding(file: InputFile) -> str | None:
    """The encoding that a <meta> tag or an XML declaration names."""
    with file.open() as stream:
        match = _DECLARED_ENCODING.search(stream.read(2048))
    encoding = match and webencodings.lookup(match[1].decode())
    if not encoding or encoding.name.startswith(("utf-16", "replacement", "x-user")):  # not what was just matched
        return None
    return str(encoding.codec_info.name)


def unescape_text(text: str) -> str:
    return html.unescape(re.sub(r"&#0*+([0-9]{8})[0-9]*+|&#0+(?=[0-9])", r"&#\1", text))  # `int` limits its digits


def _find_language_labels(text: str, languages: Languages) -> Iterator[Span]:
    root = _ROOT_TAG.match(text)
    for match in _ATTRIBUTE.finditer(text, *root.span(1)) if root else ():
        if match[1].lower() in ("lang", "xml:lang") and match[2]:
            quote_length = match[2][0] in "\"'"
            yield from build_language_label(text, match.start(2) + quote_length, match.end(2) - quote_length, languages)


def _split_link_list(text: str, run: list[Token]) -> Iterator[list[Token]]:
    """Splits a run whose words are all within links, such as a navigation bar, after each link."""
    ends, is_in_link = [], False
    for index, token in enumerate(run):
        if token.name == "a":
            is_in_link = token.type == "start"
            ends += [] if is_in_link else [index + 1]
        elif not is_in_link and _has_text(text, token):
            ends = []
            break
    yield from filter(None, (run[start:end] for start, end in zip([0, *ends], [*ends, len(run)], strict=True)))


def _has_text(text: str, token: Token) -> bool:
    return (
        token.type == "text" and token.is_translatable and has_letters([unescape_text(text[token.start : token.end])])
    )


def _build_run(source: SourceText, run: list[Token]) -> Span:
    # Outer whitespace stays outside the span, so that the indentation is preserved.
    text = source.text
    markup = text[run[0].start : run[-1].end].strip(_WHITESPACE)
    start = text.index(markup[0], run[0].start)
    end = start + len(markup)
    parts: list[str | Code] = []
    nested = {}
    for token_type, group in groupby(run, lambda token: token.type if token.is_translatable else "protected"):
        tokens = list(group)
        merged = text[max(start, tokens[0].start) : min(end, tokens[-1].end)]
        if token_type == "text":
            parts += _split_text(merged)
        elif token_type == "protected":
            parts.append(Code(merged, CodeKind.NAME))
        else:
            for token in tokens:
                parts.append(code := make_tag_code(text, token))
                if spans := list(find_attribute_spans(source, token)):
                    nested[code] = splice_spans(text, spans, token.start, token.end)
    segment = Segment(normalize_parts(parts), line_number=source.get_line_number(start))
    return Span(start, end, make_segment_template(markup, segment, _write_text, nested))


def _split_text(markup: str) -> Parts:
    pieces: list = re.split(f"({TEMPLATE_TAG})", markup)
    pieces[::2] = [unescape_text(re.sub(f"[{_WHITESPACE}]+", " ", piece)) for piece in pieces[::2]]
    pieces[1::2] = map(make_template_code, pieces[1::2])
    return normalize_parts(pieces)


def make_tag_code(text: str, token: Token) -> Code:
    return Code(text[token.start : token.end], _TAG_KINDS.get(token.type, CodeKind.STANDALONE), token.name)


def make_template_code(tag: str) -> Code:
    is_expression = tag.startswith("<%=") or (tag.startswith("{{") and tag[2] not in "#/^!<%")
    return Code(tag, CodeKind.NAME) if is_expression else Code(tag, CodeKind.STANDALONE, is_ordered=True)


def _write_text(parts: Parts) -> str:
    return join_parts(parts, _escape_text)


def _escape_text(text: str) -> str:
    """Also escapes a brace that would open a template tag, and the no-break space, which is invisible."""
    return re.sub(r"\{(?=[{%#])", "&#123;", html.escape(text, quote=False)).replace("\xa0", "&#160;")


def _build_attribute(value: str, name: str, line_number: int) -> Template:
    """`value` includes its quotation marks, if it has any."""
    is_quoted = len(value) > 1 and value[0] in "\"'" and value[-1] == value[0]
    quote = value[0] if is_quoted else '"'

    def write(parts: Parts) -> str:
        return quote + join_parts(parts, lambda text: _escape_text(text).replace(quote, html.escape(quote))) + quote

    return make_segment_template(
        value, Segment(_split_text(value[1:-1] if is_quoted else value), name, line_number), write
    )
