"""Encodes a segment as a string for the translator, with a marker for each inline code, and decodes the result.

Markers are tags and printf directives, which the safeguards preserve: `<t0>` and `</t0>` for a pair of codes, `<t0/>`
for a standalone code, `%1$s` and `%1$d` for placeholders that may move, and `%s` and `%d` for ordered ones.
"""

import re
from collections import defaultdict

from nmt_jax.documents.segments import Code, CodeKind, Parts, get_codes, join_parts, normalize_parts, pair_codes

_MARKER = re.compile(r"(</?t\d+/?>|%(?:\d+\$)?[sd])")
_CONTROL_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


class MarkedText:
    def __init__(self, parts: Parts) -> None:
        pairs = pair_codes(get_codes(parts))
        self._prefix, body, self._suffix = split_affixes(parts)
        self._values: dict[str, list[str | Code]] = defaultdict(list)  # by marker, in source order
        end_markers: dict[Code, str] = {}
        # Text that looks like a marker stands for itself, and its index is not assigned to a code.
        literal_text = " ".join(part for part in body if isinstance(part, str))
        reserved_indices = set(re.findall(r"\d+", " ".join(_MARKER.findall(literal_text))))
        pieces, index = [], 0
        for part in body:
            if isinstance(part, str):
                for literal in _MARKER.findall(part):
                    self._values[literal].append(literal)
                pieces.append(part)
                continue
            index += 1
            while str(index) in reserved_indices:
                index += 1
            if part in pairs:
                marker, end_markers[pairs[part]] = f"<t{index}>", f"</t{index}>"
            elif part.kind in (CodeKind.NAME, CodeKind.NUMBER):
                marker = ("%" if part.is_ordered else f"%{index}$") + ("s" if part.kind is CodeKind.NAME else "d")
            else:
                marker = end_markers.get(part, f"<t{index}/>")
            self._values[marker].append(part)
            pieces.append(marker)
        self.text = "".join(pieces)

    def decode(self, translation: str) -> Parts | None:
        """None if `translation` is empty or has a marker too many. `Segment.accepts` detects a missing one."""
        translation = remove_added_control_characters(translation, self.text)
        pieces: list[str | Code] = list(_MARKER.split(translation.strip()))
        remaining = {marker: values[::-1] for marker, values in self._values.items()}
        for index in range(1, len(pieces), 2):
            if not (values := remaining.get(join_parts([pieces[index]]))):
                return None
            pieces[index] = values.pop()
        return normalize_parts([*self._prefix, *pieces, *self._suffix]) if any(pieces) else None


def remove_added_control_characters(translation: str, source: str) -> str:
    """Replaces each one that `source` lacks with a space, since a line break or a NUL may be invalid in its format."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0] if match[0] in source else " ", translation)


def split_affixes(parts: Parts) -> tuple[Parts, Parts, Parts]:
    """Splits off the outer whitespace, standalone codes and enclosing pairs, which the translator need not see."""
    pairs = pair_codes(get_codes(parts))
    items: list[str | Code] = []
    for part in parts:
        if isinstance(part, str) and (stripped := part.strip()):
            items += filter(None, part.partition(stripped))
        else:
            items.append(part)
    paired = {*pairs, *pairs.values()}

    def is_affix(item: str | Code) -> bool:
        if isinstance(item, str):
            return item.isspace()
        return item not in paired and item.kind not in (CodeKind.NAME, CodeKind.NUMBER)

    start, end = 0, len(items)
    while start < end:
        first, last = items[start], items[end - 1]
        if is_affix(first):
            start += 1
        elif is_affix(last):
            end -= 1
        elif isinstance(first, Code) and pairs.get(first) is last:
            start, end = start + 1, end - 1
        else:
            break
    return tuple(items[:start]), normalize_parts(items[start:end]), tuple(items[end:])
