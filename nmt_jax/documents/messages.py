"""A message string of a catalog or resource file, which has placeholders and may be an ICU plural or select."""

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from nmt_jax.documents.placeholders import DEFAULT_SYNTAX, Syntax
from nmt_jax.documents.plurals import CATEGORIES, PluralEntry, build_plural_spans
from nmt_jax.documents.segments import (
    Code,
    CodeKind,
    Languages,
    Parts,
    Segment,
    Translations,
    check_nesting_depth,
    get_codes,
    normalize_parts,
)
from nmt_jax.documents.templates import Span, Template, make_segment_template, splice_spans
from nmt_jax.errors import UserError

MAX_ICU_DEPTH = 5  # each nested plural multiplies the number of forms
_MAX_CONTEXT_LENGTH = 1000  # of the text that is moved into each branch

_ARGUMENT_HEAD = re.compile(r"\{\s*+(\w++)\s*+,\s*+(plural|selectordinal|select)\s*+,(?:\s*+offset\s*+:\s*+\d++)?")
_SELECTOR = re.compile(r"\s*+(=?[\w.-]++)\s*+\{")
_ARGUMENT_END = re.compile(r"\s*+\}")
# An apostrophe quotes only where it clearly does: Flutter has no quoting, and French writes "d'{name}".
_ICU_ATOM = r"'(?:[{}#|]++|\{\w++\})'|\{[^{}]*+\}"
_ICU_TOKEN = re.compile(rf"''|{_ICU_ATOM}|[{{}}]")


class MessageContext(NamedTuple):
    file_name: str
    languages: Languages
    key: str = ""
    line_number: int = 0
    example_count: int | None = None
    allows_access_key: bool = False


class _Branch(NamedTuple):
    selector: str
    selector_offset: int
    start: int  # of the text within the braces
    end: int
    arguments: list["_Argument"]


class _Argument(NamedTuple):
    """An ICU plural, selectordinal or select."""

    name: str
    type: str
    start: int
    end: int
    branches: list[_Branch]


def build_message(text: str, context: MessageContext, syntax: Syntax = DEFAULT_SYNTAX) -> Template:
    """One segment for a simple message, and one for each branch of an ICU message."""
    if syntax is DEFAULT_SYNTAX and is_icu_message(text):
        try:
            arguments, end = _parse_icu_text(text, 0, context, depth=0)
            if end == len(text):
                return _IcuMessage(text, context).build_text(_Branch("", 0, 0, end, arguments))
        except _IcuSyntaxError:
            pass
        # A malformed message accepts no translation, so it is reported as a failure.
        malformed = Segment((text,), context.key, context.line_number, is_writable=lambda _: False)
        return make_segment_template(text, malformed, syntax.write_parts)
    segment = Segment(
        syntax.split_text(text),
        context.key,
        context.line_number,
        context.example_count,
        context.allows_access_key,
        syntax.is_writable,
        syntax.escapes,
    )
    if syntax is not DEFAULT_SYNTAX or "'{" in text:
        return make_segment_template(text, segment, syntax.write_parts)
    # If the program formats with ICU, an ASCII apostrophe would turn the placeholder after it into text.
    return make_segment_template(text, segment, lambda parts: re.sub(r"'(?=\{\w)", "’", syntax.write_parts(parts)))


def is_icu_message(text: str) -> bool:
    return bool(_ARGUMENT_HEAD.search(text))


def pair_icu_branches(source: str, target: str) -> list[tuple[str, str]]:
    """The texts of the corresponding segments of two ICU messages. Empty unless they have the same selectors."""
    context = MessageContext("the message", Languages(None, None))

    def list_selectors(arguments: list[_Argument]) -> list[object]:
        return [
            (argument.name, branch.selector, list_selectors(branch.arguments))
            for argument in arguments
            for branch in argument.branches
        ]

    with contextlib.suppress(_IcuSyntaxError, UserError):
        selectors = [list_selectors(_parse_icu_text(text, 0, context, depth=0)[0]) for text in (source, target)]
        sources, targets = ([item.text for item in build_message(text, context).segments] for text in (source, target))
        if selectors[0] == selectors[1] and len(sources) == len(targets):
            return list(zip(sources, targets, strict=True))
    return []


def find_placeholders(text: str, syntax: Syntax = DEFAULT_SYNTAX) -> frozenset[str]:
    return frozenset(code.markup for code in get_codes(syntax.split_text(text)))


class _IcuSyntaxError(Exception):
    pass


def _parse_icu_text(text: str, position: int, context: MessageContext, depth: int) -> tuple[list[_Argument], int]:
    """Parses up to an unmatched `}` or the end of `text`. Returns the arguments and that offset."""
    check_nesting_depth(depth, f"{context.file_name}, line {context.line_number}, ICU message", MAX_ICU_DEPTH)
    arguments: list[_Argument] = []
    while token := _ICU_TOKEN.search(text, position):
        if token[0] == "}":
            return arguments, token.start()
        position = token.end()
        if token[0] != "{":
            continue
        if not (head := _ARGUMENT_HEAD.match(text, token.start())):
            raise _IcuSyntaxError
        position, branches = head.end(), []
        while selector := _SELECTOR.match(text, position):
            nested, end = _parse_icu_text(text, selector.end(), context, depth + 1)
            branches.append(_Branch(selector[1], selector.start(1), selector.end(), end, nested))
            position = end + 1
        if not (argument_end := _ARGUMENT_END.match(text, position)):
            raise _IcuSyntaxError
        position = argument_end.end()
        arguments.append(_Argument(head[1], head[2], token.start(), position, branches))
    return arguments, len(text)


class _IcuMessage:
    def __init__(self, text: str, context: MessageContext) -> None:
        self._text, self._context = text, context
        escapes = (("'", "''"),) if "''" in text else ()
        self._syntax = Syntax(rf"{_ICU_ATOM}|[{{}}#]", escapes)

    def build_text(self, branch: _Branch, prefix: str = "", suffix: str = "", count: int | None = None) -> Template:
        """The branch's text between `prefix` and `suffix`, which come from around the enclosing argument."""
        text, arguments = self._text, branch.arguments
        source = text[branch.start : branch.end]
        if len(arguments) == 1:
            before, after = text[branch.start : arguments[0].start], text[arguments[0].end : branch.end]
            before, after = prefix + before, after + suffix
            # Each branch becomes a whole sentence, so that its words can agree. `#` would change its meaning.
            if "#" not in before + after and len(before + after) <= _MAX_CONTEXT_LENGTH:
                if (before + after).strip():
                    return self._move_context_into_branches(arguments[0], before, after)
                return splice_spans(
                    before + after, [Span(len(before), len(before), self._build_argument(arguments[0]))]
                )
        parts, nested, position = list(self._syntax.split_text(prefix)), {}, branch.start
        for argument in arguments:
            code = Code(text[argument.start : argument.end], CodeKind.NAME)
            nested[code] = self._build_argument(argument)
            parts += [*self._syntax.split_text(text[position : argument.start]), code]
            position = argument.end
        parts += self._syntax.split_text(text[position : branch.end] + suffix)
        parts = [
            Code("#", CodeKind.NUMBER) if isinstance(part, Code) and part.markup == "#" else part for part in parts
        ]
        context = self._context
        has_count = not arguments and sum(code.kind is CodeKind.NUMBER for code in get_codes(parts)) == 1
        count = count if has_count else None
        segment = Segment(normalize_parts(parts), context.key, context.line_number, count, is_writable=_is_icu_text)
        return make_segment_template(prefix + source + suffix, segment, self._write_parts, nested)

    def _move_context_into_branches(self, argument: _Argument, prefix: str, suffix: str) -> Template:
        """Without a changed branch, the surrounding text stays outside the argument."""
        template = self._build_argument(argument, prefix, suffix)

        def render(translations: Translations) -> str:
            rendered = template.render(translations)
            if rendered != template.render({}):
                return rendered
            return prefix + self._build_argument(argument).render({}) + suffix

        return Template(template.segments, render)

    def _build_argument(self, argument: _Argument, prefix: str = "", suffix: str = "") -> Template:
        return splice_spans(self._text, self._build_branches(argument, prefix, suffix), argument.start, argument.end)

    def _build_branches(self, argument: _Argument, prefix: str, suffix: str) -> Iterator[Span]:
        def build_value(branch: _Branch, count: int | None) -> Span:
            return Span(branch.start, branch.end, self.build_text(branch, prefix, suffix, count))

        is_plural = argument.type == "plural" and any(branch.selector == "other" for branch in argument.branches)
        entries: dict[str, PluralEntry] = {}
        for branch in argument.branches:
            if is_plural and branch.selector in CATEGORIES and branch.selector not in entries:
                placeholders = find_placeholders(self._text[branch.start : branch.end], self._syntax)
                offset = branch.selector_offset
                entries[branch.selector] = PluralEntry(
                    offset, branch.end + 1, offset, placeholders, partial(build_value, branch)
                )
            else:
                yield build_value(branch, None)
        if entries:
            yield from build_plural_spans(self._text, entries, self._context.languages)

    def _write_parts(self, parts: Parts) -> str:
        if not self._syntax.escapes:
            # Before a brace, `#` or another apostrophe, an ASCII apostrophe would start a quotation in ICU.
            parts = tuple(re.sub(r"'(?='|\Z)", "’", part) if isinstance(part, str) else part for part in parts)
        return self._syntax.write_parts(parts)


def _is_icu_text(parts: Parts) -> bool:
    return not any(isinstance(part, str) and re.search("[{}#]", part) for part in parts)
