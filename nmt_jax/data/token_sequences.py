"""Token id sequences in flat arrays, which can be memory-mapped."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt_jax.file_io.atomic_write import add_path_to_disk_errors


@dataclass(frozen=True)
class TokenSequences:
    """Sentence i is `tokens[starts[i] : starts[i] + lengths[i]]`."""

    tokens: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_lengths(cls, tokens: np.ndarray, lengths: np.ndarray) -> "TokenSequences":
        return cls(tokens, np.cumsum(lengths, dtype=np.int64) - lengths, lengths)

    @classmethod
    def from_lists(cls, sentences: Sequence[Sequence[int]]) -> "TokenSequences":
        tokens = np.fromiter(itertools.chain.from_iterable(sentences), np.int32)
        return cls.from_lengths(tokens, np.fromiter(map(len, sentences), np.int32))

    @classmethod
    def load(cls, stem: Path) -> "TokenSequences":
        tokens, lengths = (np.memmap(stem.with_suffix(suffix), np.int32, "r") for suffix in (".tokens", ".lengths"))
        if lengths.sum() != len(tokens):
            raise ValueError(f"the lengths of {stem} do not add up to its tokens")
        return cls.from_lengths(np.asarray(tokens), np.asarray(lengths))

    def append_to(self, stem: Path) -> None:
        for suffix, array in (".tokens", self.tokens), (".lengths", self.lengths):
            path = stem.with_suffix(suffix)
            with add_path_to_disk_errors(path), path.open("ab") as file:
                file.write(array.data)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, indices: np.ndarray | slice) -> "TokenSequences":
        """Selects sentences without copying their tokens."""
        return TokenSequences(self.tokens, self.starts[indices], self.lengths[indices])
