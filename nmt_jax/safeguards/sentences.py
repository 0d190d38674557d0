"""The stages that a masked line passes through on its way to the model, outermost first."""

from functools import partial
from itertools import pairwise

from nmt_jax.safeguards.capitals import translate_in_sentence_case
from nmt_jax.safeguards.clauses import split_to_fit, translate_parts
from nmt_jax.safeguards.context import Check, LineContext
from nmt_jax.safeguards.punctuation import keeps_punctuation, translate_inside_punctuation
from nmt_jax.safeguards.repair import translate_unverified, translate_verified
from nmt_jax.safeguards.repetitions import remove_repetitions
from nmt_jax.safeguards.steps import Step, TranslateStep, gather_steps
from nmt_jax.safeguards.surrogates import LABEL_VALUE
from nmt_jax.safeguards.tags import translate_without_markup
from nmt_jax.safeguards.terms import capitalize_initial_term, insert_source_terms
from nmt_jax.safeguards.wrapping import translate_unwrapped
from nmt_jax.text.masks import MARKUP, MASK, VALUE
from nmt_jax.text.sentences import find_sentence_spans
from nmt_jax.text.words import LETTER, adapt_separator

# Bounds the values and tags of one part, so that they can be restored reliably and in linear time.
_MAX_COMPLEXITY, _VALUE_COMPLEXITY, _MARKUP_COMPLEXITY = 2000, 400, 50


def translate_sentences(text: str, context: LineContext) -> Step[str]:
    """Translates each sentence alone. Whitespace, bullets and breaks between sentences stay."""
    spans = list(find_sentence_spans(text, context.model.source_lang))
    if not spans:
        return text
    translations = yield from gather_steps(_translate_sentence(text[start:end], context) for start, end in spans)
    parts = [text[: spans[0][0]], translations[0]]
    for ((previous, end), (start, _)), (left, right) in zip(pairwise(spans), pairwise(translations), strict=True):
        source_end = MARKUP.sub("", text[previous:end]).rstrip("”’")[-1:]
        parts += [adapt_separator(text[end:start], source_end, MARKUP.sub("", left), MARKUP.sub("", right)), right]
    return "".join(parts) + text[spans[-1][1] :]


def _translate_sentence(text: str, context: LineContext) -> Step[str]:
    model = context.model
    translate_hint = partial(
        _translate_within_length, context=context, translate=partial(translate_unverified, context=context)
    )
    # From the model outwards: the sentence meets the last stage first.
    translate: TranslateStep = partial(translate_verified, context=context)
    translate = partial(_translate_within_length, context=context, translate=translate)
    translate = partial(_translate_without_label_values, context=context, translate=translate)
    translate = partial(translate_inside_punctuation, target_lang=model.target_lang, translate=translate)
    translate = partial(translate_without_markup, translate=translate, translate_hint=translate_hint)
    translate = partial(translate_in_sentence_case, model=model, translate=translate)
    translate = partial(_translate_within_complexity, context=context, translate=translate)
    translation = (yield from translate_unwrapped(text, translate)) if LETTER.search(text) else text
    capitalize_initial_term(translation, text, context)
    return translation


def _translate_within_complexity(text: str, context: LineContext, translate: TranslateStep) -> Step[str]:
    def measure_complexities(texts: list[str]) -> list[int]:
        return [
            len(text) + _VALUE_COMPLEXITY * len(VALUE.findall(text)) + _MARKUP_COMPLEXITY * len(MARKUP.findall(text))
            for text in texts
        ]

    parts = split_to_fit(text, measure_complexities([text])[0], measure_complexities, _MAX_COMPLEXITY)
    return translate(text) if len(parts) == 1 else translate_parts(parts, context.model.target_lang, translate)


def _translate_without_label_values(text: str, context: LineContext, translate: TranslateStep) -> Step[str]:
    parts = [part for part in LABEL_VALUE.split(text) if part]
    return translate(text) if len(parts) == 1 else translate_parts(parts, context.model.target_lang, translate)


def _translate_within_length(text: str, context: LineContext, translate: TranslateStep) -> Step[str]:
    model = context.model

    def count_tokens(texts: list[str]) -> list[int]:
        sources = (insert_source_terms(model.alphabet.normalize(text), context)[0] for text in texts)
        return model.count_source_tokens([MASK.sub("Mary", source) for source in sources])

    def translate_if_within_length(part: str) -> Step[str]:
        if count_tokens([part])[0] <= model.max_source_tokens:
            return (yield from translate(part))
        context.failed_checks.add(Check.OMISSION)  # one word that is too long is copied
        return part

    [token_count] = count_tokens([text])
    if token_count <= model.max_source_tokens:
        return (yield from translate(text))
    parts = split_to_fit(text, token_count, count_tokens, model.max_source_tokens)
    translation = yield from translate_parts(parts, model.target_lang, translate_if_within_length)
    shortened = remove_repetitions(translation, text)  # a repetition may span parts, and so enclose their punctuation
    return shortened if shortened == translation or keeps_punctuation(text, shortened) else translation
