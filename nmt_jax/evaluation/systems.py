"""The results of one system on a test set. A system is a model, or the saved translations of any other program."""

import functools
import math
import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nmt_jax.data.corpus import Pair
from nmt_jax.errors import UserError
from nmt_jax.evaluation.metrics import SentenceStatistics
from nmt_jax.evaluation.overlap import find_training_overlap
from nmt_jax.evaluation.scores import Evaluation, TranslationScores, evaluate
from nmt_jax.storage.run_directory import RunDirectory

if TYPE_CHECKING:
    from nmt_jax.inference.translator import Translator

METRIC_LABELS = {"bleu": "BLEU", "chrf": "chrF"}
_TIMING_SECONDS = 3
_MIN_TIMED_SENTENCES = 200


@dataclass(frozen=True)
class SystemResult:
    name: str
    scores: TranslationScores
    sentences_per_second: float | None = None
    tokens_per_second: float | None = None
    overlap_mask: np.ndarray | None = None  # [side, pair]: whether the sentence is in the training data, if known

    @property
    def statistics(self) -> dict[str, SentenceStatistics]:
        return {"bleu": self.scores.bleu_matches, "chrf": self.scores.chrf_matches}

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """The system's object in `evaluate --json`. A value that only a model has is None for a hypothesis file."""
        metrics: dict[str, Any] = {"model": self.name, "pairs": len(self.scores.references)}
        for key, statistics in self.statistics.items():
            metrics[key] = statistics.compute_score()
            metrics[f"{key}_interval"] = statistics.interval()
            metrics[f"{key}_signature"] = statistics.signature
        evaluation = self.scores if isinstance(self.scores, Evaluation) else None
        return metrics | {
            "loss": evaluation and evaluation.loss,
            "accuracy": evaluation and evaluation.accuracy,
            "sentences_per_second": self.sentences_per_second,
            "tokens_per_second": self.tokens_per_second,
            "in_training": None if self.overlap_mask is None else self._summarize_overlap(*self.overlap_mask),
        }

    def _summarize_overlap(self, source_mask: np.ndarray, target_mask: np.ndarray) -> dict[str, Any]:
        unseen = ~(source_mask | target_mask)
        counts = {"pairs": int((~unseen).sum()), "sources": int(source_mask.sum()), "targets": int(target_mask.sum())}
        return counts | {
            f"{key}_of_the_rest": statistics.compute_score(unseen) if unseen.any() else None
            for key, statistics in self.statistics.items()
        }


def measure_model(
    name: str, translator: "Translator", pairs: Sequence[Pair], *, beam: int, raw: bool, bleu_tokenizer: str
) -> SystemResult:
    """Measures quality, throughput and the overlap of `pairs` with the training data."""
    start_time = time.perf_counter()
    evaluation = evaluate(translator, pairs, beam=beam, raw=raw, bleu_tokenizer=bleu_tokenizer)

    # That pass included compilation. So may the first pass over a sample, whose batches have other shapes.
    stride = math.ceil(min((time.perf_counter() - start_time) / _TIMING_SECONDS, len(pairs) / _MIN_TIMED_SENTENCES))
    sample = [source for source, _ in pairs[::stride]]
    translate_sample = functools.partial(translator.translate, sample, beam=beam, raw=raw)
    sentences_per_second = len(sample) / min(timeit.repeat(translate_sample, number=1, repeat=min(stride, 2)))
    mean_length = np.mean([len(ids) for ids in translator.tokenizer.encode_targets(evaluation.translations)])
    tokens_per_second = float(mean_length * sentences_per_second)
    return SystemResult(name, evaluation, sentences_per_second, tokens_per_second, _find_overlap(translator, pairs))


def match_hypotheses(name: str, hypotheses: Sequence[str], pairs: Sequence[Pair]) -> list[str]:
    """One stripped hypothesis per pair. Only blank lines at the end may be missing or extra."""
    lines = [hypothesis.strip() for hypothesis in hypotheses]
    if any(lines[len(pairs) :]) or any(source for source, _ in pairs[len(lines) :]):
        raise UserError(
            f"{name} has {len(lines):,} lines, but the test set has {len(pairs):,} pairs. "
            "Give one translation per line, in the order that `nmt-jax data` prints the pairs."
        )
    return lines[: len(pairs)] + [""] * (len(pairs) - len(lines))


def _find_overlap(translator: "Translator", pairs: Sequence[Pair]) -> np.ndarray | None:
    directory = translator.directory
    if directory and RunDirectory(directory).tokens_directory.is_dir():
        return find_training_overlap(directory, translator.tokenizer, pairs)
    return None
