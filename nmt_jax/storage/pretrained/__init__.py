"""Reads Hugging Face models as settings and parameters of our Transformer, without torch or `transformers`."""

from nmt_jax.storage.pretrained.hub import fetch_model, is_hub_name
from nmt_jax.storage.pretrained.loader import is_huggingface_directory, load_pretrained

__all__ = ["fetch_model", "is_hub_name", "is_huggingface_directory", "load_pretrained"]
