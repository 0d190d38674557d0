"""Translates a sentence that spans several lines or subtitle cues as a whole, and wraps the translation alike."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, pairwise

from nmt_jax.safeguards.clauses import Boundary, find_boundaries
from nmt_jax.safeguards.items import replace_items
from nmt_jax.safeguards.steps import Step, TranslateStep
from nmt_jax.safeguards.syntax import find_syntax_items
from nmt_jax.text.masks import MARKUP, ItemKind, get_item_kind, make_mask

_LINE_BREAK = re.compile(r"(\r?\n *)")


def translate_unwrapped(text: str, translate: TranslateStep) -> Step[str]:
    if "\n" not in text:
        return (yield from translate(text))
    parts = _LINE_BREAK.split(text)
    translation = yield from translate(" ".join(line.strip() for line in parts[::2]))
    offsets = _choose_offsets(translation, [len(line) for line in parts[::2]])
    parts[::2] = [translation[start:end].strip() for start, end in pairwise(offsets)]
    return "".join(parts)


def distribute_text(text: str, weights: Sequence[int]) -> list[str]:
    """One part of unmasked `text` for each weight, split between words. The last are empty if words run out."""
    items = [item for item, _ in find_syntax_items(text)]
    masks = [make_mask(item.kind, 0) for item in items]
    offsets = _choose_offsets(replace_items(text, items, masks), weights)
    # Each mask before an offset stands for a longer span.
    shifts = [0, *accumulate(item.end - item.start - 1 for item in items)]
    mask_offsets = [item.start - shift for item, shift in zip(items, shifts, strict=False)]
    offsets = [offset + shifts[bisect(mask_offsets, offset - 1)] for offset in offsets]
    return [text[start:end].strip() for start, end in pairwise(offsets)]


def _choose_offsets(text: str, weights: Sequence[int]) -> list[int]:
    """The offsets, from 0 to the end of masked `text`, that divide it in proportion to `weights`."""
    boundaries = _find_wrap_boundaries(text) if len(weights) > 1 else []
    offsets, first_free, total_weight = [0], 0, max(1, sum(weights))
    for index, weight in enumerate(accumulate(weights[:-1])):
        ideal = len(text) * weight / total_weight
        last = max(first_free, len(boundaries) - (len(weights) - 1 - index))  # leaves a boundary for each later split
        nearest = min(max(bisect(boundaries, (ideal,)), first_free), last)
        choices = range(max(first_free, nearest - 4), min(last + 1, nearest + 4, len(boundaries)))
        scores = {choice: boundaries[choice].score - abs(boundaries[choice].offset - ideal) / 5 for choice in choices}
        first_free = max(scores, key=scores.__getitem__, default=len(boundaries)) + 1
        offsets.append(boundaries[first_free - 1].offset if choices else len(text))
    return [*offsets, len(text)]


def _find_wrap_boundaries(text: str) -> list[Boundary]:
    """The boundaries that are inside neither a word nor a pair of tags."""
    depth_changes = {ItemKind.OPEN: 1, ItemKind.CLOSE: -1}
    offsets = [match.start() for match in MARKUP.finditer(text)]
    depths = [0, *accumulate(depth_changes.get(get_item_kind(text[offset]), 0) for offset in offsets)]
    return [
        boundary
        for boundary in find_boundaries(text, 0, len(text))
        if boundary.score >= -1 and depths[bisect(offsets, boundary.offset - 1)] <= 0
    ]
