"""Tatoeba French to English, from the PyTorch tutorial's archive.

The sentences are by tatoeba.org's contributors, paired by manythings.org/anki, under CC BY 2.0 FR.
"""

import functools
import hashlib
import io
import json
import logging
import math
import os
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
import platformdirs

from nmt_jax.data.corpus import Pair
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file
from nmt_jax.text.normalizers import normalize_plain_words

logger = logging.getLogger(__name__)

URL = "https://download.pytorch.org/tutorial/data.zip"
SHA256 = "fb317e80248faeb62dc25ef3390ae24ca34b94e276bbc5141fd8862c2200bff5"

_TUTORIAL_PREFIXES = (
    *("i am ", "i m ", "he is", "he s ", "she is", "she s "),
    *("you are", "you re ", "we are", "we re ", "they are", "they re "),
)
_TUTORIAL_EXAMPLES = (9629, 3071, 8925, 6921, 2814, 545, 4278, 2101, 2929, 1031)


@functools.cache
def load_splits() -> dict[str, list[Pair]]:
    """Splits by stored 0-based line numbers. The unused lines share a sentence with valid or test."""
    pairs = _read_pairs()
    lines = json.loads(Path(__file__).with_name("tatoeba_split.json").read_bytes())
    excluded_lines = {line for numbers in lines.values() for line in numbers}
    train = [pair for line, pair in enumerate(pairs) if line not in excluded_lines]
    return {"train": train} | {split: [pairs[line] for line in lines[split]] for split in ("valid", "test")}


@functools.cache
def load_tutorial_splits() -> dict[str, list[Pair]]:
    """Keeps short sentences with certain prefixes, and splits them as scikit-learn's `train_test_split` does."""
    normalized = ((normalize_plain_words(french), normalize_plain_words(english)) for french, english in _read_pairs())
    pairs = [
        pair
        for pair in normalized
        if pair[1].startswith(_TUTORIAL_PREFIXES) and all(len(side.split()) < 10 for side in pair)
    ]
    order, valid_count = np.random.RandomState(1234).permutation(len(pairs)), math.ceil(len(pairs) / 5)
    indices_by_split = {
        "train": list(order[valid_count:]),
        "valid": list(order[:valid_count]),
        "examples": list(_TUTORIAL_EXAMPLES),
    }
    return {split: [pairs[index] for index in indices] for split, indices in indices_by_split.items()}


def _read_pairs() -> list[Pair]:
    text = zipfile.ZipFile(io.BytesIO(_fetch_archive())).read("data/eng-fra.txt").decode()
    return [(french, english) for english, french in (line.split("\t") for line in text.rstrip("\n").split("\n"))]


def _fetch_archive() -> bytes:
    cache_path = platformdirs.user_cache_path("nmt-jax") / "data.zip"
    for path in Path(os.environ.get("NMT_JAX_DATA", cache_path.parent), "data.zip"), cache_path:
        if path.is_file():
            return _verify_checksum(path.read_bytes(), str(path))
    logger.info(f"Downloading {URL}")
    try:
        with urllib.request.urlopen(URL, timeout=20) as response:
            archive = _verify_checksum(response.read(), URL)
    except OSError as error:
        raise UserError(
            f"Cannot download {URL} ({error}). Fetch it elsewhere and put it at {cache_path}, or in NMT_JAX_DATA.\n"
            "Offline, you can train --config configs/tiny.py, or on your own files with --train."
        ) from error
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic_file(cache_path) as file:
        file.write(archive)
    return archive


def _verify_checksum(archive: bytes, origin: str) -> bytes:
    if hashlib.sha256(archive).hexdigest() != SHA256:
        raise UserError(f"{origin} is corrupt or a different file: expected SHA-256 {SHA256}. Download it again.")
    return archive
