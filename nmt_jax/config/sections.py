"""Every setting, with its type, default and description. `python -m nmt_jax.config.reference` documents them.

A stored config lacks the settings that were added after it. Where a default differs from the earlier behavior,
`migration.py` holds the earlier value.
"""

# ruff: noqa: RUF009 (`setting` returns a dataclass field)

from dataclasses import dataclass
from typing import Literal

from nmt_jax.config.fields import Trait, setting

PRETRAINED_KINDS = ("marian", "t5", "m2m100")  # the values of `tokenizer.kind` that cannot be trained here
Normalizer = Literal["none", "plain_words", "no_spaces"]

_DERIVED, _EXPORTED, _ARCHITECTURE, _ADJUSTABLE = Trait.DERIVED, Trait.EXPORTED, Trait.ARCHITECTURE, Trait.ADJUSTABLE
_INPUT = Trait.CORPUS | Trait.LOCATION
_SIZE = Trait.ARCHITECTURE | Trait.DERIVED
_BUDGET = Trait.BUDGET | Trait.ADJUSTABLE


@dataclass(frozen=True)
class DataConfig:
    """The corpora, and how they are filtered."""

    train: tuple[str, ...] | tuple[tuple[str, ...], ...] = setting(
        (), "the training [corpus](corpora.md), or a list of corpora", _INPUT
    )
    valid: tuple[str, ...] = setting((), "the validation corpus", _INPUT)
    test: tuple[str, ...] = setting((), "the test corpus, scored when training ends", _INPUT)
    mix: tuple[tuple[str, ...], ...] = setting((), "[more corpora](fine-tuning.md), each one file or two", _INPUT)
    mix_weights: tuple[float, ...] = setting(
        (), "pairs per epoch from each of `data.mix`, per pair of `data.train`; 1 each if empty", Trait.CORPUS
    )
    directions: tuple[str, ...] = setting(
        (), "the directions of a [multilingual model](multilingual.md), such as `de:en`, or `all`", _INPUT
    )
    temperature: float = setting(
        2.0, "a direction is sampled in proportion to its pair count to the power of 1 / temperature", ge=1
    )
    monolingual: tuple[str, ...] = setting(
        (), "target-language files for [back-translation](synthetic-data.md)", _INPUT
    )
    source_lang: str | None = setting(None, "the source language or column", _INPUT | _EXPORTED | _DERIVED)
    target_lang: str | None = setting(None, "the target language or column", _INPUT | _EXPORTED | _DERIVED)
    encoding: str | None = setting(None, "the encoding of text files; none is UTF-8", _INPUT)
    delimiter: str | None = setting(None, "of CSV and TSV files, such as `,` or `tab`; none infers it", _INPUT)
    header: bool | None = setting(None, "whether a table's first row is a header; none infers it", _INPUT)
    columns: tuple[int, ...] = setting((), "a table's source and target columns, from 1; inferred if empty", _INPUT)
    hold_out: bool = setting(True, "split a validation set from `data.train` if `data.valid` is empty")
    split_seed: int = setting(1, "the seed of that split and of the tokenizer's sample", ge=0, lt=2**32)
    clean: bool = setting(True, "[filter](corpora.md) the training pairs")
    force: bool = setting(False, "train even on a corpus that looks misaligned or mostly unusable")
    source_variation: float = setting(
        0.0, "the fraction of sources per epoch that lose capitals, accents and punctuation", Trait.CORPUS, ge=0, lt=1
    )
    source_length: int = setting(
        128, "source tokens per packed sequence; a longer pair is dropped, never truncated", _EXPORTED | _DERIVED, ge=2
    )
    target_length: int = setting(
        128, "the same for targets; derived lengths fit 99.7% of pairs, up to 256 tokens", _EXPORTED | _DERIVED, ge=2
    )


@dataclass(frozen=True)
class TokenizerConfig:
    """The vocabulary, and the special tokens of a source."""

    kind: Literal["bpe", "unigram", "word", "marian", "t5", "m2m100"] = setting(
        "bpe", "the algorithm; the last three come with a [pretrained model](pretrained-models.md)", _ARCHITECTURE
    )
    size: int = setting(8000, "the vocabulary size; it adapts to the corpus and its characters", _SIZE, ge=8)
    joint: bool = setting(True, "one vocabulary for source and target", _ARCHITECTURE)
    byte_fallback: bool = setting(True, "encode unknown characters as bytes", _ARCHITECTURE)
    source_normalizer: Normalizer = setting(
        "none", "applied in decoding too; `plain_words` turns `J'ai soif.` into `j ai soif .`", _ARCHITECTURE
    )
    target_normalizer: Normalizer = setting("none", "the same for targets", _ARCHITECTURE)
    start_source: bool = setting(False, "prepend BOS to each source", _ARCHITECTURE)
    directions: tuple[str, ...] = setting(
        (), "the directions that a model was trained for by `data.directions`", _ARCHITECTURE | _DERIVED
    )
    language_token: str | None = setting(
        None, "a multilingual model's name for the target language, such as `fra` for `>>fra<<`", _EXPORTED | _DERIVED
    )
    source_language_token: str | None = setting(
        None, "its name for the source language, such as `eng_Latn`", _EXPORTED | _DERIVED
    )


@dataclass(frozen=True)
class ModelConfig:
    """The Transformer's architecture, initialization and dropout."""

    encoder_layers: int = setting(6, "encoder layers (the paper's N)", _SIZE, ge=1)
    decoder_layers: int = setting(6, "decoder layers", _SIZE, ge=1)
    width: int = setting(512, "the model dimension (d_model)", _SIZE, ge=2)
    heads: int = setting(8, "attention heads (h)", _SIZE, ge=1)
    feed_forward: int = setting(2048, "the feed-forward dimension (d_ff)", _SIZE, ge=1)
    head_size: int | None = setting(None, "the head dimension (d_k); none is width / heads", _ARCHITECTURE, ge=1)
    activation: Literal["relu", "gelu", "gelu_tanh", "swish"] = setting(
        "swish", "the feed-forward activation; `gelu_tanh` is GELU's tanh approximation", _ARCHITECTURE
    )
    gated: bool = setting(True, "a gated linear unit in the feed-forward block (Shazeer, 2020)", _ARCHITECTURE)
    norm: Literal["layer", "rms"] = setting("layer", "layer normalization or RMS normalization", _ARCHITECTURE)
    norm_placement: Literal["before", "after"] = setting("before", "pre-norm, or the paper's post-norm", _ARCHITECTURE)
    final_norm: bool = setting(True, "normalize the output of each stack", _ARCHITECTURE)
    norm_epsilon: float = setting(1e-5, "the epsilon of every norm", _ARCHITECTURE, ge=0)
    bias: bool = setting(False, "biases in linear layers and norms", _ARCHITECTURE)
    attention_bias: bool = setting(
        True, "with `model.bias`, biases in attention too; the paper has none", _ARCHITECTURE
    )
    output_bias: bool = setting(True, "with `model.bias`, a bias in the output layer too", _ARCHITECTURE)
    positions: Literal["halves", "interleaved", "offset_halves", "relative"] = setting(
        "halves",
        "sinusoids (sines then cosines, the paper's interleaving, or M2M-100's), or T5's relative position bias",
        _ARCHITECTURE,
    )
    position_base: float = setting(
        100, "the longest wavelength of the sinusoids, over 2π; the paper has 10,000", _ARCHITECTURE, ge=2
    )
    relative_buckets: int = setting(32, "buckets of the relative position bias", _ARCHITECTURE, ge=4)
    relative_max_distance: int = setting(128, "the distance at which the last bucket starts", _ARCHITECTURE, ge=2)
    scale_embeddings: bool = setting(True, "multiply embeddings by √width", _ARCHITECTURE)
    scale_attention: bool = setting(True, "divide attention scores by √head_size", _ARCHITECTURE)
    scale_output: bool = setting(False, "divide the decoder's output by √width, as T5 1.0 does", _ARCHITECTURE)
    share_embeddings: bool = setting(True, "one embedding matrix for both sides; needs `tokenizer.joint`", _SIZE)
    tie_output: bool = setting(True, "the output layer is the target embedding matrix, transposed", _ARCHITECTURE)
    residual_init: float = setting(0.1, "the initialization scale of each block's last matrix", _ARCHITECTURE, ge=0)
    copying_init: bool = setting(
        True, "initialize attention to attend to similar inputs, and cross-attention to copy them", _ARCHITECTURE
    )
    dropout: float = setting(0.1, "dropout on embeddings and residual branches", _EXPORTED | _DERIVED, ge=0, lt=1)
    token_dropout: float = setting(
        0.0, "the fraction of input embeddings zeroed; 0 if you set `model.dropout`", _EXPORTED | _DERIVED, ge=0, lt=1
    )
    attention_dropout: float = setting(0.0, "dropout on attention weights", _EXPORTED, ge=0, lt=1)
    feed_forward_dropout: float = setting(0.0, "dropout on feed-forward activations", _EXPORTED, ge=0, lt=1)


@dataclass(frozen=True)
class OptimizerConfig:
    """Adam, its learning rate schedule, the loss and the batch."""

    rate: float = setting(1e-3, "the peak learning rate, reached at the end of warm-up", _DERIVED, ge=0)
    relative_rate: float | None = setting(
        None, "replaces `rate`: the peak learning rate as a fraction of each parameter array's RMS", _DERIVED, ge=0
    )
    embedding_boost: float = setting(
        2.0, "the learning rate multiplier of embeddings, norms and biases", _DERIVED, ge=0
    )
    schedule: Literal["inverse_sqrt", "constant"] = setting(
        "inverse_sqrt", "the learning rate schedule; `constant` has neither warm-up nor cool-down"
    )
    warmup_steps: int = setting(400, "steps of linear warm-up", _DERIVED, ge=1)
    cooldown: float = setting(0.5, "the final fraction of the budget, over which the rate decays to 0", ge=0, le=1)
    beta1: float = setting(0.9, "Adam's β₁", ge=0, lt=1)
    beta2: float = setting(0.98, "Adam's β₂", ge=0, lt=1)
    epsilon: float = setting(1e-9, "Adam's ε", ge=0)
    weight_decay: float = setting(0.0, "decoupled, on matrices; 0 if you set `model.dropout`", _DERIVED, ge=0)
    clip_norm: float = setting(1.0, "the maximum global gradient norm; 0 disables clipping", ge=0)
    label_smoothing: float = setting(0.1, "label smoothing (ε_ls)", _DERIVED, ge=0, lt=1)
    batch_rows: int = setting(32, "the batch size in packed sequences, over all devices", _DERIVED, ge=1)
    shortlist: int | None = setting(None, "tokens in the output layer's backward pass; none is all", _DERIVED, ge=1)
    freeze: tuple[Literal["embeddings", "encoder", "decoder"], ...] = setting((), "parts that are not updated")
    lora_rank: int | None = setting(
        None, "train only [LoRA adapters](fine-tuning.md#lora) of this rank, as `--lora`", ge=1, le=1024
    )
    pack: bool = setting(True, "pack several pairs into a sequence; if false, `batch_rows` counts pairs")


@dataclass(frozen=True)
class TrainingConfig:
    """The budget, the use of the hardware, validation and checkpoints."""

    steps: int | None = setting(None, "the budget in steps; the first budget to run out ends the run", _BUDGET, ge=1)
    epochs: int | None = setting(None, "the budget in epochs; 30 if no budget is set, 10 with `--init`", _BUDGET, ge=1)
    minutes: float | None = setting(None, "the budget in minutes", _BUDGET, ge=0.001)
    seed: int = setting(1, "the random seed", ge=0, lt=2**32)
    init: str | None = setting(None, "the model to [fine-tune](fine-tuning.md), as `--init`", Trait.LOCATION)
    tokenizer: str | None = setting(None, "a model whose tokenizer to reuse, as `--tokenizer`", Trait.LOCATION)
    teacher: str | None = setting(None, "the model to [distill](synthetic-data.md), as `--teacher`", Trait.LOCATION)
    precision: Literal["float32", "bfloat16"] | None = setting(
        None, "the precision of matmuls; none is the faster on this hardware", _ADJUSTABLE
    )
    micro_batch_rows: int | None = setting(
        None, "sequences per device in gradient accumulation; none is what fits in memory", _ADJUSTABLE, ge=1
    )
    steps_a_call: int | None = setting(
        None, "steps per call from the host, with the same result; none chooses by hardware", _ADJUSTABLE, ge=1, le=100
    )
    fused_attention: bool = setting(
        False, "cuDNN's attention kernel, on a GPU in bfloat16; not with `model.attention_dropout`", _ADJUSTABLE
    )
    shard_state: bool = setting(False, "[shard](scaling.md) parameters and optimizer state over devices", _ADJUSTABLE)
    rematerialize: bool = setting(False, "recompute activations in the backward pass, to save memory", _ADJUSTABLE)
    log_every: int = setting(20, "steps between lines of `metrics.jsonl`", _ADJUSTABLE | _DERIVED, ge=1)
    validate_every: int | Literal["epoch"] = setting(1000, "steps between validations", _ADJUSTABLE | _DERIVED, ge=1)
    validation_pairs: int | None = setting(None, "the maximum pairs per validation; none is all", _DERIVED, ge=1)
    checkpoint_every: int | None = setting(
        None, "steps between checkpoints; none is every 100 seconds. Each validation saves one too", _ADJUSTABLE, ge=1
    )
    keep_checkpoints: int = setting(2, "the latest checkpoints to keep, besides the best", _ADJUSTABLE, ge=1)
    best_by: Literal["bleu", "accuracy"] = setting("bleu", "the validation metric that selects the best checkpoint")
    patience: int | None = setting(
        5, "early stopping: validations without improvement (3 with `--init`); none disables it", _ADJUSTABLE, ge=1
    )
    samples: tuple[str, ...] = setting(
        (), "a corpus to translate at each validation; three validation pairs if empty", _ADJUSTABLE
    )
