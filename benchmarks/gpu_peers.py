"""The peers of gpu.py, as workloads like those of gpu_workloads.py."""

import itertools
import time

import numpy as np
import torch
from gpu_workloads import (
    ROW_LENGTH,
    SIZES,
    ModelSize,
    Workload,
    make_packed_batches,
    make_random_pairs,
    measure_token_rate,
)
from measuring import get_tatoeba_paths, read_lines
from torch import Tensor, nn
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, bias=False)
        self.query, self.output = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)

    def forward(self, x: Tensor, mask: Tensor, memory: Tensor | None = None) -> Tensor:
        y = self.norm(x)
        parts = self.query(y), *self.key_value(y if memory is None else memory).chunk(2, -1)
        heads = (part.unflatten(-1, (-1, 64)).transpose(1, 2) for part in parts)
        context = functional.scaled_dot_product_attention(*heads, attn_mask=mask[:, None])
        return x + functional.dropout(self.output(context.transpose(1, 2).flatten(2)), 0.1)


class Layer(nn.Module):
    def __init__(self, width: int, is_decoder: bool) -> None:
        super().__init__()
        self.self_attention, self.cross_attention = Attention(width), Attention(width) if is_decoder else None
        hidden, output = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width, bias=False), hidden, nn.ReLU(), output, nn.Dropout(0.1))

    def forward(
        self, x: Tensor, mask: Tensor, memory: Tensor | None = None, cross_mask: Tensor | None = None
    ) -> Tensor:
        x = self.self_attention(x, mask)
        x = self.cross_attention(x, cross_mask, memory) if self.cross_attention else x
        return x + self.feed_forward(x)


class PeerTransformer(nn.Module):
    """The architecture of `make_training`. It returns the mean loss."""

    def __init__(self, size: ModelSize) -> None:
        super().__init__()
        self.embedding = nn.Embedding(size.vocab_size, size.width)
        self.register_buffer("positions", torch.randn(ROW_LENGTH, size.width))
        self.encoder, self.decoder = (
            nn.ModuleList(Layer(size.width, is_decoder) for _ in range(size.layers)) for is_decoder in (False, True)
        )
        self.encoder_norm, self.decoder_norm = (nn.LayerNorm(size.width, bias=False) for _ in range(2))
        nn.init.normal_(self.embedding.weight, std=size.width**-0.5)

    def embed(self, tokens: Tensor) -> Tensor:
        scale = self.positions.shape[1] ** 0.5
        return functional.dropout(self.embedding(tokens) * scale + self.positions[: tokens.shape[1]], 0.1)

    def forward(self, source: Tensor, source_segments: Tensor, target: Tensor, target_segments: Tensor) -> Tensor:
        memory, source_mask = self.embed(source), source_segments[:, :, None] == source_segments[:, None]
        for layer in self.encoder:
            memory = layer(memory, source_mask)
        memory, x = self.encoder_norm(memory), self.embed(target.roll(1, 1))
        causal_mask = (target_segments[:, :, None] == target_segments[:, None]).tril()
        cross_mask = target_segments[:, :, None].clamp(min=1) == source_segments[:, None]
        for layer in self.decoder:
            x = layer(x, causal_mask, memory, cross_mask)
        logits = (self.decoder_norm(x) @ self.embedding.weight.T).flatten(0, 1)
        return functional.cross_entropy(logits, target.flatten(), ignore_index=0, label_smoothing=0.1)


def make_bucketed_batches(size: ModelSize) -> list[list[Tensor]]:
    """Returns padded batches of similar lengths, with as many real tokens as a packed one."""
    pairs = sorted(zip(*make_random_pairs(size), strict=True), key=lambda pair: max(map(len, pair)))
    batch_ids = np.cumsum([len(target) for _, target in pairs]) // int(0.95 * size.batch_rows * ROW_LENGTH)
    batches = []
    for batch_id in np.random.default_rng(0).permutation(batch_ids[-1])[:25]:
        sides = zip(*(pairs[index] for index in np.flatnonzero(batch_ids == batch_id)), strict=True)
        source, target = (nn.utils.rnn.pad_sequence(list(map(torch.tensor, side)), True) for side in sides)
        batches.append([source, source > 0, target, target > 0])
    return batches


def train_pytorch(size_name: str, is_compiled: bool) -> Workload:
    """Both use autocast and fused Adam. Eager PyTorch gets length buckets, and compiled PyTorch packed sequences."""
    size = SIZES[size_name]
    model = PeerTransformer(size).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), 3e-4, (0.9, 0.98), fused=True)
    compute_loss = torch.compile(model) if is_compiled else model
    arrays = itertools.islice(make_packed_batches(size), 25) if is_compiled else make_bucketed_batches(size)
    batches = [[torch.as_tensor(array).long().to(DEVICE) for array in batch] for batch in arrays]
    stream = itertools.cycle(batches)

    def run_step() -> Tensor:
        batch = next(stream)
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = compute_loss(*batch)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return (batch[2] > 0).sum()

    if is_compiled:
        run_step()
        torch.cuda.empty_cache()
    yield None
    for _ in batches:  # each new shape first selects its kernels
        run_step()
    yield {"tokens_per_second": measure_token_rate(run_step)}


def measure_ctranslate2(export_directory: str, sentence_count: int, beam_size: int) -> Workload:
    import ctranslate2
    import sentencepiece

    compute_type = "float16" if DEVICE == "cuda" else "int8"
    translator = ctranslate2.Translator(export_directory, DEVICE, compute_type=compute_type)
    tokenizer = sentencepiece.SentencePieceProcessor(f"{export_directory}/source.spm")
    lines = list(dict.fromkeys(read_lines(get_tatoeba_paths("train")[0])))
    lines = np.random.default_rng(0).choice(lines, sentence_count, replace=False).tolist()

    def measure_rate(batch_size: int) -> float:
        start, tokens = time.perf_counter(), tokenizer.encode(lines, out_type=str)
        results = translator.translate_batch(tokens, beam_size=beam_size, max_batch_size=batch_size)
        tokenizer.decode([result.hypotheses[0] for result in results])
        return sentence_count / (time.perf_counter() - start)

    measure_rate(1024)
    yield None
    yield {"sentences_per_second": max(map(measure_rate, (1024, 4096)))}
