"""Adam and its learning rate schedule (5.3)."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from nmt_jax.config.schema import OptimizerConfig
from nmt_jax.model.params import Params
from nmt_jax.storage.lora import ADAPTERS

_MIN_PARAMETER_RMS = 1e-3  # so that an array of zeros still trains under `relative_rate`


def get_rate_setting(config: OptimizerConfig) -> tuple[str, float]:
    """Returns the name and the value of the setting that gives the peak learning rate."""
    if config.relative_rate is None:
        return "optimizer.rate", config.rate
    return "optimizer.relative_rate", config.relative_rate


def compute_learning_rate(config: OptimizerConfig, step: int, budget_left: float) -> float:
    """Returns the learning rate of update number `step`, counted from 1, as `budget_left` falls from 1 to 0.

    This is equation 3 with its peak as a setting, `rate * min(step / warmup, sqrt(warmup / step))`, times a linear
    decay to zero over the last `cooldown` of the budget.

    >>> compute_learning_rate(OptimizerConfig(rate=0.004, warmup_steps=100, cooldown=0.5), step=400, budget_left=0.25)
    0.001
    """
    _, peak_rate = get_rate_setting(config)
    if config.schedule == "constant":
        return peak_rate
    schedule_factor = min(step / config.warmup_steps, (config.warmup_steps / step) ** 0.5)
    cooldown_factor = min(1, budget_left / config.cooldown) if config.cooldown else 1
    return peak_rate * schedule_factor * cooldown_factor


def select_trainable_params(params: Params, config: OptimizerConfig) -> Params:
    """Frozen parameters get no gradient and no optimizer state. The output layer counts among the embeddings."""
    if ADAPTERS in params:
        return {ADAPTERS: params[ADAPTERS]}

    def get_group(name: str) -> str:
        return next((stack for stack in ("encoder", "decoder") if name.startswith(stack)), "embeddings")

    return {name: subtree for name, subtree in params.items() if get_group(name) not in config.freeze}


def make_optimizer(config: OptimizerConfig, learning_rate: jax.Array | float) -> optax.GradientTransformation:
    """The learning rate is an argument, not a schedule of the step count: under `--minutes` it follows the clock."""

    def scale_update(path: tuple[Any, ...], update: jax.Array, param: jax.Array) -> jax.Array:
        name = path[-1].key
        if (
            config.relative_rate is not None and name != "up"
        ):  # an adapter's B starts at zero, and its A carries the scale
            update *= jnp.sqrt(jnp.square(param).mean()).clip(min=_MIN_PARAMETER_RMS)
        # Most embeddings occur in few batches, and tolerate a higher learning rate than the matrices do.
        return update if name in ("kernel", "down", "up") else update * config.embedding_boost

    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        optax.adamw(
            learning_rate,
            config.beta1,
            config.beta2,
            config.epsilon,
            weight_decay=config.weight_decay,
            mask=lambda params: jax.tree.map(lambda param: param.ndim > 1, params),
        ),
        optax.stateless(lambda updates, params: jax.tree.map_with_path(scale_update, updates, params)),
    )
