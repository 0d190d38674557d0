"""The most probable tokens of each hypothesis."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from nmt_jax.ops.matmul import pin_row_major

_BLOCK_SIZE = 64


def select_top_k(
    logits: Float[Array, "C V"], k: int, banned_ids: Int[Array, " banned"]
) -> tuple[Int[Array, "C k"], Float[Array, " C"]]:
    """Returns the ids of the `k` highest logits outside `banned_ids` (-1 where there are fewer), and the logsumexp.

    The k best tokens lie in the k blocks of the vocabulary that have the highest maxima, so only those are sorted.
    """
    logits = pin_row_major(logits).astype(jnp.float32)  # XLA would choose column-major, which is slow to reduce
    row_count, vocab_size = logits.shape
    whole_size = vocab_size - vocab_size % _BLOCK_SIZE  # padding the last block would cost more than all the rest
    allowed = jnp.where(jnp.isin(jnp.arange(vocab_size), banned_ids), -jnp.inf, logits)
    maxima = allowed[:, :whole_size].reshape(row_count, -1, _BLOCK_SIZE).max(-1)
    maxima = jnp.concatenate([maxima, allowed[:, whole_size:].max(1, keepdims=True, initial=-jnp.inf)], 1)
    _, blocks = jax.lax.top_k(maxima, min(k, maxima.shape[1]))
    ids = (blocks[..., None] * _BLOCK_SIZE + jnp.arange(_BLOCK_SIZE)).reshape(row_count, -1)
    candidates = jnp.take_along_axis(allowed, ids, 1, mode="fill", fill_value=-jnp.inf)
    top_logits, indices = jax.lax.top_k(candidates, min(k, ids.shape[1]))
    tokens = jnp.where(top_logits > -jnp.inf, jnp.take_along_axis(ids, indices, 1), -1)
    return jnp.pad(tokens, ((0, 0), (0, k - tokens.shape[1])), constant_values=-1), jax.nn.logsumexp(logits, 1)
