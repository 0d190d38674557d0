"""The files that every Hugging Face model directory has, whatever its family."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from nmt_jax.errors import UserError
from nmt_jax.storage.pretrained.torch_file import read_torch_file
from nmt_jax.storage.tensors import Tensors, read_tensors

type Json = dict[str, Any]

CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG = "config.json", "generation_config.json", "tokenizer_config.json"
ADDED_TOKENS, SPECIAL_TOKENS, FAST_TOKENIZER = "added_tokens.json", "special_tokens_map.json", "tokenizer.json"
VOCABULARY = "vocab.json"
SAFETENSORS, PICKLE = "model.safetensors", "pytorch_model.bin"
WEIGHT_FILES = (SAFETENSORS, f"{SAFETENSORS}.index.json", PICKLE, f"{PICKLE}.index.json")  # in order of preference


def read_json(path: Path) -> Json:
    """Returns the object in `path`, or an empty one if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is corrupt ({error}). Restore it from a copy.") from error


def list_weight_files(directory: Path) -> list[str]:
    """Returns the name of the weights file, or those of the shards in its index, or none. Shards may be missing."""
    name = next((name for name in WEIGHT_FILES if (directory / name).is_file()), None)
    if not (name and name.endswith(".json")):
        return [name] if name else []
    shards = read_json(directory / name).get("weight_map")
    if not isinstance(shards, dict) or any(Path(str(shard)).name != shard for shard in shards.values()):
        raise UserError(f"{directory / name} is corrupt: its weight_map must name files of the same directory.")
    return sorted(set(shards.values()))


def read_weights(directory: Path) -> Tensors:
    """Returns the tensors of all shards in float32."""
    tensors = {}
    for name in list_weight_files(directory):
        shard = (read_tensors if name.endswith(".safetensors") else read_torch_file)(directory / name)
        while shard:  # frees each 16-bit tensor once it is converted
            key, tensor = shard.popitem()
            tensors[key] = tensor.astype(np.float32, copy=False)
    return tensors
