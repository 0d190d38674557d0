import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.errors import UserError
from tests.documents.translators import make_recorder


def make_srt(*cues):
    times = "00:00:{0:02},000 --> 00:00:{0:02},900"
    return "".join(f"{number}\n{times.format(number)}\n{cue}\n\n" for number, cue in enumerate(cues, 1))


def test_subtitle_sentence_over_several_cues_is_translated_whole(translate_text):
    model = {"Oui.": "Yes.", "Quand il pleut, je reste chez moi.": "When it rains, I stay at home.", "Bon.": "Good."}
    result = translate_text("a.srt", make_srt("Oui. Quand il pleut,", "<i>je reste\nchez moi.</i>", "Bon."), model.get)
    assert result == make_srt("Yes. When it rains,", "<i>I stay\nat home.</i>", "Good.")


def test_subtitle_line_with_only_a_number_belongs_to_its_sentence(translate_text):
    requests = []
    content = make_srt("Il est né en\n1984", "à Lyon.").replace("\n\n", "\n")
    result = translate_text("a.srt", content, make_recorder(requests))
    assert [len(sentence.split()) for sentence in requests] == [7]
    assert re.findall(r"(\d+)\n00:", result) == ["1", "2"]
    assert result.count("1984") == 1


def test_subtitle_speakers_sounds_and_unpunctuated_cues_are_separate_segments(translate_text):
    requests = []
    cues = ["[porte]", "- Tu viens\n- Non.", "♪ La mer ♪", "{\\an8}Attends !"]
    assert translate_text("a.srt", make_srt(*cues), make_recorder(requests)) == make_srt(*cues)
    assert translate_text("a.srt", make_srt("你好", "再见"), make_recorder(requests)) == make_srt("你好", "再见")
    assert set(requests) == {"porte", "Tu viens", "Non.", "La mer", "Attends !", "你好", "再见"}


def test_subtitle_short_translation_leaves_no_cue_empty(translate_text):
    assert translate_text("a.srt", make_srt("Il y\nen a", "beaucoup."), lambda _: "Lots.") == make_srt("Lots.", "…")


def test_subtitle_byte_order_mark_and_line_endings_are_preserved(translate_text):
    content = "\ufeff" + make_srt("été  ", "1984", "", "fin.").replace("\n", "\r\n").rstrip()
    assert translate_text("a.SRT", content) == content.upper()


def test_subtitle_legacy_encoding_must_be_specified(translate_text):
    content = make_srt("été").encode("cp1252")
    with pytest.raises(UserError, match=r"line 3.*--encoding"):
        translate_text("a.srt", content)
    assert translate_text("a.srt", content, encoding="cp1252") == make_srt("ÉTÉ")


def test_subtitle_missing_or_malformed_timing_is_refused(translate_text):
    with pytest.raises(UserError, match="line 6: invalid cue timing"):
        translate_text("a.srt", make_srt("Un.", "Deux.").replace("02,000 -->", "02,000 to"))
    with pytest.raises(UserError, match="no cue timing"):
        translate_text("a.srt", "Bonjour.\n")


PIECES = ["un", "Deux.", "et,", "<i>mot</i>", "- toi", "(bruit)", "猫。", "♪ la", "mot 3.", "a) b", "# c", "quoi ?"]
lines = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map(" ".join)
cues = st.lists(st.lists(lines, min_size=1, max_size=3).map("\n".join), min_size=1, max_size=6)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(cues, st.sampled_from([str, lambda _: "Ok", lambda text: f"so\n\n9 --> {text} then"]))
def test_subtitle_cues_stay_valid_for_any_translation(translate_text, cues, model):
    blocks = translate_text("a.srt", make_srt(*cues), model).removesuffix("\n\n").split("\n\n")
    assert [block.split("\n")[:2] for block in blocks] == [
        block.split("\n")[:2] for block in make_srt(*cues).split("\n\n")[:-1]
    ]
    assert all(block.count("<i>") == block.count("</i>") and block.count("-->") == 1 for block in blocks)
    if model is str:
        text = "".join(block.split("\n", 2)[2] for block in blocks)
        assert re.sub(r"[\s…♪]|</?i>", "", text) == re.sub(r"[\s♪]|</?i>", "", "".join(cues))


@pytest.mark.parametrize("language", ["en", "fr"])
def test_subtitle_real_files_keep_their_timings(translate_text, data_directory, language):
    content = (data_directory / f"formats/hf-course-01.{language}.srt").read_bytes().decode()
    assert translate_text("a.srt", content, str, (None, None)) == content
    result = translate_text("a.srt", content, languages=(None, None))
    timing = r"\d+\r?\n.* --> .*"
    assert re.findall(timing, result) == re.findall(timing, content)
    assert re.sub(timing, "", result).upper().split() == re.sub(timing, "", content).upper().split()
    assert sum(map(str.islower, result)) < sum(map(str.islower, content)) / 50


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["Il pleut.", "1984", "...", "♪♪", "Merci."], ["x x.", "1984", "...", "♪♪", "x."]),
        (["PAUL : Ferme.\nMARIE (off): Non"], ["PAUL : x.\nMARIE (off): x"]),
        (["- Paul: Ferme.\n- Marie: Non."], ["- Paul: x.\n- Marie: x."]),
        (["Attention : un chien."], ["x : x x."]),
        (["[La porte\nclaque] Qui ?", "(rires) Oui [bruit] non."], ["[x x\nx] x ?", "(x) x [x] x."]),
        (["Je pensais que...", "...tu partais."], ["x x x...", "...x x."]),
        (["<i>♪ La mer ♪</i>", "<i>PAUL : Oui.</i>"], ["<i>♪ x x ♪</i>", "<i>PAUL : x.</i>"]),
    ],
)
def test_subtitle_labels_sound_cues_and_wordless_cues_are_preserved(translate_text, cues, expected):
    result = translate_text("a.srt", make_srt(*cues), lambda text: re.sub(r"[^\W\d]+", "x", text))
    assert re.sub("(?<=x)\n(?=x)", " ", result) == re.sub("(?<=x)\n(?=x)", " ", make_srt(*expected))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_subtitle_byte_order_mark_overrides_the_encoding_option(translate_text, encoding):
    assert translate_text("a.srt", make_srt("été").encode(encoding), encoding="cp1252") == "\ufeff" + make_srt("ÉTÉ")


WEBVTT = """WEBVTT Titre
Language: fr

STYLE
::cue {{ color: red }}

NOTE Une note
sur deux lignes.

intro
00:01.000 --> 00:03.500 align:start
<v Marie>{}

fin
00:00:03.500 --> 00:00:06.000
{}
<v.loud Paul>{}</v>
"""


def test_webvtt_changes_only_cue_text(translate_text):
    model = {"Je pense que nous partons.": "I think that we leave.", "Toi & <t1>moi</t1>": "<t1>Me</t1> --> <you>"}
    content = WEBVTT.format("Je pense que", "nous partons.", "Toi &amp; <c.red>moi</c>")
    assert translate_text("a.vtt", content, str) == content
    expected = WEBVTT.format("I think", "that we leave.", "<c.red>Me</c> --&gt; &lt;you&gt;")
    assert translate_text("a.vtt", content, model.get) == expected.replace("Language: fr", "Language: en")


def test_webvtt_cue_may_start_with_a_whitespace_line(translate_text):
    content = "WEBVTT\n\n00:01.000 --> 00:02.000\n \n{}<00:00:01.500><c> {}</c>\n \nNOTE une note\n"
    assert translate_text("a.vtt", content.format("un", "mot")) == content.format("UN", "MOT")


def test_webvtt_without_its_signature_is_refused(translate_text):
    with pytest.raises(UserError, match="does not start with WEBVTT"):
        translate_text("a.vtt", make_srt("Oui."))
