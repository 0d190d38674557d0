"""Prepares a new run: cleans the corpus, trains the tokenizer, writes the tokens and stores the config."""

import contextlib
import dataclasses
import itertools
import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from nmt_jax.config.schema import Config, Settings
from nmt_jax.data.batches import MixedCorpus, sample_epoch
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import add_path_to_disk_errors
from nmt_jax.storage import token_store
from nmt_jax.storage.config_file import write_config_file
from nmt_jax.storage.export import export_native
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import SavedModel
from nmt_jax.tokenization.tokenizer import NUMBERING_FILE, SENTENCEPIECE_FILES, Tokenizer
from nmt_jax.training import defaults
from nmt_jax.training.base_model import (
    LANGUAGE_SETTINGS,
    derive_direction_settings,
    get_language_settings,
    select_corpus_languages,
)
from nmt_jax.training.corpora import Corpora, Part, sample_pairs
from nmt_jax.training.directions import MultilingualCorpora, sample_directions, select_tokenizer
from nmt_jax.training.stages import Stages
from nmt_jax.training.vocabulary_extension import extend_tokenizer

log = logging.getLogger(__name__)


def prepare_run(
    run: RunDirectory,
    requested: Settings,
    corpora: Corpora | MultilingualCorpora,
    base_model: SavedModel | None,
    teacher: SavedModel | None,
    stages: Stages | None,
) -> Config:
    """Writes all that training needs into `run` or, if it fails, only what `stages` finished. Returns the config."""
    settings = requested | defaults.derive_budget(requested)
    if isinstance(corpora, MultilingualCorpora):
        settings |= derive_direction_settings(tuple(corpora.train), base_model, requested)
    else:
        settings |= dict(zip(LANGUAGE_SETTINGS, corpora.train.get_languages(), strict=True))
        # A reused tokenizer without language tokens serves any direction.
        if base_model and (requested.get("training.init") or base_model.tokenizer.is_multilingual):
            base_model = select_corpus_languages(base_model, corpora.train, requested)
            settings |= get_language_settings(base_model)
    initial_model = base_model if requested.get("training.init") else None
    config = Config().replace(settings)
    data = config.data
    with add_path_to_disk_errors(run.path), _create_transactionally(run):
        real_parts, fingerprint = corpora.select_parts(data, run.scratch_directory)
        metadata = {"corpus_fingerprint": fingerprint}
        parts = stages.synthesize_parts(real_parts, settings, teacher) if stages else real_parts
        if teacher:
            metadata["teacher_fingerprint"] = teacher.fingerprint()
        if initial_model:
            tokenizer = extend_tokenizer(initial_model, (chunk for part in parts for chunk in part.selection.train()))
            run.initial_model_directory.mkdir()
            export_native(initial_model, run.initial_model_directory)
            metadata["init_fingerprint"] = initial_model.fingerprint()
        elif base_model:
            tokenizer = base_model.tokenizer  # never extended, so that the runs that share it can be ensembled
        else:
            tokenizer, settings = _train_tokenizer(real_parts, settings)
        tokenizer.save(run.path)
        mixed_corpora = _write_parts(run, parts, config, tokenizer)

        lengths = _read_epoch_lengths(run, mixed_corpora, data.split_seed)
        settings.setdefault("model.share_embeddings", Config().replace(settings).tokenizer.joint)
        settings = (
            defaults.derive_sequence_lengths(lengths, initial_model.config.data if initial_model else None) | settings
        )
        remaining_budget = stages.get_remaining_budget(config) if stages else {}
        settings = (
            defaults.derive_training_settings(settings | remaining_budget, lengths, len(tokenizer.target)) | settings
        )
        config = Config().replace(settings)
        config.check()
        derived = (f"{name}={value}" for name, value in sorted(settings.items()) if name not in requested)
        log.info(f"Derived: {', '.join(derived)}")
        _check_usable_pair_count(run, config)
        write_config_file(run.path, config, **metadata)
    return config


def _train_tokenizer(parts: Sequence[Part], settings: Settings) -> tuple[Tokenizer, Settings]:
    """Returns a new tokenizer, and `settings` with its size. Synthetic text would make it depend on the seed."""
    config = Config().replace(settings)
    selections, seed = [part.selection for part in parts if not part.is_back_translation], config.data.split_seed
    sample = sample_directions(parts, seed) if config.data.directions else sample_pairs(selections, seed)
    pair_count = sum(selection.count for selection in selections)
    settings = {"tokenizer.size": defaults.derive_vocab_size(config, sample, pair_count)} | settings
    return Tokenizer.train(sample, Config().replace(settings).tokenizer), settings


def _write_parts(run: RunDirectory, parts: Sequence[Part], config: Config, tokenizer: Tokenizer) -> list[MixedCorpus]:
    """Writes the tokens, the validation set of each direction, and the weights, which it returns."""
    tokenizers = [
        dataclasses.replace(
            select_tokenizer(config, tokenizer, part.direction), is_back_translation=part.is_back_translation
        )
        for part in parts
    ]
    selections = [part.selection for part in parts]
    token_store.write_tokens(run.path, selections, tokenizers, with_variants=config.data.source_variation > 0)
    for part, part_tokenizer in zip(parts if config.data.directions else parts[:1], tokenizers, strict=False):
        pairs = token_store.drop_overlong_pairs(part.selection.valid, part_tokenizer, "validation")
        token_store.write_validation_pairs(run.path, pairs, part.direction)
    starts = itertools.accumulate(selection.count for selection in selections)
    mixed_corpora = [MixedCorpus(start, part.weight) for start, part in zip(starts, parts[1:], strict=False)]
    token_store.write_mixed_corpora(run.path, mixed_corpora)
    return mixed_corpora


def _read_epoch_lengths(run: RunDirectory, mixed_corpora: list[MixedCorpus], seed: int) -> defaults.PairLengths:
    sources, targets = token_store.read_tokens(run.path)
    indices: np.ndarray | slice = slice(len(targets))
    if mixed_corpora:
        indices = sample_epoch(np.arange(len(targets)), mixed_corpora, np.random.default_rng(seed))
    return defaults.PairLengths(sources.lengths[indices], targets.lengths[indices])


@contextlib.contextmanager
def _create_transactionally(run: RunDirectory) -> Iterator[None]:
    """Removes the block's output unless it writes the config, and first that of a preparation that was killed."""
    tokenizer_files = [run.path / name for name in (*SENTENCEPIECE_FILES, NUMBERING_FILE)]
    prepared_paths = [run.tokens_directory, run.initial_model_directory, *tokenizer_files]
    report_paths = [run.metrics_file, run.history_file, run.curves_file, run.tensorboard_directory]
    existing_paths = [path for path in (*prepared_paths, run.checkpoints_directory, *report_paths) if path.exists()]
    if existing_paths and not run.scratch_directory.exists():
        name = existing_paths[0].name
        raise UserError(f"{run} is not a run, and its {name} would be overwritten. Choose another --workdir.")
    run.scratch_directory.mkdir(exist_ok=True)
    _remove_paths(prepared_paths)
    try:
        yield
    finally:
        if not run.config_file.exists():
            _remove_paths(prepared_paths)
        shutil.rmtree(run.scratch_directory)


def _remove_paths(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _check_usable_pair_count(run: RunDirectory, config: Config) -> None:
    """Logs how many pairs of the main corpus fit the sequence lengths, and raises `UserError` if too few do."""
    batches = token_store.read_batches(run.path, config)
    pair_count = batches.mixed[0].first if batches.mixed else len(batches.targets)
    usable_count = int((batches.get_usable_indices() < pair_count).sum())
    limits = f"data.source_length={config.data.source_length} or data.target_length={config.data.target_length}"
    if not usable_count:
        raise UserError(f"Every pair has more tokens than {limits}. Raise those, or split the text into sentences.")
    if usable_count < pair_count / 2 and config.data.clean and not config.data.force:
        raise UserError(
            f"Only {usable_count:,} of {pair_count:,} pairs have no more tokens than {limits}.\n"
            "Raise those, or split the text into sentences; to train anyway, add --set data.force=true."
        )
    dropped_count = pair_count - usable_count
    log.info(f"Training on {usable_count:,} pairs; dropped {dropped_count:,} with more tokens than {limits}.")
