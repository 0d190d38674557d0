"""Parses gettext catalogs as msgfmt does, and records offsets so that an entry can be edited in place.

polib and Babel parse line by line. They reject or misread valid files, and report no offsets.
"""

import codecs
import contextlib
import gettext
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from nmt_jax.errors import UserError
from nmt_jax.file_io.input_files import InputFile

_STRING = r'"(?:[^"\\\n]++|\\\r?(?s:.))*+"'
_SPACE = r"(?:\s|\\\r?\n|#~(?!\|))*+"  # `#~` prefixes each line of an obsolete entry
_TOKEN = re.compile(
    rf"(?P<space>{_SPACE})(?:(?P<comment>#.*+)|(?P<keyword>domain|msgctxt|msgid_plural|msgid|msgstr)"
    rf"(?:\s*+\[\s*+(?P<index>\d{{1,9}})\s*+\])?(?P<strings>(?:{_SPACE}{_STRING})++)|(?P<end>\Z)|(?P<error>.))"
)
_HEADER = re.compile(rf'^[ \t]*+msgid(?:\s*+"")++\s*+msgstr((?:\s*+{_STRING})++)', re.MULTILINE)
_ESCAPE = re.compile(r"(?P<bytes>(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]++)++)|\\\r?(?P<character>.)", re.DOTALL)
_UNESCAPED = {**dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)), "\\": "\\", '"': '"'}
_ESCAPED = str.maketrans(
    {chr(code): f"\\{code:03o}" for code in range(32)} | {value: f"\\{key}" for key, value in _UNESCAPED.items()}
)
_PREVIOUS_KEYWORDS = {
    "domain": ("", "msgstr"),
    "msgctxt": ("", "msgstr"),
    "msgid": ("", "msgstr", "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid", "msgid_plural", "msgstr"),
}


@dataclass(slots=True)
class PoEntry:
    msgctxt: str | None = None
    msgid: str = ""
    msgid_plural: str | None = None
    msgstr: dict[int, str] = field(default_factory=dict)  # by plural form; a singular entry has form 0
    flags: list[str] = field(default_factory=list)
    is_obsolete: bool = False
    # Offsets in the catalog's text.
    start: int = -1
    body_start: int = -1  # of the first `#|` comment or keyword, before which a flags comment belongs
    flags_start: int = -1  # of the last flags comment, the only one that gettext reads
    msgstr_start: int = -1
    end: int = -1

    @property
    def is_header(self) -> bool:
        return not self.msgid and self.msgctxt is None and not self.is_obsolete

    @property
    def is_fuzzy(self) -> bool:
        return "fuzzy" in self.flags


class PluralRule(NamedTuple):
    form_count: int
    forms: list[int]  # the form that each count from 0 to 199 selects


@dataclass(frozen=True)
class PoCatalog:
    text: str
    header: PoEntry | None
    entries: list[PoEntry]  # without the header

    @cached_property
    def header_text(self) -> str:
        return self.header.msgstr.get(0, "") if self.header else ""

    def get_header_field(self, name: str) -> str:
        match = re.search(rf"^{name}:(.*)", self.header_text, re.MULTILINE | re.IGNORECASE)
        return match[1].strip() if match else ""


def read_catalog(file: InputFile) -> PoCatalog:
    encoding = file.read_bom_encoding() or file.encoding or _find_charset(file)
    text = "".join(replace(file, encoding=encoding).read_lines())
    if not encoding.lower().startswith("utf"):  # escaped bytes are in the file's charset; `text` has none
        text = _ESCAPE.sub(lambda match: _decode_escaped_bytes(match, encoding), text)
    return parse_catalog(text, str(file))


def parse_catalog(text: str, name: str) -> PoCatalog:
    entries = list(_parse_entries(text, name))
    header = next((entry for entry in entries if entry.is_header), None)
    return PoCatalog(text, header, [entry for entry in entries if not entry.is_header])


def parse_plural_rule(header_text: str) -> PluralRule | None:
    """None if the header has no valid Plural-Forms field, as in a template."""
    form_count = re.search(r"nplurals\s*=\s*([1-9]\d?)\b", header_text)
    expression = re.search(r"\bplural\s*=([^;\n]+)", header_text)
    if form_count and expression:
        with contextlib.suppress(ValueError, ZeroDivisionError):
            return PluralRule(int(form_count[1]), list(map(gettext.c2py(expression[1].strip()), range(200))))
    return None


def format_field(keyword: str, value: str, newline: str) -> str:
    """A keyword and its string, with a line for each line of `value`, and no final line terminator."""
    lines = re.findall(r"[^\n]*+\n|[^\n]++", value)
    lines = lines if len(lines) == 1 else ["", *lines]
    return f"{keyword} " + newline.join(f'"{line.translate(_ESCAPED)}"' for line in lines)


def _parse_entries(text: str, name: str) -> Iterator[PoEntry]:
    entry, previous_keyword = PoEntry(), ""
    for token in _TOKEN.finditer(text):
        keyword, comment, offset = token["keyword"], token["comment"], token.end("space")
        is_valid = previous_keyword in _PREVIOUS_KEYWORDS[keyword or "domain"] or comment
        if token["error"] or not is_valid or (keyword == previous_keyword == "msgstr" and not token["index"]):
            line_number = text.count("\n", 0, offset) + 1
            raise UserError(f"{name}, line {line_number}: not valid .po syntax. `msgfmt --check` gives the cause.")
        if previous_keyword == "msgstr" and keyword != "msgstr":
            yield entry
            entry, previous_keyword = PoEntry(), ""
        if token["end"] is not None:
            return
        if keyword == "domain":
            entry = PoEntry()
            continue
        if entry.start < 0:
            entry.start = offset
        if entry.body_start < 0 and (keyword or comment.startswith("#|")):
            entry.body_start = offset
        if keyword:
            _set_field(entry, token)
            previous_keyword = keyword
        elif comment.startswith(("#,", "#!", "#=")):
            entry.flags += comment[2:].replace(",", " ").split()
            entry.flags_start = entry.flags_start if comment[1] == "=" else offset


def _set_field(entry: PoEntry, token: re.Match[str]) -> None:
    value = _unescape_strings(token["strings"])
    entry.is_obsolete |= "#~" in token["space"].rpartition("\n")[2]
    if token["keyword"] != "msgstr":
        setattr(entry, token["keyword"], value)
        return
    if not entry.msgstr:
        entry.msgstr_start = token.start("keyword")
    entry.msgstr[int(token["index"] or 0)] = value
    entry.end = token.end()


def _unescape_strings(strings: str) -> str:
    if strings.count('"') == 2 and "\\" not in strings:  # the common case
        return strings.split('"')[1]
    return "".join(_ESCAPE.sub(_unescape_sequence, string[1:-1]) for string in re.findall(_STRING, strings))


def _unescape_sequence(match: re.Match[str]) -> str:
    if match["bytes"]:
        return _parse_escaped_bytes(match["bytes"]).decode(errors="replace")
    return "" if match["character"] == "\n" else _UNESCAPED.get(match["character"], match[0])


def _parse_escaped_bytes(escapes: str) -> bytes:
    return bytes((int(code[1:], 16) if code[0] == "x" else int(code, 8)) % 256 for code in escapes.split("\\")[1:])


def _decode_escaped_bytes(match: re.Match[str], encoding: str) -> str:
    content = _parse_escaped_bytes(match["bytes"] or "")
    return match[0] if content.isascii() else content.decode(encoding, "replace").translate(_ESCAPED)


def _find_charset(file: InputFile) -> str:
    """The header's charset. UTF-8 if it has none, or a template's placeholder."""
    header = _HEADER.search(file.read_bytes().decode("latin-1"))
    if header and (charset := re.search(r"charset=\s*([\w.:-]+)", _unescape_strings(header[1]), re.IGNORECASE)):
        with contextlib.suppress(LookupError):
            name = codecs.lookup(charset[1]).name
            return "utf-8" if name == "ascii" else name
    return "utf-8"
