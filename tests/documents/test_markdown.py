import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.documents.translators import make_recorder, normalize_whitespace, seeded, special_texts

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TOKENS = [
    *"*_`[]()<>!|#\\ \n",
    "mot",
    " mot ",
    "\n\n",
    "\n> ",
    "\n- ",
    "**",
    "](url)",
    "    ",
    "\r\n",
    "&amp;",
    "<b>",
    "\n-|-\n",
]


def get_structure(text):
    tokens = [child for token in PARSER.parse(text) for child in (token, *(token.children or ()))]
    return [token.type for token in tokens if token.type not in ("text", "softbreak")]


@pytest.mark.parametrize(
    "expected",
    [
        "---\ntitle: mon guide\n---\n\n# UN TITRE #\n\nDEUX\n===\n",
        "```python\nfor nom in noms\n```\n\n    pip install\n\n<!-- note -->\n",
        "UN *MOT* __FORT__ ~~BARRÉ~~ `code` <https://a.org/b> <kbd>ctrl</kbd> <b title='NOM'>ICI</b>\n",
        'VOIR [LE LIVRE][doc], [ICI](a/b "TITRE") ET ![UNE *IMAGE*](a.png).\n\n[doc]: https://a.org\n',
        "| NOM | NOM |\n| --- | --- |\n| A \\| B | `c` |\n",
        "- [ ] FERMER\n- [x] OUVRIR\n  1. UN\n\n> [!note]\n> DEUX  \n> TROIS\r\n",
        '<div align="center">\n  <img alt="LOGO">\n</div>\n\n<div translate="no">\n\nacme\n\n</div>\n\nFIN\n',
        "UNE NOTE[^a] ET $x_i * y_j$ OU {{ page.nom }} \\*ICI\\*\n\n[^a]: LA NOTE\n\n:::tip\nMOT\n:::\n",
    ],
)
def test_markdown_changes_only_text(translate_text, expected):
    assert translate_text("a.md", expected.lower(), str) == expected.lower()
    assert translate_text("a.md", expected.lower()) == expected


def test_markdown_wrapped_paragraph_is_one_segment(translate_text):
    requests, content = [], "> - il faut **fermer\n>   la** porte\n"
    translate_text("a.md", content, make_recorder(requests))
    assert requests == ["il faut <t1>fermer la</t1> porte"]
    assert translate_text("a.md", content) == "> - IL FAUT **FERMER LA** PORTE\n"


def test_markdown_shortcut_reference_keeps_its_label(translate_text):
    assert translate_text("a.md", "le [livre]\n\n[livre]: a\n") == "LE [LIVRE][livre]\n\n[livre]: a\n"


@seeded
@given(special_texts, st.sampled_from(["mot", "# mot", "- mot", "| mot |\n|-|", "mot\n---", "[mot](a)"]))
def test_markdown_writes_a_translation_as_text(translate_text, translation, content):
    expected = normalize_whitespace(f"{translation}a{translation}")
    result = translate_text("a.md", content, lambda _: expected)
    assert get_structure(result) == get_structure(content)
    texts = [child.content for token in PARSER.parse(result) for child in token.children or ()]
    assert "".join(texts) == expected


@seeded
@given(st.lists(st.sampled_from(TOKENS), max_size=25).map("".join))
def test_markdown_structure_is_preserved_in_any_document(translate_text, content):
    assert translate_text("a.md", content, str) == content
    assert get_structure(translate_text("a.md", content)) == get_structure(content)
