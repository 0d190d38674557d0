"""Splits a sentence at its best boundaries, and joins the translations of the parts into one sentence."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from math import ceil
from typing import NamedTuple

from nmt_jax.safeguards.context import CountTokens
from nmt_jax.safeguards.punctuation import localize_punctuation
from nmt_jax.safeguards.steps import Step, TranslateStep, gather_steps
from nmt_jax.text.masks import MASK, VALUE
from nmt_jax.text.scripts import is_unspaced
from nmt_jax.text.words import LETTER, WORD, adapt_separator

# Words that open a clause or a phrase, in some widely translated languages. Others are split by punctuation alone.
_CONJUNCTIONS = """
    and but or because which who that when while if although after before since unless where whereas
    et mais ou car parce qui que qu dont où quand lorsque lorsqu si alors puisque tandis afin après avant
    und aber oder weil dass wenn y pero porque cuando aunque e ma perché che quando mas maar omdat и но что
"""
_PREPOSITIONS = "in for with from by on at during dans pour avec par sur sans selon lors depuis für mit con para por"
_WORD_SCORES = dict.fromkeys(_PREPOSITIONS.split(), 1.0) | dict.fromkeys(_CONJUNCTIONS.split(), 2.0)
_PUNCTUATION_SCORES = (
    dict.fromkeys(",，،、)）", 3.0) | dict.fromkeys("(（–—", 2.5) | dict.fromkeys(";:；：؛.!?…。！？", 4.0)
)
_MIN_CLAUSE_SCORE = 1.5
_SPACE = re.compile(r"(?<![\s«])\s++(?![»;:!?%])")  # not the one that French puts inside its punctuation


class Boundary(NamedTuple):
    offset: int
    score: float  # how good a split point it is; below -1 inside a compound word


def find_boundaries(text: str, start: int, end: int) -> Iterator[Boundary]:
    """Each offset between two words at which `text` can be split."""
    for left, right in pairwise(WORD.finditer(text, start, end)):
        gap = text[left.end() : right.start()]
        score = max(_PUNCTUATION_SCORES.get(character, 0) for character in gap or " ") + _WORD_SCORES.get(right[0], 0)
        if space := _SPACE.search(gap):
            yield Boundary(left.end() + space.end(), score - (len(left[0]) <= 3 and gap == " ") / 2)
        elif is_unspaced(left[0]) or is_unspaced(right[0]) or is_unspaced(gap):
            yield Boundary(left.end() + len(gap.rstrip("“‘（(「『《")), score - 0.5)
        elif gap or MASK.match(left[0]) or MASK.match(right[0]):
            yield Boundary(right.start(), -3)


def split_to_fit(text: str, size: int, measure_sizes: CountTokens, max_size: int) -> list[str]:
    """Parts that add up to `text`. Only a part with no boundary exceeds `max_size`."""
    if size <= max_size:
        return [text]
    max_length = max(1, len(text) * max_size // size)
    offsets = [0]
    while (remaining := len(text) - offsets[-1]) > max_length:
        start, window = offsets[-1], max_length
        boundaries: list[Boundary] = []
        while not boundaries and window < 2 * remaining:
            boundaries, window = list(find_boundaries(text, start, start + window + 1)), window * 2
        if not boundaries:
            break
        offsets.append(_select_boundary(boundaries, start, remaining / ceil(remaining / max_length)))
    if len(offsets) == 1:
        return [text]
    parts = [text[start:end] for start, end in pairwise([*offsets, len(text)])]
    sizes = measure_sizes([_format_as_sentence(part) for part in parts])
    subparts = (split_to_fit(part, size, measure_sizes, max_size) for part, size in zip(parts, sizes, strict=True))
    return list(chain.from_iterable(subparts))


def split_at_best_clause(text: str) -> list[str]:
    """Two parts, or `[text]` if it has no clause boundary."""
    boundaries = [boundary for boundary in find_boundaries(text, 0, len(text)) if boundary.score >= _MIN_CLAUSE_SCORE]
    if not boundaries:
        return [text]
    offset = _select_boundary(boundaries, 0, len(text) / 2)
    return [text[:offset], text[offset:]]


def translate_parts(parts: list[str], target_lang: str | None, translate: TranslateStep) -> Step[str]:
    """Translates each part that has words as a sentence, then undoes the capitals and full stops that this adds."""
    steps = (translate(_format_as_sentence(part)) for part in parts if LETTER.search(part))
    translations = yield from gather_steps(steps)
    pending, all_translations = iter(translations), "".join(translations)
    output: list[str] = []
    previous = ""
    for index, part in enumerate(parts):
        prefix, core, suffix = _split_edge_punctuation(part)
        if LETTER.search(part):
            translation = next(pending).lstrip(",，;: ")
            if core[0].islower() or (index and not core[0].isupper()):
                translation = _lowercase_initial(translation, core)
            if (suffix or index < len(parts) - 1) and core[-1] not in ".!?…。！？":
                translation = translation.rstrip(" .。!?！？,，;:")
            localized_prefix, localized_suffix = (
                localize_punctuation(marks, translation, target_lang) for marks in (prefix, suffix)
            )
            translation = localized_prefix + " " * localized_prefix.endswith(":") * ("：" in prefix) + translation
            translation += localized_suffix.rstrip()
        elif any(map(str.isalnum, core)) or (VALUE.search(core) and core[0] not in "«„"):
            translation = core
        else:
            translation = localize_punctuation(core, all_translations, target_lang).rstrip()
        if output and not (prefix or core).startswith(tuple(":;：；,，、")):  # French puts a space before a colon
            separator = _get_separator(previous, part)
            source_end = part[:1] if VALUE.match(previous[-1:]) else previous[-1:]
            output.append(adapt_separator(separator, source_end, output[-1], translation) if translation else separator)
        output.append(translation)
        previous = part if translation else part.strip()
    return "".join(output)


def _select_boundary(boundaries: list[Boundary], start: int, ideal_length: float) -> int:
    return max(
        boundaries, key=lambda boundary: boundary.score - 4 * abs(boundary.offset - start - ideal_length) / ideal_length
    ).offset


def _get_separator(previous: str, part: str) -> str:
    """The whitespace between two source parts. Quotation marks bring their own, and an elision needs one."""
    if previous.strip() == "«" or part.strip() == "»":
        return ""
    if re.search(r"[^\W\d]['’]\Z", previous[-2:]):
        return " "
    return previous[len(previous.rstrip()) :] or part[: len(part) - len(part.lstrip())]


def _split_edge_punctuation(part: str) -> tuple[str, str, str]:
    """The punctuation that links a part to the previous one, the rest, and what links it to the next."""
    if part.strip() in ("«", "»"):
        return "", part, ""
    part = part.strip()
    if not LETTER.search(part):
        return "", part, ""
    rest = re.sub(r"\A[\s,，、;；:：.)）/–—-]+", "", part)
    core = rest.rstrip(" \xa0\u202f,，،、;；:：(（/-–—")
    return part[: len(part) - len(rest)], core, rest[len(core) :]


def _format_as_sentence(part: str) -> str:
    core = _split_edge_punctuation(part)[1]
    return core[:1].title() + core[1:] if len(core[:1].title()) == 1 else core


def _lowercase_initial(translation: str, source: str) -> str:
    """Removes a capital that only marks the start of a sentence."""
    word = re.split(r"\W", translation, maxsplit=1)[0]
    source_words = WORD.findall(source)
    # "l'Angleterre" gives "England".
    follows_article = len(source_words) > 1 and len(source_words[0]) <= 3 and source_words[1].istitle()
    is_name = word == "I" or not word.istitle() or word in source_words or (len(word) > 4 and follows_article)
    return translation if is_name else translation[0].lower() + translation[1:]
