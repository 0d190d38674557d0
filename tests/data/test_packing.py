import dataclasses
import itertools

import chex
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax.data.batches import BatchIterator, IteratorState
from nmt_jax.data.packing import assign_rows, pack_pairs
from nmt_jax.data.token_sequences import TokenSequences

SLOTS = (14, 11)


def make_numbered_sequences(lengths, first=1):
    """Sentence i repeats the token i."""
    return TokenSequences.from_lists([[number] * length for number, length in enumerate(lengths, first)])


def unpack_pairs(rows):
    for source, source_segments, target, target_segments in zip(*rows, strict=True):
        for segment in range(1, source_segments.max() + 1):
            yield tuple(source[source_segments == segment]), tuple(target[target_segments == segment])


def read_first_epoch(batches):
    epoch = []
    for batch in batches.iterate_from(IteratorState()):
        epoch.append(batch)
        if batch.epochs_done == 1:
            return epoch


def make_random_batches(pairs, pack=True, variant_count=1, variation=0.0):
    lengths = np.random.default_rng(0).integers(1, 13, (2, pairs))
    return BatchIterator(
        make_numbered_sequences(np.tile(lengths[0], variant_count)),
        make_numbered_sequences(lengths[1]),
        SLOTS,
        50,
        pack,
        variation,
        seed=3,
    )


@given(st.lists(st.tuples(st.integers(1, SLOTS[0]), st.integers(1, SLOTS[1])), min_size=1, max_size=80))
def test_pack_pairs_keeps_each_pair_intact_in_one_row(lengths):
    sources, targets = (make_numbered_sequences(side) for side in zip(*lengths, strict=True))
    rows = pack_pairs(sources, targets, assign_rows(sources.lengths, targets.lengths, SLOTS), SLOTS)
    chex.assert_shape([rows.source, rows.target], [(None, SLOTS[0]), (None, SLOTS[1])])
    assert sorted(unpack_pairs(rows)) == [
        ((i,) * source, (i,) * target) for i, (source, target) in enumerate(lengths, 1)
    ]


@pytest.mark.parametrize("pack", [True, False])
def test_epoch_contains_each_usable_pair_once_without_truncation(pack):
    batches = make_random_batches(20_000, pack)
    epoch = read_first_epoch(batches)
    actual = sorted((target[0], len(target)) for batch in epoch for _, target in unpack_pairs(batch.rows))
    assert actual == [
        (number, length) for number, length in enumerate(batches.targets.lengths, 1) if length <= SLOTS[1]
    ]
    assert {len(batch.rows.source) for batch in epoch[:-1]} == {50}


def test_iterate_from_any_state_matches_uninterrupted_iteration():
    batches = make_random_batches(20_000, variant_count=3, variation=0.3)
    stream = list(itertools.islice(batches.iterate_from(IteratorState()), 600))
    boundaries = [i for i in range(1, 595) if stream[i].next_state[:2] != stream[i - 1].next_state[:2]]
    assert len(boundaries) >= 3
    for index in [7, *boundaries, *(boundary - 1 for boundary in boundaries)]:
        resumed = list(itertools.islice(batches.iterate_from(stream[index].next_state), 3))
        chex.assert_trees_all_equal(resumed, stream[index + 1 : index + 4])


@pytest.mark.parametrize("start", [IteratorState(), IteratorState(0, 0, 7)])
def test_local_rows_mask_empties_the_rows_of_other_processes(start):
    all_batches, local_rows = make_random_batches(20_000), np.arange(50) % 10 < 3
    streams = (
        batches.iterate_from(start)
        for batches in (all_batches, dataclasses.replace(all_batches, local_rows=local_rows))
    )
    for batch, local_batch in itertools.islice(zip(*streams, strict=True), 400):
        assert local_batch[1:] == batch[1:]
        np.testing.assert_array_equal(
            np.hstack(local_batch.rows), np.hstack(batch.rows) * local_rows[: len(batch.rows.source), None]
        )
    assert batch.epochs_done > 1


def test_source_variation_resamples_a_fraction_of_sources_each_epoch():
    varied = [set(), set()]
    for batch in make_random_batches(2000, variant_count=3, variation=0.3).iterate_from(IteratorState()):
        if batch.epochs_done > 2:
            break
        for source, target in unpack_pairs(batch.rows):
            assert source[0] % 2000 == target[0] % 2000
            if source[0] != target[0]:
                varied[batch.epochs_done > 1].add(target[0])
    assert all(480 < len(epoch) < 620 for epoch in varied)
    assert len(varied[0] & varied[1]) < 250
