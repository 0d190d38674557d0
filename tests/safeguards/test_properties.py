"""What must hold whatever the model writes."""

import random
import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from nmt_jax.safeguards import Check

PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, max_examples=200)
WORDS = [
    "le",
    "chat",
    "Dort",
    "très",
    "M.",
    "fin.",
    "quoi ?",
    "et,",
    "OUI",
    "猫",
    "好。",
    "Tom",
    "30",
    "बिल्ली",
    "«",
    "\n",
]
ITEMS = ["%s", "%d", "%(n)d", "{name}", "{{x}}", "`a. B`", "https://a.example/b?c=1", "jo@example.org", "👩‍👧", "<hr/>"]
ITEMS += ["<img src='a'/>", "1987", "&amp;"]
ITEMS += ["%count%", "[X5X]", "AF447", ":name", "$t(a.b)", "Σωκράτης", ";-)", "-2500", "%#@n@", "x86_64"]
NOISE = [
    "",
    " ",
    "no ",
    "no, ",
    "Tom",
    "Mary ",
    "30",
    "50 ",
    "2013 ",
    "%s",
    "{name}",
    "<b>",
    "</i>",
    "\n",
    "\U000f2000",
    ".",
]

texts = st.recursive(
    st.lists(st.sampled_from(WORDS * 2 + ITEMS), max_size=12).map(" ".join),
    lambda inner: (
        st.lists(inner, max_size=3).map(" ".join) | st.builds("<{0}>{1}</{0}>".format, st.sampled_from("bi"), inner)
    ),
    max_leaves=6,
)


def make_hostile_model(seed):
    def model(sentence):
        rng = random.Random(f"{seed} {sentence}")
        words = [word + " " for word in sentence.split() if rng.random() < 0.9]
        words += rng.choices(NOISE, k=rng.choice([0, 0, 3])) * rng.choice([1, 5])
        if rng.random() < 0.5:
            rng.shuffle(words)
        return "".join(words) if rng.random() < 0.9 else ""

    return model


models = st.integers(0, 999).map(make_hostile_model)


@PROPERTY_SETTINGS
@given(texts, models, st.integers(2, 30))
def test_items_occur_as_often_as_in_the_source_and_tags_nest(translate, line, model, max_tokens):
    result = translate(line, model, max_tokens)
    for item in [*ITEMS, "<b>", "</b>", "<i>", "</i>", "\n"]:
        assert result.count(item) == line.count(item)
    assert re.findall("%[sd]", result) == re.findall("%[sd]", line)
    etree.fromstring(f"<line>{result}</line>")


@PROPERTY_SETTINGS
@given(st.text() | st.text("ab É中。.!\n\t<>/{}%s`*[]()@:1 😀\U000f2000\U000f5000"), models, st.integers(2, 30))
def test_translate_lines_keeps_outer_whitespace_and_returns_words(translate, line, model, max_tokens):
    result = translate(line, model, max_tokens)
    if not any(map(str.isalnum, line)):
        assert result == line
    assert any(map(str.isalnum, result)) == any(map(str.isalnum, line))
    assert re.match(r"\s*", result)[0] == re.match(r"\s*", line)[0]
    assert re.match(r"\s*", result[::-1])[0] == re.match(r"\s*", line[::-1])[0]


@PROPERTY_SETTINGS
@given(texts, st.integers(2, 30))
def test_translate_lines_keeps_every_word_with_an_identity_model(translate, line, max_tokens):
    def get_letters(text):
        return re.findall(r"\w", re.sub("<.*?>|&amp;", "", text).lower())

    assert get_letters(translate(line, str, max_tokens)) == get_letters(line)


@PROPERTY_SETTINGS
@given(st.integers(1, 40), models, st.integers(2, 30))
def test_translation_has_no_repetition(translate, length, model, max_tokens):
    result = translate(" ".join(f"mot{number}" for number in range(length)), model, max_tokens)
    assert not re.search(
        r" ((?:\S+ )+)\1\1", f" {' '.join(re.findall(r'[0-9]+(?:[.,][0-9]+)+|[a-z0-9]+', result.lower()))} "
    )


@settings(PROPERTY_SETTINGS, max_examples=40)
@given(st.lists(texts, max_size=5), models)
def test_translate_lines_result_is_independent_of_other_lines(translate, lines, model):
    assert translate(lines, model, 8) == [translate(line, model, 8) for line in lines]


@PROPERTY_SETTINGS
@given(st.integers(1, 10**9), st.text("0123456789", min_size=3, max_size=5), st.sampled_from(" \xa0\u202f."), models)
def test_translate_lines_keeps_decimal_values(translate, whole, fraction, space, model):
    result = translate(f"Il reste {whole:,}".replace(",", space) + f",{fraction} litres ici.", model)
    assert len(re.findall(rf"(?<!\d){whole:,}\.{fraction}(?!\d)", result)) == 1


@PROPERTY_SETTINGS
@given(st.from_regex(r"[%$@#:&=~^]{1,2}[a-z]{3,6}[0-9]{0,2}[%@$#]?|[A-Z]{1,3}[0-9]{1,4}[a-z]?", fullmatch=True), models)
def test_translate_lines_keeps_a_token_of_unknown_syntax(translate, token, model):
    assert token in translate(f"Le chat de {token} dort ici.", model)


@PROPERTY_SETTINGS
@given(st.lists(st.integers(101, 999) | st.integers(-999, -1), min_size=1, max_size=3), models)
def test_short_numbers_keep_their_values(translate, values, model):
    result = translate("Il a " + " chats et ".join(map(str, values)) + " chiens.", model)
    assert not Counter(map(str, values)) - Counter(re.findall(r"-?\d+", result))


@PROPERTY_SETTINGS
@given(texts, models, st.integers(2, 30))
def test_only_omissions_and_added_numbers_can_remain_unrepaired(translate_detailed, line, model, max_tokens):
    [result] = translate_detailed([f"Il dit ({line}) et « la fin » :"], model, max_tokens)
    assert set(result.failed_checks) <= {Check.OMISSION, Check.NUMBERS}
