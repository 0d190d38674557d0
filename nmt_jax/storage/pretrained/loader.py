"""Loads a Hugging Face model directory of any supported family."""

from pathlib import Path

import numpy as np
from flax import traverse_util

from nmt_jax.config.schema import Config, ModelConfig
from nmt_jax.errors import UserError
from nmt_jax.model.params import Params
from nmt_jax.model.positions import get_positional_encoding
from nmt_jax.storage.pretrained import files, m2m100, marian, t5
from nmt_jax.storage.pretrained.family import OUTPUT_BIAS, OUTPUT_MATRIX, EmbeddingNames, Family
from nmt_jax.storage.pretrained.files import Json, read_json
from nmt_jax.storage.tensors import Tensors
from nmt_jax.text.languages import get_language_tag, is_language_group
from nmt_jax.tokenization.language_selection import select_languages
from nmt_jax.tokenization.tokenizer import Tokenizer

EXAMPLE_MODEL = "Helsinki-NLP/opus-mt-fr-en"
_FAMILIES = {"marian": marian.FAMILY, "t5": t5.FAMILY, "mt5": t5.FAMILY, "m2m_100": m2m100.FAMILY}


def is_huggingface_directory(directory: Path) -> bool:
    return bool(read_json(directory / files.CONFIG).keys() & {"model_type", "architectures"})


def identify_family(directory: Path, name: str) -> Family:
    hf_config = read_json(directory / files.CONFIG)
    # The oldest Marian conversions have the type `bart`, and only their architecture identifies them.
    model_type = "marian" if hf_config.get("architectures") == ["MarianMTModel"] else str(hf_config.get("model_type"))
    if model_type not in _FAMILIES:
        raise UserError(
            f"{name} is a model of type {model_type}, and nmt-jax reads only the types {', '.join(_FAMILIES)}. "
            f"Name one such as {EXAMPLE_MODEL}."
        )
    return _FAMILIES[model_type]


def list_missing_files(directory: Path, family: Family) -> list[str]:
    weight_files = files.list_weight_files(directory) or [f"{files.SAFETENSORS} or {files.PICKLE}"]
    missing_weight_files = [name for name in weight_files if not (directory / name).is_file()]
    return family.list_missing_tokenizer_files(directory) + missing_weight_files


def load_pretrained(directory: Path, name: str) -> tuple[Config, Tokenizer, Params]:
    """Loads the model in `directory`, which error messages call `name`."""
    family = identify_family(directory, name)
    if missing := list_missing_files(directory, family):
        raise UserError(f"{name} lacks {', '.join(missing)}. Put the model's and its tokenizer's files together.")
    hf_config, tensors = read_json(directory / files.CONFIG), files.read_weights(directory)
    try:
        config = Config().replace(family.fixed_settings | family.read_settings(hf_config))
        params = _get_embedding_params(tensors, family.embedding_names, config.model, hf_config)
        for path, tensor_name in family.map_parameter_names(config.model).items():
            params[path] = tensors[tensor_name].T if path.endswith("kernel") else tensors[tensor_name]
        _check_params(params, tensors, config.model)
        sizes = len(params.get("source_embedding", params["embedding"])), len(params["embedding"])
        tokenizer = family.load_tokenizer(directory, hf_config | read_json(directory / files.GENERATION_CONFIG), sizes)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip()[:200]
        raise UserError(f"{name} is corrupt, or not a standard {family.name} model: {problem}.") from error

    is_joint = tokenizer.source.get_token_strings() == tokenizer.target.get_token_strings()
    if not is_joint:
        params.setdefault("source_embedding", params["embedding"])
    options = read_json(directory / files.TOKENIZER_CONFIG)
    config = config.replace(
        {
            "model.share_embeddings": "source_embedding" not in params,
            "model.tie_output": "projection/kernel" not in params,
            "model.copying_init": False,
            "tokenizer.size": sizes[1],
            "tokenizer.joint": is_joint,
            "tokenizer.byte_fallback": False,
            "tokenizer.directions": options.get("directions", ()),
            "data.source_lang": None if tokenizer.source_languages else _parse_language(options.get("source_lang")),
            "data.target_lang": None if tokenizer.target_languages else _parse_language(options.get("target_lang")),
        }
    )
    config.check()
    only_source, only_target = (
        choices[0] if len(choices) == 1 else None
        for choices in (tokenizer.source_languages, tokenizer.target_languages)
    )
    return *select_languages(config, tokenizer, only_source, only_target), traverse_util.unflatten_dict(params, sep="/")


def _get_embedding_params(tensors: Tensors, names: EmbeddingNames, config: ModelConfig, hf_config: Json) -> Tensors:
    """Returns the embedding matrices and the output layer. Equal matrices become one tied parameter."""

    def get_first(*candidates: str) -> np.ndarray:
        return tensors[next((name for name in candidates if name in tensors), names.shared)]

    source = get_first(names.source, names.shared, names.target, OUTPUT_MATRIX)
    target = get_first(names.target, names.shared, OUTPUT_MATRIX, names.source)
    output = (
        tensors.get(OUTPUT_MATRIX, target) if hf_config.get("tie_word_embeddings", True) else tensors[OUTPUT_MATRIX]
    )
    params, is_tied = {"embedding": target}, _is_equal(output, target)
    if not _is_equal(source, target):
        params["source_embedding"] = source
    if not is_tied:
        params["projection/kernel"] = output.T
    if config.bias and config.output_bias:
        bias = tensors.get(OUTPUT_BIAS, np.zeros(len(target), np.float32))
        params["output_bias" if is_tied else "projection/bias"] = bias.reshape(len(target))
    return params


def _is_equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or np.array_equal(first, second)


def _check_params(params: Tensors, tensors: Tensors, config: ModelConfig) -> None:
    attention_width = config.heads * config.head_size if config.head_size else config.width
    for module, width in ("feed_forward/hidden", config.feed_forward), ("self_attention/query", attention_width):
        if params[f"encoder_0/{module}/kernel"].shape != (config.width, width):
            raise ValueError(f"its weights are not of the size that {files.CONFIG} gives")
    for name, tensor in tensors.items():  # older Marian files store the positional encoding
        if name.endswith("embed_positions.weight") and config.positions == "halves":
            stored = tensor[:16]
            if abs(stored - get_positional_encoding(len(stored), config)).max() > 0.01:
                raise ValueError("its positional encoding is not sinusoidal")


def _parse_language(label: object) -> str | None:
    """Returns None for a group of languages, such as `ROMANCE`, `zle` or `mul`."""
    tag = get_language_tag(label) if isinstance(label, str) else None
    return None if tag and is_language_group(tag) else tag
