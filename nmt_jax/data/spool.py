"""Keeps a corpus's text on disk between passes, so that only its features occupy memory."""

import itertools
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt_jax.data.corpus import Pair
from nmt_jax.data.pair_features import FEATURE_DTYPE, PAIRS_PER_CHUNK, compute_features
from nmt_jax.file_io.atomic_write import add_path_to_disk_errors
from nmt_jax.runtime.prefetch import map_in_threads


@dataclass(frozen=True)
class Spool:
    """A temporary directory with one file for each chunk of pairs."""

    directory: Path
    pair_count: int

    def read_chunks(self, mask: np.ndarray) -> Iterator[list[Pair]]:
        """Yields the pairs for which `mask` is true, in corpus order."""
        for chunk_index, start in enumerate(range(0, self.pair_count, PAIRS_PER_CHUNK)):
            if offsets := np.flatnonzero(mask[start : start + PAIRS_PER_CHUNK]).tolist():
                chunk = pickle.loads((self.directory / str(chunk_index)).read_bytes())
                yield [chunk[offset] for offset in offsets]

    def read_pairs(self, indices: np.ndarray) -> list[Pair]:
        """Returns the pairs at `indices`, in corpus order."""
        mask = np.zeros(self.pair_count, bool)
        mask[indices] = True
        return [pair for chunk in self.read_chunks(mask) for pair in chunk]


def spool_pairs(pairs: Iterable[Pair], directory: Path) -> tuple[Spool, np.ndarray]:
    """Writes `pairs` to `directory` in one pass, and returns the spool and the pairs' features."""

    def write_chunk(indexed_chunk: tuple[int, tuple[Pair, ...]]) -> np.ndarray:
        chunk_index, chunk = indexed_chunk
        with add_path_to_disk_errors(directory):
            (directory / str(chunk_index)).write_bytes(pickle.dumps(chunk))
        return compute_features(chunk)

    buffer = bytearray()  # np.concatenate would double the peak memory
    for chunk_features in map_in_threads(write_chunk, enumerate(itertools.batched(pairs, PAIRS_PER_CHUNK))):
        buffer += chunk_features.tobytes()
    features = np.frombuffer(buffer, FEATURE_DTYPE)
    return Spool(directory, len(features)), features
