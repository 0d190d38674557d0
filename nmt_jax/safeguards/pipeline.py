"""Masks each line's items, translates it, verifies the whole result, and unmasks it."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched, pairwise
from statistics import fmean

from nmt_jax.errors import UserError
from nmt_jax.safeguards.context import Check, Item, LineContext, ModelProfile, Translation
from nmt_jax.safeguards.items import find_items, replace_items
from nmt_jax.safeguards.plain import is_plain_sentence, needs_repair, select_plain_sources
from nmt_jax.safeguards.punctuation import convert_straight_quotes
from nmt_jax.safeguards.sentences import translate_sentences
from nmt_jax.safeguards.steps import Query, Search, Step, TermMatch, gather_steps, run_steps
from nmt_jax.safeguards.terms import TERM, separate_terms
from nmt_jax.safeguards.verification import verify_translation
from nmt_jax.text.masks import MASK, MASKS_PER_KIND, make_mask
from nmt_jax.text.words import LETTER

MAX_CHARACTERS = 10_000_000


def translate_lines(
    lines: Sequence[str],
    search: Search,
    model: ModelProfile,
    *,
    protect: Sequence[str] = (),
    find_terms: Callable[[str], list[TermMatch]] | None = None,
) -> list[Translation]:
    """One translation for each line. Matches of the regular expressions in `protect` are copied unchanged."""
    if max(map(len, lines), default=0) > MAX_CHARACTERS:
        raise UserError(f"A line is longer than the limit of {MAX_CHARACTERS:,} characters. Split it into paragraphs.")
    patterns = [re.compile(pattern) for pattern in protect]

    def translate_line(line: str) -> Step[list[Translation]]:
        items = find_items(line, model, patterns, find_terms(line) if find_terms else ())
        return [(yield from _translate_line(line, items, model))]

    distinct = dict.fromkeys(lines)
    plain_lines = list(filter(is_plain_sentence, distinct))
    for find_matches in filter(None, [find_terms, *(pattern.search for pattern in patterns)]):
        plain_lines = [line for line in plain_lines if not find_matches(line)]
    plain_sources = select_plain_sources(plain_lines, model)
    other_lines = [line for line in distinct if line not in plain_sources]
    steps = [_translate_plain_lines(plain_sources, model), *map(translate_line, other_lines)]
    results = (translation for translations in run_steps(steps, search) for translation in translations)
    translations = dict(zip([*plain_sources, *other_lines], results, strict=True))
    return [translations[line] for line in lines]


def _translate_line(line: str, items: list[Item], model: ModelProfile) -> Step[Translation]:
    # A line with more items than there are masks is translated in chunks.
    chunks = list(batched(items, MASKS_PER_KIND)) or [()]
    spans = pairwise([0, *(chunk[0].start for chunk in chunks[1:]), len(line)])
    contexts = [LineContext(model) for _ in chunks]
    texts = yield from gather_steps(map(partial(_translate_chunk, line), spans, chunks, contexts))
    scores = [score for context in contexts for score in context.scores]
    failed_checks = tuple(check for check in Check if any(check in context.failed_checks for context in contexts))
    return Translation("".join(texts), fmean(scores or [0]), failed_checks)


def _translate_chunk(line: str, span: tuple[int, int], items: Sequence[Item], context: LineContext) -> Step[str]:
    start, end = span
    masks = [make_mask(item.kind, index) for index, item in enumerate(items)]
    for mask, item in zip(masks, items, strict=True):
        context.source_texts[mask] = line[item.start : item.end]
        context.target_texts[mask] = item.replacement or line[item.start : item.end]
    shifted = (item._replace(start=item.start - start, end=item.end - start) for item in items)
    masked = replace_items(line[start:end], shifted, masks)
    if not LETTER.search(masked) and not TERM.search(masked):
        return line[start:end]
    translation = yield from translate_sentences(masked, context)
    translation = convert_straight_quotes(separate_terms(translation), context.model.target_lang)
    context.failed_checks |= verify_translation(masked, translation, context.model)
    return MASK.sub(lambda mask: context.target_texts[mask[0]], translation)


def _translate_plain_lines(sources: dict[str, str], model: ModelProfile) -> Step[list[Translation]]:
    """The fast path: only a line whose first hypothesis needs a repair passes through the stages."""
    translations = {
        line: Translation(*candidates[0])
        for line, candidates in zip(sources, (yield list(map(Query, sources.values()))), strict=True)
    }
    failed_lines = [line for line, translation in translations.items() if needs_repair(line, translation.text, model)]
    repaired = yield from gather_steps(_translate_line(line, [], model) for line in failed_lines)
    translations.update(zip(failed_lines, repaired, strict=True))
    return list(translations.values())
