"""Traces the product's programs for GPUs that are described but not attached. gpu_compile.py compiles them."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from gpu_workloads import ROW_LENGTH, SIZES, ModelSize, make_training
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding

from nmt_jax import ModelConfig, Transformer, build_model, load_model
from nmt_jax.data.packing import PackedBatch
from nmt_jax.data.token_sequences import TokenSequences
from nmt_jax.decoding.interface import SearchConfig, SearchParams
from nmt_jax.decoding.sampling import SamplingParams
from nmt_jax.inference import engine
from nmt_jax.inference.bucketing import Bucketing, LengthPolicy, pack_sources
from nmt_jax.inference.params import prepare_for_inference
from nmt_jax.inference.search_program import SearchRequest
from nmt_jax.model.params import init_params
from nmt_jax.ops.dispatch import Ops
from nmt_jax.runtime.backend import make_gpu_profile
from nmt_jax.runtime.sharding import REPLICATED, make_data_mesh
from nmt_jax.training.step import TrainStep

type Programs = Iterator[tuple[str, Any]]


class Gpu(NamedTuple):
    """Figures from NVIDIA's data sheets."""

    name: str
    compute_capability: int
    multiprocessor_count: int
    lanes_per_multiprocessor: int
    clock_ghz: float
    memory_bytes: int
    bandwidth: int
    l2_bytes: int
    shared_memory_bytes: int


H100 = Gpu("H100", 9, 132, 128, 1.98, 80 << 30, 3350 * 10**9, 50 << 20, 228 << 10)
A100 = Gpu("A100", 8, 108, 64, 1.41, 80 << 30, 2039 * 10**9, 40 << 20, 164 << 10)
FAMILIES = {
    "Marian": {"norm_placement": "after", "final_norm": False, "bias": True, "gated": False},
    "T5": {"norm": "rms", "positions": "relative", "head_size": 16, "scale_attention": False, "scale_output": True},
    "M2M-100": {"positions": "offset_halves", "bias": True, "output_bias": False, "activation": "relu"},
}


def describe_mesh(gpu: Gpu, device_count: int = 1) -> Mesh:
    """Returns a mesh of compile-only devices, from XLA's GpuTargetConfigProto."""
    extension = "feature_extension: ACCELERATED_FEATURES" * (gpu.compute_capability >= 9)
    fields = {
        "cuda_compute_capability": f"{{ major: {gpu.compute_capability} {extension} }}",
        "core_count": gpu.multiprocessor_count,
        "fpus_per_core": gpu.lanes_per_multiprocessor,
        "clock_rate_ghz": gpu.clock_ghz,
        "device_memory_size": gpu.memory_bytes,
        "memory_bandwidth": gpu.bandwidth,
        "l2_cache_size": gpu.l2_bytes,
        "shared_memory_per_core": gpu.shared_memory_bytes,
        "shared_memory_per_block_optin": gpu.shared_memory_bytes - 1024,
        "shared_memory_per_block": 48 << 10,
        "threads_per_warp": 32,
        "threads_per_block_limit": 1024,
        "threads_per_core_limit": 2048,
    }
    fields |= {f"registers_per_{unit}_limit": 1 << 16 for unit in ("core", "block")}
    fields |= {f"thread_dim_limit_{axis}": limit for axis, limit in zip("xyz", (1024, 1024, 64), strict=True)}
    fields |= {f"block_dim_limit_{axis}": 2**bits - 1 for axis, bits in zip("xyz", (31, 16, 16), strict=True)}
    versions = {
        "driver": "13.0.0",
        "runtime": "12.8.0",
        "compile_time_toolkit": "12.8.0",
        "dnn": "9.10.0",
        "cub": "3.1.2",
    }
    fields |= {f"{name}_version": f'"{version}"' for name, version in versions.items()}
    device_info = " ".join(f"{name}: {value}" for name, value in fields.items())
    config = f'gpu_device_info {{ {device_info} }} platform_name: "CUDA" dnn_version_info {{ major: 9 minor: 10 }}'
    topology = topologies.get_topology_desc(platform="cuda", target_config=config, topology=f"1x1x{device_count}")
    return make_data_mesh(topology.devices)


def make_ops(gpu: Gpu, precision: Any = "bfloat16") -> Ops:
    """cuDNN's attention cannot be compiled without a device, so these programs have XLA's."""
    profile = make_gpu_profile(1, gpu.memory_bytes, gpu.compute_capability)
    return Ops(precision, dataclasses.replace(profile, has_cudnn=False))


def describe_arrays(tree: Any, mesh: Mesh) -> Any:
    sharding = NamedSharding(mesh, REPLICATED)
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(np.shape(x), jax.dtypes.result_type(x), sharding=sharding), tree)


def lower_train_step(size: ModelSize, ops: Ops, mesh: Mesh, settings: dict) -> Any:
    step, state = make_training(size, ops, settings)
    step = TrainStep(step.model, step.config, mesh, step.micro_batch_rows, step.shard_state, step.steps_per_call)
    return step.lower(state, (ROW_LENGTH, ROW_LENGTH))


def lower_search(model: Transformer, params: Any, mesh: Mesh, request: SearchRequest, is_single: bool = False) -> Any:
    model, params = prepare_for_inference(model, params)
    profile, is_constrained = model.ops.profile, request.continues_word is not None
    chunk_sizes = profile.single_chunk_sizes if is_single else profile.large_chunk_sizes
    shape = Bucketing(LengthPolicy(36), 1 << 20).get_search_shape(36, 4, chunk_sizes, is_constrained)
    empty = TokenSequences.from_lists([])
    batch = pack_sources(shape, empty, empty.lengths, np.zeros(0, np.uint32), [] if is_constrained else None)
    arrays = describe_arrays(((params,), request, batch), mesh)
    return engine._search.lower((model,), mesh, SearchConfig(4, 2, 3, (0, 1, 2)), shape, *arrays)


def lower_measured_programs() -> Programs:
    bundled = load_model("bundled")
    for gpu in H100, A100:
        mesh, ops = describe_mesh(gpu), make_ops(gpu)
        yield f"{gpu.name} base train step", lower_train_step(SIZES["base"]._replace(batch_rows=128), ops, mesh, {})
        model = build_model(bundled.config.model, bundled.tokenizer).clone(ops=ops)
        yield f"{gpu.name} search", lower_search(model, bundled.params, mesh, SearchRequest(SearchParams()))


def lower_small_programs() -> Programs:
    def make_model(ops: Ops, **settings: Any) -> tuple[Transformer, Any]:
        config = ModelConfig(encoder_layers=1, decoder_layers=1, width=64, heads=2, feed_forward=64, **settings)
        model = Transformer(config, source_vocab_size=512, target_vocab_size=512, bos_id=2, ops=ops)
        return model, init_params(model, 0)

    mesh, ops, request = describe_mesh(H100), make_ops(H100), SearchRequest(SearchParams())
    settings = {"training.shard_state": True, "training.rematerialize": True, "optimizer.batch_rows": 8}
    yield "sharded step on 8 devices", lower_train_step(SIZES["toy"], ops, describe_mesh(H100, 8), settings)
    yield "float32 step, A100", lower_train_step(SIZES["toy"], make_ops(A100, "float32"), describe_mesh(A100), {})
    for family, architecture in FAMILIES.items():
        family_request = request._replace(forced_token=5 if family == "M2M-100" else None)
        yield f"{family} search", lower_search(*make_model(ops, **architecture), mesh, family_request, is_single=True)
    yield "glossary search", lower_search(*make_model(ops), mesh, request._replace(continues_word=np.zeros(512, bool)))
    yield "sampling", lower_search(*make_model(ops), mesh, request._replace(sampling=SamplingParams(1.0, 50, 0.9)))
    model, params = prepare_for_inference(*make_model(make_ops(H100, "int8")))
    arrays = describe_arrays(((params,), PackedBatch(*np.zeros((4, 16, 48), np.int32))), mesh)
    yield "int8 scoring", engine._score.lower((model,), mesh, *arrays)
    yield "int8 alignment", engine._align.lower((model,), *arrays)
