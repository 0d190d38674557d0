from pathlib import Path

import pytest

from nmt_jax.documents import check_file_formats, reading
from nmt_jax.errors import UserError


@pytest.mark.parametrize("name", ["a.csv", "a.ASS", "a.pdf", "a.tmx", "a.txt.gz"])
def test_check_file_formats_refuses_an_unsupported_input(name):
    with pytest.raises(UserError, match=f"{Path(name).suffix.lower()} files cannot be translated"):
        check_file_formats(Path(name), None)


@pytest.mark.parametrize(
    ("input_name", "output_name"), [("a.srt", "b.vtt"), ("a.po", "b.txt"), ("a.fr", "b.docx"), (None, "b.jsonl")]
)
def test_check_file_formats_refuses_an_output_in_another_format(input_name, output_name):
    with pytest.raises(UserError, match=f"--output {output_name} has the extension"):
        check_file_formats(input_name and Path(input_name), Path(output_name))


@pytest.mark.parametrize(
    ("input_name", "output_name", "json_lines"),
    [("a.pot", "b.PO", False), ("a.srt", "/dev/stdout", False), ("a.fr", "a.en", False), ("a.txt", "b.jsonl", True)],
)
def test_check_file_formats_accepts_a_matching_output(input_name, output_name, json_lines):
    assert check_file_formats(Path(input_name), Path(output_name), json_lines=json_lines) is None


def test_read_document_refuses_a_file_over_the_size_limit(translate_text, monkeypatch):
    monkeypatch.setattr(reading, "MAX_DOCUMENT_BYTES", 10)
    with pytest.raises(UserError, match="exceeds the size limit"):
        translate_text("a.md", "Bonjour tout le monde.")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", "[" * 100_000),
        ("a.json", "[" * 101 + "]" * 101),
        ("a.yaml", "[" * 200 + "]" * 200),
        ("a.html", "<div>" * 600),
        ("a.md", ">" * 200 + " a"),
        ("a.xml", "<resources>" + "<b>" * 200 + "</b>" * 200 + "</resources>"),
        ("a.arb", '{"a": "' + "{n, select, other {" * 9 + "a" + "}}" * 9 + '"}'),
    ],
    ids=range(7),
)
def test_read_document_refuses_deep_nesting(translate_text, name, content):
    with pytest.raises(UserError, match="nesting depth exceeds the limit"):
        translate_text(name, content)
