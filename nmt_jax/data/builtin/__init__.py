"""The corpora named `builtin:NAME/SPLIT`."""

from nmt_jax.data.builtin.registry import open_builtin

__all__ = ["open_builtin"]
