"""A pre-norm Transformer of base size on WMT14 English to German, through tensorflow-datasets. See docs/scaling.md.

The paper's own model is transformer_base.py. For the size of its big model, add
--set model.width=1024 --set model.heads=16 --set model.feed_forward=4096 --set model.dropout=0.3 --steps 300000
"""

data = {
    "train": ["tfds:wmt14_translate/de-en"],
    "valid": ["tfds:wmt14_translate/de-en@validation"],
    "test": ["tfds:wmt14_translate/de-en@test"],
    "source_lang": "en",
    "target_lang": "de",
    "source_length": 128,
    "target_length": 128,
}
tokenizer = {"size": 32_768}
model = {"encoder_layers": 6, "decoder_layers": 6, "width": 512, "heads": 8, "feed_forward": 2048, "dropout": 0.1}
model |= {"activation": "relu", "gated": False, "position_base": 10_000, "copying_init": False}
optimizer = {"rate": 0.001, "embedding_boost": 1.0, "warmup_steps": 4000, "cooldown": 0.2, "batch_rows": 208}
training = {"steps": 100_000, "validate_every": 2500, "patience": None}
