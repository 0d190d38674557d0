"""Loads whatever `--model` names."""

import dataclasses
import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from flax import traverse_util

from nmt_jax.config.schema import Config
from nmt_jax.errors import UserError
from nmt_jax.model.params import Params
from nmt_jax.storage import checkpoints
from nmt_jax.storage.config_file import CONFIG_FILE, read_config_file
from nmt_jax.storage.git_lfs import explain_lfs_pointers
from nmt_jax.storage.lora import ADAPTERS, merge_adapters
from nmt_jax.storage.pretrained import fetch_model, is_hub_name, is_huggingface_directory, load_pretrained
from nmt_jax.storage.run_directory import RunDirectory
from nmt_jax.storage.tensors import read_tensors
from nmt_jax.tokenization.language_selection import select_languages
from nmt_jax.tokenization.tokenizer import Tokenizer

log = logging.getLogger(__name__)

BUNDLED = "bundled"
WEIGHTS_FILE = "weights.safetensors"  # of a native export
_BUNDLED_DIRECTORY = Path(__file__).parents[1] / BUNDLED
_DEFAULT_RUN = RunDirectory(Path("runs/base"))


@dataclass(frozen=True)
class SavedModel:
    """A model's config, tokenizer and float32 parameters. `build_model` gives the Flax module for them."""

    config: Config
    tokenizer: Tokenizer
    params: Params
    directory: Path | None = None  # of a run or a native export

    def select_languages(self, source_lang: str | None, target_lang: str | None) -> "SavedModel":
        """Returns the model set to these languages, or raises `UserError` if it cannot translate between them."""
        config, tokenizer = select_languages(self.config, self.tokenizer, source_lang, target_lang)
        return dataclasses.replace(self, config=config, tokenizer=tokenizer)

    def fingerprint(self) -> str:
        """Returns a SHA-256 of the parameters, which identifies the model wherever its directory moves."""
        digest = hashlib.sha256()
        for _, array in sorted(traverse_util.flatten_dict(self.params).items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def load_model(name: str | Path | None = None) -> SavedModel:
    """Loads a run's best checkpoint, one checkpoint, an export, a Hugging Face directory or hub name, or `bundled`.

    The default is `runs/base` if it holds a model, and else `bundled`.
    """
    if name is None:
        name = _find_default_model()
        log.info("Using the bundled French-English model." if name == BUNDLED else f"Using the model in {name}.")
    if isinstance(name, str) and is_hub_name(name):
        return SavedModel(*load_pretrained(fetch_model(name), name))
    path = _BUNDLED_DIRECTORY if name == BUNDLED else Path(name).expanduser()
    run = RunDirectory.from_checkpoint_path(path)
    directory = run.path if run else path
    if not (directory / CONFIG_FILE).is_file():
        problem = "holds no model" if directory.exists() else "does not exist"
        raise UserError(f"{directory} {problem}. Train a model with `nmt-jax train`, or give --model its directory.")
    with explain_lfs_pointers(directory):
        if is_huggingface_directory(directory):
            return SavedModel(*load_pretrained(directory, str(directory)))
        return _load_native_model(directory, checkpoint_path=path if run else None)


def _load_native_model(directory: Path, checkpoint_path: Path | None) -> SavedModel:
    config, _ = read_config_file(directory)
    tokenizer = Tokenizer.load(directory, config.tokenizer)
    if checkpoint_path:
        params = checkpoints.load_checkpoint_params(checkpoint_path)
    elif (directory / WEIGHTS_FILE).is_file():
        params = traverse_util.unflatten_dict(read_tensors(directory / WEIGHTS_FILE), sep="/")
    elif (params := checkpoints.load_best_params(RunDirectory(directory))) is None:
        return load_model(RunDirectory(directory).initial_model_directory)
    if ADAPTERS in params:
        if not (base_directory := RunDirectory(directory).initial_model_directory).is_dir():
            raise UserError(f"{directory} holds only LoRA adapters without {base_directory}. Restore that directory.")
        params = merge_adapters(load_model(base_directory).params | params)
    return SavedModel(config, tokenizer, params, directory)


def _find_default_model() -> str | Path:
    has_model = _DEFAULT_RUN.list_checkpoint_steps() or (_DEFAULT_RUN.path / WEIGHTS_FILE).is_file()
    return _DEFAULT_RUN.path if has_model else BUNDLED
