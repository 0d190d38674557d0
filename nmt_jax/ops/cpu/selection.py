"""Decides whether inference uses the CPU kernels or the jax.numpy references."""

import functools
import logging
import threading
from typing import TYPE_CHECKING

import jax
import numpy as np

from nmt_jax.config.schema import Precision
from nmt_jax.ops.cpu.instruction_sets import find_host_instruction_sets
from nmt_jax.ops.cpu.kernel_ops import KernelOps
from nmt_jax.ops.dispatch import Ops
from nmt_jax.runtime.backend import BackendProfile, get_backend_profile

if TYPE_CHECKING:
    from nmt_jax.ops.cpu.loader import KernelLibrary

log = logging.getLogger(__name__)

_loading_lock = threading.Lock()


def get_default_precision() -> Precision:
    """Returns the fastest precision at inference: int8 with the CPU kernels, else the faster float type."""
    profile = get_backend_profile()
    return "int8" if find_library(profile) else profile.float_precision


def select_inference_ops(ops: Ops) -> Ops:
    library = find_library(ops.profile)
    return KernelOps(ops.precision, ops.profile, library=library) if library else ops


def find_library(profile: BackendProfile) -> "KernelLibrary | None":
    with _loading_lock:
        return _load_host_library() if profile.use_cpu_kernels else None


@functools.cache
def _load_host_library() -> "KernelLibrary | None":
    try:
        from nmt_jax.ops.cpu.loader import load_library

        if not (instruction_sets := find_host_instruction_sets()):
            raise RuntimeError("this processor has neither AVX2 nor Arm's dot product")
        return load_library(instruction_sets[0], run_self_test)
    except (ImportError, OSError, RuntimeError) as error:
        log.warning(f"Translating without the CPU kernels, which is several times slower: {error}")
        return None


def run_self_test(library: "KernelLibrary") -> None:
    """Calls every kernel through XLA, and compares the results with NumPy's."""
    ops, rng = KernelOps("int8", library=library), np.random.default_rng(0)
    x, matrix, scale = (rng.standard_normal(shape, np.float32) for shape in ((5, 40), (40, 70), 40))

    @jax.jit
    def run_kernels(x: jax.Array, weights: jax.Array, scale: jax.Array) -> tuple[jax.Array, ...]:
        sequence = x.reshape(1, 5, 1, 40)
        context, _ = ops.attend(None, *[sequence] * 3, np.ones((1, 5, 5), bool), None, 0.02, None)  # type: ignore
        best_ids, _ = ops.select_top_k(x, 1, np.array([-1]))  # type: ignore[arg-type]
        return ops.matmul(x, weights), ops.normalize(x, scale, None, 0, False), context[0, :, 0], best_ids[:, 0]

    scores = np.exp(0.02 * x @ x.T)
    expected = x @ matrix, x / np.sqrt((x**2).mean(1, keepdims=True)) * scale, scores @ x / scores.sum(1)[:, None]
    for actual, exact in zip(run_kernels(x, ops.prepare_matrix(matrix), scale), (*expected, x.argmax(1)), strict=True):
        if not np.linalg.norm(np.asarray(actual) - exact) < 0.03 * np.linalg.norm(exact):
            raise RuntimeError(f"they fail their self-test with jax {jax.__version__}")
