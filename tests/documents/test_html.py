import html
import re

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax.documents import extract_html_text, translate_html
from tests.documents.translators import convert_to_uppercase, make_recorder, normalize_whitespace, seeded, special_texts

FRAGMENTS = [
    *"<>/'\"=& \nx",
    "<b>",
    "</b>",
    "<a title=",
    "<p>",
    "<br/>",
    "<code>",
    "</code>",
    "<!--",
    "-->",
    "<style>",
    "&lt;",
]


def translate_fragment(source, model=convert_to_uppercase):
    return translate_html([source], lambda texts: list(map(model, texts)))[0]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<P class=a>\n un\n  <A href='a > b'>deux</A>\n</P>", "<P class=a>\n UN <A href='a > b'>DEUX</A>\n</P>"),
        ("<!DOCTYPE html><title>un</title><!-- <b> deux -->", "<!DOCTYPE html><title>UN</title><!-- <b> deux -->"),
        ("caf&eacute; &amp; l&#39;eau &lt; 3", "CAFÉ &amp; L'EAU &lt; 3"),
        ("un<script>if (a<b) c('<p>d')</script>deux", "UN<script>if (a<b) c('<p>d')</script>DEUX"),
        ('un <span translate="no">a<span>b</span>c</span> et', 'UN <span translate="no">a<span>b</span>c</span> ET'),
        ("<div class='x notranslate'>un</div>deux <code>ls", "<div class='x notranslate'>un</div>DEUX <code>ls"),
        ("un &lt;/t1&gt; <b>deux</b>", "UN &lt;/t1&gt; <b>DEUX</b>"),
        pytest.param(f"un &#{'1' * 5000};", "UN \ufffd", id="long character reference"),
        ("<div translate=no>a<p translate=yes>b</p>c</div>", "<div translate=no>a<p translate=yes>B</p>c</div>"),
        ("<a>\n  <img alt='un'>\n</a>", "<a>\n  <img alt='UN'>\n</a>"),
        ("<img src=a alt=un>", '<img src=a alt="UN">'),
        ("un <a title='mot' id=a>b</a>", "UN <a title='MOT' id=a>B</a>"),
        ('<textarea placeholder="un">a</textarea>', '<textarea placeholder="UN">a</textarea>'),
        ('<input value="a"><input type=submit value="a">', '<input value="a"><input type=submit value="A">'),
        ('<img translate="no" alt="a"><pre>b</pre>', '<img translate="no" alt="a"><pre>b</pre>'),
        ('<a title="{% trans "a" %}">un <%= a %></a>', '<a title="{% trans "a" %}">UN <%= a %></a>'),
        ("un {{ a|b }} {% if a > b %}mot{% endif %}", "UN {{ a|b }} {% if a > b %}MOT{% endif %}"),
    ],
)
def test_translate_html_changes_only_text(source, expected):
    assert translate_fragment(source) == expected


@pytest.mark.parametrize(
    "source",
    [
        '<ul><li translate="no">acme<li>MOT</ul><p>MOT</p>',
        '<ul><li translate="no">acme<ul><li>acme</ul>acme</ul>MOT',
        '<p translate="no">acme<p>MOT<div><p translate="no">acme</div>MOT',
        '<table><tr translate="no"><td>acme<td>acme<tr><td translate="no">acme<td>MOT</table>',
        '<dl><dt translate="no">acme<dd>MOT</dl><select><option translate="no">acme<option>MOT</select>',
    ],
)
def test_translate_html_applies_optional_end_tags(source):
    assert translate_fragment(source.lower()) == source


def test_translate_html_sends_whole_sentences():
    requests = []
    translate_fragment("<li>un\n<b>deux</b> <code>x</code><li><a>trois</a> | <a>quatre</a>", make_recorder(requests))
    assert requests == ["un <t1>deux</t1> %3$s", "trois", "| <t1>quatre</t1>"]


def test_extract_html_text_omits_markup():
    assert extract_html_text("<p>un</p><script>a</script><p>&eacute;") == "un é"


@seeded
@given(special_texts)
def test_translate_html_writes_a_translation_as_text(translation):
    expected = normalize_whitespace(f"a{translation}")
    element = lxml.html.fromstring(translate_fragment("<p title='mot'>mot</p>", lambda _: expected))
    assert (element.text, dict(element.attrib), len(element)) == (expected, {"title": expected}, 0)


@seeded
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_translate_html_preserves_any_markup(source):
    def normalize(text):
        return re.sub(r'[\s"]', "", html.unescape(text)).lower()

    assert translate_fragment(source, str) == source
    assert normalize(translate_fragment(source, lambda text: text.replace("x", "X"))) == normalize(source)


def test_html_file_is_written_in_its_declared_encoding(translate_bytes):
    content = '<meta charset="iso-8859-1"><p>{}</p>'
    result = translate_bytes("a.html", content.format("été").encode("cp1252"), lambda text: f"{text} 夏")
    assert result == content.format("été &#22799;").encode("cp1252")
