"""The model size and dropout of the comparison with Eole. Use it with --train."""

tokenizer = {"size": 4000}
model = {"encoder_layers": 4, "decoder_layers": 4, "width": 128, "heads": 8, "feed_forward": 512, "dropout": 0.1}
model |= {"activation": "relu", "gated": False}
optimizer = {"batch_rows": 64, "rate": 0.003, "warmup_steps": 400}
training = {"steps": 4200}
