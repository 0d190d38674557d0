"""Small T5 and M2M-100 directories that `transformers` writes, laid out as the published ones are."""

import json

from tests.marian_directories import ENGLISH, FRENCH, import_transformers, train_sentencepiece_model

_T5_TASKS = {
    "translation_fr_to_en": {"prefix": "translate French to English: "},
    "translation_fr_to_de": {"prefix": "translate French to German: "},
}
_LINES = [*FRENCH, *ENGLISH, *(task["prefix"] for task in _T5_TASKS.values())]


def write_t5_directory(directory, variant):
    """`variant` is "t5" (tied, with task prefixes), "mt5" (gated and untied) or "madlad" (that, with <2xx> tokens)."""
    _, transformers = import_transformers()
    special_ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    if variant == "madlad":
        special_ids = {"unk_id": 0, "bos_id": 1, "eos_id": 2, "user_defined_symbols": ["<2en>", "<2fr>", "<2zh_Hant>"]}
    train_sentencepiece_model(_LINES, directory / "spiece.model", **special_ids)
    options = {"tokenizer_class": "T5Tokenizer", "extra_ids": 4 * (variant == "t5")}
    options |= {"pad_token": "<s>"} if variant == "madlad" else {}
    (directory / "tokenizer_config.json").write_text(json.dumps(options))
    settings = {"vocab_size": 70, "d_model": 24, "d_kv": 8, "num_heads": 5, "d_ff": 40, "num_layers": 2}
    settings |= {"num_decoder_layers": 1, "relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}
    settings |= {"decoder_start_token_id": 0}
    if variant == "t5":
        settings |= {"task_specific_params": _T5_TASKS}
    else:
        settings |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    if variant == "madlad":
        settings |= {"pad_token_id": 1, "eos_token_id": 2}
    config = (transformers.MT5Config if variant == "mt5" else transformers.T5Config)(**settings)
    return _save_random_model(config, directory, untie=variant != "t5")


def write_m2m100_directory(directory, variant):
    """`variant` is "nllb", or "m2m100", which lists its ids in vocab.json."""
    _, transformers = import_transformers()
    tokens = train_sentencepiece_model(_LINES, directory / "sentencepiece.bpe.model", model_type="bpe")
    languages = ["eng_Latn", "fra_Latn", "zho_Hans", "zho_Hant"]
    if variant == "m2m100":
        languages = [
            f"__{code}__" for code in transformers.models.m2m_100.tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES[variant]
        ]
        ids = {token: index for index, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *sorted(tokens)])}
        (directory / "vocab.json").write_text(json.dumps(ids))
    tokenizer_class = "NllbTokenizer" if variant == "nllb" else "M2M100Tokenizer"
    options = {"tokenizer_class": tokenizer_class, "additional_special_tokens": languages}
    if variant == "nllb":
        added_tokens = enumerate([*languages, "<mask>"], len(tokens) + 4)
        options["added_tokens_decoder"] = {index: {"content": token, "special": True} for index, token in added_tokens}
    (directory / "tokenizer_config.json").write_text(json.dumps(options))
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 40}
    settings = {f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()}
    config = transformers.M2M100Config(vocab_size=len(tokens) + len(languages) + 7, d_model=24, **settings)
    return _save_random_model(config, directory, untie=False)


def _save_random_model(config, directory, untie):
    torch, transformers = import_transformers()
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if untie:
        model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(directory, max_shard_size="20KB")
    return directory
