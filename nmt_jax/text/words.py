"""Letters, words and the spaces between them, in any script."""

import re

import regex

from nmt_jax.text.masks import MASKS
from nmt_jax.text.scripts import UNSPACED, is_cjk, is_unspaced

LETTER = re.compile(r"[^\W\d_]")
# A letter, combining mark or digit of a script that separates words with spaces.
WORD_CHARACTER = rf"[^\p{{P}}\p{{S}}\p{{Z}}\p{{C}}{UNSPACED}]"
# A number with its separators, a mask, or a word. In an unspaced script each character counts as a word.
WORD = regex.compile(
    rf"\d++(?:[.,:]\d+|\s\d{{3}}\b)+|[{MASKS}]"
    rf"|{WORD_CHARACTER}++(?:(?:['’](?=\p{{Ll}})|\p{{Join_Control}}){WORD_CHARACTER}++)*+|[\p{{L}}\p{{N}}]\p{{M}}*+"
)


def adapt_separator(separator: str, source_end: str, left: str, right: str) -> str:
    """The whitespace between the translations `left` and `right`, where `separator` followed `source_end`."""
    if separator == " " and is_cjk(left[-1:]) and (is_unspaced(right) or left[-1] in "，：；"):
        return ""
    if not separator and is_unspaced(source_end) and not is_unspaced(left[-1:]) and not is_unspaced(right):
        return " "
    return separator
