"""The T5 and M2M-100 families against `transformers` and CTranslate2."""

import dataclasses
import shutil

import numpy as np
import pytest

from nmt_jax import Translator, UserError
from nmt_jax.storage.export import export_ctranslate2, export_huggingface, export_native
from nmt_jax.storage.saved_model import load_model
from nmt_jax.training.vocabulary_extension import create_initial_params, extend_tokenizer
from tests.marian_directories import (
    ENGLISH,
    FRENCH,
    assert_same_ids_and_logits,
    generate_reference,
    import_transformers,
    load_reference_model,
)
from tests.pretrained_directories import write_m2m100_directory, write_t5_directory

PAIRS = list(zip(FRENCH, ENGLISH, strict=True))
PREFIXES = {"t5": "translate French to English: ", "mt5": "", "madlad": "<2en> ", "nllb": "", "m2m100": ""}


@pytest.fixture(scope="module", params=PREFIXES)
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def directory(variant, tmp_path_factory):
    write_directory = write_m2m100_directory if variant in ("nllb", "m2m100") else write_t5_directory
    return write_directory(tmp_path_factory.mktemp(variant), variant)


def load_french_to_english(directory):
    return load_model(directory).select_languages("French", "en")


def test_ids_and_logits_equal_transformers(directory, variant):
    assert_same_ids_and_logits(directory, load_french_to_english(directory), PAIRS, PREFIXES[variant])


def test_tokenizer_that_transformers_saved_gives_the_same_ids(directory, tmp_path):
    """For T5 and NLLB it saves tokenizer.json and no SentencePiece model."""
    shutil.copytree(directory, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.model"))
    load_reference_model(directory)[0].save_pretrained(tmp_path)
    tokenizer, expected = (load_french_to_english(path).tokenizer for path in (tmp_path, directory))
    lines = [*FRENCH, *ENGLISH, "  ２ ﬁlles… 你好 w"]
    assert tokenizer.encode_sources(lines) == expected.encode_sources(lines)
    assert tokenizer.target.decode(tokenizer.encode_targets(ENGLISH)) == ENGLISH


@pytest.mark.slow
def test_hf_and_native_exports_keep_added_tokens_and_scores(directory, variant, tmp_path):
    pairs, model = [*PAIRS, ("Noël à Łódź", "Christmas 世界")], load_french_to_english(directory)
    tokenizer = extend_tokenizer(model, [pairs])
    model = dataclasses.replace(
        model, tokenizer=tokenizer, params=create_initial_params(model.config, tokenizer, model)
    )
    expected = Translator(model, "float32").score(pairs).log_probability
    for name, export in ("hf", export_huggingface), ("native", export_native):
        (tmp_path / name).mkdir()
        export(model, tmp_path / name)
        scores = Translator.load(tmp_path / name, "float32", "en", "fr").score(pairs).log_probability
        np.testing.assert_allclose(scores, expected, atol=1e-3)
    assert_same_ids_and_logits(tmp_path / "hf", load_french_to_english(tmp_path / "hf"), pairs, PREFIXES[variant])


def test_ctranslate2_export_keeps_log_probabilities(directory, tmp_path):
    ctranslate2 = pytest.importorskip("ctranslate2", reason="needs the export extra")
    model = load_french_to_english(directory)
    export_ctranslate2(model, tmp_path)
    tokens = model.tokenizer.target.get_token_strings()
    sides = model.tokenizer.encode_sources(FRENCH), model.tokenizer.encode_targets(ENGLISH)
    inputs = ([[tokens[token_id] for token_id in ids[:-1]] for ids in side] for side in sides)
    scores = [sum(result.log_probs) for result in ctranslate2.Translator(str(tmp_path)).score_batch(*inputs)]
    np.testing.assert_allclose(scores, Translator(model, "float32").score(PAIRS).log_probability, atol=1e-3)


@pytest.mark.slow
def test_nllb_needs_both_languages_and_forces_the_target_token(command, tmp_path):
    arguments = "decode", "--model", write_m2m100_directory(tmp_path, "nllb"), "--sentence", FRENCH[0]
    assert "--source-lang one of: eng_Latn, fra_Latn" in command(*arguments, "--target-lang", "en")[2]
    assert "--target-lang one of: eng_Latn, fra_Latn" in command(*arguments, "--source-lang", "fr")[2]
    translator = Translator.load(tmp_path, "float32", "zh-TW", "fr")
    assert (translator.tokenizer.language_token, translator.target_lang) == ("zho_Hant", "zh-TW")
    tokenizer, model = load_reference_model(tmp_path)
    tokenizer.src_lang = "fra_Latn"
    ids = model.generate(
        **tokenizer(FRENCH, return_tensors="pt", padding=True),
        forced_bos_token_id=tokenizer.convert_tokens_to_ids("zho_Hant"),
        suppress_tokens=[0, 1],
        max_length=8,
    )
    expected = translator.tokenizer.target.decode(ids.tolist())
    translations = translator.translate(FRENCH, beam=1, raw=True)
    assert (
        all(expected) and [line[: len(prefix)] for line, prefix in zip(translations, expected, strict=True)] == expected
    )


def test_t5_lists_its_tasks_for_a_missing_or_unsupported_language(t5_directory):
    model = load_model(t5_directory)
    with pytest.raises(UserError, match="--target-lang one of: de, en"):
        model.tokenizer.encode_sources(FRENCH)
    with pytest.raises(UserError, match=r"does not translate from en\.\nGive --source-lang one of: fr"):
        model.select_languages("en", "de")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_published_t5_ids_logits_and_greedy_text_equal_transformers(name):
    import_transformers()
    try:
        model = load_model(name).select_languages("en", "fr")
    except UserError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(f"needs the published weights: {str(error).splitlines()[0]}")
    prefix = "translate English to French: "
    sources = [*ENGLISH, "The council’s report – all 2,500 pages of it – wasn't published until “late May”."]
    assert_same_ids_and_logits(name, model, list(zip(sources, [*FRENCH, FRENCH[0]], strict=True)), prefix, 1e-3)
    expected = generate_reference(name, [prefix + line for line in sources], num_beams=1, max_length=100)
    assert Translator(model, "float32").translate(sources, beam=1, raw=True) == expected
