"""The corpora of a multilingual run, and their temperature sampling."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from nmt_jax.config.schema import Config, DataConfig
from nmt_jax.data.corpus import Corpus, Pair
from nmt_jax.data.multilingual import group_by_direction, list_directions, open_language_pairs, parse_directions
from nmt_jax.data.selection import select_multilingual_pairs
from nmt_jax.errors import UserError
from nmt_jax.inference.translator import Translator
from nmt_jax.tokenization.language_selection import select_languages
from nmt_jax.tokenization.tokenizer import Tokenizer, split_direction
from nmt_jax.training.corpora import (
    TOKENIZER_SAMPLE_SIZE,
    Corpora,
    Part,
    get_selection_options,
    hash_corpora,
    open_configured_corpus,
    sample_pairs,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MultilingualCorpora:
    """The counterpart of `Corpora` for `data.directions`. Each key is a direction, such as "de:en"."""

    train: dict[str, Corpus]
    valid: dict[str, Corpus]
    tests: dict[str, Corpus]

    @classmethod
    def open(cls, data: DataConfig) -> Self:
        if data.mix or data.monolingual:
            raise UserError("--directions takes neither --mix nor --monolingual. Give each parallel corpus to --train.")
        if not data.train:
            raise UserError("--directions needs corpora. Give each with --train.")
        train = open_by_direction(data.train, data, needs_all=True)
        data = replace(data, directions=tuple(train))
        return cls(train, open_by_direction(data.valid, data), open_by_direction(data.test, data))

    def list_language_pairs(self) -> list[tuple[str | None, str | None]]:
        return list(map(split_direction, self.train))

    def compute_fingerprint(self) -> str:
        return hash_corpora(hashlib.sha256(" ".join(self.train).encode()), [*self.train.values(), *self.valid.values()])

    def select_parts(self, data: DataConfig, scratch_directory: Path) -> tuple[list[Part], str]:
        """Returns a part for each direction, the largest first, and the fingerprint."""
        reverse_names = {name: ":".join(split_direction(name)[::-1]) for name in self.train}
        # Both directions of a language pair share one selection, and so one validation set.
        names = [name for name, reverse in reverse_names.items() if name < reverse or reverse not in self.train]
        valids, tests = ([split.get(name) for name in names] for split in (self.valid, self.tests))
        trains = [replace(self.train[name], name=f"{self.train[name].name} ({name})") for name in names]
        options = get_selection_options(data, scratch_directory)
        selected = select_multilingual_pairs(trains, valids, tests, hold_out=data.hold_out, **options)
        selections = dict(zip(names, selected, strict=True))
        selections = {name: selections.get(name) or selections[reverse_names[name]].reverse() for name in self.train}
        max_count = max(selection.count for selection in selections.values())
        parts = [
            Part(selection, (selection.count / max_count) ** (1 / data.temperature), name)
            for name, selection in sorted(selections.items(), key=lambda item: -item[1].count)
        ]
        total_weight = sum(part.weight for part in parts)
        log.info(f"Sampling {', '.join(f'{part.direction} {part.weight / total_weight:.0%}' for part in parts)}.")
        return parts, self.compute_fingerprint()


def open_corpora(data: DataConfig, has_fixed_languages: bool) -> Corpora | MultilingualCorpora:
    return MultilingualCorpora.open(data) if data.directions else Corpora.open(data, has_fixed_languages)


def open_by_direction(
    files: Sequence[str] | Sequence[Sequence[str]], data: DataConfig, needs_all: bool = False
) -> dict[str, Corpus]:
    """Opens `files` for each of `data.directions` that they have. They must have one or, with `needs_all`, all."""
    if not files:
        return {}

    def open_files(names: Sequence[str], source: str | None, target: str | None) -> Corpus:
        pair_data = replace(data, source_lang=source or data.source_lang, target_lang=target or data.target_lang)
        needs_labels = not (data.source_lang and data.target_lang)
        corpus = open_configured_corpus(names, pair_data, has_fixed_languages=False, needs_labels=needs_labels)
        assert corpus
        return corpus

    requested = parse_directions(data.directions)
    languages = [language for direction in requested for language in direction]
    groups = [group for group in files if not isinstance(group, str)] or [list(map(str, files))]
    corpora = [corpus for group in groups for corpus in open_language_pairs(group, open_files, languages)]
    available = list_directions(corpora)
    grouped = group_by_direction(corpora, requested or available)
    missing = [direction for direction in requested if direction not in grouped]
    if not grouped or (missing and needs_all):
        missing_names, names = (", ".join(map(":".join, directions)) for directions in (missing, available))
        raise UserError(
            f"There are no pairs for {missing_names or 'any direction'} in {', '.join(map(' and '.join, groups))}.\n"
            f"Add a corpus, or change --directions{f': these files have {names}' if names else ''}."
        )
    return {":".join(direction): corpus for direction, corpus in grouped.items()}


def select_direction(translator: Translator, direction: str) -> Translator:
    """Returns `translator` set to `direction`, which is "" in a run without `data.directions`."""
    source_lang, target_lang = split_direction(direction)
    return translator.into(target_lang, source_lang) if direction else translator


def select_tokenizer(config: Config, tokenizer: Tokenizer, direction: str) -> Tokenizer:
    """The same for a tokenizer."""
    return select_languages(config, tokenizer, *split_direction(direction))[1] if direction else tokenizer


def sample_directions(parts: Sequence[Part], seed: int) -> list[Pair]:
    """Returns a sample for the tokenizer in the proportions of training, so that a small language gets subwords."""
    pairs_per_weight = min(parts[0].selection.count, TOKENIZER_SAMPLE_SIZE / sum(part.weight for part in parts))
    pairs = []
    for part in parts:
        size = max(100, round(part.weight * pairs_per_weight))
        sample = sample_pairs([part.selection], seed, size)
        pairs += sample * max(1, round(size / len(sample)))
    return pairs
