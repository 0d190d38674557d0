import polib
import pytest

LABELLED = {
    "a.html": '<!DOCTYPE html><!-- <html lang="fr"> --><html lang={0} xml:lang="{0}"><p lang="fr">{1}',
    "a.arb": '{{"@@locale": "{0}", "a": "{1}"}}',
    "a.yml": "# note\n---\n{0}:\n  a: {1}\n",
    "a.vtt": "WEBVTT\nKind: captions\r\nLanguage: {0}\r\n\r\n00:01.000 --> 00:02.000\r\n{1}\r\n",
}


@pytest.mark.parametrize("name", LABELLED)
def test_label_of_the_source_language_becomes_the_target_once_text_changes(translate_text, name):
    make_content = LABELLED[name].format
    assert translate_text(name, make_content("fr-CA", "mot")) == make_content("en", "MOT")
    assert translate_text(name, make_content("fr", "mot"), str) == make_content("fr", "mot")
    assert translate_text(name, make_content("de", "mot")) == make_content("de", "MOT")
    assert translate_text(name, make_content("fr", "mot"), languages=("fr", None)) == make_content("fr", "MOT")


@pytest.mark.parametrize(
    ("name", "content", "target_lang", "expected"),
    [
        ("a.arb", '{"@@locale": "fr", "a": "un"}', "pt-BR", '{"@@locale": "pt_BR", "a": "UN"}'),
        ("a.yml", "fr:\n  a: un\n", "no", '"no":\n  a: UN\n'),
        ("a.yml", "fr:\n  a: un\nen:\n  a: un\n", "en", "fr:\n  a: UN\nen:\n  a: UN\n"),
    ],
)
def test_label_is_valid_in_its_format(translate_text, name, content, target_lang, expected):
    assert translate_text(name, content, languages=("fr", target_lang)) == expected


def test_empty_catalog_of_the_source_language_is_a_template(translate_text):
    content = (
        'msgid ""\nmsgstr "Language: en\\nPlural-Forms: nplurals=2; plural=(n != 1);\\n"\n\nmsgid "a"\nmsgstr ""\n'
    )
    metadata = polib.pofile(translate_text("a.po", content, languages=("en", "ru"))).metadata
    assert (metadata["Language"], metadata["Plural-Forms"][:10]) == ("ru", "nplurals=3")
