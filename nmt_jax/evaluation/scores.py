"""BLEU and chrF of any system's translations, and the loss and token accuracy of a model."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sacrebleu.metrics import CHRF

from nmt_jax.data.corpus import Pair
from nmt_jax.errors import UserError
from nmt_jax.evaluation.metrics import SentenceStatistics, choose_bleu_tokenizer, make_bleu_metric

if TYPE_CHECKING:  # scoring a hypothesis file must not import JAX
    from nmt_jax.inference.translator import Translator


@dataclass(frozen=True)
class TranslationScores:
    translations: list[str]
    references: list[str]
    bleu_tokenizer: str

    @property
    def bleu(self) -> float:
        return self.bleu_matches.compute_score()

    @property
    def chrf(self) -> float:
        return self.chrf_matches.compute_score()

    @functools.cached_property
    def bleu_matches(self) -> SentenceStatistics:
        return SentenceStatistics.extract(make_bleu_metric(self.bleu_tokenizer), self.translations, self.references)

    @functools.cached_property
    def chrf_matches(self) -> SentenceStatistics:
        return SentenceStatistics.extract(CHRF(), self.translations, self.references)


@dataclass(frozen=True)
class Evaluation(TranslationScores):
    loss: float  # cross-entropy per target token, in nats, without label smoothing
    accuracy: float  # the fraction of target tokens predicted correctly under teacher forcing


def evaluate(
    translator: "Translator",
    pairs: Sequence[Pair],
    *,
    beam: int = 4,
    raw: bool = False,
    bleu_tokenizer: str | None = None,
) -> Evaluation:
    """Translates the sources of `pairs` and scores the result against their targets.

    Args:
        translator: The model to evaluate.
        pairs: (source, reference) pairs.
        beam: The beam size.
        raw: Whether to skip sentence splitting and the safeguards.
        bleu_tokenizer: The name of a sacreBLEU tokenizer. The default depends on the target language.
    """
    check_test_pairs(pairs)
    references = [translator.tokenizer.target.normalize(target) for _, target in pairs]
    pair_scores = translator.score(pairs)
    token_count = pair_scores.tokens.sum()
    return Evaluation(
        translations=translator.translate([source for source, _ in pairs], beam=beam, raw=raw),
        references=references,
        bleu_tokenizer=bleu_tokenizer or choose_bleu_tokenizer(translator.target_lang, references),
        loss=float(-pair_scores.log_probability.sum() / token_count),
        accuracy=float(pair_scores.correct.sum() / token_count),
    )


def check_test_pairs(pairs: Sequence[Pair]) -> None:
    if not pairs:
        raise UserError("The test set is empty. Give at least one (source, reference) pair.")
