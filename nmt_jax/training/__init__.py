"""Run preparation and the training loop. Inference never imports this package."""
