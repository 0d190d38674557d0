"""Dropout (5.4) whose random bits are a hash of a seed, the module's path and the element's index.

JAX's own generator costs a small model a tenth of its step. A hash is nearly free, and with one seed per packed
sequence the masks do not depend on how the batch is divided among devices.
"""

import math
import zlib

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Bool, UInt32

type DropoutSeeds = UInt32[Array, " B"] | None
"""None turns dropout off."""


class Dropout(nn.Module):
    rate: float

    def __call__(self, x: Array, seeds: DropoutSeeds) -> Array:
        if seeds is None or self.rate == 0:
            return x
        return jnp.where(self.make_keep_mask(x.shape, seeds), x * (1 / (1 - self.rate)), 0)

    def make_keep_mask(self, shape: tuple[int, ...], seeds: UInt32[Array, " B"]) -> Bool[Array, "B ..."]:
        offsets = hash_uint32(seeds ^ np.uint32(zlib.crc32("/".join(self.path).encode())))
        bits = hash_uint32(offsets[:, None] + jnp.arange(math.prod(shape[1:]), dtype=jnp.uint32))
        return bits.reshape(shape) >= np.uint32(self.rate * 2**32)


class TokenDropout(Dropout):
    """Zeroes whole embeddings, so that a model cannot memorize a sentence from a few of its words."""

    def __call__(self, x: Array, seeds: DropoutSeeds) -> Array:
        if seeds is None or self.rate == 0:
            return x
        return jnp.where(self.make_keep_mask(x.shape[:-1], seeds)[..., None], x, 0)


def hash_uint32(x: Array) -> Array:
    """Hashes each element, with the multipliers of MurmurHash3's finalizer."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    return (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
