"""Writes a model as a directory that `--model` and `--init` load."""

from pathlib import Path

from flax import traverse_util

from nmt_jax.config.fields import Trait
from nmt_jax.config.schema import Config
from nmt_jax.storage.config_file import write_config_file
from nmt_jax.storage.saved_model import WEIGHTS_FILE, SavedModel
from nmt_jax.storage.tensors import write_tensors


def export_native(model: SavedModel, directory: Path) -> None:
    """Writes the parameters, the tokenizer and the model's own settings, which name none of the user's files."""
    write_tensors(directory / WEIGHTS_FILE, traverse_util.flatten_dict(model.params, sep="/"))
    model.tokenizer.save(directory)
    write_config_file(directory, Config().replace(model.config.settings(Trait.EXPORTED)))
