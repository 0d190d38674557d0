"""The safeguards around a fake model, for tests that need no trained one."""

import re

from nmt_jax.safeguards import Alphabet, Candidate, ModelProfile, translate_lines

# Enough tokens to make each of these scripts learned. Greek is not.
_TOKENS = ["a", "猫", "か", "カ", "ब", "ж", "한", "ب"]
_DICTIONARY = {
    **{"le": "the", "la": "the", "et": "and", "est": "is", "de": "of", "pour": "to", "dans": "in", "mais": "but"},
    **{"chat": "cat", "chien": "dog", "dort": "sleeps", "mange": "eats", "voiture": "car", "rouge": "red"},
    **{"cliquez": "click", "ici": "here", "continuer": "continue", "fichier": "file", "vide": "empty", "où": "where"},
}


def translate_word_for_word(sentence):
    """Like a small model: it knows lowercase only, drops unusual characters, and always writes a whole sentence."""
    words = re.sub(r"[^\w ,.?!'()]", "", sentence)
    words = re.sub(r"^\w", lambda first: first[0].lower(), words) if not words.startswith("Tom") else words
    text = re.sub(r"\w+", lambda word: _DICTIONARY.get(word[0], word[0]), words).replace("car red", "red car").strip()
    return text[:1].upper() + text[1:] + "." * text[-1:].isalnum()


def count_tokens(texts):
    """An ideograph, or up to eight other characters, is a token."""
    return [len(re.findall(r"[一-鿿]|[^\s一-鿿]{1,8}", text)) for text in texts]


def make_profile(languages=("fr", "en"), max_tokens=40, missing_characters="", extra_tokens=()):
    alphabet = Alphabet(lambda: [*_TOKENS, *extra_tokens], missing_characters.__contains__, None)
    return ModelProfile(*languages, alphabet, count_tokens, count_tokens, max_tokens)


def make_search(model, calls=None):
    """`model` maps one sentence to its translation, or to a list of hypotheses. `calls` records each batch."""

    def search(queries):
        if calls is not None:
            calls.append(queries)
        outputs = [model(query.text) for query in queries]
        return [
            [Candidate(text, -1.0) for text in ([output] if isinstance(output, str) else output)] for output in outputs
        ]

    return search


def make_translate(model, languages=("fr", "en"), max_tokens=40):
    """Returns a function like `Translator.translate` for lists."""
    profile = make_profile(languages, max_tokens)
    return lambda texts, **options: [
        translation.text for translation in translate_lines(texts, make_search(model), profile, **options)
    ]
