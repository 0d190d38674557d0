"""Rewritings that a tokenizer applies to text before it splits it. All give NFC."""

import re
import unicodedata
from collections.abc import Callable

_ACCENTS = re.compile("[\u0300-\u036f]+")


def normalize_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def strip_accents(text: str) -> str:
    return normalize_nfc(_ACCENTS.sub("", unicodedata.normalize("NFD", text)))


def normalize_plain_words(text: str) -> str:
    """Lower-case ASCII words and sentence stops, set apart by spaces.

    >>> normalize_plain_words("J'ai soif.")
    'j ai soif .'
    """
    spaced = strip_accents(text.lower()).replace(".", " .").replace("!", " !").replace("?", " ?")
    return " ".join(re.findall(r"[a-z.!?]+", spaced))


def no_spaces(text: str) -> str:
    return "".join(normalize_nfc(text).split())


NORMALIZERS: dict[str, Callable[[str], str]] = {
    "none": normalize_nfc,
    "plain_words": normalize_plain_words,
    "no_spaces": no_spaces,
}
