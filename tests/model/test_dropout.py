import numpy as np
import pytest

from nmt_jax.model.dropout import Dropout, TokenDropout

SEEDS = np.array([1, 2], np.uint32)


def test_dropout_keeps_the_mean_and_its_masks_are_uncorrelated():
    dropped = np.asarray(Dropout(0.3).apply({}, np.ones((2, 200, 128)), SEEDS))
    assert (dropped == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
    first, second = dropped.reshape(2, -1)
    correlations = np.corrcoef([first, second, np.roll(first, 1), np.roll(first, 128)])[0, 1:]
    assert np.abs(correlations).max() < 0.03


def test_token_dropout_zeroes_whole_embeddings_and_keeps_the_others():
    dropped = np.asarray(TokenDropout(0.3).apply({}, np.ones((2, 5000, 4)), SEEDS))
    assert set(np.unique(dropped.sum(-1))) == {0, 4}
    assert (dropped == 0).mean() == pytest.approx(0.3, abs=0.02)
