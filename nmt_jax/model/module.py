"""The base class of the model's Flax modules."""

from collections.abc import Callable
from typing import Any

import jax
from flax import linen as nn
from jax import Array

from nmt_jax.config.schema import ModelConfig
from nmt_jax.ops.dispatch import Ops

type Initializer = Callable[[Array, tuple[int, ...]], Array]


class Module(nn.Module):
    """A Flax module with the model's settings, and the operations that it computes with."""

    config: ModelConfig
    ops: Ops

    def get_param(self, name: str, initializer: Initializer, *shape: int) -> Any:
        """Like `self.param`, without its shape check: at inference a matrix may be stored quantized."""
        if self.is_initializing() and not self.has_variable("params", name):
            with jax.ensure_compile_time_eval():  # so that `init_params` gets values out of an abstract forward pass
                self.put_variable("params", name, initializer(self.make_rng("params"), shape))
        return self.get_variable("params", name)
