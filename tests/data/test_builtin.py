import urllib.error

import pytest

from nmt_jax.data.builtin import tatoeba
from nmt_jax.data.readers import open_corpus
from nmt_jax.data.readers.resolution import resolve_data_path
from nmt_jax.errors import UserError


@pytest.mark.parametrize("name", ["tatoeba/train", "tatoeba/valid", "tatoeba/test", "tutorial/train", "tutorial/valid"])
def test_builtin_splits_match_the_reference_files(name, data_directory):
    stem = data_directory / name.replace("/", "-fr-en/")
    expected = open_corpus([f"{stem}.fr", f"{stem}.en"]).read()
    assert sorted(open_corpus([f"builtin:{name}"]).read()) == sorted(expected)


def test_tutorial_examples_match_the_reference_file(data_directory):
    lines = (data_directory / "tutorial-fr-en/ten-examples.tsv").read_text().splitlines()
    assert ["\t".join(pair) for pair in open_corpus(["builtin:tutorial/examples"]).read()] == lines


def test_tiny_corpus_applies_agreement_and_elision():
    english = dict(open_corpus(["builtin:tiny/train"]).read())
    assert english["J'ai soif."] == "I am thirsty."
    assert english["Elles ne sont pas fatiguées ce soir."] == "They are not tired tonight."
    assert english["Ma sœur n'aime pas le chat noir."] == "My sister does not like the black cat."
    assert english["Le médecin cherche mon vélo."] == "The doctor looks for my bicycle."


def test_download_failure_lists_offline_alternatives(monkeypatch, tmp_path):
    def fail_to_connect(*_, **__):
        raise urllib.error.URLError("no route")

    monkeypatch.setenv("NMT_JAX_DATA", str(tmp_path))
    monkeypatch.setattr("urllib.request.urlopen", fail_to_connect)
    with pytest.raises(UserError, match=r"put it at .*data.zip.*\n.*configs/tiny.py.*--train"):
        tatoeba.load_splits.__wrapped__()


def test_archive_with_wrong_checksum_is_rejected(monkeypatch, tmp_path):
    monkeypatch.setenv("NMT_JAX_DATA", str(tmp_path))
    (tmp_path / "data.zip").write_bytes(b"something else")
    with pytest.raises(UserError, match="SHA-256"):
        tatoeba.load_splits.__wrapped__()


def test_data_prefix_resolves_against_nmt_jax_data(monkeypatch):
    monkeypatch.setenv("NMT_JAX_DATA", "corpora")
    assert [resolve_data_path(name) for name in ("data:a/b.fr", "c.en")] == ["corpora/a/b.fr", "c.en"]
    monkeypatch.delenv("NMT_JAX_DATA")
    with pytest.raises(UserError, match="NMT_JAX_DATA"):
        open_corpus(["data:a/b.fr"])


@pytest.mark.parametrize(("name", "message"), [("tiny", "tiny/train"), ("huge/train", "tatoeba, tutorial, tiny")])
def test_unknown_builtin_name_lists_the_choices(name, message):
    with pytest.raises(UserError, match=message):
        open_corpus([f"builtin:{name}"])
