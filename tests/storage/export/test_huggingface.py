import dataclasses

import numpy as np
import pytest
import sentencepiece

from nmt_jax import Translator, read_config, train
from nmt_jax.config.schema import Config
from nmt_jax.storage.export import export_ctranslate2, export_huggingface
from nmt_jax.storage.model_builder import build_model
from nmt_jax.storage.saved_model import SavedModel, load_model
from nmt_jax.tokenization.tokenizer import Tokenizer
from nmt_jax.training.vocabulary_extension import create_initial_params, extend_tokenizer
from tests.marian_directories import (
    ENGLISH,
    FRENCH,
    assert_same_ids_and_logits,
    generate_reference,
    write_marian_directory,
)
from tests.toys import TOY_CONFIG, WORDS, make_noisy_params

LINES = [" ".join(WORDS[start : start + 5]) for start in range(10)]
PAIRS = [*zip(FRENCH, ENGLISH, strict=True), ("Noël à Łódź 你好", "Christmas in Łódź, 世界")]


@pytest.fixture(scope="module")
def marian_run(reverse_task, tmp_path_factory):
    directory = tmp_path_factory.mktemp("marian-run")
    train(read_config("marian") | reverse_task | {"training.steps": 300, "data.hold_out": False}, directory)
    return directory


def load_extended_model(directory):
    start = load_model(directory)
    tokenizer = extend_tokenizer(start, [PAIRS])
    return SavedModel(start.config, tokenizer, create_initial_params(start.config, tokenizer, start))


@pytest.mark.slow
def test_marian_shaped_run_translates_the_same_after_export_and_import(command, marian_run, tmp_path):
    assert command("export", "--model", marian_run, "--format", "hf", "--output", tmp_path)[0] == 0
    original, imported = Translator.load(marian_run, "float32"), Translator.load(tmp_path, "float32")
    greedy = original.translate(LINES, beam=1, raw=True)
    assert len(set(greedy)) == len(LINES)
    assert greedy == generate_reference(tmp_path, LINES, num_beams=1) == imported.translate(LINES, beam=1, raw=True)

    def compute_mean_score(translations):
        scores = original.score(list(zip(LINES, translations, strict=True)))
        return (scores.log_probability / scores.tokens).mean()

    assert (
        compute_mean_score(imported.translate(LINES, raw=True))
        >= compute_mean_score(generate_reference(tmp_path, LINES)) - 0.01
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"model.bias": False, "model.scale_embeddings": False, "model.activation": "gelu"},
        {"model.tie_output": False},
        {"model.share_embeddings": False, "tokenizer.joint": False},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_export_of_other_architectures_keeps_ids_and_logits(changes, tmp_path):
    config = Config(model=TOY_CONFIG).replace(read_config("marian") | changes)
    tokenizer = Tokenizer.train(PAIRS[:-1], dataclasses.replace(config.tokenizer, size=400))
    model = SavedModel(config, tokenizer, make_noisy_params(build_model(config.model, tokenizer, "float32")))
    export_huggingface(model, tmp_path)
    assert_same_ids_and_logits(tmp_path, model, PAIRS)


@pytest.mark.parametrize("separate", [False, True])
def test_added_tokens_survive_hf_and_native_export(command, separate, tmp_path):
    model = load_extended_model(write_marian_directory(tmp_path / "start", separate=separate))
    sources, targets = zip(*PAIRS, strict=True)
    assert model.tokenizer.source.decode(model.tokenizer.encode_sources(sources)) == list(sources)
    assert model.tokenizer.target.decode(model.tokenizer.encode_targets(targets)) == list(targets)
    export_huggingface(model, tmp_path)
    assert_same_ids_and_logits(tmp_path, model, PAIRS)
    assert command("export", "--model", tmp_path, "--output", tmp_path / "native")[0] == 0
    assert_same_ids_and_logits(tmp_path, load_model(tmp_path / "native"), PAIRS)


def test_ctranslate2_export_of_marian_keeps_log_probabilities(marian_directory, tmp_path):
    ctranslate2 = pytest.importorskip("ctranslate2", reason="needs the export extra")
    model = load_extended_model(marian_directory)
    export_ctranslate2(model, tmp_path)
    processors = (sentencepiece.SentencePieceProcessor(str(tmp_path / f"{side}.spm")) for side in ("source", "target"))
    tokens = [
        processor.encode([pair[side] for pair in PAIRS], out_type=str) for side, processor in enumerate(processors)
    ]
    scores = [sum(result.log_probs) for result in ctranslate2.Translator(str(tmp_path)).score_batch(*tokens)]
    model.params["output_bias"][model.tokenizer.target.pad_id] = -99  # the export bans it through the bias
    np.testing.assert_allclose(scores, Translator(model, "float32").score(PAIRS).log_probability, atol=1e-3)


def test_export_names_settings_that_marian_cannot_express(command, tmp_path):
    status, _, err = command("export", "--model", "bundled", "--format", "hf", "--output", tmp_path / "hf")
    assert status == 1 and "model.norm_placement=before" in err and "model.gated=True" in err
    assert list(tmp_path.iterdir()) == []
