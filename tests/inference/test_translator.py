import dataclasses
import itertools
import json

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax import Translator, UserError
from nmt_jax.decoding.mbr import compute_mean_chrf
from nmt_jax.inference import engine
from nmt_jax.storage.saved_model import load_model
from tests.toys import WORDS

LINES = ["ant bee cat dog", "owl pig rat", "yak yak yak hen hen", ""]


@pytest.fixture(scope="module")
def translator(trained_run):
    return Translator.load(trained_run)


def test_alternatives_are_distinct_ranked_and_led_by_the_translation(translator):
    lines = [*LINES, "cat dog hen. <b>ant</b> bee 12345 fox."]
    lists = translator.alternatives(lines, 3)
    assert [ranked[0].text for ranked in lists] == translator.translate(lines)
    assert [len({text for text, _ in ranked}) for ranked in lists] == [3, 3, 3, 1, 3]
    assert all(a.score >= b.score for ranked in lists for a, b in itertools.pairwise(ranked))
    assert all("12345" in text and "</b>" in text for text, _ in lists[-1])


def test_candidate_score_is_log_probability_over_length(translator):
    [ranked] = translator.alternatives(LINES[:1], 2, length_penalty=0.5, raw=True)
    forced = translator.score([(LINES[0], text) for text, _ in ranked])
    np.testing.assert_allclose(
        [candidate.score for candidate in ranked], forced.log_probability / forced.tokens**0.5, atol=0.03
    )


def test_samples_follow_their_seed_and_not_their_batch(translator):
    def sample(lines, **options):
        return translator.translate(lines, raw=True, **{"temperature": 4.0} | options)

    assert sample(LINES, seed=1) == sample(LINES[::-1], seed=1)[::-1] != sample(LINES, seed=2)
    assert sample(LINES[1:], seed=1) == sample(LINES, seed=1)[1:]
    assert sample(LINES, top_k=1)[:2] == sample(LINES, top_p=0.001)[:2] == ["dog cat bee ant", "rat pig owl"]


def test_mbr_finds_the_translation_among_noisy_samples(translator):
    ranked, _ = translator.alternatives(LINES[:2], 2, mbr=8, temperature=1.2)
    assert ranked[0].text == "dog cat bee ant" and 1 >= ranked[0].score > ranked[1].score >= 0


@given(*[st.lists(st.text("ab é", max_size=12), min_size=1, max_size=4)] * 2)
@settings(max_examples=60)
def test_compute_mean_chrf_matches_sacrebleu(candidates, samples):
    expected = [np.mean([sacrebleu.sentence_chrf(text, [sample]).score for sample in samples]) for text in candidates]
    np.testing.assert_allclose(100 * compute_mean_chrf(candidates, samples), expected, atol=1e-3)


def test_an_ensemble_needs_one_vocabulary(trained_run):
    model = load_model(trained_run)
    tokenizer = dataclasses.replace(model.tokenizer, target=model.tokenizer.target.add_tokens(["zu"]))
    with pytest.raises(UserError, match="other tokens"):
        Translator([model, dataclasses.replace(model, tokenizer=tokenizer)])


def test_attention_finds_the_word_that_is_being_translated(translator):
    source, target, weights = translator.align("ant bee cat dog", "dog cat bee ant")
    assert "".join(source) == " ant bee cat dog</s>" and weights.shape == (len(target), len(source))
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-4)
    assert source[weights[target.index(" cat")].argmax()] == " cat"


@pytest.mark.parametrize("texts", [{"greeting": "ant"}, pd.DataFrame({"text": ["ant"]}), ["ant", None], b"ant", 3])
def test_translate_refuses_anything_but_strings(translator, texts):
    with pytest.raises(UserError, match="Expected a list of strings"):
        translator.translate(texts)


def test_translate_copies_the_matches_of_protect(translator):
    assert "bee cat" in translator.translate("ant bee cat dog", protect="bee cat")


def test_decode_writes_json_lines(command, trained_run, tmp_path):
    (tmp_path / "in.txt").write_text("ant bee cat\n\n")
    flags = "decode", "--model", trained_run, "--input", tmp_path / "in.txt"
    first, empty = map(json.loads, command(*flags, "--n-best", 2)[1].splitlines())
    assert (first["source"], first["translation"], len(first["n_best"])) == ("ant bee cat", "cat bee ant", 2)
    assert first["n_best"][0]["score"] == first["score"] < 0 and empty["translation"] == ""
    assert json.loads(command(*flags, "--jsonl")[1].splitlines()[0]).keys() == {
        "source",
        "translation",
        "score",
        "failed_checks",
        "origin",
        "confidence",
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--sentence", "a", "--top-p", "2"], "top_p must be between 0.001 and 1, got 2"),
        (["--sentence", "a", "--temperature", "nan"], "temperature must be between 0.001 and 100, got nan"),
        (["--sentence", "a", "--n-best", "0"], "between 1 and 256, got 0"),
        (["--sentence", "a", "--protect", "(a"], "protect must be a regular expression"),
        (["--attention", "a.png"], "--sentence"),
    ],
)
def test_decode_names_an_invalid_option(command, trained_run, flags, cause):
    status, out, err = command("decode", "--model", trained_run, *flags)
    assert (status, out) == (1, "") and cause in err


def test_warm_up_leaves_nothing_to_compile(translator):
    translator.warm_up()
    before = engine._search._cache_size(), engine._align._cache_size()
    lines = [" ".join(words) for words in itertools.permutations(WORDS[:5], 3)] + [" ".join(WORDS * 2), *WORDS]
    for batch in lines[:1], lines[-13:-12], lines[:5], lines:
        translator.translate(batch)
        translator.alternatives(batch, 4, glossary={"ant": "zu"})
    translator.align(lines[0], lines[1])
    assert (engine._search._cache_size(), engine._align._cache_size()) == before
