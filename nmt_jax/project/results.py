"""What is reported about each segment: its origin, its failed checks and a confidence."""

import json
import logging
import math
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum, auto

from nmt_jax.safeguards import Candidate
from nmt_jax.safeguards.verification import measure_length

logger = logging.getLogger(__name__)

_TYPICAL_LENGTH = 40  # in characters
_MAX_LOGGED_FAILURES = 20


class Origin(StrEnum):
    MEMORY = auto()
    MODEL = auto()
    COPIED = auto()  # the output is the source text
    FAILED = auto()  # the model's output could not be written, so the segment stays as it was


@dataclass(slots=True)
class SegmentResult:
    source: str
    translation: str
    origin: Origin
    confidence: float = 0.0  # from 0 to 1
    failed_checks: tuple[str, ...] = ()
    score: float = 0.0  # the model's
    file: str = ""
    line_number: int = 0  # 0 in a format without lines
    key: str = ""
    n_best: tuple[Candidate, ...] = ()  # if requested

    @property
    def needs_review(self) -> bool:
        return self.origin is not Origin.MEMORY or bool(self.failed_checks)

    def format_note(self) -> str:
        checks = f", failed checks: {' '.join(self.failed_checks)}" if self.failed_checks else ""
        return f"{self.origin}, confidence {self.confidence:.2f}{checks}"

    def format_json(self) -> str:
        record = {
            "source": self.source,
            "translation": self.translation,
            "score": round(self.score, 6),
            "origin": self.origin,
            "confidence": round(self.confidence, 3),
            "failed_checks": self.failed_checks,
        }
        if self.file:
            record |= {"file": self.file, "line": self.line_number, "key": self.key}
        if self.n_best:
            record["n_best"] = [{"translation": text, "score": round(score, 6)} for text, score in self.n_best]
        return json.dumps(record, ensure_ascii=False)


def estimate_confidence(translation: str, score: float) -> float:
    """The geometric mean of the token probabilities, lowered for a short text, where one wrong word costs more.

    >>> round(estimate_confidence("x" * 40, math.log(0.5)), 2), round(estimate_confidence("x" * 10, math.log(0.5)), 2)
    (0.5, 0.25)
    """
    if score > 0:  # under minimum Bayes risk decoding, the score is the mean chrF against the samples
        return score
    return math.exp(score * math.sqrt(_TYPICAL_LENGTH / max(1, measure_length(translation))))


def format_origin_counts(counts: Counter[Origin]) -> str:
    memory, model, copied, failed = (f"{counts[origin]:,}" for origin in Origin)
    return f"Segments: {memory} from memory, {model} from the model, {copied} copied, {failed} failed"


class Report:
    """Counts the results of a run. Unless it `keeps_results` too, its memory is constant."""

    def __init__(self, keeps_results: bool) -> None:
        self.results: list[SegmentResult] = []
        self.origin_counts: Counter[Origin] = Counter()
        self._keeps_results = keeps_results
        self._check_counts: Counter[str] = Counter()
        self._unverified_count = 0

    def add_results(self, results: list[SegmentResult]) -> None:
        self.results += results if self._keeps_results else []
        for result in results:
            self.origin_counts[result.origin] += 1
            if result.origin is Origin.FAILED:
                if self.origin_counts[Origin.FAILED] <= _MAX_LOGGED_FAILURES:
                    location = f"{result.file}, {f'line {result.line_number}' if result.line_number else result.key}"
                    logger.info(f"{location}: left untranslated, since the translation did not preserve its codes")
            elif result.failed_checks:
                self._unverified_count += 1
                self._check_counts.update(result.failed_checks)

    def log_summary(self, includes_origins: bool) -> None:
        if includes_origins:
            logger.info(format_origin_counts(self.origin_counts))
        if self._unverified_count:
            counts = ", ".join(f"{check}: {count:,}" for check, count in self._check_counts.most_common())
            logger.warning(
                f"{self._unverified_count:,} of {self.origin_counts.total():,} translations failed verification "
                f"({counts}). --review or --jsonl shows which."
            )
