"""The interface between a document format and its callers: segments come out, translations go back in."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from nmt_jax.errors import UserError

MAX_DOCUMENT_BYTES = 128 * 2**20
MAX_NESTING_DEPTH = 100
TOOL_NAME = "nmt-jax"  # the author of the notes in a bilingual document


class InapplicableDocumentError(UserError):
    """A file is valid, but has another format or other languages than expected. In a directory, it is skipped."""

    def __init__(self, message: str = "", *, reason: str) -> None:
        super().__init__(message or reason)
        self.reason = reason


class CodeKind(Enum):
    NAME = auto()  # a placeholder or a code span, which is a constituent of the sentence
    NUMBER = auto()  # a placeholder for a number
    START = auto()
    END = auto()
    STANDALONE = auto()  # markup between words, such as a line break


@dataclass(frozen=True, eq=False)
class Code:
    """An inline code: markup or a placeholder that a translation must contain. Codes compare by identity."""

    markup: str
    kind: CodeKind
    pair_id: str = ""  # an END code closes the innermost open START code with the same pair_id
    is_ordered: bool = False  # must keep its order relative to the other ordered codes, as `%s` must


type Parts = tuple[str | Code, ...]
"""Unescaped text and inline codes, in reading order."""


@dataclass(frozen=True, eq=False)
class Segment:
    """A text to translate. Segments hash by identity, so those of several documents can share one mapping."""

    parts: Parts
    key: str = ""  # msgctxt, resource name, key path or unit id
    line_number: int = 0  # 0 in a format without lines
    example_count: int | None = None  # for a plural form, a count that selects it
    allows_access_key: bool = False
    is_writable: Callable[[Parts], bool] | None = None  # the format's own check of a translation
    escapes: tuple[tuple[str, str], ...] = ()  # each character that the message syntax escapes, and how: `%` as `%%`

    @property
    def text(self) -> str:
        return join_parts(self.parts)

    def escape_text(self, text: str) -> str:
        return replace_all(text, self.escapes)

    def unescape_text(self, text: str) -> str:
        return replace_all(text, ((escaped, literal) for literal, escaped in self.escapes))

    def accepts(self, translation: Parts) -> bool:
        """Whether `translation` has each of the source's codes once, nested and ordered as the format requires."""
        source_codes, target_codes = get_codes(self.parts), get_codes(translation)
        if not translation or Counter(source_codes) != Counter(target_codes):
            return False
        pairs = pair_codes(source_codes)
        paired = {*pairs, *pairs.values()}
        ordered = [code for code in source_codes if code.is_ordered or (_is_tag(code) and code not in paired)]
        return (
            ordered == list(filter(set(ordered).__contains__, target_codes))
            and pairs == pair_codes(filter(paired.__contains__, target_codes))
            and (self.is_writable is None or self.is_writable(translation))
        )


class Translation(NamedTuple):
    parts: Parts  # with the segment's own `Code` objects
    note: str = ""  # written into the format's notes for translators, in PO and XLIFF
    needs_review: bool = True  # sets the fuzzy flag or the review state


type Translations = Mapping[Segment, Translation]


class ApprovedTranslation(NamedTuple):
    """A translation that a bilingual document already has, and that is not marked for review."""

    key: str
    source: Parts
    target: Parts


class Languages(NamedTuple):
    """The model's languages. None where unknown."""

    source: str | None
    target: str | None


@dataclass(frozen=True)
class Document:
    segments: list[Segment]
    serialize: Callable[[Translations], bytes]
    list_approved: Callable[[], Iterable[ApprovedTranslation]] = tuple

    def render(self, translations: Translations) -> bytes:
        """The translated file. Call it once. A segment without a translation that it accepts stays as it is."""
        found = ((segment, translations[segment]) for segment in self.segments if segment in translations)
        return self.serialize({segment: value for segment, value in found if segment.accepts(value.parts)})


def merge_review_notes(translations: list[Translation]) -> tuple[str, bool]:
    """For an entry that has several segments: its note, on one line, and whether it needs review."""
    notes = dict.fromkeys(" ".join(translation.note.split()) for translation in translations)
    needs_review = not translations or any(translation.needs_review for translation in translations)
    return "; ".join(filter(None, notes)), needs_review


def normalize_parts(parts: Iterable[str | Code]) -> Parts:
    """Merges adjacent strings and drops empty ones, so that equal texts have equal parts."""
    normalized: list[str | Code] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        items = list(group)
        normalized += filter(None, [join_parts(items)]) if is_text else items
    return tuple(normalized)


def join_parts(parts: Iterable[str | Code], escape_text: Callable[[str], str] = str) -> str:
    return "".join(escape_text(part) if isinstance(part, str) else part.markup for part in parts)


def replace_all(text: str, replacements: Iterable[tuple[str, str]]) -> str:
    for old, new in replacements:
        text = text.replace(old, new)
    return text


def get_codes(parts: Iterable[str | Code]) -> list[Code]:
    return [part for part in parts if isinstance(part, Code)]


def has_letters(parts: Iterable[str | Code]) -> bool:
    return any(isinstance(part, str) and any(map(str.isalpha, part)) for part in parts)


def pair_codes(codes: Iterable[Code]) -> dict[Code, Code]:
    """Maps each START code to its END code. Codes that overlap, or lack their other half, are left out."""
    pairs: dict[Code, Code] = {}
    stack: list[Code] = []
    open_counts: Counter[str] = Counter()
    for code in codes:
        if code.kind is CodeKind.START:
            stack.append(code)
            open_counts[code.pair_id] += 1
        while code.kind is CodeKind.END and open_counts[code.pair_id]:
            start = stack.pop()
            open_counts[start.pair_id] -= 1
            if start.pair_id == code.pair_id:
                pairs[start] = code
                break
    return pairs


def check_nesting_depth(depth: int, location: object, max_depth: int = MAX_NESTING_DEPTH) -> None:
    if depth > max_depth:
        raise UserError(f"{location}: the nesting depth exceeds the limit of {max_depth}.")


def _is_tag(code: Code) -> bool:
    return code.kind in (CodeKind.START, CodeKind.END)
