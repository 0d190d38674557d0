"""Compiles the kernels to an object file: `python -m nmt_jax.ops.cpu.build INSTRUCTION_SET > FILE`.

Numba writes portable LLVM IR, the tile of one instruction set is linked in, and LLVM optimizes the whole. With
NUMBA_OPT=0, Numba does not spend time on optimizing it too.
"""

import sys
from collections.abc import Collection

import numba
from llvmlite import binding

from nmt_jax.ops.cpu.instruction_sets import INSTRUCTION_SETS, InstructionSet
from nmt_jax.ops.cpu.kernels.allocation import run_allocation
from nmt_jax.ops.cpu.kernels.attention import run_attention
from nmt_jax.ops.cpu.kernels.call_frame import make_handler
from nmt_jax.ops.cpu.kernels.matmul import run_matmul, run_worker
from nmt_jax.ops.cpu.kernels.normalization import run_normalization
from nmt_jax.ops.cpu.kernels.tile import OFFSET_SYMBOL, TILE_SYMBOL, emit_tile_module
from nmt_jax.ops.cpu.kernels.top_k import run_top_k

_ENTRY_POINTS = {
    "matmul": make_handler(run_matmul),
    "attention": make_handler(run_attention),
    "normalization": make_handler(run_normalization),
    "top_k": make_handler(run_top_k),
    "allocation": make_handler(run_allocation),
    "worker": run_worker,
}


def compile_portable_ir(names: Collection[str] = _ENTRY_POINTS) -> str:
    """Returns a module that exports each entry point as `int64 nmt_jax_NAME(int64)`."""
    for symbol in TILE_SYMBOL, OFFSET_SYMBOL:
        binding.add_symbol(symbol, 1)  # Numba links what it compiles, but nothing runs that copy
    module = binding.parse_assembly("")
    for name in names:
        function = numba.cfunc("int64(int64)", error_model="numpy", _nrt=False)(_ENTRY_POINTS[name])
        source = function.inspect_llvm().replace(
            " noinline", " nounwind"
        )  # Numba wraps a function that it never inlines
        part = binding.parse_assembly(source)
        for definition in part.functions:
            if definition.name == function.native_name:
                definition.name = f"nmt_jax_{name}"
            elif not definition.is_declaration:
                definition.linkage = "internal"
        module.link_in(part)
    return str(module)


def make_host_machine() -> binding.TargetMachine:
    target = binding.Target.from_triple(binding.get_process_triple())
    features = binding.get_host_cpu_features().flatten()
    return target.create_target_machine(binding.get_host_cpu_name(), features, opt=3, jit=True)


def emit_object(portable_ir: str, instruction_set: InstructionSet, machine: binding.TargetMachine) -> bytes:
    module, tile = binding.parse_assembly(portable_ir), binding.parse_assembly(str(emit_tile_module(instruction_set)))
    for part in module, tile:
        part.triple, part.data_layout = machine.triple, str(machine.target_data)
    module.link_in(tile)
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False  # the kernels vectorize explicitly
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


if __name__ == "__main__":
    sys.stdout.buffer.write(emit_object(compile_portable_ir(), INSTRUCTION_SETS[sys.argv[1]], make_host_machine()))
