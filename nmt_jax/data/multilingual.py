"""Finds the language pairs in several corpora, and groups them by translation direction."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from nmt_jax.data.corpus import Corpus, MultilingualCorpusError, NotACorpusError, concatenate_corpora
from nmt_jax.data.readers.direction import make_unlabelled_error
from nmt_jax.errors import UserError
from nmt_jax.text.languages import choose_language, get_language_tag

ALL_DIRECTIONS = "all"

type Direction = tuple[str, str]
"""The tags of the source and the target language."""

type OpenCorpus = Callable[[Sequence[str], str | None, str | None], Corpus]
"""Opens files in a source and a target language, which may be unspecified."""


def parse_directions(names: Sequence[str]) -> list[Direction]:
    """Returns the distinct directions in `names`, or an empty list for `all`.

    >>> parse_directions(["DE:en,French:en", "deu:en"])
    [('de', 'en'), ('fr', 'en')]
    """
    names = [item.strip() for name in names for item in re.split("[,;]", name) if item.strip()]
    if [name.lower() for name in names] == [ALL_DIRECTIONS]:
        return []
    directions = []
    for name in names or [""]:
        source, target = map(get_language_tag, name.partition(":")[::2])
        if not source or not target or source == target:
            raise UserError(f"--directions takes `all`, or pairs of two languages such as de:en, got {name!r}.")
        directions.append((source, target))
    return list(dict.fromkeys(directions))


def open_language_pairs(files: Sequence[str], open_files: OpenCorpus, languages: Sequence[str]) -> Iterator[Corpus]:
    """Yields a corpus for each language pair in `files`. If they have several, only for those among any `languages`."""
    try:
        corpus = open_files(files, None, None)
        has_pairs = sum(map(all, corpus.read())) > 0  # a translation memory may reveal a third language only now
    except MultilingualCorpusError as error:
        if len(files) > 1:
            for file in files:
                yield from open_language_pairs([file], open_files, languages)
            return
        labels = [label for label in error.languages if not languages or choose_language(label, languages)]
        for source, target in itertools.combinations(labels, 2):
            with contextlib.suppress(NotACorpusError):
                corpus = open_files(files, source, target)
                if all(corpus.get_languages()) and any(map(all, corpus.read())):
                    yield corpus
        return
    if not all(corpus.get_languages()):
        raise make_unlabelled_error(corpus.name)
    if not has_pairs:
        raise UserError(f"{corpus.name} has no pair with text on both sides. `nmt-jax data` shows what it holds.")
    yield corpus


def list_directions(corpora: Sequence[Corpus]) -> list[Direction]:
    """Returns both directions of each corpus."""
    pairs = (corpus.get_languages() for corpus in corpora)
    return sorted({(source, target) for pair in pairs for source, target in (pair, pair[::-1]) if source and target})


def group_by_direction(corpora: Sequence[Corpus], directions: Sequence[Direction]) -> dict[Direction, Corpus]:
    """Returns the concatenated corpora of each direction that has any. A corpus serves both of its directions."""
    languages = sorted({language for direction in directions for language in direction})
    groups: dict[tuple[str | None, ...], list[Corpus]] = {direction: [] for direction in directions}
    for corpus in corpora:
        key = tuple(choose_language(tag or "", languages) for tag in corpus.get_languages())
        groups.get(key, []).append(corpus)
        groups.get(key[::-1], []).append(corpus.reverse())
    return {direction: concatenate_corpora(groups[direction]) for direction in directions if groups[direction]}
