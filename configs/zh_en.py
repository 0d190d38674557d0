"""Chinese to English with subwords, a post-norm model of base size and a constant learning rate. See docs/recipes.md.

Its example corpus has five pairs. For a real one, add --train FILE FILE, a larger tokenizer.size and a budget.
"""

data = {
    "train": ["data:five-pairs-zh-en/train.zh", "data:five-pairs-zh-en/train.en"],
    "hold_out": False,
    "clean": False,
    "source_length": 128,
    "target_length": 128,
}
tokenizer = {"size": 450, "byte_fallback": False, "source_normalizer": "no_spaces"}
model = {
    "encoder_layers": 6,
    "decoder_layers": 6,
    "width": 512,
    "heads": 8,
    "feed_forward": 2048,
    "activation": "relu",
    "gated": False,
    "norm_placement": "after",
    "bias": True,
    "positions": "interleaved",
    "position_base": 10_000,
    "copying_init": False,
    "scale_embeddings": False,
    "share_embeddings": False,
    "tie_output": False,
    "dropout": 0.1,
    "attention_dropout": 0.1,
    "feed_forward_dropout": 0.1,
}
optimizer = {
    "schedule": "constant",
    "rate": 1e-4,
    "beta2": 0.999,
    "epsilon": 1e-8,
    "embedding_boost": 1.0,
    "clip_norm": 0.0,
    "label_smoothing": 0.0,
    "batch_rows": 2,
    "pack": False,
}
training = {"steps": 200, "checkpoint_every": 100, "validate_every": 1000, "patience": None}
