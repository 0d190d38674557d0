"""sacreBLEU's BLEU and chrF, with bootstrap confidence intervals and a paired significance test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import regex
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.base import Metric

from nmt_jax.errors import UserError
from nmt_jax.text.languages import get_language_code
from nmt_jax.text.scripts import HAN, UNSPACED

# sacreBLEU's defaults, so that its command gives the same intervals.
_SEED, _BOOTSTRAP_RESAMPLES, _RANDOMIZATION_TRIALS = 12345, 1_000, 10_000
# BLEU counts words, and these languages have no spaces between words.
_TOKENIZERS = {"zh": "zh", "yue": "zh", "ja": "char", "th": "char", "lo": "char", "km": "char", "my": "char"}
_NON_HAN_UNSPACED = regex.compile(rf"(?![{HAN}\p{{Latin}}])(?=\p{{L}})[{UNSPACED}]")  # kana, Thai and so on
_SCRIPT_TOKENIZERS = {"char": _NON_HAN_UNSPACED, "zh": regex.compile(f"[{HAN}]")}


def choose_bleu_tokenizer(language: str | None, references: Sequence[str]) -> str:
    """The sacreBLEU tokenizer for `language` or, if that is None, for the script of most `references`."""
    if language:
        return _TOKENIZERS.get(get_language_code(language) or "", "13a")
    for tokenizer, script in _SCRIPT_TOKENIZERS.items():
        if 2 * sum(bool(script.search(reference)) for reference in references) > len(references):
            return tokenizer
    return "13a"


def make_bleu_metric(tokenizer: str) -> BLEU:
    try:
        return BLEU(tokenize=tokenizer, force=True)  # `force` suppresses the warning about tokenized input
    except RuntimeError:
        extra = tokenizer.removesuffix("-mecab")
        raise UserError(f'The BLEU tokenizer {tokenizer} requires MeCab: pip install "sacrebleu[{extra}]"') from None


@dataclass(frozen=True)
class SentenceStatistics:
    """A metric's n-gram counts per sentence. The score of any subset of sentences is a function of their sum.

    sacreBLEU's significance tests hold every resample in memory, and find two identical systems different.
    """

    metric: Metric
    counts: np.ndarray  # [sentence, statistic]

    @classmethod
    def extract(cls, metric: Metric, translations: Sequence[str], references: Sequence[str]) -> Self:
        return cls(metric, np.array(metric._extract_corpus_statistics(translations, [references]), float))

    @property
    def signature(self) -> str:
        return self.metric.get_signature().format()

    def compute_score(self, selection: np.ndarray | slice = slice(None)) -> float:
        """The corpus-level score of the sentences in `selection`: indices, a mask or a slice."""
        return self._score_totals(self.counts[selection].sum(axis=0))

    def compute_sentence_scores(self) -> np.ndarray:
        return np.array([self._score_totals(counts) for counts in self.counts])

    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, by bootstrap resampling (Koehn 2004)."""
        generator, size = np.random.default_rng(_SEED), len(self.counts)
        resamples = (np.bincount(generator.choice(size, size), minlength=size) for _ in range(_BOOTSTRAP_RESAMPLES))
        scores = sorted(self._score_totals(multiplicities @ self.counts) for multiplicities in resamples)
        tail_size = _BOOTSTRAP_RESAMPLES // 40
        return scores[tail_size], scores[-tail_size - 1]

    def p_value(self, other: Self) -> float:
        """The two-sided p-value of the score difference, by paired approximate randomization.

        It is the fraction of trials in which the scores differ at least as much after the two systems swap
        translations at random (Riezler and Maxwell 2005).
        """
        generator, count_differences = np.random.default_rng(_SEED), other.counts - self.counts
        totals, other_totals = self.counts.sum(axis=0), other.counts.sum(axis=0)

        def compute_difference(swapped_counts: np.ndarray | int) -> float:
            return abs(self._score_totals(totals + swapped_counts) - self._score_totals(other_totals - swapped_counts))

        observed_difference = compute_difference(0)
        swap_masks = (generator.random(len(self.counts)) < 0.5 for _ in range(_RANDOMIZATION_TRIALS))
        extreme_count = sum(compute_difference(mask @ count_differences) >= observed_difference for mask in swap_masks)
        return (extreme_count + 1) / (_RANDOMIZATION_TRIALS + 1)

    def _score_totals(self, totals: np.ndarray) -> float:
        return float(self.metric._compute_score_from_stats(totals.astype(int).tolist()).score)
