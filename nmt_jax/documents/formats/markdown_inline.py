"""Converts inline Markdown to parts, and writes a translation so that it parses to the same parts."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.common.utils import unescapeAll
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from nmt_jax.documents.formats.html import TEMPLATE_TAG, find_attribute_spans, make_tag_code, make_template_code
from nmt_jax.documents.formats.html_tokens import CODE_ELEMENTS, ElementStack
from nmt_jax.documents.segments import MAX_NESTING_DEPTH, Code, CodeKind, Parts, Segment, join_parts, normalize_parts
from nmt_jax.documents.source_text import SourceText
from nmt_jax.documents.templates import (
    Span,
    Template,
    concatenate_templates,
    make_constant,
    make_segment_template,
    splice_spans,
)

type _Rule = Callable[[StateInline, bool], bool]

_MAX_BRACKET_DEPTH = 20  # the parser looks this far ahead at each `[`; deeper brackets are text
# Common extensions, which CommonMark takes for text. All are copied.
_EXTENSION = re.compile(
    r"(?P<line>\n?^[ \t]*+(?::::.*|!!!.*|\[![A-Za-z]++\].*|\[TOC\]|\{[%{].*[%}]\})$\n?)"
    rf"|(?P<template>{TEMPLATE_TAG}|\[\^[^\[\]\s]++\]|\{{[:.][^{{}}]*+\}})"
    r"|\$\$[^$]++\$\$|\$(?=\S)[^$\n]++(?<=\S)\$(?!\d)|\[\[[^\[\]]++\]\](?![(\[])"
    rf"|<(?P<name>{'|'.join(CODE_ELEMENTS)}|\w++(?=[^<>]*?(?:translate=[\"']?no\b|notranslate)))\b[^<>]*+>"
    r"(?:[^<]++|<(?!/?(?P=name)\b))*+</(?P=name)>",
    re.MULTILINE,
)
_SPECIAL_CHARACTER = re.compile(
    r"[\\`*\[\]<>~#${|]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|!\Z|\A[-+=:!(]|(?<=\d)[.)](?!\S)"
)
_TITLE = re.compile(r"""\s("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')\s*+\)\Z""", re.DOTALL)


class InlineContext(NamedTuple):
    environment: dict[str, Any]  # markdown-it's, with the link reference definitions
    line_number: int
    block_prefix: str | None  # what makes the text a block when it is parsed alone; None within an image


@cache
def get_parser(max_depth: int = MAX_NESTING_DEPTH + 2) -> MarkdownIt:
    """Its `parse` yields blocks only. Inline tokens record their source in `meta`."""
    parser = MarkdownIt("commonmark", {"maxNesting": max_depth}).enable(["table", "strikethrough"])
    parser.core.ruler.enableOnly(["normalize", "block"])
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.inline.ruler.before("text", "extension", _parse_extension)
    for name, rule in (
        ("backticks", rules_inline.backtick),
        ("link", rules_inline.link),
        ("image", rules_inline.image),
        ("autolink", rules_inline.autolink),
    ):
        parser.inline.ruler.at(name, _record_source(rule))
    return parser


def build_inline(content: str, context: InlineContext) -> Template:
    nested: dict[Code, Template] = {}
    parts = normalize_parts(_parse_parts(content, context, nested))
    escaped_characters = set(re.findall(r"\\([!-/:-@\[-`{-~])", content))

    @lru_cache(maxsize=1)
    def write(translation: Parts) -> str:
        """The least escaped form that parses to `translation`. Empty if none does."""
        escaped = join_parts(translation, _escape_text)
        if context.block_prefix is None:
            return escaped
        # A character that the source escapes may be special to an extension.
        plain = join_parts(
            translation, lambda text: "".join("\\" * (char in escaped_characters) + char for char in text)
        )
        starred = join_parts(map(_use_asterisks, translation), _escape_text)  # `_` does not work within a word
        return next((text for text in (plain, escaped, starred) if _parses_to(text, translation, context)), "")

    segment = Segment(parts, line_number=context.line_number, is_writable=lambda parts: bool(write(parts)))
    return make_segment_template(content, segment, lambda parts: write(parts) or content, nested)


def _parse_extension(state: StateInline, silent: bool) -> bool:
    if not (match := _EXTENSION.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("extension", "", 0).meta = {"source": match[0], "group": match.lastgroup}
    state.pos = match.end()
    return True


def _record_source(rule: _Rule) -> _Rule:
    def parse(state: StateInline, silent: bool) -> bool:
        start, token_count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) > token_count:
            if rule is rules_inline.autolink:  # one code, not a pair around text
                del state.tokens[-3:], state.tokens_meta[-3:]
                state.push("autolink", "", 0)
            token = state.tokens[-1]
            token.meta["source"] = state.src[start : state.pos]
            if rule in (rules_inline.link, rules_inline.image):
                bracket = state.src.index("[", start)
                token.meta["label_span"] = bracket + 1 - start, state.md.helpers.parseLinkLabel(state, bracket) - start
        return True

    return parse


def _parse_parts(content: str, context: InlineContext, nested: dict[Code, Template]) -> Iterator[str | Code]:
    """Adds the codes that contain text to `nested`."""
    parser = get_parser(_MAX_BRACKET_DEPTH)
    for token in parser.inline.parse(content, parser, context.environment, []):
        source = token.meta.get("source", "")
        if token.type in ("text", "text_special"):
            yield token.content
        elif token.type == "softbreak":
            yield " "
        elif token.type == "hardbreak":
            yield Code("\\\n" if "\\\n" in content else "  \n", CodeKind.STANDALONE)
        elif token.type == "link_open":
            yield Code("[", CodeKind.START, "link")
        elif token.type in ("link_close", "image", "html_inline"):
            code, template = _build_tag(token, context) if token.type == "html_inline" else _build_link(token, context)
            if template.segments:
                nested[code] = template
            yield code
        elif token.nesting:  # emphasis or strikethrough
            yield Code(token.markup, CodeKind.START if token.nesting > 0 else CodeKind.END, token.markup)
        elif token.meta.get("group") in ("line", "template"):
            is_line = token.meta["group"] == "line" and "\n" in source
            yield Code(source, CodeKind.STANDALONE, is_ordered=True) if is_line else make_template_code(source)
        else:
            yield Code(source if token.type == "extension" else re.sub(r"\n[ \t]*", " ", source), CodeKind.NAME)


def _build_link(token: Token, context: InlineContext) -> tuple[Code, Template]:
    """The end of a link, or a whole image."""
    source, (label_start, label_end) = token.meta["source"], token.meta["label_span"]
    label, destination = source[label_start:label_end], source[label_end:]
    if destination in ("]", "][]"):  # the label is also the reference, which must survive its translation
        destination = f"][{label}]"
    template = make_constant(destination)
    if title := _TITLE.search(destination):
        quote = title[1][0]
        segment = Segment((unescapeAll(title[1][1:-1]),), "title", context.line_number)
        title_template = make_segment_template(
            title[1], segment, lambda parts: quote + re.sub(rf"[\\&{quote}]", r"\\\g<0>", join_parts(parts)) + quote
        )
        template = splice_spans(destination, [Span(*title.span(1), title_template)])
    if token.type == "link_close":
        return Code(destination, CodeKind.END, "link"), template
    alt_text = build_inline(label, context._replace(block_prefix=None))
    return Code(f"![{label}{destination}", CodeKind.NAME), concatenate_templates(["![", alt_text, template])


def _build_tag(token: Token, context: InlineContext) -> tuple[Code, Template]:
    source = SourceText("", token.content)
    tag = next(ElementStack("").read_tokens(source.text))
    template = splice_spans(source.text, find_attribute_spans(source, tag, context.line_number))
    return make_tag_code(source.text, tag), template


def _escape_text(text: str) -> str:
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", text)


def _use_asterisks(part: str | Code) -> str | Code:
    if isinstance(part, Code) and part.pair_id in ("_", "__"):
        return Code("*" * len(part.markup), part.kind)
    return part


def _parses_to(text: str, parts: Parts, context: InlineContext) -> bool:
    def summarize(items: Parts) -> list[object]:
        return [item.split() if isinstance(item, str) else item.kind for item in items]

    blocks = get_parser().parse(f"{context.block_prefix}{text}")
    if len(blocks) != 3 or blocks[1].content.split() != text.split():
        return False
    return summarize(normalize_parts(_parse_parts(text, context, {}))) == summarize(parts)
