import pytest

from nmt_jax import Glossary
from nmt_jax.safeguards import Check
from nmt_jax.safeguards.verification import verify_translation
from tests.safeguards.fakes import make_profile, translate_word_for_word


@pytest.mark.parametrize(
    ("languages", "source", "translation", "expected"),
    [
        ("fr en", "Il a 43 chats.", "He has forty-three cats.", None),
        ("fr en", "Il a 40 chats.", "He has forty-three cats.", Check.NUMBERS),
        ("fr en", "Il a 17 chats.", "He has 5 cats.", Check.NUMBERS),
        ("fr en", "Il a 3 chats.", "He has 3 cats, 3 cats.", Check.NUMBERS),
        ("fr en", "Il a 3 chats.", "He has some cats.", Check.NUMBERS),
        ("fr en", "Il a des chats.", "He has 30 cats.", Check.NUMBERS),
        ("fr en", "Il a trente chats.", "He has 30 cats.", None),
        ("fr en", "Il a trente chats.", "He has 13 cats.", Check.NUMBERS),
        ("fr en", "Viens à 17h00.", "Come at 5 p.m.", None),
        ("fr en", "Viens à 17h30.", "Come at 5:30 a.m.", Check.NUMBERS),
        ("fr en", "Le 1er jour.", "The first day.", None),
        ("en de", "He has 21 cats.", "Er hat einundzwanzig Katzen.", None),
        ("en ru", "He has 2 cats.", "У него две кошки.", None),
        ("en zh", "It has 5 million.", "它有500万。", None),
        ("zh en", "5月3日见。", "See you on May 3.", None),
        ("fr en", "Prends 5 % ici.", "Take 5 here.", Check.ITEMS),
        ("fr en", "Il dit « oui ».", "He says 'yes'.", None),
        ("fr en", "Il dit « oui ».", 'He says "yes.', Check.PUNCTUATION),
        ("zh en", "他（我的朋友）来了。", "He, my friend, has come.", Check.PUNCTUATION),
        ("fr en", "Attends…", "Wait.", Check.PUNCTUATION),
        ("fr en", "Il est parti à la gare, mais elle est restée.", "He left.", Check.OMISSION),
        ("fr en", "Qu'est-ce que c'est ?", "What's that?", None),
        ("fr en", "Il est ici.", "He is \ufffd here.", Check.UNKNOWN_TOKEN),
    ],
)
def test_verify_translation_names_the_failed_check(languages, source, translation, expected):
    assert verify_translation(source, translation, make_profile(languages.split())) == {expected} - {None}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("« Le chat dort. Le chien mange. »", '"The cat sleeps. The dog eats."'),
        ("Le chat « rouge » dort [ici].", 'The cat "red" sleeps [here].'),
        ("Le fichier :", "The file:"),
        ("Le chat dort… mais le chien mange…", "The cat sleeps… but the dog eats…"),
        ("Le chat & le chien", "The cat & the dog"),
        ("Le chat dort|Le chien mange", "The cat sleeps|The dog eats"),
        ("La voiture {% if a %}rouge{% endif %} est ici.", "The {% if a %}red{% endif %} car is here."),
        ("Le chat DORT DANS LA voiture.", "The cat sleeps in the car."),
    ],
)
def test_repair_restores_what_the_model_drops(translate_detailed, line, expected):
    [result] = translate_detailed([line], translate_word_for_word)
    assert (result.text, result.failed_checks) == (expected, ())


def test_quotation_marks_take_the_style_of_the_target_language(translate):
    assert translate('"Le chat dort. Le chien mange."', languages=("en", "de")) == "„The cat sleeps. The dog eats.“"
    assert translate('Un écran de 27" ici.', str, languages=("en", "de")) == 'Un écran de 27" ici.'


def test_repair_translates_an_omitted_clause_separately(translate):
    line = "Le chat dort, mais le chien mange dans la voiture."
    result = translate(line, lambda sentence: translate_word_for_word(sentence.split(",")[0]))
    assert result == "The cat sleeps, but the dog eats in the car."


def test_unknown_token_takes_the_next_hypothesis_or_is_reported(translate_detailed):
    [repaired] = translate_detailed(["Le chat dort."], lambda _: ["The \ufffd sleeps.", "The cat sleeps."])
    [reported] = translate_detailed(["Le chat dort."], lambda _: "The \ufffd sleeps.")
    assert (repaired.text, repaired.failed_checks) == ("The cat sleeps.", ())
    assert (reported.text, reported.failed_checks) == ("The \ufffd sleeps.", (Check.UNKNOWN_TOKEN,))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("La voiture est ici.", "The Škoda® is here."),
        ("Le chien est dans le fichier.", "The <Enter> is in the www.example.com."),
        ("Le chat de {user} est ici.", "The tomcat of {user} is here."),
        ("Chat est ici.", "Tomcat is here."),
        ("Le {chat} et %chat% dort.", "The {chat} and %chat% sleeps."),
    ],
)
def test_glossary_terms_are_whole_and_match_no_item_or_surrogate(translate, line, expected):
    terms = {"voiture": "Škoda®", "chien": "<Enter>", "fichier": "www.example.com", "chat": "tomcat", "Tom": "Thomas"}
    assert translate(line, find_terms=Glossary(terms.items()).find) == expected


@pytest.mark.parametrize(("word", "expected"), [("coeur", ()), ("cancer", (Check.UNKNOWN_TOKEN,))])
def test_word_that_replaces_an_unknown_token_is_reported_unless_equivalent(translate_detailed, word, expected):
    [result] = translate_detailed(["The heart."], lambda _: ["Le c\ufffdur.", f"Le {word}."])
    assert (result.text, result.failed_checks) == (f"Le {word}.", expected)


def test_glossary_term_in_another_case_needs_no_constrained_search(translate):
    calls, glossary = [], Glossary([("santé", "World Health")])
    result = translate("La santé va.", lambda _: "The world health is ok.", calls=calls, find_terms=glossary.find)
    assert (result, len(calls)) == ("The World Health is ok.", 1)


def test_repair_inserts_glossary_term_if_the_model_ignores_its_input(translate):
    result = translate(
        "Le chat dort ici.", lambda _: "Whatever it is.", find_terms=Glossary([("chat", "Garfield")]).find
    )
    assert result.count("Garfield") == 1


def test_glossary_term_is_not_joined_to_the_previous_word(translate):
    result = translate("Vois le chat.", lambda _: 'See the"cat.', find_terms=Glossary([("chat", "cat")]).find)
    assert result == "See the cat."
