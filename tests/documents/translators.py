"""Fake translators for the document tests."""

import re

from hypothesis import settings
from hypothesis import strategies as st

MARKER = re.compile(r"(</?t\d+/?>|%(?:\d+\$)?[sd])")
SPECIAL_TOKENS = [
    *"\"'\\<>&{}[]()*_`#|:,-%@?~$!=\n\t\0",
    "]]>",
    "-->",
    "1.",
    " ",
    "  ",
    ": ",
    " #",
    "&amp;",
    "<b>",
    "é",
]

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
special_texts = st.lists(st.sampled_from([*SPECIAL_TOKENS, "word", "null"]), min_size=1, max_size=6).map("".join)


def convert_to_uppercase(text):
    return "".join(piece if index % 2 else piece.upper() for index, piece in enumerate(MARKER.split(text)))


def reverse_words(text):
    return " ".join(reversed(text.split()))


def make_recorder(requests):
    """An identity translator that appends each text to `requests`."""
    return lambda text: requests.append(text) or text


def normalize_whitespace(text):
    """A translation as it is written: control characters become spaces, and outer whitespace is dropped."""
    return re.sub("[\0\t\n]", " ", text).strip()
