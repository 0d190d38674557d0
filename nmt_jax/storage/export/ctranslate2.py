"""Writes a model as a directory that CTranslate2 loads."""

from pathlib import Path
from typing import Any

import numpy as np

from nmt_jax.config.limits import MAX_SEQUENCE_LENGTH
from nmt_jax.config.schema import Config, ModelConfig
from nmt_jax.errors import UserError
from nmt_jax.model.params import Params
from nmt_jax.model.positions import get_positional_encoding
from nmt_jax.storage.saved_model import SavedModel

_ACTIVATION_NAMES = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "swish": "SWISH"}


def export_ctranslate2(model: SavedModel, directory: Path) -> None:
    """Writes the SentencePiece models beside CTranslate2's files. CTranslate2 adds the source's BOS and EOS itself."""
    try:
        from ctranslate2 import specs
    except ImportError:
        raise UserError('This format needs the export extra. In the clone: pip install ".[export]"') from None
    _check_expressible(model.config)
    config, tokenizer, params = model.config.model, model.tokenizer, model.params
    spec = specs.TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.heads,
        pre_norm=config.norm_placement == "before",
        activation=specs.Activation[_ACTIVATION_NAMES[config.activation]],
        ffn_glu=config.gated,
        rms_norm=config.norm == "rms",
        relative_attention_bias=config.positions == "relative",
    )

    spec.encoder.embeddings[0].weight = params.get("source_embedding", params["embedding"])
    spec.decoder.embeddings.weight = params["embedding"]
    _set_linear(spec.decoder.projection, _get_output_layer(model))
    if config.scale_output:
        spec.decoder.scale_outputs = config.width**-0.5
    for name, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
        stack.scale_embeddings = config.scale_embeddings
        if config.positions != "relative":
            stack.position_encodings.encodings = np.asarray(get_positional_encoding(MAX_SEQUENCE_LENGTH, config))
        if config.final_norm:
            _set_norm(stack.layer_norm, params[f"{name}_norm"])
        for index, layer in enumerate(stack.layer):
            _set_layer(layer, params[f"{name}_{index}"], config)
            if config.positions == "relative":
                layer.self_attention.relative_attention_bias = params[f"{name}_position_bias"]
                layer.self_attention.relative_attention_max_distance = np.int32(config.relative_max_distance)

    spec.config.layer_norm_epsilon = config.norm_epsilon
    spec.config.add_source_bos, spec.config.add_source_eos = tokenizer.start_source, True
    spec.config.decoder_start_token = tokenizer.target.get_token_strings()[tokenizer.target.bos_id]
    spec.register_source_vocabulary(tokenizer.source.get_token_strings())
    spec.register_target_vocabulary(tokenizer.target.get_token_strings())
    if directions := model.config.tokenizer.directions:
        spec.config.add_attribute("directions", list(directions))
    spec.validate()
    spec.optimize()
    spec.save(str(directory))
    tokenizer.save_sentencepiece_models(directory)


def _check_expressible(config: Config) -> None:
    model, normalizer = config.model, config.tokenizer.source_normalizer
    for is_conflict, description in (
        (
            model.final_norm != (model.norm_placement == "before"),
            f"model.final_norm={model.final_norm} with model.norm_placement={model.norm_placement}",
        ),
        (model.norm == "rms" and model.bias, "model.norm=rms with model.bias=True"),
        (normalizer != "none", f"tokenizer.source_normalizer={normalizer}"),
    ):
        if is_conflict:
            raise UserError(f"CTranslate2 cannot express {description}. Use --format native.")


def _get_output_layer(model: SavedModel) -> Params:
    params = model.params
    layer = dict(params.get("projection", {"kernel": params["embedding"].T}))
    if "output_bias" in params:
        layer["bias"] = params["output_bias"]
    if model.config.tokenizer.kind == "marian":  # its padding was never trained to be unlikely, and is only banned
        layer["bias"] = layer["bias"].copy()
        layer["bias"][list(model.tokenizer.target.unwritable_ids)] = -1e4
    return layer


def _set_layer(layer: Any, params: Params, config: ModelConfig) -> None:
    def set_block(block: Any, linears: list[Any], name: str, groups: list[str]) -> None:
        _set_norm(block.layer_norm, params[f"around_{name}"]["norm"])
        for linear, group in zip(linears, groups, strict=True):
            _set_linear(linear, *(params[name][part] for part in group.split()))
        if name.endswith("attention") and not config.scale_attention:
            block.queries_scale = 1.0

    set_block(layer.self_attention, layer.self_attention.linear, "self_attention", ["query key value", "output"])
    if "cross_attention" in params:
        set_block(layer.attention, layer.attention.linear, "cross_attention", ["query", "key value", "output"])
    set_block(layer.ffn, [layer.ffn.linear_0, layer.ffn.linear_1], "feed_forward", ["hidden", "output"])
    if config.gated:
        _set_linear(layer.ffn.linear_0_noact, params["feed_forward"]["gate"])


def _set_linear(linear: Any, *parts: Params) -> None:
    """CTranslate2 concatenates the matrices that share an input, and stores them transposed."""
    linear.weight = np.ascontiguousarray(np.concatenate([part["kernel"].T for part in parts]))
    if "bias" in parts[0]:
        linear.bias = np.concatenate([part["bias"] for part in parts])


def _set_norm(norm: Any, params: Params) -> None:
    norm.gamma = params["scale"]
    if hasattr(norm, "beta"):  # RMS normalization has none
        norm.beta = params.get("bias", np.zeros_like(params["scale"]))
