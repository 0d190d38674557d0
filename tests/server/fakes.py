"""A translator without a model, for server tests that need no trained one."""

from types import SimpleNamespace

import numpy as np

from nmt_jax.safeguards import Check, Translation
from nmt_jax.server import ModelRegistry, TranslationService


def encode_words(texts):
    return [[0] * (len(text.split()) + 1) for text in texts]


class FakeTranslator:
    """Reverses the words of a text. With `labels_output`, it returns its direction instead, such as "fr>en"."""

    config = SimpleNamespace(data=SimpleNamespace(source_length=16))

    def __init__(self, source_lang, target_lang, source_languages=(), target_languages=(), labels_output=False):
        self.source_lang, self.target_lang, self.labels_output = source_lang, target_lang, labels_output
        self.tokenizer = SimpleNamespace(
            source_languages=source_languages,
            target_languages=target_languages,
            directions=(),
            encode_sources=encode_words,
            encode_targets=encode_words,
        )

    def into(self, target, source=None):
        return FakeTranslator(source or self.source_lang, target, labels_output=self.labels_output)

    def translate_detailed(self, texts, **options):
        """A text with a digit fails the check of numbers."""
        label = self.labels_output and f"{self.source_lang}>{self.target_lang}"
        return [
            Translation(label or " ".join(reversed(text.split())), 0, (Check.NUMBERS,) * any(map(str.isdigit, text)))
            for text in texts
        ]

    def translate_n_best(self, texts, count, **options):
        """The alternative is the text itself, so a text of one word has none."""
        return [
            [best] if best.text == text else [best, Translation(text, -1)]
            for text, best in zip(texts, self.translate_detailed(texts), strict=True)
        ]

    def align(self, source, translation):
        return SimpleNamespace(weights=np.eye(len(translation.split()) + 1, len(source.split()) + 1))


def make_service(*translators):
    return TranslationService(ModelRegistry(translators))
