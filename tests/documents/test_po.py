import re
import shutil
import subprocess

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax.documents import Translation, read_document
from nmt_jax.documents.placeholders import GETTEXT_SYNTAXES
from nmt_jax.errors import UserError
from tests.documents.translators import reverse_words, seeded, special_texts

HEADER = 'msgid ""\nmsgstr ""\n"Language: en\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n\n'
TEMPLATE = r"""msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "%d file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "one cat"
msgid_plural "%d cats"
msgstr[0] ""
msgstr[1] ""
"""


@pytest.fixture(scope="module")
def check_msgfmt():
    if not shutil.which("msgfmt"):
        pytest.skip("needs msgfmt: install gettext")

    def check(text):
        command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
        result = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
        assert result.returncode == 0, result.stderr.decode() + text

    return check


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_po_changes_only_empty_entries(translate_text, newline):
    kept = '#, fuzzy\nmsgid "a"\nmsgstr ""\n"b"\n\nmsgid  "oui"\nmsgstr "yes"\n\n#~ msgid "vieux"\n#~ msgstr ""\n'
    before = '#: a.c:1\n#| msgid "x"\nmsgctxt "menu"\nmsgid "le \\"chat\\"\\n"\nmsgstr ""\n\n'
    after = '#: a.c:1\n#, fuzzy\n#| msgid "x"\nmsgctxt "menu"\nmsgid "le \\"chat\\"\\n"\nmsgstr "LE \\"CHAT\\"\\n"\n\n'
    result = translate_text("a.po", (HEADER + before + kept).replace("\n", newline))
    assert result == (HEADER + after + kept).replace("\n", newline)


def test_po_plural_forms_are_translated_with_example_counts(translate_text, check_msgfmt):
    russian = {"1 file": "1 файл", "22 files": "22 файла", "25 files": "25 файлов"}
    result = translate_text("a.pot", TEMPLATE, lambda text: russian.get(text, text), ("en", "ru"))
    files, cats = polib.pofile(result)
    assert list(files.msgstr_plural.values()) == ["%d файл", "%d файла", "%d файлов"]
    assert cats.msgstr_plural[0] == "%d cats"
    assert files.flags == ["fuzzy", "c-format"]
    check_msgfmt(result)


@pytest.mark.parametrize(("language", "forms"), [("zh", 1), ("de", 2), ("ar", 6)])
def test_po_template_header_is_completed(translate_text, check_msgfmt, language, forms):
    result = translate_text("a.pot", TEMPLATE, languages=("en", language))
    assert polib.pofile(result).metadata["Language"] == language
    assert [len(entry.msgstr_plural) for entry in polib.pofile(result)] == [forms, forms]
    check_msgfmt(result)


def test_po_plurals_of_unknown_language_are_refused(translate_text):
    with pytest.raises(UserError, match="Plural-Forms"):
        translate_text("a.pot", TEMPLATE, languages=(None, None))


def test_po_in_declared_charset_is_written_in_utf8(translate_text):
    content = HEADER.replace("UTF-8", "ISO-8859-1") + 'msgid "été"\nmsgstr ""'
    assert translate_text("a.po", content.encode("latin-1")) == HEADER + '#, fuzzy\nmsgid "été"\nmsgstr "ÉTÉ"'


def test_po_for_another_language_is_refused(translate_text):
    with pytest.raises(UserError, match="declared for any language to de_AT"):
        translate_text("a.po", HEADER.replace(": en", ": de_AT"))


@pytest.mark.parametrize(
    ("message", "expected"),
    [("&Ouvrir", "&Open"), ("Enre&gistrer", "&Save"), ("_Fichier", "文件(_F)"), ("R&D ici", "R&D here")],
)
def test_po_access_key_moves_to_the_translation(translate_text, message, expected):
    model = {"Ouvrir": "Open", "Enregistrer": "Save", "Fichier": "文件", "R&D ici": "R&D here"}
    result = translate_text("a.po", f'{HEADER}msgid "{message}"\nmsgstr ""\n', model.get)
    assert polib.pofile(result)[0].msgstr == expected


@pytest.mark.parametrize("message", ["50% du tout", r"en \033[1mgras"])
def test_po_entry_that_loses_a_directive_stays_empty(translate_text, message):
    content = f'{HEADER}#, c-format\nmsgid "{message}"\nmsgstr ""\n'
    assert translate_text("a.po", content, lambda _: "half") == content


DIRECTIVES = {
    "awk": ["%s", "%-5d", "%%"],
    "boost": ["%1%", "%2%", "%|3$5d|"],
    "c": ["%s", "%d", "%5.2f", "%%", "%lu", "%<PRIu64>", "%.*s", "%m"],
    "c++": ["{}", "{:>5}", "{{"],
    "csharp": ["{0}", "{1,-5:N2}", "{{"],
    "d": ["%s", "%,3d", "%(%s, %)"],
    "elisp": ["%S", "%d"],
    "gcc-internal": ["%qs", "%<main%>", "%qD", "%wd"],
    "gfc-internal": ["%L", "%s", "%ld"],
    "go": ["%v", "%+v", "%6.2f"],
    "java": ["{0}", "{1,number,integer}", "''"],
    "java-printf": ["%s", "%,d", "%tY", "%n"],
    "javascript": ["%s", "%j"],
    "kde": ["%1"],
    "kde-kuit": ["%1", "<nl/>"],
    "librep": ["%s", "%S"],
    "lisp": ["~A", "~S", "~%", "~10,'0D", "~~"],
    "lua": ["%q", "%5d"],
    "modula2": ["%s", "%5u"],
    "objc": ["%@", "%ld"],
    "object-pascal": ["%0:s", "%0:-5s"],
    "ocaml": ["%s", "%Ld", "%B"],
    "perl": ["%s", "%vd", "%ld"],
    "perl-brace": ["{name}", "{count}"],
    "php": ["%s", "%'*10d", "%05.2f"],
    "python": ["%(a)s", "%(n)d", "%%"],
    "python-brace": ["{a}", "{n:>3}", "{{", "}}"],
    "qt": ["%1", "%L2"],
    "qt-plural": ["%n", "%Ln"],
    "ruby": ["%{name}", "%<count>5d"],
    "rust": ["{}", "{name:?}"],
    "scheme": ["~a", "~s", "~%"],
    "sh": ["$HOME", "${name}"],
    "sh-printf": ["%s", "%b"],
    "smalltalk": ["%1", "%2", "%%"],
    "tcl": ["%s", "%ld"],
    "ycp": ["%1", "%2"],
}


def make_entry(flag, text, context=0):
    return f'#, {flag}-format\nmsgctxt "{context}"\nmsgid "{polib.escape(text)}"\nmsgstr ""\n\n'


@pytest.mark.parametrize("flag", GETTEXT_SYNTAXES)
def test_po_format_flag_protects_its_directives(translate_text, check_msgfmt, flag):
    content = HEADER + make_entry(flag, " mot ".join(["un", *DIRECTIVES[flag], "fin"]))
    result = translate_text("a.po", content, lambda text: re.sub(r"(?<![%$</])[a-zA-Z]+", "x", text))
    assert polib.pofile(result)[0].msgstr == " x ".join(["x", *DIRECTIVES[flag], "x"])
    check_msgfmt(result)


@st.composite
def draw_message(draw):
    flag = draw(st.sampled_from(sorted(DIRECTIVES)))
    tokens = st.sampled_from([*DIRECTIVES[flag], "le", "chat.", "Dort", '"', "\\", "\n", "\t"])
    return flag, " ".join(draw(st.lists(tokens, min_size=1, max_size=8)))


@seeded
@given(st.lists(draw_message(), max_size=12), special_texts, st.sampled_from([str, reverse_words]), st.booleans())
def test_po_output_passes_msgfmt_for_any_translation(translate_text, check_msgfmt, messages, noise, model, has_header):
    content = HEADER * has_header + "".join(make_entry(*message, index) for index, message in enumerate(messages))
    result = translate_text("a.po", content, lambda text: f"{noise}{model(text)} 5% d {noise}")
    assert [entry.msgid for entry in polib.pofile(result)] == [text for _, text in messages]
    check_msgfmt(result)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('#comment\n#,\nmsgid "a"\nmsgstr ""\n', '#comment\n#, fuzzy\nmsgid "a"\nmsgstr "A"\n'),
        ('#,c-format\n#,no-wrap\nmsgid"a"msgstr""', '#,c-format\n#, fuzzy,no-wrap\nmsgid"a"msgstr "A"'),
        ('msgid\n"a" "b"\nmsgstr "" # note\n', '#, fuzzy\nmsgid\n"a" "b"\nmsgstr "AB" # note\n'),
        ('msgid "a\\\nb"\nmsgstr ""\n', '#, fuzzy\nmsgid "a\\\nb"\nmsgstr "AB"\n'),
        ('msgid "\\033[1m\\303\\251\\a"\nmsgstr ""', '#, fuzzy\nmsgid "\\033[1m\\303\\251\\a"\nmsgstr "\\033[1mÉ\\a"'),
        ('#~| msgid "x"\n#~ msgid ""\n#~ "a"\n#~ msgstr ""\n',) * 2,
        ('msgctxt "c"\nmsgid ""\nmsgstr ""\n',) * 2,
    ],
)
def test_po_syntax_that_msgfmt_accepts_is_read(translate_text, check_msgfmt, before, after):
    check_msgfmt(HEADER + before)
    assert translate_text("a.po", HEADER + before) == HEADER + after
    check_msgfmt(HEADER + after)


def test_po_header_may_follow_an_entry(translate_text):
    content = 'msgid "été"\nmsgstr ""\n\n' + HEADER.replace("UTF-8", "ISO-8859-1")
    assert translate_text("a.po", content.encode("latin-1")) == '#, fuzzy\nmsgid "été"\nmsgstr "ÉTÉ"\n\n' + HEADER


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_po_byte_order_mark_overrides_the_charset(translate_text, encoding):
    content = HEADER.replace("UTF-8", "ISO-8859-1") + 'msgid "été"\nmsgstr "summer"\n'
    assert translate_text("a.po", content.encode(encoding)) == content.replace("ISO-8859-1", "UTF-8")


def test_po_exposes_approved_translations_and_takes_notes(tmp_path):
    approved = 'msgctxt "menu"\nmsgid "Ouvrir %s"\nmsgstr "Open %s"\n\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n\n'
    (tmp_path / "a.po").write_text(f'{HEADER}{approved}msgctxt "bouton"\nmsgid "Ouvrir %s"\nmsgstr ""\n')
    document = read_document(tmp_path / "a.po", source_lang="fr", target_lang="en")
    [(key, _, target)], [segment] = document.list_approved(), document.segments
    assert (key, target[0], segment.key, segment.text) == ("menu", "Open ", "bouton", "Ouvrir %s")
    translation = Translation(("Open ", segment.parts[1]), "from\nmemory", needs_review=False)
    expected = '# nmt-jax: from memory\nmsgctxt "bouton"\nmsgid "Ouvrir %s"\nmsgstr "Open %s"\n'
    assert document.render({segment: translation}).decode() == HEADER + approved + expected


def test_po_real_catalog_keeps_its_roles(translate_text, data_directory, check_msgfmt):
    content = (data_directory / "formats/python-tutorial-controlflow.fr.po").read_text("utf-8")
    assert translate_text("a.po", content, languages=("en", "fr")) == content
    emptied = re.sub(r'(?<=[^"]"\n)msgstr ".*\n(".*\n)*', 'msgstr ""\n', content)
    result = translate_text("a.po", emptied, str.upper, ("en", "fr"), has_safeguards=True)
    for entry in polib.pofile(result).fuzzy_entries():
        assert re.findall(r":\w+:`[^`]+`", entry.msgstr) == re.findall(r":\w+:`[^`]+`", entry.msgid)
    assert len(polib.pofile(result).fuzzy_entries()) > 100
    check_msgfmt(result)
