"""Evaluates any number of systems on one test set, and tests each against the first for significance."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeGuard

from nmt_jax.data.corpus import Pair
from nmt_jax.errors import UserError
from nmt_jax.evaluation.metrics import choose_bleu_tokenizer, make_bleu_metric
from nmt_jax.evaluation.scores import TranslationScores, check_test_pairs
from nmt_jax.evaluation.summary import SIGNIFICANCE_LEVEL, format_summary
from nmt_jax.evaluation.systems import SystemResult, match_hypotheses, measure_model
from nmt_jax.text.languages import is_same_language
from nmt_jax.text.normalizers import normalize_nfc

if TYPE_CHECKING:
    from nmt_jax.inference.translator import Translator

type System = Translator | Sequence[str]


@dataclass(frozen=True)
class Comparison:
    """The results of `compare_systems`. `print` shows the table of `nmt-jax evaluate`."""

    sources: list[str]
    systems: list[SystemResult]  # the first is the baseline

    @functools.cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The metrics of each system and, after the first, its differences from the baseline."""
        baseline, *others = self.systems
        return [baseline.metrics, *(system.metrics | _test_significance(baseline, system) for system in others)]

    def to_dict(self) -> dict[str, Any]:
        """The object that `nmt-jax evaluate --json` prints."""
        if len(self.rows) == 1:
            return self.rows[0]
        differences = {key: value for key, value in self.rows[1].items() if key not in self.rows[0]}
        return {"models": self.rows} | (differences if len(self.rows) == 2 else {})

    def __str__(self) -> str:
        return format_summary(self.rows)


def compare_systems(
    systems: Mapping[str, System] | Iterable[tuple[str, System]],
    pairs: Sequence[Pair],
    *,
    beam: int = 4,
    raw: bool = False,
    bleu_tokenizer: str | None = None,
) -> Comparison:
    """Scores each system on `pairs`, and tests whether it differs significantly from the first.

    Args:
        systems: By name, a `Translator` or a list with one translation per pair.
        pairs: (source, reference) pairs.
        beam: The beam size of the translators.
        raw: Whether the translators skip sentence splitting and the safeguards.
        bleu_tokenizer: The name of a sacreBLEU tokenizer. The default depends on the target language.
    """
    check_test_pairs(pairs)
    named_systems = list(systems.items() if isinstance(systems, Mapping) else systems)
    if not named_systems:
        raise UserError("systems is empty. Give at least one Translator or list of translations.")
    translators = [system for _, system in named_systems if _is_translator(system)]
    for first, second in itertools.combinations(translators, 2):
        _check_comparable(first, second, pairs)

    normalize = translators[0].tokenizer.target.normalize if translators else normalize_nfc
    references = [normalize(target) for _, target in pairs]
    target_lang = next(filter(None, (translator.target_lang for translator in translators)), None)
    tokenizer = bleu_tokenizer or choose_bleu_tokenizer(target_lang, references)
    make_bleu_metric(tokenizer)  # reports a missing package before decoding starts

    def score_system(name: str, system: Any) -> SystemResult:
        if _is_translator(system):
            return measure_model(name, system, pairs, beam=beam, raw=raw, bleu_tokenizer=tokenizer)
        if not isinstance(system, list | tuple):
            raise UserError(f"{name} must be a Translator or a list of translations, got {type(system).__name__}.")
        hypotheses = [normalize(hypothesis) for hypothesis in match_hypotheses(name, system, pairs)]
        return SystemResult(name, TranslationScores(hypotheses, references, tokenizer))

    # Hypotheses first, so that a wrong line count is reported before decoding starts.
    order = sorted(range(len(named_systems)), key=lambda index: _is_translator(named_systems[index][1]))
    results = {index: score_system(*named_systems[index]) for index in order}
    return Comparison([source for source, _ in pairs], [results[index] for index in sorted(results)])


def _is_translator(system: object) -> "TypeGuard[Translator]":
    return hasattr(system, "tokenizer")  # `isinstance` would import JAX


def _check_comparable(first: "Translator", second: "Translator", pairs: Sequence[Pair]) -> None:
    for languages in (first.source_lang, second.source_lang), (first.target_lang, second.target_lang):
        if all(languages) and not is_same_language(*languages):
            directions = (f"{model.source_lang or 'any'} to {model.target_lang or 'any'}" for model in (first, second))
            raise UserError(f"The models translate {' and '.join(directions)}. Compare models of one direction.")
    for _, target in pairs:
        first_reference, second_reference = (model.tokenizer.target.normalize(target) for model in (first, second))
        if first_reference != second_reference:
            raise UserError(
                f"The models differ in tokenizer.target_normalizer ({first_reference[:40]!r} and "
                f"{second_reference[:40]!r}), so their scores are not comparable. Evaluate them separately."
            )


def _test_significance(baseline: SystemResult, system: SystemResult) -> dict[str, Any]:
    differences: dict[str, Any] = {}
    for key, baseline_statistics in baseline.statistics.items():
        p_value = baseline_statistics.p_value(system.statistics[key])
        differences[f"{key}_difference"] = system.metrics[key] - baseline.metrics[key]
        differences[f"{key}_p_value"] = p_value
        differences[f"{key}_significant"] = p_value < SIGNIFICANCE_LEVEL
    return differences
