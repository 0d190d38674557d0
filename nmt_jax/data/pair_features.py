"""Hashes and lengths of each pair, which cleaning and the validation split use in place of its text."""

import functools
import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain, pairwise

import numpy as np

from nmt_jax.data.corpus import Pair
from nmt_jax.text.scripts import is_han

PAIRS_PER_CHUNK = 20_000
MAX_RECORDED_LENGTH = 65_535  # longer lengths saturate
_CHARACTERS_PER_BLOCK = 2**20

# One record per pair. Fields of shape 2 hold the source's value, then the target's.
FEATURE_DTYPE = np.dtype(
    [
        ("pair_hash", "i8"),
        ("sentence_hash", "i8", 2),  # of the match key
        ("characters", "u2", 2),
        ("letters", "u2", 2),  # the match key's length, which is comparable across scripts
        ("question", "?", 2),
    ]
)


def compute_features(pairs: Sequence[Pair]) -> np.ndarray:
    """Returns a FEATURE_DTYPE record for each pair. The hashes are Python's, so they are valid only in this process."""
    sentences = list(chain.from_iterable(pairs))
    match_keys = compute_match_keys(sentences)
    features = np.empty(len(pairs), FEATURE_DTYPE)
    features["pair_hash"] = _map_to_array(hash, [unicodedata.normalize("NFC", "\0".join(pair)) for pair in pairs])
    features["sentence_hash"] = _map_to_array(hash, match_keys).reshape(-1, 2)
    features["characters"] = _map_to_array(len, sentences).clip(max=MAX_RECORDED_LENGTH).reshape(-1, 2)
    features["letters"] = _map_to_array(len, match_keys).clip(max=MAX_RECORDED_LENGTH).reshape(-1, 2)
    features["question"] = np.reshape([sentence.endswith(("?", "？", "؟")) for sentence in sentences], (-1, 2))
    return features


def compute_match_keys(sentences: Sequence[str]) -> list[str]:
    """Returns each sentence without case, accents, punctuation and spaces.

    >>> compute_match_keys(["Où est-il ?", "好。"])
    ['ouestil', '好好好']
    """
    lengths = _map_to_array(len, sentences)
    boundaries = np.flatnonzero(np.diff(lengths.cumsum() // _CHARACTERS_PER_BLOCK)) + 1
    spans = pairwise([0, *boundaries, len(sentences)] if sentences else [])
    return [key for start, end in spans for key in _fold_sentences(sentences[start:end], lengths[start:end])]


def _map_to_array(function: Callable[[str], int], texts: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(function, texts), np.int64, len(texts))


def _fold_sentences(sentences: Sequence[str], lengths: np.ndarray) -> list[str]:
    """Applies `_fold_character` to each character. Equivalent to `str.translate`, but faster, and releases the GIL."""
    text = np.frombuffer(" ".join(sentences).encode("utf-32-le"), "<u4")
    occurs = np.zeros(text.max(initial=0) + 1, bool)
    occurs[text] = True
    folded_forms = np.array([_fold_character(chr(code)) for code in np.flatnonzero(occurs).tolist()], "<U")
    table = np.zeros(len(occurs), folded_forms.dtype)  # fixed-width strings, padded with NUL
    table[occurs] = folded_forms
    letters = table.take(text)
    letters[(lengths[:-1] + 1).cumsum() - 1] = " "
    codes = letters.view("<u4")
    return str(codes.compress(codes != 0).data, "utf-32-le").split(" ")


@functools.cache
def _fold_character(character: str) -> str:
    """Returns a letter or digit in lower case and without accents, and "" for any other character.

    An ideograph carries the information of about three letters, so it is repeated three times to make lengths
    comparable across scripts.
    """
    return "".join(
        part * (3 if is_han(part) else 1)
        for part in unicodedata.normalize("NFKD", character).casefold()
        if unicodedata.category(part)[0] in "LMN" and not unicodedata.combining(part)
    )


def find_overlapping_pairs(features: np.ndarray, other_features: np.ndarray) -> np.ndarray:
    """Returns a mask of the pairs in `features` whose source or target also occurs in `other_features`."""
    overlap_mask = np.zeros(len(features), bool)
    for side in (0, 1) if len(other_features) else ():
        # Not np.isin, which sorts the large array too and takes several times its memory.
        other_hashes, hashes = np.unique(other_features["sentence_hash"][:, side]), features["sentence_hash"][:, side]
        overlap_mask |= other_hashes.take(other_hashes.searchsorted(hashes), mode="clip") == hashes
    return overlap_mask
