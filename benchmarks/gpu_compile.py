"""Compiles the GPU programs for an H100 and an A100 with no GPU attached, and reports what they would ask of it.

    python benchmarks/gpu_compile.py [--json]    # the base train step and the bundled model's search
    python benchmarks/gpu_compile.py --check     # every kind of program, at a small size; fails if one does not compile

Nothing runs, so these are properties of the compiled programs, not speeds. Traffic counts each kernel's whole operands
and results. The first run installs XLA's CUDA compiler (about 600 MB) into the user's cache.
"""

import argparse
import collections
import importlib.metadata
import json
import math
import os
import re
import subprocess
import sys
from typing import Any, NamedTuple

import platformdirs

_NOT_KERNELS = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "while"}


class ProgramSummary(NamedTuple):
    kernel_count: int  # each loop body counts once
    loop_count: int  # data-dependent loops, which wait for the host at every iteration
    loop_kernel_count: int  # in those loops: for a search, the kernels of one token
    traffic_gb: float
    temporary_gb: float
    peak_gb: float


def install_cuda_compiler() -> None:
    """JAX finds its CUDA plugin on the import path, so this must run before JAX is imported."""
    version = importlib.metadata.version("jaxlib")
    directory = platformdirs.user_cache_path("nmt-jax") / f"cuda-compiler-{version}-{sys.implementation.cache_tag}"
    if not (directory / "installed").exists():
        packages = f"jax-cuda12-plugin=={version}", f"jax-cuda12-pjrt=={version}", "nvidia-cuda-nvcc-cu12"
        flags = "--quiet", "--no-deps", "--no-compile", "--upgrade", "--target", directory
        subprocess.run([sys.executable, "-m", "pip", "install", *flags, *packages], check=True)
        (directory / "installed").touch()
    sys.path.append(str(directory))
    os.environ.update(JAX_PLATFORMS="cpu", JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1", JAX_ENABLE_COMPILATION_CACHE="0")


def count_bytes(shape: str) -> int:
    arrays = re.findall(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]", shape)
    return sum(int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", dims))) for bits, dims in arrays)


def summarize_program(lowered: Any) -> ProgramSummary:
    compiled = lowered.compile({"xla_gpu_autotune_level": "0"})  # autotuning needs a device
    computations = re.findall(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", compiled.as_text(), re.MULTILINE | re.DOTALL)
    bodies, counts = {name: body for _, name, body in computations}, collections.Counter()
    pending = [(name, False) for is_entry, name, _ in computations if is_entry]
    while pending:
        name, is_in_loop = pending.pop()
        instructions = re.findall(r"%(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(.*)", bodies[name])
        sizes = {result: count_bytes(shape) for result, shape, *_ in instructions}
        for result, _, opcode, operands, attributes in instructions:
            if opcode == "while":
                is_data_dependent = "known_trip_count" not in attributes
                counts["loops"] += is_data_dependent
                pending.append((re.search(r"body=%([\w.-]+)", attributes)[1], is_in_loop or is_data_dependent))
            elif opcode not in _NOT_KERNELS:
                traffic = sizes[result] + sum(sizes.get(name, 0) for name in re.findall(r"%([\w.-]+)", operands))
                counts.update(kernels=1, loop_kernels=is_in_loop, traffic=traffic)
    memory = compiled.memory_analysis()
    peak = memory.temp_size_in_bytes + memory.argument_size_in_bytes + memory.output_size_in_bytes
    gigabytes = (
        size / 1e9 for size in (counts["traffic"], memory.temp_size_in_bytes, peak - memory.alias_size_in_bytes)
    )
    return ProgramSummary(counts["kernels"], counts["loops"], counts["loop_kernels"], *gigabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="end with the H100's figures as one line of JSON")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    install_cuda_compiler()
    import gpu_programs

    summaries = {}
    print(f"{'':32}{'kernels':>9}{'loops':>7}{'in loops':>10}{'traffic GB':>12}{'temporary GB':>14}{'peak GB':>9}")
    programs = gpu_programs.lower_small_programs() if arguments.check else gpu_programs.lower_measured_programs()
    for name, lowered in programs:
        summaries[name] = summarize_program(lowered)
        print("{:32}{:9}{:7}{:10}{:12.1f}{:14.2f}{:9.2f}".format(name, *summaries[name]), flush=True)
    if arguments.json and not arguments.check:
        step, search = summaries["H100 base train step"], summaries["H100 search"]
        figures = {"base_step_traffic_gb": step.traffic_gb, "base_step_temporary_gb": step.temporary_gb}
        print(json.dumps(figures | {"decode_loop_count": search.loop_count, "token_kernels": search.loop_kernel_count}))


if __name__ == "__main__":
    main()
