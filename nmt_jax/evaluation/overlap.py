"""Finds test sentences in a run's training data, ignoring case, accents and punctuation as cleaning does."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nmt_jax.data.corpus import Pair
from nmt_jax.data.pair_features import PAIRS_PER_CHUNK, compute_match_keys
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.tokenization.tokenizer import Tokenizer
from nmt_jax.tokenization.vocabulary import Vocabulary


def find_training_overlap(run_path: Path, tokenizer: Tokenizer, pairs: Sequence[Pair]) -> np.ndarray:
    """A mask of shape [side, pair]: whether that source or target is in the training data of the run."""
    from nmt_jax.storage.token_store import read_tokens  # imports JAX

    training_sources, training_targets = read_tokens(run_path)
    training_sources = training_sources.take(slice(len(training_targets)))  # without the variants that follow
    sources, targets = zip(*pairs, strict=True)
    source_mask = find_in_corpus(sources, training_sources, tokenizer.source, len(tokenizer.get_source_prefix()))
    return np.stack([source_mask, find_in_corpus(targets, training_targets, tokenizer.target)])


def find_in_corpus(
    texts: Sequence[str], corpus: TokenSequences, vocabulary: Vocabulary, prefix_length: int = 0
) -> np.ndarray:
    """Whether each text occurs in `corpus`, whose contiguous sequences start with `prefix_length` tokens of no text.

    Detokenizing a large corpus takes minutes. A sum of character hashes does not depend on the segmentation, so only
    the sequences whose sum equals that of some text are detokenized.
    """
    token_texts = vocabulary.decode([[token] for token in range(len(vocabulary))])
    token_hashes = _sum_character_hashes(compute_match_keys(token_texts))
    # A byte token is part of a character and has no hash, so a sequence with one is always detokenized.
    is_byte_token = np.array(["\ufffd" in text for text in token_texts], np.uint64)
    keys = compute_match_keys([vocabulary.normalize(text) for text in texts])
    key_hashes, corpus_keys = np.unique(_sum_character_hashes(keys)), set()
    for start in range(0, len(corpus), PAIRS_PER_CHUNK):
        chunk = corpus.take(slice(start, start + PAIRS_PER_CHUNK))
        hashes, byte_counts = (_sum_per_sequence(row, chunk, prefix_length) for row in (token_hashes, is_byte_token))
        candidates = chunk.take(np.isin(hashes, key_hashes) | (byte_counts > 0))
        spans = zip(candidates.starts + prefix_length, candidates.starts + candidates.lengths, strict=True)
        corpus_keys.update(compute_match_keys(vocabulary.decode([chunk.tokens[a:b].tolist() for a, b in spans])))
    corpus_keys.discard("")  # the key of any text that is only punctuation
    return np.array([key in corpus_keys for key in keys])


def _sum_character_hashes(texts: Sequence[str]) -> np.ndarray:
    return np.array([sum(map(hash, text)) % 2**64 for text in texts], np.uint64)


def _sum_per_sequence(token_values: np.ndarray, sequences: TokenSequences, prefix_length: int) -> np.ndarray:
    start, end = sequences.starts[0], sequences.starts[-1] + sequences.lengths[-1]
    values, offsets = token_values.take(sequences.tokens[start:end]), sequences.starts - start
    # By position, not by id: a token of the prefix may also occur in the text.
    values[offsets[:, None] + np.arange(prefix_length)] = 0
    return np.add.reduceat(values, offsets)
