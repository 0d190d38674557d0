"""Translates one masked sentence that fits the model, verifies the result, and repairs what fails."""

from functools import partial
from typing import NamedTuple

import regex

from nmt_jax.safeguards.clauses import split_at_best_clause, translate_parts
from nmt_jax.safeguards.context import Check, LineContext
from nmt_jax.safeguards.output import clean_output
from nmt_jax.safeguards.punctuation import split_at_punctuation
from nmt_jax.safeguards.steps import Query, Step, gather_steps
from nmt_jax.safeguards.surrogates import (
    ATTEMPT_COUNT,
    VALUE_GROUP,
    choose_surrogates,
    find_readable_values,
    insert_surrogates,
    mask_readable_values,
    restore_values,
)
from nmt_jax.safeguards.terms import TERM, insert_source_terms, mask_phrases
from nmt_jax.safeguards.verification import SYMBOL, UNKNOWN_TOKEN, verify_translation
from nmt_jax.text.masks import MASK, ItemKind, change_item_kind, make_mask
from nmt_jax.text.words import LETTER, WORD

_SHORT_NUMBER = regex.compile(r"\p{LC}*+\d[\p{LC}\d]*+(?:[:.,]\d++)*+")
_CONSTRAINED_LENGTH_TOLERANCE = 0.15
_SENTENCE_BOUNDARY = regex.compile(r"[.!?]\s+\S|[。！？].")
_DAMAGED_WORD = regex.compile(rf"(?<!\p{{L}})(\p{{L}}*+){UNKNOWN_TOKEN}(\p{{L}}*+)")


class _Attempt(NamedTuple):
    text: str  # masked
    score: float
    failed_checks: set[Check]
    surrogates: dict[str, str]


def translate_verified(text: str, context: LineContext) -> Step[str]:
    """Each repair leaves the model less to get wrong, so the recursion ends."""
    if not LETTER.search(text):
        return text
    translate = partial(translate_verified, context=context)
    translate_apart = partial(translate_parts, target_lang=context.model.target_lang, translate=translate)

    best = yield from _translate_with_surrogates(text, context)
    if best and Check.NUMBERS in best.failed_checks and _SHORT_NUMBER.search(text):
        masked, numbers = _mask_short_numbers(text)
        return (yield from translate(masked)).translate(numbers)
    if not best or Check.ITEMS in best.failed_checks:
        return (yield from translate_apart(_split_at_items(text)))
    if Check.GLOSSARY in best.failed_checks:
        best = yield from _enforce_terms(text, best, context)
    if Check.GLOSSARY in best.failed_checks:  # the missing terms go through the model as names
        names = {term: change_item_kind(term, ItemKind.NAME) for term in TERM.findall(text) if term not in best.text}
        translation = yield from translate(text.translate(str.maketrans(names)))
        return translation.translate({ord(name): term for term, name in names.items()})
    if Check.OMISSION in best.failed_checks:
        parts = max(split_at_best_clause(text), split_at_punctuation(text), key=len)
        if len(parts) > 1:
            return (yield from translate_apart(parts))
    if best.failed_checks:
        runner_up = yield from _search(text, best.surrogates, context, n_best=True)
        if _may_misspell(best.text, runner_up.text):
            context.failed_checks.add(Check.UNKNOWN_TOKEN)
        best = runner_up if runner_up.failed_checks < best.failed_checks else best
    if Check.PUNCTUATION in best.failed_checks and len(parts := split_at_punctuation(text)) > 1:
        return (yield from translate_apart(parts))
    context.scores.append(best.score)
    context.failed_checks |= best.failed_checks
    return best.text if any(map(str.isalnum, best.text)) else text


def translate_unverified(text: str, context: LineContext) -> Step[str]:
    """The first hypothesis, for a text whose translation is only a hint."""
    surrogates = _choose_surrogates(text, context, attempt=0)
    if surrogates is None or not LETTER.search(text):
        return text
    return (yield from _search(text, surrogates, context)).text


def _translate_with_surrogates(text: str, context: LineContext) -> Step[_Attempt | None]:
    """While items are lost, tries other surrogates and then other hypotheses. None if there are too many values."""
    if readable_values := find_readable_values(text, context):
        surrogates = _choose_surrogates(_unmask(text, readable_values, context), context, attempt=0)
        if surrogates is not None:
            attempt = yield from _search(text, surrogates, context)
            if attempt.failed_checks.isdisjoint({Check.ITEMS, Check.NUMBERS}):
                return attempt
    attempts: list[_Attempt] = []
    for index in range(ATTEMPT_COUNT if VALUE_GROUP.search(text) else 1):
        if (surrogates := _choose_surrogates(text, context, index)) is not None:
            attempts.append((yield from _search(text, surrogates, context)))
            # Without a number of its own, a sentence fails that check when the model alters or repeats a surrogate.
            checks = {Check.ITEMS} if not surrogates or _SHORT_NUMBER.search(text) else {Check.ITEMS, Check.NUMBERS}
            if checks.isdisjoint(attempts[-1].failed_checks):
                return attempts[-1]
    return (yield from _search(text, attempts[0].surrogates, context, n_best=True)) if attempts else None


def _choose_surrogates(text: str, context: LineContext, attempt: int) -> dict[str, str] | None:
    if not VALUE_GROUP.search(text):
        return {}
    terms = [texts[term] for term in TERM.findall(text) for texts in (context.source_texts, context.target_texts)]
    return choose_surrogates(text, terms, attempt)


def _unmask(text: str, masks: list[str], context: LineContext) -> str:
    return text.translate({ord(mask): context.source_texts[mask] for mask in masks}) if masks else text


def _search(
    text: str, surrogates: dict[str, str], context: LineContext, *, is_constrained: bool = False, n_best: bool = False
) -> Step[_Attempt]:
    """The first hypothesis, or with `n_best` the first of those that fail the fewest checks.

    The model sees the source text of each value that `surrogates` omits.
    """
    model = context.model
    readable_values = [mask for mask in find_readable_values(text, context) if mask not in "".join(surrogates)]
    source = insert_surrogates(_unmask(text, readable_values, context), surrogates)
    source, terms = insert_source_terms(model.alphabet.normalize(source), context)
    [candidates] = yield [Query(source, terms if is_constrained else (), n_best)]
    attempts = []
    for hypothesis, score in candidates if n_best else candidates[:1]:
        masked = mask_phrases(
            MASK.sub("", hypothesis), {term: context.target_texts[term] for term in TERM.findall(text)}
        )
        masked = restore_values(mask_readable_values(masked, readable_values, context), surrogates, context)
        masked = clean_output(masked, text)
        attempts.append(_Attempt(masked, score, verify_translation(text, masked, model), surrogates))
    return min(attempts, key=lambda attempt: (Check.ITEMS in attempt.failed_checks, len(attempt.failed_checks)))


def _enforce_terms(text: str, draft: _Attempt, context: LineContext) -> Step[_Attempt]:
    """Constrained decoding, or else the target terms in place of the draft's own translations of them."""
    model, terms = context.model, TERM.findall(text)
    missing = [term for term in terms if term not in draft.text]
    allowed_failures = draft.failed_checks - {Check.GLOSSARY}
    if sum(model.count_target_tokens([context.target_texts[term] for term in terms])) <= model.max_source_tokens:
        constrained = yield from _search(text, draft.surrogates, context, is_constrained=True)
        # A term that the model does not know can make it end the sentence, or append another that has the term.
        merged_word_count = sum(len(WORD.findall(context.source_texts[term])) - 1 for term in missing)
        expected_word_count = len(WORD.findall(draft.text)) - merged_word_count
        surplus = len(WORD.findall(constrained.text)) - expected_word_count
        tolerance = _CONSTRAINED_LENGTH_TOLERANCE * expected_word_count
        adds_sentence = len(_SENTENCE_BOUNDARY.findall(constrained.text)) > len(_SENTENCE_BOUNDARY.findall(draft.text))
        if (
            -tolerance <= surplus <= tolerance + len(missing)
            and not adds_sentence
            and constrained.failed_checks <= allowed_failures
        ):
            return constrained
    own_terms = yield from gather_steps(translate_unverified(context.source_texts[term], context) for term in missing)
    phrases = {term: phrase.strip(".!?。") for term, phrase in zip(missing, own_terms, strict=True)}
    replaced = mask_phrases(draft.text, {term: phrase for term, phrase in phrases.items() if phrase})
    failed_checks = verify_translation(text, replaced, model)
    return draft._replace(text=replaced, failed_checks=failed_checks) if failed_checks <= allowed_failures else draft


def _may_misspell(draft: str, repaired: str) -> bool:
    """A search that cannot write <unk> may invent a word. "coeur" for "cœur" and "öl" for "Öl" are no invention."""
    return any(
        f"{prefix}oe{suffix}" not in repaired if prefix else not regex.search(rf"\b(?:[oO]e|[à-ÿ]){suffix}\b", repaired)
        for prefix, suffix in _DAMAGED_WORD.findall(draft)
        if prefix or suffix
    )


def _mask_short_numbers(text: str) -> tuple[str, dict[int, str]]:
    """The masked text, and the table that unmasks it."""
    numbers: dict[int, str] = {}

    def mask_number(match: regex.Match[str]) -> str:
        mask = make_mask(ItemKind.SHORT_NUMBER, len(numbers))
        numbers[ord(mask)] = match[0]
        return mask

    return _SHORT_NUMBER.sub(mask_number, text), numbers


def _split_at_items(text: str) -> list[str]:
    parts = (
        VALUE_GROUP.split(text)
        if VALUE_GROUP.search(text)
        else regex.split(f"({SYMBOL.pattern})", text, flags=regex.V1)
    )
    return [part for part in parts if part]
