"""Runs a model on token ids, on every local device: search, scoring and alignment."""

import functools
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding

from nmt_jax.data.packing import PackedBatch, assign_rows, pack_pairs
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.decoding.constraints import LexicalConstraint
from nmt_jax.decoding.interface import FinishedHypotheses, SearchConfig
from nmt_jax.inference.bucketing import (
    MIN_SCORING_BUCKET,
    MIN_SEARCH_BUCKET,
    Bucketing,
    LengthPolicy,
    pack_sources,
    partition_batches,
)
from nmt_jax.inference.params import prepare_for_inference
from nmt_jax.inference.search_program import (
    SearchRequest,
    SearchShape,
    SourceBatch,
    average_predictions,
    get_slot_shapes,
    search_batch,
)
from nmt_jax.model.params import Params
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.cross_entropy import TokenScores, compute_cross_entropy
from nmt_jax.runtime.backend import ChunkSizes
from nmt_jax.runtime.processor import get_core_count
from nmt_jax.runtime.sharding import BATCH_SHARDED, REPLICATED, make_data_mesh

_MAX_THREADS, _PARAMETERS_PER_THREAD = 4, 10_000_000  # for a search that runs on one device
_CACHE_BYTES_PER_PARAMETER = 8  # a larger model needs larger batches, because its weights come from main memory

type Constraints = Sequence[Sequence[LexicalConstraint]]


class Hypothesis(NamedTuple):
    tokens: list[int]  # with EOS
    log_probability: float


class PairScores(NamedTuple):
    """One number for each pair."""

    log_probability: np.ndarray
    correct: np.ndarray
    tokens: np.ndarray


class Engine:
    """A model, or an ensemble, with its parameters on every device. Threads may share it."""

    def __init__(
        self, members: Sequence[tuple[Transformer, Params]], length_policy: LengthPolicy, min_bucket_size: int = 0
    ) -> None:
        """With a `min_bucket_size`, all sentences up to that length share one compiled search."""
        self.models, params = zip(*(prepare_for_inference(*member) for member in members), strict=True)
        self.profile = self.models[0].ops.profile
        self.mesh, self.first_device = make_data_mesh(jax.local_devices()), make_data_mesh(jax.local_devices()[:1])
        self._params = {self.first_device: jax.device_put(params, NamedSharding(self.first_device, REPLICATED))}
        parameter_count = sum(array.size for array in jax.tree.leaves(params))
        self._single_thread_count = min(get_core_count(), _MAX_THREADS, 1 + parameter_count // _PARAMETERS_PER_THREAD)
        cache_bytes = int(np.clip(_CACHE_BYTES_PER_PARAMETER * parameter_count, *self.profile.kv_cache_bytes))
        slot = jax.tree.leaves([get_slot_shapes(model) for model in self.models])
        slot_bytes = sum(array.size * array.dtype.itemsize for array in slot)
        self.bucketing = Bucketing(length_policy, cache_bytes // slot_bytes, min_bucket_size)

    def get_params(self, mesh: Mesh) -> Sequence[Params]:
        if mesh not in self._params:  # through NumPy views, so that CPU devices share one copy
            host_params = jax.tree.map(np.asarray, self._params[self.first_device])
            self._params[mesh] = jax.device_put(host_params, NamedSharding(mesh, REPLICATED))
        return self._params[mesh]

    def search(
        self,
        sources: TokenSequences,
        config: SearchConfig,
        request: SearchRequest,
        constraints: Constraints | None = None,
        seed: int = 0,
    ) -> list[list[Hypothesis]]:
        """Returns the `request.params.n_best` best translations of each source, or as many as were found."""
        hypotheses: list[list[Hypothesis]] = [[] for _ in range(len(sources))]
        with self.models[0].ops.share_matmuls(self._single_thread_count if 1 in (len(sources), self.mesh.size) else 1):
            # All batches are dispatched before any is read, so that no device waits for the host.
            for shares, finished in list(self._dispatch_batches(sources, config, request, constraints or None, seed)):
                for index, ranked in _read_hypotheses(shares, finished, request.params.n_best):
                    hypotheses[index] = ranked
        return hypotheses

    def compile(self, config: SearchConfig, request: SearchRequest) -> None:
        """Searches an empty batch of each shape that sources of ordinary length can take."""
        is_constrained = request.continues_word is not None
        empty, lengths = TokenSequences.from_lists([]), np.arange(self.bucketing.length_policy.longest + 1)
        for sentence_count in 1, 2, self.profile.large_chunk_sizes.batch_size:
            mesh, chunk_sizes = self._choose_division(sentence_count, sentence_count == 1)
            for bucket_size in np.unique(self.bucketing.get_bucket_sizes(lengths, MIN_SEARCH_BUCKET)).tolist():
                shape = self.bucketing.get_search_shape(bucket_size, config.beam_size, chunk_sizes, is_constrained)
                batch = pack_sources(
                    shape, empty, empty.lengths, np.zeros(0, np.uint32), [] if is_constrained else None
                )
                jax.block_until_ready(self._start_search(mesh, config, shape, request, [batch] * mesh.size))

    def score(self, sources: TokenSequences, targets: TokenSequences) -> PairScores:
        """Scores given translations by teacher forcing."""
        scores = PairScores(np.zeros(len(targets)), np.zeros(len(targets), int), targets.lengths)
        sizes = self.bucketing.get_bucket_sizes(np.maximum(sources.lengths, targets.lengths), MIN_SCORING_BUCKET)
        for size in np.unique(sizes).tolist():
            pairs = np.flatnonzero(sizes == size)
            rows = assign_rows(sources.lengths[pairs], targets.lengths[pairs], (size, size))
            packed = pack_pairs(sources.take(pairs), targets.take(pairs), rows, (size, size))
            losses, correct = self._score_packed(packed)
            pairs = pairs[np.argsort(rows, kind="stable")]
            offsets = np.cumsum(targets.lengths[pairs]) - targets.lengths[pairs]
            scores.log_probability[pairs] = -np.add.reduceat(losses, offsets, dtype=float)
            scores.correct[pairs] = np.add.reduceat(correct, offsets, dtype=int)
        return scores

    def align(self, source: TokenSequences, target: TokenSequences) -> np.ndarray:
        """Returns the cross-attention weights [T, S] of one pair."""
        [size] = self.bucketing.get_bucket_sizes(np.maximum(source.lengths, target.lengths), MIN_SCORING_BUCKET)
        batch = pack_pairs(source, target, np.zeros(1, int), (size, size))
        attention_weights = _align(self.models, self.get_params(self.first_device), batch)
        return np.asarray(attention_weights)[0, : target.lengths[0], : source.lengths[0]]

    def _dispatch_batches(
        self,
        sources: TokenSequences,
        config: SearchConfig,
        request: SearchRequest,
        constraints: Constraints | None,
        seed: int,
    ) -> Iterator[tuple[list[np.ndarray], FinishedHypotheses]]:
        """Starts the searches. Yields each batch's sentence indices on each device, and its future result."""
        constraint_lengths = np.zeros(len(sources), np.int32)
        if constraints:
            constraint_lengths[:] = [sum(len(term.tokens) for term in terms) for terms in constraints]
        max_lengths = self.bucketing.length_policy.get_max_length(sources.lengths) + constraint_lengths
        seeds = _derive_seeds(sources, seed) if request.sampling else np.zeros(len(sources), np.uint32)
        sizes = self.bucketing.get_bucket_sizes(np.maximum(sources.lengths, constraint_lengths), MIN_SEARCH_BUCKET)

        def pack_share(shape: SearchShape, share: np.ndarray) -> SourceBatch:
            terms = constraints and [constraints[index] for index in share]
            return pack_sources(shape, sources.take(share), max_lengths[share], seeds[share], terms)

        for size in sorted(set(sizes.tolist())):
            indices = np.flatnonzero(sizes == size)
            mesh, chunk_sizes = self._choose_division(len(indices), len(sources) == 1)
            shape = self.bucketing.get_search_shape(size, config.beam_size, chunk_sizes, bool(constraints))
            for shares in partition_batches(indices, sources.lengths, shape.batch_size, mesh.size):
                batches = [pack_share(shape, share) for share in shares]
                yield shares, self._start_search(mesh, config, shape, request, batches)

    def _choose_division(self, sentence_count: int, is_single: bool) -> tuple[Mesh, ChunkSizes]:
        if self.bucketing.min_bucket_size or sentence_count > 4 * self.profile.small_chunk_sizes.batch_size:
            return self.mesh, self.profile.large_chunk_sizes
        if is_single:
            return self.first_device, self.profile.single_chunk_sizes
        return self.mesh, self.profile.small_chunk_sizes

    def _start_search(
        self, mesh: Mesh, config: SearchConfig, shape: SearchShape, request: SearchRequest, batches: list[SourceBatch]
    ) -> FinishedHypotheses:
        batch = batches[0] if len(batches) == 1 else jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
        return _search(self.models, mesh, config, shape, self.get_params(mesh), request, batch)

    def _score_packed(self, packed: PackedBatch) -> tuple[np.ndarray, np.ndarray]:
        """Returns the loss and the correctness of each target token, in row-major order and without padding."""
        row_count, length = packed.target.shape
        batch_size = self.mesh.size * max(1, self.profile.scoring_positions // length)
        batches = (packed.take(slice(row, row + batch_size)).pad(batch_size) for row in range(0, row_count, batch_size))
        results = jax.device_get(
            [_score(self.models, self.mesh, self.get_params(self.mesh), batch) for batch in batches]
        )
        losses, correct = (np.concatenate(parts)[:row_count] for parts in zip(*results, strict=True))
        return losses[packed.target_segments > 0], correct[packed.target_segments > 0]


def _derive_seeds(sources: TokenSequences, seed: int) -> np.ndarray:
    """A sentence's sampling seed is a hash of its tokens, so that its samples do not depend on its batch."""
    spans = zip(sources.starts, sources.starts + sources.lengths, strict=True)
    return np.array(
        [zlib.crc32(b"%d " % seed + sources.tokens[start:end].tobytes()) for start, end in spans], np.uint32
    )


def _read_hypotheses(
    shares: list[np.ndarray], finished: FinishedHypotheses, n_best: int
) -> Iterator[tuple[int, list[Hypothesis]]]:
    batch_size = len(finished.length) // len(shares)
    rows = np.concatenate([device * batch_size + np.arange(len(share)) for device, share in enumerate(shares)])
    tokens, lengths, log_probabilities = (np.asarray(array)[rows, :n_best] for array in finished)
    columns = tokens[..., : lengths.max()].tolist(), lengths.tolist(), log_probabilities.tolist()
    for index, *sentence in zip(np.concatenate(shares).tolist(), *columns, strict=True):
        ranked = zip(*sentence, strict=True)
        yield index, [Hypothesis(ids[:length], log_prob) for ids, length, log_prob in ranked if log_prob > -math.inf]


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _search(models: Any, mesh: Mesh, config: SearchConfig, shape: SearchShape, *arrays: Any) -> FinishedHypotheses:
    """Every device searches its own sentences, and none waits for another."""

    @jax.shard_map(
        mesh=mesh, in_specs=(REPLICATED, REPLICATED, BATCH_SHARDED), out_specs=BATCH_SHARDED, check_vma=False
    )
    def search_shard(params: Sequence[Params], request: SearchRequest, batch: SourceBatch) -> FinishedHypotheses:
        return search_batch(models, params, config, shape, request, batch)

    return search_shard(*arrays)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _score(models: Any, mesh: Mesh, params: Sequence[Params], batch: PackedBatch) -> TokenScores:
    @jax.shard_map(mesh=mesh, in_specs=(REPLICATED, BATCH_SHARDED), out_specs=BATCH_SHARDED, check_vma=False)
    def score_shard(params: Sequence[Params], batch: PackedBatch) -> TokenScores:
        logits = average_predictions([model(**batch._asdict()) for model in _bind_models(models, params)])
        return compute_cross_entropy(logits, batch.target, batch.target_segments > 0)

    return score_shard(params, batch)


@functools.partial(jax.jit, static_argnums=0)
def _align(models: Any, params: Sequence[Params], batch: PackedBatch) -> Array:
    outputs = [model.teacher_force(**batch._asdict()) for model in _bind_models(models, params)]
    return jnp.stack([output.cross_attention_weights for output in outputs]).mean(0)


def _bind_models(models: Sequence[Transformer], params: Sequence[Params]) -> list[Transformer]:
    return [model.bind({"params": model_params}) for model, model_params in zip(models, params, strict=True)]
