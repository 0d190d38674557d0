import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax import Glossary, Translator
from tests.toys import WORDS


@pytest.fixture(scope="module")
def translator(trained_run):
    return Translator.load(trained_run)


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        ("Le MASQUE  facial, puis le masque.", ["face shield", "mask"]),
        ("Des masques démasqués.", []),
        ("L’hôpital, l'Hôpital", ["the hospital", "the hospital"]),
        ("un gel de masque facial", ["face shield"]),
        ("请戴口罩吧", ["mask"]),
        ("किताबें", []),
    ],
)
def test_glossary_find_matches_whole_words_ignoring_case_longest_first(text, targets):
    terms = {
        "masque": "mask",
        "Masque facial": "face shield",
        "l'hôpital": "the hospital",
        "口罩": "mask",
        "किताब": "book",
    }
    assert [match.target for match in Glossary(terms.items()).find(text)] == targets


def test_term_in_capitals_matches_only_capitals():
    glossary = Glossary([("SA", "Inc."), ("norme ISO", "ISO standard"), ("chat", "cat"), ("Chat", "tomcat")])
    matches = glossary.find("Sa norme iso, sa Norme ISO, le CHAT de Dupont SA")
    assert [match.target for match in matches] == ["ISO standard", "cat", "Inc."]


def test_target_term_replaces_its_source_word(translator):
    assert translator.translate("ant bee cat dog eel", glossary={"cat": "yak"}).startswith("eel dog yak")


@given(
    st.lists(st.sampled_from(WORDS[:5]), min_size=1, max_size=5),
    st.dictionaries(st.sampled_from(WORDS[:5]), st.sampled_from(["yak", "gnu owl", "zu", "é"]), max_size=2),
)
@settings(max_examples=40)
def test_each_term_appears_as_often_as_its_source_does(translator, words, glossary):
    translation = translator.translate(" ".join(words), glossary=glossary, raw=True)
    for target in set(glossary.values()):
        assert len(re.findall(rf"\b{target}\b", translation)) >= sum(glossary.get(word) == target for word in words)


@pytest.mark.parametrize("index", range(7, 12))
def test_long_sentence_is_not_split_inside_a_term(translator, index):
    words = (WORDS[:9] * 2)[:16]
    line = " ".join([*words[:index], "pig rat yak", *words[index:]])
    assert "zu" in translator.translate(line, glossary={"pig rat yak": "zu"}).lower()


def test_term_may_contain_a_number(translator):
    assert "zu 2019" in translator.translate("ant cat 2019 dog", glossary={"cat 2019": "zu 2019"})


def test_decode_applies_a_glossary_file_only_to_sentences_with_terms(command, trained_run, tmp_path):
    (tmp_path / "terms.csv").write_text("source;target\nCat;yak\n")
    flags = ["decode", "--model", trained_run, "--glossary", tmp_path / "terms.csv", "--sentence"]
    assert "yak" in command(*flags, "ant cat dog")[1]
    assert command(*flags, "ant bee dog")[1] == "dog bee ant\n"
