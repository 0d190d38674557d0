"""Tokenizes HTML with source offsets, and tracks which elements are translatable."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from nmt_jax.documents.segments import check_nesting_depth

MAX_HTML_DEPTH = 512  # as in browsers; unclosed tags make real pages deeper than they look

type TokenType = Literal["text", "start", "end", "void", "comment", "other"]


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


CODE_ELEMENTS = _split_names("code kbd math samp svg tt var")
_VERBATIM_ELEMENTS = CODE_ELEMENTS | _split_names("iframe noembed noframes plaintext pre script style textarea xmp")
_INLINE_ELEMENTS = CODE_ELEMENTS | _split_names(
    "a abbr acronym b bdi bdo big cite data del dfn em font i img ins mark nobr q s small span strike strong sub sup "
    "time u wbr"
)
_VOID_ELEMENTS = _split_names("area base br col embed hr img input link meta param source track wbr")
_PARAGRAPH_TERMINATORS = _split_names(
    "address article aside blockquote center dd details dialog div dl dt fieldset figcaption figure footer form h1 h2 "
    "h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre search section summary table ul"
)
# Optional end tags: for a start tag, the open elements that it closes, and those at which the search for them stops.
_IMPLIED_END_TAGS = {
    start: (_split_names(closed), _split_names(scope))
    for starts, closed, scope in (
        ("li", "li", "ul ol menu table"),
        ("dt dd", "dt dd", "dl table"),
        ("td th", "td th", "table"),
        ("tr", "tr td th caption colgroup", "table"),
        ("thead tbody tfoot", "thead tbody tfoot tr td th caption colgroup", "table"),
        ("option", "option", "select datalist"),
        ("optgroup", "option optgroup", "select"),
        ("rt rp", "rt rp", "ruby"),
        ("body", "head", ""),
        ("a", "a", "table"),
    )
    for start in starts.split()
}
_PARAGRAPH = (_split_names("p"), _split_names("button object table template"))


class Token(NamedTuple):
    type: TokenType
    start: int
    end: int
    name: str = ""
    attributes: dict[str, str] = {}  # noqa: RUF012
    is_inline: bool = True
    is_translatable: bool = True


class _OpenElement(NamedTuple):
    name: str
    is_translatable: bool
    is_in_protected_phrase: bool  # all of such an element's content is inline


class ElementStack:
    """The open elements. One stack can span several pieces of HTML, as in a Markdown file."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._elements = [_OpenElement("", True, False)]

    @property
    def is_translatable(self) -> bool:
        return self._elements[-1].is_translatable

    def read_tokens(self, text: str) -> Iterator[Token]:
        """Yields tokens that cover all of `text`."""
        for token in _Tokenizer().tokenize(text):
            element = self._elements[-1]
            if token.type == "end":
                element = self._close_elements(frozenset([token.name]), frozenset(), is_outermost=False) or element
            elif token.name:
                element = self._open_element(token)
            is_inline = token.type in ("text", "comment") or token.name in _INLINE_ELEMENTS
            is_inline |= element.is_in_protected_phrase
            yield token._replace(is_inline=is_inline, is_translatable=element.is_translatable)

    def _open_element(self, token: Token) -> _OpenElement:
        if token.name in _IMPLIED_END_TAGS:
            self._close_elements(*_IMPLIED_END_TAGS[token.name], is_outermost=True)
        if token.name in _PARAGRAPH_TERMINATORS:
            self._close_elements(*_PARAGRAPH, is_outermost=True)
        parent, translate = self._elements[-1], token.attributes.get("translate", "inherit").lower()
        is_translatable = translate in ("", "yes") or (parent.is_translatable and token.name not in _VERBATIM_ELEMENTS)
        if is_opted_out(token) or token.name in ("script", "style"):
            is_translatable = False
        is_protected_phrase = not is_translatable and parent.is_translatable and token.name in _INLINE_ELEMENTS
        element = _OpenElement(token.name, is_translatable, parent.is_in_protected_phrase or is_protected_phrase)
        if token.type == "start":
            self._elements.append(element)
            check_nesting_depth(len(self._elements) - 1, self._file_name, MAX_HTML_DEPTH)
        # The content of <textarea> is a value, but its placeholder is text.
        is_text_area = token.name == "textarea" and parent.is_translatable and not is_opted_out(token)
        return element._replace(is_translatable=True) if is_text_area else element

    def _close_elements(self, names: frozenset[str], scope: frozenset[str], is_outermost: bool) -> _OpenElement | None:
        closed = None
        for depth in range(len(self._elements) - 1, 0, -1):
            element = self._elements[depth]
            if element.name in names:
                closed = element
                del self._elements[depth:]
            if element.name in scope or (closed and not is_outermost):
                break
        return closed


def is_opted_out(token: Token) -> bool:
    attributes = token.attributes
    return attributes.get("translate", "").lower() == "no" or "notranslate" in attributes.get("class", "").split()


class _Tokenizer(HTMLParser):
    def tokenize(self, text: str) -> Iterator[Token]:
        self._line_offsets = [0, *(match.end() for match in re.finditer("\n", text))]
        self._tokens: list[Token] = []
        # Without ampersands the parser unescapes nothing, so a token's length is its length in `text`.
        self.feed(text.replace("&", "_"))
        self.close()
        position = 0
        for token, end in zip(self._tokens, [*(token.start for token in self._tokens[1:]), len(text)], strict=False):
            if position < token.start:
                yield Token("other", position, token.start)
            position = end if token.type == "comment" else min(token.end, end)
            if token.type == "end":
                position = text.find(">", token.start, end) + 1 or end
            yield token._replace(end=position)
        if position < len(text):
            yield Token("other", position, len(text))

    def handle_data(self, data: str) -> None:
        self._add_token("text", len(data))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        source = self.get_starttag_text() or ""
        is_void = tag in _VOID_ELEMENTS or (source.endswith("/>") and not _ends_in_unquoted_value(attrs, source))
        self._add_token("void" if is_void else "start", len(source), tag, {name: value or "" for name, value in attrs})

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._add_token("end", 0, tag)

    def handle_comment(self, data: str) -> None:
        self._add_token("comment", 0)

    def _add_token(
        self, type: TokenType, length: int, name: str = "", attributes: dict[str, str] | None = None
    ) -> None:
        line_number, column = self.getpos()
        start = self._line_offsets[line_number - 1] + column
        self._tokens.append(Token(type, start, start + length, name, attributes or {}))


def _ends_in_unquoted_value(attributes: list[tuple[str, str | None]], source: str) -> bool:
    """As in `<a href=/docs/>`, where the slash belongs to the value."""
    return bool(attributes) and source.endswith(f"={attributes[-1][1]}>")
