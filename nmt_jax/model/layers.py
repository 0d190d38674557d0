"""The position-wise layers: projections, layer normalization, residual connections and the feed-forward network."""

import functools
from collections.abc import Callable

import jax
from flax import linen as nn
from jaxtyping import Array, Float

from nmt_jax.model.dropout import Dropout, DropoutSeeds
from nmt_jax.model.initializers import init_ones, init_zeros, make_glorot_initializer
from nmt_jax.model.module import Initializer, Module

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": functools.partial(jax.nn.gelu, approximate=True),
    "swish": jax.nn.swish,
}


class Dense(Module):
    """Computes x W + b, where the bias b is optional."""

    features: int
    use_bias: bool
    kernel_init: Initializer = make_glorot_initializer()

    def __call__(self, x: Float[Array, "... in"]) -> Float[Array, "... out"]:
        kernel = self.get_param("kernel", self.kernel_init, x.shape[-1], self.features)
        bias = self.get_param("bias", init_zeros, self.features) if self.use_bias else None
        y = self.ops.matmul(x, kernel, bias)
        if self.has_variable("params", "down"):  # a LoRA adapter adds x A B, while fine-tuning
            y += self.ops.matmul(self.ops.matmul(x, self.variables["params"]["down"]), self.variables["params"]["up"])
        return y


class LayerNorm(Module):
    """Layer normalization (Ba et al., 2016), or RMSNorm, which does not subtract the mean."""

    def __call__(self, x: Float[Array, "... D"]) -> Float[Array, "... D"]:
        scale = self.get_param("scale", init_ones, x.shape[-1])
        bias = self.get_param("bias", init_zeros, x.shape[-1]) if self.config.bias else None
        return self.ops.normalize(x, scale, bias, self.config.norm_epsilon, center=self.config.norm == "layer")


class Residual(Module):
    """The "Add & Norm" around a sub-layer (3.1).

    Post-norm, as in the paper, is LayerNorm(x + Dropout(Sublayer(x))). Pre-norm is x + Dropout(Sublayer(LayerNorm(x))).
    """

    def setup(self) -> None:
        self.norm = LayerNorm(self.config, self.ops)
        self.dropout = Dropout(self.config.dropout)

    def apply_pre_norm(self, x: Array) -> Array:
        return self.norm(x) if self.config.norm_placement == "before" else x

    def add_residual(self, x: Array, sublayer_output: Array, seeds: DropoutSeeds) -> Array:
        x = x + self.dropout(sublayer_output, seeds)
        return self.norm(x) if self.config.norm_placement == "after" else x


class FeedForward(Module):
    """Equation 2: FFN(x) = activation(x W₁ + b₁) W₂ + b₂, optionally with a gate (Shazeer, 2020)."""

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], seeds: DropoutSeeds) -> Float[Array, "B T D"]:
        config, dense = self.config, functools.partial(Dense, self.config, self.ops)
        hidden = ACTIVATIONS[config.activation](dense(config.feed_forward, config.bias, name="hidden")(x))
        if config.gated:
            hidden *= dense(config.feed_forward, config.bias, name="gate")(x)
        hidden = Dropout(config.feed_forward_dropout, name="dropout")(hidden, seeds)
        output_init = make_glorot_initializer(config.residual_init)
        return dense(config.width, config.bias, output_init, name="output")(hidden)
