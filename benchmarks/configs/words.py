"""The split and word vocabulary of configs/tutorial.py, with the default architecture and schedule."""

data = {"train": ["builtin:tutorial/train"], "valid": ["builtin:tutorial/valid"], "clean": False}
tokenizer = {
    "kind": "word",
    "size": 50_000,
    "joint": False,
    "source_normalizer": "plain_words",
    "target_normalizer": "plain_words",
}
model = {"encoder_layers": 2, "decoder_layers": 2, "width": 128, "heads": 4, "dropout": 0.2, "token_dropout": 0.1}
optimizer = {"batch_rows": 32, "rate": 0.008, "weight_decay": 0.2}
training = {"epochs": 30, "validate_every": 1000, "best_by": "accuracy"}
