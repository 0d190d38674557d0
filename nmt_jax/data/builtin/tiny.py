"""A small French-English corpus for offline trials. It is model-written: phrases, combined by a toy grammar."""

import functools
import itertools
import random
import re
from collections.abc import Iterator

from nmt_jax.data.corpus import Pair


def _parse_table(text: str) -> list[list[str]]:
    return [entry.strip().split("|") for entry in text.split(",")]


# French, English, the verb form (an index into the tables below), and the adjective's suffix.
_SUBJECTS = _parse_table(
    """je|I|0|, tu|you|1|, il|he|2|, elle|she|2|e, nous|we|3|s, vous|you|4|s, ils|they|5|s, elles|they|5|es,
    mon frère|my brother|2|, ma sœur|my sister|2|e, ton père|your father|2|, ta mère|your mother|2|e,
    le médecin|the doctor|2|, la voisine|the neighbour|2|e, les enfants|the children|5|s, mes amis|my friends|5|s"""
)
_BE = ("suis", "es", "est", "sommes", "êtes", "sont")
_HAVE = ("ai", "as", "a", "avons", "avez", "ont")
_WANT = ("veux", "veux", "veut", "voulons", "voulez", "veulent")
_VERB_SUFFIXES = ("e", "es", "e", "ons", "ez", "ent")
_ADJECTIVES = _parse_table("fatigué|tired, content|happy, prêt|ready, occupé|busy, seul|alone, fâché|angry, perdu|lost")
_FEELINGS = _parse_table("soif|thirsty, faim|hungry, froid|cold, chaud|hot, peur|afraid, sommeil|sleepy, raison|right")
_TIMES = _parse_table(
    "|, aujourd'hui|today, ce soir|tonight, maintenant|now, ce matin|this morning, le lundi|on Mondays"
)
_VERBS = _parse_table(
    "aim|like, regard|look at, cherch|look for, dessin|draw, trouv|find, lav|clean, vol|steal, gard|keep"
)
_OBJECTS = _parse_table(
    """le chat|the cat, le chien|the dog, la maison|the house, la voiture|the car, le livre|the book,
    la table|the table, le chat noir|the black cat, la voiture rouge|the red car, la petite maison|the small house,
    le vieux livre|the old book, le chien blanc|the white dog, la grande table|the big table, mon vélo|my bicycle,
    ton vélo bleu|your blue bicycle, les fleurs|the flowers, les fleurs jaunes|the yellow flowers"""
)


@functools.cache
def generate_splits() -> dict[str, list[Pair]]:
    pairs = sorted(set(_generate_pairs()))
    random.Random(0).shuffle(pairs)
    return {"train": pairs}


def _generate_pairs() -> Iterator[Pair]:
    for (french, english, person, agreement), negative in itertools.product(_SUBJECTS, (False, True)):
        for verb, complement, predicate in _generate_predicates(int(person), agreement, negative):
            words = [french, *(["ne", verb, "pas"] if negative else [verb]), complement]
            yield _format_sentence(_apply_elision(" ".join(words))), _format_sentence(f"{english} {predicate}")


def _generate_predicates(form: int, agreement: str, negative: bool) -> Iterator[tuple[str, str, str]]:
    """Yields a French verb, its complement, and the English predicate."""
    be = {0: "am", 2: "is"}.get(form, "are") + " not" * negative
    do = ("does not " if form == 2 else "do not ") * negative
    suffix = "s" if form == 2 and not negative else ""
    for french_time, english_time in _TIMES:
        for french, english in _ADJECTIVES:
            yield _BE[form], f"{french}{agreement} {french_time}", f"{be} {english} {english_time}"
        for french, english in _FEELINGS:
            yield _HAVE[form], f"{french} {french_time}", f"{be} {english} {english_time}"
    for (stem, verb), (french_object, english_object) in itertools.product(_VERBS, _OBJECTS):
        head, space, particle = verb.partition(" ")
        yield stem + _VERB_SUFFIXES[form], french_object, f"{do}{head}{suffix}{space}{particle} {english_object}"
        yield _WANT[form], f"{stem}er {french_object}", f"{do}want{suffix} to {verb} {english_object}"


def _apply_elision(french: str) -> str:
    return re.sub(r"\b([jn])e (?=[aeêo])", r"\1'", french)


def _format_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:].rstrip()}."
