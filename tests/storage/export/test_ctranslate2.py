import dataclasses

import numpy as np
import pytest
import sentencepiece

from nmt_jax import Translator, UserError
from nmt_jax.storage.export import export_ctranslate2
from nmt_jax.storage.model_builder import build_model
from nmt_jax.storage.saved_model import load_model
from tests.toys import ROOT, WORDS, make_noisy_params, make_toy_model

ctranslate2 = pytest.importorskip("ctranslate2", reason="needs the export extra")
STORED_EXPORT = ROOT / "tests/formats/fixtures/version-1/export"
LINES = [" ".join(WORDS[start : start + 5]) for start in range(10)]


def build_random_model(architecture):
    saved, config = load_model(STORED_EXPORT), make_toy_model(architecture)[0].config
    params = make_noisy_params(build_model(config, saved.tokenizer, "float32"))
    return dataclasses.replace(saved, config=dataclasses.replace(saved.config, model=config), params=params)


def test_ctranslate2_greedy_output_equals_native(command, tmp_path):
    assert command("export", "--model", STORED_EXPORT, "--format", "ctranslate2", "--output", tmp_path)[0] == 0
    source, target = (
        sentencepiece.SentencePieceProcessor(str(tmp_path / f"{side}.spm")) for side in ("source", "target")
    )
    results = ctranslate2.Translator(str(tmp_path)).translate_batch(source.encode(LINES, out_type=str), beam_size=1)
    expected = Translator.load(STORED_EXPORT, "float32").translate(LINES, beam=1, raw=True)
    assert [target.decode(result.hypotheses[0]) for result in results] == expected


@pytest.mark.parametrize("architecture", ["default", "tutorial", "OPUS-MT"])
def test_ctranslate2_log_probabilities_equal_native(architecture, tmp_path):
    model = build_random_model(architecture)
    export_ctranslate2(model, tmp_path)
    tokens = model.tokenizer.source.processor.encode(LINES, out_type=str)
    scores = [sum(result.log_probs) for result in ctranslate2.Translator(str(tmp_path)).score_batch(tokens, tokens)]
    expected = Translator(model, "float32").score([(line, line) for line in LINES]).log_probability
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_export_ctranslate2_names_what_it_cannot_express(tmp_path):
    with pytest.raises(UserError, match=r"model\.final_norm"):
        export_ctranslate2(build_random_model("zh_en"), tmp_path)
