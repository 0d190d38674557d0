"""Tatoeba French to English, in about 15 minutes on two cores."""

data = {
    "train": ["builtin:tatoeba/train"],
    "valid": ["builtin:tatoeba/valid"],
    "test": ["builtin:tatoeba/test"],
    "source_variation": 0.2,  # so that it understands "j ai soif ." as well as "J'ai soif."
}
model = {"encoder_layers": 4, "decoder_layers": 2, "width": 192, "heads": 4}
training = {"minutes": 15}
