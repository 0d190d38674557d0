"""A translator without a model, which records what it is asked."""

from nmt_jax.errors import UserError
from nmt_jax.safeguards import Check, Translation
from tests.documents.translators import convert_to_uppercase


class UppercaseTranslator:
    """A text with "doute" scores low, "trou" fails a check, "perdu" loses its codes and "refus" raises."""

    def __init__(self, source_lang="fr", target_lang="en"):
        self.source_lang, self.target_lang = source_lang, target_lang
        self.batches = []

    def translate_detailed(self, texts, **options):
        if any("refus" in text for text in texts):
            raise UserError("The line is too long.")
        self.batches += [texts] if texts else []
        return [
            Translation(
                "lost" if "perdu" in text else convert_to_uppercase(text),
                -2.0 if "doute" in text else -0.1,
                (Check.OMISSION,) * ("trou" in text),
            )
            for text in texts
        ]

    def translate_n_best(self, texts, count, **options):
        return [[best, Translation("other", -3.0)][:count] for best in self.translate_detailed(texts)]
