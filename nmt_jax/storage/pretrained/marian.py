"""The Marian family: OPUS-MT's models."""

from pathlib import Path

from nmt_jax.config.schema import Config, ModelConfig, Settings
from nmt_jax.storage.pretrained import files
from nmt_jax.storage.pretrained.family import EmbeddingNames, Family
from nmt_jax.storage.pretrained.files import Json, read_json
from nmt_jax.storage.pretrained.tokenizer_files import build_vocabulary, read_added_tokens, read_sentencepiece_model
from nmt_jax.tokenization.tokenizer import SENTENCEPIECE_FILES, Tokenizer

_VOCABULARY_FILES = (files.VOCABULARY, "target_vocab.json")
_MAX_POSITIONS = 512  # as in OPUS-MT's own models
_PROJECTION_NAMES = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
_SETTING_NAMES = {
    "encoder_layers": "model.encoder_layers",
    "decoder_layers": "model.decoder_layers",
    "d_model": "model.width",
    "encoder_attention_heads": "model.heads",
    "decoder_attention_heads": "model.heads",
    "encoder_ffn_dim": "model.feed_forward",
    "decoder_ffn_dim": "model.feed_forward",
    "activation_function": "model.activation",
    "scale_embedding": "model.scale_embeddings",
}
_ACTIVATION_NAMES = {"silu": "swish", "gelu_new": "gelu_tanh"}  # those of `transformers` that differ from ours

BART_SETTINGS: Settings = {
    "model.norm": "layer",
    "model.norm_epsilon": 1e-5,
    "model.gated": False,
    "model.head_size": None,
    "model.position_base": 10_000,
    "model.scale_attention": True,
    "model.scale_output": False,
}
"""In `transformers`, Marian and M2M-100 both derive from BART, and share these and the next three functions."""


def read_bart_settings(hf_config: Json) -> Settings:
    settings: Settings = {"model.bias": True}
    for key, name in _SETTING_NAMES.items():
        value = _ACTIVATION_NAMES.get(hf_config[key], hf_config[key])
        if settings.setdefault(name, value) != value:
            raise ValueError(f"it has {key}={value}, unlike its encoder, and {name} applies to both")
    return settings


def build_bart_config(config: Config) -> Json:
    settings = config.settings()
    hf_config = {key: settings[name] for key, name in _SETTING_NAMES.items()}
    return hf_config | ({"activation_function": "gelu_new"} if config.model.activation == "gelu_tanh" else {})


def map_bart_parameter_names(config: ModelConfig) -> dict[str, str]:
    modules: dict[str, str] = {}
    for stack, layer_count in ("encoder", config.encoder_layers), ("decoder", config.decoder_layers):
        layer = {"feed_forward/hidden": "fc1", "feed_forward/output": "fc2"}
        layer["around_feed_forward/norm"] = "final_layer_norm"
        attentions = [("self_attention", "self_attn"), ("cross_attention", "encoder_attn")]
        for path, hf_name in attentions if stack == "decoder" else attentions[:1]:
            layer |= {f"{path}/{part}": f"{hf_name}.{name}" for part, name in _PROJECTION_NAMES.items()}
            layer[f"around_{path}/norm"] = f"{hf_name}_layer_norm"
        for index in range(layer_count):
            modules |= {f"{stack}_{index}/{path}": f"model.{stack}.layers.{index}.{layer[path]}" for path in layer}
        if config.final_norm:
            modules[f"{stack}_norm"] = f"model.{stack}.layer_norm"
    names = {}
    for path, hf_name in modules.items():
        names[f"{path}/{'scale' if path.endswith('norm') else 'kernel'}"] = f"{hf_name}.weight"
        names[f"{path}/bias"] = f"{hf_name}.bias"
    return names


def _read_settings(hf_config: Json) -> Settings:
    defaults = {"activation_function": "gelu", "scale_embedding": False}
    return read_bart_settings(defaults | hf_config) | {"tokenizer.kind": "marian"}


def _has_separate_vocabularies(directory: Path) -> bool:
    return bool(read_json(directory / files.TOKENIZER_CONFIG).get("separate_vocabs"))


def _list_missing_tokenizer_files(directory: Path) -> list[str]:
    required = (*SENTENCEPIECE_FILES, *_VOCABULARY_FILES[: 1 + _has_separate_vocabularies(directory)])
    return [name for name in required if not (directory / name).is_file()]


def _load_tokenizer(directory: Path, hf_config: Json, sizes: tuple[int, int]) -> Tokenizer:
    source_ids = read_json(directory / _VOCABULARY_FILES[0])
    source_ids = read_added_tokens(directory, source_ids, "marian") | source_ids
    target_ids = read_json(directory / _VOCABULARY_FILES[1]) if _has_separate_vocabularies(directory) else source_ids
    source_model, target_model = (read_sentencepiece_model(directory / name) for name in SENTENCEPIECE_FILES)
    source_config = hf_config | {"decoder_start_token_id": None}  # that is an id of the target's vocabulary
    return Tokenizer(
        build_vocabulary(source_model, source_ids, sizes[0], "marian", source_config),
        build_vocabulary(target_model, target_ids, sizes[1], "marian", hf_config),
    )


def _build_files(config: Config, tokenizer: Tokenizer) -> dict[str, Json | bytes]:
    source, target = tokenizer.source, tokenizer.target
    contents: dict[str, Json | bytes] = {
        files.CONFIG: {
            "model_type": "marian",
            "architectures": ["MarianMTModel"],
            **build_bart_config(config),
            "decoder_vocab_size": len(target),
            "share_encoder_decoder_embeddings": config.model.share_embeddings,
            "tie_word_embeddings": config.model.tie_output,
            "max_position_embeddings": _MAX_POSITIONS,
            "forced_eos_token_id": target.eos_id,
        },
        files.TOKENIZER_CONFIG: {"tokenizer_class": "MarianTokenizer", "separate_vocabs": not config.tokenizer.joint},
        **dict(zip(SENTENCEPIECE_FILES, (source.model, target.model), strict=True)),
    }
    for name, vocabulary in zip(
        _VOCABULARY_FILES, [source] if config.tokenizer.joint else [source, target], strict=False
    ):
        contents[name] = {token: token_id for token_id, token in enumerate(vocabulary.get_token_strings())}
    return contents


FAMILY = Family(
    name="Marian",
    fixed_settings=BART_SETTINGS
    | {"model.norm_placement": "after", "model.final_norm": False, "model.positions": "halves"},
    embedding_names=EmbeddingNames.from_prefix("model."),
    tokenizer_files=(*SENTENCEPIECE_FILES, *_VOCABULARY_FILES),
    read_settings=_read_settings,
    map_parameter_names=map_bart_parameter_names,
    list_missing_tokenizer_files=_list_missing_tokenizer_files,
    load_tokenizer=_load_tokenizer,
    build_files=_build_files,
)
