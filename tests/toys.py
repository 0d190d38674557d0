"""Small models and data that several test files use."""

import dataclasses
import json
import random
from pathlib import Path

import jax
import numpy as np

from nmt_jax.config.schema import ModelConfig
from nmt_jax.data.packing import pack_pairs
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.model.params import init_params
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.dispatch import Ops
from nmt_jax.runtime.backend import get_backend_profile, make_gpu_profile

ROOT = Path(__file__).parents[1]
VOCAB_SIZE, BOS, EOS = 40, 2, 3
TOY_VOCABULARY = {"source_vocab_size": VOCAB_SIZE, "target_vocab_size": VOCAB_SIZE, "bos_id": BOS}
GPU_PROFILE = dataclasses.replace(make_gpu_profile(1, 16 << 20, 9.0), has_cudnn=False)  # runs on a CPU
TOY_CONFIG = ModelConfig(
    encoder_layers=1, decoder_layers=2, width=16, heads=2, feed_forward=32, residual_init=1.0, copying_init=False
)
POST_NORM = {"norm_placement": "after", "bias": True, "gated": False, "activation": "relu", "position_base": 10_000}
UNTIED = {"share_embeddings": False, "tie_output": False}
ARCHITECTURES = {
    "default": {},
    "tutorial": POST_NORM | UNTIED | {"final_norm": False, "positions": "interleaved"},
    "zh_en": POST_NORM | UNTIED | {"scale_embeddings": False},
    "OPUS-MT": POST_NORM | {"final_norm": False, "activation": "swish"},
    "T5": {"norm": "rms", "positions": "relative", "relative_buckets": 8, "relative_max_distance": 5, "head_size": 5}
    | {"scale_attention": False, "scale_embeddings": False, "scale_output": True, "activation": "gelu_tanh"},
    "M2M-100": {"positions": "offset_halves", "bias": True, "output_bias": False, "gated": False},
}
WORDS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "owl", "pig", "rat", "yak"]
REVERSE_TASK = {
    "tokenizer.size": 352,
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "model.width": 48,
    "model.heads": 4,
    "model.dropout": 0.02,
    "data.source_length": 16,
    "data.target_length": 16,
    "optimizer.batch_rows": 32,
    "optimizer.rate": 0.015,
    "optimizer.warmup_steps": 100,
    "training.log_every": 5,
}


def make_toy_model(architecture="default", precision="float32", profile=None, **changes):
    config = dataclasses.replace(TOY_CONFIG, **ARCHITECTURES[architecture] | changes)
    model = Transformer(config, **TOY_VOCABULARY, ops=Ops(precision, profile or get_backend_profile()))
    return model, make_noisy_params(model)


def make_noisy_params(model):
    """Returns parameters with no zero bias or unit scale that could hide a fault."""
    rng = np.random.default_rng(1)
    return jax.tree.map(lambda param: param + rng.normal(0, 0.1, param.shape).astype("f"), init_params(model, 0))


def make_random_sequences(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return TokenSequences.from_lists([[*rng.integers(4, VOCAB_SIZE, length - 1), EOS] for length in lengths])


def make_packed_batch(source_lengths, target_lengths, rows, row_lengths=(12, 12)):
    sources, targets = make_random_sequences(source_lengths), make_random_sequences(target_lengths, 1)
    return pack_pairs(sources, targets, np.array(rows), row_lengths)


def write_reverse_task(directory, seed=0):
    generator = random.Random(seed)
    sentences = [generator.sample(WORDS, generator.randint(3, 6)) for _ in range(3000)]
    (directory / "words.src").write_text("".join(" ".join(words) + "\n" for words in sentences))
    (directory / "words.tgt").write_text("".join(" ".join(words[::-1]) + "\n" for words in sentences))
    return [str(directory / "words.src"), str(directory / "words.tgt")]


def format_set_flags(settings):
    return [part for name, value in settings.items() for part in ("--set", f"{name}={json.dumps(value)}")]


def read_metrics(run):
    """The rows of metrics.jsonl, without their clock readings."""
    return [json.loads(line) | {"seconds": None} for line in (run / "metrics.jsonl").read_text().splitlines()]


def read_directory(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.name != ".lock"}
