"""Positional information: the paper's sinusoids (3.5), or T5's relative position buckets (Raffel et al., 2020)."""

import numpy as np
from jaxtyping import Float, Int

from nmt_jax.config.schema import ModelConfig


def get_positional_encoding(length: int, config: ModelConfig) -> Float[np.ndarray, "length D"]:
    """Returns PE(pos, 2i) = sin(pos / base^(2i/D)) and PE(pos, 2i+1) = cos(pos / base^(2i/D)).

    That order is `config.positions == "interleaved"`; the other layouts put all sines before all cosines.
    """
    positions, exponents = np.arange(length), np.arange(0, config.width, 2) / config.width
    if config.positions == "offset_halves":  # M2M-100 reserves two positions, and its exponents reach 1
        positions, exponents = positions + 2, np.linspace(0, 1, config.width // 2)
    angles = positions[:, None] / config.position_base**exponents
    encoding = np.stack([np.sin(angles), np.cos(angles)], axis=-1 if config.positions == "interleaved" else -2)
    return encoding.reshape(length, config.width).astype(np.float32)


def get_relative_buckets(config: ModelConfig, is_causal: bool) -> Int[np.ndarray, " offsets"]:
    """Returns the bucket of each offset, key position minus query position, within ±`relative_max_distance`.

    Half of a direction's buckets hold one distance each, and the others grow logarithmically.
    """
    offsets = np.arange(-config.relative_max_distance, config.relative_max_distance + 1)
    bucket_count = config.relative_buckets if is_causal else config.relative_buckets // 2
    distances = np.maximum(-offsets, 0) if is_causal else abs(offsets)
    exact_count = bucket_count // 2
    log_fractions = np.log(distances.clip(min=1) / exact_count) / np.log(config.relative_max_distance / exact_count)
    coarse_buckets = exact_count + (log_fractions * (bucket_count - exact_count) + 1e-6).astype(int)
    buckets = np.where(distances < exact_count, distances, coarse_buckets.clip(max=bucket_count - 1))
    return buckets if is_causal else buckets + bucket_count * (offsets > 0)
