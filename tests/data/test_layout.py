"""Inference of a table's delimiter, quoting and columns, and the overrides."""

import csv
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax.data.readers import delimited, open_corpus
from nmt_jax.errors import UserError
from tests.data.test_readers_tables import format_csv

PAIRS = [("Il pleut ici.", "It rains here."), ("Il dort bien.", "He sleeps well."), ("Merci bien.", "Thanks a lot.")]
QUOTED_SPEECH = [("Il est parti.", '"He left.'), ("Je reste.", "I stay."), ("Elle dort.", 'She sleeps."')]


def join_rows(rows, delimiter="\t"):
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "template", ["ID({})", "#{}", "[a{}]", "Row {}", "seg-{}:", "a.py:{}", "{} Jan 2024", "ID_{}."]
)
def test_identifier_column_is_not_the_source(read_table, template):
    rows = [(template.format(number), *pair) for number, pair in enumerate(PAIRS)]
    assert read_table("a.tsv", join_rows(rows), "fr", "en") == PAIRS


def test_numbered_sentences_rank_above_identifiers(read_table):
    pairs = [(f"Phrase {number}.", f"Sentence {number}.") for number in range(5)]
    assert read_table("a.tsv", join_rows((f"ID({number})", *pair) for number, pair in enumerate(pairs))) == pairs


@pytest.mark.parametrize(
    "first_column", [["Anne", "Bob", "Eve"], ["Il fait mauvais ici", "Er schläft gut.", "Vielen Dank."]]
)
def test_three_plausible_text_columns_need_the_columns_flag(read_table, first_column):
    text = join_rows((cell, *pair) for cell, pair in zip(first_column, PAIRS, strict=True))
    with pytest.raises(UserError, match=r"ambiguous.*\n.*--columns 1 2"):
        read_table("a.tsv", text, "fr", "en")
    assert read_table("a.tsv", text, "fr", "en", columns=(2, 3)) == PAIRS


def test_table_of_keys_and_texts_is_not_a_corpus(read_table):
    rows = [(f"menu.item_{letter}", f"Le choix {letter}") for letter in "abcdefghij"]
    with pytest.raises(UserError, match="does not have two columns of text"):
        read_table("a.csv", format_csv(rows), "fr", "en")
    assert read_table("a.csv", format_csv(rows), columns=(1, 2)) == rows


def test_trailing_note_column_is_ignored(read_table):
    notes = ["ok", "checked against the recording by two readers", "see above"]
    assert read_table("a.tsv", join_rows((*pair, note) for pair, note in zip(PAIRS, notes, strict=True)), "fr") == PAIRS


@pytest.mark.parametrize("delimiter", [" ||| ", "|||", " | ", "|", "\t"])
def test_quotation_across_rows_does_not_merge_them(read_table, delimiter):
    pairs = [*QUOTED_SPEECH, ('"Oui."', '"Yes."')]
    assert read_table("a.txt", join_rows(pairs, delimiter)) == pairs


texts = st.text('ab ,;"', max_size=6).map(lambda text: f"{text}x".strip()) | st.sampled_from(['"a', 'a"', '"a""b"'])


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=8))
def test_triple_pipe_files_have_no_quoting(read_table, pairs):
    assert read_table("a.txt", join_rows(pairs, " ||| ")) == pairs


@pytest.mark.parametrize("delimiter", [" ||| ", " | "])
def test_real_news_joined_by_pipes_keeps_every_pair(read_table, data_directory, delimiter):
    pairs = list(open_corpus([str(data_directory / f"ntrex/news.{language}") for language in ("fr", "en")]).read())
    assert len(pairs) == 1_997
    assert read_table("a.txt", join_rows(pairs, delimiter)) == pairs


@pytest.mark.parametrize("delimiter", ",;")
def test_quoted_cell_that_resembles_rows_needs_the_delimiter_flag(read_table, delimiter):
    text = join_rows(QUOTED_SPEECH, delimiter)
    with pytest.raises(UserError, match="lines 1 to 3 are ambiguous"):
        read_table("a.csv", text)
    assert read_table("a.csv", text, delimiter=delimiter) == [tuple(next(csv.reader([text], delimiter=delimiter)))]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(("delimiter", "punctuation"), [(",", "; "), (";", ", "), (",", " | "), ("\t", ",")])
def test_punctuation_between_synonyms_is_not_the_delimiter(read_table, name, delimiter, punctuation):
    pairs = [("chat", f"cat{punctuation}feline"), ("chien", f"dog{punctuation}hound")]
    assert read_table(name, join_rows(pairs, delimiter)) == pairs


@pytest.mark.parametrize("text", ["chat,cat;feline\nchien,dog;hound\n", "chat, cat; feline\nchien, dog; hound\n"])
def test_two_plausible_delimiters_need_the_delimiter_flag(read_table, text):
    with pytest.raises(UserError, match=r"delimiter is ambiguous.*\n.*--delimiter ';' or --delimiter ','"):
        read_table("a.csv", text)
    assert [source for source, _ in read_table("a.csv", text, delimiter=",")] == ["chat", "chien"]


def test_tsv_with_all_text_quoted_is_unquoted(read_table):
    rows = [(number, *pair) for number, pair in enumerate(PAIRS)]
    assert read_table("a.tsv", format_csv(rows, delimiter="\t", quoting=csv.QUOTE_NONNUMERIC)) == PAIRS


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("line", ["Une ligne", "Une ligne, puis une autre"])
def test_cell_of_many_lines_is_one_pair(read_table, delimiter, line):
    pairs = [PAIRS[0], ("\n".join([line] * 1_010), "Long"), PAIRS[1]]
    assert read_table("a.csv", format_csv([("fr", "en"), *pairs], delimiter=delimiter)) == pairs
    assert read_table("a.csv", format_csv(pairs[1:], delimiter=delimiter)) == pairs[1:]


def test_cell_over_the_size_limit_is_rejected(read_table, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_CHARACTERS", 1_000)
    with pytest.raises(UserError, match="line 5: a quoted cell is longer than the limit of 1,000 characters"):
        read_table("a.csv", format_csv([("fr", "en"), *PAIRS, ("Une ligne\n" * 200, "Long")]))
    with pytest.raises(UserError, match="line 1: a quoted cell is longer than the limit"):
        read_table("a.csv", format_csv([("Une ligne\n" * 200, "Long")]))
    pairs = [QUOTED_SPEECH[0], *PAIRS * 100]
    assert read_table("a.csv", join_rows(pairs, ",")) == pairs


@pytest.mark.parametrize(
    ("label", "approved", "marked"),
    [("fuzzy", "False", "True"), ("Is fuzzy", "0", "1"), ("flags", "", "fuzzy, c-format")],
)
def test_rows_marked_fuzzy_are_skipped_and_counted(read_table, caplog, label, approved, marked):
    caplog.set_level(logging.INFO, "nmt_jax")
    rows = [("source", "target", label), (*PAIRS[0], approved), (*PAIRS[1], marked)]
    assert read_table("a.csv", format_csv(rows)) == PAIRS[:1]
    assert "skipped 1 fuzzy" in caplog.text


def test_markdown_code_fence_around_a_table_is_ignored(read_table):
    assert read_table("a.tsv", f"```tsv\n{join_rows(PAIRS)}```\n") == PAIRS


def test_header_flag_overrides_inference(read_table):
    assert read_table("a.tsv", join_rows([("to", "de"), *PAIRS]), header=False) == [("to", "de"), *PAIRS]
    assert read_table("a.tsv", join_rows([("Title",), ("Avant", "Après"), *PAIRS]), header=True) == PAIRS


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"columns": (1, 1)}, "two different numbers"),
        ({"columns": (0, 1)}, "counted from 1"),
        ({"columns": (1, 3)}, "has 2 columns"),
        ({"columns": (2, 1)}, "Swap the column numbers"),
        ({"delimiter": ""}, "--delimiter must be"),
        ({"delimiter": ";"}, "does not contain the delimiter ';'"),
    ],
)
def test_invalid_override_is_rejected(read_table, overrides, message):
    with pytest.raises(UserError, match=message):
        read_table("a.tsv", join_rows([("fr", "en"), *PAIRS]), "fr", "en", **overrides)
