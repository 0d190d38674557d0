"""Marian models against `transformers` itself."""

import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax import Translator, UserError
from nmt_jax.storage.pretrained.loader import EXAMPLE_MODEL
from nmt_jax.storage.saved_model import load_model
from tests.marian_directories import (
    ENGLISH,
    FRENCH,
    assert_same_ids_and_logits,
    generate_reference,
    import_transformers,
    load_reference_model,
    write_marian_directory,
)

PAIRS = [*zip(FRENCH, ENGLISH, strict=True), ("  ２ ﬁlles… 你好 w", "Wo 你 è")]


def copy_with_changes(directory, copy, file="config.json", **changes):
    shutil.copytree(directory, copy, dirs_exist_ok=True)
    content = json.loads((copy / file).read_text()) | changes
    (copy / file).write_text(json.dumps({key: value for key, value in content.items() if value is not None}))
    return copy


@pytest.mark.parametrize(
    "layout",
    [{}, {"big": True}, {"separate": True}, {"tie_word_embeddings": False}],
    ids=lambda layout: str(list(layout)),
)
def test_marian_ids_and_logits_equal_transformers(layout, tmp_path):
    saved = load_model(write_marian_directory(tmp_path, **layout))
    assert (saved.config.data.source_lang, saved.config.data.target_lang) == ("fr", "en")
    assert_same_ids_and_logits(tmp_path, saved, PAIRS)


def test_marian_tokenizer_equals_transformers_on_any_input(marian_directory):
    native, reference = load_model(marian_directory).tokenizer, load_reference_model(marian_directory)[0]

    @given(st.text(st.characters(exclude_characters="<", codec="utf-8") | st.sampled_from(" ▁".join(FRENCH))))
    def check_encode(text):
        assert native.encode_sources([text]) == [reference(text)["input_ids"]]

    @given(st.lists(st.integers(0, len(native.target) - 1).filter(native.target.unknown_id.__ne__)))
    def check_decode(ids):
        assert native.target.decode([ids]) == [reference.decode(ids, skip_special_tokens=True)]

    check_encode()
    check_decode()
    assert "\ufffd" in native.target.decode(native.encode_targets(["cat 你"]))[0]


def test_marian_greedy_output_equals_transformers(marian_directory):
    """Random weights never end a sentence, so the prefixes are compared."""
    translations = Translator.load(marian_directory, "float32").translate(FRENCH, beam=1, raw=True)
    expected = generate_reference(marian_directory, FRENCH, num_beams=1, max_length=16)
    assert (
        all(expected) and [line[: len(prefix)] for line, prefix in zip(translations, expected, strict=True)] == expected
    )


@pytest.mark.slow
def test_published_opus_mt_output_equals_transformers():
    import_transformers()
    try:
        saved = load_model(EXAMPLE_MODEL)
    except UserError as error:
        if "hub" not in str(error):
            raise
        pytest.skip(f"needs the published weights: {str(error).splitlines()[0]}")
    assert_same_ids_and_logits(EXAMPLE_MODEL, saved, PAIRS)
    for beams in 1, 4:
        translations = Translator(saved, "float32").translate(FRENCH, beam=beams, raw=True)
        assert translations == generate_reference(EXAMPLE_MODEL, FRENCH, num_beams=beams)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
def test_torch_files_load_like_safetensors(marian_directory, zipped, precision, tmp_path):
    torch, model = import_transformers()[0], load_reference_model(marian_directory)[1]
    shutil.copytree(marian_directory, tmp_path, dirs_exist_ok=True)
    model.to(getattr(torch, precision)).save_pretrained(tmp_path)
    expected = load_model(tmp_path).fingerprint()
    (tmp_path / "model.safetensors").unlink()
    tensors, name = model.state_dict(), "model.encoder.layers.0.fc1.weight"
    tensors[name] = torch.cat([tensors[name].T] * 2)[32:].T  # the conversion left transposed views in real files
    torch.save(tensors, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    assert load_model(tmp_path).fingerprint() == expected


@pytest.mark.parametrize("zipped", [True, False])
def test_torch_file_that_calls_a_function_or_is_truncated_is_refused(marian_directory, zipped, tmp_path):
    class Call:
        def __reduce__(self):
            return shutil.copy, (str(tmp_path / "vocab.json"), str(tmp_path / "ran"))

    torch, path = import_transformers()[0], tmp_path / "pytorch_model.bin"
    shutil.copytree(marian_directory, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save({"weight": Call()}, path, _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match=r"asks to run shutil\.copy"):
        load_model(tmp_path)
    assert not (tmp_path / "ran").exists()
    torch.save({"weight": torch.ones(999)}, path, _use_new_zipfile_serialization=zipped)
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(UserError, match="more than a file of weights"):
        load_model(tmp_path)


def test_oldest_marian_layout_loads_the_same(marian_directory, tmp_path):
    later_keys = ["decoder_start_token_id", "share_encoder_decoder_embeddings", "tie_word_embeddings"]
    copy_with_changes(marian_directory, tmp_path, model_type="bart", **dict.fromkeys(later_keys))
    (tmp_path / "generation_config.json").unlink()
    old, new = load_model(tmp_path), load_model(marian_directory)
    assert (old.config, old.fingerprint()) == (new.config, new.fingerprint())
    assert old.tokenizer.target.unwritable_ids == (new.tokenizer.target.bos_id,)


def test_banned_ids_come_from_the_generation_config(marian_directory, tmp_path):
    target = load_model(
        copy_with_changes(marian_directory, tmp_path, "generation_config.json", bad_words_ids=[[7]])
    ).tokenizer.target
    assert target.unwritable_ids == (7, target.pad_id)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert", "architectures": ["BertModel"]}, "type bert"),
        ({"decoder_ffn_dim": 64}, "decoder_ffn_dim=64"),
        ({"activation_function": "tanh"}, "tanh"),
        ({"encoder_layers": 3}, "layers.2.* is missing"),
        ({"d_model": 64}, "not of the size"),
        ({"file": "vocab.json", "extra": 999}, "1,000 tokens"),
        ({"file": "tokenizer_config.json", "separate_vocabs": True}, "lacks target_vocab.json"),
        ({"file": "tokenizer_config.json", "added_tokens_decoder": {"5": {"content": "<br>"}}}, "added tokens"),
    ],
)
def test_load_model_names_what_is_unsupported(marian_directory, changes, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_model(copy_with_changes(marian_directory, tmp_path, **changes))


@pytest.mark.parametrize("file", ["config.json", "source.spm", "target.spm", "vocab.json", "model.safetensors"])
def test_load_model_names_a_corrupt_missing_or_lfs_file(marian_directory, file, tmp_path):
    shutil.copytree(marian_directory, tmp_path, dirs_exist_ok=True)
    for content, message in (
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", f"LFS pointers in place of {file}"),
        (b"", f"{file} is corrupt"),
    ):
        (tmp_path / file).write_bytes(content)
        with pytest.raises(UserError, match=message):
            load_model(tmp_path)
    (tmp_path / file).unlink()
    with pytest.raises(UserError, match=f"lacks {file}|holds no model"):
        load_model(tmp_path)


@pytest.mark.slow
def test_load_model_needs_neither_torch_nor_transformers(marian_directory):
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None); "
        "from nmt_jax.storage.saved_model import load_model; print(load_model(sys.argv[1]).config.model.width)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, marian_directory], text=True) == "32\n"


def test_language_token_precedes_the_source(multilingual_directory):
    saved = load_model(multilingual_directory).select_languages(None, "es")
    assert saved.config.data.target_lang == "es"
    assert_same_ids_and_logits(multilingual_directory, saved, PAIRS, prefix=">>spa<< ")


def test_every_sentence_of_a_line_gets_the_language_token(multilingual_directory, monkeypatch):
    translator, encoded = Translator(load_model(multilingual_directory).select_languages(None, "zh-TW"), "float32"), []
    encode = type(translator.tokenizer).encode_sources
    monkeypatch.setattr(
        type(translator.tokenizer), "encode_sources", lambda *call: encoded.extend(encode(*call)) or encode(*call)
    )
    translator.translate(" ".join(FRENCH[:2]), beam=1)
    token = translator.tokenizer.source.get_token_strings().index(">>cmn_Hant<<")
    assert all([token, *ids] in encoded for ids in translator.tokenizer.source.encode(FRENCH[:2]))


@pytest.mark.parametrize("flags", [[], ["--target-lang", "de"]])
def test_decode_lists_the_choices_for_a_missing_or_unsupported_language(command, multilingual_directory, flags):
    status, _, err = command("decode", "--model", multilingual_directory, "--sentence", "Le chat dort.", *flags)
    assert status == 1 and "--target-lang one of: cmn_Hans, cmn_Hant, eng, spa." in err


def test_select_languages_refuses_other_languages_for_a_bilingual_model(marian_directory):
    assert load_model(marian_directory).select_languages(None, "English").config.data.target_lang == "en"
    with pytest.raises(UserError, match="into en, not de"):
        load_model(marian_directory).select_languages(None, "de")
    with pytest.raises(UserError, match="from fr, not es"):
        load_model(marian_directory).select_languages("es", None)
    assert load_model(marian_directory).select_languages("fr_CA", None).config.data.source_lang == "fr-CA"


@pytest.mark.parametrize(("label", "expected"), [("jap", "ja"), ("bzs", "bzs"), ("zle", None), ("ROMANCE", None)])
def test_load_model_keeps_a_language_but_not_a_group(marian_directory, label, expected, tmp_path):
    copy_with_changes(marian_directory, tmp_path, "tokenizer_config.json", source_lang=label)
    assert load_model(tmp_path).config.data.source_lang == expected
