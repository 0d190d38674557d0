"""Builds a vocabulary from the tokenizer files of a Hugging Face directory."""

import base64
import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

import sentencepiece

from nmt_jax.errors import UserError
from nmt_jax.storage.pretrained import files
from nmt_jax.storage.pretrained.files import Json, read_json
from nmt_jax.tokenization.pretrained_vocabulary import LANGUAGE_TOKEN_PATTERNS, Numbering, PretrainedVocabulary
from nmt_jax.tokenization.vocabulary import parse_sentencepiece_model

# Tokens that never occur in a translation: T5's sentinels, NLLB's mask, and fillers for unused embedding rows.
_RESERVED_TOKEN = re.compile(r"<(extra_id_\d+|mask|unused \d+)>|madeupword\d+")
_CONTROL_TOKENS = ("<s>", "</s>", "<pad>")


def list_missing_model(path: Path) -> list[str]:
    """Returns the name of the SentencePiece model `path` if `read_sentencepiece_model` has nothing to read."""
    exists = path.is_file() or path.with_name(files.FAST_TOKENIZER).is_file()
    return [] if exists else [f"{path.name} or {files.FAST_TOKENIZER}"]


def read_sentencepiece_model(path: Path) -> bytes:
    """Reads `path`, or else converts the `tokenizer.json` beside it, which is all that `transformers` 5 saves."""
    if not path.is_file():
        return _convert_fast_tokenizer(read_json(path.with_name(files.FAST_TOKENIZER)))
    with contextlib.suppress(RuntimeError):
        if model := path.read_bytes():
            _load_processor(model)
            return model
    raise UserError(f"{path} is corrupt. Copy or download it again.")


def list_tokens(model: bytes) -> list[str]:
    processor = _load_processor(model)
    return processor.id_to_piece(list(range(len(processor))))


def read_added_tokens(directory: Path, base_ids: Mapping[str, int], kind: str) -> dict[str, int]:
    """Returns the ids of the tokens that `transformers` adds to `base_ids`. It has stored them in four ways."""
    options = read_json(directory / files.TOKENIZER_CONFIG)
    added = {token["content"]: int(token_id) for token_id, token in options.get("added_tokens_decoder", {}).items()}
    added |= read_json(directory / files.ADDED_TOKENS)
    added |= {
        token["content"]: token["id"] for token in read_json(directory / files.FAST_TOKENIZER).get("added_tokens", ())
    }
    added = {token: token_id for token, token_id in added.items() if token not in base_ids}
    if not added and kind == "m2m100":  # older files only list the language tokens, which follow the others
        options |= read_json(directory / files.SPECIAL_TOKENS)
        languages = options.get("additional_special_tokens") or options.get("extra_special_tokens") or ()
        added = {token: token_id for token_id, token in enumerate(languages, len(base_ids))}
    for token in added:
        if not (LANGUAGE_TOKEN_PATTERNS[kind].fullmatch(token) or _RESERVED_TOKEN.fullmatch(token)):
            raise UserError(f"{directory} has added tokens, such as {token!r}, which nmt-jax cannot split text by.")
    return added


def build_vocabulary(
    model: bytes,
    ids: dict[str, int],
    size: int,
    kind: str,
    hf_config: Json,
    added_ids: dict[str, int] | None = None,
    task_prefixes: dict[str, dict[str, str]] | None = None,
) -> PretrainedVocabulary:
    """Returns a vocabulary of `size` tokens, in which those that are not in `ids` are banned from the output."""
    tokens_by_id = {token_id: token for token, token_id in (ids | (added_ids or {})).items()}
    if max(tokens_by_id) >= size:
        raise ValueError(f"its vocabulary has {max(tokens_by_id) + 1:,} tokens, and its embedding matrix {size:,}")
    banned_ids = [sequence[0] for sequence in hf_config.get("bad_words_ids") or () if len(sequence) == 1]
    banned_ids += [*(hf_config.get("suppress_tokens") or ()), *(set(range(size)) - set(ids.values()))]
    pad_id = ids["<pad>"] if "<pad>" in ids else hf_config["pad_token_id"]
    bos_id = hf_config.get("decoder_start_token_id")
    numbering = Numbering(
        tokens=[tokens_by_id.get(token_id) or f"<unused {token_id}>" for token_id in range(size)],
        pad_id=pad_id,
        unknown_id=ids["<unk>"],
        bos_id=pad_id if bos_id is None else bos_id,
        eos_id=ids["</s>"],
        banned_ids=sorted(set(banned_ids)),
        task_prefixes=task_prefixes or {},
    )
    return PretrainedVocabulary(model, numbering, kind)


def _load_processor(model: bytes) -> sentencepiece.SentencePieceProcessor:
    return sentencepiece.SentencePieceProcessor(model_proto=model)


def _convert_fast_tokenizer(tokenizer: Json) -> bytes:
    """Returns the SentencePiece model that `tokenizer` was converted from, with tokens in the order of their ids."""
    model, vocabulary = parse_sentencepiece_model(b""), tokenizer["model"]["vocab"]
    if isinstance(vocabulary, dict):  # BPE, where a lower id is an earlier merge
        model.trainer_spec.model_type = model.trainer_spec.BPE
        vocabulary = [(token, -vocabulary[token]) for token in sorted(vocabulary, key=vocabulary.__getitem__)]
    added_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    while vocabulary[-1][0] in added_tokens:
        vocabulary.pop()
    types = model.SentencePiece
    for token, score in vocabulary:
        token_type = types.USER_DEFINED if token in added_tokens else types.NORMAL
        token_type = types.UNKNOWN if token == "<unk>" else types.CONTROL if token in _CONTROL_TOKENS else token_type
        model.pieces.add(piece=token, score=score, type=token_type)
    normalizer = tokenizer["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if charsmap := step.get("precompiled_charsmap"):
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(charsmap)
    return model.SerializeToString()
