"""CommonMark with GitHub's tables. Each paragraph, heading and table cell is one segment."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it.token import Token

from nmt_jax.documents.formats.html import find_html_spans
from nmt_jax.documents.formats.html_tokens import ElementStack
from nmt_jax.documents.formats.markdown_inline import InlineContext, build_inline, get_parser
from nmt_jax.documents.segments import Document, Languages, check_nesting_depth
from nmt_jax.documents.source_text import SourceText, read_source_text
from nmt_jax.documents.templates import Span, make_escaped_template
from nmt_jax.file_io.input_files import InputFile

_FRONT_MATTER = re.compile(
    r"(?:---|\+\+\+)[ \t]*\r?\n(?!\s*+\n).*?^(?:---|\+\+\+|\.\.\.)[ \t]*\r?$", re.DOTALL | re.MULTILINE
)
_TASK_OR_FOOTNOTE_LABEL = re.compile(r"(?:\[[ xX]\][ \t]++|\[\^[^\]\s]++\]:[ \t]*+)?")


def read_markdown(file: InputFile, _: Languages) -> Document:
    source = read_source_text(file)
    return source.build_document(_find_spans(source))


def _find_spans(source: SourceText) -> Iterator[Span]:
    text, environment = source.text, dict[str, object]()
    if front_matter := _FRONT_MATTER.match(text):
        text = re.sub(r"[^\r\n]", "", front_matter[0]) + text[front_matter.end() :]
    offsets = [*source.line_offsets, len(source.text)]
    html_stack = ElementStack(source.name)
    position = 0
    for parent, token in pairwise([Token("", "", 0), *get_parser().parse(text, environment)]):
        if token.map is None:
            continue
        line_index, end_line_index = token.map
        check_nesting_depth(token.level, f"{source.name}, line {line_index + 1}")
        if token.type == "html_block":
            start, end = offsets[line_index], offsets[end_line_index]
            if not re.search(r"(?m)^[ \t]*>", source.text[start:end]) or token.level == 0:  # not in a block quote
                start = source.text.find("<", start, end)
                yield from find_html_spans(source, html_stack, start, end)
        elif token.type == "inline" and html_stack.is_translatable:
            span = _build_block(source, offsets, max(position, offsets[line_index]), parent, token, environment)
            if span:
                position = span.end
                yield span


def _build_block(
    source: SourceText, offsets: list[int], position: int, parent: Token, token: Token, environment: dict[str, object]
) -> Span | None:
    """markdown-it gives a block's lines but no columns, so its content is searched for from `position` on."""
    assert token.map
    text, line_index, is_cell = source.text, token.map[0], parent.type in ("th_open", "td_open")
    content = token.content[next(_TASK_OR_FOOTNOTE_LABEL.finditer(token.content)).end() :].strip()
    lines = (content.replace("|", r"\|") if is_cell else content).split("\n")
    last_index = line_index + token.content.count("\n")
    line_index = last_index - len(lines) + 1
    find = text.find if is_cell else text.rfind
    start = find(lines[0], max(position, offsets[line_index]), offsets[line_index + 1])
    last_start = start if len(lines) == 1 else text.rfind(lines[-1].lstrip(), *offsets[last_index : last_index + 2])
    if not content or min(start, last_start) < 0:
        return None
    end = last_start + len(lines[-1].lstrip())
    line_break = source.newline + text[offsets[last_index] : last_start]  # with the prefix of lists and block quotes

    def escape(rendered: str) -> str:
        return rendered.replace("|", r"\|") if is_cell else rendered.replace("\n", line_break)

    is_single_line = is_cell or parent.markup.startswith("#")
    template = build_inline(content, InlineContext(environment, line_index + 1, "# " if is_single_line else ""))
    return Span(start, end, make_escaped_template(text[start:end], content, template, escape))
