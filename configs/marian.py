"""The architecture of OPUS-MT's models, so that `nmt-jax export --format hf` can write the result. Give it a corpus:

    python train.py --config marian --train train.fr train.en

The size is derived. For OPUS-MT's own, add
--set model.encoder_layers=6 --set model.decoder_layers=6 --set model.width=512 --set model.feed_forward=2048
"""

model = {"norm_placement": "after", "final_norm": False, "bias": True}
model |= {"activation": "swish", "gated": False, "position_base": 10_000}
