"""Everything that differs between a CPU and a GPU, as the fields of one frozen `BackendProfile`."""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import jax

from nmt_jax.runtime.processor import MAX_CPU_DEVICES, get_core_count, get_processor_features

log = logging.getLogger(__name__)

type FloatPrecision = Literal["float32", "bfloat16"]


class ChunkSizes(NamedTuple):
    """How a device divides a search. Larger chunks multiply more efficiently, but the last one is partly empty."""

    batch_size: int  # sentences, at most
    encoder_positions: int | None  # source positions in one encoder call; None is the whole batch
    hypotheses: int | None  # hypotheses in one decoder call; None is all, which saves a nested loop


@dataclass(frozen=True)
class BackendProfile:
    # Arithmetic.
    float_precision: FloatPrecision  # the faster one: emulated bfloat16 is slower than float32
    bfloat16_activations: bool  # bfloat16 matmuls also return bfloat16, which halves memory traffic
    transpose_float32_weights: bool  # at inference, store matrices as [out, in]
    use_cpu_kernels: bool
    has_cudnn: bool

    # The train step.
    memory_bytes: int | None  # of one device; None where the operating system manages it
    micro_batch_tokens: int  # target positions that a device takes at once, with bfloat16 matmuls
    small_model_steps_per_call: int
    skip_update_by_branch: bool  # `lax.cond` makes a GPU wait for the host; `where` makes a CPU copy Adam's state
    max_replicated_parameters: float  # over a process's replicas; a larger model trains on one of its devices

    # Derived training settings.
    batch_tokens: int  # target tokens in one update
    flops_per_second: float  # a fixed estimate, never a measurement, so that a command always derives the same run
    log_every: int
    use_shortlist: bool  # whether fine-tuning approximates the gradient of a large output layer

    # Inference.
    single_chunk_sizes: ChunkSizes  # for one sentence
    small_chunk_sizes: ChunkSizes
    large_chunk_sizes: ChunkSizes
    kv_cache_bytes: tuple[int, int]  # the minimum and maximum budget of one device; larger models get more
    scoring_positions: int  # in one device's teacher-forced batch
    server_batch_characters: int


def make_cpu_profile(core_count: int, has_bfloat16: bool) -> BackendProfile:
    device_count = min(core_count, MAX_CPU_DEVICES)
    return BackendProfile(
        float_precision="bfloat16" if has_bfloat16 else "float32",
        bfloat16_activations=False,
        transpose_float32_weights=True,
        use_cpu_kernels=True,
        has_cudnn=False,
        memory_bytes=None,
        micro_batch_tokens=512,  # what stays in a core's cache
        small_model_steps_per_call=1,
        skip_update_by_branch=True,
        max_replicated_parameters=250e6,
        batch_tokens=1000,
        flops_per_second=5e10 * device_count,
        log_every=10,
        use_shortlist=True,
        single_chunk_sizes=ChunkSizes(1, 1, 8),
        small_chunk_sizes=ChunkSizes(64, 144, 32),
        large_chunk_sizes=ChunkSizes(64, 144, 32),  # a larger batch's KV cache outgrows the processor's cache
        kv_cache_bytes=((512 << 20) // max(2, device_count), (4 << 30) // max(2, device_count)),
        scoring_positions=256,
        server_batch_characters=2000,
    )


def make_gpu_profile(device_count: int, memory_bytes: int, compute_capability: float) -> BackendProfile:
    """A `compute_capability` of 0 stands for an accelerator that is not NVIDIA's."""
    return BackendProfile(
        float_precision="float32" if 0 < compute_capability < 8 else "bfloat16",
        bfloat16_activations=True,
        transpose_float32_weights=False,
        use_cpu_kernels=False,
        has_cudnn=compute_capability >= 8,
        memory_bytes=memory_bytes,
        micro_batch_tokens=32_768,
        small_model_steps_per_call=10,  # such a step may end before the host has started the next
        skip_update_by_branch=False,
        max_replicated_parameters=float("inf"),
        batch_tokens=8000 * device_count,
        flops_per_second=2e13 * device_count,
        log_every=50,
        use_shortlist=False,
        single_chunk_sizes=ChunkSizes(1, None, None),
        small_chunk_sizes=ChunkSizes(64, None, None),
        large_chunk_sizes=ChunkSizes(2048, None, None),
        kv_cache_bytes=(memory_bytes // 8, memory_bytes // 8),
        scoring_positions=8192,
        server_batch_characters=32_000,
    )


@functools.cache
def get_backend_profile() -> BackendProfile:
    """Returns the profile of JAX's default backend. This starts JAX, so call `initialize_jax` first."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        if Path("/dev/nvidiactl").exists() and not jax.config.values["jax_platforms"]:
            log.warning('This machine has an NVIDIA GPU that JAX cannot use. Run: pip install "jax[cuda12]"')
        return make_cpu_profile(get_core_count(), bool({"avx512_bf16", "amx_bf16"} & get_processor_features()))
    memory_bytes = (device.memory_stats() or {}).get("bytes_limit", 8 << 30)
    compute_capability = float(device.compute_capability) if "cuda" in device.client.platform_version else 0
    return make_gpu_profile(jax.device_count(), memory_bytes, compute_capability)
