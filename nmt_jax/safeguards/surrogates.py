"""Gets values through a model that has no mask token: it sees a name or a number that it is likely to copy."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, cycle

import regex

from nmt_jax.safeguards.context import LineContext
from nmt_jax.safeguards.punctuation import localize_punctuation
from nmt_jax.text.masks import MASK, ItemKind, get_item_kind, get_mask_range

ATTEMPT_COUNT = 3
# In the order of how reliably a small model copies them.
_NAMES = ["Tom", "Mary", "John", "Boston", "Paris", "Jack", "Sam"]
_COUNTS = ["20", "60", "50", "80", "30", "40", "15", "25"]
_YEARS = ["1960", "1980", "1990"]

_VALUE = f"[{get_mask_range(ItemKind.ORDERED_NAME, ItemKind.SHORT_NUMBER)}]"
# Adjacent values, as in %H:%M, share a surrogate with their units and quotation marks.
_RUN = rf"[$€£¥₹]?{_VALUE}(?:[-–/:.,=_+]{{0,2}}{_VALUE})*(?:°|\s?[$€£¥₹%](?![\w{_VALUE[1:]}))?"
VALUE_GROUP = re.compile(rf"""(«\s?{_RUN}\s?»|["“„]{_RUN}["”“]|(?<!\w)['‘]{_RUN}['’]|{_RUN})""")
# As in "%s: no such file" and "Error: %s", where the value is no part of the sentence.
LABEL_VALUE = re.compile(rf"(^{_RUN}(?=\s?[:：])|(?:(?<=[:：]\s)|(?<=[:：])){_RUN}\Z)")
_MOVABLE_VALUE = re.compile(f"[{get_mask_range(ItemKind.NAME, ItemKind.YEAR)}]")
_READABLE_VALUE = re.compile(r"[-+−]?[^\W_](?:[^\W_]|[\s.,/°–-])*")  # a code, a date or a quantity, but no placeholder
_CURRENCY_SYMBOL = re.compile("[$€£¥₹]")
_is_alphanumeric = regex.compile(r"[\p{LC}\d]").match


def find_readable_values(text: str, context: LineContext) -> list[str]:
    """The masks of the values that need no surrogate at first, because the model was trained on text like them."""
    alphabet = context.model.alphabet
    return [
        mask
        for mask in _MOVABLE_VALUE.findall(text)
        if alphabet.has_learned_acronyms
        and mask in context.source_texts
        and _READABLE_VALUE.fullmatch(value := context.source_texts[mask])
        and not alphabet.find_unknown_characters(value)
    ]


def mask_readable_values(translation: str, masks: list[str], context: LineContext) -> str:
    """Masks each value as the source or the target language writes it. A surplus occurrence repeats a mask."""
    masks_by_spellings: dict[tuple[str, str], list[str]] = {}
    for mask in sorted(masks, key=lambda mask: -len(context.source_texts[mask])):
        masks_by_spellings.setdefault((context.target_texts[mask], context.source_texts[mask]), []).append(mask)
    for spellings, equal_masks in masks_by_spellings.items():
        patterns = (r"\s".join(map(re.escape, spelling.split())).replace("–", "[-–]") for spelling in spellings)
        first, *parts = re.split(rf"(?<!\w)(?<!\d[.,])(?<!\s-)(?:{'|'.join(patterns)})(?!\w|[.,]\d)", translation)
        translation = first + "".join(mask + part for mask, part in zip(cycle(equal_masks), parts, strict=False))
    return translation


def choose_surrogates(text: str, reserved_words: Iterable[str], attempt: int) -> dict[str, str] | None:
    """A surrogate for each value group of `text`, unlike any word there. None if there are too few."""
    # Three letters decide, because "Marie" may be translated as "Mary".
    taken = {word[:3] for word in re.findall(r"\d+|[^\W\d]+", " ".join([text, *reserved_words]).lower())}
    surrogates = {}
    for group in VALUE_GROUP.findall(text):
        available = [word for word in _list_surrogates(group, attempt) if word[:3].lower() not in taken]
        if not available:
            return None
        surrogates[group] = available[-1 if len(available) == 1 else attempt % 2]
        taken |= {word[:3].lower() for word in (available[0], surrogates[group])}
    return surrogates


def insert_surrogates(text: str, surrogates: dict[str, str]) -> str:
    def get_spaced_surrogate(group: re.Match[str]) -> str:
        before, after = text[max(0, group.start() - 1) : group.start()], text[group.end() : group.end() + 1]
        return " " * bool(_is_alphanumeric(before)) + surrogates[group[0]] + " " * bool(_is_alphanumeric(after))

    return VALUE_GROUP.sub(get_spaced_surrogate, text)


def restore_values(translation: str, surrogates: dict[str, str], context: LineContext) -> str:
    for group, surrogate in surrogates.items():
        if _CURRENCY_SYMBOL.search("".join(context.source_texts.get(character, character) for character in group)):
            symbol = _CURRENCY_SYMBOL.pattern  # the model may guess the symbol that the group already has
            translation = re.sub(rf"{symbol}(?={surrogate}\b)|(?<=\b{surrogate})\s?{symbol}", "", translation)
        if group[0] in "«„":
            group = localize_punctuation(group, "", context.model.target_lang)
        translation = _get_surrogate_pattern(surrogate).sub(group, translation)
    return translation


def _list_surrogates(group: str, attempt: int) -> Iterator[str]:
    """The last attempt takes the other type: some models drop digits, and some transliterate names."""
    kind = get_item_kind(MASK.findall(group)[0])
    if (kind in (ItemKind.NAME, ItemKind.ORDERED_NAME)) != (attempt == ATTEMPT_COUNT - 1):
        return chain(_NAMES, _COUNTS)
    return chain(_YEARS if kind == ItemKind.YEAR else [], _COUNTS)


@cache
def _get_surrogate_pattern(surrogate: str) -> regex.Pattern[str]:
    if surrogate.isdecimal():
        return regex.compile(rf"(?<!\d|\d[.,:]|(?<!\S)-){surrogate}(?![.,:]?\d|\s\d{{3}}\b|\p{{Ll}}{{2}}\b)")
    return regex.compile(rf"(?i)(?<![\p{{LC}}\d]){surrogate}(?![\p{{LC}}\d])")
