"""The instruction sets that the int8 matmul has a tile for."""

from typing import NamedTuple


class InstructionSet(NamedTuple):
    name: str
    features: tuple[str, ...]  # LLVM's names
    dot_intrinsic: str
    lane_count: int  # int32 accumulators in a register
    vector_count: int  # registers across a panel of weights
    # AVX2 has no int8 dot product. It multiplies into int16, and this many products are summed before widening.
    int16_group_size: int = 0
    is_activation_signed: bool = False

    @property
    def panel_width(self) -> int:
        return self.lane_count * self.vector_count


AVX512_VNNI = InstructionSet("avx512_vnni", ("avx512vnni", "avx512bw"), "llvm.x86.avx512.vpdpbusd.512", 16, 4)
AVX_VNNI = InstructionSet("avx_vnni", ("avxvnni", "avx2", "fma"), "llvm.x86.avx512.vpdpbusd.256", 8, 3)
AVX2 = InstructionSet("avx2", ("avx2", "fma"), "llvm.x86.avx2.pmadd.ub.sw", 8, 2, int16_group_size=4)
ARM_SDOT = InstructionSet("arm_sdot", ("dotprod",), "llvm.aarch64.neon.sdot.v4i32.v16i8", 4, 4, 0, True)
INSTRUCTION_SETS = {entry.name: entry for entry in (AVX512_VNNI, AVX_VNNI, AVX2, ARM_SDOT)}  # the fastest first


def find_host_instruction_sets() -> list[InstructionSet]:
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    return [entry for entry in INSTRUCTION_SETS.values() if all(map(features.get, entry.features))]
