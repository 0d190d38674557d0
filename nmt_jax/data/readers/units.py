"""Reads formats in which each translation unit has its own language tags, such as translation memories."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from nmt_jax.data.corpus import Corpus, NotACorpusError, Pair
from nmt_jax.data.readers.direction import (
    CorpusSide,
    DirectionRequest,
    SkipCounts,
    choose_direction,
    make_multilingual_error,
)
from nmt_jax.text.languages import get_language_code

# Text by language tag. A skipped unit has its tags but no text.
TranslationUnit = dict[str, str]

_SAMPLE_UNIT_COUNT = 1_000


def open_units(
    name: str,
    read_units: Callable[[SkipCounts], Iterator[TranslationUnit]],
    request: DirectionRequest,
    source_tag: str | None,
) -> Corpus:
    """`source_tag` is the tag of the source language that the file declares."""
    tags, has_variants = _scan_tags(read_units(Counter()), request)
    tags.sort(
        key=lambda tag: (not CorpusSide(tag).is_labelled(source_tag), not CorpusSide(tag).is_language(source_tag))
    )

    @cache
    def get_side_key(tag: str) -> str:
        return tag.lower() if has_variants else get_language_code(tag) or tag.lower()

    sides: dict[str, CorpusSide] = {}
    for tag in tags:
        sides.setdefault(get_side_key(tag), CorpusSide(tag, get_language_code(tag)))
    if len(sides) < 2:
        found = f"only {tags[0]}" if tags else "no translation units"
        raise NotACorpusError(f"{name} holds {found}. Export it again with both languages.")
    default_reason = "as the file declares" if source_tag else "since the first language is the source"
    direction = choose_direction(name, list(sides.values()), request, default_reason)
    source_key, target_key = (list(sides)[index] for index in (direction.source, direction.target))

    def read_pairs(skipped: SkipCounts) -> Iterator[Pair]:
        for unit in read_units(skipped):
            texts = {get_side_key(tag): text.strip() for tag, text in unit.items()}
            if not (request.source or request.target) and (new_keys := texts.keys() - sides.keys()):
                raise make_multilingual_error(name, [*sides.values(), *map(CorpusSide, sorted(new_keys))])
            source, target = texts.get(source_key), texts.get(target_key)
            if source and target:
                yield source, target
            elif any(texts.values()):
                skipped["untranslated"] += 1

    return direction.build_corpus(read_pairs)


def _scan_tags(units: Iterator[TranslationUnit], request: DirectionRequest) -> tuple[list[str], bool]:
    """Returns the tags in order of appearance, and whether any unit has two variants of a language, such as en-GB.

    Reads beyond the sample only while a requested language has not appeared.
    """
    tags: dict[str, str | None] = {}
    has_variants = False
    requested_codes = {get_language_code(name) for name in (request.source, request.target) if name}
    for count, unit in enumerate(units):
        languages = {tag: get_language_code(tag) or tag for tag in unit}
        tags |= languages
        has_variants |= len(set(languages.values())) < len(unit)
        if count >= _SAMPLE_UNIT_COUNT and len(tags) > 1 and requested_codes <= set(tags.values()):
            break
    return list(tags), has_variants
