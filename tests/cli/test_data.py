import json

import pytest


@pytest.fixture
def run_data(command, tmp_path):
    """Runs `nmt-jax data` on a TSV file's text, and returns the printed pairs and the report."""

    def run_on_text(text, *flags, encoding="utf-8"):
        (tmp_path / "a.tsv").write_bytes(text.encode(encoding))
        status, stdout, stderr = command("data", tmp_path / "a.tsv", *flags)
        assert status == 0
        return [(record["source"], record["target"]) for record in map(json.loads, stdout.splitlines())], stderr

    return run_on_text


def test_data_prints_unfiltered_pairs_and_reports_on_stderr(run_data):
    pairs, report = run_data("Été\tSummer\nÉté\tSummer\nSeul\t\nUn\u2028deux\tOne two\n")
    assert pairs == [("Été", "Summer"), ("Été", "Summer"), ("Seul", ""), ("Un\u2028deux", "One two")]
    assert "since the first column is the source" in report
    assert "4 pairs read, 2 kept" in report
    assert "dropped 1 repeated\n    pair 2: 'Été' -> 'Summer'" in report
    assert "dropped 1 with an empty side" in report
    assert "source length in characters: mean 4.2, median 4, 95th percentile 7, longest 7" in report


def test_data_applies_language_and_encoding_flags(run_data):
    flags = ["--source-lang", "English", "--target-lang", "fra", "--encoding", "cp1252"]
    assert run_data("fr\ten\nÉté\tSummer\n", *flags, encoding="cp1252")[0] == [("Summer", "Été")]


def test_data_applies_layout_flags(run_data):
    flags = ["--delimiter", "=>", "--header", "--columns", "3", "1"]
    assert run_data("A=>B=>C\nSummer=>x=>Été\n", *flags)[0] == [("Été", "Summer")]


def test_data_exits_zero_for_a_corpus_that_training_would_reject(run_data):
    pairs, report = run_data("fr\ten\nUn\t\nDeux\t\nTrois\tThree\n")
    assert len(pairs) == 3
    assert "Training would stop here, unless data.force is set" in report


def test_data_reports_a_table_without_rows(run_data):
    pairs, report = run_data("fr\ten\n")
    assert pairs == []
    assert "0 pairs read" in report


def test_data_resolves_builtin_names(command):
    status, stdout, _ = command("data", "builtin:tiny/train", "--source-lang", "en")
    assert status == 0
    assert """{"source": "I am thirsty.", "target": "J'ai soif."}""" in stdout.splitlines()
