"""The infinite, seeded stream of training batches, which can resume from any state without replaying."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmt_jax.data.packing import PackedBatch, assign_rows, pack_pairs
from nmt_jax.data.token_sequences import TokenSequences

_PAIRS_PER_WINDOW = 16_384  # the number of pairs packed together


class IteratorState(NamedTuple):
    """The start of the next batch. Checkpoints store these fields."""

    epoch: int = 0
    window: int = 0
    row: int = 0


class TrainingBatch(NamedTuple):
    rows: PackedBatch  # an epoch's last batch may have fewer
    next_state: IteratorState
    epochs_done: float  # including this batch


class MixedCorpus(NamedTuple):
    """An additional corpus, whose pairs follow those of the previous one. Runs store these fields by position."""

    first: int  # the index of its first pair
    weight: float  # its pairs per pair of the main corpus, in each epoch


def sample_epoch(pairs: np.ndarray, mixed: Sequence[MixedCorpus], random: np.random.Generator) -> np.ndarray:
    """Shuffles the main corpus's indices among the ascending `pairs` with a weighted sample of each mixed corpus's."""
    main, *others = np.split(pairs, np.searchsorted(pairs, [corpus.first for corpus in mixed]).astype(int))
    samples = [
        np.resize(random.permutation(indices), round(corpus.weight * len(main)) if len(indices) else 0)
        for indices, corpus in zip(others, mixed, strict=True)
    ]
    return random.permutation(np.concatenate([main, *samples]))


@dataclass(frozen=True)
class BatchIterator:
    sources: TokenSequences  # every pair's source, and then every pair's again for each variant
    targets: TokenSequences
    slots: tuple[int, int]  # a row's source and target length
    rows: int  # per batch
    pack: bool
    source_variation: float
    seed: int
    mixed: Sequence[MixedCorpus] = ()
    local_rows: np.ndarray | None = None  # mask [rows]; the rows of other processes are left empty

    def iterate_from(self, start: IteratorState) -> Iterator[TrainingBatch]:
        for epoch in itertools.count(start.epoch):
            yield from self._iterate_epoch(start if epoch == start.epoch else IteratorState(epoch))

    def get_usable_indices(self) -> np.ndarray:
        """Returns the indices of the pairs that fit in a row."""
        fit = (self.sources.lengths[: len(self.targets)] <= self.slots[0]) & (self.targets.lengths <= self.slots[1])
        return np.flatnonzero(fit)

    def _iterate_epoch(self, start: IteratorState) -> Iterator[TrainingBatch]:
        epoch = start.epoch
        order = sample_epoch(self.get_usable_indices(), self.mixed, np.random.default_rng([self.seed, epoch]))
        windows = np.array_split(order, math.ceil(len(order) / _PAIRS_PER_WINDOW))
        parts: list[PackedBatch] = []  # a batch may span windows
        for window in range(start.window, len(windows)):
            row = start.row if window == start.window else 0
            row_offset = sum(len(part.source) for part in parts) - row
            packed = self._pack_window(
                windows[window], np.random.default_rng([self.seed, epoch, window + 1]), row_offset
            )
            row_count = len(packed.source)
            while row < row_count:
                missing_row_count = self.rows - sum(len(part.source) for part in parts)
                parts.append(packed.take(slice(row, row + missing_row_count)))
                row += len(parts[-1].source)
                is_last = row == row_count and window == len(windows) - 1
                if is_last or len(parts[-1].source) == missing_row_count:
                    rows = PackedBatch(*map(np.concatenate, zip(*parts, strict=True)))
                    next_state = IteratorState(epoch + 1) if is_last else IteratorState(epoch, window, row)
                    yield TrainingBatch(rows, next_state, epoch + (window + row / row_count) / len(windows))
                    parts = []

    def _pack_window(self, pairs: np.ndarray, random: np.random.Generator, row_offset: int) -> PackedBatch:
        """A row's index plus `row_offset` is its index in the batch, modulo the batch size."""
        sources, targets = self.sources.take(self._sample_source_indices(pairs, random)), self.targets.take(pairs)
        rows = np.arange(len(pairs))
        if self.pack:
            rows = assign_rows(sources.lengths, targets.lengths, self.slots)
            rows = random.permutation(rows.max() + 1)[rows]
        if self.local_rows is not None:
            is_local = self.local_rows[(rows + row_offset) % self.rows]
            sources, targets = (
                dataclasses.replace(side, lengths=side.lengths * is_local) for side in (sources, targets)
            )
        return pack_pairs(sources, targets, rows, self.slots)

    def _sample_source_indices(self, pairs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Returns the index of each pair's source or, with probability `source_variation`, of one of its variants."""
        variant_count = len(self.sources) // len(self.targets)
        if variant_count == 1:
            return pairs
        variants = pairs + random.integers(1, variant_count, len(pairs)) * len(self.targets)
        use_variant = (random.random(len(pairs)) < self.source_variation) & (
            self.sources.lengths[variants] <= self.slots[0]
        )
        return np.where(use_variant, variants, pairs)
