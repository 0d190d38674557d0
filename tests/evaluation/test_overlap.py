import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nmt_jax.config.schema import TokenizerConfig
from nmt_jax.data.pair_features import compute_match_keys
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.evaluation import overlap
from nmt_jax.tokenization.tokenizer import Tokenizer

texts = st.lists(st.text("abAéÉ e.好", max_size=4), min_size=1, max_size=12)


@pytest.fixture(scope="module")
def vocabulary():
    return Tokenizer.train([("ab ba Aé abe.", "好好 bab ae")], TokenizerConfig(size=280)).source


@given(corpus=texts, test=texts, with_prefix=st.booleans())
@example(corpus=[".b"], test=["b"], with_prefix=True)  # the prefix token also occurs in the text
@example(corpus=["É"], test=["e"], with_prefix=False)  # byte fallback
def test_find_in_corpus_ignores_case_accents_and_segmentation(vocabulary, corpus, test, with_prefix):
    prefix = [vocabulary.get_token_strings().index("b")] * with_prefix  # has letters, like a language token
    tokens = TokenSequences.from_lists([prefix + ids for ids in vocabulary.encode(corpus)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlap, "PAIRS_PER_CHUNK", 5)
        found = overlap.find_in_corpus(test, tokens, vocabulary, len(prefix))
    assert found.tolist() == [bool(text) and text in compute_match_keys(corpus) for text in compute_match_keys(test)]
