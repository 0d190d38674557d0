"""Directories, zip archives of several files, and repeated corpora."""

import logging
import shutil
from pathlib import Path

import pytest

from nmt_jax.data.readers import open_corpus
from nmt_jax.errors import UserError
from nmt_jax.file_io import input_files

CAT, DOG, BIRD = ("chat", "cat"), ("chien", "dog"), ("oiseau", "bird")


@pytest.fixture(params=["directory", "zip"])
def write_tree(request, tmp_path, monkeypatch):
    """Writes files by relative path, and returns the name of their directory or of a zip archive of it."""
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, text in files.items():
            Path("corpus", name).parent.mkdir(parents=True, exist_ok=True)
            Path("corpus", name).write_text(text)
        return "corpus" if request.param == "directory" else shutil.make_archive("corpus", "zip", "corpus")

    return write_files


def format_catalogue(language, msgid, msgstr):
    return f'msgid ""\nmsgstr "Language: {language}\\n"\n\nmsgid "{msgid}"\nmsgstr "{msgstr}"\n'


def read_sorted_pairs(name, *languages):
    return sorted(open_corpus([name], *languages).read())


def test_directory_joins_formats_and_lists_skipped_files(write_tree, caplog):
    caplog.set_level(logging.INFO, "nmt_jax")
    name = write_tree(
        {
            "a.csv": "en,fr\ncat,chat\n",
            "news/train.fr": "chien\n",
            "news/train.en": "dog\n",
            "news/train.de": "Hund\n",
            "b.txt": "oiseau\tbird\n",
            "german.csv": "de,en\nKatze,cat\n",
            "es-en.tsv": "gato\tcat\n",
            "notes.txt": "Collected in May.\n",
            "setup.py": "a = 1; b = 2\n",
            ".git/c.tsv": "x\ty\n",
        }
    )
    assert read_sorted_pairs(name, "fr", "en") == [CAT, DOG, BIRD]
    skip_messages = " ".join(message for message in caplog.messages if "file(s)" in message)
    assert all(file in skip_messages for file in ("german.csv", "es-en.tsv", "notes.txt", "setup.py"))


@pytest.mark.parametrize("paths", [("{}.src", "{}.tgt"), ("fr/{}.txt", "en/{}.txt"), ("{}.en-fr.fr", "{}.en-fr.en")])
def test_directory_pairs_aligned_files_by_path(write_tree, paths):
    stems = {"one": CAT, "two": DOG}
    name = write_tree({paths[side].format(stem): pair[side] for stem, pair in stems.items() for side in (0, 1)})
    assert read_sorted_pairs(name, "fr", "en") == [CAT, DOG]


def test_directory_without_flags_takes_the_first_files_direction(write_tree):
    assert read_sorted_pairs(write_tree({"a.csv": "fr,en\nchat,cat\n", "b.csv": "en,fr\ndog,chien\n"})) == [CAT, DOG]


def test_directory_of_several_language_pairs_needs_flags(write_tree):
    with pytest.raises(UserError, match=r"is de to en.\n.*--source-lang"):
        open_corpus([write_tree({"a.csv": "fr,en\nchat,cat\n", "b.csv": "de,en\nHund,dog\n"})])


def test_directory_does_not_mix_scripts(write_tree):
    name = write_tree(
        {f"{index}.csv": f"en,{tag}\ncat,{index}猫\n" for index, tag in enumerate(["zh", "zh-TW", "zh-CN"])}
    )
    with pytest.raises(UserError, match="one language pair"):
        open_corpus([name], "en", "zh")
    assert read_sorted_pairs(name, "en", "zh-TW") == [("cat", "0猫"), ("cat", "1猫")]


def test_corrupt_file_in_a_directory_is_an_error(write_tree):
    with pytest.raises(UserError, match=r"b\.json, line 1: not valid JSON"):
        open_corpus([write_tree({"a.csv": "fr,en\nchat,cat\n", "b.json": "[{"})])


@pytest.mark.parametrize("template", ["{}/LC_MESSAGES/app.po", "{}.po", "app.{}.po", "{}/app.po"])
@pytest.mark.parametrize("has_language_header", [True, False])
def test_languages_select_the_catalogues(write_tree, template, has_language_header):
    translations = {"fr": "chat", "fr_CA": "minou", "de": "Katze", "en": "", "en_GB": "moggy"}
    name = write_tree(
        {
            template.format(locale): format_catalogue(locale if has_language_header else "", "cat", msgstr)
            for locale, msgstr in translations.items()
        }
    )
    assert read_sorted_pairs(name, "French", "en") == [CAT]
    assert read_sorted_pairs(name, None, "fr-CA") == [("cat", "minou")]
    with pytest.raises(UserError, match="Choose two of them"):
        open_corpus([name])
    for target_lang in ("de", "ja"):
        with pytest.raises(UserError, match="translate a third language"):
            open_corpus([name], "fr", target_lang)


def test_english_catalogue_translates_msgids_in_another_language(write_tree):
    name = write_tree({"fr.po": format_catalogue("fr", "chat", ""), "en.po": format_catalogue("en", *CAT)})
    assert read_sorted_pairs(name, "fr", "en") == [CAT]


def test_catalogues_of_several_variants_need_the_whole_tag(write_tree):
    name = write_tree({f"{tag}.po": format_catalogue(tag, "cat", tag) for tag in ("zh_Hans", "zh_Hant")})
    with pytest.raises(UserError, match=r"zh may mean any of zh_Han., zh_Han."):
        open_corpus([name], "en", "zh")
    assert read_sorted_pairs(name, "en", "zh-Hant") == read_sorted_pairs(name, "en", "zh-TW") == [("cat", "zh_Hant")]


def test_file_count_over_the_limit_is_rejected(write_tree, monkeypatch):
    monkeypatch.setattr(input_files, "MAX_FILE_COUNT", 2)
    with pytest.raises(UserError, match="more than the limit of 2 files"):
        open_corpus([write_tree({f"{number}.tsv": "chat\tcat\n" for number in range(3)})])


def test_nested_names_are_separate_corpora_and_flat_text_files_are_aligned(tmp_path):
    first, second, table = (tmp_path / name for name in ("a.txt", "b.txt", "c.csv"))
    for path, text in ((first, "chat\tcat\n"), (second, "chien\tdog\n"), (table, "oiseau,bird\n")):
        path.write_text(text)
    assert list(open_corpus([[str(first)], [str(second)], [str(table)] * 2]).read()) == [CAT, DOG, BIRD, BIRD]
    assert list(open_corpus([str(first), str(second)]).read()) == [("chat\tcat", "chien\tdog")]
    with pytest.raises(UserError, match="repeat --train"):
        open_corpus([str(first), str(table)])
