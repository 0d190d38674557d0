"""Masks: private-use characters that each stand for one protected item, such as a placeholder or a tag.

A mask's code point encodes the kind of its item, so sentence splitting and the safeguards work on plain strings.
"""

import re
from enum import IntEnum


class ItemKind(IntEnum):
    # Values act as words of the sentence. Those that a program fills by position must keep their order.
    ORDERED_NAME = 0
    ORDERED_COUNT = 1
    NAME = 2
    COUNT = 3
    YEAR = 4
    SHORT_NUMBER = 5
    TERM = 6
    # Markup stands between words.
    OPEN = 7
    CLOSE = 8
    POINT = 9
    BREAK = 10


MASKS_PER_KIND = 4096
_FIRST_CODE_POINT = 0xF0000


def make_mask(kind: ItemKind, index: int) -> str:
    return chr(_FIRST_CODE_POINT + kind * MASKS_PER_KIND + index % MASKS_PER_KIND)


def get_item_kind(mask: str) -> ItemKind:
    return ItemKind((ord(mask) - _FIRST_CODE_POINT) // MASKS_PER_KIND)


def change_item_kind(mask: str, kind: ItemKind) -> str:
    """The mask of `kind` that has the same index."""
    return make_mask(kind, ord(mask) - _FIRST_CODE_POINT)


def get_mask_range(first: ItemKind, last: ItemKind | None = None) -> str:
    """The character-class body for the kinds from `first` to `last`."""
    return f"{make_mask(first, 0)}-{make_mask(last or first, MASKS_PER_KIND - 1)}"


MASKS = get_mask_range(ItemKind.ORDERED_NAME, ItemKind.BREAK)
MASK = re.compile(f"[{MASKS}]")
VALUE = re.compile(f"[{get_mask_range(ItemKind.ORDERED_NAME, ItemKind.TERM)}]")
MARKUP = re.compile(f"[{get_mask_range(ItemKind.OPEN, ItemKind.BREAK)}]")
