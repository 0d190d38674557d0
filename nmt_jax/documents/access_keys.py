"""Menu access keys, as in "&File" or "_File". The model gets the label without the key's prefix character."""

import re
from typing import NamedTuple

from nmt_jax.documents.segments import Parts, join_parts, normalize_parts

_MAX_LABEL_LENGTH = 60
_ACCESS_KEY = re.compile(r"(?:(?<!\S)[&_]|(?<=[^\W\d_])&(?=[a-z]))(?!\w+;)[^\W\d_]")
_PLAIN_WORD = re.compile(r"(?<![^\s'’])[^\W\d_]++(?=['’-]|[.,:;!?…]*+(?!\S))")


class AccessKey(NamedTuple):
    prefix: str
    letter: str


def remove_access_key(parts: Parts) -> tuple[Parts, AccessKey | None]:
    text = " ".join(part for part in parts if isinstance(part, str))
    is_label = len(join_parts(parts)) <= _MAX_LABEL_LENGTH and text.count("&") + text.count("_") == 1
    if not is_label or not (match := _ACCESS_KEY.search(text)):
        return parts, None
    key = AccessKey(*match[0])
    return normalize_parts(part.replace(key.prefix, "") if isinstance(part, str) else part for part in parts), key


def insert_access_key(parts: Parts, key: AccessKey) -> Parts:
    """Puts the prefix before the same letter, else before the first cased letter, else appends it as in `文件(_F)`."""
    letters = [
        (part_index, offset, part[offset])
        for part_index, part in enumerate(parts)
        if isinstance(part, str)
        for word in _PLAIN_WORD.finditer(part)
        for offset in range(*word.span())
        if part[offset].lower() != part[offset].upper()
    ]
    if not letters:
        last = parts[-1] if isinstance(parts[-1], str) else ""
        body = last.rstrip()
        return normalize_parts(
            [*parts[: -1 if last else None], body, f"({key.prefix}{key.letter.upper()})", last[len(body) :]]
        )
    part_index, offset, _ = min(letters, key=lambda letter: letter[2].lower() != key.letter.lower())
    text = join_parts([parts[part_index]])
    return (*parts[:part_index], text[:offset] + key.prefix + text[offset:], *parts[part_index + 1 :])
