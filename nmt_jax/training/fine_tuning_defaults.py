"""The settings in which fine-tuning differs from training a new model. docs/benchmarks.md has the sweep behind them."""

import math

import numpy as np

from nmt_jax.config.schema import Config, Settings
from nmt_jax.config.sections import PRETRAINED_KINDS
from nmt_jax.runtime.backend import get_backend_profile

_RELATIVE_RATE, _LORA_RELATIVE_RATE = 0.002, 0.01
_SHORTLIST_SIZE = 2048


def derive_fine_tuning_settings(requested: Settings, new_rate: float, step_count: float, vocab_size: int) -> Settings:
    """`new_rate` is the learning rate of a new model of the same size."""
    config = Config().replace(requested)
    # The approximate gradient costs full fine-tuning some quality, and LoRA none.
    use_shortlist = config.optimizer.lora_rank and config.model.tie_output and get_backend_profile().use_shortlist
    return {
        **({} if "optimizer.rate" in requested else _derive_learning_rate(config, new_rate)),
        "optimizer.embedding_boost": 1.0,
        "optimizer.warmup_steps": int(np.clip(step_count / 10, 10, 500)),
        # T5 is trained without label smoothing, so adding it would shift every logit.
        "optimizer.label_smoothing": 0.0 if config.tokenizer.kind == "t5" else 0.1,
        "optimizer.shortlist": _SHORTLIST_SIZE if use_shortlist and vocab_size >= 4 * _SHORTLIST_SIZE else None,
        "training.validate_every": max(20, 10 * math.ceil(step_count / 60)),
        "training.patience": 3,
    }


def _derive_learning_rate(config: Config, new_rate: float) -> Settings:
    """A published model's parameters may have any scale, so its learning rate is relative to each array's RMS."""
    if config.optimizer.lora_rank:
        return {"optimizer.relative_rate": _LORA_RELATIVE_RATE}
    if config.tokenizer.kind in PRETRAINED_KINDS:
        return {"optimizer.relative_rate": _RELATIVE_RATE}
    return {"optimizer.rate": float(f"{0.5 * new_rate:.2g}")}
