"""The main stage of `make bundled`, which trains the French-English model in the package."""

data = {"train": ["builtin:tatoeba/train"], "valid": ["builtin:tatoeba/valid"], "source_variation": 0.2}
tokenizer = {"size": 4096}
model = {"encoder_layers": 4, "decoder_layers": 2, "width": 192, "heads": 4, "dropout": 0.05}
optimizer = {"batch_rows": 64, "rate": 0.005, "warmup_steps": 600, "weight_decay": 0.05, "cooldown": 0.6}
training = {"epochs": 9}
