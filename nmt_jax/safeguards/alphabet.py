"""Which characters and scripts a model can read, judged by its source vocabulary."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

import regex

from nmt_jax.text.masks import MASK
from nmt_jax.text.normalizers import normalize_nfc, strip_accents
from nmt_jax.text.scripts import get_script

# A script is learned if it has this fraction of the tokens, or this many. Stray characters in a corpus give fewer.
_MIN_SCRIPT_FRACTION, _MIN_SCRIPT_TOKENS = 0.01, 400
_MIN_ACRONYM_TOKENS = 100
_UNUSUAL_SPACES = "\xa0\u2000-\u200a\u202f\u205f"
_UNUSUAL_SPACE = re.compile(rf"«[{_UNUSUAL_SPACES}]+|[{_UNUSUAL_SPACES}]+[?!:;»%]?")
_FALLBACKS = {
    **dict.fromkeys("‘’‚‹›ʼ´", "'"),
    **dict.fromkeys("“”„«»「」『』《》", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\xad\u200b\u200c\u200d\u200e\u200f\u2060¿¡", ""),
    **{"œ": "oe", "æ": "ae", "ß": "ss", "。": ".", "、": ",", "،": ",", "؟": "?"},
}


class Alphabet:
    """`is_missing` tells whether the vocabulary has no token for a character."""

    def __init__(
        self, get_tokens: Callable[[], list[str]], is_missing: Callable[[str], bool], language: str | None
    ) -> None:
        self._get_tokens, self._is_missing, self._language = get_tokens, is_missing, language
        self._is_known: dict[str, bool] = {}
        self._is_script_learned = {"Common": True, "Inherited": True}

    def find_unknown_characters(self, text: Iterable[str]) -> set[str]:
        """The characters that have no token, or belong to a script that the model has not learned."""
        characters = set(text)
        for character in characters.difference(self._is_known):
            self._is_known[character] = bool(character.isspace() or MASK.match(character)) or (
                self._has_learned_script(character) and not self._is_missing(character)
            )
        return {character for character in characters if not self._is_known[character]}

    def can_read(self, word: str) -> bool:
        """Whether `word` can go to the model. A name must go unchanged; another word may lose its accents."""
        word = normalize_nfc(word)
        if not self.find_unknown_characters(word):
            return True
        return not word.istitle() and not self.find_unknown_characters(self.normalize(word.lower()))

    def normalize(self, text: str) -> str:
        """Maps each character that the vocabulary lacks to the nearest that it has, if any."""
        text = self.normalize_spaces(normalize_nfc(text))
        if unknown := self.find_unknown_characters(text):
            if unknown & {"«", "»"}:
                text = re.sub(r"(?<=«)\s|\s(?=»)", "", text)
            text = text.translate({ord(character): self._get_fallback(character) for character in unknown})
        return text

    def normalize_spaces(self, text: str) -> str:
        """No-break and thin spaces stay only inside French punctuation, and only if a token has them there."""
        return text if text.isascii() else _UNUSUAL_SPACE.sub(self._replace_space, text)

    def has_token(self, word: str) -> bool:
        return f"\n{word}\n" in self._token_lines

    @cached_property
    def has_learned_acronyms(self) -> bool:
        return len(regex.findall(r"\n\p{Lu}{3}", self._token_lines)) >= _MIN_ACRONYM_TOKENS

    @cached_property
    def _token_lines(self) -> str:
        """One token on each line, without SentencePiece's word-start symbol."""
        return "\n".join(["", *self._get_tokens(), ""]).replace("▁", "")

    @cached_property
    def _learned_spaces(self) -> set[str]:
        return {text for text in _UNUSUAL_SPACE.findall(self._token_lines) if text.strip()}

    def _replace_space(self, match: re.Match[str]) -> str:
        if match[0] in self._learned_spaces:
            return match[0]
        return "« " if match[0][0] == "«" else " " + match[0].lstrip()

    def _get_fallback(self, character: str) -> str:
        compatible = unicodedata.normalize("NFKC", character)
        choices = _FALLBACKS.get(character, compatible), character.lower(), strip_accents(compatible)
        return next((choice for choice in choices if not self.find_unknown_characters(choice)), character)

    def _has_learned_script(self, character: str) -> bool:
        script = get_script(character)
        if script not in self._is_script_learned:
            initials = Counter(re.findall(r"\n(.)", self._token_lines))
            token_count = sum(count for initial, count in initials.items() if get_script(initial) == script)
            is_frequent = token_count >= min(_MIN_SCRIPT_FRACTION * self._token_lines.count("\n"), _MIN_SCRIPT_TOKENS)
            self._is_script_learned[script] = is_frequent or self._is_in_source_script(character)
        return self._is_script_learned[script]

    def _is_in_source_script(self, character: str) -> bool:
        """Fine-tuning for a new script adds only one token for each of its letters."""
        import langcodes

        code = self._language and langcodes.Language.get(self._language).maximize().script
        names = {"Hans": "Han", "Hant": "Han", "Kore": "Hangul", "Jpan": "Han Hiragana Katakana"}.get(code or "", code)
        return any(regex.match(rf"\p{{sc={name}}}", character) for name in (names or "").split())
