"""The host's processor, and the cache directory for code that is compiled for it. Nothing here imports JAX."""

import contextlib
import functools
import hashlib
import os
import platform
from pathlib import Path

import platformdirs

MAX_CPU_DEVICES = 8  # past this, a batch of a useful size leaves too little work for each device


def get_core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def get_processor_features() -> frozenset[str]:
    """Returns the instruction sets that Linux reports, and an empty set on other systems."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith(("flags", "Features")):
                return frozenset(line.split()[2:])
    return frozenset()


def get_code_cache_directory(compiler_version: str) -> Path:
    """Each processor and compiler has its own directory, because code that was compiled for another may crash."""
    machine = " ".join([platform.machine(), *sorted(get_processor_features())])
    name = f"{compiler_version}-{hashlib.sha256(machine.encode()).hexdigest()[:12]}"
    return platformdirs.user_cache_path("nmt-jax") / "compiled" / name
