"""Checks that a command matches the run that it resumes, and applies the settings that may change."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

from nmt_jax.config.fields import Trait
from nmt_jax.config.schema import Config, Settings, get_setting_names
from nmt_jax.data.corpus import Pair
from nmt_jax.errors import UserError
from nmt_jax.evaluation.overlap import find_training_overlap
from nmt_jax.storage.config_file import read_config_file, write_config_file
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import SavedModel, load_model
from nmt_jax.text.languages import get_language_tag, is_compatible_language
from nmt_jax.tokenization.tokenizer import Tokenizer
from nmt_jax.training.base_model import LANGUAGE_SETTINGS
from nmt_jax.training.directions import open_corpora

log = logging.getLogger(__name__)

_REMEDY = "Choose another --workdir, or give what that run had."


def reconcile_config(run: RunDirectory, requested: Settings) -> Config:
    """Returns the stored config with the requested changes, such as a larger budget, and stores it.

    Raises `UserError` if `requested` describes another run. Without `data.train`, the run uses its stored tokens.
    """
    config, metadata = read_config_file(run.path)
    if "corpus_fingerprint" not in metadata:
        raise UserError(f"{run} is an exported model, not a run. Give it to --init, with another --workdir.")
    languages = {} if config.data.directions else _reconcile_languages(run, config, requested)
    if requested.keys() & {"data.train", "data.valid", "data.mix", "data.directions", "data.monolingual"}:
        _check_corpora(run, config, requested, metadata["corpus_fingerprint"])
    _check_base_model(run, config, requested, metadata)

    stored, expected = config.settings(), Config().replace(requested).settings()
    locations = get_setting_names(Trait.LOCATION)
    changes = {name: expected[name] for name in requested if name not in locations and expected[name] != stored[name]}
    for name, value in changes.items():
        if name not in get_setting_names(Trait.ADJUSTABLE):
            raise UserError(f"{run} holds a run with {name}={stored[name]}, not {value}. {_REMEDY}")
    if changes.keys() & get_setting_names(Trait.BUDGET):
        changes |= {name: expected[name] for name in get_setting_names(Trait.BUDGET)}
    if changes or languages:
        config = config.replace(changes | languages)
        config.check()
        write_config_file(run.path, config, **metadata)
    return config


def exclude_trained_pairs(run: RunDirectory, config: Config, tokenizer: Tokenizer, pairs: list[Pair]) -> list[Pair]:
    """Returns the test pairs that share no sentence with the training data; with `data.clean` off, all of them.

    A new run removes its test sentences from the training data, but a resumed run may have a new test set.
    """
    is_trained = find_training_overlap(run.path, tokenizer, pairs).any(axis=0)
    if not is_trained.any():
        return pairs
    summary = f"{is_trained.sum():,} of {len(pairs):,} test pairs share a sentence with the training data of {run}"
    if not config.data.clean:
        log.warning(f"{summary}, which inflates the test scores. They are scored because data.clean=false.")
        return pairs
    if is_trained.all():
        raise UserError(f"{summary}.\nGive another --test, or a new --workdir, whose run will not train on them.")
    log.warning(f"{summary}. They are excluded from the test scores.")
    return [pair for pair, is_excluded in zip(pairs, is_trained, strict=True) if not is_excluded]


def _reconcile_languages(run: RunDirectory, config: Config, requested: Settings) -> Settings:
    """Returns the requested languages that the run lacks, and raises `UserError` for one that contradicts it."""
    added = {}
    for name, flag in zip(LANGUAGE_SETTINGS, ("--source-lang", "--target-lang"), strict=True):
        value, stored = requested.get(name), config.settings()[name]
        tag = get_language_tag(value) if value else None
        if not value or (not tag and "data.train" in requested):  # a column name, which the fingerprint covers
            continue
        if stored and not is_compatible_language(value, stored):
            raise UserError(f"{run} holds a run with {flag} {stored}, not {value}. {_REMEDY}")
        if tag and not stored:
            added[name] = tag
    return added


def _check_corpora(run: RunDirectory, config: Config, requested: Settings, expected_fingerprint: str) -> None:
    stored = config.settings(Trait.CORPUS)
    if "data.train" in requested:  # which replaces all of these, but for the languages of an initial model
        stored = {name: stored[name] for name in LANGUAGE_SETTINGS if "training.init" in requested}
    data = Config().replace(stored | requested | {"data.test": ()}).data
    if (
        open_corpora(data, has_fixed_languages="training.init" in requested).compute_fingerprint()
        == expected_fingerprint
    ):
        return
    if data.valid and not config.data.valid:
        raise UserError(
            f"{run} holds a run on other data: it started without --valid, and may have trained on those pairs.\n"
            "Give them as --test, which is checked against the training data, or choose another --workdir."
        )
    inputs = {"--train": config.data.train, "--valid": config.data.valid, "--mix": config.data.mix}
    inputs |= {"--directions": config.data.directions, "--monolingual": config.data.monolingual}
    description = " ".join(f"{flag} {_format_files(files)}" for flag, files in inputs.items() if files)
    raise UserError(f"{run} holds a run on other data: {description}, with their content at its start. {_REMEDY}")


def _format_files(files: str | tuple) -> str:
    return files if isinstance(files, str) else " ".join(map(_format_files, files))


def _check_base_model(run: RunDirectory, config: Config, requested: Settings, metadata: dict[str, str]) -> None:
    def compare_params(key: str) -> Callable[[SavedModel], bool] | None:
        return (lambda model: model.fingerprint() == metadata[key]) if key in metadata else None

    def has_same_tokenizer(model: SavedModel) -> bool:
        first, second = model.tokenizer, Tokenizer.load(run.path, config.tokenizer)
        sides = (first.source, second.source), (first.target, second.target)
        return all(one.get_token_strings() == other.get_token_strings() for one, other in sides)

    name, stored_init = requested.get("training.init"), config.training.init
    if name and not _is_same_model(name, stored_init, compare_params("init_fingerprint")):
        origin = f"{stored_init}, as it was then" if stored_init else "random parameters"
        raise UserError(f"{run} holds a run that started from {origin}, not from --init {name}. {_REMEDY}")
    name, stored_teacher = requested.get("training.teacher"), config.training.teacher
    if name and not _is_same_model(name, stored_teacher, compare_params("teacher_fingerprint")):
        origin = f"--teacher {stored_teacher}, as it was then" if stored_teacher else "no teacher"
        raise UserError(f"{run} holds a run with {origin}, not with --teacher {name}. {_REMEDY}")
    name = requested.get("training.tokenizer")
    if name and not _is_same_model(name, config.training.tokenizer, has_same_tokenizer):
        raise UserError(f"{run} holds a run with another tokenizer than --tokenizer {name}. {_REMEDY}")


def _is_same_model(name: str, stored_name: str | None, has_same_content: Callable[[SavedModel], bool] | None) -> bool:
    """Compares by content, so the model may move. The run has a copy, so a deleted model is compared by its path."""
    with contextlib.suppress(UserError):
        if has_same_content:
            return has_same_content(load_model(name))
    return stored_name is not None and Path(name).resolve() == Path(stored_name).resolve()
