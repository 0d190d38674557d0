"""Filters the pairs that are unsuitable for training, and reports why."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from nmt_jax.data.alignment import find_misalignment
from nmt_jax.data.pair_features import MAX_RECORDED_LENGTH, find_overlapping_pairs
from nmt_jax.data.spool import Spool

MAX_CHARACTERS = 5_000
MAX_LENGTH_RATIO = 3
# Added to both lengths, so that "UN" may be "Organisation des Nations unies".
LENGTH_SMOOTHING = 20


class FilterReason(IntEnum):
    """Why a pair is excluded from training, if it is."""

    KEPT = 0
    EMPTY = 1
    DUPLICATE = 2
    OVERLONG = 3
    LENGTH_MISMATCH = 4
    OVERLAPPING = 5
    HELD_OUT = 6


_DESCRIPTIONS = {
    FilterReason.EMPTY: "with an empty side",
    FilterReason.DUPLICATE: "repeated",
    FilterReason.OVERLONG: f"overlong (more than {MAX_CHARACTERS:,} characters)",
    FilterReason.LENGTH_MISMATCH: "with mismatched lengths",
    FilterReason.OVERLAPPING: "that overlap validation or test",
}


@dataclass(frozen=True)
class CleaningResult:
    reasons: np.ndarray  # a FilterReason for each pair
    error: str | None = None  # a reason to reject the whole corpus
    warning: str | None = None


def drop_empty_pairs(features: np.ndarray) -> CleaningResult:
    """Applies the only filter that training cannot do without."""
    return CleaningResult(
        np.where(features["characters"].all(axis=1), np.uint8(FilterReason.KEPT), np.uint8(FilterReason.EMPTY))
    )


def clean_pairs(features: np.ndarray, evaluation_features: np.ndarray) -> CleaningResult:
    """Gives each pair its first FilterReason. `evaluation_features` are those of the validation and test pairs."""
    reasons = drop_empty_pairs(features).reasons

    def drop_pairs(mask: np.ndarray, reason: FilterReason) -> None:
        reasons[mask & (reasons == FilterReason.KEPT)] = reason

    distinct = np.zeros(len(features), bool)
    distinct[np.unique(features["pair_hash"], return_index=True)[1]] = True
    drop_pairs(~distinct, FilterReason.DUPLICATE)
    misalignment = find_misalignment(features, reasons == FilterReason.KEPT)
    drop_pairs(features["characters"].max(axis=1) > MAX_CHARACTERS, FilterReason.OVERLONG)
    drop_pairs(_find_length_mismatches(features["letters"], reasons == FilterReason.KEPT), FilterReason.LENGTH_MISMATCH)
    drop_pairs(find_overlapping_pairs(features, evaluation_features), FilterReason.OVERLAPPING)

    warning = None
    if misalignment:
        warning = (
            f"the two sides look misaligned in {misalignment.fraction:.0%} of the corpus, "
            f"first in the pairs from {misalignment.start + 1:,} on: look for a missing or extra line"
        )
        # Real corpora have an occasional misaligned document, which can be a large fraction of a small corpus.
        if misalignment.fraction >= 0.4 or (misalignment.fraction >= 0.1 and misalignment.pair_count >= 550):
            return CleaningResult(reasons, error=warning)
    drop_reasons = reasons[distinct & (reasons != FilterReason.KEPT)]
    if 2 * len(drop_reasons) > distinct.sum():
        description = _DESCRIPTIONS[FilterReason(int(np.bincount(drop_reasons).argmax()))]
        counts = f"{len(drop_reasons):,} of {distinct.sum():,}"
        error = f"cleaning would drop {counts} distinct pairs, mainly pairs {description}"
        return CleaningResult(reasons, error, warning)
    return CleaningResult(reasons, warning=warning)


def _find_length_mismatches(letters: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Returns a mask of the pairs whose length ratio is far from the median of those in `mask`."""
    ratios = (letters[:, 0] + np.float32(LENGTH_SMOOTHING)) / (letters[:, 1] + np.float32(LENGTH_SMOOTHING))
    # No two languages differ by more than a factor of 2, so a median beyond that indicates a faulty corpus.
    median_ratio = np.median(ratios[mask]).clip(1 / 2, 2) if mask.any() else 1
    return (ratios > median_ratio * MAX_LENGTH_RATIO) | (ratios < median_ratio / MAX_LENGTH_RATIO)


def format_report(name: str, spool: Spool, reasons: np.ndarray) -> str:
    """Reports the number of pairs dropped for each reason, with examples."""
    counts = np.bincount(reasons, minlength=len(FilterReason))
    held_out = f", {counts[FilterReason.HELD_OUT]:,} held out for validation" if counts[FilterReason.HELD_OUT] else ""
    lines = [f"{name}: {len(reasons):,} pairs read, {counts[FilterReason.KEPT]:,} kept for training{held_out}"]
    for reason, description in _DESCRIPTIONS.items():
        if counts[reason]:
            lines.append(f"  dropped {counts[reason]:,} {description}")
            examples = np.flatnonzero(reasons == reason)[:2]
            for index, (source, target) in zip(examples, spool.read_pairs(examples), strict=True):
                lines.append(f"    pair {index + 1:,}: {_format_excerpt(source)} -> {_format_excerpt(target)}")
    return "\n".join(lines)


def format_length_report(features: np.ndarray) -> str:
    lines = []
    for side, lengths in zip(("source", "target"), features["characters"].T, strict=True):
        median, percentile_95, maximum = np.percentile(lengths, [50, 95, 100])
        lines.append(
            f"  {side} length in characters: mean {lengths.mean():,.1f}, median {median:,.0f}, "
            f"95th percentile {percentile_95:,.0f}, longest {maximum:,.0f}"
            + (" or more" if maximum == MAX_RECORDED_LENGTH else "")
        )
    return "\n".join(lines)


def _format_excerpt(text: str) -> str:
    return repr(text if len(text) <= 50 else text[:49] + "…")
