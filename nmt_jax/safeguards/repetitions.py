"""Shortens what a model has written three times or more in a row."""

import re

from nmt_jax.text.scripts import is_han, is_unspaced
from nmt_jax.text.words import WORD

_CHARACTER_REPETITION = re.compile(r"(\S{1,12}?|[^\w\s] )\1\1+")  # inside a word, or of punctuation
_REPETITION = re.compile(r"(.+?)\1\1+", re.DOTALL)


def remove_repetitions(text: str, source: str) -> str:
    """What repeats more often than anything in `source` is cut down to that count, or to one occurrence."""
    while repetitions := _find_repetitions(text):
        max_count = max(map(len, _find_repetitions(source)), default=1)
        ends = max(repetitions, key=len)
        if len(ends) <= max_count:
            break
        text = text[: ends[max_count - 1]] + text[ends[-1] :]
    return text


def _find_repetitions(text: str) -> list[list[int]]:
    """For each repetition, the end offset of each occurrence."""
    repetitions = [
        list(range(match.end(1), match.end() + 1, len(match[1])))
        for match in _CHARACTER_REPETITION.finditer(text)
        # Not "...", "Schifffahrt" or "1,000,000,000".
        if len(match[0]) > (16 if re.search(r"\d", match[1]) else 3)
    ]
    lowercase_words = WORD.findall(text.lower())
    if len(lowercase_words) - len(set(lowercase_words)) >= 2:
        words = list(WORD.finditer(text))
        symbols: dict[str, str] = {}  # with one character for each word, a regular expression finds repeated words
        encoded = "".join(symbols.setdefault(word[0].lower(), chr(len(symbols))) for word in words)
        for match in _REPETITION.finditer(encoded):
            first_word = words[match.start()][0]
            if len(match[0]) == 3 and is_unspaced(first_word) and not is_han(first_word):
                continue  # three equal letters of kana or Thai are ordinary
            repetitions.append([word.end() for word in words[match.end(1) - 1 : match.end() : len(match[1])]])
    return repetitions
