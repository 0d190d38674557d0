"""Numbers: their syntax, their separators in each language, and whether a translation has the same values."""

import re
from collections import Counter
from functools import cache

from nmt_jax.safeguards.context import Item
from nmt_jax.text.words import WORD

MAX_SPELLED_VALUE = 100
_MYRIAD_EXPONENTS = {"万": 4, "萬": 4, "亿": 8, "億": 8}

# Patterns for the `regex` module.
CLOCK_TIME_PATTERN = r"\d\d?(?:h(?:\d\d)?|:\d\d(?:[ap]m)?|[ap]\.?m)\b"
ORDINAL_SUFFIX_PATTERN = r"(?:st|nd|rd|th|s|[eè]res?|ers?|nde|i?[eè]mes?|es?|s?te[mnrs]?|de|[oa]s?|ᵉʳ?|:[ae]|-?[йяе])\b"
_SIGN = r"(?:(?<![^\s(\[:=\p{Lo}\p{Pi}\"])(?:[-+–]|[−±<>≤≥≈~]\s?)\p{Sc}?)"
_DIGITS = r"(?:\d{1,3}(?:[ \xa0\u2009\u202f]\d{3}(?!\d))++|\d++)"
# The symbols that are the same in most languages, and that are no word.
_UNIT = r"\s(?:[kcmµn]?m[²³]?(?:/[hs])?|[kmµ]?g|[mcd]?[lL]|[kMG]?(?:Wh?|Hz)|mAh|dB|ms|°\s?[CF])(?![\p{LC}\d_'’/<-])"
# A number that the model is not trusted with: all but a short unsigned whole number, an ordinal and a clock time.
_NUMBER = (
    r"(?<![\p{LC}\d_])(?>(?:\+\d{1,3}|\(\d{2,4}\)|0\d{1,4})(?:[ \xa0.-](?:\(\d{1,4}\) ?)?\d{1,8}+(?![.,]\d\b)){2,8}+"
    rf"|(?:{_SIGN}|(?!(?:[1-9]\d\d|\d\d?:\d\d|\d\d?)"
    rf"(?![\d万萬亿億]|[-–/.,'’]\d|:\d\d:|[ \xa0\u2009\u202f]\d{{3}}(?!\d)))"
    r"(?<!\d:)|(?<![^\s(])\.)"
    rf"{_DIGITS}(?:[-–]{_DIGITS}|[/.,:'’]\d++)*+[万萬亿億]?)(?![\p{{LC}}\d_])"
)
# A unit belongs to its number, and so does the inch mark of 6'2".
QUANTITY_PATTERN = rf"""{_NUMBER}(?:{_UNIT}|(?<=['’]\d\d?)["”])?|(?<![\p{{LC}}\d_:])\d{{1,3}}{_UNIT}"""

_DIGIT = re.compile(r"\d")
# A month of a Chinese, Japanese or Korean date is a word in other languages.
_VALUE = re.compile(r"(?<![^\s(])[-−]\d+|(?<!\d)(?!\d\d?\s?[月월]|(?<=[:h])00)\d+(?:[.,]\d+)*[万萬亿億]?")
_AFTERNOON_HOUR = re.compile(r"(?i)(?<![\d:])(\d\d?)(?::\d\d(?!\s?a\.?m)|\s?(?:p\.?m|o'clock|h|heures?|uhr)(?![a-z]))")


def have_same_numbers(source: str, translation: str, source_lang: str | None, target_lang: str | None) -> bool:
    """Whether each value occurs as often in both texts. A small one may be spelled out, and 17:00 may be 5 p.m."""
    if not _DIGIT.search(source + translation):
        return True
    source_values, target_values = _count_values(source), _count_values(translation)
    if source_values == target_values:
        return True
    lost, added = source_values - target_values, target_values - source_values
    for text, own_values, other_values in (source, lost, added), (translation, added, lost):
        for hour in map(int, _AFTERNOON_HOUR.findall(text)):
            if own_values[str(hour)] > 0 and other_values[str(hour + 12)] > 0:
                own_values[str(hour)] -= 1
                other_values[str(hour + 12)] -= 1
    for value in [value for value in added if value[-1] in _MYRIAD_EXPONENTS]:  # "5 million" is "500万"
        lost -= Counter(other for other in lost if other.strip("0") == re.sub(r"\D", "", value).strip("0"))
        del added[value]
    if +lost and lost - count_spelled_values(translation, target_lang):
        return False
    if not +added or (not source_values and not _load_spellings(source_lang)):
        return True
    spelled = count_spelled_values(source, source_lang)
    # A time or a large number may take several words, as "half past two" does.
    is_compound = _AFTERNOON_HOUR.search(translation) or all(len(value) > 2 for value in +added)
    return not added - spelled or bool(is_compound and spelled.keys() - {"1"})


def localize_number(line: str, item: Item, source_lang: str | None, target_lang: str | None) -> str:
    """French 3,141 is English 3.141. A date, a version or a number of an unknown language stays as it is."""
    number = line[item.start : item.end]
    if unit := re.search(r"\s(?:°|[^\W\d]).*", number):
        return localize_number(line, item._replace(end=item.start + unit.start()), source_lang, target_lang) + unit[0]
    if number.isdecimal() or _may_be_version(line, item):
        return number
    if not (source := _get_separators(source_lang)) or not (target := _get_separators(target_lang)):
        return number
    parts = re.split(r"(^[-+−±–<>≤≥≈~][^\d.]{0,2}|[-–])", number)  # a sign, and the ends of a range
    if len([part for part in parts[::2] if part]) > 2 or re.match(r"\+?\d+ \d\d?\b|0\d", number):
        return number
    parts[::2] = [_localize_magnitude(part, source[1], target, target_lang) for part in parts[::2]]
    return "".join(parts)


def _may_be_version(line: str, item: Item) -> bool:
    """Whether a number such as 3.10 follows a name, or precedes no unit. Its point is safe in any language."""
    if not re.fullmatch(r"\d+\.\d\d?", line[item.start : item.end]):
        return False
    previous_word = "".join(line[max(0, item.start - 30) : item.start].split()[-1:])
    has_unit = re.match(r"\s?[^\s.,;:)]", line[item.end : item.end + 2])
    return previous_word != previous_word.lower() or previous_word.startswith(("version", "section")) or not has_unit


def _localize_magnitude(number: str, source_decimal: str, target: tuple[str, str], target_lang: str | None) -> str:
    # Languages with a decimal comma also group digits with a point, whatever their standard says.
    group, decimal = ("[.\\s'’]", ",") if source_decimal == "," else (r"(?:,\d\d)*[,\s'’]", r"\.")
    match = re.fullmatch(rf"([1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:{decimal}(\d+))?([万萬亿億]?)", number)
    if not match or re.fullmatch(r"([12]\d\d\.){3}[12]\d\d", number):  # the latter is an IP address
        return number
    whole, fraction, myriad = match[1], match[2] or "", match[3]
    if myriad and target_lang not in ("zh", "ja"):
        exponent = _MYRIAD_EXPONENTS[myriad]
        digits = (re.sub(r"\D", "", whole) + fraction[:exponent].ljust(exponent, "0")).lstrip("0")[::-1] or "0"
        whole = " ".join(digits[start : start + 3] for start in range(0, len(digits), 3))[::-1]
        fraction, myriad = fraction[exponent:], ""
    return re.sub(r"\D", target[0], whole) + (fraction and target[1] + fraction) + myriad


@cache
def _get_separators(language: str | None) -> tuple[str, str] | None:
    """The group separator and the decimal separator."""
    if language is None:
        return None
    from babel import UnknownLocaleError, numbers

    try:
        return numbers.get_group_symbol(language), numbers.get_decimal_symbol(language)
    except (UnknownLocaleError, ValueError):
        return None


def _count_values(text: str) -> Counter[str]:
    values = _VALUE.findall(text)
    return Counter(str(int(value)) if value.isdecimal() and len(value) < 20 else value for value in values)


def count_spelled_values(text: str, language: str | None) -> Counter[str]:
    """The longest match wins, so "forty-three" is neither 40 nor 3."""
    spellings, words = _load_spellings(language), tuple(WORD.findall(text.casefold()))
    values: Counter[str] = Counter()
    index = 0
    while index < len(words):
        length = next((length for length in range(5, 0, -1) if words[index : index + length] in spellings), 0)
        if length:
            values[spellings[words[index : index + length]]] += 1
        index += length or 1
    return values


@cache
def _load_spellings(language: str | None) -> dict[tuple[str, ...], str]:
    """The value of each cardinal and ordinal, in every gender and case that Unicode's CLDR has for `language`."""
    from unicode_rbnf import RbnfEngine

    if language is None or language not in RbnfEngine.get_supported_languages():
        return {}
    engine = RbnfEngine.for_language(language)
    rulesets = [name for name, ruleset in engine.rulesets.items() if "spellout" in name and not ruleset.is_private]
    return {
        tuple(WORD.findall(spelling.casefold())): str(value)
        for value in [*range(MAX_SPELLED_VALUE + 1), 1000]
        for spelling in engine.format_number(value, ruleset_names=rulesets).text_by_ruleset.values()
        if not re.search(r"\d", spelling)
    }
