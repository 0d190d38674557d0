"""Glossary terms in a masked sentence and in its translation."""

import re

import regex

from nmt_jax.safeguards.context import LineContext
from nmt_jax.safeguards.steps import TermMatch
from nmt_jax.text.masks import ItemKind, get_mask_range
from nmt_jax.text.words import WORD, WORD_CHARACTER

TERM = re.compile(f"([{get_mask_range(ItemKind.TERM)}])")
_NEIGHBOR = rf"[\p{{LC}}\d{get_mask_range(ItemKind.COUNT, ItemKind.SHORT_NUMBER)}]"
_TERM_JUNCTION = regex.compile(rf"(?<={_NEIGHBOR})(?={TERM.pattern})|(?<={TERM.pattern})(?={_NEIGHBOR})")
_is_word_character = regex.compile(WORD_CHARACTER).match


def insert_source_terms(text: str, context: LineContext) -> tuple[str, tuple[TermMatch, ...]]:
    """`text` with the source term in place of each term's mask, and the offsets of those terms."""
    result, *rest = TERM.split(text)
    matches = []
    for mask, following in zip(rest[::2], rest[1::2], strict=True):
        source_term = context.model.alphabet.normalize(" ".join(context.source_texts[mask].split()))
        matches.append(TermMatch(len(result), len(result) + len(source_term), context.target_texts[mask]))
        result += source_term + following
    return result, tuple(matches)


def mask_phrases(translation: str, phrases: dict[str, str]) -> str:
    """Replaces one whole occurrence of each phrase, with its key. Case is ignored, except in an acronym."""
    for mask, phrase in sorted(phrases.items(), key=lambda pair: -len(pair[1])):
        pattern = re.sub("['’]", "['’]", re.escape(phrase)).replace(r"\ ", r"\s")
        for match in re.finditer(pattern, translation, re.NOFLAG if phrase.isupper() else re.IGNORECASE):
            start, end = match.span()
            if not _is_inside_word(translation, start) and not _is_inside_word(translation, end):
                translation = translation[:start] + mask + translation[end:]
                break
    return translation


def separate_terms(translation: str) -> str:
    """Puts a space between a term's mask and an adjacent word or number, so that the term stays a whole word."""
    return _TERM_JUNCTION.sub(" ", translation) if TERM.search(translation) else translation


def capitalize_initial_term(translation: str, source: str, context: LineContext) -> None:
    """A lowercase term that starts a translation gets a capital, if the source sentence starts with one."""
    if (first_word := WORD.search(translation)) and TERM.match(mask := first_word[0]):
        source_word = WORD.findall(source)[0]
        target = context.target_texts[mask]
        if context.source_texts.get(source_word, source_word)[0].isupper() and regex.fullmatch(
            r"\p{Ll}[\p{Ll} '-]*", target
        ):
            context.target_texts[mask] = target[0].upper() + target[1:]


def _is_inside_word(text: str, offset: int) -> bool:
    return offset > 0 and bool(_is_word_character(text[offset - 1]) and _is_word_character(text[offset : offset + 1]))
