"""Aligned text, archives, the direction, and the real samples."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.data.readers import open_corpus
from nmt_jax.errors import UserError
from nmt_jax.file_io import input_files, text_decoding

PAIRS = [("Il pleut.", "It is raining."), ("Où est le café ?", "Where is the café?")]
FRENCH, ENGLISH = ("".join(f"{line}\n" for line in side) for side in zip(*PAIRS, strict=True))
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def write_zip(members):
    with zipfile.ZipFile("corpus.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return "corpus.zip"


def read_pairs(*names, **options):
    return list(open_corpus(names, **options).read())


@pytest.mark.parametrize(
    ("first", "second", "languages"),
    [
        ("a.fr", "a.en", ("fr", "en")),
        ("a.FRA.txt", "a.en-GB.txt", ("fr", "en")),
        ("french.txt", "english.txt", ("fr", "en")),
        ("a_fr.txt", "a_en.txt", ("fr", "en")),
        ("a.fr.tok", "a.en.tok", ("fr", "en")),
        ("French-test", "English-test", ("fr", "en")),
        ("a.src", "a.tgt", (None, None)),
        ("old_a.txt", "new_a.txt", (None, None)),
    ],
)
def test_aligned_file_names_set_the_languages(first, second, languages):
    corpus = open_corpus([write_file(first, FRENCH), write_file(second, ENGLISH)])
    assert (corpus.source_lang, corpus.target_lang) == languages
    assert list(corpus.read()) == list(corpus.read()) == PAIRS


@pytest.mark.parametrize("of_model", [False, True])
def test_requested_languages_set_the_direction(of_model):
    assert (
        read_pairs(write_file("a.en", ENGLISH), write_file("a.fr", FRENCH), source_lang="French", of_model=of_model)
        == PAIRS
    )


def test_flags_override_file_extensions_but_model_languages_do_not():
    names = [write_file("a.de", FRENCH), write_file("a.en", ENGLISH)]
    assert open_corpus(names, "fr", "en").source_lang == "fr"
    with pytest.raises(UserError, match="no language or column 'fr'"):
        open_corpus(names, "fr", "en", of_model=True)


def test_aligned_files_of_one_language_keep_their_order():
    assert (
        read_pairs(write_file("a.en", FRENCH), write_file("b.en", ENGLISH), source_lang="en", target_lang="en") == PAIRS
    )


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    pairs=st.lists(st.tuples(*[st.text('aé中 \t\r\x0b\x0c\x1c\x85\u2028"', max_size=6)] * 2), max_size=6),
    terminator=st.sampled_from(["\n", "\r\n"]),
    bom=st.sampled_from(["", "\ufeff"]),
)
def test_aligned_reader_splits_only_at_line_feeds(pairs, terminator, bom):
    pairs = PAIRS + pairs
    names = [write_file(f"a.{side}", bom + "".join(pair[side] + terminator for pair in pairs)) for side in (0, 1)]
    assert read_pairs(*names) == [(source.strip(), target.strip()) for source, target in pairs]


def test_file_without_line_feeds_is_split_at_carriage_returns():
    assert read_pairs(write_file("a.tsv", TSV.replace("\n", "\r"))) == PAIRS


def test_aligned_reader_strips_bom_of_each_concatenated_file():
    assert read_pairs(write_file("a.fr", f"\ufeff{FRENCH}" * 2), write_file("a.en", ENGLISH * 2)) == PAIRS * 2


def test_aligned_reader_reports_unequal_line_counts():
    with pytest.raises(UserError, match=r"a\.fr has 3 lines but a\.en has 2"):
        open_corpus([write_file("a.fr", FRENCH + "Encore.\n"), write_file("a.en", ENGLISH)])


def test_aligned_reader_ignores_trailing_blank_lines():
    assert read_pairs(write_file("a.fr", FRENCH + "\n \n"), write_file("a.en", ENGLISH.rstrip())) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "\ufeff\n", "is empty"),
        ("a.tsv.gz", gzip.compress(b"", mtime=0), "is empty"),
        ("a.tsv.gz", gzip.compress(TSV.encode(), mtime=0)[:-9], "cannot be read"),
        ("a.fr", "Oui, il pleut.\nNon, il neige.\n", "two aligned text files"),
        ("a.zip", TSV, "cannot be read"),
        ("a.xlsx", TSV, "cannot be read as a workbook"),
        ("a.parquet", TSV, "cannot be read"),
        ("a.xls", TSV, "are not read"),
        ("a.srt", TSV, "are not read"),
        ("a.tsv", "Oui.\tYes.\n".encode("utf-16-le"), "--encoding utf-16-le"),
        ("a.csv", "fr,en\nOui, merci.,Yes thanks.\n", "quotation marks around each text"),
    ],
)
def test_open_corpus_names_the_cause_for_unusable_files(name, content, message):
    with pytest.raises(UserError, match=message):
        open_corpus([write_file(name, content)])


def test_open_corpus_names_a_missing_file():
    with pytest.raises(UserError, match=r"a\.en does not exist"):
        open_corpus([write_file("a.fr", FRENCH), "a.en"])


def test_decoding_error_names_the_line_and_the_encoding_flag():
    name = write_file("a.tsv", ("Oui.\tYes.\n" * 5000 + TSV).encode("cp1252"))
    with pytest.raises(UserError, match=r"line 5002: not valid utf-8.*--encoding"):
        read_pairs(name)
    assert read_pairs(name, encoding="cp1252")[-2:] == PAIRS
    assert read_pairs(write_file("b.tsv", TSV.encode("utf-16")), encoding="utf-16") == PAIRS
    with pytest.raises(UserError, match="--encoding ansii is unknown"):
        read_pairs(name, encoding="ansii")


def test_line_over_the_length_limit_is_rejected():
    line = "a" * text_decoding.MAX_LINE_CHARACTERS
    assert read_pairs(write_file("a.fr", line + "\n"), write_file("a.en", "b")) == [(line, "b")]
    with pytest.raises(UserError, match="line 2: longer than the limit"):
        read_pairs(write_file("a.fr", f"a\n{line}a\n"), write_file("a.en", "b\nb\n"))


def test_archive_over_the_size_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(input_files, "MAX_UNPACKED_BYTES", 2**20)
    text = TSV * 50_000
    for name in (write_file("a.tsv.gz", gzip.compress(text.encode())), write_zip({"a.tsv": text})):
        with pytest.raises(UserError, match="unpacks to more than the limit"):
            open_corpus([name])


def test_open_corpus_reads_gzip_and_zip_without_metadata_files():
    assert read_pairs(write_file("a.tsv.gz", gzip.compress(TSV.encode()))) == PAIRS
    assert read_pairs(write_zip({"fra.txt": TSV, "_about.txt": "Notes", "__MACOSX/._fra.txt": "\0"})) == PAIRS
    assert (
        read_pairs(write_zip({"b.en-fr.fr": FRENCH, "b.en-fr.en": ENGLISH, "b.en-fr.xml": "<a/>", "README": "x"}))
        == PAIRS
    )


def test_zip_path_may_name_one_member():
    name = write_zip({"data/train.tsv": TSV, "data/test.tsv": "Oui.\tYes.\n"})
    assert read_pairs(f"{name}/data/train.tsv") == PAIRS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("flag", [None, "cp1252"])
@pytest.mark.parametrize(("name", "text"), [("a.txt", TSV), ("a.json", json.dumps(PAIRS, ensure_ascii=False))])
def test_byte_order_mark_sets_the_encoding(name, text, encoding, flag):
    content = f"\ufeff{text}".encode(encoding)
    assert read_pairs(write_file(name, content), encoding=flag) == PAIRS
    assert read_pairs(write_file(f"{name}.gz", gzip.compress(content)), encoding=flag) == PAIRS


def test_corpus_tags_keep_script_and_region():
    names = [write_file("a.zh_TW", FRENCH), write_file("a.en", ENGLISH)]
    corpus = open_corpus(names, "zh", "en-GB", of_model=True)
    assert (corpus.source_lang, corpus.source_tag, corpus.target_tag) == ("zh", "zh-TW", "en-GB")


def test_aligned_reader_imports_no_heavy_library():
    write_file("a.fr", FRENCH), write_file("a.en", ENGLISH)
    script = (
        "import sys; from nmt_jax.data.readers import open_corpus; list(open_corpus(['a.fr', 'a.en']).read());"
        "print(sorted({'jax', 'lxml', 'openpyxl', 'pandas', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("name", "languages", "count"),
    [
        ("anki-with-credit-column.en-zh.txt.gz", (None, None), 24_818),
        ("hf-wmt16-sample.en-ro.jsonl", ("en", "ro"), 10),
        ("inline-tags-utf16.en-fr.tmx", ("en", "fr"), 7),
        ("memoq.en-fr.xlf", ("en", "fr"), 0),
        ("omegat-tmx14.en-fr.tmx", ("en", "fr"), 25),
        ("python-tutorial-controlflow.fr.po", ("en", "fr"), 151),
        ("tico19-terms.en-fr.csv", ("en", "fr"), 336),
        ("tico19.en-fr.tmx", ("en", "fr"), 3_071),
        ("tico19.en-zh.tmx.zip", ("en", "zh"), 3_071),
        ("trados-translated.it-en.sdlxliff", ("it", "en"), 4),
    ],
)
def test_real_files_give_expected_languages_and_pair_count(data_directory, name, languages, count):
    corpus = open_corpus([str(data_directory / "formats" / name)])
    assert (corpus.source_lang, corpus.target_lang) == languages
    assert sum(map(all, corpus.read())) == count
