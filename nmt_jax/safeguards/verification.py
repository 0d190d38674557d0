"""The contract between a text and its translation."""

import re
import unicodedata
from collections import Counter

import regex

from nmt_jax.safeguards.context import Check, ModelProfile
from nmt_jax.safeguards.numbers import have_same_numbers
from nmt_jax.safeguards.punctuation import keeps_punctuation
from nmt_jax.text.masks import MASK, ItemKind, get_item_kind, get_mask_range
from nmt_jax.text.scripts import HAN
from nmt_jax.text.words import LETTER

UNKNOWN_TOKEN = "\ufffd"  # how a vocabulary decodes <unk> and invalid UTF-8
SYMBOL = regex.compile(r"(?<![nN])°|[[\p{Sm}\p{Sc}\p{So}%％‰&#@*/\\_§¶†^{}•]--[°\ufffd]]", regex.V1)
_ORDERED = re.compile(f"[{get_mask_range(ItemKind.ORDERED_NAME, ItemKind.ORDERED_COUNT)}]")
_CLAUSE_SEPARATOR = re.compile(r"[,;:，；：،؛]\s*\S|\s[-–]\s|—")
_MAY_HAVE_SYLLABLES = re.compile("[\u3000-\U0010ffff]")
_SYLLABLES = regex.compile(rf"[{HAN}\p{{Hangul}}]")

# Characters per character of English. Other languages count as 1.
_VERBOSITY: dict[str | None, float] = dict.fromkeys(["fr", "de", "es", "it", "nl", "pt", "ro"], 1.15)
# A translation omits something if it falls short of its usual length by all of these.
_MIN_LENGTH_FRACTION, _MIN_LENGTH_FRACTION_WITH_FEWER_CLAUSES = 0.6, 0.66
_MIN_TOKEN_FRACTION = 0.7
_MIN_OMITTED_CHARACTERS = 12


def verify_translation(source: str, translation: str, model: ModelProfile) -> set[Check]:
    """The checks that `translation` fails. In both texts, masks stand for the items and the glossary terms."""
    source_masks, target_masks = MASK.findall(source), MASK.findall(translation)
    changed_kinds = set()
    if source_masks != target_masks:
        counts = Counter(source_masks)
        counts.subtract(target_masks)
        changed_kinds = {get_item_kind(mask) for mask, count in counts.items() if count}
    has_failed = {
        Check.ITEMS: changed_kinds - {ItemKind.TERM}
        or _ORDERED.findall(source) != _ORDERED.findall(translation)
        or (SYMBOL.search(source) and _count_symbols(source) - _count_symbols(translation)),
        Check.NUMBERS: not have_same_numbers(source, translation, model.source_lang, model.target_lang),
        Check.PUNCTUATION: not keeps_punctuation(source, translation),
        Check.GLOSSARY: ItemKind.TERM in changed_kinds,
        Check.OMISSION: _omits_content(source, translation, model),
        Check.UNKNOWN_TOKEN: UNKNOWN_TOKEN in translation,
    }
    return {check for check, failed in has_failed.items() if failed}


def get_min_length(source: str, model: ModelProfile, has_fewer_clauses: bool) -> float:
    """The `measure_length` below which a translation of `source` may omit something."""
    ratio = _VERBOSITY.get(model.target_lang, 1) / _VERBOSITY.get(model.source_lang, 1)
    expected = measure_length(source) * ratio
    fraction = _MIN_LENGTH_FRACTION_WITH_FEWER_CLAUSES if has_fewer_clauses else _MIN_LENGTH_FRACTION
    return min(fraction * expected, expected - _MIN_OMITTED_CHARACTERS)


def measure_length(text: str) -> int:
    """In characters. An ideograph or a Hangul syllable says about as much as three letters."""
    return (
        len(text)
        if text.isascii() or not _MAY_HAVE_SYLLABLES.search(text)
        else len(text) + 2 * len(_SYLLABLES.findall(text))
    )


def _count_symbols(text: str) -> Counter[str]:
    return Counter(unicodedata.normalize("NFKC", symbol) for symbol in SYMBOL.findall(text))


def _omits_content(source: str, translation: str, model: ModelProfile) -> bool:
    """Whether the translation is much shorter than usual, both in characters and in the model's tokens."""
    if not LETTER.search(translation):
        return bool(LETTER.search(source)) and not any(map(str.isalnum, translation))
    has_fewer_clauses = len(_CLAUSE_SEPARATOR.findall(translation)) < len(_CLAUSE_SEPARATOR.findall(source))
    if measure_length(translation) >= get_min_length(source, model, has_fewer_clauses):
        return False
    source_tokens, source_specials = model.count_source_tokens([MASK.sub("", source), ""])
    target_tokens, target_specials = model.count_target_tokens([MASK.sub("", translation), ""])
    expected_tokens = (source_tokens - source_specials) * model.token_ratio
    return target_tokens - target_specials < _MIN_TOKEN_FRACTION * expected_tokens
