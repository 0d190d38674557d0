"""Writes a model without its optimizer state or corpus, in our format or another toolkit's."""

from nmt_jax.storage.export.averaging import average_models
from nmt_jax.storage.export.ctranslate2 import export_ctranslate2
from nmt_jax.storage.export.huggingface import export_huggingface
from nmt_jax.storage.export.native import export_native

__all__ = ["average_models", "export_ctranslate2", "export_huggingface", "export_native"]
