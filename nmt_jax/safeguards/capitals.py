"""Words in capitals, which small models have rarely seen: emphasis is lowercased, and an acronym is protected."""

from collections.abc import Iterator

import regex

from nmt_jax.safeguards.context import ModelProfile
from nmt_jax.safeguards.steps import Step, TranslateStep
from nmt_jax.text.words import LETTER

_CAPITALS = regex.compile(r"(?<![\p{LC}\d])\p{Lu}{2,}+(?:[ '’-]\p{Lu}++(?!\p{Ll}))*+(?=s?(?![\p{LC}\d]))")
# As in "vitamine D". English "I" is a word, and an initial belongs to its name.
_LETTER_NAME = regex.compile(r"(?<=\p{Ll} )[A-HJ-Z](?![\w'’-]|\.\s?\p{Lu})")
_MIN_PHRASE_WORDS = 3


def find_unknown_acronyms(text: str, model: ModelProfile) -> Iterator[tuple[int, int]]:
    if not _is_all_capitals(text):
        for match in _CAPITALS.finditer(text):
            if not _is_learned(match[0], model) and not _is_emphasis(match[0], model):
                yield match.span()
        yield from (match.span() for match in _LETTER_NAME.finditer(text) if not model.alphabet.has_learned_acronyms)


def translate_in_sentence_case(text: str, model: ModelProfile, translate: TranslateStep) -> Step[str]:
    """A sentence that is entirely in capitals gets a translation in capitals."""
    if _is_all_capitals(text):
        first_letter_end = text.index(LETTER.findall(text)[0]) + 1
        return (yield from translate(text[:first_letter_end] + _lowercase(text[first_letter_end:]))).upper()

    def lowercase_emphasis(match: regex.Match[str]) -> str:
        if _is_learned(match[0], model):
            return match[0]
        return _lowercase(match[0]) if match.start() else match[0][0] + _lowercase(match[0][1:])

    return (yield from translate(_CAPITALS.sub(lowercase_emphasis, text)))


def _is_all_capitals(text: str) -> bool:
    # `str.isupper` is also true of a Chinese sentence that contains an acronym.
    return text.isupper() and len(letters := LETTER.findall(text)) >= 3 and all(map(str.isupper, letters))


def _is_learned(capitals: str, model: ModelProfile) -> bool:
    if capitals.count(" ") + 1 >= _MIN_PHRASE_WORDS:
        return False
    return model.alphabet.has_learned_acronyms or model.alphabet.has_token(capitals)


def _is_emphasis(capitals: str, model: ModelProfile) -> bool:
    """Whether these are ordinary words: in lowercase they take about one token for three letters, or fewer."""
    if capitals.count(" ") + 1 >= _MIN_PHRASE_WORDS:
        return True
    token_count, special_token_count = model.count_source_tokens([_lowercase(capitals), ""])
    return len(capitals) >= 3 and token_count - special_token_count <= (len(capitals) + 1) // 3


def _lowercase(text: str) -> str:
    return text.replace("İ", "i").lower()
