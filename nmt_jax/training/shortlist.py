"""An approximate backward pass through a large output layer, for a model that is already trained.

The gradient at a logit is the token's probability minus its target probability. For a trained model both are near
zero for almost every token. So all logits are computed, which keeps the loss exact, but only a shortlist of the tokens
with the largest gradients takes part in the backward pass.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from nmt_jax.data.packing import PackedBatch
from nmt_jax.model.params import Params
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.cross_entropy import TokenScores, compute_cross_entropy


def compute_shortlist_loss(
    model: Transformer, params: Params, batch: PackedBatch, seeds: Array, label_smoothing: float, shortlist_size: int
) -> tuple[Array, TokenScores]:
    """Returns a surrogate whose gradient approximates the summed loss's, and the exact scores. Needs `tie_output`."""

    def compute_logits(params: Params, states: Array) -> Any:
        return model.bind({"params": params}).compute_logits(states).astype(jnp.float32)

    states = model.bind({"params": params}).teacher_force(**batch._asdict(), seeds=seeds).states
    logits, mask = compute_logits(*jax.lax.stop_gradient((params, states))), batch.target_segments > 0
    scores = compute_cross_entropy(logits, batch.target, mask, label_smoothing)
    unnormalized = jnp.exp(logits - logits.max(-1, keepdims=True))
    inverse_normalizer = mask[..., None] / unnormalized.sum(-1, keepdims=True)
    token_mass = inverse_normalizer.reshape(1, -1) @ unnormalized.reshape(mask.size, -1)
    _, shortlist = jax.lax.top_k(token_mass[0].at[batch.target].set(jnp.inf), shortlist_size)

    target_probs = (1 - label_smoothing) * (batch.target[..., None] == shortlist) + label_smoothing / logits.shape[-1]
    logit_gradients = unnormalized[..., shortlist] * inverse_normalizer - mask[..., None] * target_probs
    # A position's gradients sum to zero. The mean embedding stands in for all other tokens, and takes the remainder.
    logit_gradients = jnp.concatenate([logit_gradients, -logit_gradients.sum(-1, keepdims=True)], -1)
    shortlist_params = {
        name: jnp.concatenate([params[name][shortlist], jax.lax.stop_gradient(params[name]).mean(0, keepdims=True)])
        for name in params.keys() & {"embedding", "output_bias"}
    }
    return (logit_gradients * compute_logits(params | shortlist_params, states)).sum(), scores
