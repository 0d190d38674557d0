import json
import zipfile

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_jax.errors import UserError
from nmt_jax.project import Pretranslator, TranslationMemory
from tests.documents.translators import seeded, special_texts
from tests.project.fakes import UppercaseTranslator

TMX = (
    '<tmx><header srclang="fr"/><body><tu><tuv xml:lang="fr"><seg>{}</seg></tuv>'
    '<tuv xml:lang="en"><seg>{}</seg></tuv></tu></body></tmx>'
)


def make_pretranslator(*pairs, target_lang="en"):
    return Pretranslator(UppercaseTranslator(target_lang=target_lang), TranslationMemory(pairs))


def translate_file(pretranslator, name, text):
    return pretranslator.translate_file(name, content=text.encode()).content.decode()


@pytest.mark.parametrize(
    ("source", "target", "line", "expected"),
    [
        ("Enregistrer", "Save", "  Enregistrer ", "  Save "),
        ("Été ?", "Summer?", "E\u0301te\u0301\xa0?", "Summer?"),
        ("un deux", "one\ntwo", "un deux", "one two"),
        ("Page 2 sur 30", "Of 30, page 2", "Page 7 sur 9", "Of 9, page 7"),
        ("Pèse 2,5 kg", "Weighs 2.5 kg", "Pèse 1 200,75 kg", "Weighs 1,200.75 kg"),
        ("{a} voit %(b)s", "%(b)s is seen by {a}", "{{x}} voit %s", "%s is seen by {{x}}"),
        ("Voir <b>ici</b>", "See <b>here</b>", 'Voir <a href="2">ici</a>', 'See <a href="2">here</a>'),
        ("Les 2 chats, salle 5", "Both cats, room 5", "Les 2 chats, salle 6", "Both cats, room 6"),
    ],
)
def test_memory_match_is_used_without_the_model(source, target, line, expected):
    pretranslator = make_pretranslator((source, target))
    [result] = pretranslator.translate_lines([line])
    assert (result.translation, result.origin, result.needs_review) == (expected, "memory", False)
    assert pretranslator.translator.batches == []


@pytest.mark.parametrize(
    ("source", "target", "line"),
    [
        ("Enregistrer", "Save", "enregistrer"),
        ("Les 2 chats", "Both cats", "Les 3 chats"),
        ("À 17 heures", "At 5 p.m.", "À 18 heures"),
        ("Page 2 sur 2", "Of 2, page 2", "Page 1 sur 9"),
        ("Le 21 mai", "May 21st", "Le 22 mai"),
        ("Un MP3", "An MP3", "Un MP4"),
        ("Voir 3 chats", "See 3 cats", "Voir %s chats"),
        ("Voir %s et %s", "See %2$s and %1$s", "Voir {a} et {b}"),
    ],
)
def test_memory_match_whose_values_cannot_be_replaced_is_not_used(source, target, line):
    assert make_pretranslator((source, target)).translate_lines([line])[0].origin == "model"


def test_doubtful_memory_match_needs_review():
    pairs = ("Mai", "Май"), ("Mai", "Мая"), ("Voir 2 livres", "2 книги")
    results = make_pretranslator(*pairs, target_lang="ru").translate_lines(["Mai", "Voir 5 livres", "Voir 3 livres"])
    assert [(result.translation, result.failed_checks) for result in results] == [
        ("Май", ("ambiguous_match",)),
        ("5 книги", ("plural_agreement",)),
        ("3 книги", ()),
    ]


def test_memory_match_for_several_plural_forms_needs_review():
    pretranslator = make_pretranslator(("%d livre", "%d книга"), ("%d livres", "%d книги"), target_lang="ru")
    content = '#, c-format\nmsgid "%d livre"\nmsgid_plural "%d livres"\nmsgstr[0] ""\n'
    assert polib.pofile(translate_file(pretranslator, "a.po", content))[0].fuzzy


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.md", "Voir [ici](a.md)\n\n**Fin**\n", "See [here](a.md)\n\n**The \\<end\\>**\n"),
        ("a.html", "<p>Voir <i>ici</i><p>Fin", "<p>See <i>here</i><p>The &lt;end&gt;"),
        ("a.strings", 'a = "%@ à 100%%";', 'a = "100%% of %@";'),
        ("a.json", '"{n, plural, one {# an} other {# ans}}"', '"{n, plural, one {# year} other {# years}}"'),
    ],
)
def test_memory_match_takes_the_codes_and_escapes_of_its_document(name, content, expected):
    pretranslator = make_pretranslator(
        ("Voir <b>ici</b>", "See <b>here</b>"),
        ("Fin", "The <end>"),
        ("%s à 100%%", "100%% of %s"),
        ("{x, plural, one {# an} other {# ans}}", "{x, plural, one {# year} other {# years}}"),
    )
    assert translate_file(pretranslator, name, content) == expected


def test_catalog_reuses_its_own_translations_with_the_same_context_first():
    def make_entry(context, msgid, msgstr, flags=""):
        return f'{flags}msgctxt "{context}"\nmsgid "{msgid}"\nmsgstr "{msgstr}"\n\n'

    approved = make_entry("a", "Lire %s", "Read %s") + make_entry("b", "Lire %s", "Play %s")
    approved += make_entry("a", "Fin", "End") + make_entry("a", "Non", "Nope", "#, fuzzy\n")
    unfilled = make_entry("b", "Lire {x}", "") + make_entry("c", "Fin", "") + make_entry("c", "Non", "")
    entries = polib.pofile(translate_file(make_pretranslator(("Fin", "Fine")), "a.po", approved + unfilled))[4:]
    assert [(entry.msgstr, entry.fuzzy) for entry in entries] == [("Play {x}", False), ("End", False), ("NON", True)]
    assert entries[1].tcomment == "nmt-jax: memory, confidence 1.00"


def test_read_takes_files_directories_and_archives_with_their_inline_codes(tmp_path):
    (tmp_path / "a").mkdir()
    tags = '<bpt i="1">&lt;b></bpt>{}<ept i="1">&lt;/b></ept> <ph x="2"/>'
    (tmp_path / "a/a.tmx").write_text(TMX.format("Voir " + tags.format("ici"), "See " + tags.format("here")))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.csv", "en,fr\nSave,Enregistrer\n")
    memory = TranslationMemory.read([tmp_path / "a", tmp_path / "b.zip"], "fr", "en")
    results = Pretranslator(UppercaseTranslator(), memory).translate_lines(["Voir <i>ici</i> %s", "Enregistrer"])
    assert [result.translation for result in results] == ["See <i>here</i> %s", "Save"]


def test_read_keeps_the_contexts_of_a_catalog(tmp_path):
    entry = 'msgctxt "{}"\nmsgid "M"\nmsgstr "{}"\n\n'.format
    (tmp_path / "en.po").write_text(entry("mardi", "T") + entry("mercredi", "W"))
    pretranslator = Pretranslator(UppercaseTranslator(), TranslationMemory.read(tmp_path, "fr", "en"))
    entries = polib.pofile(translate_file(pretranslator, "a.po", entry("mercredi", "") + entry("mars", "")))
    assert [(entry.msgstr, entry.fuzzy) for entry in entries] == [("W", False), ("T", True)]


def test_read_refuses_a_memory_without_translations(tmp_path):
    (tmp_path / "a.po").write_text('#, fuzzy\nmsgid "un"\nmsgstr "one"\n')
    with pytest.raises(UserError, match="no approved translation"):
        TranslationMemory.read(tmp_path / "a.po", "fr", "en")


def test_translate_n_best_gives_a_memory_match_one_entry():
    results = make_pretranslator(("un", "one")).translate_n_best(["un", "deux"], 2)
    assert [[text for text, _ in result.n_best] for result in results] == [["one"], ["DEUX", "other"]]


@seeded
@given(special_texts, special_texts, st.integers(0, 99))
def test_any_memory_unit_leaves_a_json_file_valid(source, target, number):
    pretranslator = make_pretranslator((f"mot {source} 1", f"word {target} 1"))
    assert list(json.loads(translate_file(pretranslator, "a.json", json.dumps({"a": f"mot {source} {number}"})))) == [
        "a"
    ]
