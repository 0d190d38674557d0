"""Configures JAX: one CPU device per core, and the persistent compilation cache."""

import contextlib
import os

import jax

from nmt_jax.runtime.processor import MAX_CPU_DEVICES, get_code_cache_directory, get_core_count


def initialize_jax() -> None:
    """Sets JAX up. Whatever the calling program has already configured or started stays as it is."""
    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):
        # XLA spreads one small computation badly over cores, so each core gets a replica of its own.
        with contextlib.suppress(RuntimeError):  # raised once JAX has started
            jax.config.update("jax_num_cpu_devices", min(get_core_count(), MAX_CPU_DEVICES))
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(get_code_cache_directory(jax.__version__)))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
