"""Writes a model as a directory that `transformers` loads: as Marian, or in the family that it was imported from."""

import dataclasses
import json
from pathlib import Path

import numpy as np
from flax import traverse_util

from nmt_jax.config.schema import Config
from nmt_jax.errors import UserError
from nmt_jax.storage.pretrained import files, m2m100, marian, t5
from nmt_jax.storage.pretrained.family import OUTPUT_BIAS, OUTPUT_MATRIX, Family
from nmt_jax.storage.pretrained.files import Json
from nmt_jax.storage.saved_model import SavedModel
from nmt_jax.storage.tensors import Tensors, write_tensors
from nmt_jax.tokenization.pretrained_vocabulary import PretrainedVocabulary

_MAX_LENGTH = 512
_FAMILIES = {"t5": t5.FAMILY, "m2m100": m2m100.FAMILY}  # by `tokenizer.kind`; any other is written as Marian
_TOKENIZER_SETTINGS = {
    "tokenizer.source_normalizer": "none",
    "tokenizer.target_normalizer": "none",
    "tokenizer.start_source": False,
}


def export_huggingface(model: SavedModel, directory: Path) -> None:
    family = _FAMILIES.get(model.config.tokenizer.kind, marian.FAMILY)
    _check_expressible(model.config, family)
    if family is not marian.FAMILY:
        model = _move_new_tokens_before_reserved(model)
    contents = family.build_files(model.config, model.tokenizer)
    common_files = _build_common_files(model)
    for name in contents | common_files:
        content = contents.get(name, {})
        if isinstance(content, dict):
            content = json.dumps(content | common_files.get(name, {}), indent=2).encode() + b"\n"
        (directory / name).write_bytes(content)
    write_tensors(directory / files.SAFETENSORS, _build_tensors(model, family), format="pt")


def _check_expressible(config: Config, family: Family) -> None:
    settings, required = config.settings(), family.fixed_settings | _TOKENIZER_SETTINGS
    conflicts = [f"{name}={settings[name]}" for name, value in required.items() if settings[name] != value]
    if conflicts := conflicts + ["tokenizer.kind=word"] * (config.tokenizer.kind == "word"):
        raise UserError(
            f"{family.name} cannot express {', '.join(conflicts)}.\n"
            "Use --format native, or train a model with --config marian."
        )


def _move_new_tokens_before_reserved(model: SavedModel) -> SavedModel:
    """Renumbers the tokens that fine-tuning appended: T5 and NLLB need SentencePiece's tokens to be contiguous."""
    vocabulary = model.tokenizer.target
    assert isinstance(vocabulary, PretrainedVocabulary)
    numbering = vocabulary.numbering
    reserved_ids = {
        token_id
        for token_id in numbering.banned_ids
        if not vocabulary.is_sentencepiece_token(numbering.tokens[token_id])
    } - {numbering.pad_id, numbering.unknown_id}
    old_ids = sorted(range(len(vocabulary)), key=reserved_ids.__contains__)
    numbering = dataclasses.replace(
        numbering,
        tokens=[numbering.tokens[token_id] for token_id in old_ids],
        banned_ids=np.argsort(old_ids)[numbering.banned_ids].tolist(),
    )
    vocabulary = PretrainedVocabulary(vocabulary.model, numbering, vocabulary.kind)
    params = {name: value[old_ids] if name.endswith("embedding") else value for name, value in model.params.items()}
    if "projection" in params:
        params["projection"] = {"kernel": params["projection"]["kernel"][:, old_ids]}
    tokenizer = dataclasses.replace(model.tokenizer, source=vocabulary, target=vocabulary)
    return dataclasses.replace(model, tokenizer=tokenizer, params=params)


def _build_common_files(model: SavedModel) -> dict[str, Json]:
    target, data = model.tokenizer.target, model.config.data
    token_ids = {"pad_token_id": target.pad_id, "decoder_start_token_id": target.bos_id, "eos_token_id": target.eos_id}
    banned_ids = sorted({*target.unwritable_ids} - {*target.language_ids.values()})  # M2M-100 forces one of those
    return {
        files.CONFIG: {"vocab_size": len(model.tokenizer.source), **token_ids},
        files.GENERATION_CONFIG: {
            "bad_words_ids": [[token_id] for token_id in banned_ids],
            "begin_suppress_tokens": [target.eos_id],  # our search never returns an empty translation
            "forced_eos_token_id": target.eos_id,
            "max_length": _MAX_LENGTH,
            "num_beams": 4,
            **token_ids,
        },
        files.TOKENIZER_CONFIG: {
            "source_lang": data.source_lang,
            "target_lang": data.target_lang,
            "directions": list(model.config.tokenizer.directions),
            "model_max_length": _MAX_LENGTH,
            "clean_up_tokenization_spaces": False,
        },
    }


def _build_tensors(model: SavedModel, family: Family) -> Tensors:
    """A model without biases gets zeros where the family has them."""
    config, params = model.config.model, traverse_util.flatten_dict(model.params, sep="/")
    tensors: Tensors = {}
    for path, name in family.map_parameter_names(config).items():
        if path in params:
            tensors[name] = params[path].T if path.endswith("kernel") else params[path]
        else:
            tensors[name] = np.zeros(len(tensors[name.removesuffix("bias") + "weight"]))
    embedding, names = params["embedding"], family.embedding_names
    if config.share_embeddings:
        tensors[names.shared] = embedding
    # Without `tie_word_embeddings`, `transformers` unties the two stacks' embeddings too, except in T5.
    if not (config.share_embeddings and (config.tie_output or family is t5.FAMILY)):
        tensors |= {names.source: params.get("source_embedding", embedding), names.target: embedding}
    if not config.tie_output or (family is t5.FAMILY and not config.scale_output):
        tensors[OUTPUT_MATRIX] = params.get("projection/kernel", embedding.T).T
    if family is marian.FAMILY:
        tensors[OUTPUT_BIAS] = params.get("output_bias", params.get("projection/bias", np.zeros(len(embedding))))[None]
    return tensors
