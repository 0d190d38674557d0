"""Eole, the fastest other trainer on a CPU: its environment, its data and its settings."""

import json
import sys
from pathlib import Path

import platformdirs
from measuring import CommandMeasurement, measure_command

from nmt_jax.config.schema import ModelConfig
from nmt_jax.storage.config_file import read_config_file
from nmt_jax.storage.token_store import read_batches
from nmt_jax.tokenization.tokenizer import Tokenizer

PACKAGES = ["torch==2.13.0", "eole==0.6.4", "aiohttp"]
ENVIRONMENT = platformdirs.user_cache_path("nmt-jax") / "eole"
# Without the instructions, bfloat16 is many times slower.
PRECISIONS = ["fp32", "bf16"] if "_bf16" in Path("/proc/cpuinfo").read_text() else ["fp32"]


class Eole:
    """Runs Eole in `directory`, on the pairs and subwords of `run`. It is installed on first use."""

    def __init__(self, environment: Path, run: Path, directory: Path) -> None:
        self.program, self.directory = environment.resolve() / "bin/eole", directory
        if not self.program.exists():
            measure_command(sys.executable, "-m", "venv", environment)
            measure_command(environment / "bin/pip", "install", *PACKAGES)
        config, _ = read_config_file(run)
        self.vocabulary, batches = Tokenizer.load(run, config.tokenizer).source, read_batches(run, config)
        strings = self.vocabulary.get_token_strings()
        self.subwords = ["".join(string.split()) or f"<{token_id}>" for token_id, string in enumerate(strings)]
        for name, side in ("source", batches.sources), ("target", batches.targets):
            usable = side.take(batches.get_usable_indices())
            spans = zip(usable.starts, usable.starts + usable.lengths, strict=True)
            self._write_sequences(name, [side.tokens[start:end] for start, end in spans])
        (directory / "vocabulary").write_text("".join(f"{subword}\t1\n" for subword in self.subwords[4:]), "utf-8")

    def train(self, model: ModelConfig, report_every: int, **overrides: object) -> CommandMeasurement:
        training = {
            "batch_type": "tokens",
            "batch_size": 2048,
            "bucket_size": 32768,
            "num_workers": 0,
            "normalization": "tokens",
            "optim": "adam",
            "adam_beta2": 0.98,
            "decay_method": "noam",
            "learning_rate": 0.7,
            "warmup_steps": 400,
            "max_grad_norm": 0,
            "label_smoothing": 0.1,
            "param_init_method": "xavier_uniform",
            "dropout": [model.dropout],
            "attention_dropout": [0.0],
            "compute_dtype": "fp32",
            "self_attn_backend": "pytorch",
        }
        architecture = {
            "architecture": "transformer",
            "encoder": {"layers": model.encoder_layers},
            "decoder": {"layers": model.decoder_layers},
            "heads": model.heads,
            "hidden_size": model.width,
            "transformer_ff": model.feed_forward,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": model.width, "position_encoding_type": "SinusoidalInterleaved"},
        }
        data = {"data": {"corpus": {"path_src": "source", "path_tgt": "target"}}, "share_vocab": True}
        data |= {"src_vocab": "vocabulary", "tgt_vocab": "vocabulary"}
        return self._run_command(
            "train", **data, seed=1, report_every=report_every, training=training | overrides, model=architecture
        )

    def translate(self, model_path: str, lines: list[str]) -> list[str]:
        self._write_sequences("input", self.vocabulary.encode(lines))
        search = {"beam_size": 4, "max_length": 64, "batch_size": 64, "batch_type": "sents"}
        backend = {"compute_dtype": "fp32", "self_attn_backend": "pytorch"}
        self._run_command("predict", model_path=model_path, src="input", output="output", **search, **backend)
        token_ids = {subword: token_id for token_id, subword in enumerate(self.subwords)}
        output = (self.directory / "output").read_text("utf-8").split("\n")[:-1]
        return self.vocabulary.decode([[token_ids[subword] for subword in line.split()] for line in output])

    def _write_sequences(self, name: str, sentences: list) -> None:
        lines = (" ".join(self.subwords[token] for token in sentence[:-1]) + "\n" for sentence in sentences)
        (self.directory / name).write_text("".join(lines), "utf-8")

    def _run_command(self, command: str, **settings: object) -> CommandMeasurement:
        (self.directory / "eole.yaml").write_text(json.dumps(settings))
        return measure_command(self.program, command, "-config", "eole.yaml", directory=self.directory)
