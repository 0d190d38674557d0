"""Corpus readers for each supported format. See docs/corpora.md."""

from nmt_jax.data.readers.resolution import open_corpus

__all__ = ["open_corpus"]
