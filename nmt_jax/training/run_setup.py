"""Opens a run directory for training: prepares a new run, or resumes an existing one."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from nmt_jax.config.schema import Config, Settings
from nmt_jax.data.corpus import Corpus, Pair
from nmt_jax.errors import UserError
from nmt_jax.model.params import Params
from nmt_jax.runtime import distributed
from nmt_jax.storage.config_file import read_config_file
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.saved_model import SavedModel, load_model
from nmt_jax.storage.token_store import drop_overlong_pairs
from nmt_jax.tokenization.tokenizer import Tokenizer
from nmt_jax.training.base_model import LANGUAGE_SETTINGS, load_base_model
from nmt_jax.training.corpora import open_configured_corpus
from nmt_jax.training.defaults import check_requested_settings
from nmt_jax.training.directions import open_by_direction, open_corpora, select_tokenizer
from nmt_jax.training.preparation import prepare_run
from nmt_jax.training.resuming import exclude_trained_pairs, reconcile_config
from nmt_jax.training.stages import Stages
from nmt_jax.training.teacher import load_teacher
from nmt_jax.training.vocabulary_extension import create_initial_params

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    directory: RunDirectory
    config: Config
    tokenizer: Tokenizer
    test_sets: dict[str, list[Pair]]  # by direction, which is "" without `data.directions`
    sample_pairs: list[Pair]  # of `training.samples`

    def load_initial_model(self) -> SavedModel:
        """Loads the run's copy of its `training.init` model."""
        return load_model(self.directory.initial_model_directory)

    def load_initial_params(self) -> Params:
        return create_initial_params(self.config, self.tokenizer, self.load_initial_model())


@contextlib.contextmanager
def open_run(path: Path, requested: Settings, stages: Stages | None = None) -> Iterator[Run]:
    """Yields the run in `path`, prepared if it is new, and locked against a second trainer.

    Only a new run with `data.monolingual` or `training.teacher` needs `stages`.
    """
    directory = RunDirectory(path)
    if not distributed.is_primary_process():
        distributed.wait_for_all_processes()
        config, _ = read_config_file(path)
        yield Run(directory, config, Tokenizer.load(path, config.tokenizer), test_sets={}, sample_pairs=[])
        return

    check_requested_settings(requested)
    base_model = corpora = teacher = None
    if not directory.config_file.exists():  # before the lock, so that a bad input creates no directory
        base_model, requested = load_base_model(requested)
        corpora = open_corpora(Config().replace(requested).data, bool(requested.get("training.init")))
        if teacher_name := requested.get("training.teacher"):
            teacher = load_teacher(teacher_name, corpora.list_language_pairs())
    with _lock_directory(directory):
        if corpora and not directory.config_file.exists():
            config = prepare_run(directory, requested, corpora, base_model, teacher, stages)
            del base_model, teacher  # to free their parameters
            tokenizer = Tokenizer.load(path, config.tokenizer)
            test_sets = _read_test_sets(corpora.tests, config, tokenizer)
        else:
            config = reconcile_config(directory, requested)
            tokenizer = Tokenizer.load(path, config.tokenizer)
            test_sets = {
                direction: exclude_trained_pairs(
                    directory, config, select_tokenizer(config, tokenizer, direction), pairs
                )
                for direction, pairs in _read_test_sets(_open_tests(config, requested), config, tokenizer).items()
            }
        run = Run(directory, config, tokenizer, test_sets, _read_sample_pairs(config))
        distributed.wait_for_all_processes()
        yield run


def _lock_directory(directory: RunDirectory) -> contextlib.AbstractContextManager:
    """The operating system releases the lock if its holder dies."""
    directory.path.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(directory.lock_file).acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another process is training in {directory}. Stop it, or choose another --workdir.") from None


def _open_tests(config: Config, requested: Settings) -> dict[str, Corpus]:
    """Opens the test corpus that a resuming command names, in the directions of the run."""
    files = requested.get("data.test", ())
    if config.data.directions:
        return open_by_direction(files, config.replace(requested | {"data.directions": config.data.directions}).data)
    data = config.replace({name: requested[name] for name in requested.keys() - LANGUAGE_SETTINGS}).data
    return {"": corpus} if (corpus := open_configured_corpus(files, data)) else {}


def _read_test_sets(corpora: dict[str, Corpus], config: Config, tokenizer: Tokenizer) -> dict[str, list[Pair]]:
    test_sets = {
        direction: drop_overlong_pairs(list(corpus.read()), select_tokenizer(config, tokenizer, direction), "test")
        for direction, corpus in corpora.items()
    }
    return {direction: pairs for direction, pairs in test_sets.items() if pairs}


def _read_sample_pairs(config: Config) -> list[Pair]:
    try:
        corpus = open_configured_corpus(config.training.samples, config.data)
        return list(corpus.read()) if corpus else []
    except UserError as error:  # the samples are only displayed, so their absence must not stop the run
        log.info(f"Showing validation pairs instead of training.samples: {str(error).splitlines()[0]}")
        return []
