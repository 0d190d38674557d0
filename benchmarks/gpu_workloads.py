"""The workloads of gpu.py. Each is a generator: it compiles, yields, and then yields its measurements."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from measuring import get_tatoeba_paths, read_lines

ROW_LENGTH, WARM_UP_CALLS, TIMED_CALLS = 128, 5, 20
type Workload = Iterator[dict | None]


class ModelSize(NamedTuple):
    layers: int  # in each stack
    width: int
    vocab_size: int
    batch_rows: int


SIZES = {
    "big": ModelSize(6, 1024, 32_768, 208),
    "base": ModelSize(6, 512, 32_768, 208),
    "small": ModelSize(3, 128, 4096, 64),
    "toy": ModelSize(1, 64, 512, 4),
}


def make_random_pairs(size: ModelSize) -> list[list[np.ndarray]]:
    """Returns sources and targets about as long as WMT's, whose tokens follow Zipf's law."""
    rng, count = np.random.default_rng(0), 160 * size.batch_rows
    source_lengths = rng.lognormal(3.2, 0.5, count)
    lengths = np.stack([source_lengths, source_lengths * rng.lognormal(0, 0.15, count)]).clip(2, ROW_LENGTH).astype(int)
    return [[3 + ((size.vocab_size - 4) ** rng.random(length)).astype(np.int32) for length in side] for side in lengths]


def make_packed_batches(size: ModelSize) -> Iterator[Any]:
    from nmt_jax.data.batches import BatchIterator, IteratorState
    from nmt_jax.data.token_sequences import TokenSequences

    sides = map(TokenSequences.from_lists, make_random_pairs(size))
    batches = BatchIterator(*sides, (ROW_LENGTH, ROW_LENGTH), size.batch_rows, pack=True, source_variation=0, seed=0)
    stream = batches.iterate_from(IteratorState())
    return itertools.cycle([next(stream).rows for _ in range(WARM_UP_CALLS + TIMED_CALLS)])


def make_training(size: ModelSize, ops: Any, settings: dict) -> tuple[Any, Any]:
    """Returns the train step and the initial state of the paper's architecture, with pre-norm and no biases."""
    from nmt_jax import Transformer
    from nmt_jax.config.schema import Config
    from nmt_jax.model.params import init_params
    from nmt_jax.training.memory import make_train_step
    from nmt_jax.training.step import create_train_state

    architecture = {"encoder_layers": size.layers, "decoder_layers": size.layers, "width": size.width}
    architecture |= {"heads": size.width // 64, "feed_forward": 4 * size.width, "activation": "relu", "gated": False}
    settings = {f"model.{name}": value for name, value in architecture.items()} | settings
    config = Config().replace({"optimizer.batch_rows": size.batch_rows} | settings)
    vocabulary = {"source_vocab_size": size.vocab_size, "target_vocab_size": size.vocab_size, "bos_id": 2}
    model = Transformer(config.model, **vocabulary, ops=ops)
    state = create_train_state(init_params(model, seed=0), config.optimizer)
    return make_train_step(model, config, state, ROW_LENGTH), state


def measure_token_rate(run_call: Callable[[], Any]) -> float:
    """`run_call` returns its count of target tokens as a device array, so that reading it waits for the device."""
    for _ in range(WARM_UP_CALLS):
        run_call().tolist()
    start = time.perf_counter()
    counts = [run_call() for _ in range(TIMED_CALLS)]
    return sum(np.sum(count.tolist()) for count in counts) / (time.perf_counter() - start)


def train_synthetic(size_name: str, precision: str, settings: dict) -> Workload:
    import jax

    from nmt_jax.ops.dispatch import Ops
    from nmt_jax.runtime.jax_setup import initialize_jax
    from nmt_jax.training.step import StepInput

    initialize_jax()
    step, state = make_training(SIZES[size_name], Ops(precision), settings)
    memory = step.lower(state, (ROW_LENGTH, ROW_LENGTH)).compile().memory_analysis()
    batches, rng, history = make_packed_batches(SIZES[size_name]), np.random.default_rng(0), []
    yield None
    state = step.put_on_devices(state)

    def run_call() -> Any:
        nonlocal state
        state, (metrics, _) = step(state, [StepInput(next(batches), rng, 3e-4) for _ in range(step.steps_per_call)])
        history.append(metrics)
        return metrics.tokens

    yield {
        "tokens_per_second": measure_token_rate(run_call),
        "losses": np.concatenate([metrics.loss / metrics.tokens for metrics in jax.device_get(history)]).tolist(),
        "matrix_parameters": sum(param.size for param in jax.tree.leaves(state.params) if param.ndim > 1),
        "temporary_gb": memory.temp_size_in_bytes / 1e9,
        "device": jax.devices()[0].device_kind,
        "device_count": jax.device_count(),
    }


def translate_test_set(precision: str, sentence_count: int) -> Workload:
    from nmt_jax import Translator

    texts = Translator.load("bundled", precision).translate(
        read_lines(get_tatoeba_paths("test")[0])[:sentence_count], raw=True
    )
    yield None
    yield {"texts": texts}


def measure_decoding(sentence_count: int, beam_size: int, one_per_call: bool) -> Workload:
    from nmt_jax import Translator

    translator, lines = Translator.load("bundled"), list(dict.fromkeys(read_lines(get_tatoeba_paths("train")[0])))
    lines = np.random.default_rng(0).choice(lines, sentence_count, replace=False).tolist()
    calls = [[line] for line in lines] if one_per_call else [lines]

    def measure_rate(raw: bool) -> float:
        start = time.perf_counter()
        for call in calls:
            translator.translate(call, beam=beam_size, raw=raw)
        return sentence_count / (time.perf_counter() - start)

    measure_rate(raw=False), measure_rate(raw=True)
    yield None
    yield {"sentences_per_second": measure_rate(raw=False), "raw_sentences_per_second": measure_rate(raw=True)}
