"""Finds what must survive translation: everything but plain words and ordinary punctuation."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import regex

from nmt_jax.safeguards.alphabet import Alphabet
from nmt_jax.safeguards.capitals import find_unknown_acronyms
from nmt_jax.safeguards.context import Item, ModelProfile
from nmt_jax.safeguards.numbers import CLOCK_TIME_PATTERN, ORDINAL_SUFFIX_PATTERN, localize_number
from nmt_jax.safeguards.punctuation import INFLECTION_PATTERN
from nmt_jax.safeguards.scales import find_scaled_numbers
from nmt_jax.safeguards.steps import TermMatch
from nmt_jax.safeguards.syntax import classify_value, find_syntax_items
from nmt_jax.text.masks import MARKUP, ItemKind, make_mask
from nmt_jax.text.scripts import CJK, UNSPACED

_FILLER = make_mask(ItemKind.NAME, 0)  # blanks out each character of a value that is already found
_LEADING_PUNCTUATION = re.compile(r"""(?:[(\["'“‘„‚«»‹¿¡–]|-(?!-?[a-z]\b|-[a-z]))*+""")
_TRAILING_PUNCTUATION = """)]"'”’“‘»«›.,;:!?–-،؛؟।॥۔։።"""
_ORDINARY_PUNCTUATION = _TRAILING_PUNCTUATION + "([„‚‹¿¡"


class _Patterns:
    def __init__(self) -> None:
        # Whitespace ends a token, and so does a caseless letter: Chinese or Korean attaches words to any item.
        self.token = regex.compile(
            rf"(?:\p{{Lu}}?+\p{{Ll}}++[,.]?\s|[\p{{Lo}}{CJK}][\p{{M}}\p{{Cf}}]*+|\.{{3,}}+)(*SKIP)(*FAIL)"
            rf"|(?:(?!\.\.\.)[^\s\p{{Lo}}{CJK}…—])++"
        )
        word = r"(?:\p{Lu}[\p{Lu}\p{M}]++s?+|\p{L}[\p{Ll}\p{Lm}\p{M}\p{Cf}]*+)"
        number = rf"\p{{Sc}}?(?:\d++|{_FILLER}++)(?:[%‰°\p{{Sc}}]|{ORDINAL_SUFFIX_PATTERN})?"
        part = rf"(?:(?:\p{{L}}\p{{Ll}}?\.-?(?:à-)?)++\p{{L}}\b|[nN]°\d*+|{word}(?:{INFLECTION_PATTERN}s?)?"
        part += rf"|{CLOCK_TIME_PATTERN}|{number})"
        joiner = (
            rf"(?:['’´‐‑–·,;!?\"“”«»]++|(?<!\p{{L}})-|--?(?!\d)|:?(?={_FILLER})|(?<={_FILLER}):?"
            r"|(?<=^\p{L}++)/(?=\p{L}++$))"
        )
        self.plain_token = regex.compile(rf"\p{{Cf}}*+(?>{part})(?:{joiner}(?>{part}))*+\p{{Cf}}*+")
        # As in "l'A380", "anti-COVID-19", "B12's" and "COVID-19-related".
        self.prefix = regex.compile(r"\p{L}{1,7}['’]|\p{Ll}{3,}+-(?=\p{Lu})")
        self.suffix = regex.compile(r"(?:['’]\p{Ll}{1,5}|(?<=\p{Lu}(?:-?\d++)?)-\p{L}\p{Ll}{3,}+)\Z")
        self.word = regex.compile(
            rf"\p{{LC}}[\p{{LC}}\p{{M}}]*+|(?=\p{{L}})[{UNSPACED}]\p{{M}}*+|\p{{L}}[\p{{Lo}}\p{{Lm}}\p{{M}}]*+"
        )


_get_patterns = cache(_Patterns)  # compiled on first use, so that a plain sentence does not wait for them


def find_items(
    line: str, model: ModelProfile, protect: Sequence[re.Pattern[str]] = (), terms: Sequence[TermMatch] = ()
) -> list[Item]:
    """The items of `line`, in order and disjoint.

    Short whole numbers and lone symbols are not among them: the model sees those, and verification counts them.
    """
    items = [
        Item(*match.span(), classify_value(match[0]))
        for pattern in protect
        for match in pattern.finditer(line)
        if match[0].strip()
    ]
    scaled_numbers = {item.start: item for item in find_scaled_numbers(line, model.source_lang, model.target_lang)}
    items += scaled_numbers.values()
    for item, syntax in find_syntax_items(line):
        if syntax == "number":
            if item.start in scaled_numbers:
                continue
            item = item._replace(replacement=localize_number(line, item, model.source_lang, model.target_lang))
        items.append(item)
    items = _merge_overlaps(items)
    blanked = _blank_out(line, items)
    items = _merge_overlaps(
        [
            *items,
            *_find_opaque_tokens(blanked, line),
            *_find_unreadable_words(blanked, model.alphabet),
            *(Item(start, end, ItemKind.NAME) for start, end in find_unknown_acronyms(blanked, model)),
        ]
    )
    return _add_terms(items, terms) if terms else items


def replace_items(line: str, items: Iterable[Item], replacements: Iterable[str]) -> str:
    parts, offset = [], 0
    for item, replacement in zip(items, replacements, strict=True):
        parts += [line[offset : item.start], replacement]
        offset = item.end
    return "".join(parts) + line[offset:]


def _blank_out(line: str, items: list[Item]) -> str:
    """A text of the same length, with spaces for markup and `_FILLER` for values."""
    fillers = ((" " if MARKUP.match(make_mask(kind, 0)) else _FILLER) * (end - start) for start, end, kind, _ in items)
    return replace_items(line, items, fillers)


def _find_opaque_tokens(blanked: str, line: str) -> Iterator[Item]:
    """The tokens that mix letters, digits or symbols, whatever their syntax."""
    patterns = _get_patterns()
    for token in patterns.token.finditer(blanked):
        start, end = _strip_punctuation(token[0])
        core = token[0][start:end]
        is_lone_symbol = len(core) == 1 and not core.isnumeric()
        if is_lone_symbol or not core.strip(_ORDINARY_PUNCTUATION) or patterns.plain_token.fullmatch(core):
            continue
        if token[0][start - 1 : start] + token[0][end : end + 1] in ("[]", "()"):
            start, end = start - 1, end + 1
        else:
            start += prefix.end() if (prefix := patterns.prefix.match(core)) else 0
            end -= len(suffix[0]) if (suffix := patterns.suffix.search(token[0][start:end])) else 0
        start, end = token.start() + start, token.start() + end
        is_value = any(character.isalnum() or character == _FILLER for character in core)
        yield Item(start, end, classify_value(line[start:end]) if is_value else ItemKind.POINT)


def _strip_punctuation(token: str) -> tuple[int, int]:
    """The offsets of `token` without the sentence's punctuation. Brackets that pair with inner ones stay."""
    leading = _LEADING_PUNCTUATION.match(token)
    assert leading
    start, end = leading.end(), len(token.rstrip(_TRAILING_PUNCTUATION))
    for opening, closing in "()", "[]":
        excess = token.count(opening, start, end) - token.count(closing, start, end)
        while excess > 0 and (index := token.find(closing, end)) >= 0:
            excess, end = excess - 1, index + 1
        while excess < 0 and (index := token.rfind(opening, 0, start)) >= 0:
            excess, start = excess + 1, index
    return start, end


def _find_unreadable_words(blanked: str, alphabet: Alphabet) -> list[Item]:
    """Each run of words with letters that the model has not learned."""
    items: list[Item] = []
    if unknown := alphabet.find_unknown_characters(blanked):
        for word in _get_patterns().word.finditer(blanked):
            if not unknown.isdisjoint(word[0]) and not alphabet.can_read(word[0]):
                continues_run = items and blanked[items[-1].end : word.start()] in ("", " ", "-", "・")
                items.append(Item(items.pop().start if continues_run else word.start(), word.end(), ItemKind.NAME))
    return items


def _merge_overlaps(items: list[Item]) -> list[Item]:
    """Overlapping items become one verbatim item, of the kind of the first and longest."""
    merged: list[Item] = []
    for item in sorted(items, key=lambda item: (item.start, -item.end)):
        if merged and item.start < merged[-1].end:
            merged[-1] = Item(merged[-1].start, max(merged[-1].end, item.end), merged[-1].kind)
        else:
            merged.append(item)
    return merged


def _add_terms(items: list[Item], terms: Sequence[TermMatch]) -> list[Item]:
    """A term replaces the items that it covers. One that is only part of an item, as in `{term}`, is no match."""
    starts, ends = [item.start for item in items], [item.end for item in items]
    covered: set[Item] = set()
    added = []
    for start, end, target in terms:
        overlapping = items[bisect_right(ends, start) : bisect_left(starts, end)]
        if all(start <= item.start and item.end <= end for item in overlapping):
            covered.update(overlapping)
            added.append(Item(start, end, ItemKind.TERM, target))
    return sorted([*(item for item in items if item not in covered), *added])
