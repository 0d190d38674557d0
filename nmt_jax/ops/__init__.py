"""The operations that dominate run time: a jax.numpy reference each, with tuned variants beside it."""
