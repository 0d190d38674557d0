import logging
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nmt_jax.config.schema import TokenizerConfig
from nmt_jax.tokenization.tokenizer import Tokenizer

PAIRS = [("J'ai très soif.", "I am very thirsty."), ("你好，世界？", "Hello, world?"), ("Il a faim !", "He is hungry!")]


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tokenizer(request):
    return Tokenizer.train(PAIRS, TokenizerConfig(kind=request.param))


@given(text=st.text() | st.text(" ▁\n\ta，"))
@example(text="  10 m² ， ？ ﬁ <s> <unk> <0x41> e\u0301 ")
def test_decode_inverts_encode_up_to_nfc(tokenizer, text):
    assert tokenizer.target.decode(tokenizer.encode_targets([text])) == [unicodedata.normalize("NFC", text)]


def test_decode_of_a_large_batch_equals_decode_of_each_sequence(tokenizer):
    vocabulary = tokenizer.target
    sequences = [[token_id, token_id + 1, vocabulary.eos_id] for token_id in range(2, len(vocabulary) - 1)]
    for batch in sequences, [[], *sequences], [[vocabulary.unknown_id], *sequences]:
        assert vocabulary.decode(batch) == [vocabulary.decode([ids])[0] for ids in batch]


@pytest.mark.parametrize(("size", "verb"), [(50_000, "shrinks"), (20, "grows")])
def test_train_adapts_the_vocabulary_size_and_logs_it(size, verb, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("nmt_jax"), "propagate", True)
    with caplog.at_level(logging.INFO, "nmt_jax"):
        token_count = len(Tokenizer.train(PAIRS, TokenizerConfig(size=size)).source)
    assert f"{verb} from {size:,} to {token_count} tokens" in caplog.text


def test_word_tokenizer_with_separate_vocabularies_marks_unknown_words(tmp_path):
    config = TokenizerConfig(kind="word", joint=False, source_normalizer="plain_words", start_source=True)
    Tokenizer.train(PAIRS, config).save(tmp_path)
    tokenizer = Tokenizer.load(tmp_path, config)
    [ids] = tokenizer.encode_sources(["J'ai deux chats, très SOIF!"])
    assert tokenizer.source.processor.id_to_piece(ids) == [
        "<s>",
        "▁j",
        "▁ai",
        "<unk>",
        "<unk>",
        "▁tres",
        "▁soif",
        "▁!",
        "</s>",
    ]
    assert tokenizer.encode_targets(["soif"]) == [[tokenizer.target.unknown_id, tokenizer.target.eos_id]]
    assert tokenizer.target.decode(tokenizer.encode_targets(["am soif"])) == ["am\ufffd"]
