"""Preparing and resuming a run. Nothing here takes a training step."""

import json
from pathlib import Path

import pytest

from nmt_jax import UserError
from nmt_jax.storage.saved_model import load_model
from nmt_jax.storage.token_store import read_validation_pairs
from nmt_jax.training.run_setup import open_run
from tests.marian_directories import LANGUAGES, write_marian_directory
from tests.toys import read_directory, write_reverse_task


def get_run(path, settings):
    with open_run(path, settings) as run:
        return run


def write_table(path, pairs, header=("source", "target")):
    path.write_text("".join(json.dumps(dict(zip(header, pair, strict=True))) + "\n" for pair in pairs))
    return [str(path)]


@pytest.fixture
def trained_pair(reverse_task, prepared_run):
    sides = (Path(file).read_text().splitlines() for file in reverse_task["data.train"])
    held_out = read_validation_pairs(prepared_run)
    return next(pair for pair in zip(*sides, strict=True) if pair not in held_out)


@pytest.mark.parametrize(
    "change",
    [{"model.width": 32}, {"tokenizer.size": 400}, {"optimizer.rate": 0.5}, {"training.seed": 9}],
    ids=lambda change: next(iter(change)),
)
def test_resuming_refuses_another_fixed_setting(reverse_task, prepared_run, change):
    files = read_directory(prepared_run)
    with pytest.raises(UserError, match=f"{next(iter(change))}=.*--workdir"):
        get_run(prepared_run, reverse_task | change)
    assert read_directory(prepared_run) == files


def test_resuming_refuses_other_data(prepared_run, tmp_path):
    with pytest.raises(UserError, match=r"other data: --train .*words\.src"):
        get_run(prepared_run, {"data.train": write_reverse_task(tmp_path, seed=1)})


def test_resuming_refuses_fused_attention_with_attention_dropout(reverse_task, tmp_path):
    get_run(tmp_path, reverse_task | {"model.attention_dropout": 0.1})
    with pytest.raises(UserError, match="fused_attention has no dropout"):
        get_run(tmp_path, {"training.fused_attention": True})


@pytest.mark.parametrize("repeats_train", [False, True])
def test_resuming_excludes_test_pairs_that_were_trained_on(
    reverse_task, prepared_run, trained_pair, repeats_train, tmp_path
):
    source, target = trained_pair
    settings = reverse_task if repeats_train else {}
    overlapping = [trained_pair, (source.upper() + "!", "new target"), ("new source", target)]
    test = write_table(tmp_path / "test.jsonl", [*overlapping, ("cat cat", "dog dog")])
    assert get_run(prepared_run, settings | {"data.test": test}).test_sets == {"": [("cat cat", "dog dog")]}
    with pytest.raises(UserError, match="3 of 3 test pairs"):
        get_run(prepared_run, settings | {"data.test": write_table(tmp_path / "seen.jsonl", overlapping)})


@pytest.mark.parametrize("clean", [False, True])
def test_resuming_keeps_the_original_test_set(reverse_task, trained_pair, clean, tmp_path):
    settings = reverse_task | {"data.test": write_table(tmp_path / "test.jsonl", [trained_pair]), "data.clean": clean}
    assert [get_run(tmp_path / "run", settings).test_sets[""] for _ in range(2)] == [[trained_pair]] * 2


@pytest.mark.parametrize("repeats_train", [False, True])
def test_resuming_refuses_a_new_validation_set(reverse_task, prepared_run, trained_pair, repeats_train, tmp_path):
    settings = {"data.valid": write_table(tmp_path / "valid.jsonl", [trained_pair])}
    with pytest.raises(UserError, match="started without --valid"):
        get_run(prepared_run, settings | (reverse_task if repeats_train else {}))


@pytest.mark.parametrize("repeats_train", [False, True])
@pytest.mark.parametrize("languages", [{"data.source_lang": "de"}, {"data.target_lang": "zh-CN"}])
def test_resuming_refuses_contradicting_languages(reverse_task, prepared_run, languages, repeats_train):
    with pytest.raises(UserError, match=r"holds a run with --(source|target)-lang"):
        get_run(prepared_run, languages | (reverse_task if repeats_train else {}))


def test_resuming_accepts_other_spellings_of_its_languages(prepared_run):
    data = get_run(prepared_run, {"data.source_lang": "French", "data.target_lang": "zh"}).config.data
    assert (data.source_lang, data.target_lang) == ("fr", "zh-TW")


def test_resuming_stores_languages_that_were_unknown(reverse_task, tmp_path):
    get_run(tmp_path, reverse_task)
    get_run(tmp_path, {"data.target_lang": "German"})
    assert get_run(tmp_path, {}).config.data.target_lang == "de"


@pytest.mark.parametrize(
    "languages",
    [{"data.source_lang": "en", "data.target_lang": "fr"}, {"data.source_lang": "de"}, {"data.target_lang": "fr"}],
)
def test_init_refuses_languages_that_contradict_the_model(languages, tmp_path):
    corpus = write_table(tmp_path / "pairs.jsonl", [("a cat", "un chat", "eine Katze")], ("en", "fr", "de"))
    with pytest.raises(UserError, match="model translates"):
        get_run(tmp_path / "run", {"training.init": "bundled", "data.train": corpus} | languages)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_init_chooses_the_language_token_by_the_script_of_the_corpus(tmp_path):
    model = write_marian_directory(tmp_path / "model", languages=LANGUAGES, encoder_layers=1, decoder_layers=1)
    corpus = write_table(tmp_path / "pairs.jsonl", [("un chat", "一隻貓")], ("fr", "zh-TW"))
    for name, flags in ("unflagged", {}), ("flagged", {"data.target_lang": "zh"}):
        config = get_run(tmp_path / name, {"training.init": str(model), "data.train": corpus} | flags).config
        assert (config.tokenizer.language_token, config.data.target_lang) == ("cmn_Hant", "zh-TW")


def test_runs_that_differ_in_seed_share_their_split_and_tokenizer(reverse_task, prepared_run, tmp_path):
    get_run(tmp_path / "other", reverse_task | {"training.seed": 7})
    for name in "source.spm", "tokens/valid.json":
        assert (tmp_path / "other" / name).read_bytes() == (prepared_run / name).read_bytes()
    get_run(tmp_path / "split", reverse_task | {"data.split_seed": 7})
    assert read_validation_pairs(tmp_path / "split") != read_validation_pairs(prepared_run)


def test_tokenizer_setting_reuses_the_vocabulary_but_not_the_model(prepared_run, tmp_path):
    corpus = write_table(tmp_path / "pairs.jsonl", [("eine Katze", "一隻貓")], ("de", "zh"))
    settings = {"data.train": corpus, "training.tokenizer": "bundled", "model.width": 32}
    for _ in "new", "resumed":
        run = get_run(tmp_path / "run", settings)
        assert run.tokenizer.target.get_token_strings() == load_model("bundled").tokenizer.target.get_token_strings()
        assert (run.config.model.width, run.config.data.source_lang) == (32, "de")
    with pytest.raises(UserError, match="another tokenizer"):
        get_run(prepared_run, {"training.tokenizer": "bundled"})
    with pytest.raises(UserError, match="--tokenizer cannot make it 500"):
        get_run(tmp_path / "resized", settings | {"tokenizer.size": 500})
    with pytest.raises(UserError, match="only one of --init and --tokenizer"):
        get_run(tmp_path / "both", settings | {"training.init": "bundled"})
