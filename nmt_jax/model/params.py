"""A model's parameters."""

from typing import Any

import jax
import numpy as np
from flax import linen as nn

type Params = dict[str, Any]
"""Arrays in nested dicts, named for the modules that use them."""


def init_params(model: nn.Module, seed: int) -> Params:
    """Returns the parameters of `model.init` as NumPy arrays, without running the forward pass."""
    key, tokens, variables = jax.random.key(seed), np.ones((1, 1), np.int32), dict[str, Any]()
    jax.eval_shape(lambda: variables.update(model.init(key, tokens, tokens)))
    return variables["params"]
