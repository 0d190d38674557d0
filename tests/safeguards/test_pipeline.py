import subprocess
import sys

import pytest

from nmt_jax.errors import UserError
from nmt_jax.safeguards import Query, translate_lines
from nmt_jax.safeguards.pipeline import MAX_CHARACTERS
from tests.safeguards.fakes import make_profile, make_search


def get_model_inputs(translate, line, **options):
    calls = []
    translate(line, str, calls=calls, **options)
    return [query.text for call in calls for query in call]


@pytest.mark.parametrize(
    "sentences",
    [
        ["j ai soif ."],
        ["j ai soif .", "tu as faim ?"],
        ["M. Roy et le Dr. Li sont là.", "Ça va ?", "Oui !"],
        ["Voir p. 12, cf. Dupont et J. R. Martin.", "Il en a sept.", "Tant mieux."],
        ["« Viens ! » dit-il.", "Elle a fait 35 pas.", "Bravo !", "Merci."],
        ["He left the U.S. Army for the U.K.", "Then he came back."],
        ["वह घर गया।", "मैं यहाँ हूँ।"],
    ],
)
def test_translate_lines_splits_sentences(translate, sentences):
    assert sorted(get_model_inputs(translate, " ".join(sentences))) == sorted(sentences)


def test_sentence_splitting_recognizes_dotted_ordinals_by_language(translate):
    assert len(get_model_inputs(translate, "Er kam am 3. Mai.", languages=("de", "en"))) == 1
    assert len(get_model_inputs(translate, "Il en a 3. Moi aussi.")) == 2


def test_space_between_sentences_follows_the_script(translate):
    pairs = {"你好。": "Hello.", "他说：“走吧！”": 'He said: "Go!"', "好吗？": "Okay?"}
    assert translate("".join(pairs), pairs.get) == " ".join(pairs.values())
    assert translate("Hello. Okay?", {english: chinese for chinese, english in pairs.items()}.get) == "你好。好吗？"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", ""),
        (" 3,141 -- %s 😀 ", " 3,141 -- %s 😀 "),
        ("\t Le chat dort.  Le chien mange.\r\n", "\t The cat sleeps.  The dog eats.\r\n"),
        ("- Le chat dort.\n2. Le chien mange.", "- The cat sleeps.\n2. The dog eats."),
        ("Le chat dort,\nle chien mange.", "The cat sleeps,\nthe dog eats."),
        ("OÙ EST LE CHAT DE %s ?", "WHERE IS THE CAT OF %s ?"),
        ("Le chat <i>(le chien)</i> dort.", "The cat <i>(the dog)</i> sleeps."),
        ("Fichier vide", "File empty"),
        ("Le fichier de %s", "The file of %s"),
        ("%s : le fichier « %s » est vide : %d", '%s: the file "%s" is empty: %d'),
        ("Le fichier %(name)s est dans {folder}.", "The file %(name)s is in {folder}."),
        ("Le chat est dans https://a.example/b_(c).", "The cat is in https://a.example/b_(c)."),
        (
            "Le fichier :file:`a. B` de <code>x y</code> est vide.",
            "The file :file:`a. B` of <code>x y</code> is empty.",
        ),
        ('Cliquez <a href="x>y">ici</a> pour continuer.', 'Click <a href="x>y">here</a> to continue.'),
        ("Cliquez [ici](a.html) pour **continuer**.", "Click [here](a.html) to **continue**."),
        ("La <b>voiture</b> <i>rouge</i> est ici.", "The <i>red</i> <b>car</b> is here."),
        ("<b>Le <i>chat</i> dort. Le chien</b> mange.", "<b>The <i>cat</i> sleeps. The dog</b> eats."),
        ("<li>Le chat dort.</li><li>Le chien mange.</li>", "<li>The cat sleeps.</li><li>The dog eats.</li>"),
        ("🎉 Le chat dort, 😀 le chien mange 🇫🇷. 👍🏽", "🎉 The cat sleeps, 😀 the dog eats 🇫🇷. 👍🏽"),
    ],
)
def test_translate_lines_restores_items_and_whitespace_in_position(translate, line, expected):
    assert translate(line) == expected


def test_long_sentence_is_split_between_clauses_and_rejoined(translate):
    calls = []
    result = translate("Le chat dort dans la voiture rouge, mais le chien mange le fichier.", max_tokens=9, calls=calls)
    assert result == "The cat sleeps in the red car, but the dog eats the file."
    assert [len(query.text.split()) for query in calls[0]] == [7, 6]


def test_colon_between_parts_takes_the_width_of_the_target_script(translate):
    assert translate("%s：文件", lambda _: "File.") == "%s: file."
    assert translate("Erreur : %s", lambda _: "错误。") == "错误：%s"


def test_repair_keeps_values_if_the_model_copies_no_surrogate(translate):
    def model(sentence):
        return {"le fichier": "The file.", "est vide": "Is empty."}.get(sentence.lower().strip("."), "What?")

    assert translate("Le fichier %s est vide.", model) == "The file %s is empty."


def test_only_named_placeholders_may_be_reordered(translate):
    def reverse_words(sentence):
        return " ".join(reversed(sentence.split()))

    assert translate("{a} voit {b}", reverse_words).lower() == "{b} voit {a}"
    assert translate("%s voit %d", reverse_words).lower() == "%s voit %d"


@pytest.mark.parametrize(
    ("languages", "number", "expected"),
    [
        (("fr", "en"), "3,141", "3.141"),
        (("fr", "en"), "1 234 567,5", "1,234,567.5"),
        (("fr", "en"), "1 000-2 000", "1,000-2,000"),
        (("en", "de"), "3,141.5", "3.141,5"),
        (("en", "fr"), "12,34,567", "12\u202f34\u202f567"),
        (("zh", "en"), "1234.5万", "12,345,000"),
        (("de", "en"), "12.05.2020", "12.05.2020"),
        (("fr", "en"), "192.168.100.200", "192.168.100.200"),
        ((None, "en"), "3,141", "3,141"),
        (("fr", "en"), "± 0,5 km/h", "± 0.5 km/h"),
        (("fr", "en"), "2,5 milliards", "2.5 billion"),
        (("fr", "en"), "2 billions", "2 trillion"),
        (("en", "de"), "1 billion", "1 Milliarde"),
        (("en", "fr"), "iOS 17.4", "iOS 17.4"),
    ],
)
def test_numbers_are_localized_for_the_target_language(translate, languages, number, expected):
    assert translate(f"Le {number} est ici.", languages=languages) == f"The {expected} is here."


@pytest.mark.parametrize(
    ("source", "hypothesis", "expected"),
    [
        ("Je vois.", "I see it, I see it, I see it, I see it.", "I see it."),
        ("Bien.", "很好很好很好很好。", "很好。"),
        ("Drôle.", "Hahahahaha!!!!!", "Haha!"),
        ("Non, non, non !", "No, no, no, no, no, no!", "No, no, no!"),
        ("Bonjour.", " . ", "Bonjour."),
        ("Le chien mignon.", "かわいいいぬ。", None),
        ("Un milliard...", "It's very, very big: 1,000,000,000...", None),
        (
            "返回日期时间格式的当前日期和时间。",
            "returns the current date and time formatted as a date and time .",
            None,
        ),
    ],
)
def test_repetitions_and_empty_output_are_repaired(translate, source, hypothesis, expected):
    assert translate(source, lambda _: hypothesis) == (expected or hypothesis)


@pytest.mark.parametrize(
    ("source", "hypothesis", "expected"),
    [
        ("Le chat a 83 ans.", "The cat is 80.", "Le chat a 83 ans."),
        ("Le taux est de 4,7 %.", "The rate is 45.", "Le taux est de 4.7 %."),
        ("Le chat a 3 ans.", "The cat is three.", "The cat is three."),
        ("Il est 17h45.", "It is 5:45.", "It is 5:45."),
    ],
)
def test_short_number_is_masked_only_if_the_model_changes_it(translate, source, hypothesis, expected):
    assert translate(source, lambda sentence: hypothesis if sentence == source else sentence) == expected


@pytest.mark.parametrize(
    ("line", "hypothesis", "expected"),
    [
        ("Supprimer « %s »", "Delete Tom.", 'Delete "%s"'),
        ("Fermer (%s)", "Close (Tom).", "Close (%s)"),
        ("Page 5", "Page 5.", "Page 5"),
        ("Ça coûte $1 500 ici.", "It costs 20 $ here.", "It costs $1,500 here."),
    ],
)
def test_translate_lines_removes_added_full_stop_or_currency_symbol(translate, line, hypothesis, expected):
    assert translate(line, lambda _: hypothesis) == expected


def test_tags_around_a_capitalized_word_prefer_a_capitalized_word(translate):
    pairs = {"Click Save now.": "Cliquez sur Enregistrer maintenant.", "Click now.": "Cliquez maintenant."}
    result = translate("Click <b>Save</b> now.", lambda sentence: pairs.get(sentence, "Sauvegarder"))
    assert result == "Cliquez sur <b>Enregistrer</b> maintenant."


@pytest.mark.parametrize(("model", "query_count"), [(str, 1), (lambda text: text.replace("B12", "B21"), 2)])
def test_model_that_learned_acronyms_gets_surrogates_only_if_it_alters_a_value(model, query_count):
    calls, line = [], "Le B12 et le B12-4 font 1,5 kg pour {name}."
    profile = make_profile(extra_tokens=["ABC"] * 100 + ["a"] * 100)
    [result] = translate_lines([line], make_search(model, calls), profile)
    assert (result.text, result.failed_checks) == (line.replace("1,5", "1.5"), ())
    assert calls[0] == [Query(line.replace("{name}", "Tom"))]
    assert len(calls) == query_count


def test_translate_lines_batches_all_lines_in_one_search(translate):
    calls = []
    translate(["Le chat dort.", "Le chien mange. Où est %s ?", "Cliquez <b>ici</b>.", "et le chat " * 20], calls=calls)
    assert len(calls) == 1


def test_translate_lines_keeps_more_items_than_masks_per_kind(translate):
    line = " ".join(f"le {{n{number}}}" for number in range(5000))
    assert translate(line, str) == line


def test_translate_lines_rejects_a_line_over_max_characters(translate):
    with pytest.raises(UserError, match="10,000,000 characters"):
        translate("a" * (MAX_CHARACTERS + 1))


def test_safeguards_import_loads_no_large_library():
    code = "import sys, nmt_jax.safeguards; print(*{'babel', 'jax', 'lxml', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_translate_lines_normalizes_spaces_in_queries(translate):
    calls = []
    translate("Le\xa0chat\u2009dort\u202f!", calls=calls)
    assert calls == [[Query("Le chat dort !")]]
