import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from nmt_jax.documents import Translation, read_document
from nmt_jax.errors import UserError

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


def make_xliff_1(body, languages='source-language="fr-FR" target-language="en-GB"'):
    root = '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
    return f"{DECLARATION}{root}<file {languages}><body>{body}</body></file></xliff>\n"


def make_xliff_2(body, languages='srcLang="fr" trgLang="en"'):
    root = f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" {languages}>'
    return f'{DECLARATION}{root}<file id="f"><unit id="u">{body}</unit></file></xliff>\n'


def make_unit(content):
    return f'<trans-unit id="1">{content}</trans-unit>'


def test_xliff_changes_only_untranslated_units(translate_text):
    kept = make_unit("<source>oui</source><target>yes</target>") + make_unit(
        "<source>taxi</source><target>taxi</target>"
    )
    kept += f'<!-- a note --><group translate="no">{make_unit("<source><![CDATA[a<b]]></source>")}</group>'
    before = make_unit("<source>un</source><note>n</note>") + make_unit(
        '<source>si</source><target state="new">si</target>'
    )
    after = make_unit(f"<source>un</source><target {REVIEW}>UN</target><note>n</note>")
    after += make_unit(f"<source>si</source><target {REVIEW}>SI</target>")
    assert translate_text("a.xlf", make_xliff_1(kept + before)) == make_xliff_1(kept + after)


def test_xliff_inline_codes_are_copied_and_text_is_escaped(translate_text):
    text = 'Le <g id="1">{}</g> de <ph id="2">&lt;img&gt;</ph> <bpt id="3">b</bpt>dort<ept id="3">/b</ept> &lt;t0&gt;'
    source = f"<source>{text.format('chat')}</source>"
    result = translate_text("a.xlf", make_xliff_1(make_unit(source)), lambda text: text.replace("chat", "cat & < dog"))
    assert result == make_xliff_1(make_unit(f"{source}<target {REVIEW}>{text.format('cat &amp; &lt; dog')}</target>"))


def test_xliff_segment_markers_are_filled_individually(translate_text):
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'
    source = f"<source>un deux</source><seg-source>{marks.format('un', 'deux')}</seg-source>"
    for target, first in (("", "UN"), (f"<target>{marks.format('one', '')}</target>", "one")):
        expected = make_xliff_1(make_unit(f"{source}<target {REVIEW}>{marks.format(first, 'DEUX')}</target>"))
        assert translate_text("a.xlf", make_xliff_1(make_unit(source + target))) == expected


def test_xliff_2_gets_a_target_language_and_a_substate(translate_text):
    text = '<source>un <pc id="1">mot</pc> <mrk id="2" translate="no">nom</mrk></source>'
    target = '<target>UN <pc id="1">MOT</pc> <mrk id="2" translate="no">nom</mrk></target>'
    result = translate_text("a.xliff", make_xliff_2(f"<segment>{text}</segment>", 'srcLang="fr"'))
    assert result == make_xliff_2(f'<segment state="translated" subState="mt:needs-review">{text}{target}</segment>')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_xliff_1(make_unit(""), 'source-language="en" target-language="fr"'), "declared for en to fr"),
        (make_xliff_2("", 'srcLang="fr" trgLang="de"'), "declared for fr to de"),
        (make_xliff_1("<trans-unit>"), "line 2: not well-formed"),
        (make_xliff_1(make_unit(f"<source>{'<g>' * 150}a{'</g>' * 150}</source>")), "nesting depth"),
        ("<tmx/>", "not XLIFF"),
    ],
    ids=range(5),
)
def test_xliff_invalid_input_is_refused(translate_text, content, message):
    with pytest.raises(UserError, match=message):
        translate_text("a.xlf", content)


def test_xliff_external_entities_are_not_read(translate_text, tmp_path):
    (tmp_path / "other.txt").write_text("other")
    doctype = f'<!DOCTYPE xliff [<!ENTITY e SYSTEM "{tmp_path / "other.txt"}">]>'
    with pytest.raises(UserError, match="never read"):
        translate_text("a.xlf", make_xliff_1(make_unit("<source>&e;</source>")).replace(DECLARATION, doctype))


inline = st.recursive(
    st.sampled_from(["le ", "chat", ". Un ", "&amp;", "&lt;b&gt;", "&lt;/b&gt;", '<x id="1"/>', "<ph>%s</ph>", "\n"]),
    lambda inner: st.lists(inner).map("".join) | inner.map("<g>{}</g>".format) | inner.map("<bx/>{}<ex/>".format),
    max_leaves=15,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(inline, st.sampled_from([lambda text: " ".join(reversed(text.split())), lambda _: "a <t0> ]]> & \x01"]))
def test_xliff_target_has_the_codes_of_its_source(translate_text, content, model):
    root = etree.fromstring(
        translate_text(
            "a.xlf", make_xliff_1(make_unit(f"<source>mot {content}</source>")), model, has_safeguards=True
        ).encode()
    )
    source, target = root.find(".//{*}trans-unit")
    assert target.get("state") == "needs-review-translation"
    assert sorted(code.tag for code in target.iterdescendants()) == sorted(
        code.tag for code in source.iterdescendants()
    )


def test_xliff_real_exports_get_their_dialects_states(translate_text, data_directory):
    memoq = translate_text("a.xlf", (data_directory / "formats/memoq.en-fr.xlf").read_bytes(), languages=("en", "fr"))
    assert memoq.count('mq:status="MachineTranslated"') == memoq.count(REVIEW) > 100
    content = (data_directory / "formats/trados-translated.it-en.sdlxliff").read_bytes()
    trados = translate_text("a.sdlxliff", content, languages=("it", "en"))
    assert '<mrk mtype="seg" mid="14">SEGMENTO 14</mrk>' in trados
    assert '<sdl:seg id="14" conf="Draft" origin="mt"' in trados
    assert translate_text("a.sdlxliff", trados, languages=("it", "en")) == trados


@pytest.mark.parametrize(
    ("attributes", "sources", "expected"),
    [
        ("", ['un <sm id="m" translate="no"/>chat<em startRef="m"/> noir'], ["UN chat NOIR"]),
        ("", ['un <sm id="m" translate="no"/>chat', "gris", 'noir<em startRef="m"/> ici'], ["UN chat", "noir ICI"]),
        (' translate="no"', ['code <mrk id="m" translate="yes">soif</mrk> fin'], ["code SOIF fin"]),
        (' translate="no"', ['a <pc id="p">b <sm id="m" translate="yes"/>c</pc> d<em startRef="m"/> e'], ["a b C D e"]),
    ],
)
def test_xliff_2_annotations_decide_what_is_translated(translate_text, attributes, sources, expected):
    content = make_xliff_2("".join(f"<segment><source>{source}</source></segment>" for source in sources))
    root = etree.fromstring(translate_text("a.xlf", content.replace('id="u"', f'id="u"{attributes}')).encode())
    assert ["".join(target.itertext()) for target in root.iter("{*}target")] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            make_xliff_1(make_unit("<source>oui</source><target>yes</target>") + make_unit("<source>un</source>")),
            '<target state="translated" state-qualifier="exact-match">one</target><note from="nmt-jax">a &lt; b</note>',
        ),
        (
            make_xliff_2(
                '<segment state="final"><source>oui</source><target>yes</target></segment>'
                "<segment><source>un</source></segment>"
            ),
            '<unit id="u"><notes><note category="nmt-jax">a &lt; b</note></notes><segment',
        ),
    ],
    ids=["1.2", "2.0"],
)
def test_xliff_exposes_approved_translations_and_takes_notes(tmp_path, content, expected):
    (tmp_path / "a.xlf").write_text(content)
    document = read_document(tmp_path / "a.xlf", source_lang="fr", target_lang="en")
    assert [approved[1:] for approved in document.list_approved()] == [(("oui",), ("yes",))]
    [segment] = document.segments
    assert expected in document.render({segment: Translation(("one",), "a < b", needs_review=False)}).decode()


def test_xliff_icu_message_gets_the_target_languages_categories(translate_text):
    source = '<source>{N, plural, other {<x id="I"/> ans}}</source>'
    target = f'<target {REVIEW}>{{N, plural, one {{<x id="I"/> ANS}} other {{<x id="I"/> ANS}}}}</target>'
    assert translate_text("a.xlf", make_xliff_1(make_unit(source))) == make_xliff_1(make_unit(source + target))
