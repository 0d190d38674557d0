"""Numbers with a scale word, which models confuse: French "2 milliards" is English "2 billion"."""

import re
from collections.abc import Iterator
from functools import cache

import regex

from nmt_jax.safeguards.context import Item
from nmt_jax.safeguards.numbers import localize_number
from nmt_jax.text.masks import ItemKind

_SCALES = [str(10**exponent) for exponent in (6, 9, 12)]
_SCALED_NUMBER = regex.compile(r"(?<![\p{LC}\d_.,:/-])(\d{1,3}(?:[.,]\d{1,2})?)\s(\p{LC}{6,}+)(?!-)")


def find_scaled_numbers(line: str, source_lang: str | None, target_lang: str | None) -> Iterator[Item]:
    """Each number that precedes a word for a million or more, with the translation of both as its replacement."""
    for match in _SCALED_NUMBER.finditer(line):
        scales = (scale for (scale, _), word in _load_scale_words(source_lang).items() if word == match[2])
        if (scale := next(scales, None)) and (scale, "other") in (target_words := _load_scale_words(target_lang)):
            from babel import Locale

            plural_form = Locale.parse(target_lang).plural_form(float(match[1].replace(",", ".")))
            word = target_words.get((scale, plural_form), target_words[scale, "other"])
            number = localize_number(line, Item(match.start(1), match.end(1), ItemKind.COUNT), source_lang, target_lang)
            yield Item(match.start(), match.end(), ItemKind.COUNT, f"{number} {word}")


@cache
def _load_scale_words(language: str | None) -> dict[tuple[str, str], str]:
    """The words of Unicode's CLDR, by scale and plural form. A language that counts in other powers has none."""
    from babel import Locale, UnknownLocaleError

    try:
        formats = Locale.parse(language or "").compact_decimal_formats["long"]
    except (UnknownLocaleError, ValueError, KeyError):
        return {}
    return {
        (scale, plural_form): match[1]
        for plural_form, patterns in formats.items()
        for scale in _SCALES
        if scale in patterns and (match := re.fullmatch(r"0\s(\w[\w ]+)", patterns[scale].pattern))
    }
