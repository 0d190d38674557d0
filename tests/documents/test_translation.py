import pytest

from nmt_jax.documents import Code, CodeKind, Segment, read_document, translate_segments

BOLD = Code("<b>", CodeKind.START, "b"), Code("</b>", CodeKind.END, "b")
ORDERED = Code("~A", CodeKind.NAME, is_ordered=True), Code("~D", CodeKind.NUMBER, is_ordered=True)


def test_translate_segments_batches_distinct_texts_across_documents(tmp_path):
    (tmp_path / "a.json").write_text('{"menu": {"open": "Ouvrir", "items": ["Fermer"]}}')
    (tmp_path / "b.md").write_text("# Ouvrir\n")
    documents = [read_document(path, source_lang="fr", target_lang="en") for path in sorted(tmp_path.iterdir())]
    segments, batches = [segment for document in documents for segment in document.segments], []
    translations = translate_segments(segments, lambda texts: batches.append(texts) or list(map(str.upper, texts)))
    assert batches == [["Ouvrir", "Fermer"]]
    assert [segment.key for segment in segments] == ["menu.open", "menu.items.0", ""]
    assert documents[1].render(translations) == b"# OUVRIR\n"


@pytest.mark.parametrize(
    "translation", ["", "<t1>a</t1> %s", "</t1>a<t1> %s %d", "<t1>a</t1> %d %s", "<t1>a</t1> %s %d %d"]
)
def test_translate_segments_rejects_missing_added_or_reordered_codes(translation):
    segment = Segment(("un ", BOLD[0], "mot", BOLD[1], " ", ORDERED[0], " ", ORDERED[1]))
    assert translate_segments([segment], lambda _: [translation]) == {}
    assert segment in translate_segments([segment], lambda _: ["%s <t1>a</t1> %d"])


def test_translate_segments_keeps_text_that_looks_like_a_marker():
    segment = Segment(("un <t1> %s ", ORDERED[0], BOLD[0], "mot", BOLD[1]))
    translations = translate_segments([segment], lambda texts: [texts[0].replace("un", "a")])
    assert translations[segment].parts == ("a <t1> %s ", *segment.parts[1:])
