import pytest

from nmt_jax import Translator, UserError
from nmt_jax.server import ModelRegistry
from tests.marian_directories import LANGUAGES, write_marian_directory
from tests.pretrained_directories import write_m2m100_directory, write_t5_directory
from tests.server.fakes import FakeTranslator, make_service

TEXTS = {
    "de": "Ich möchte das Auto heute Morgen nicht waschen.",
    "en": "I do not want to wash the car this morning.",
    "fil": "Ayaw kong hugasan ang kotse ngayong umaga dahil pagod na ako.",
    "fr": "Je ne veux pas laver la voiture ce matin.",
}


def make_translator(*languages):
    return FakeTranslator(*languages, labels_output=True)


@pytest.fixture
def connect(start_server):
    """Starts a server for translators, and returns a function from a request to its direction or error message."""

    def start(*translators):
        client = start_server(make_service(*translators))

        def translate(source, target, text="text"):
            body = client.post("/translate", json={"q": text, "source": source, "target": target}).json()
            return body.get("error") or body["translatedText"]

        return translate

    return start


def test_source_and_target_are_resolved_as_a_pair(connect):
    translate = connect(
        make_translator("zh", "en"), make_translator("en", None, (), ("cmn_Hans", "cmn_Hant", "pob", "por"))
    )
    assert {translate(source, "en") for source in ("zh", "zh-Hans", "zt", "Chinese")} == {"zh>en"}
    targets = {"zh": "zh-Hans", "zt": "zh-Hant", "zh-TW": "zh-Hant", "pb": "pt-BR", "pt-BR": "pt-BR", "pt-PT": "pt"}
    assert {name: translate("en", name) for name in targets} == {name: f"en>{tag}" for name, tag in targets.items()}
    assert translate("en-GB", "en") == "text"
    assert "is not available as a target language from Chinese" in translate("zh", "zt")
    assert translate("ja", "ja") == "ja is not supported"


def test_a_multilingual_model_offers_every_pair_without_a_dedicated_model(connect):
    languages = ("deu_Latn", "eng_Latn", "fra_Latn")
    translators = make_translator(None, None, languages, languages), FakeTranslator("fr", "en")
    listed = {language.code: language.targets for language in ModelRegistry(translators).list_languages()}
    assert listed == {"fr": ["en", "de"], "en": ["de", "fr"], "de": ["en", "fr"]}
    translate = connect(*translators)
    assert [translate("fr", "de"), translate("auto", "fr", TEXTS["de"])] == ["fr>de", "de>fr"]
    assert translate("fr", "en", "one two") == "two one"


def test_list_languages_adds_the_codes_that_weblate_falls_back_to():
    listed = ModelRegistry([FakeTranslator("fr-CA", "zh-TW")]).list_languages()
    targets = ["zh-Hant", "zh-TW"]
    assert {item.code: item.targets for item in listed} == {"fr": targets, "fr-CA": targets, "zh-Hant": [], "zh-TW": []}


def test_auto_selects_tagalog_and_refuses_a_language_without_a_model(connect):
    translate = connect(make_translator("fr", "en"), make_translator("tl", "en"))
    assert [translate("auto", "en", TEXTS[code]) for code in ("fr", "fil", "en")] == ["fr>en", "tl>en", TEXTS["en"]]
    assert "German (de)" in translate("auto", "en", TEXTS["de"])
    mixed = [TEXTS["en"]] * 8
    assert translate("auto", "en", [*mixed, TEXTS["fr"]]) == [*mixed, "fr>en"]


@pytest.mark.parametrize("source", [None, "mul", "ee"])  # the classifier does not know Ewe
def test_auto_falls_back_to_a_model_whose_source_is_not_detectable(connect, source):
    translate = connect(make_translator("fr", "en"), make_translator(source, "en"))
    expected = ["fr>en", f"{source}>en", TEXTS["en"]]
    assert [translate("auto", "en", TEXTS[code]) for code in ("fr", "de", "en")] == expected


def test_a_model_without_languages_serves_any_pair(connect):
    translate = connect(make_translator(None, None))
    assert {translate("fr", "en"), translate("en", "en"), translate("auto", "en", TEXTS["en"])} == {"None>None"}


def test_registry_rejects_models_that_no_request_could_select():
    with pytest.raises(UserError, match="Two models translate fr to en"):
        ModelRegistry([FakeTranslator("fr", "en"), FakeTranslator("fr", "en")])
    with pytest.raises(UserError, match="--source-lang"):
        ModelRegistry([FakeTranslator("fr", "en"), FakeTranslator("fr", None)])


def test_registry_sets_the_language_token_of_a_marian_model(tmp_path):
    multilingual = Translator.load(write_marian_directory(tmp_path, languages=LANGUAGES))
    registry = ModelRegistry([multilingual, dedicated := FakeTranslator("fr", "en")])
    assert registry.list_languages()[0].targets == ["en", "es", "zh", "zh-Hans", "zh-Hant"]
    assert registry.get_translator("fr", "en") is dedicated
    for name, token in ("Spanish", "spa"), ("zh", "cmn_Hans"), ("zh-TW", "cmn_Hant"):
        assert registry.get_translator("fr", name).tokenizer.language_token == token


def test_registry_sets_both_languages_of_t5_and_nllb_models(tmp_path_factory):
    t5_directory, nllb_directory = map(tmp_path_factory.mktemp, ["t5", "nllb"])
    write_t5_directory(t5_directory, "t5")
    write_m2m100_directory(nllb_directory, "nllb")
    registry = ModelRegistry([Translator.load(t5_directory), Translator.load(nllb_directory)])
    assert registry.list_languages()[0].targets == ["de", "en", "zh", "zh-Hans", "zh-Hant"]
    t5, nllb = registry.get_translator("French", "de"), registry.get_translator("zt", "fr")
    assert (t5.source_lang, t5.target_lang) == ("fr", "de")
    assert (nllb.tokenizer.source_language_token, nllb.tokenizer.language_token) == ("zho_Hant", "fra_Latn")
