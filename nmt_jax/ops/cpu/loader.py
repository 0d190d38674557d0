"""Loads the kernels' machine code from the user's cache, and builds it there first if need be."""

import contextlib
import ctypes
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import llvmlite
from llvmlite import binding

from nmt_jax.file_io.atomic_write import open_atomic_file
from nmt_jax.ops.cpu.instruction_sets import InstructionSet
from nmt_jax.runtime.processor import get_code_cache_directory

_HANDLERS = ("matmul", "attention", "normalization", "top_k", "allocation")
_ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_CHECKSUM_BYTES = 32


@dataclass(frozen=True, eq=False)
class KernelLibrary:
    name: str  # the prefix of its FFI targets
    instruction_set: InstructionSet
    run_worker: Callable[[int], int]
    engine: Any  # owns the machine code


_registered_libraries: list[KernelLibrary] = []  # XLA keeps their addresses for the life of the process


def load_library(instruction_set: InstructionSet, run_self_test: Callable[[KernelLibrary], None]) -> KernelLibrary:
    """Code enters the cache only once `run_self_test` has passed with this version of JAX."""
    path = get_code_cache_directory(jax.__version__) / f"kernels-{instruction_set.name}-{_hash_sources()}.o"
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[_CHECKSUM_BYTES:]).digest() == content[:_CHECKSUM_BYTES]:
            return register_library(content[_CHECKSUM_BYTES:], instruction_set, instruction_set.name)
    machine_code = _build_machine_code(instruction_set)
    library = register_library(machine_code, instruction_set, instruction_set.name)
    run_self_test(library)
    with contextlib.suppress(OSError):  # without a cache, each process builds again
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic_file(path) as file:
            file.write(hashlib.sha256(machine_code).digest() + machine_code)
    return library


def register_library(machine_code: bytes, instruction_set: InstructionSet, name: str) -> KernelLibrary:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(machine_code))
    engine.finalize_object()
    functions = {
        entry: _ENTRY_POINT(engine.get_function_address(f"nmt_jax_{entry}")) for entry in (*_HANDLERS, "worker")
    }
    library = KernelLibrary(f"nmt_jax_{name}", instruction_set, functions["worker"], engine)
    _registered_libraries.append(library)
    for handler in _HANDLERS:
        jax.ffi.register_ffi_target(f"{library.name}_{handler}", jax.ffi.pycapsule(functions[handler]), platform="cpu")
    return library


def _build_machine_code(instruction_set: InstructionSet) -> bytes:
    """A subprocess keeps Numba's memory, and any crash of LLVM, out of this process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {
        "NUMBA_OPT": "0",
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[3]), *filter(None, sys.path)]),
    }
    command = [sys.executable, "-P", "-m", "nmt_jax.ops.cpu.build", instruction_set.name]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, check=False)
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"the build ended with status {result.returncode}: {reason}")
    return result.stdout


def _hash_sources() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(f"{llvmlite.__version__} {binding.get_host_cpu_name()}".encode() + sources).hexdigest()[:16]
