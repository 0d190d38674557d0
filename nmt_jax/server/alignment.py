"""Word alignment from cross-attention: the source word that each target word attends to most."""

from collections.abc import Callable

import numpy as np

from nmt_jax.inference.translator import Translator
from nmt_jax.server.schemas import AlignedSentence
from nmt_jax.text.sentences import find_sentence_spans
from nmt_jax.text.words import WORD


def split_sentence_pairs(translator: Translator, text: str, translation: str) -> list[tuple[str, str]]:
    """The sentence pairs of `text` and `translation` that contain words and fit the model's length limit."""
    line_pairs = _zip_if_equal_length(text, translation, text.split("\n"), translation.split("\n"))
    pairs: list[tuple[str, str]] = []
    for source, target in line_pairs:
        sentences = _split_sentences(source, translator.source_lang), _split_sentences(target, translator.target_lang)
        pairs += _zip_if_equal_length(source, target, *sentences)
    tokenizer, max_length = translator.tokenizer, translator.config.data.source_length
    return [
        (source, target)
        for source, target in pairs
        if WORD.search(source) and WORD.search(target)
        if len(tokenizer.encode_sources([source])[0]) <= max_length
        if len(tokenizer.encode_targets([target])[0]) <= 2 * max_length
    ]


def align_words(translator: Translator, source: str, target: str) -> AlignedSentence:
    source_words, columns = _find_word_tokens(source, translator.tokenizer.encode_sources)
    target_words, rows = _find_word_tokens(target, translator.tokenizer.encode_targets)
    attention_weights = translator.align(source, target).weights
    links = [int(np.argmax([attention_weights[row, column].sum() for column in columns])) for row in rows]
    return AlignedSentence(source=source_words, target=target_words, links=links)


def _zip_if_equal_length(source: str, target: str, sources: list[str], targets: list[str]) -> list[tuple[str, str]]:
    return list(zip(sources, targets, strict=True)) if len(sources) == len(targets) else [(source, target)]


def _split_sentences(text: str, language: str | None) -> list[str]:
    return [text[start:end] for start, end in find_sentence_spans(text, language)]


def _find_word_tokens(text: str, encode: Callable[[list[str]], list[list[int]]]) -> tuple[list[str], list[slice]]:
    """The words of `text` and the token range of each, found by encoding the text up to the word's start and end."""
    words = list(WORD.finditer(text))
    token_count = len(encode([text])[0])
    starts = [len(ids) - 1 for ids in encode([text[: word.start()].rstrip() for word in words])]
    ends = [min(len(ids), token_count) - 1 for ids in encode([text[: word.end()] for word in words])]
    token_ranges = [slice(min(start, end - 1), end) for start, end in zip(starts, ends, strict=True)]
    return [word[0] for word in words], token_ranges
