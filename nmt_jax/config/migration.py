"""Reads the settings that an earlier release stored."""

from nmt_jax.config.schema import Settings

_ORIGINAL_DEFAULTS: Settings = {
    "model.activation": "relu",
    "model.gated": False,
    "model.position_base": 10_000,
    "model.copying_init": False,
    "optimizer.embedding_boost": 1.0,
    "training.patience": None,
}
"""What the absence of a setting from a stored config means, where that differs from the setting's default."""


def migrate_settings(stored: Settings) -> Settings:
    """Returns `stored`, with the value that each missing setting had when it was written."""
    return _ORIGINAL_DEFAULTS | {"data.split_seed": stored.get("training.seed", 1)} | stored
