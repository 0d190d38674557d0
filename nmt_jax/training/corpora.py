"""Opens the corpora that a run's settings name, and selects their training pairs."""

import collections
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmt_jax.config.schema import DataConfig
from nmt_jax.data.corpus import Corpus, Pair, concatenate_corpora
from nmt_jax.data.monolingual import extract_target_sentences, open_monolingual
from nmt_jax.data.readers import open_corpus
from nmt_jax.data.selection import Selection, select_pairs
from nmt_jax.errors import UserError

TOKENIZER_SAMPLE_SIZE = 100_000  # pairs


@dataclass(frozen=True)
class Part:
    """A part of the training data. Each epoch has all of a run's first part, and a sample of each other."""

    selection: Selection
    weight: float = 1  # its pairs per pair of the first part
    direction: str = ""  # such as "de:en", in a run with `data.directions`
    is_back_translation: bool = False  # until the stages have run, its sources are copies of its targets


@dataclass(frozen=True)
class Corpora:
    train: Corpus
    valid: Corpus | None
    test: Corpus | None
    mix: list[Corpus]
    monolingual: list[Corpus]

    @classmethod
    def open(cls, data: DataConfig, has_fixed_languages: bool) -> Self:
        """The other corpora take the languages of the training corpus."""
        if not (train := open_configured_corpus(data.train, data, has_fixed_languages)):
            raise UserError("There is nothing to train on. Give a corpus with --train, or data.train in the config.")
        if len(data.mix_weights) not in (0, len(data.mix)) or not all(0 < weight <= 100 for weight in data.mix_weights):
            raise UserError("Give each corpus of --mix one --mix-weight, above 0 and at most 100, or give none.")
        source_tag, target_tag = train.get_languages()
        data = replace(data, source_lang=source_tag, target_lang=target_tag)
        mix = [corpus for files in data.mix if (corpus := open_configured_corpus(files, data))]
        monolingual = [open_monolingual(name, train, data.encoding, data.force) for name in data.monolingual]
        valid, test = (open_configured_corpus(files, data) for files in (data.valid, data.test))
        return cls(train, valid, test, mix, monolingual)

    @property
    def tests(self) -> dict[str, Corpus]:
        return {"": self.test} if self.test else {}

    def list_language_pairs(self) -> list[tuple[str | None, str | None]]:
        return [self.train.get_languages()]

    def compute_fingerprint(self) -> str:
        """Hashes the text of all corpora but the test set, so that their files may move."""
        return hash_corpora(hashlib.sha256(), [self.train, self.valid, *self.mix, *self.monolingual])

    def select_parts(self, data: DataConfig, scratch_directory: Path) -> tuple[list[Part], str]:
        """Returns the cleaned corpora and the fingerprint. Only the main corpus gives a held-out validation set."""
        digest, options = hashlib.sha256(), get_selection_options(data, scratch_directory)
        train = replace(self.train, read=lambda: _read_and_hash(digest, self.train))  # which saves a pass
        main = select_pairs(train, self.valid, self.test, hold_out=data.hold_out, **options)
        valid = replace(self.train, read=lambda: iter(main.valid)) if main.valid else None
        parts = [Part(main)]
        for corpus, weight in zip(self.mix, data.mix_weights or itertools.repeat(1), strict=False):
            parts.append(Part(select_pairs(corpus, valid, self.test, hold_out=False, **options), weight))
        if self.monolingual:
            valid, test = (corpus and extract_target_sentences(corpus) for corpus in (valid, self.test))
            selection = select_pairs(concatenate_corpora(self.monolingual), valid, test, hold_out=False, **options)
            parts.append(Part(selection, is_back_translation=True))
        return parts, hash_corpora(digest, [self.valid, *self.mix, *self.monolingual])


def open_configured_corpus(
    files: Sequence[str] | Sequence[Sequence[str]],
    data: DataConfig,
    has_fixed_languages: bool = True,
    needs_labels: bool = False,
) -> Corpus | None:
    """Opens `files`, if any, in the languages and layout of `data`. Fixed languages never relabel a corpus."""
    if not files:
        return None
    return open_corpus(
        files,
        data.source_lang,
        data.target_lang,
        of_model=has_fixed_languages,
        needs_labels=needs_labels,
        encoding=data.encoding,
        delimiter=data.delimiter,
        header=data.header,
        columns=data.columns,
    )


def get_selection_options(data: DataConfig, scratch_directory: Path) -> dict[str, Any]:
    return {"scratch": scratch_directory, "clean": data.clean, "force": data.force, "seed": data.split_seed}


def hash_corpora(digest: "hashlib._Hash", corpora: Iterable[Corpus | None]) -> str:
    """Adds the text of `corpora` to `digest`, and returns its value."""
    for corpus in filter(None, corpora):
        collections.deque(_read_and_hash(digest, corpus), maxlen=0)
    return digest.hexdigest()


def sample_pairs(selections: Sequence[Selection], seed: int, size: int = TOKENIZER_SAMPLE_SIZE) -> list[Pair]:
    """Returns a uniform sample of about `size` training pairs, on which the tokenizer is trained."""
    rng, probability = np.random.default_rng(seed), size / sum(selection.count for selection in selections)
    chunks = (chunk for selection in selections for chunk in selection.train())
    return [pair for chunk in chunks for pair in itertools.compress(chunk, rng.random(len(chunk)) < probability)]


def _read_and_hash(digest: "hashlib._Hash", corpus: Corpus) -> Iterator[Pair]:
    for chunk in itertools.batched(corpus.read(), 10_000):
        digest.update("\0".join(itertools.chain.from_iterable(chunk)).encode(errors="replace"))
        yield from chunk
    digest.update(b"\1")
