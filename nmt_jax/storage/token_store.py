"""A run's corpus as token ids: written once, then memory-mapped."""

import itertools
import json
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from nmt_jax.config.limits import MAX_SEQUENCE_LENGTH
from nmt_jax.config.schema import Config
from nmt_jax.data.batches import BatchIterator, MixedCorpus
from nmt_jax.data.corpus import Pair
from nmt_jax.data.selection import Selection
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.data.variation import SOURCE_VARIANTS
from nmt_jax.errors import UserError
from nmt_jax.runtime.prefetch import map_in_threads
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.tokenization.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_SOURCE_FILE, _TARGET_FILE, _MIXED_CORPORA_FILE = "source", "target", "mixed.json"


def write_tokens(
    run_path: Path, selections: Sequence[Selection], tokenizers: Sequence[Tokenizer], with_variants: bool
) -> None:
    """Tokenizes the selections. With `with_variants`, every source follows again in each of `SOURCE_VARIANTS`."""
    directory = RunDirectory(run_path).tokens_directory
    directory.mkdir()

    def write_side(name: str, encode: Callable[[list[str]], list[list[int]]], chunks: Iterable[list[str]]) -> None:
        for sequences in map_in_threads(lambda texts: TokenSequences.from_lists(encode(texts)), chunks):
            sequences.append_to(directory / name)

    parts = list(zip(selections, tokenizers, strict=True))
    for selection, tokenizer in parts:
        targets = ([target for _, target in chunk] for chunk in selection.train())
        write_side(_TARGET_FILE, tokenizer.encode_targets, targets)
    transforms: list[Callable[[str], str]] = [str, *SOURCE_VARIANTS] if with_variants else [str]
    for transform, (selection, tokenizer) in itertools.product(transforms, parts):
        sources = ([transform(source) for source, _ in chunk] for chunk in selection.train())
        write_side(_SOURCE_FILE, tokenizer.encode_sources, sources)


def read_tokens(run_path: Path) -> tuple[TokenSequences, TokenSequences]:
    """Returns the sources, followed by any variants, and the targets."""
    directory = RunDirectory(run_path).tokens_directory
    try:
        return TokenSequences.load(directory / _SOURCE_FILE), TokenSequences.load(directory / _TARGET_FILE)
    except (ValueError, FileNotFoundError) as error:
        raise UserError(
            f"{directory} is corrupt. Restore it, or continue in a new run with --init {run_path} and --train."
        ) from error


def drop_overlong_pairs(pairs: list[Pair], tokenizer: Tokenizer, split_name: str) -> list[Pair]:
    """Returns the pairs that a model can score, so that a longer one cannot fail a run hours after its start."""
    sources = tokenizer.encode_sources([source for source, _ in pairs])
    targets = tokenizer.encode_targets([target for _, target in pairs])
    lengths = map(max, map(len, sources), map(len, targets))
    kept_pairs = [pair for pair, length in zip(pairs, lengths, strict=True) if length <= MAX_SEQUENCE_LENGTH]
    if dropped_count := len(pairs) - len(kept_pairs):
        log.info(f"Dropping {dropped_count:,} {split_name} pairs with more than {MAX_SEQUENCE_LENGTH:,} tokens.")
    return kept_pairs


def write_validation_pairs(run_path: Path, pairs: list[Pair], direction: str = "") -> None:
    _get_validation_file(run_path, direction).write_text(json.dumps(pairs))


def read_validation_pairs(run_path: Path, max_count: int | None = None, direction: str = "") -> list[Pair]:
    """Returns the validation set in its stored order, subsampled to `max_count` pairs evenly by source length."""
    content = _get_validation_file(run_path, direction).read_bytes()
    pairs = [(source, target) for source, target in json.loads(content)]
    if max_count is None or len(pairs) <= max_count:
        return pairs
    log.info(f"Validating on {max_count:,} of {len(pairs):,} pairs (training.validation_pairs).")
    indices_by_length = sorted(range(len(pairs)), key=lambda index: len(pairs[index][0]))
    selected_indices = (indices_by_length[rank * len(pairs) // max_count] for rank in range(max_count))
    return [pairs[index] for index in sorted(selected_indices)]


def _get_validation_file(run_path: Path, direction: str) -> Path:
    """Returns `valid.json`, or `valid.de.en.json` for the direction de:en of a multilingual run."""
    return RunDirectory(run_path).tokens_directory / ".".join(filter(None, ("valid", *direction.split(":"), "json")))


def write_mixed_corpora(run_path: Path, mixed_corpora: list[MixedCorpus]) -> None:
    if mixed_corpora:
        (RunDirectory(run_path).tokens_directory / _MIXED_CORPORA_FILE).write_text(json.dumps(mixed_corpora))


def read_batches(run_path: Path, config: Config) -> BatchIterator:
    data, optimizer, seed = config.data, config.optimizer, config.training.seed
    sources, targets = read_tokens(run_path)
    lengths = data.source_length, data.target_length
    if not optimizer.pack:  # a row that holds one pair needs no more positions than the longest pair
        lengths = min(lengths[0], int(sources.lengths.max())), min(lengths[1], int(targets.lengths.max()))
    path = RunDirectory(run_path).tokens_directory / _MIXED_CORPORA_FILE
    mixed_corpora = [MixedCorpus(*fields) for fields in json.loads(path.read_bytes())] if path.exists() else []
    return BatchIterator(
        sources, targets, lengths, optimizer.batch_rows, optimizer.pack, data.source_variation, seed, mixed_corpora
    )
