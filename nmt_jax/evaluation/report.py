"""The evaluation report: one HTML page with no script and no external resource."""

import difflib
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import jinja2
import numpy as np

from nmt_jax.evaluation import summary
from nmt_jax.evaluation.comparison import Comparison
from nmt_jax.evaluation.systems import METRIC_LABELS, SystemResult
from nmt_jax.text.diff import split_diff_units

_MAX_EXAMPLES = 15
_MAX_LENGTH_BUCKETS = 6


def render_report(title: str, comparison: Comparison) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nmt_jax.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["diff_words"] = _diff_words
    environment.filters["thousands"] = "{:,}".format
    baseline, *others = comparison.systems
    return environment.get_template("report.html").render(
        title=title,
        sources=comparison.sources,
        systems=comparison.systems,
        metric_labels=METRIC_LABELS,
        score_table=summary.format_table(comparison.rows),
        findings=summary.format_findings(comparison.rows),
        footnotes=summary.format_footnotes(comparison.rows),
        length_buckets=list(_bucket_by_length(comparison.systems)),
        contrasts=[_contrast_systems(baseline, system) for system in others],
        worst_examples=[(system, _find_worst_indices(system)) for system in comparison.systems],
    )


def _bucket_by_length(systems: Sequence[SystemResult]) -> Iterator[dict[str, Any]]:
    """Buckets of about equal size, by the length of the reference."""
    # BLEU's first two statistics are the lengths of the translation and of the reference.
    translation_lengths = [system.statistics["bleu"].counts[:, 0] for system in systems]
    lengths = systems[0].statistics["bleu"].counts[:, 1].astype(int)
    quantiles = np.arange(1, _MAX_LENGTH_BUCKETS + 1) / _MAX_LENGTH_BUCKETS
    for lower, upper in itertools.pairwise([-1, *np.unique(np.quantile(lengths, quantiles, method="lower"))]):
        mask = (lower < lengths) & (lengths <= upper)
        yield {
            "length_range": sorted({lengths[mask].min(), upper}),
            "pair_count": mask.sum(),
            "scores": [[system.statistics[key].compute_score(mask) for system in systems] for key in METRIC_LABELS],
            "length_ratios": [row[mask].sum() / max(1, lengths[mask].sum()) for row in translation_lengths],
        }


def _contrast_systems(first: SystemResult, second: SystemResult) -> dict[str, Any]:
    first_chrf, second_chrf = (system.statistics["chrf"].compute_sentence_scores() for system in (first, second))
    margins = (first, first_chrf - second_chrf), (second, second_chrf - first_chrf)
    return {
        "systems": (first, second),
        "identical_count": sum(map(operator.eq, first.scores.translations, second.scores.translations)),
        "wins": [(system, (margin > 0).sum(), _select_largest_positive(margin)) for system, margin in margins],
    }


def _find_worst_indices(system: SystemResult) -> list[int]:
    has_reference = [bool(reference) for reference in system.scores.references]  # else chrF is 0 for any translation
    return _select_largest_positive((100 - system.statistics["chrf"].compute_sentence_scores()) * has_reference)


def _select_largest_positive(values: np.ndarray) -> list[int]:
    return [index for index in np.argsort(-values, kind="stable")[:_MAX_EXAMPLES].tolist() if values[index] > 0]


def _diff_words(translation: str, reference: str) -> list[tuple[str, bool]]:
    """The spans of `translation`, each with whether it differs from `reference`."""
    units = split_diff_units(translation)
    opcodes = difflib.SequenceMatcher(str.isspace, units, split_diff_units(reference)).get_opcodes()
    return [("".join(units[start:end]), tag != "equal") for tag, start, end, _, _ in opcodes if start < end]
