import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.text.languages import (
    choose_language,
    get_language_code,
    get_language_tag,
    is_language_group,
    is_same_language,
    parse_language_label,
)


@pytest.mark.parametrize(
    "name",
    ["fr", "FR", "fr-FR", "fr_CA", "fra", "fre", "French", " french ", "Français", "French (Canada)", "fra_Latn"],
)
def test_get_language_code_accepts_any_spelling(name):
    assert get_language_code(name) == "fr"


@pytest.mark.parametrize(
    ("name", "code"),
    [("cmn", "zh"), ("zh-Hant-TW", "zh"), ("中文", "zh"), ("iw", "he"), ("sr@latin", "sr"), ("toba_batak", "bbc")],
)
def test_get_language_code_drops_script_and_region(name, code):
    assert get_language_code(name) == code


@pytest.mark.parametrize("name", ["", "xx", "und", "source", "src", "tgt", "txt", "French fries", "x-klingon", "12"])
def test_get_language_code_rejects_other_names(name):
    assert get_language_code(name) is None


def test_parse_language_label_rejects_rare_three_letter_codes():
    assert get_language_code("aaa") == "aaa"
    assert parse_language_label("aaa") is None
    assert parse_language_label("yue") == "yue"


def test_is_same_language_equates_norwegian_codes_but_not_none():
    assert is_same_language("nb", "no")
    assert not is_same_language("nb", "nn")
    assert not is_same_language(None, None)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(max_size=12) | st.text("abinrsxz-_@.(", max_size=9))
def test_language_code_and_tag_are_idempotent(name):
    code = get_language_code(name)
    assert code is None or get_language_code(code) == code
    tag = get_language_tag(name)
    assert tag is None or get_language_tag(tag) == tag


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("zh_tw", "zh-TW"),
        ("zt", "zh-Hant"),
        ("Chinese (Traditional)", "zh-Hant"),
        ("Brazilian Portuguese", "pt-BR"),
        ("sr_RS.UTF-8@latin", "sr-Latn-RS"),
        ("de_DE@euro", "de-DE"),
        ("jap", "ja"),
    ],
)
def test_get_language_tag_keeps_script_and_region(name, tag):
    assert get_language_tag(name) == tag


@pytest.mark.parametrize(
    ("requested", "choices", "expected"),
    [
        ("sr@latin", "srp_Cyrl srp_Latn", "srp_Latn"),
        ("sr", "srp_Latn srp_Cyrl", "srp_Cyrl"),
        ("pt", "pob por", "por"),
        ("pt-PT", "pob por", "por"),
        ("zh-TW", "zho_Hans yue_Hant", None),
        ("no", "nno_Latn nob_Latn", "nob_Latn"),
        ("Arabic", "ary_Arab arb_Arab", "arb_Arab"),
        ("nonsense", "fra mystery", None),
    ],
)
def test_choose_language_returns_the_closest_compatible_choice(requested, choices, expected):
    assert choose_language(requested, choices.split()) == expected


def test_is_language_group_tells_families_from_rare_languages():
    assert [is_language_group(tag) for tag in ("zle", "mul", "bzs", "fr")] == [True, True, False, False]
