"""The TMX, XLIFF and gettext corpus readers."""

import logging
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.data.readers import open_corpus
from nmt_jax.errors import UserError


@pytest.fixture(scope="module")
def read_pairs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("memories")

    def save_and_read(name, text, *languages, file_encoding="utf-8", **options):
        (directory / name).write_bytes(text.encode(file_encoding))
        return list(open_corpus([str(directory / name)], *languages, **options).read())

    return save_and_read


@pytest.fixture(autouse=True)
def capture_info_logs(caplog):
    caplog.set_level(logging.INFO)


def make_tmx(*units, doctype=""):
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items()) + "</tu>\n"
        for unit in units
    )
    return f'<?xml version="1.0"?>{doctype}\n<tmx version="1.4"><header srclang="en-US"/><body>{body}</body></tmx>'


def make_xliff(body):
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:mq="MQXliff" xmlns:sdl="sdl">'
        f'<file source-language="en" target-language="fr"><body>{body}</body></file></xliff>'
    )


def test_tmx_direction_follows_the_header_or_the_request(read_pairs, caplog):
    text = make_tmx({"fr-CA": "chat", "EN": "cat"}, {"en-us": "dog", "fr": "chien"}, {"en": "bird"})
    assert read_pairs("a.tmx", text, file_encoding="utf-16") == [("cat", "chat"), ("dog", "chien")]
    assert "as the file declares" in caplog.text
    assert "skipped 1 untranslated" in caplog.text
    assert read_pairs("a.tmx", text, "fr", "en", of_model=True) == [("chat", "cat"), ("chien", "dog")]
    with pytest.raises(UserError, match="no language or column 'de'"):
        read_pairs("a.tmx", text, "de", "en", of_model=True)


def test_tmx_third_language_is_detected_after_the_sample(read_pairs):
    text = make_tmx(*[{"en": "cat", "fr": "chat"}] * 1500, {"en": "dog", "de": "Hund"})
    with pytest.raises(UserError, match="holds en, fr, de"):
        read_pairs("a.tmx", text)
    assert read_pairs("a.tmx", text, "de", "en") == [("Hund", "dog")]


def test_tmx_variants_of_one_language_are_separate_sides(read_pairs):
    assert read_pairs("a.tmx", make_tmx({"en-GB": "colour", "en-US": "color"})) == [("color", "colour")]
    assert read_pairs("a.tmx", make_tmx({"en": "car", "zh-CN": "汽车", "zh-TW": "汽車"}), "en", "zh-TW") == [
        ("car", "汽車")
    ]


@pytest.mark.parametrize(
    "segment",
    [
        'A <bpt i="1">&lt;a title="<sub>tip</sub>"></bpt>big<ept i="1">&lt;/a></ept> cat',
        "A <hi>b<hi>i</hi>g</hi> <ph>{1}</ph> cat<!-- note -->",
        'A<ph>&lt;br/></ph>big<x ctype="lb"/>c<ph>&lt;a/></ph>at',
        '<![CDATA[A big]]> <mrk mtype="x-sdl-deleted">dog</mrk><mrk mtype="x-sdl-added">cat</mrk>',
    ],
)
def test_tmx_inline_markup_is_removed(read_pairs, segment):
    assert read_pairs("a.tmx", make_tmx({"en": segment, "fr": "chat"})) == [("A big cat", "chat")]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.text("aé中<>&\"'", min_size=1), st.sampled_from(["{}", "<g>{}</g>", "<it>b</it>{}"]))))
def test_xliff_text_is_preserved_within_any_markup(read_pairs, parts):
    segment = "".join(markup.format(escape(text)) for text, markup in parts)
    text = make_xliff(f"<trans-unit><source>x{segment}</source><target>y</target></trans-unit>")
    assert read_pairs("a.xlf", text) == [("x" + "".join(text for text, _ in parts), "y")]


@pytest.mark.parametrize(
    "doctype", ['<!DOCTYPE tmx [<!ENTITY e SYSTEM "{0}/e.txt">]>', '<!DOCTYPE tmx SYSTEM "{0}/e.dtd">']
)
def test_tmx_external_entities_are_not_read(read_pairs, tmp_path, doctype):
    (tmp_path / "e.txt").write_text("outside")
    (tmp_path / "e.dtd").write_text('<!ENTITY e "outside">')
    with pytest.raises(UserError, match="never read"):
        read_pairs("a.tmx", make_tmx({"en": "a &e; b", "fr": "chat"}, doctype=doctype.format(tmp_path.as_uri())))


def test_tmx_internal_entity_expansion_is_limited(read_pairs):
    levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(7))
    doctype = f'<!DOCTYPE tmx [<!ENTITY e0 "cat">{levels}]>'
    assert read_pairs("a.tmx", make_tmx({"en": "&e0;", "fr": "chat"}, doctype=doctype)) == [("cat", "chat")]
    with pytest.raises(UserError, match="not well-formed"):
        read_pairs("a.tmx", make_tmx({"en": "&e7;", "fr": "chat"}, doctype=doctype))


def test_tmx_syntax_error_names_its_line(read_pairs):
    with pytest.raises(UserError, match="line 3: not well-formed"):
        read_pairs("a.tmx", make_tmx({"en": "a", "fr": "b"}, {"en": "a < b", "fr": "b"}))
    text = make_tmx({"en": "summer", "fr": "été"})
    with pytest.raises(UserError, match=r"(?s)line 2: .*--encoding"):
        read_pairs("a.tmx", text, file_encoding="cp1252")
    assert read_pairs("a.tmx", text, file_encoding="cp1252", encoding="cp1252") == [("summer", "été")]


@pytest.mark.parametrize("file_encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("character", ["&#x1E;", "&#11;", "\x0b", "<![CDATA[\x01]]>", "&#xD83D;", "&#xFFFF;"])
def test_tmx_unit_with_a_forbidden_character_is_skipped(read_pairs, caplog, character, file_encoding):
    units = [{"en": "key&#10;ring", "fr": "cl&#xE9;"}, {"en": "a", "fr": f"b{character}"}] * 500
    assert read_pairs("a.tmx", make_tmx(*units), file_encoding=file_encoding) == [("key\nring", "clé")] * 500
    assert "skipped 500 corrupt" in caplog.text


def test_xliff_unit_with_a_forbidden_character_is_skipped(read_pairs, caplog):
    units = [f"<trans-unit><source>a</source><target>{text}</target></trans-unit>" for text in ("&#x1F;", "b")]
    assert read_pairs("a.xlf", make_xliff("".join(units))) == [("a", "b")]
    assert "skipped 1 corrupt" in caplog.text


def test_tmx_byte_order_mark_overrides_the_encoding_option(read_pairs):
    text = make_tmx({"en": "summer", "fr": "été"})
    assert read_pairs("a.tmx", text, file_encoding="utf-16", encoding="cp1252") == [("summer", "été")]


def test_xliff_1_yields_only_confirmed_units(read_pairs, caplog):
    text = make_xliff("""
        <group><trans-unit><source>cat</source><target state="final">chat</target>
            <alt-trans><source>cats</source><target>chats</target></alt-trans></trans-unit></group>
        <trans-unit><source>dog</source><alt-trans><target>chien</target></alt-trans></trans-unit>
        <trans-unit><source>cow</source><target state="needs-translation">cow</target></trans-unit>
        <trans-unit><source>hen</source><target state="needs-review-translation">coq</target></trans-unit>
        <trans-unit mq:status="PartiallyEdited"><source>fox</source><target>ren</target></trans-unit>
        <trans-unit mq:status="ManuallyConfirmed"><source>owl</source><target>hibou</target></trans-unit>
        <group translate="no"><trans-unit><source>Acme</source><target>Acme</target></trans-unit></group>""")
    assert read_pairs("a.xlf", text) == [("cat", "chat"), ("owl", "hibou")]
    assert "skipped 2 untranslated, 2 fuzzy, 1 not to be translated" in caplog.text


def test_trados_yields_a_pair_per_segment(read_pairs):
    def mark_segments(*texts):
        return " ".join(f'<mrk mtype="seg" mid="{number}">{text}</mrk>' for number, text in enumerate(texts))

    text = make_xliff(f"""<trans-unit><source>One. Two. Three.</source>
        <seg-source><g>{mark_segments("One.", "Two.", "Three.")}</g></seg-source>
        <target><g>{mark_segments("Un.", "Dix.", "Trois.")}</g></target>
        <sdl:seg-defs><sdl:seg id="0" conf="Translated"/><sdl:seg id="1" conf="Draft"/></sdl:seg-defs></trans-unit>""")
    assert read_pairs("a.sdlxliff", text) == [("One.", "Un."), ("Three.", "Trois.")]


def test_xliff_2_yields_only_confirmed_segments(read_pairs):
    text = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr"><file><unit>
        <originalData><data id="d">&lt;b></data></originalData>
        <segment><source>A <pc>cat</pc><ph dataRef="d"/>.</source><target>Un <sc/>chat<ec/>.</target></segment>
        <ignorable><source>-</source><target>-</target></ignorable>
        <segment state="initial"><source>A dog.</source><target>Un loup.</target></segment>
        <segment><source>A cow.</source></segment></unit></file></xliff>"""
    assert read_pairs("a.xliff", text, "fr", "en", of_model=True) == [("Un chat.", "A cat.")]


PO = """msgid ""
msgstr "Language: fr_FR\\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=2; plural=(n > 1);\\n"

msgctxt "season"
msgid "Summer"
msgstr "É"
"té"

#, fuzzy
msgid "Winter"
msgstr "Automne"

msgid "Spring"
msgstr ""

msgid "%d day"
msgid_plural "%d days"
msgstr[0] "%d jour"
msgstr[1] "%d jours"

#~ msgid "Old"
#~ msgstr "Vieux"
"""
PO_PAIRS = [("Summer", "Été"), ("%d day", "%d jour"), ("%d days", "%d jours")]


@pytest.mark.parametrize("charset", ["UTF-8", "ISO-8859-1"])
def test_po_yields_only_confirmed_entries(read_pairs, caplog, charset):
    assert read_pairs("a.po", PO.replace("CHARSET", charset).replace("\n", "\r\n"), file_encoding=charset) == PO_PAIRS
    assert "skipped 1 fuzzy, 1 untranslated, 1 obsolete" in caplog.text


def test_po_direction_follows_the_request(read_pairs):
    assert read_pairs("a.po", PO, "fr", "en", of_model=True) == [pair[::-1] for pair in PO_PAIRS]
    assert read_pairs("a.po", PO, "de", "fr", of_model=True) == PO_PAIRS
    for languages in (("fr", "de"), ("en", "de")):
        with pytest.raises(UserError, match="no language or column 'de'"):
            read_pairs("a.po", PO, *languages, of_model=True)


def test_po_plurals_follow_the_formula(read_pairs):
    text = PO.replace("(n > 1)", "n==0 ? 0 : n==1 ? 1 : 2").replace('%d jours"', 'un jour"\nmsgstr[2] "%d jours"')
    assert read_pairs("a.po", text)[1:] == [("%d day", "un jour"), ("%d days", "%d jours")]


def test_po_syntax_error_names_its_line(read_pairs):
    with pytest.raises(UserError, match=r"line 11: not valid \.po syntax"):
        read_pairs("a.po", PO.replace("#, fuzzy", "fuzzy"))
