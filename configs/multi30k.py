"""Multi30k English to German, tokenized and lowercased, as papers report it. See docs/recipes.md."""

data = {
    "train": ["data:multi30k/tok/train.en", "data:multi30k/tok/train.de"],
    "valid": ["data:multi30k/tok/valid.en", "data:multi30k/tok/valid.de"],
    "clean": False,
}
tokenizer = {"size": 5120}
model = {"encoder_layers": 4, "decoder_layers": 3, "width": 128, "heads": 4, "dropout": 0.2, "token_dropout": 0.1}
optimizer = {"batch_rows": 48, "rate": 0.007, "warmup_steps": 800, "weight_decay": 0.08, "cooldown": 0.6}
training = {"minutes": 75, "validate_every": 2000, "validation_pairs": None}
