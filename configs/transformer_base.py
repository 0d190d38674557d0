"""The base model and schedule of "Attention Is All You Need" (Vaswani et al., 2017), on WMT14 English to German.

Comments give the paper's section. docs/recipes.md lists what the paper leaves open. For another corpus, add --train.
"""

D_MODEL, WARMUP_STEPS = 512, 4000

data = {  # 5.1
    "train": ["tfds:wmt14_translate/de-en"],
    "valid": ["tfds:wmt14_translate/de-en@validation"],  # newstest2013
    "test": ["tfds:wmt14_translate/de-en@test"],  # newstest2014
    "source_lang": "en",
    "target_lang": "de",
    "clean": False,
    "source_length": 128,
    "target_length": 128,
}
tokenizer = {"kind": "bpe", "size": 37_000, "joint": True, "byte_fallback": False}  # 5.1
model = {
    # 3.1: LayerNorm(x + Sublayer(x)), with no further norm after a stack
    "encoder_layers": 6,
    "decoder_layers": 6,
    "width": D_MODEL,
    "norm_placement": "after",
    "final_norm": False,
    # 3.2.2: d_k = d_v = 64, and the projections are matrices without biases
    "heads": 8,
    "attention_bias": False,
    # 3.3: max(0, x W1 + b1) W2 + b2
    "feed_forward": 2048,
    "activation": "relu",
    "gated": False,
    "bias": True,
    # 3.4: one matrix for both embeddings and the pre-softmax linear transformation
    "share_embeddings": True,
    "tie_output": True,
    "output_bias": False,
    "scale_embeddings": True,
    # 3.5: sines at even dimensions, cosines at odd ones
    "positions": "interleaved",
    "position_base": 10_000,
    # 5.4: on each sub-layer's output, and on the sum of embedding and positional encoding
    "dropout": 0.1,
    "token_dropout": 0.0,
    # Plain Glorot initialization. The paper names none.
    "residual_init": 1.0,
    "copying_init": False,
}
optimizer = {
    # 5.3, equation 3: d_model^-0.5 * min(step^-0.5, step * warmup_steps^-1.5)
    "schedule": "inverse_sqrt",
    "rate": (D_MODEL * WARMUP_STEPS) ** -0.5,
    "warmup_steps": WARMUP_STEPS,
    "cooldown": 0.0,
    "embedding_boost": 1.0,
    "beta1": 0.9,
    "beta2": 0.98,
    "epsilon": 1e-9,
    "weight_decay": 0.0,
    "clip_norm": 0.0,
    "label_smoothing": 0.1,  # 5.4
    "batch_rows": 208,  # 5.1: about 25,000 tokens per side, once padding is subtracted
}
training = {
    "steps": 100_000,  # 5.2
    "patience": None,
    # 6.1: the last 5 checkpoints, 10 minutes apart at 0.4 seconds per step
    "validate_every": 1500,
    "checkpoint_every": 1500,
    "keep_checkpoints": 5,
}
