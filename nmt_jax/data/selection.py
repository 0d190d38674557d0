"""Selects the pairs of a corpus that a run trains and validates on."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt_jax.data.cleaning import CleaningResult, FilterReason, clean_pairs, drop_empty_pairs, format_report
from nmt_jax.data.corpus import Corpus, Pair
from nmt_jax.data.pair_features import compute_features, find_overlapping_pairs
from nmt_jax.data.spool import Spool, spool_pairs
from nmt_jax.errors import UserError

logger = logging.getLogger(__name__)

HELD_OUT_FRACTION = 0.05
MAX_HELD_OUT_PAIRS = 1_000


@dataclass(frozen=True)
class Selection:
    train: Callable[[], Iterator[list[Pair]]]  # each call streams the pairs in chunks, in corpus order
    count: int  # of training pairs
    valid: list[Pair]  # empty if there is no validation set

    def reverse(self) -> "Selection":
        """Returns the selection with source and target swapped."""
        return Selection(lambda: map(_swap_sides, self.train()), self.count, _swap_sides(self.valid))


@dataclass(frozen=True)
class _CleanedCorpus:
    name: str
    spool: Spool
    features: np.ndarray
    cleaning: CleaningResult  # its `reasons` change as pairs are held out

    @property
    def kept_mask(self) -> np.ndarray:
        return self.cleaning.reasons == FilterReason.KEPT

    def hold_out_pairs(self, indices: np.ndarray) -> list[Pair]:
        self.cleaning.reasons[indices] = FilterReason.HELD_OUT
        if not len(indices):
            logger.info(
                "%s has too few distinct sentences to hold out a validation set; give one with --valid", self.name
            )
        return self.spool.read_pairs(indices)

    def find_overlap(self, features: np.ndarray) -> np.ndarray:
        return find_overlapping_pairs(self.features, features) & self.kept_mask

    def create_selection(self, valid_pairs: list[Pair], held_out_features: np.ndarray) -> Selection:
        """Drops the pairs that share a sentence with `held_out_features`, and logs the report."""
        self.cleaning.reasons[self.find_overlap(held_out_features)] = FilterReason.OVERLAPPING
        logger.info("%s", format_report(self.name, self.spool, self.cleaning.reasons))
        for message in filter(None, (self.cleaning.error, self.cleaning.warning)):
            logger.info("Warning: %s", message)
        kept, spool = self.kept_mask, self.spool
        if not kept.any():
            raise UserError(f"Every pair of {self.name} shares a sentence with the validation sets. Give --valid.")
        return Selection(lambda: spool.read_chunks(kept), int(kept.sum()), valid_pairs)


def select_pairs(
    train: Corpus,
    valid: Corpus | None,
    test: Corpus | None,
    *,
    scratch: Path,
    hold_out: bool,
    clean: bool,
    force: bool,
    seed: int,
) -> Selection:
    """Reads `train` once into `scratch`, which must outlive the result, then cleans it and logs the report.

    With `hold_out` and no `valid`, a validation set is taken out of `train`. Without `clean`, only pairs with an
    empty side are dropped. `force` accepts a corpus that looks misaligned or loses most of its pairs.
    """
    valid_pairs, test_pairs = _read_complete_pairs(valid), _read_complete_pairs(test)
    corpus = _clean_corpus(train, valid_pairs + test_pairs, scratch, clean, force)
    held_out_pairs = []
    if valid is None and hold_out:
        valid_pairs = held_out_pairs = corpus.hold_out_pairs(_choose_held_out(corpus.features, corpus.kept_mask, seed))
    return corpus.create_selection(valid_pairs, compute_features(held_out_pairs))


def select_multilingual_pairs(
    trains: Sequence[Corpus],
    valids: Sequence[Corpus | None],
    tests: Sequence[Corpus | None],
    *,
    scratch: Path,
    hold_out: bool,
    clean: bool,
    force: bool,
    seed: int,
) -> list[Selection]:
    """Like `select_pairs` for several language pairs: no corpus keeps an evaluation sentence of any, on either side."""
    valid_sets = list(map(_read_complete_pairs, valids))
    evaluation_pairs = [pair for pairs in (*valid_sets, *map(_read_complete_pairs, tests)) for pair in pairs]
    evaluation_pairs += _swap_sides(evaluation_pairs)
    corpora = [_clean_corpus(train, evaluation_pairs, scratch, clean, force) for train in trains]
    held_out_features = compute_features([])
    for index, corpus in sorted(enumerate(corpora), key=lambda item: item[1].kept_mask.sum()):
        if hold_out and not valid_sets[index]:
            # Corpora with the same sentences share a validation set, or each would lose those of all the others.
            shared = np.flatnonzero(corpus.find_overlap(held_out_features))[:MAX_HELD_OUT_PAIRS]
            sampled = _choose_held_out(corpus.features, corpus.kept_mask, seed)
            valid_sets[index] = pairs = corpus.hold_out_pairs(shared if 2 * len(shared) > len(sampled) else sampled)
            held_out_features = np.concatenate([held_out_features, compute_features(pairs + _swap_sides(pairs))])
    return [
        corpus.create_selection(pairs, held_out_features) for corpus, pairs in zip(corpora, valid_sets, strict=True)
    ]


def _clean_corpus(
    train: Corpus, evaluation_pairs: list[Pair], scratch: Path, clean: bool, force: bool
) -> _CleanedCorpus:
    spool, features = spool_pairs(_read_single_line_pairs(train), Path(tempfile.mkdtemp(prefix="pairs-", dir=scratch)))
    cleaning = clean_pairs(features, compute_features(evaluation_pairs)) if clean else drop_empty_pairs(features)
    reasons = cleaning.reasons
    if cleaning.error and not force:
        raise UserError(
            f"{train.name}: {cleaning.error}.\n"
            "`nmt-jax data` shows the pairs as read; to train anyway, add --set data.force=true."
        )
    if not (reasons == FilterReason.KEPT).any():
        remedy = "`nmt-jax data` shows what it holds"
        if (reasons == FilterReason.OVERLAPPING).any():
            remedy = "Give other sentences for validation and test, or add --set data.clean=false"
        raise UserError(f"{train.name} leaves no pairs to train on. {remedy}.")
    return _CleanedCorpus(train.name, spool, features, cleaning)


def _swap_sides(pairs: list[Pair]) -> list[Pair]:
    return [(target, source) for source, target in pairs]


def _read_single_line_pairs(corpus: Corpus) -> Iterator[Pair]:
    """Replaces line breaks, because a model trained on them would translate one line into several."""
    for source, target in corpus.read():
        yield (
            source.replace("\n", " ").replace("\r", " ").strip(),
            target.replace("\n", " ").replace("\r", " ").strip(),
        )


def _read_complete_pairs(corpus: Corpus | None) -> list[Pair]:
    if corpus is None:
        return []
    pairs = [pair for pair in _read_single_line_pairs(corpus) if all(pair)]
    if not pairs:
        raise UserError(f"{corpus.name} has no pair with text on both sides. `nmt-jax data` shows what it holds.")
    return pairs


def _choose_held_out(features: np.ndarray, kept: np.ndarray, seed: int) -> np.ndarray:
    """Returns the indices of a validation set.

    Training loses every pair that shares a sentence with it, so pairs whose sentences are unique are chosen first,
    and the total loss stays within twice HELD_OUT_FRACTION.
    """
    count = int(kept.sum())
    candidates = np.random.default_rng(seed).choice(
        np.flatnonzero(kept), min(count, 50 * MAX_HELD_OUT_PAIRS), replace=False
    )
    lost_pair_counts = np.full(len(candidates), -1)  # the pair itself is counted on both sides
    for hashes in features["sentence_hash"].T:
        sorted_hashes = np.sort(hashes[kept])
        lost_pair_counts += sorted_hashes.searchsorted(hashes[candidates], "right")
        lost_pair_counts -= sorted_hashes.searchsorted(hashes[candidates], "left")
    best_indices = lost_pair_counts.argsort(kind="stable")[: min(int(count * HELD_OUT_FRACTION), MAX_HELD_OUT_PAIRS)]
    return candidates[best_indices[lost_pair_counts[best_indices].cumsum() <= 2 * HELD_OUT_FRACTION * count]]
