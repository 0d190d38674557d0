import json
from pathlib import Path

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax.errors import UserError
from nmt_jax.project import Pretranslator, TranslationMemory, translate_directory
from nmt_jax.project.merging import merge_edits
from tests.documents.translators import seeded
from tests.project.fakes import UppercaseTranslator

XLIFF_UNIT = '<trans-unit id="{0}">\n<source>{0}</source>\n</trans-unit>\n'
MAKE_CONTENT = {
    "a.po": lambda words: "".join(f'msgid "{word}"\nmsgstr ""\n\n' for word in words),
    "a.json": lambda words: json.dumps({word: word for word in words}, indent=2),
    "a.yml": lambda words: "fr:\r\n" + "".join(f"  {word}: {word}\r\n" for word in words),
    "a.md": lambda words: "".join(f"{word}\n\n" for word in words),
    "a.txt": lambda words: "".join(f"{word}\n" for word in words),
    "a.xlf": lambda words: f"<xliff><file><body>\n{''.join(map(XLIFF_UNIT.format, words))}</body></file></xliff>",
}


class Project:
    def __init__(self, directory):
        self.input, self.output = directory / "in", directory / "out"

    def translate(self, files, memory=None):
        for name, text in files.items():
            (self.input / name).parent.mkdir(parents=True, exist_ok=True)
            (self.input / name).write_text(text, newline="")
        translator = UppercaseTranslator()
        result = translate_directory(Pretranslator(translator, memory), self.input, self.output)
        self.batches = translator.batches
        return result

    def read(self, name):
        return (self.output / name).read_text()

    def edit(self, name, old, new):
        path = self.output / name
        assert old.encode() in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_tree_is_mirrored_in_one_batch_past_bad_and_skipped_files(project):
    german = 'msgid ""\nmsgstr "Language: de\\n"\n'
    skipped = {"a.png": "x", ".git/a.md": "x", "de.po": german, "layout.xml": "<View/>"}
    result = project.translate({"README.md": "un", "b/c.json": '["un", "deux"]', "b/bad.json": "{", **skipped})
    assert project.batches == [["un", "deux"]]
    assert (project.read("README.md"), project.read("b/c.json")) == ("UN", '["UN", "DEUX"]')
    assert sorted(map(str, result.skipped)) == [".git", "a.png", "de.po", "layout.xml"]
    assert list(result.failed) == [Path("b/bad.json")]


def test_text_that_the_model_refuses_fails_only_its_file(project):
    result = project.translate({"a.md": "refus", "b.md": "un"})
    assert (list(result.failed), result.written) == ([Path("a.md")], [Path("b.md")])


@pytest.mark.parametrize("name", MAKE_CONTENT)
def test_later_runs_translate_only_new_text_and_keep_edits(project, name):
    project.translate({name: MAKE_CONTENT[name](["un", "deux", "trois"])})
    result = project.translate({})
    assert (project.batches, result.unchanged, len(result.results)) == ([], [Path(name)], 3)
    project.edit(name, "TROIS", "three")
    for new_word, words in ("quatre", ["un", "trois", "quatre"]), ("cinq", ["un", "cinq", "trois", "quatre"]):
        assert not project.translate({name: MAKE_CONTENT[name](words)}).failed
        assert project.batches == [[new_word]]
        text = project.read(name)
        assert all(word in text for word in ("UN", "three", new_word.upper()))
        assert "TROIS" not in text and "DEUX" not in text
    assert project.translate({}).unchanged == [Path(name)]


def test_edit_stays_when_its_source_changes(project, caplog):
    project.translate({"a.md": "un\n\ndeux\n"})
    project.edit("a.md", "DEUX", "two")
    result = project.translate({"a.md": "une\n\ndouze\n"})
    assert project.read("a.md") == "UNE\n\ntwo\n"
    assert "line 3: the edit stays" in caplog.text
    assert [item.source for item in result.results] == ["une"]


def test_edits_survive_a_tool_that_rewrites_the_file(project):
    project.translate({name: MAKE_CONTENT[name](["un", "deux"]) for name in ("a.po", "a.json")})
    catalog = polib.pofile(project.output / "a.po")
    catalog[1].msgstr, catalog[1].flags, catalog[1].tcomment = "two", [], "checked"
    catalog.reverse()
    catalog.save()
    (project.output / "a.json").write_text(json.dumps({"un": "UN", "deux": "two", "own": "key"}, indent=4))
    project.translate({name: MAKE_CONTENT[name](["un", "trois", "deux"]) for name in ("a.po", "a.json")})
    assert json.loads(project.read("a.json")) == {"un": "UN", "trois": "TROIS", "deux": "two", "own": "key"}
    entries = polib.pofile(project.output / "a.po")
    assert [(entry.msgstr, entry.fuzzy) for entry in entries] == [("two", False), ("UN", True), ("TROIS", True)]
    assert entries[0].tcomment == "checked"


def test_merge_that_would_duplicate_a_key_leaves_the_file(project):
    project.translate({"a.json": MAKE_CONTENT["a.json"](["un", "deux"])})
    project.edit("a.json", "{\n", '{\n  "trois": "three",\n')
    edited = project.read("a.json")
    assert project.translate({"a.json": MAKE_CONTENT["a.json"](["un", "deux", "trois"])}).failed
    assert project.read("a.json") == edited


def test_existing_catalog_is_completed_and_another_existing_file_is_skipped(project):
    project.output.mkdir()
    (project.output / "a.md").write_text("mine")
    (project.output / "a.po").write_text('msgid "un"\nmsgstr "one"\n\n#~ msgid "deux"\n#~ msgstr "two"\n')
    result = project.translate({"a.md": "un", "a.po": MAKE_CONTENT["a.po"](["un", "deux", "trois"])})
    assert (list(result.skipped), project.read("a.md")) == ([Path("a.md")], "mine")
    project.translate({})
    assert [entry.msgstr for entry in polib.pofile(project.output / "a.po").translated_entries()] == ["one", "two"]
    assert "TROIS" in project.read("a.po")


def test_new_memory_replaces_unedited_machine_translations(project):
    project.translate({"a.md": "un\n\ndeux\n"})
    project.edit("a.md", "DEUX", "mine")
    project.translate({}, TranslationMemory([("un", "one"), ("deux", "two")]))
    assert project.read("a.md") == "one\n\nmine\n"


def test_output_may_be_inside_the_input_but_not_contain_it(project):
    project.output = project.input / "en"
    project.translate({"a.md": "un"})
    assert project.translate({}).written == []
    project.output = project.input.parent
    with pytest.raises(UserError, match="contains the input"):
        project.translate({})


@seeded
@given(*[st.lists(st.sampled_from(["a", "b", "c", "d", ""]), max_size=8)] * 2, st.data())
def test_merge_edits_keeps_every_edited_line(base, updated, data):
    edited = [f"edit {index}" if data.draw(st.booleans()) else line for index, line in enumerate(base)]
    base_bytes, edited_bytes, updated_bytes = ("\n".join(lines).encode() for lines in (base, edited, updated))
    merged = merge_edits(base_bytes, edited_bytes, updated_bytes, has_keys=False).content.decode()
    assert all(line in merged.split("\n") for line in edited if line.startswith("edit"))
    assert merge_edits(base_bytes, base_bytes, updated_bytes, has_keys=False).content.split() == updated_bytes.split()
    assert merge_edits(base_bytes, edited_bytes, base_bytes, has_keys=False).content == edited_bytes
