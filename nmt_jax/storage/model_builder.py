"""Builds the Transformer that goes with a tokenizer."""

from nmt_jax.config.schema import ModelConfig, Precision
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.dispatch import Ops
from nmt_jax.tokenization.tokenizer import Tokenizer


def build_model(config: ModelConfig, tokenizer: Tokenizer, precision: Precision = "float32") -> Transformer:
    """Returns the Flax module for `config`, with the vocabulary sizes and the BOS id of `tokenizer`."""
    return Transformer(
        config,
        source_vocab_size=len(tokenizer.source),
        target_vocab_size=len(tokenizer.target),
        bos_id=tokenizer.target.bos_id,
        ops=Ops(precision),
    )
