"""Checkpoint averaging (section 6.1 of the paper)."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from nmt_jax.config.fields import Trait
from nmt_jax.errors import UserError
from nmt_jax.storage.saved_model import SavedModel, load_model

# Independently initialized matrices have a correlation near 0, and their average is no working model.
_MIN_CORRELATION = 0.2


def average_models(names: Sequence[str | None]) -> SavedModel:
    """Returns the first model with the mean of all models' parameters. At most three are in memory at once."""
    mean = load_model(names[0])
    for count, name in enumerate(names[1:], 2):
        model = load_model(name)
        if problem := _find_mismatch(mean, model):
            raise UserError(f"{name} cannot be averaged with {names[0]}: {problem}. Give checkpoints of one run.")
        params = jax.tree.map(lambda old, new, count=count: old + (new - old) / count, mean.params, model.params)
        mean = dataclasses.replace(mean, params=params)
    return mean


def _find_mismatch(first: SavedModel, second: SavedModel) -> str | None:
    expected = first.config.settings(Trait.INHERITED)
    for name, value in second.config.settings(Trait.INHERITED).items():
        if value != expected[name]:
            return f"it has {name}={value}, not {expected[name]}"
    for side in "source", "target":
        if getattr(first.tokenizer, side).get_token_strings() != getattr(second.tokenizer, side).get_token_strings():
            return "it has another vocabulary"
    kernels = [model.params["decoder_0"]["feed_forward"]["hidden"]["kernel"].ravel() for model in (first, second)]
    return "its parameters are unrelated" if np.corrcoef(kernels)[0, 1] < _MIN_CORRELATION else None
