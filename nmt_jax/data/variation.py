"""Source variation: data augmentation that rewrites sources in informal spelling."""

import re

from nmt_jax.text.normalizers import strip_accents

_SEPARATOR = re.compile(r"[^\w.!?]+")
_TERMINATOR = re.compile(r"[.!?]")


def simplify_spelling(text: str) -> str:
    """Removes capitals, accents and the final full stop.

    >>> simplify_spelling("J'ai déjà soif.")
    "j'ai deja soif"
    """
    return strip_accents(text.lower()).removesuffix(".")


def separate_words(text: str) -> str:
    """Removes capitals and accents, and replaces punctuation other than sentence terminators with spaces.

    >>> separate_words("J'ai déjà soif.")
    'j ai deja soif .'
    """
    return _SEPARATOR.sub(" ", _TERMINATOR.sub(r" \g<0>", strip_accents(text.lower()))).strip()


SOURCE_VARIANTS = (simplify_spelling, separate_words)
