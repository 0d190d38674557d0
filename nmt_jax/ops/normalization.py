"""Layer normalization and RMSNorm."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def normalize(
    x: Float[Array, "... D"], scale: Float[Array, " D"], bias: Float[Array, " D"] | None, epsilon: float, center: bool
) -> Float[Array, "... D"]:
    """Computes (x - mean) / √(variance + epsilon) * scale + bias in float32. Without `center`, the mean is 0."""
    y = x.astype(jnp.float32)
    y = y - y.mean(-1, keepdims=True) if center else y
    y = y * jax.lax.rsqrt(jnp.square(y).mean(-1, keepdims=True) + epsilon) * scale
    return (y if bias is None else y + bias).astype(x.dtype)
