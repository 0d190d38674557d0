"""The data pipeline, from corpus files to packed batches. It uses NumPy and never imports JAX."""
