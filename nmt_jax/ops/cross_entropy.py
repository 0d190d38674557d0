"""Cross-entropy with label smoothing (5.4): the training loss, and the basis of scoring."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class TokenScores(NamedTuple):
    """Both are zero at padding."""

    loss: Float[Array, "B T"]
    correct: Bool[Array, "B T"]  # whether the target token has the highest logit


def compute_cross_entropy(
    logits: Float[Array, "B T V"], target: Int[Array, "B T"], mask: Bool[Array, "B T"], label_smoothing: float = 0.0
) -> TokenScores:
    """Scores each token against a distribution that spreads `label_smoothing` evenly over the vocabulary."""
    loss, is_correct = _score_tokens(logits, target, label_smoothing)
    return TokenScores(jnp.where(mask, loss, 0), mask & is_correct)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _score_tokens(logits: Array, target: Array, label_smoothing: float) -> tuple[Array, Array]:
    return _compute_forward(logits, target, label_smoothing)[0]


def _compute_forward(logits: Array, target: Array, label_smoothing: float) -> tuple[tuple[Array, Array], Any]:
    max_logits = logits.max(-1).astype(jnp.float32)
    log_normalizer = max_logits + jnp.log(jnp.exp(logits - max_logits[..., None]).sum(-1))
    target_logits = jnp.take_along_axis(logits, target[..., None], -1)[..., 0].astype(jnp.float32)
    loss = log_normalizer - (1 - label_smoothing) * target_logits - label_smoothing * logits.mean(-1, jnp.float32)
    return (loss, target_logits >= max_logits), (logits, target, log_normalizer)


def _compute_backward(label_smoothing: float, residuals: Any, cotangents: Any) -> tuple[Array, None]:
    """Computes softmax minus the target distribution in one pass. Autodiff would store and scatter [B, T, V]."""
    logits, target, log_normalizer = residuals
    is_target = jnp.arange(logits.shape[-1]) == target[..., None]
    target_probs = (1 - label_smoothing) * is_target + label_smoothing / logits.shape[-1]
    gradient = (jnp.exp(logits - log_normalizer[..., None]) - target_probs) * cotangents[0][..., None]
    return gradient.astype(logits.dtype), None


_score_tokens.defvjp(_compute_forward, _compute_backward)
