"""What distinguishes one family of Hugging Face models from another."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nmt_jax.config.schema import Config, ModelConfig, Settings
from nmt_jax.storage.pretrained.files import Json
from nmt_jax.tokenization.tokenizer import Tokenizer

OUTPUT_MATRIX, OUTPUT_BIAS = "lm_head.weight", "final_logits_bias"


class EmbeddingNames(NamedTuple):
    """A file may hold a tied matrix under any of these names or `OUTPUT_MATRIX`, or under all."""

    shared: str
    source: str
    target: str

    @classmethod
    def from_prefix(cls, prefix: str) -> "EmbeddingNames":
        return cls(*(f"{prefix}{name}.weight" for name in ("shared", "encoder.embed_tokens", "decoder.embed_tokens")))


@dataclass(frozen=True)
class Family:
    name: str
    fixed_settings: Settings
    """The settings that all its models have. A model with others cannot be exported to it."""
    embedding_names: EmbeddingNames
    tokenizer_files: tuple[str, ...]
    """Those to download, where they exist."""
    read_settings: Callable[[Json], Settings]
    """Returns the settings in a `config.json`."""
    map_parameter_names: Callable[[ModelConfig], dict[str, str]]
    """Returns the tensor name of each of our parameters in the two stacks. A kernel is its tensor transposed."""
    list_missing_tokenizer_files: Callable[[Path], list[str]]
    load_tokenizer: Callable[[Path, Json, tuple[int, int]], Tokenizer]
    """Takes the directory, its config and generation config merged, and the rows of the two embedding matrices."""
    build_files: Callable[[Config, Tokenizer], dict[str, Json | bytes]]
    """Returns the family's part of an export, by file name."""
