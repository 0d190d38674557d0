"""A translation memory: approved translations, looked up by their source text."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from nmt_jax.documents.markers import remove_added_control_characters, split_affixes
from nmt_jax.documents.segments import Languages, Parts, Segment, join_parts, normalize_parts
from nmt_jax.errors import UserError
from nmt_jax.file_io.keyed_text import KeyedText
from nmt_jax.project.values import changes_plural_category, insert_codes, make_skeleton, replace_values, split_values

# The checks that a match can fail. It is still used, and is marked for review.
AMBIGUOUS_MATCH, PLURAL_AGREEMENT = "ambiguous_match", "plural_agreement"


class Match(NamedTuple):
    parts: Parts
    failed_checks: tuple[str, ...] = ()


class TranslationMemory:
    """A source that is listed twice keeps its first target. One that is a `KeyedText` belongs to that context first."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.targets: dict[str, str] = {}  # by normalized source
        self._sources_by_skeleton: dict[str, str] = {}
        self._ambiguous_sources: set[str] = set()
        self._pairs_by_key: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._contexts: dict[str, TranslationMemory] = {}
        for source, target in pairs:
            if isinstance(source, KeyedText) and source.key:
                self._pairs_by_key[source.key].append((str(source), target))
            else:
                self._add_unit(source, target)
        # A context's special translation, such as that of an abbreviated "May", casts no doubt on the general one.
        keyed_pairs = chain.from_iterable(self._pairs_by_key.values())
        for source, target in [pair for pair in keyed_pairs if normalize_text(pair[0]) not in self.targets]:
            self._add_unit(source, target)

    @classmethod
    def read(
        cls, paths: str | Path | Sequence[str | Path], source_lang: str | None, target_lang: str | None
    ) -> "TranslationMemory":
        """Reads bilingual files, directories or zip archives in any corpus format. The languages are the model's."""
        from nmt_jax.data.readers import open_corpus

        names = [str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))
        corpora = [open_corpus([name], source_lang, target_lang, of_model=True, keeps_codes=True) for name in names]
        memory = cls(pair for corpus in corpora for pair in corpus.read())
        if not memory.targets:
            raise UserError(f"{', '.join(names)}: no approved translation found. `nmt-jax data` shows the contents.")
        return memory

    def select_context(self, key: str) -> "TranslationMemory | None":
        """The units of one context, if it has any."""
        if key in self._pairs_by_key and key not in self._contexts:
            self._contexts[key] = TranslationMemory(self._pairs_by_key[key])
        return self._contexts.get(key)

    def may_match_line(self, line: str) -> bool:
        """A quick test that spares most lines of plain text the lookups below."""
        source = normalize_text(line)
        return source in self.targets or make_skeleton(source) in self._sources_by_skeleton

    def find_exact_match(self, segment: Segment) -> Match | None:
        for prefix, body, suffix in _list_variants(segment):
            # A unit from a catalog has its escapes, such as `%%`, and one from elsewhere does not.
            for text in dict.fromkeys([join_parts(body, segment.escape_text), join_parts(body)]):
                if target := self.targets.get(source := normalize_text(text)):
                    parts = _complete_parts(segment, prefix, insert_codes(target, body), suffix)
                    if segment.accepts(parts):
                        return Match(parts, (AMBIGUOUS_MATCH,) * (source in self._ambiguous_sources))
        return None

    def find_adapted_match(self, segment: Segment, languages: Languages) -> Match | None:
        """A unit that differs only in numbers, placeholders or tags, with those of `segment` in their positions."""
        for prefix, body, suffix in _list_variants(segment):
            skeleton, values = split_values(body)
            for text in dict.fromkeys([segment.escape_text(skeleton), skeleton]) if values else ():
                source = self._sources_by_skeleton.get(normalize_text(text))
                if not (source and (adapted := replace_values(source, self.targets[source], values, languages))):
                    continue
                if segment.accepts(parts := _complete_parts(segment, prefix, adapted, suffix)):
                    checks = (AMBIGUOUS_MATCH,) * (source in self._ambiguous_sources)
                    checks += (PLURAL_AGREEMENT,) * changes_plural_category(source, values, languages.target)
                    return Match(parts, checks)
        return None

    def _add_unit(self, source: str, target: str) -> None:
        source, target = normalize_text(source), target.strip()
        if not (source and target):
            return
        if self.targets.setdefault(source, target) != target:
            self._ambiguous_sources.add(source)
        elif skeleton := make_skeleton(source):
            self._sources_by_skeleton.setdefault(skeleton, source)
        if "{" in source and ("plural" in source or "select" in source):
            from nmt_jax.documents.messages import pair_icu_branches

            for branch in pair_icu_branches(source, target):  # in a document, each is a segment
                if branch[0] != source:
                    self._add_unit(*branch)


def normalize_text(text: str) -> str:
    """Texts match regardless of their kind of whitespace and their Unicode normal form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _list_variants(segment: Segment) -> Iterator[tuple[Parts, Parts, Parts]]:
    """The segment as a prefix, the body to look up and a suffix: whole, and then without the codes around it."""
    first, last = (part if isinstance(part, str) else "" for part in (segment.parts[0], segment.parts[-1]))
    yield (first.removesuffix(first.lstrip()),), segment.parts, (last.removeprefix(last.rstrip()),)
    if len(segment.parts) > 1:
        yield split_affixes(segment.parts)


def _complete_parts(segment: Segment, prefix: Parts, body: Parts, suffix: Parts) -> Parts:
    def convert_text(text: str) -> str:
        return segment.unescape_text(remove_added_control_characters(text, segment.text))

    return normalize_parts(
        [*prefix, *(convert_text(part) if isinstance(part, str) else part for part in body), *suffix]
    )
