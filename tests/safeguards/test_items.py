import re

import pytest

from nmt_jax.safeguards.items import find_items
from tests.safeguards.fakes import make_profile


def find_item_texts(line, protect=(), **profile):
    items = find_items(line, make_profile(**profile), list(map(re.compile, protect)))
    return [line[item.start : item.end] for item in items]


@pytest.mark.parametrize(
    "template", ["Voir {} ici.", "Il aime {}, dit-il.", "« {} »", "请看{}吧。", "여기 {}를 보세요."]
)
@pytest.mark.parametrize(
    "item",
    [
        *("%count%", "%#@books@", "%L1", ":name", "$(PRODUCT_NAME)", "@(count)", "$t(menu.open)", "%<name>s", "[X5X]"),
        *("%1$s", "{{ a.b }}", "<%= name %>", "[[Main page]]", "@@USER@@", "__init__", "$1", "~/a/b.txt", "--force"),
        *("AF447", "B12", "COVID-19", "utf-8", "v1.2.3", "m²", "½", "4K", "1080p", "C++", "iPhone", "os.path", "f(x)"),
        *("jo@example.org", "#urgent", "a=b", "C:\\temp\\notes", "\\alpha", "20°C", "Σωκράτης"),
        *("1,85", "3–5", "12/05/2020", "+33 1 99 00 12 34", "1 500"),
        *("90 km/h", "0,5 kg", "20 °C", "± 2 mm", "< 5", "6'2\"", "2,5 milliards", "*|FNAME|*"),
    ],
)
def test_find_items_takes_a_whole_token_of_any_syntax(template, item):
    assert find_item_texts(template.format(item)) == [item]


@pytest.mark.parametrize(
    "line",
    [
        "Aujourd'hui, c'est-à-dire le 1er ou le 21e, à 17h45 ; n° 5 (peut-être)...",
        "A 20-year-old from the U.S. paid $50, i.e. 10%, and/or the 2nd file(s) — in the 1980s.",
        "¿Qué pasó? ¡Nada! «Sí»",
        "Er sagte: „Die E-Mail kam am 3. Mai.“",
        "他有3只猫，对吗？「是的」。",
        "वह घर गया। मैं 5 बजे आऊँगा।",
        "هل لديك 3 قطط؟ نعم، شكرا.",
        "-Viens ici,tout de suite...s'il te plaît !",
    ],
)
def test_find_items_leaves_plain_words_and_punctuation(line):
    assert find_item_texts(line) == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("L'A380 et l'{name}", ["A380", "{name}"]),
        ("B12's anti-COVID-19 and COVID-19-related work", ["B12", "COVID-19", "COVID-19"]),
        ("Il fait -5 ou +3,5 %.", ["-5", "+3,5"]),
        ("Merci :) ^^ bien;-)", [":)", "^^", ";-)"]),
        ("_du lait_ et *args", ["_", "_", "*args"]),
        ("![un chat](a.png) et [le livre][doc]", ["![", "](a.png)", "[", "][doc]"]),
        ("20 m<sup>2</sup> et H<sub>2</sub>O", ["m<sup>2</sup>", "H<sub>2</sub>O"]),
        ("pomme|pommes", ["|"]),
        ("&Ouvrir le fichier*", ["&", "*"]),
        ("La vitamine D de Jean P. Martin, à 5 m'a-t-il dit", ["D"]),
    ],
)
def test_find_items_separates_items_from_adjacent_words(line, expected):
    assert find_item_texts(line) == expected


def test_find_items_adds_the_matches_of_protect_patterns():
    assert find_item_texts("Ouvre Acme Studio et <a href='Acme'>.", ["Acme( Studio)?", "z*"]) == [
        "Acme Studio",
        "<a href='Acme'>",
    ]


def test_name_with_a_missing_letter_is_an_item_but_a_lowercase_word_is_mapped(translate):
    calls = []
    assert translate("Le cœur de Łukasz.", str, calls=calls, missing_characters="œŁł") == "Le coeur de Łukasz."
    assert calls[0][0].text == "Le coeur de Tom."


def test_missing_punctuation_is_mapped_for_the_model(translate):
    calls = []
    translate("L’ami dit « oui » – ou “non”, pages 3–5.", str, calls=calls, missing_characters="’«»“”–")
    assert calls[0][0].text == 'L\'ami dit "oui" - ou "non", pages 20.'
