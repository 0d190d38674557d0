"""TSV, CSV, xlsx, JSON, Parquet and tfds."""

import csv
import io
import json
import logging
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.data.readers import open_corpus
from nmt_jax.errors import UserError
from tests.tfds_stub import register_local_dataset

PAIRS = [("Oui, merci.", "Yes, thanks."), ("NA", "null"), ("007", "1.50"), ('"Viens", dit-il.', '"Come," he said.')]
REVERSED_PAIRS = [pair[::-1] for pair in PAIRS]
RECORDS = [{"fr": source, "en": target} for source, target in PAIRS]


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def format_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("title_rows", [[], [["My phrases"], []], [["My phrases", ""], ["", ""]]])
@pytest.mark.parametrize("header", [[], [["FRENCH ", "English"]]])
def test_table_reader_handles_delimiters_quoting_titles_and_blank_rows(
    read_table, delimiter, quoting, title_rows, header
):
    rows = [*title_rows, *header, *PAIRS[:2], [], ["", ""], *PAIRS[2:]]
    assert read_table("a.csv", "\ufeff" + format_csv(rows, delimiter=delimiter, quoting=quoting)) == PAIRS


@pytest.mark.parametrize(
    "header",
    [
        ["id", "en", "note", "fr"],
        ["No", "English (US)", "French notes", "fr_FR"],
        ["source", "text_en", "ts", "French text"],
        ["key", "Source (English)", "status", "Target (French)"],
        ["id", "SOURCETEXT", "mt", "targetText"],
        ["", "Original", "reference", "Translation"],
    ],
)
def test_header_selects_the_columns(read_table, header):
    rows = [[f"k{number}", source, "2024", target] for number, (source, target) in enumerate(PAIRS)]
    assert read_table("a.csv", format_csv([header, *rows])) == PAIRS


def test_requested_languages_override_the_declared_direction(read_table):
    text = format_csv([["Target (English)", "Source (French)"], *REVERSED_PAIRS])
    assert read_table("a.csv", text) == PAIRS
    assert read_table("a.csv", text, "eng") == read_table("a.csv", text, "en", "fr", of_model=True) == REVERSED_PAIRS
    for of_model in (False, True):
        with pytest.raises(UserError, match="no language or column 'de'"):
            read_table("a.csv", text, "de", "en", of_model=of_model)
    assert read_table("a.tsv", format_tsv(PAIRS), "de", "en", of_model=True) == PAIRS


def test_flags_may_name_any_column(read_table):
    assert read_table("a.csv", format_csv([["Answer", "Question"], *REVERSED_PAIRS]), "question", "answer") == PAIRS


def test_multilingual_table_error_lists_its_languages(read_table):
    text = "id,en,fr-FR,fr-CA\nSampai jumpa,Bye,Salut,Bonjour\n"
    with pytest.raises(UserError, match="holds id, en, fr-FR, fr-CA"):
        read_table("a.csv", text)
    with pytest.raises(UserError, match="fr may mean any of fr-FR, fr-CA"):
        read_table("a.csv", text, "en", "fr")
    assert read_table("a.csv", text, "Indonesian", "fr_ca") == [("Sampai jumpa", "Bonjour")]


def test_numbered_sentences_are_a_header(read_table):
    assert read_table("a.csv", format_csv([("sentence1", "sentence2"), *PAIRS])) == PAIRS


def test_json_reader_names_a_nested_text_field(read_table):
    with pytest.raises(UserError, match='"fr" holds a list or an object'):
        read_table("a.jsonl", 2 * (json.dumps({"fr": {"text": "Oui."}, "en": {"text": "Yes."}}) + "\n"))
    assert read_table("a.json", json.dumps([record | {"notes": []} for record in RECORDS])) == PAIRS


def test_language_columns_set_each_rows_direction(read_table):
    text = "sourceLang,targetLang,sourceString,targetString\nen,fr-FR,cat,chat\nfr,en,chien,dog\n"
    assert read_table("a.csv", text, "fr", "en", of_model=True) == [("chat", "cat"), ("chien", "dog")]


@pytest.mark.parametrize("first", [("English", "anglais"), ("no", "non"), ("cat", "chat")])
def test_words_of_a_glossary_are_not_a_header(read_table, first):
    pairs = [first, ("to", "de"), ("it", "la")]
    assert read_table("a.tsv", format_tsv(pairs)) == pairs


def test_column_selection_ignores_attribution_and_numbers(read_table):
    pairs = [("Va !", "Go!"), ("Cours !", "Run!")]
    assert read_table("a.txt", format_tsv([*pair, "CC-BY 2.0 (France)"] for pair in pairs)) == pairs
    assert read_table("a.tsv", format_tsv(["12", source, "34", target] for source, target in pairs)) == pairs
    with pytest.raises(UserError, match="two columns of text"):
        read_table("a.csv", "id,English\n1,Go!\n")


@pytest.mark.parametrize(
    "leading_cells", [["menu.item_{}"], ["news"], ["fra", "eng"], ["https://example.org/{}/", "0.{}"]]
)
@pytest.mark.parametrize("languages", [(), ("fr", "en")])
def test_column_selection_ignores_keys_urls_and_labels(read_table, leading_cells, languages):
    pairs = [("Il pleut.", "下雨了。"), ("Oui", "是"), ("Viens !", "来！")]
    rows = ([*(cell.format(number) for cell in leading_cells), *pair] for number, pair in enumerate(pairs))
    assert read_table("a.tsv", format_tsv(rows), *languages) == pairs


def test_column_selection_ignores_source_column_that_names_the_origin(read_table):
    rows = [["source", "text", "translation"], *(["tatoeba", *pair] for pair in PAIRS)]
    assert read_table("a.csv", format_csv(rows)) == PAIRS


@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ";")])
def test_unclosed_quotation_mark_does_not_merge_rows(read_table, name, delimiter):
    pairs = [('"Viens ici', "Come here"), ("Pars", '"Leave'), ('Vite"', "Quick"), ("Non", "No"), ("Si", 'Yes"')]
    assert read_table(name, format_tsv(pairs).replace("\t", delimiter)) == pairs


def test_tsv_reader_keeps_quotation_marks(read_table):
    pairs = [("Non.", "No."), ('"Oui."', '"Yes."'), ("Un\rdeux", "One\u2028two")]
    pairs += [("« Viens.", '"Come.'), ("Vite. »", 'Quickly."')]
    assert read_table("a.tsv", format_tsv(pairs)) == pairs


def test_row_with_extra_delimiter_is_skipped_and_counted(read_table, caplog):
    caplog.set_level(logging.INFO)
    assert read_table("a.tsv", format_tsv([*PAIRS, ["Un", "chat", "A cat"], ["Seul"]])) == [*PAIRS, ("Seul", "")]
    assert "skipped 1 with more than 2 cells (the first is row 5)" in caplog.text


cells = st.text('aé中 ,;|"\n\u2028', min_size=1, max_size=8).map(lambda text: f"{text}x".strip())


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_table_reader_round_trips_csv_module_output(read_table, pairs, delimiter):
    assert read_table("a.csv", format_csv([("fr", "en"), *pairs], delimiter=delimiter)) == pairs


fragments = st.sampled_from([*'ab1 ,;\t\n\n\r"""{}[]:', "fr", "en", "source", "null", '"translation":', '"fr":', "\0"])


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(fragments, max_size=25).map("".join), st.sampled_from(["a.csv", "a.txt", "a.json"]))
def test_arbitrary_text_gives_pairs_or_user_error(read_table, text, name):
    with suppress(UserError):
        assert all(isinstance(source + target, str) and source + target for source, target in read_table(name, text))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps({"version": "1", "data": RECORDS}, indent=2),
        json.dumps(PAIRS),
        json.dumps({key: dict(enumerate(record[key] for record in RECORDS)) for key in ("fr", "en")}),
        json.dumps({"fr": [source for source, _ in PAIRS], "en": [target for _, target in PAIRS]}),
        "\n\n".join(json.dumps({"id": 1, "translation": record}) for record in RECORDS),
        "\n".join(json.dumps({"target": target, "source": source}, indent=1) for source, target in PAIRS),
        "\n".join(map(json.dumps, RECORDS)).replace('"1.50"', "1.50"),
        json.dumps([{"translation": {"language": ["fr", "en"], "translation": pair}} for pair in PAIRS]),
    ],
)
def test_json_reader_accepts_each_structure(read_table, text):
    assert read_table("a.json", text) == PAIRS


def test_json_record_without_source_keeps_the_direction(read_table):
    assert read_table("a.json", json.dumps([{"en": "Alone"}, *RECORDS])) == [("", "Alone"), *PAIRS]


def test_json_reader_accepts_a_single_record(read_table):
    assert read_table("a.jsonl", json.dumps({"translation": RECORDS[0]})) == PAIRS[:1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"fr": "a", "en": "b"}\n{"fr": "a", "en": }\n', "line 2: not valid JSON"),
        ('{"fr": "a", "en": "b"}\n{"fr": "\\ud83d", "en": "b"}\n', "record 2: not valid Unicode"),
        ('{"chat": "cat", "chien": "dog"}', "not one list of pairs"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_json_reader_names_the_cause_for_invalid_input(read_table, text, message):
    with pytest.raises(UserError, match=message):
        read_table("a.jsonl", text)


@pytest.mark.parametrize("records", [RECORDS, [{"id": 7, "translation": record} for record in RECORDS]])
def test_parquet_reader_accepts_flat_and_nested_records(tmp_path, records):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    assert list(open_corpus([str(tmp_path / "a.parquet")], "en", "fr").read()) == REVERSED_PAIRS


def test_workbook_reader_joins_sheets_with_the_same_header(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me", "These are my phrases"])
    for pairs in (PAIRS, [(7, True)]):
        sheet = workbook.create_sheet()
        for row in [["Phrases"], [], ["French", "English"], *pairs]:
            sheet.append([None, *row])
    workbook.save(tmp_path / "a.xlsx")
    assert list(open_corpus([str(tmp_path / "a.xlsx")]).read()) == [*PAIRS, ("7", "TRUE")]


def test_workbook_reader_keeps_rows_with_extra_cells(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["fr", "en"], *PAIRS[:-1], [*PAIRS[-1], "check this"]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert list(open_corpus([str(tmp_path / "a.xlsx")]).read()) == PAIRS


def test_tfds_reader_prepares_and_reads_splits(tmp_path, monkeypatch):
    register_local_dataset("phrasebook/fr-en", {"train": RECORDS, "test": RECORDS[:1]}, tmp_path, monkeypatch)
    assert sorted(open_corpus(["tfds:phrasebook/fr-en"]).read()) == sorted(PAIRS)  # prepares it
    assert list(open_corpus(["tfds:phrasebook/fr-en@test"], "en", "fr").read()) == REVERSED_PAIRS[:1]
    with pytest.raises(UserError, match="no split 'dev'"):
        open_corpus(["tfds:phrasebook/fr-en@dev"])
    with pytest.raises(UserError, match="de-en"):
        open_corpus(["tfds:phrasebook/de-en"])
