"""Extends the vocabulary of an `--init` model with the characters of a new corpus that it lacks."""

import dataclasses
import logging
from collections.abc import Iterable

import numpy as np
from flax import traverse_util

from nmt_jax.config.schema import Config
from nmt_jax.data.corpus import Pair
from nmt_jax.model.params import Params
from nmt_jax.storage.lora import ADAPTERS, extend_tree, init_adapters
from nmt_jax.storage.saved_model import SavedModel
from nmt_jax.tokenization.tokenizer import Tokenizer
from nmt_jax.tokenization.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_MAX_LISTED_TOKENS = 30


def extend_tokenizer(model: SavedModel, chunks: Iterable[list[Pair]]) -> Tokenizer:
    """Returns the model's tokenizer with a token appended for each missing character. Existing ids do not change."""
    tokenizer = model.tokenizer
    source_characters: set[str] = set()
    target_characters = source_characters if model.config.tokenizer.joint else set()
    for chunk in chunks:
        source_characters |= tokenizer.source.find_missing_characters([source for source, _ in chunk])
        target_characters |= tokenizer.target.find_missing_characters([target for _, target in chunk])
    source, target = tokenizer.source.add_tokens(source_characters), tokenizer.target.add_tokens(target_characters)
    if tokens := sorted({*_list_new_tokens(tokenizer.source, source), *_list_new_tokens(tokenizer.target, target)}):
        listing = " ".join(token if token.isprintable() else ascii(token) for token in tokens[:_MAX_LISTED_TOKENS])
        log.info(f"New vocabulary tokens ({len(tokens):,}): {listing}{' ...' * (len(tokens) > _MAX_LISTED_TOKENS)}")
    return dataclasses.replace(tokenizer, source=source, target=target)


def create_initial_params(config: Config, tokenizer: Tokenizer, model: SavedModel) -> Params:
    """Returns the parameters of step 0: the model's, with the tokens that `tokenizer` adds and any LoRA adapters."""
    new_entries, optimizer = _init_new_tokens(tokenizer, model), config.optimizer
    if not optimizer.lora_rank:
        return extend_tree(model.params, new_entries)
    adapters = init_adapters(model.params, optimizer.lora_rank, optimizer.freeze, config.training.seed)
    return model.params | {ADAPTERS: adapters | new_entries}


def _init_new_tokens(tokenizer: Tokenizer, model: SavedModel) -> Params:
    """Returns the embeddings and output layer entries of the tokens that `tokenizer` adds.

    Each is the mean of the token's previous encoding (its bytes, or UNK), so its logit exceeds no existing maximum.
    """
    entries = {}
    for path, array in traverse_util.flatten_dict(model.params, sep="/").items():
        if path == "source_embedding":
            original, extended = model.tokenizer.source, tokenizer.source
        elif path in ("embedding", "output_bias", "projection/kernel", "projection/bias"):
            original, extended = model.tokenizer.target, tokenizer.target
        else:
            continue
        if tokens := _list_new_tokens(original, extended):
            axis = int(path == "projection/kernel")
            encodings = (original.encode_fragment(token, after_space=False) for token in tokens)
            rows = array.swapaxes(0, axis)
            entries[path] = np.stack([rows[ids or [original.unknown_id]].mean(0) for ids in encodings], axis)
    return traverse_util.unflatten_dict(entries, sep="/")


def _list_new_tokens(original: Vocabulary, extended: Vocabulary) -> list[str]:
    return extended.get_token_strings()[len(original) :]
