"""A three-way merge of a person's edits to a translated file, and a new translation of it."""

import re
from itertools import accumulate, pairwise
from typing import NamedTuple

from nmt_jax.file_io.text_decoding import get_bom_encoding

# A unit of comparison is an XLIFF unit or a line, without the comma that a line of JSON gains before a new member.
_UNIT = re.compile(
    r"(<(?:trans-)?unit[\s>](?:[^<]++|<(?!/?(?:trans-)?unit[\s>]))*+</[\w-]++>"
    r"|(?:[^\s,]++|,(?![^\S\n]*+\n)|(?<=\S)[^\S\r\n]++(?!<(?:trans-)?unit[\s>]))++)"
)
_KEY = re.compile(r"""<[\w-]++[^<>]*?\s(?:id|name|quantity)="[^"]*+"|(?:"(?:[^"\\]|\\.)*+"|[\w.'-]++)(?=\s*+[:=])""")


class MergeResult(NamedTuple):
    content: bytes
    conflict_line_numbers: list[int]  # in `content`


class _Version:
    def __init__(self, content: bytes, has_keys: bool) -> None:
        # With `surrogateescape`, UTF-8 also carries the bytes of any legacy encoding.
        self.encoding = get_bom_encoding(content) or "utf-8"
        pieces = _UNIT.split(content.decode(self.encoding, "surrogateescape"))
        self.newline = "\r\n" if "\r\n" in "".join(pieces[:3]) else "\n"
        self.units: list[str] = pieces[1::2]
        self.separators: list[str] = pieces[::2]  # the one before each unit, and the text after the last
        self.keys = [key[0] if has_keys and (key := _KEY.match(unit)) else None for unit in self.units]
        self.identities = [key or unit for key, unit in zip(self.keys, self.units, strict=True)]


class _MergedUnit(NamedTuple):
    position: tuple[int, int]  # the index of a base unit; then 0 for itself, 1 or 2 for what is inserted after it
    text: str
    edited_index: int | None
    updated_index: int | None
    has_conflict: bool = False


def merge_edits(base: bytes, edited: bytes, updated: bytes, has_keys: bool) -> MergeResult:
    """Applies the changes from `base` to `updated` to `edited`. Where both have changed a unit, the edit stays.

    If the format `has_keys`, units correspond by key, and otherwise by their text and position.
    """
    base_version, edit, update = (_Version(content, has_keys) for content in (base, edited, updated))
    units = sorted(_merge_units(base_version, edit, update), key=lambda unit: unit.position)
    start, end = _MergedUnit((0, 0), "", -1, -1), _MergedUnit((0, 0), "", len(edit.units), len(update.units))
    pieces = [_choose_separator(*pair, edit, update) + pair[1].text for pair in pairwise([start, *units, end])]
    line_indices = accumulate(piece.count("\n") for piece in pieces)
    conflicts = [index + 1 for unit, index in zip(units, line_indices, strict=False) if unit.has_conflict]
    return MergeResult("".join(pieces).encode(edit.encoding, "surrogateescape"), conflicts)


def _merge_units(base: _Version, edit: _Version, update: _Version) -> list[_MergedUnit]:
    edited_indices, updated_indices = _align_units(base, edit), _align_units(base, update)
    merged = []
    for index, edited_index in edited_indices.items():
        updated_index = updated_indices.get(index)
        new_text = None if updated_index is None else update.units[updated_index]
        old_text, edited_text = base.units[index], edit.units[edited_index]
        if text := new_text if edited_text == old_text else edited_text:
            has_conflict = new_text not in (old_text, text)
            merged.append(_MergedUnit((index, 0), text, edited_index, updated_index, has_conflict))
    own_insertions = set()
    for anchor, index in _list_insertions(edit, edited_indices):
        merged.append(_MergedUnit((anchor, 1), edit.units[index], index, None))
        own_insertions.add((anchor, edit.identities[index]))
    for anchor, index in _list_insertions(update, updated_indices):
        if (anchor, update.identities[index]) not in own_insertions:
            merged.append(_MergedUnit((anchor, 2), update.units[index], None, index))
    return merged


def _align_units(base: _Version, other: _Version) -> dict[int, int]:
    """For each unit of `base` that `other` still has, changed or not, its index there."""
    from rapidfuzz.distance import Indel

    indices: dict[int, int] = {}
    start = other_start = 0
    for block in Indel.opcodes(base.identities, other.identities).as_matching_blocks():
        if block.a - start == block.b - other_start:  # as many units as before, so each is a changed one
            gap = zip(range(start, block.a), range(other_start, block.b), strict=True)
            indices |= {index: paired for index, paired in gap if not (base.keys[index] or other.keys[paired])}
        indices |= {block.a + offset: block.b + offset for offset in range(block.size)}
        start, other_start = block.a + block.size, block.b + block.size
    return indices


def _list_insertions(version: _Version, indices: dict[int, int]) -> list[tuple[int, int]]:
    """For each new unit, the index of the base unit that it follows, and its own."""
    base_indices = {index: base_index for base_index, index in indices.items()}
    anchors = accumulate((base_indices.get(index, -1) for index in range(len(version.units))), max)
    return [(anchor, index) for index, anchor in enumerate(anchors) if index not in base_indices]


def _choose_separator(previous: _MergedUnit, unit: _MergedUnit, edit: _Version, update: _Version) -> str:
    """The one from a version in which the two units are adjacent, or else the one that precedes `unit`."""

    def is_adjacent(first: int | None, second: int | None) -> bool:
        return first is not None and first + 1 == second

    is_updated = is_adjacent(previous.updated_index, unit.updated_index) or unit.edited_index is None
    if unit.updated_index is not None and is_updated and not is_adjacent(previous.edited_index, unit.edited_index):
        separator = re.sub("\r?\n", edit.newline, update.separators[unit.updated_index])
    else:
        separator = edit.separators[unit.edited_index or 0]
    is_former_first = not separator and previous.text and unit.text and 0 in (unit.edited_index, unit.updated_index)
    return edit.newline if is_former_first else separator
