import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from nmt_jax.data import pair_features, spool
from nmt_jax.data.pair_features import compute_features

texts = st.text(max_size=8) | st.text("aAé e\u0301ß?\0\n好한ﬁﷺ😀", max_size=4)


@given(st.lists(st.tuples(texts, texts), max_size=8))
@example([("", "")])
@example([("Été ?", "mot " * 300_000), ("", "e te"), ("好" * 400_000, "MOT" * 300_000)])
def test_compute_features_matches_per_character_reference(pairs):
    match_keys = ["".join(map(pair_features._fold_character, sentence)) for pair in pairs for sentence in pair]
    features = compute_features(pairs)
    assert features["letters"].ravel().tolist() == [min(len(text), 65_535) for text in match_keys]
    hashes = features["sentence_hash"].ravel()
    assert (hashes[:, None] == hashes).tolist() == [[first == second for second in match_keys] for first in match_keys]


def test_spool_preserves_order_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "PAIRS_PER_CHUNK", 7)
    pairs = [("a" * number, str(number)) for number in range(100)]
    spooled, features = spool.spool_pairs(pairs, tmp_path)
    assert np.array_equal(features, compute_features(pairs))
    assert spooled.read_pairs(np.arange(100)) == pairs
