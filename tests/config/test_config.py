import json

import pytest

from nmt_jax.config.files import apply_overrides, get_configs_directory, read_config
from nmt_jax.config.reference import render_settings_page
from nmt_jax.config.schema import Config, parse_setting
from nmt_jax.errors import UserError
from nmt_jax.storage.config_file import read_config_file, write_config_file
from tests.toys import ROOT


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("optimizer.rate=1e-5", 1e-5),
        ("model.bias = True", True),
        ("training.patience=None", None),
        ("data.source_lang=no", "no"),
        ("data.encoding=1252", "1252"),
        ("tokenizer.source_normalizer=none", "none"),
        ("training.validate_every=epoch", "epoch"),
        ('data.train=[["a"], ["b", "c"]]', (("a",), ("b", "c"))),
        ("data.valid=a.fr,a.en", ("a.fr", "a.en")),
    ],
)
def test_parse_setting_converts_to_the_field_type(text, value):
    assert list(parse_setting(text).values()) == [value]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model.widht=1", "Did you mean model.width"),
        ("training.rate=1", "Did you mean optimizer.rate"),
        ("model.width=wide", "must be an integer"),
        ("model.width=true", "must be an integer"),
        ("model.dropout=1", "under 1"),
        ("optimizer.rate=NaN", "at least 0"),
        ("model.activation=tanh", "relu or gelu or gelu_tanh or swish"),
        ("training.validate_every=0", r"an integer \(at least 1\) or epoch, got 0"),
        ("model.width", "section.key=value"),
    ],
)
def test_parse_setting_explains_invalid_input(text, message):
    with pytest.raises(UserError, match=message):
        parse_setting(text)


@pytest.mark.parametrize("path", sorted(get_configs_directory().glob("*.py")), ids=lambda path: path.stem)
def test_read_config_finds_valid_packaged_configs_by_name(path):
    assert read_config(path.stem) == read_config(str(path))
    Config().replace(read_config(path.stem)).check()


def test_apply_overrides_replaces_corpus_and_budget():
    overrides = {"data.train": ["mine.tsv"], "training.steps": 5}
    shape = {name: value for name, value in read_config("base").items() if name.startswith("model.")}
    assert apply_overrides(read_config("base"), overrides) == shape | overrides


def test_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == render_settings_page()


def test_every_default_is_valid():
    assert Config().replace(Config().settings()) == Config()


def test_read_config_file_gives_missing_settings_their_original_values(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 1, "settings": {"model.width": 64}}))
    model = read_config_file(tmp_path)[0].model
    assert (model.width, model.activation, model.gated, model.position_base) == (64, "relu", False, 10_000)


def test_read_config_file_validates_an_edited_file(tmp_path):
    config, path = Config().replace({"data.mix": [["a", "b"]]}), tmp_path / "config.json"
    write_config_file(tmp_path, config)
    assert read_config_file(tmp_path)[0] == config
    path.write_text(path.read_text().replace('"model.width": 512', '"model.width": "wide"'))
    with pytest.raises(UserError, match="width must be an integer"):
        read_config_file(tmp_path)
