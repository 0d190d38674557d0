"""Minimum Bayes risk decoding: the best candidate is the one with the highest mean chrF against the samples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

_NGRAM_ORDERS, _BETA = range(1, 7), 2  # chrF's usual settings


def compute_mean_chrf(candidates: Sequence[str], samples: Sequence[str]) -> np.ndarray:
    """Returns each candidate's mean chrF (Popović, 2015), from 0 to 1, with each sample in turn as the reference.

    These are sacreBLEU's scores, but one matmul per n-gram order gives those of all pairs.
    """
    indices = {text: index for index, text in enumerate(dict.fromkeys([*candidates, *samples]))}
    unspaced_texts = ["".join(text.split()) for text in indices]
    match_counts = np.stack([_count_shared_ngrams(unspaced_texts, order) for order in _NGRAM_ORDERS])
    ngram_counts = match_counts.diagonal(axis1=1, axis2=2)
    order_counts = (ngram_counts[:, :, None] * ngram_counts[:, None] > 0).sum(0).clip(min=1)
    precision = (match_counts / ngram_counts[:, :, None].clip(min=1)).sum(0) / order_counts
    recall = precision.T
    chrf = (1 + _BETA**2) * precision * recall / (_BETA**2 * precision + recall).clip(min=1e-9)
    return chrf[np.ix_([indices[text] for text in candidates], [indices[text] for text in samples])].mean(1)


def _count_shared_ngrams(texts: list[str], order: int) -> np.ndarray:
    """Returns [texts, texts]. Each further occurrence of an n-gram in a text is a feature of its own."""
    columns: dict[tuple[str, int], int] = {}
    text_columns = []
    for text in texts:
        counts = Counter(text[start : start + order] for start in range(len(text) - order + 1))
        features = [(ngram, occurrence) for ngram, count in counts.items() for occurrence in range(count)]
        text_columns.append([columns.setdefault(feature, len(columns)) for feature in features])
    indicators = np.zeros((len(texts), len(columns)), np.float32)
    for row, row_columns in zip(indicators, text_columns, strict=True):
        row[row_columns] = 1
    return indicators @ indicators.T
