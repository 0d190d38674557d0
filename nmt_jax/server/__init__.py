"""Translation over HTTP, with LibreTranslate's API. See docs/serving.md."""

from nmt_jax.server.app import create_app
from nmt_jax.server.registry import ModelRegistry
from nmt_jax.server.service import TranslationService

__all__ = ["ModelRegistry", "TranslationService", "create_app"]
