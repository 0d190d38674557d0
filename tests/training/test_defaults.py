import numpy as np
import pytest

from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.token_store import read_validation_pairs, write_validation_pairs
from nmt_jax.training import defaults


def derive_settings(settings, pair_count=30_000, length=15):
    lengths = defaults.PairLengths(*np.full((2, pair_count), length))
    return defaults.derive_training_settings(defaults.derive_sequence_lengths(lengths, None) | settings, lengths, 4000)


def test_regularization_is_derived_only_for_many_epochs():
    names = "model.dropout", "model.token_dropout", "optimizer.weight_decay"
    assert [derive_settings({"training.epochs": 2})[name] for name in names] == [0, 0, 0]
    assert all(derive_settings({"training.epochs": 40})[name] > 0 for name in names)


@pytest.mark.parametrize("requested", [{"model.dropout": 0.0}, {"training.init": "runs/base"}])
def test_regularization_is_not_derived_with_requested_dropout_or_init(requested):
    assert not derive_settings({"training.epochs": 40} | requested).keys() & {
        "model.token_dropout",
        "optimizer.weight_decay",
    }


def test_derived_width_is_128_for_a_small_corpus_with_a_large_budget():
    assert derive_settings({"training.minutes": 60}, pair_count=2000)["model.width"] == 128


def test_validation_pairs_is_limited_only_for_few_minutes_and_long_sentences():
    assert derive_settings({"training.minutes": 1}, length=60)["training.validation_pairs"] < 200
    assert derive_settings({"training.minutes": 1}, length=9)["training.validation_pairs"] > 1000
    assert "training.validation_pairs" not in derive_settings({"training.epochs": 1}, length=60)


def test_read_validation_pairs_subsamples_evenly_by_length_and_keeps_the_order(tmp_path):
    pairs = [("a" * length, str(length)) for length in np.random.default_rng(0).permutation(100) + 1]
    RunDirectory(tmp_path).tokens_directory.mkdir()
    write_validation_pairs(tmp_path, pairs)
    assert read_validation_pairs(tmp_path, 10) == [pair for pair in pairs if len(pair[0]) % 10 == 1]
    assert read_validation_pairs(tmp_path, 101) == read_validation_pairs(tmp_path) == pairs
