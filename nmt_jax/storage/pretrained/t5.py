"""The T5 family: T5, Flan-T5, mT5 and MADLAD-400."""

import re
from pathlib import Path

from nmt_jax.config.schema import Config, ModelConfig, Settings
from nmt_jax.storage.pretrained import files
from nmt_jax.storage.pretrained.family import EmbeddingNames, Family
from nmt_jax.storage.pretrained.files import Json
from nmt_jax.storage.pretrained.tokenizer_files import (
    build_vocabulary,
    list_missing_model,
    list_tokens,
    read_added_tokens,
    read_sentencepiece_model,
)
from nmt_jax.tokenization.tokenizer import Tokenizer

_SENTENCEPIECE_FILE = "spiece.model"
_SETTING_NAMES = {
    "num_layers": "model.encoder_layers",
    "num_decoder_layers": "model.decoder_layers",
    "d_model": "model.width",
    "num_heads": "model.heads",
    "d_kv": "model.head_size",
    "d_ff": "model.feed_forward",
    "layer_norm_epsilon": "model.norm_epsilon",
    "relative_attention_num_buckets": "model.relative_buckets",
    "relative_attention_max_distance": "model.relative_max_distance",
}
_DEFAULTS = {"layer_norm_epsilon": 1e-6, "relative_attention_num_buckets": 32, "relative_attention_max_distance": 128}
_FEED_FORWARD_KINDS = {  # `feed_forward_proj`: (model.activation, model.gated)
    "relu": ("relu", False),
    "gelu": ("gelu", False),
    "gated-gelu": ("gelu_tanh", True),
    "gated-relu": ("relu", True),
    "gated-silu": ("swish", True),
}


def _read_settings(hf_config: Json) -> Settings:
    is_mt5 = hf_config.get("model_type") == "mt5"
    hf_config = _DEFAULTS | hf_config
    hf_config["num_decoder_layers"] = hf_config.get("num_decoder_layers") or hf_config["num_layers"]
    feed_forward_kind = hf_config.get("feed_forward_proj", "gated-gelu" if is_mt5 else "relu")
    if feed_forward_kind not in _FEED_FORWARD_KINDS:
        raise ValueError(f"it has feed_forward_proj={feed_forward_kind}")
    activation, is_gated = _FEED_FORWARD_KINDS[feed_forward_kind]
    # Only T5 1.0 scales. Before `transformers` 5, its tied output layer was the sign of that.
    scale_output = not is_mt5 and hf_config.get("scale_decoder_outputs", hf_config.get("tie_word_embeddings", True))
    return {name: hf_config[key] for key, name in _SETTING_NAMES.items()} | {
        "model.activation": activation,
        "model.gated": is_gated,
        "model.scale_output": scale_output,
        "tokenizer.kind": "t5",
    }


def _map_parameter_names(config: ModelConfig) -> dict[str, str]:
    projections = {"query": "q", "key": "k", "value": "v", "output": "o"}
    matrices = {"output": "wo"} | ({"hidden": "wi_0", "gate": "wi_1"} if config.gated else {"hidden": "wi"})
    self_attention = "self_attention", "SelfAttention", projections
    cross_attention = "cross_attention", "EncDecAttention", projections
    feed_forward = "feed_forward", "DenseReluDense", matrices
    names = {}
    for stack, layer_count, blocks in (
        ("encoder", config.encoder_layers, [self_attention, feed_forward]),
        ("decoder", config.decoder_layers, [self_attention, cross_attention, feed_forward]),
    ):
        names[f"{stack}_norm/scale"] = f"{stack}.final_layer_norm.weight"
        names[f"{stack}_position_bias"] = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        for index in range(layer_count):
            for block_index, (block, hf_block, parts) in enumerate(blocks):
                prefix = f"{stack}.block.{index}.layer.{block_index}"
                names[f"{stack}_{index}/around_{block}/norm/scale"] = f"{prefix}.layer_norm.weight"
                for part, hf_part in parts.items():
                    names[f"{stack}_{index}/{block}/{part}/kernel"] = f"{prefix}.{hf_block}.{hf_part}.weight"
    return names


def _load_tokenizer(directory: Path, hf_config: Json, sizes: tuple[int, int]) -> Tokenizer:
    model = read_sentencepiece_model(directory / _SENTENCEPIECE_FILE)
    ids = {token: token_id for token_id, token in enumerate(list_tokens(model))}
    task_prefixes: dict[str, dict[str, str]] = {}
    for task, parameters in (hf_config.get("task_specific_params") or {}).items():
        if languages := re.fullmatch(r"translation_(.+)_to_(.+)", task):
            task_prefixes.setdefault(languages[1], {})[languages[2]] = parameters["prefix"]
    added_ids = read_added_tokens(directory, ids, "t5")
    vocabulary = build_vocabulary(model, ids, sizes[1], "t5", hf_config, added_ids, task_prefixes)
    return Tokenizer(vocabulary, vocabulary)


def _build_files(config: Config, tokenizer: Tokenizer) -> dict[str, Json | bytes]:
    settings, model = config.settings(), config.model
    kind_names = {kind: name for name, kind in _FEED_FORWARD_KINDS.items()}
    tasks = {
        f"translation_{source}_to_{target}": {"prefix": prefix}
        for source, prefixes in tokenizer.source.task_prefixes.items()
        for target, prefix in prefixes.items()
    }
    return {
        files.CONFIG: {
            "model_type": "t5",
            "architectures": ["T5ForConditionalGeneration"],
            **{key: settings[name] for key, name in _SETTING_NAMES.items()},
            "feed_forward_proj": kind_names[model.activation, model.gated],
            "tie_word_embeddings": model.scale_output,
            "task_specific_params": tasks,
        },
        files.TOKENIZER_CONFIG: {"tokenizer_class": "T5Tokenizer", "extra_ids": 0},
        _SENTENCEPIECE_FILE: tokenizer.source.model,
    }


FAMILY = Family(
    name="T5",
    fixed_settings={
        "model.norm": "rms",
        "model.norm_placement": "before",
        "model.final_norm": True,
        "model.bias": False,
        "model.positions": "relative",
        "model.scale_embeddings": False,
        "model.scale_attention": False,
    },
    embedding_names=EmbeddingNames.from_prefix(""),
    tokenizer_files=(_SENTENCEPIECE_FILE, files.FAST_TOKENIZER),
    read_settings=_read_settings,
    map_parameter_names=_map_parameter_names,
    list_missing_tokenizer_files=lambda directory: list_missing_model(directory / _SENTENCEPIECE_FILE),
    load_tokenizer=_load_tokenizer,
    build_files=_build_files,
)
