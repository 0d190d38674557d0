"""Writing systems, by Unicode property. The constants are character-class bodies for the `regex` module."""

from functools import cache

import regex

HAN = r"\p{Han}"
# Chinese and Japanese, with their full-width punctuation.
CJK = (
    rf"{HAN}\p{{Hiragana}}\p{{Block=Katakana}}"
    r"\p{Block=CJK_Symbols_and_Punctuation}\p{Block=Halfwidth_and_Fullwidth_Forms}"
)
# The scripts that put no space between words.
UNSPACED = rf"{CJK}\p{{Thai}}\p{{Lao}}\p{{Myanmar}}\p{{Khmer}}"

# Each tests the first character of a string.
is_han = regex.compile(f"[{HAN}]").match
is_cjk = regex.compile(f"[{CJK}]").match
is_unspaced = regex.compile(f"[{UNSPACED}]").match

_SCRIPT_NAMES = """
    Common Inherited Latin Cyrillic Greek Han Hiragana Katakana Hangul Arabic Hebrew Devanagari Bengali Gurmukhi
    Gujarati Oriya Tamil Telugu Kannada Malayalam Sinhala Thai Lao Myanmar Khmer Tibetan Georgian Armenian Ethiopic
"""


@cache
def get_script(character: str) -> str:
    """The Unicode script of `character`, or "Other" for a rare one.

    >>> [get_script(character) for character in "éЖ田!"]
    ['Latin', 'Cyrillic', 'Han', 'Common']
    """
    return next((name for name in _SCRIPT_NAMES.split() if regex.match(rf"\p{{sc={name}}}", character)), "Other")
