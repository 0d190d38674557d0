"""Formats `Comparison.rows` as a table and sentences, for the terminal and the HTML report."""

from collections.abc import Sequence
from typing import Any

from nmt_jax.evaluation.systems import METRIC_LABELS

SIGNIFICANCE_LEVEL = 0.05
# The columns that only a model has: key, heading and number format.
_MODEL_COLUMNS = (
    ("loss", "loss", ".4f"),
    ("accuracy", "accuracy", ".4f"),
    ("sentences_per_second", "sentences/s", ",.1f"),
    ("tokens_per_second", "tokens/s", ",.0f"),
)

type Row = dict[str, Any]


def format_summary(rows: Sequence[Row]) -> str:
    table = format_table(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
    return "\n\n".join("\n".join(part) for part in (lines, format_findings(rows), format_footnotes(rows)) if part)


def format_table(rows: Sequence[Row]) -> list[list[str]]:
    """The headings, then the cells of each system."""
    columns = [["system", *(row["model"] for row in rows)]]
    for key, label in METRIC_LABELS.items():
        columns.append([label, *(_format_score(row, key) for row in rows)])
        if len(rows) > 1:
            columns.append([f"{label} difference", "baseline", *(_format_difference(row, key) for row in rows[1:])])
    for key, heading, number_format in _MODEL_COLUMNS:
        cells = ["" if row[key] is None else format(row[key], number_format) for row in rows]
        if any(cells):
            columns.append([heading, *cells])
    return [list(cells) for cells in zip(*columns, strict=True)]


def format_findings(rows: Sequence[Row]) -> list[str]:
    """Of two systems, which is better. Of each model, whether the test set overlaps its training data."""
    verdicts = [_format_verdict(key, *rows) for key in METRIC_LABELS] if len(rows) == 2 else []
    return verdicts + [_format_overlap(row) for row in rows if row["loss"] is not None]


def format_footnotes(rows: Sequence[Row]) -> list[str]:
    footnotes = [f"± is half of the 95% confidence interval, from {rows[0]['pairs']:,} pairs."]
    if len(rows) > 1:
        footnotes.append(f"* marks a significant difference from the baseline (p < {SIGNIFICANCE_LEVEL}).")
    if sum(row["loss"] is not None for row in rows) > 1:
        footnotes.append("Loss, accuracy and tokens/s are per token, so they compare only models of one vocabulary.")
    return footnotes + [f"{label} signature: {rows[0][f'{key}_signature']}" for key, label in METRIC_LABELS.items()]


def _format_score(row: Row, key: str) -> str:
    lower_bound, upper_bound = row[f"{key}_interval"]
    return f"{row[key]:.2f} ± {(upper_bound - lower_bound) / 2:.2f}"


def _format_difference(row: Row, key: str) -> str:
    return f"{row[f'{key}_difference']:+.2f}{'*' * row[f'{key}_significant']} (p = {row[f'{key}_p_value']:.4f})"


def _format_verdict(key: str, baseline: Row, other: Row) -> str:
    difference = other[f"{key}_difference"]
    margin = f"{abs(difference):.2f} {METRIC_LABELS[key]}"
    if other[f"{key}_significant"]:
        return f"{(other if difference > 0 else baseline)['model']} is better by {margin}, which is significant."
    return f"The difference of {margin} is not significant."


def _format_overlap(row: Row) -> str:
    overlap, training_data = row["in_training"], f"the training data of {row['model']}"
    if overlap is None:
        return f"The overlap with {training_data} is unknown: only a run directory stores that data."
    if not overlap["pairs"]:
        return f"No test sentence is in {training_data}."
    warning = (
        f"Warning: {overlap['pairs']:,} of {row['pairs']:,} test pairs have a sentence that is in {training_data} "
        f"({overlap['sources']:,} sources, {overlap['targets']:,} targets)."
    )
    if overlap["bleu_of_the_rest"] is None:
        return warning
    return warning + " The rest score {bleu_of_the_rest:.2f} BLEU and {chrf_of_the_rest:.2f} chrF.".format(**overlap)
