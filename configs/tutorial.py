"""French to English with a word vocabulary and a small post-norm model, on short Tatoeba sentences.

For a constant learning rate, add --set optimizer.schedule=constant --set optimizer.rate=1e-5.
"""

WIDTH, WARMUP_STEPS = 128, 4000

data = {
    "train": ["builtin:tutorial/train"],
    "valid": ["builtin:tutorial/valid"],
    "clean": False,
}
tokenizer = {
    "kind": "word",
    "size": 50_000,
    "joint": False,
    "source_normalizer": "plain_words",
    "target_normalizer": "plain_words",
    "start_source": True,
}
model = {
    "encoder_layers": 4,
    "decoder_layers": 4,
    "width": WIDTH,
    "heads": 8,
    "feed_forward": 512,
    "activation": "relu",
    "gated": False,
    "norm_placement": "after",
    "final_norm": False,
    "norm_epsilon": 1e-6,
    "bias": True,
    "positions": "interleaved",
    "position_base": 10_000,
    "copying_init": False,
    "share_embeddings": False,
    "tie_output": False,
    "dropout": 0.1,
    "attention_dropout": 0.1,
}
optimizer = {
    "rate": (WIDTH * WARMUP_STEPS) ** -0.5,  # the peak of the paper's formula
    "warmup_steps": WARMUP_STEPS,
    "cooldown": 0.0,
    "embedding_boost": 1.0,
    "clip_norm": 0.0,
    "label_smoothing": 0.0,
    "batch_rows": 64,
    "pack": False,
}
training = {
    "epochs": 40,
    "validate_every": "epoch",
    "best_by": "accuracy",
    "patience": None,
    "samples": ["builtin:tutorial/examples"],
}
