import json

import pytest

from nmt_jax.cli import decode
from tests.project.fakes import UppercaseTranslator


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    translator = UppercaseTranslator()
    translator.directory = None
    monkeypatch.setattr(decode, "load_translator", lambda *_: translator)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.json").write_text('["un", "deux"]')
    (tmp_path / "in/page.html").write_text("<p>trois")
    (tmp_path / "one.csv").write_text("fr,en\nun,one\n")
    (tmp_path / "two.tsv").write_text("fr\ten\ndeux\ttwo\n")


def test_directory_with_a_bad_file_is_translated_and_exits_with_an_error(command, tmp_path):
    (tmp_path / "in/bad.json").write_text("{")
    (tmp_path / "in/logo.png").write_text("x")
    flags = "--input", "in", "--output", "out", "--memory", "one.csv", "--review", "out/review.html", "--jsonl"
    for expected_counts in "2 written, 0 unchanged", "0 written, 2 unchanged":
        status, out, err = command("decode", *flags)
        assert status == 1 and "bad.json, line 1" in err and "logo.png" in err and expected_counts in err
        records = [(record["file"], record["origin"]) for record in map(json.loads, out.splitlines())]
        assert records == [("a.json", "memory"), ("a.json", "model"), ("page.html", "model")]
        assert "DEUX" in (tmp_path / "out/review.html").read_text()


def test_memory_repeats_and_applies_to_lines_and_sentences(command, tmp_path):
    (tmp_path / "lines").write_text("un\n\ndeux\ntrois\n")
    flags = "--memory", "one.csv", "--memory", "two.tsv"
    assert command("decode", "--input", "lines", "--review", "review.csv", *flags)[1] == "one\n\ntwo\nTROIS\n"
    assert (tmp_path / "review.csv").read_text().splitlines()[1].startswith(",4,,trois,TROIS,model")
    record = json.loads(command("decode", "--sentence", "deux", "--jsonl", *flags)[1])
    assert (record["translation"], record["origin"], record["confidence"]) == ("two", "memory", 1)


def test_jsonl_of_a_document_goes_to_stdout_or_to_a_jsonl_file(command, tmp_path):
    out = command("decode", "--input", "in/a.json", "--output", "b.json", "--jsonl")[1]
    assert (tmp_path / "b.json").read_text() == '["UN", "DEUX"]'
    assert command("decode", "--input", "in/a.json", "--output", "b.jsonl", "--jsonl")[1] == ""
    assert (tmp_path / "b.jsonl").read_text() == out and len(out.splitlines()) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input in", "Give --output a directory"),
        ("--input in --output one.csv", "is a file"),
        ("--input in --output in", "contains the input"),
        ("--input in/a.json --output in", "is a directory"),
        ("--input in --output out --review review.pdf", ".html or .csv"),
        ("--input in --output out --review in/page.html", "is not a review"),
        ("--input in --output out --review out/page.html", "path of a translation"),
        ("--sentence un --memory two.tsv --output two.tsv", "is the memory"),
        ("--sentence un --memory one.csv --review one.csv", "would be lost"),
        ("--input in --output out --n-best 2", "only for plain text"),
    ],
)
def test_conflicting_paths_are_refused(command, flags, message):
    status, _, err = command("decode", *flags.split())
    assert status == 1 and message in err
