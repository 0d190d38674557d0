"""Marian directories that `transformers` writes, laid out as Helsinki-NLP's are. The sentences are model-written."""

import io
import json
import random
import warnings

import jax
import numpy as np
import pytest
import sentencepiece

from nmt_jax.data.packing import pack_pairs
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.storage.model_builder import build_model

FRENCH = ["Le chat dort.", "J'ai très soif !", "Où est la gare ?", "Elle lit 3 livres par mois.", "Il pleut à Noël."]
ENGLISH = ["The cat sleeps.", "I am very thirsty!", "Where is the station?", "She reads 3 books a month.", "It rains."]
LANGUAGES = ["cmn_Hans", "cmn_Hant", "eng", "spa"]
UNLISTED = "ë"  # a token that vocab.json omits, as real ones omit the rarest


def import_transformers():
    reason = "needs the dev extra, which `make test-slow` installs"
    return pytest.importorskip("torch", reason=reason), pytest.importorskip("transformers", reason=reason)


def write_marian_directory(directory, *, separate=False, big=False, languages=(), noise=1.0, **changes):
    """Base models have EOS first and use swish; `big` ones have it anywhere, relu and float16."""
    torch, transformers = import_transformers()
    directory.mkdir(parents=True, exist_ok=True)
    source, target = (
        train_sentencepiece_model(FRENCH, directory / "source.spm"),
        train_sentencepiece_model(ENGLISH, directory / "target.spm"),
    )
    source = (source - {UNLISTED}) | {f">>{language}<<" for language in languages}
    ids = _write_vocabulary(source if separate else source | target, big, directory / "vocab.json")
    target_ids = _write_vocabulary(target, big, directory / "target_vocab.json") if separate else ids
    options = {"source_lang": "fra" if big else "fr", "target_lang": "mul" if languages else "en"}
    (directory / "tokenizer_config.json").write_text(json.dumps(options | {"separate_vocabs": separate}))

    pad, eos = target_ids["<pad>"], target_ids["</s>"]
    token_ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": eos, "forced_eos_token_id": eos}
    sizes = {"layers": 2, "attention_heads": 4 if big else 2, "ffn_dim": 48}
    settings = {f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()}
    settings |= {"d_model": 32, "activation_function": "relu" if big else "swish", "scale_embedding": True}
    settings |= {"vocab_size": len(ids), "decoder_vocab_size": len(target_ids), "max_position_embeddings": 128}
    settings |= {"share_encoder_decoder_embeddings": not separate} | token_ids | changes
    torch.manual_seed(0)
    model = transformers.MarianMTModel(transformers.MarianConfig(**settings))
    with torch.no_grad():
        for name, weight in [*model.named_parameters(), ("bias", model.final_logits_bias)]:
            if "embed_positions" not in name:
                weight += torch.randn_like(weight) * noise * (0.1 if "embed" in name or "shared" in name else 0.3)
        model.final_logits_bias[0, pad] = 20 * noise  # so that it wins unless it is banned
    model.generation_config.update(bad_words_ids=[[pad]], num_beams=4, max_length=128, renormalize_logits=True)
    (model.half() if big else model).save_pretrained(directory)
    return directory


def load_reference_model(directory):
    torch, transformers = import_transformers()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")
        tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        directory, dtype=torch.float32, output_loading_info=True
    )
    assert not any(report.values())
    return tokenizer, model.eval()


def generate_reference(directory, lines, **options):
    tokenizer, model = load_reference_model(directory)
    ids = model.generate(**tokenizer(lines, return_tensors="pt", padding=True), **options)
    return tokenizer.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def assert_same_ids_and_logits(directory, saved, pairs, prefix="", tolerance=1e-4):
    tokenizer, model = load_reference_model(directory)
    if saved.config.tokenizer.kind == "m2m100":
        tokenizer.src_lang, tokenizer.tgt_lang = saved.tokenizer.source_language_token, saved.tokenizer.language_token
    texts, references = [source for source, _ in pairs], [target for _, target in pairs]
    sources, targets = saved.tokenizer.encode_sources(texts), saved.tokenizer.encode_targets(references)
    encoded = tokenizer([prefix + text for text in texts], text_target=references)
    assert (sources, targets) == (encoded["input_ids"], encoded["labels"])

    batch = pack_pairs(
        TokenSequences.from_lists(sources), TokenSequences.from_lists(targets), np.arange(len(pairs)), (64, 64)
    )
    apply = jax.jit(build_model(saved.config.model, saved.tokenizer, "float32").apply)
    logits = apply({"params": saved.params}, **batch._asdict())
    source, source_mask, target, target_mask = (import_transformers()[0].tensor(array).long() for array in batch)
    expected = model(source, attention_mask=source_mask, labels=target).logits.detach().numpy()
    is_token = target_mask.numpy() > 0
    np.testing.assert_allclose(np.asarray(logits)[is_token], expected[is_token], atol=tolerance, rtol=0)


def train_sentencepiece_model(lines, path, **options):
    """Returns the regular tokens. The defaults are SentencePiece's and OPUS-MT's: unigram, NFKC, no byte fallback."""
    model = io.BytesIO()
    options |= {"vocab_size": 60, "hard_vocab_limit": False, "character_coverage": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines * 3), model_writer=model, **options)
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return set(processor.id_to_piece(list(range(3, len(processor)))))


def _write_vocabulary(tokens, big, path):
    order = ["</s>", "<unk>", *sorted(tokens)]
    if big:
        random.Random(0).shuffle(order)
    ids = {token: token_id for token_id, token in enumerate([*order, "<pad>"])}
    path.write_text(json.dumps(ids))
    return ids
