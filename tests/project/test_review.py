import csv
import json

import lxml.html
import pytest

from nmt_jax.project import Pretranslator, TranslationMemory, close_matches, write_review
from nmt_jax.project.results import Report
from tests.project.fakes import UppercaseTranslator

MEMORY = TranslationMemory([("Fin", "End"), ("Ouvrir la grande porte", "Open the big door")])


def translate_values(*values):
    content = json.dumps(dict(enumerate(values)), indent=0).encode()
    return Pretranslator(UppercaseTranslator(), MEMORY).translate_file("a.json", content=content).results


def read_csv_review(results, directory):
    write_review(results, directory / "review.csv", MEMORY)
    with (directory / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_review_lists_the_worst_first_and_counts_no_copy_as_translated(tmp_path, caplog):
    results = translate_values("Fin", "bien", "doute", "OK", "un trou", "perdu {x}")
    rows = read_csv_review(results, tmp_path)
    assert [(row["source"], row["origin"], row["failed_checks"], row["line"]) for row in rows] == [
        ("perdu {x}", "failed", "", "7"),
        ("un trou", "model", "omission", "6"),
        ("OK", "copied", "", "5"),
        ("doute", "model", "", "4"),
        ("bien", "model", "", "3"),
        ("Fin", "memory", "", "2"),
    ]
    caplog.set_level("INFO")
    report = Report(keeps_results=False)
    report.add_results(results)
    report.log_summary(includes_origins=True)
    assert "1 from memory, 3 from the model, 1 copied, 1 failed" in caplog.text
    assert "a.json, line 7: left untranslated" in caplog.text


@pytest.mark.parametrize("max_exhaustive_units", [0, 10])
def test_review_shows_a_close_match_with_its_difference(tmp_path, monkeypatch, max_exhaustive_units):
    monkeypatch.setattr(close_matches, "_MAX_EXHAUSTIVE_UNITS", max_exhaustive_units)
    close, distant = read_csv_review(translate_values("Ouvrir la petite porte", "Ouvrir un livre de cuisine"), tmp_path)
    assert (close["match_score"], close["match_translation"]) == ("77", "Open the big door")
    assert close["match_difference"] == "Ouvrir la [-grande-]{+petite+} porte"
    assert distant["match_score"] == ""


@pytest.mark.parametrize(
    ("text", "expected"), [("=A1", "'=A1"), ("+a", "'+a"), (" -a", "' -a"), ("@a", "'@a"), ("a;=b", "a;'=b")]
)
def test_review_cell_is_never_a_formula(tmp_path, text, expected):
    assert read_csv_review(translate_values(text), tmp_path)[0]["source"] == expected


def test_html_review_writes_markup_as_text(tmp_path):
    source = "Ouvrir la <img> grande porte"
    write_review(translate_values(source), tmp_path / "review.html", MEMORY)
    page = lxml.html.parse(tmp_path / "review.html")
    assert page.find(".//img") is None
    assert page.findtext(".//td/div") == source
    assert "".join(page.xpath("//ins/text()")).strip() == "<img>"
