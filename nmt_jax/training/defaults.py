"""Derives settings from the corpus, the budget and the hardware. A requested setting always takes precedence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmt_jax.config.files import BUDGET_SETTINGS
from nmt_jax.config.schema import Config, DataConfig, ModelConfig, Settings
from nmt_jax.data.corpus import Pair
from nmt_jax.errors import UserError
from nmt_jax.runtime.backend import get_backend_profile
from nmt_jax.training.fine_tuning_defaults import derive_fine_tuning_settings

# Encoder layers, decoder layers and width. A shallow decoder costs little quality and decodes much faster.
_MODEL_SIZES = (
    *((2, 2, 64), (2, 2, 96), (3, 2, 128), (4, 2, 192)),
    *((4, 2, 256), (6, 3, 384), (6, 6, 512), (6, 6, 1024)),
)
_MIN_TOKENS_PER_PARAMETER = 1.2  # the training that the budget must allow for a model size to be chosen
_MAX_EPOCHS = 80  # under a budget in minutes; more bring no gain
_MIN_VALIDATION_TOKENS = 10_000
_MAX_SEQUENCE_LENGTH = 256


class PairLengths(NamedTuple):
    """The token counts of every pair in an epoch."""

    source: np.ndarray
    target: np.ndarray


def check_requested_settings(requested: Settings) -> None:
    """Raises `UserError`, before any long work, for settings that no derived value could satisfy."""
    config = Config().replace({"model.heads": 1, "model.share_embeddings": False} | requested)
    if "model.width" not in requested and not config.training.init and 32 % config.model.heads:
        raise UserError(f"model.heads={config.model.heads} does not divide every derived width: set model.width too.")
    if "model.width" in requested:
        config.check()


def derive_budget(requested: Settings) -> Settings:
    epochs = 10 if requested.get("training.init") else 30
    return {} if any(requested.get(name) for name in BUDGET_SETTINGS) else {"training.epochs": epochs}


def derive_vocab_size(config: Config, sample: Sequence[Pair], pair_count: int) -> int:
    """A larger corpus supports a larger vocabulary, but a short run cannot afford a large output layer."""
    text = "".join(source + target for source, target in sample)
    merge_count = 1.5 * math.sqrt(len(text.encode()) * pair_count / len(sample))
    if config.training.minutes:
        merge_count = min(merge_count, 3500 * (_estimate_flops(config.training.minutes) / 3e13) ** 0.25)
    vocab_size = 260 + len(set(text)) + min(merge_count, 32_000)  # 260: the bytes and the special tokens
    return 128 * math.ceil(vocab_size / 128)


def derive_sequence_lengths(lengths: PairLengths, initial_data: DataConfig | None) -> Settings:
    """Returns packed sequence lengths that fit 99.7% of the pairs, in the length ratio of the two sides.

    The source length is at least the `--init` model's, because decoding splits any sentence that is longer.
    """
    ratio = lengths.source.mean() / lengths.target.mean()
    required_lengths = np.maximum(lengths.source / ratio, lengths.target)
    target_length = max(np.percentile(required_lengths, 99.7, method="higher"), 3 * lengths.target.mean())
    target_length = min(target_length, _MAX_SEQUENCE_LENGTH, _MAX_SEQUENCE_LENGTH / ratio)
    if initial_data:
        target_length = max(target_length, initial_data.source_length / ratio)
    return {
        "data.source_length": max(16, math.ceil(target_length * ratio)),
        "data.target_length": max(16, math.ceil(target_length)),
    }


def derive_training_settings(requested: Settings, lengths: PairLengths, vocab_size: int) -> Settings:
    """Returns `requested`, which must include the sequence lengths, with the model size, batch and schedule added."""
    settings = dict(requested)
    config = Config().replace(settings)
    corpus_tokens = int(lengths.target.sum())
    pairs_per_row = min(
        config.data.source_length / lengths.source.mean(), config.data.target_length / lengths.target.mean()
    )
    tokens_per_row = lengths.target.mean() * (max(1, 0.95 * pairs_per_row) if config.optimizer.pack else 1)
    batch_tokens = min(get_backend_profile().batch_tokens, corpus_tokens / 20)
    settings.setdefault("optimizer.batch_rows", _round_row_count(batch_tokens / tokens_per_row))
    batch_tokens = settings["optimizer.batch_rows"] * tokens_per_row

    def estimate_trained_tokens(model: ModelConfig) -> float:
        flops_per_token = 6 * _count_active_parameters(model, vocab_size, lengths.source.sum() / corpus_tokens)
        return min(
            (config.training.steps or math.inf) * batch_tokens,
            (config.training.epochs or math.inf) * corpus_tokens,
            _estimate_flops(config.training.minutes or math.inf) / flops_per_token,
        )

    def is_within_budget(size: Settings) -> bool:
        model = Config().replace(size).model
        max_useful_tokens = max(6 * corpus_tokens, 2e6)  # even the smallest corpus gains from a width of 128
        required_tokens = _MIN_TOKENS_PER_PARAMETER * _count_active_parameters(model, vocab_size, 1)
        return min(estimate_trained_tokens(model), max_useful_tokens) >= required_tokens

    sizes = [
        _get_size_settings(encoder_layers, decoder_layers, requested.get("model.width", width))
        for encoder_layers, decoder_layers, width in _MODEL_SIZES
    ]
    settings = [sizes[0], *filter(is_within_budget, sizes)][-1] | settings
    model = Config().replace(settings).model
    epochs = estimate_trained_tokens(model) / corpus_tokens
    if epochs > _MAX_EPOCHS and config.training.minutes and not config.training.steps:
        settings.setdefault("training.epochs", _MAX_EPOCHS)
        epochs = _MAX_EPOCHS
    steps = epochs * corpus_tokens / batch_tokens
    derived = _derive_schedule(model.width, epochs, steps)
    if config.training.init:
        derived |= derive_fine_tuning_settings(requested, derived.pop("optimizer.rate"), steps, vocab_size)
    elif "model.dropout" not in requested:
        derived |= _derive_regularization(model.width, epochs)
    if config.training.minutes:  # validating a token takes several times as long as training on one
        validation_tokens = max(_MIN_VALIDATION_TOKENS, derived["training.validate_every"] * batch_tokens / 100)
        derived["training.validation_pairs"] = math.ceil(validation_tokens / lengths.target.mean())
    return derived | settings


def _get_size_settings(encoder_layers: int, decoder_layers: int, width: int) -> Settings:
    return {
        "model.encoder_layers": encoder_layers,
        "model.decoder_layers": decoder_layers,
        "model.width": width,
        "model.heads": math.gcd(width, max(4, width // 64)),
        "model.feed_forward": 3 * width // 2 if width < 512 else 3 * width,
    }


def _derive_schedule(width: int, epochs: float, steps: float) -> Settings:
    learning_rate = 0.006 * (128 / width) ** 0.5  # a wider model needs a lower rate
    validation_count = np.clip(epochs / 2, 3, 12)
    return {
        "optimizer.rate": float(f"{learning_rate:.2g}"),
        "optimizer.warmup_steps": int(np.clip(steps / 10, 10, 4000)),
        "training.validate_every": max(100, 50 * math.ceil(1.1 * steps / validation_count / 50)),
        "training.log_every": get_backend_profile().log_every,
    }


def _derive_regularization(width: int, epochs: float) -> Settings:
    """Regularization helps only when pairs are seen several times. High dropout makes a narrow model underfit."""
    strength = float(np.interp(epochs, [8, 25], [0, 0.1]).round(2))
    return {
        "model.dropout": float(np.interp(epochs, [3, 8, 40], [0, 0.1, 0.2 if width < 256 else 0.3]).round(2)),
        "model.token_dropout": strength,
        "optimizer.weight_decay": strength,
    }


def _round_row_count(row_count: float) -> int:
    """Rounds to a number that common device counts divide."""
    multiple = 8 if row_count >= 16 else 2
    return multiple * max(1, round(row_count / multiple))


def _count_active_parameters(model: ModelConfig, vocab_size: int, source_ratio: float) -> float:
    """Counts the parameters that multiply one target token and `source_ratio` source tokens."""
    attention, feed_forward = 4 * model.width**2, (2 + model.gated) * model.width * model.feed_forward
    encoder = model.encoder_layers * (attention + feed_forward) * source_ratio
    return encoder + model.decoder_layers * (2 * attention + feed_forward) + vocab_size * model.width


def _estimate_flops(minutes: float) -> float:
    """A fixed estimate, never a measurement, so that the same command derives the same run."""
    return 60 * minutes * get_backend_profile().flops_per_second
