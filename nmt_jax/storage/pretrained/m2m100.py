"""The M2M-100 family: M2M-100 and NLLB-200."""

from pathlib import Path

from nmt_jax.config.schema import Config, Settings
from nmt_jax.storage.pretrained import files, marian
from nmt_jax.storage.pretrained.family import EmbeddingNames, Family
from nmt_jax.storage.pretrained.files import Json, read_json
from nmt_jax.storage.pretrained.tokenizer_files import (
    build_vocabulary,
    list_missing_model,
    list_tokens,
    read_added_tokens,
    read_sentencepiece_model,
)
from nmt_jax.tokenization.tokenizer import Tokenizer

_SENTENCEPIECE_FILE = "sentencepiece.bpe.model"
_FAIRSEQ_SPECIAL_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")


def _read_settings(hf_config: Json) -> Settings:
    defaults = {"activation_function": "relu", "scale_embedding": True}
    return marian.read_bart_settings(defaults | hf_config) | {"tokenizer.kind": "m2m100"}


def _load_tokenizer(directory: Path, hf_config: Json, sizes: tuple[int, int]) -> Tokenizer:
    if read_json(directory / files.TOKENIZER_CONFIG).get("legacy_behaviour"):
        raise ValueError("its tokenizer has legacy_behaviour, which puts the language token last")
    model = read_sentencepiece_model(directory / _SENTENCEPIECE_FILE)
    # M2M-100 lists its ids. NLLB's are SentencePiece's, after fairseq's special tokens.
    ids = read_json(directory / files.VOCABULARY) or {
        token: token_id for token_id, token in enumerate(dict.fromkeys([*_FAIRSEQ_SPECIAL_TOKENS, *list_tokens(model)]))
    }
    added_ids = read_added_tokens(directory, ids, "m2m100")
    vocabulary = build_vocabulary(model, ids, sizes[1], "m2m100", {"decoder_start_token_id": 2} | hf_config, added_ids)
    if not vocabulary.language_ids:
        raise ValueError(f"neither {files.FAST_TOKENIZER} nor {files.SPECIAL_TOKENS} lists its language tokens")
    return Tokenizer(vocabulary, vocabulary)


def _build_files(config: Config, tokenizer: Tokenizer) -> dict[str, Json | bytes]:
    tokens, language_ids = tokenizer.source.get_token_strings(), sorted(tokenizer.source.language_ids.values())
    is_nllb = not tokens[language_ids[0]].startswith("__")
    languages = {"src_lang": tokenizer.source_language_token, "tgt_lang": tokenizer.language_token}
    contents: dict[str, Json | bytes] = {
        files.CONFIG: {
            "model_type": "m2m_100",
            "architectures": ["M2M100ForConditionalGeneration"],
            **marian.build_bart_config(config),
            "tie_word_embeddings": config.model.tie_output,
        },
        files.TOKENIZER_CONFIG: {
            "tokenizer_class": "NllbTokenizer" if is_nllb else "M2M100Tokenizer",
            "additional_special_tokens": [tokens[token_id] for token_id in language_ids],
            "added_tokens_decoder": {
                token_id: {"content": tokens[token_id], "special": True}
                for token_id in range(language_ids[0], len(tokens))
            },
            **{key: name for key, name in languages.items() if name},
        },
        _SENTENCEPIECE_FILE: tokenizer.source.model,
    }
    if tokenizer.language_token:
        contents[files.GENERATION_CONFIG] = {
            "forced_bos_token_id": tokenizer.target.language_ids[tokenizer.language_token]
        }
    if not is_nllb:
        contents[files.VOCABULARY] = {token: token_id for token_id, token in enumerate(tokens[: language_ids[0]])}
    return contents


FAMILY = Family(
    name="M2M-100",
    fixed_settings={
        **marian.BART_SETTINGS,
        "model.norm_placement": "before",
        "model.final_norm": True,
        "model.positions": "offset_halves",
        "model.output_bias": False,
    },
    embedding_names=EmbeddingNames.from_prefix("model."),
    tokenizer_files=(_SENTENCEPIECE_FILE, files.VOCABULARY, files.FAST_TOKENIZER, files.SPECIAL_TOKENS),
    read_settings=_read_settings,
    map_parameter_names=marian.map_bart_parameter_names,
    list_missing_tokenizer_files=lambda directory: list_missing_model(directory / _SENTENCEPIECE_FILE),
    load_tokenizer=_load_tokenizer,
    build_files=_build_files,
)
