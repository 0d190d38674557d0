"""Translates a sentence without its tags and emoji, then finds their offsets in the translation.

A pair of tags goes around the words that resemble the translation of its content, and that a translation of the
rest lacks. Tags are reinserted as a tree, so they nest whatever the model wrote.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from nmt_jax.safeguards.steps import Step, TranslateStep, gather_steps
from nmt_jax.text.masks import MARKUP, VALUE, ItemKind, get_item_kind
from nmt_jax.text.words import LETTER, WORD


class Span(NamedTuple):
    """A pair of tags and the offsets of its content in the plain sentence, or one item with no `closing`."""

    opening: str
    closing: str
    start: int
    end: int
    children: list["Span"]


def translate_without_markup(text: str, translate: TranslateStep, translate_hint: TranslateStep) -> Step[str]:
    if not MARKUP.search(text) or not LETTER.search(text):
        return (yield from translate(text))
    source, spans = _remove_markup(text)
    parts = [
        part
        for span in _iterate_pairs(spans)
        if WORD.search(source[span.start : span.end]) and WORD.search(source[: span.start] + source[span.end :])
        for part in _get_inside_and_rest(span, source)
    ]
    translation, *hints = yield from gather_steps([translate(source), *map(translate_hint, parts)])
    return _insert_markup(spans, source, translation, dict(zip(parts, hints, strict=True)), 0, len(source))


def _remove_markup(text: str) -> tuple[str, list[Span]]:
    """The plain sentence and its markup. An item includes the space that would be redundant without it."""
    parts = re.split(f"({MARKUP.pattern})", text)
    last_text_index = max(index for index in range(0, len(parts), 2) if parts[index].strip())
    plain, spans = "", list[Span]()
    unclosed: list[int] = []
    for index in range(1, len(parts), 2):
        before, markup, after = parts[index - 1 : index + 2]
        kind = get_item_kind(markup)
        if index > last_text_index or (kind != ItemKind.OPEN and re.match(r"\s*[.,;:!?…)]", after)):
            plain, markup = plain + before.rstrip(), before[len(before.rstrip()) :] + markup
        else:
            plain += before
            if not plain[-1:].strip():
                markup, parts[index + 1] = markup + after[: len(after) - len(after.lstrip())], after.lstrip()
        if kind == ItemKind.CLOSE and unclosed:
            opening, *children = spans[unclosed[-1] :]
            spans[unclosed.pop() :] = [Span(opening.opening, markup, opening.start, len(plain), children)]
        else:
            unclosed += [len(spans)] * (kind == ItemKind.OPEN)
            spans.append(Span(markup, "", len(plain), len(plain), []))
    return plain + parts[-1], spans


def _iterate_pairs(spans: list[Span]) -> Iterator[Span]:
    for span in spans:
        if span.closing:
            yield span
            yield from _iterate_pairs(span.children)


def _get_inside_and_rest(span: Span, source: str) -> tuple[str, str]:
    return source[span.start : span.end].strip(), " ".join((source[: span.start] + source[span.end :]).split())


def _insert_markup(spans: list[Span], source: str, target: str, hints: dict[str, str], start: int, end: int) -> str:
    """`target`, which translates the source from `start` to `end`, with the markup inserted."""
    placements: list[tuple[int, int, Span]] = []
    for span in spans:
        before, inside, after = source[start : span.start], source[span.start : span.end], source[span.end : end]
        if WORD.search(inside):
            hint, rest = (hints.get(part, "") for part in _get_inside_and_rest(span, source))
            occupied = [range(first, last) for first, last, _ in placements]
            placements.append((*_find_range(before, inside, after, hint, rest, target, occupied), span))
        else:
            offset = _find_point(before, inside + after, target)
            placements.append((offset, offset, span))
    if all(span.closing for span in spans):  # a single tag may have its other half in another sentence
        placements.sort(key=lambda placement: placement[:2])
    result, end_offset = "", 0
    for first, last, span in placements:
        first, last = max(first, end_offset), max(last, end_offset)
        inner = _insert_markup(span.children, source, target[first:last], hints, span.start, span.end)
        result += target[end_offset:first] + span.opening + inner + span.closing
        end_offset = last
    return result + target[end_offset:]


def _find_range(
    before: str, inside: str, after: str, hint: str, rest: str, target: str, occupied: list[range]
) -> tuple[int, int]:
    """The run of words most like `hint`, which translates `inside`, and least like `rest`, which leaves it out."""
    words = list(WORD.finditer(target))
    counts = [len(WORD.findall(part)) for part in (before, inside, after)]
    if not words or counts[1] == sum(counts):
        return 0, len(target.rstrip(".!?…。！？ ") if after.strip() else target)
    first, last = counts[0] / sum(counts), 1 - counts[2] / sum(counts)
    distances = [
        max(first - (index + 0.5) / len(words), (index + 0.5) / len(words) - last, 0) for index in range(len(words))
    ]
    similarities = _score_similarities([word[0] for word in words], distances, inside, hint, rest)
    if before.strip() and inside[0].isupper():  # a name, or the label of a button, keeps its capital
        similarities[1:] = [
            score + word[0][0].isupper() / 2 for word, score in zip(words[1:], similarities[1:], strict=True)
        ]
    gains = [
        -5 if any(word.start() in other for other in occupied) else similarity - distance
        for word, similarity, distance in zip(words, similarities, distances, strict=True)
    ]
    cumulative_gains = [0, *accumulate(gains)]
    expected_length = min((len(WORD.findall(hint)) + counts[1]) // 2, len(words))
    runs = [
        (
            cumulative_gains[start + length] - cumulative_gains[start] - 0.3 * abs(length - expected_length),
            start,
            start + length - 1,
        )
        for length in range(max(1, expected_length - 4), expected_length + 5)
        for start in range(len(words) - length + 1)
    ]
    _, start, end = max(runs)
    # If the tags enclosed punctuation at an edge, they enclose as much of it here.
    inside_words = list(WORD.finditer(inside))
    left = target[words[start - 1].end() if start else 0 : words[start].start()]
    right = target[words[end].end() : words[end + 1].start() if end + 1 < len(words) else None]
    return (
        words[start].start() - min(len(inside[: inside_words[0].start()].strip()), len(re.split(r"\s", left)[-1])),
        words[end].end() + min(len(inside[inside_words[-1].end() :].strip()), len(re.split(r"\s", right)[0])),
    )


def _score_similarities(words: list[str], distances: list[float], inside: str, hint: str, rest: str) -> list[float]:
    """A word of the hint counts for its nearest match, and a word of the rest against its farthest."""
    similarities = [(5.0 if word in inside else -5.0) if VALUE.match(word) else 0.1 for word in words]
    nearest_first = sorted(range(len(words)), key=distances.__getitem__)
    for stems, order, weight in (
        (_count_stems(hint) | _count_stems(inside), nearest_first, 1.0),
        (_count_stems(rest), nearest_first[::-1], -0.8),
    ):
        for index in order:
            if stems[stem := _get_stem(words[index])] > 0:
                stems[stem] -= 1
                similarities[index] += weight
    return similarities


def _count_stems(text: str) -> Counter[str]:
    return Counter(map(_get_stem, WORD.findall(text)))


def _get_stem(word: str) -> str:
    return word.casefold()[:4]


def _find_point(before: str, after: str, target: str) -> int:
    if not before or not after:
        return len(target) if before else 0
    words = list(WORD.finditer(target))
    if not WORD.search(after) and words:  # before the final punctuation
        return words[-1].end()
    at_start = before[-1].isspace()
    neighbors = _get_neighbors(before, after)
    ideal_offset = len(target) * len(before) / len(before + after)
    offsets = [word.start() if at_start else word.end() for word in words] or [0]
    offsets = sorted(offsets, key=lambda offset: abs(offset - ideal_offset))[:6]
    return min(
        offsets,
        key=lambda offset: (
            abs(offset - ideal_offset) - 12 * (_get_neighbors(target[:offset], target[offset:]) == neighbors)
        ),
    )


def _get_neighbors(before: str, after: str) -> tuple[object, ...]:
    """What distinguishes one word boundary from another: punctuation or a value on either side."""
    sides = before.rstrip()[-1:], after.lstrip()[:1]
    return tuple(side if VALUE.match(side) else not side.isalnum() for side in sides)
