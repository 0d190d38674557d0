"""Sentences of plain words. Most text is of this kind, so it is recognized and verified in a few microseconds."""

import re
from functools import cache

import regex

from nmt_jax.safeguards.context import ModelProfile
from nmt_jax.safeguards.output import clean_output
from nmt_jax.safeguards.verification import get_min_length, verify_translation
from nmt_jax.text.masks import MASK

# A lone capital may be an item, and a word of over 15 letters may be a repetition, such as "hahahahahahahaha".
_SENTENCE_TEMPLATE = r"{word}(?:(?:[ '’，、-]|, )(?![A-HJ-Z]\b){word})*+(?:[ \xa0\u202f]?[.?!。？！])?"
_LATIN_WORD = "[a-zA-ZÀ-ÖØ-öø-ſ][a-zß-öø-ÿœ]{0,14}+"
_ANY_WORD = r"(?:[\p{Lu}\p{Ll}][\p{Ll}\p{M}]{0,14}+|[\p{Lo}\p{M}]{1,40}+)"
_match_latin_sentence = re.compile(_SENTENCE_TEMPLATE.format(word=_LATIN_WORD)).fullmatch  # `re` is the faster module


def is_plain_sentence(text: str) -> bool:
    return bool(_match_latin_sentence(text) or _get_sentence_pattern().fullmatch(text))


def select_plain_sources(lines: list[str], model: ModelProfile) -> dict[str, str]:
    """The model's input for each of the plain `lines` that it can read whole."""
    if unknown := model.alphabet.find_unknown_characters("".join(lines)):
        lines = [line for line in lines if unknown.isdisjoint(line)]
    sources = model.alphabet.normalize_spaces("\n".join(lines)).splitlines()
    return {
        line: source
        for line, source, token_count in zip(lines, sources, model.count_source_tokens(sources), strict=True)
        if token_count <= model.max_source_tokens
    }


def needs_repair(line: str, translation: str, model: ModelProfile) -> bool:
    """Whether the stages would change `translation` of the plain sentence `line`."""
    words = translation[:-1].lower().replace(",", "").split()
    if (
        _match_latin_sentence(translation)
        and len(words) - len(set(words)) < 2
        and len(translation) >= get_min_length(line, model, has_fewer_clauses=True)
        and not (translation[-1] == "." and line[-1].isalpha())
    ):
        return False
    if '"' in translation or MASK.search(translation) or clean_output(translation, line) != translation:
        return True
    return bool(verify_translation(line, translation, model))


@cache
def _get_sentence_pattern() -> regex.Pattern[str]:
    return regex.compile(_SENTENCE_TEMPLATE.format(word=_ANY_WORD))
