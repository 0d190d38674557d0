"""JSON, YAML, Android and Apple resources, and the ICU messages in them."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st
from lxml import etree

from nmt_jax.documents import read_document
from nmt_jax.errors import UserError
from tests.documents.translators import make_recorder, normalize_whitespace, seeded, special_texts

TREES = st.recursive(
    st.none() | st.integers() | st.booleans() | special_texts | st.sampled_from(["un mot", "deux\nlignes\n", "😀 é"]),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.text("abé :", max_size=3), values, max_size=3),
    max_leaves=8,
)
RUSSIAN = {"1 file": "1 файл", "21 files": "21 файл", "22 files": "22 файла", "25 files": "25 файлов"}


def translate_to_russian(text):
    return RUSSIAN.get(text, text.replace("files", "файла"))


def make_resources(body):
    return f'<?xml version="1.0" encoding="utf-8"?>\n<resources xmlns:xliff="x">\n  {body}\n</resources>\n'


def test_json_changes_only_string_values(translate_text):
    content = '{"clé" : "voir $t(a.b) {{nom}}", "@clé": {"description": "note"},\r\n"n": [1.50, true, "\\u00e9"]}'
    expected = content.replace("voir", "VOIR").replace("00e9", "00c9")
    assert translate_text("a.json", content) == expected


@seeded
@given(TREES, st.sampled_from([None, 2]), st.booleans(), st.sampled_from([None, "'", '"', "|", ">"]))
def test_json_and_yaml_round_trip_byte_for_byte(translate_text, tree, indent, is_ascii, style):
    content = json.dumps(tree, indent=indent, ensure_ascii=is_ascii)
    assert translate_text("a.json", content, str) == content
    content = yaml.safe_dump(tree, allow_unicode=not is_ascii, default_flow_style=not indent, default_style=style)
    assert translate_text("a.yaml", content, str) == content


@seeded
@given(special_texts)
def test_json_and_yaml_translations_stay_strings(translate_text, translation):
    expected = normalize_whitespace(translation)
    assume(expected and not set(translation) & set("{}%|$@"))  # an added placeholder is rejected
    assert json.loads(translate_text("a.json", '["mot"]', lambda _: translation)) == [expected]
    content = "a: mot # c\nb: 'mot'\nc: &x \"mot\"\nd: [mot, *x]\ne: >-\n  mot\nf: |\n  mot\ng:\n- mot\n"
    values = {**dict.fromkeys("abce", expected), "d": [expected] * 2, "f": f"{expected}\n", "g": [expected]}
    assert yaml.safe_load(translate_text("a.yaml", content, lambda _: translation)) == values


def test_yaml_changes_only_string_values(translate_text):
    content = "# été 😀\nfr:\n  clé: {}  # note\n  n: 12\n  b: yes\n  s: :day\n  t: !x mot\n"
    content += "  l: |\n    {}\n    {}\n\n  f: >\n    {}\n"
    result = translate_text("a.yml", content.format("été", "un", "deux", "un\n    deux"))
    assert result == content.format("ÉTÉ", "UN", "DEUX", "UN DEUX").replace("fr:", "en:")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.json",
            '{\n "f_one": "{{count}} file",\n "f_other": "{{count}} files"\n}',
            '{\n "f_one": "{{count}} файл",\n "f_few": "{{count}} файла",\n "f_many": "{{count}} файлов",\n'
            ' "f_other": "{{count}} файла"\n}',
        ),
        (
            "a.yml",
            'f:\n  one: One file\n  other: "%{count} files"\n',
            'f:\n  one: "%{count} файл"\n  few: "%{count} файла"\n  many: "%{count} файлов"\n'
            '  other: "%{count} файла"\n',
        ),
        (
            "a.xml",
            make_resources(
                '<plurals name="f"><item quantity="one">%d file</item> <item quantity="other">%d files</item></plurals>'
            ),
            make_resources(
                '<plurals name="f"><item quantity="one">%d файл</item> <item quantity="few">%d файла</item> '
                '<item quantity="many">%d файлов</item> <item quantity="other">%d файла</item></plurals>'
            ),
        ),
        (
            "a.arb",
            '{"f": "{n, plural, =0 {None} one {# file} other {# files}}"}',
            '{"f": "{n, plural, =0 {None} one {# файл} few {# файла} many {# файлов} other {# файла}}"}',
        ),
    ],
    ids=["i18next", "rails", "android", "icu"],
)
def test_plurals_get_the_target_languages_categories(translate_text, name, content, expected):
    assert translate_text(name, content, translate_to_russian, ("en", "ru")) == expected
    assert translate_text(name, content, str, ("en", "de")) == content


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"a_one": "un", "a_other": "des", "a_many": "de", "b": "c"}', '{"a_other": "DES", "b": "C"}'),
        ('{"a_zero": "pas", "a_other": "des", "a_one": "un"}', '{"a_zero": "PAS", "a_other": "DES"}'),
        ('{"one": "un", "other": "autre", "three": "trois"}', '{"one": "UN", "other": "AUTRE", "three": "TROIS"}'),
    ],
)
def test_plural_categories_that_only_the_source_language_has_are_removed(translate_text, content, expected):
    assert translate_text("a.json", content, languages=("fr", "zh")) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("il a {n, plural, one {# an} other {# ans}}.", "{n, plural, one {IL A # AN.} other {IL A # ANS.}}"),
        (
            "{g, select, f {elle} other {il}} et {h, select, other {lui}}",
            "{g, select, f {ELLE} other {IL}} ET {h, select, other {LUI}}",
        ),
        (
            "{g, select, other {{n, plural, offset:1 other {# de {nom}}}}}",
            "{g, select, other {{n, plural, offset:1 one {# DE {nom}} other {# DE {nom}}}}}",
        ),
        ("{n, selectordinal, one {#er} other {l''an '{' #}}", "{n, selectordinal, one {#ER} other {L''AN '{' #}}"),
        ("{n, plural, one {mal", "{n, plural, one {mal"),
    ],
)
def test_icu_branches_are_translated(translate_text, message, expected):
    content = json.dumps({"a": message})
    assert json.loads(translate_text("a.arb", content)) == {"a": expected}
    assert translate_text("a.arb", content, str, ("en", "de")) == content


@pytest.mark.parametrize(("suffix", "expected"), [(" }", "un"), (" #", "un"), (" l'", "un l’")])
def test_icu_translation_cannot_add_syntax(translate_text, suffix, expected):
    result = translate_text("a.arb", '["{g, select, other {un}}"]', lambda text: text + suffix)
    assert json.loads(result) == [f"{{g, select, other {{{expected}}}}}"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (r"j\'ai\n%1$s à 5%%", r"J\'AI\n%1$s À 5%%"),
        ('"l\'un  deux "', r"L\'UN \u0020DEUX\u0020"),
        (
            "un <b>mot</b> &amp; <xliff:g id='a'>nom %s</xliff:g>",
            "UN <b>MOT</b> &amp; <xliff:g id='a'>nom %s</xliff:g>",
        ),
        ("<![CDATA[a & l\\'b]]>", "<![CDATA[A & L\\'B]]>"),
        ("@string/nom", "@string/nom"),
        ("\n    un\n    mot\n  ", "UN MOT"),
    ],
)
def test_android_changes_only_translatable_text(translate_text, value, expected):
    body = '<!-- é --><string name="a" translatable="false">non</string><string name="e"/><string name="b">{0}</string>'
    body += '<string-array name="c"><item>{0}</item></string-array><color name="d">red</color>'
    content = make_resources(body.format(value))
    assert translate_text("strings.xml", content) == make_resources(body.format(expected))
    assert translate_text("strings.xml", content, str) == content


@seeded
@given(special_texts)
def test_android_and_apple_translations_read_back_unchanged(translate_bytes, tmp_path_factory, translation):
    expected = normalize_whitespace(f"{translation}a{translation}")
    assume(not set(translation) & set("{}%|$"))
    for name, content in (
        ("a.xml", make_resources('<string name="a">mot</string>')),
        ("a.xml", make_resources('<string name="a"><![CDATA[mot]]></string>')),
        ("a.strings", '"a" = "mot";'),
    ):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(translate_bytes(name, content, lambda _: expected))
        [segment] = read_document(path, source_lang=None, target_lang=None).segments
        assert "".join(part for part in segment.parts if isinstance(part, str)) == expected
        assert path.suffix != ".xml" or not etree.parse(path).findtext("string").startswith(("@", "?"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_apple_strings_change_only_values(translate_bytes, encoding):
    content = '/* "a" = "b"; */\n"clé" = "{}"; // note\nkey="{}";\n"seule";\n'
    source = content.format(r"un \"mot\" \U00e9\n%@", "%1$ld sur %#@n@").encode(encoding)
    assert translate_bytes("a.strings", source, str) == source
    expected = content.format(r"UN \"MOT\" É\n%@", "%1$ld SUR %#@n@")
    assert translate_bytes("a.strings", source) == expected.encode(encoding)


@pytest.mark.parametrize(("translation", "expected"), [("d'%1$s", "d’{nom}"), ("of %1$s {", "de {nom}")])
def test_simple_message_stays_valid_as_icu(translate_text, translation, expected):
    assert json.loads(translate_text("a.arb", '["de {nom}"]', lambda _: translation)) == [expected]


def test_yaml_plural_in_a_sequence_keeps_its_indentation(translate_text):
    result = translate_text("a.yml", "- other: x %{count}\n", languages=("zh", "en"))
    assert result == "- one: X %{count}\n  other: X %{count}\n"


def test_resource_placeholders_are_hidden_from_the_translator(translate_text):
    requests = []
    translate_text("a.json", '["%count% sur {total}, voir $t(a.b) ou %{nom} à 50% de"]', make_recorder(requests))
    assert requests == ["%1$d sur %2$d, voir %3$s ou %4$s à 50% de"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{\n"a": "b",\n"c"}', "line 3: not valid JSON"),
        ("a.yaml", "a: b\nc: d: e", "line 2: not valid YAML"),
        ("a.yaml", "a: \x01", "not valid YAML"),
        ("a.xml", "<resources>\n<string></resources>", "line 2: not well-formed"),
        ("a.xml", "<book>mot</book>", r"\.xml files cannot be translated"),
        ("a.strings", '"a" = "b";\n"c" = "d"', r"line 2: not valid \.strings"),
    ],
)
def test_invalid_resources_are_refused(translate_text, name, content, message):
    with pytest.raises(UserError, match=message):
        translate_text(name, content)


@pytest.mark.parametrize("extension", ["json", "yaml", "md", "html"])
def test_files_of_installed_packages_round_trip_byte_for_byte(translate_bytes, extension):
    site_packages = Path(pytest.__file__).parents[1]
    candidates = (path for path in site_packages.rglob(f"*.{extension}") if 0 < path.stat().st_size < 20_000)
    paths = [path for _, path in zip(range(10), candidates, strict=False)]
    if not paths:
        pytest.skip(f"no installed package has a .{extension} file")
    for path in paths:
        assert translate_bytes(path.name, path.read_bytes(), str, (None, None)) == path.read_bytes(), path
