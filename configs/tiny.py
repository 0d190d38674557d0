"""A first trial, offline and in about a minute, on a small model-written French-English corpus."""

data = {"train": ["builtin:tiny/train"], "source_variation": 0.3}
tokenizer = {"size": 768}
model = {"encoder_layers": 2, "decoder_layers": 2, "width": 64, "heads": 2, "dropout": 0.0}
training = {"steps": 800}
