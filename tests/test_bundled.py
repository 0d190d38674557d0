from pathlib import Path

import sacrebleu

import nmt_jax
from nmt_jax import Translator


def test_bundled_model_is_small_and_translates_source_variants():
    assert sum(path.stat().st_size for path in Path(nmt_jax.__file__).with_name("bundled").iterdir()) <= 12e6
    translations = Translator.load("bundled").translate(["J'ai soif.", "j ai soif .", "J'AI SOIF."])
    assert translations == ["I'm thirsty.", "I'm thirsty.", "I'M THIRSTY."]


def test_bundled_model_reaches_the_bleu_of_its_model_card(data_directory):
    sources, references = (
        (data_directory / f"tatoeba-fr-en/test.{language}").read_text("utf-8").splitlines() for language in ("fr", "en")
    )
    assert sacrebleu.corpus_bleu(Translator.load("bundled").translate(sources), [references]).score >= 50
