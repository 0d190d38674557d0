"""Translates segments in batches, whichever documents they come from."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nmt_jax.documents.access_keys import insert_access_key, remove_access_key
from nmt_jax.documents.markers import MarkedText
from nmt_jax.documents.segments import (
    Code,
    CodeKind,
    Parts,
    Segment,
    Translation,
    get_codes,
    has_letters,
    normalize_parts,
)

type Translate = Callable[[list[str]], list[str]]


class Attempt(NamedTuple):
    requests: tuple[str, ...]  # the texts that the translator got; the result of the last one counts
    parts: Parts | None  # None if the segment does not accept the result


def translate_segments(segments: Sequence[Segment], translate: Translate) -> dict[Segment, Translation]:
    """Translates each distinct text once. A segment is absent from the result if it accepts no translation."""
    attempts = attempt_translations(segments, translate)
    return {segment: Translation(parts) for segment, (_, parts) in attempts.items() if parts}


def attempt_translations(segments: Sequence[Segment], translate: Translate) -> dict[Segment, Attempt]:
    """Like `translate_segments`, for every segment. One without letters is copied without a request."""
    attempts = {segment: Attempt((), None if has_letters(segment.parts) else segment.parts) for segment in segments}
    # A model can inflect a noun only for a number that it sees, so a plural form is first tried with an example count.
    for uses_example in (True, False):
        requests = [
            _Request(segment, uses_example)
            for segment in segments
            if attempts[segment].parts is None and (uses_example or _find_count_code(segment))
        ]
        texts = list(dict.fromkeys(request.marked.text for request in requests))
        results = dict(zip(texts, translate(texts) if texts else [], strict=True))
        for request in requests:
            parts = request.decode(results[request.marked.text])
            is_accepted = parts and request.segment.accepts(parts)
            sent = (*attempts[request.segment].requests, request.marked.text)
            attempts[request.segment] = Attempt(sent, parts if is_accepted else None)
    return attempts


class _Request:
    """What the translator gets for one segment, and how its result becomes the segment's translation."""

    def __init__(self, segment: Segment, uses_example: bool) -> None:
        self.segment = segment
        self._count_code = _find_count_code(segment) if uses_example else None
        parts = normalize_parts(
            str(segment.example_count) if part is self._count_code else part for part in segment.parts
        )
        parts, self._access_key = remove_access_key(parts) if segment.allows_access_key else (parts, None)
        self.marked = MarkedText(parts)

    def decode(self, translation: str) -> Parts | None:
        if translation == self.marked.text:
            return self.segment.parts
        parts = self.marked.decode(translation)
        if parts and self._count_code:
            parts = _replace_number(parts, str(self.segment.example_count), self._count_code)
        return insert_access_key(parts, self._access_key) if parts and self._access_key else parts


def _find_count_code(segment: Segment) -> Code | None:
    """The placeholder for a plural form's count, if it is unambiguous."""
    if segment.example_count is None:
        return None
    codes = get_codes(segment.parts)
    numbers, names = ([code for code in codes if code.kind is kind] for kind in (CodeKind.NUMBER, CodeKind.NAME))
    candidates = numbers or names
    return candidates[0] if len(candidates) == 1 else None


def _replace_number(parts: Parts, number: str, code: Code) -> Parts:
    replaced: list[str | Code] = []
    for part in parts:
        pieces = re.split(rf"(?<!\d)({number})(?!\d)", part) if isinstance(part, str) else [part]
        replaced += [code if index % 2 else piece for index, piece in enumerate(pieces)]
    return normalize_parts(replaced)
