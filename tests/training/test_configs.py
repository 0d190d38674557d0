"""The packaged configs: their settings, and the runs that they prepare."""

import itertools

import jax
import numpy as np
import pytest

from nmt_jax import read_config, train
from nmt_jax.config.fields import Trait
from nmt_jax.config.schema import Config
from nmt_jax.data.batches import IteratorState
from nmt_jax.model.transformer import Transformer
from nmt_jax.storage.token_store import read_batches
from nmt_jax.training import defaults
from nmt_jax.training.optimizer import compute_learning_rate
from nmt_jax.training.run_setup import open_run
from tests.tfds_stub import register_local_dataset


@pytest.mark.slow
def test_base_batches_have_under_ten_percent_padding(data_directory, tmp_path):
    with open_run(tmp_path, read_config("base")) as run:
        batches = list(itertools.islice(read_batches(tmp_path, run.config).iterate_from(IteratorState()), 300))
    assert np.mean([batch.rows.source_segments > 0 for batch in batches]) > 0.9
    assert np.mean([batch.rows.target_segments > 0 for batch in batches]) > 0.9


def test_tutorial_has_the_expected_vocabulary_sizes_and_drops_no_pair(data_directory, tmp_path):
    with open_run(tmp_path, read_config("tutorial")) as run:
        assert (len(run.tokenizer.source), len(run.tokenizer.target)) == (3901, 2591)
        assert len(read_batches(tmp_path, run.config).get_usable_indices()) == 8479
        assert len(run.sample_pairs) == 10


def test_zh_en_keeps_the_last_partial_batch_and_chinese_punctuation(data_directory, tmp_path):
    with open_run(tmp_path, read_config("zh_en")) as run:
        batches = itertools.islice(read_batches(tmp_path, run.config).iterate_from(IteratorState()), 4)
        assert [len(batch.rows.source) for batch in batches] == [2, 2, 1, 2]
        assert run.tokenizer.source.decode(run.tokenizer.encode_sources(["“帮助” 。"])) == ["“帮助”。"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wmt", "transformer_base"])
def test_wmt_configs_train_on_a_local_dataset(name, tmp_path, monkeypatch):
    records = [{"de": f"Seite {number}", "en": f"page {number}"} for number in range(56)]
    splits = {"train": records[:50], "validation": records[50:53], "test": records[53:]}
    register_local_dataset("wmt14_translate/de-en", splits, tmp_path, monkeypatch)
    small = {"model.encoder_layers": 1, "model.decoder_layers": 1, "model.width": 16, "model.feed_forward": 16}
    result = train(read_config(name) | small | {"training.steps": 2, "optimizer.batch_rows": 2}, tmp_path / "run")
    assert result.test.references[0].startswith("Seite")


@pytest.fixture
def paper_config():
    """transformer_base with all that a run would derive for a corpus of WMT14's proportions."""
    settings = read_config("transformer_base")
    lengths = defaults.PairLengths(*np.full((2, 50_000), 30))
    return Config().replace(defaults.derive_training_settings(settings, lengths, settings["tokenizer.size"]))


def test_transformer_base_has_the_settings_of_the_paper(paper_config):
    model, optimizer, training = paper_config.model, paper_config.optimizer, paper_config.training
    assert (model.encoder_layers, model.decoder_layers, model.heads, model.activation) == (6, 6, 8, "relu")
    assert (model.norm, model.norm_placement, model.scale_attention) == ("layer", "after", True)
    assert (model.scale_embeddings, model.scale_output) == (True, False)
    assert (model.positions, model.position_base) == ("interleaved", 10_000)
    assert (model.dropout, model.token_dropout, model.attention_dropout, model.feed_forward_dropout) == (0.1, 0, 0, 0)
    assert (optimizer.beta1, optimizer.beta2, optimizer.epsilon, optimizer.label_smoothing) == (0.9, 0.98, 1e-9, 0.1)
    assert (optimizer.weight_decay, optimizer.clip_norm, optimizer.embedding_boost) == (0, 0, 1)
    assert list(paper_config.settings(Trait.BUDGET).values()) == [100_000, None, None] and training.patience is None
    assert 0.94 * optimizer.batch_rows * paper_config.data.target_length == pytest.approx(25_000, rel=0.01)
    assert (paper_config.tokenizer.kind, paper_config.tokenizer.size) == ("bpe", 37_000)


@pytest.mark.parametrize("step", [1, 100, 4000, 4001, 60_000, 100_000])
def test_transformer_base_follows_equation_3(paper_config, step):
    expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
    remaining_budget = 1 - (step - 1) / 100_000
    assert compute_learning_rate(paper_config.optimizer, step, remaining_budget) == pytest.approx(expected)


def test_transformer_base_has_exactly_the_parameters_of_the_paper(paper_config):
    width, inner, vocab_size = 512, 2048, 37_000
    attention, norm = 4 * width * width, 2 * width
    feed_forward = width * inner + inner + inner * width + width
    encoder_layer, decoder_layer = attention + feed_forward + 2 * norm, 2 * attention + feed_forward + 3 * norm
    model = Transformer(paper_config.model, source_vocab_size=vocab_size, target_vocab_size=vocab_size, bos_id=2)
    tokens = np.ones((1, 1), np.int32)
    shapes = jax.eval_shape(model.init, jax.random.key(0), tokens, tokens)
    parameter_count = sum(shape.size for shape in jax.tree.leaves(shapes))
    assert parameter_count == 6 * encoder_layer + 6 * decoder_layer + vocab_size * width
