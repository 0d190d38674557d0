"""Source terms, and the target terms that must translate them."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import regex

from nmt_jax.errors import UserError
from nmt_jax.safeguards import TermMatch
from nmt_jax.text.normalizers import normalize_nfc
from nmt_jax.text.words import WORD_CHARACTER

# A word or any other character. In an unspaced script, a term may therefore start or end at any character.
_UNIT = regex.compile(rf"(?:{WORD_CHARACTER}|_)+|\S\p{{M}}*")
_EQUIVALENT_PUNCTUATION = str.maketrans("’‐‑", "'--")


class _Entry(NamedTuple):
    target: str
    uppercase_indices: tuple[int, ...]  # of the units that match only in capitals


class Glossary:
    """Terms match whole words, the longest first. Case is ignored, except that capitals match only capitals.

    A source term that is listed twice keeps its first target.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._entries: dict[tuple[str, ...], list[_Entry]] = {}
        for source, target in pairs:
            if source.strip() and target.strip():
                units = _UNIT.findall(source)
                min_length = 1 if source.isupper() else 2
                indices = tuple(index for index, unit in enumerate(units) if unit.isupper() and len(unit) >= min_length)
                entry = _Entry(" ".join(normalize_nfc(target).split()), indices)
                self._entries.setdefault(_make_key(units), []).append(entry)
        for entries in self._entries.values():
            entries.sort(key=lambda entry: not entry.uppercase_indices)
        self._lengths = sorted(set(map(len, self._entries)), reverse=True)
        self._first_units = {key[0] for key in self._entries}

    @classmethod
    def read(
        cls, path: str | Path, source_lang: str | None, target_lang: str | None, encoding: str | None = None
    ) -> "Glossary":
        """Reads a file in any corpus format. The languages are the model's."""
        from nmt_jax.data.readers import open_corpus

        glossary = cls(open_corpus([str(path)], source_lang, target_lang, encoding=encoding, of_model=True).read())
        if not glossary._entries:
            raise UserError(f"{path} has no term with a translation. `nmt-jax data` shows its contents.")
        return glossary

    def find(self, text: str) -> list[TermMatch]:
        """Returns the terms in `text`, in order and disjoint."""
        units = list(_UNIT.finditer(text))
        keys = _make_key(unit[0] for unit in units)
        starts = [index for index, key in enumerate(keys) if key in self._first_units]
        is_free, matches = [True] * len(units), []
        for length in self._lengths:
            for start in starts:
                span = slice(start, start + length)
                for target, uppercase_indices in self._entries.get(keys[span], ()) if span.stop <= len(keys) else ():
                    if all(is_free[span]) and all(units[start + index][0].isupper() for index in uppercase_indices):
                        is_free[span] = [False] * length
                        matches.append(TermMatch(units[start].start(), units[span.stop - 1].end(), target))
        return sorted(matches)


def _make_key(units: Iterable[str]) -> tuple[str, ...]:
    return tuple(normalize_nfc(unit).casefold().translate(_EQUIVALENT_PUNCTUATION) for unit in units)
