"""Parameter initialization. The paper does not specify any; docs/paper.md gives the reasons for these."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from nmt_jax.config.schema import ModelConfig
from nmt_jax.model.module import Initializer


def draw_normal(key: Array, shape: tuple[int, ...]) -> Any:
    """Draws with NumPy, which is instant, where `jax.random` would compile for each shape."""

    def draw(key_data: Any) -> np.ndarray:
        return np.random.default_rng(np.asarray(key_data)).standard_normal(shape, np.float32)

    key_data = jax.random.key_data(key)
    if isinstance(key_data, jax.core.Tracer):
        return jax.pure_callback(draw, jax.ShapeDtypeStruct(shape, np.float32), key_data, vmap_method="sequential")
    return draw(key_data)


def init_zeros(key: Array, shape: tuple[int, ...]) -> Any:
    return np.zeros(shape, np.float32)


def init_ones(key: Array, shape: tuple[int, ...]) -> Any:
    return np.ones(shape, np.float32)


def make_glorot_initializer(gain: float = 1.0) -> Initializer:
    """Returns the normal initializer of Glorot and Bengio (2010), whose variance is 2 / (fan in + fan out)."""
    return lambda key, shape: draw_normal(key, shape) * (gain * (2 / sum(shape)) ** 0.5)


def make_embedding_initializer(config: ModelConfig) -> Initializer:
    """Embeddings have unit variance once they are scaled, like the positional encodings."""
    return lambda key, shape: draw_normal(key, shape) * (config.width**-0.5 if config.scale_embeddings else 1.0)


class AttentionInitializers(NamedTuple):
    query: Initializer
    key: Initializer
    value: Initializer
    output: Initializer


def make_attention_initializers(
    config: ModelConfig, rng: Array | None, is_cross_attention: bool
) -> AttentionInitializers:
    """With `copying_init`, attention starts as it would otherwise spend a few hundred steps becoming.

    Queries are correlated with keys, so a position attends to similar ones. The value and output projections of
    cross-attention are near the identity, so source embeddings reach the output layer from the first step.
    """
    glorot, residual = make_glorot_initializer(), make_glorot_initializer(config.residual_init)
    if rng is None or not config.copying_init:
        return AttentionInitializers(glorot, glorot, glorot, residual)

    def init_key(key: Array, shape: tuple[int, ...]) -> Array:
        return glorot(rng, shape)

    def init_query(key: Array, shape: tuple[int, ...]) -> Array:
        return 0.5 * glorot(key, shape) + 0.7 * init_key(key, shape)

    def add_identity(initializer: Initializer) -> Initializer:
        return lambda key, shape: 0.1 * initializer(key, shape) + np.eye(shape[0], shape[1], dtype=np.float32)

    value, output = map(add_identity, (glorot, residual)) if is_cross_attention else (glorot, residual)
    return AttentionInitializers(init_query, init_key, value, output)
