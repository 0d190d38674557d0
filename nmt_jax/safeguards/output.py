"""Removes what a model adds to a translation: repetitions, markup, line breaks and stray punctuation."""

import re

import regex

from nmt_jax.safeguards.punctuation import remove_unpaired_punctuation
from nmt_jax.safeguards.repetitions import remove_repetitions
from nmt_jax.safeguards.syntax import get_syntax_pattern
from nmt_jax.safeguards.verification import UNKNOWN_TOKEN
from nmt_jax.text.masks import MASK, MASKS
from nmt_jax.text.scripts import is_unspaced

_MAY_HAVE_SYNTAX = re.compile(rf"[^\w ,.?!'’\"()\xa0\u202f{MASKS}-]|www\.|_")
_SIGIL = re.compile(r"[%$@#](?=[a-zA-Z])|[{}<>\\`|]")
_CLOSERS = ")]\"'”’“»%€$ \xa0\u202f"
_FULL_STOP = re.compile(rf"(?:(?<=\w\w)|(?<=[\d{MASKS}{re.escape(_CLOSERS)}]))\s?\.(?=[\"”]?\Z)")  # not that of "p.m."


def clean_output(translation: str, source: str) -> str:
    """Both texts are masked."""

    def remove_if_added(match: regex.Match[str]) -> str:
        is_kept = match.lastgroup in ("number", "mask") or match[0] in source or match[0] == UNKNOWN_TOKEN
        return match[0] if is_kept else " "

    if _MAY_HAVE_SYNTAX.search(translation):
        translation = get_syntax_pattern().sub(remove_if_added, translation)
        translation = _SIGIL.sub(lambda sigil: sigil[0] if sigil[0] in source else " ", translation)
        translation = re.sub(r"[^\S\xa0\u202f]+", " ", translation)
    translation = remove_repetitions(remove_unpaired_punctuation(translation, source), source).strip()
    # Models take a label or a heading for a sentence.
    last_character = source.rstrip(_CLOSERS)[-1:]
    if (last_character.isalnum() and not is_unspaced(last_character)) or MASK.match(last_character):
        translation = _FULL_STOP.sub("", translation)
    return translation
