"""The matmul for processors that the host may not be: compiled for all of them, and run under qemu for Arm."""

import shutil
import subprocess

import numpy as np
import pytest
from llvmlite import binding

from nmt_jax.ops.cpu import build, instruction_sets
from nmt_jax.ops.cpu.kernels.call_frame import BUFFER, BUFFER_LIST, CALL_FRAME
from nmt_jax.ops.cpu.packing import pack_matrix

pytestmark = pytest.mark.slow
IMAGE_ADDRESS = 0x1000_0000
# Calls the handler on the frame at the start of the image, and writes the whole image to stdout.
ARM_DRIVER = """
    .global _start
_start:
    ldr x0, =image
    bl nmt_jax_matmul
    mov x0, 1
    ldr x1, =image
    ldr x2, =image_end
    sub x2, x2, x1
    mov x8, 64
    svc 0
    mov x0, 0
    mov x8, 93
    svc 0
    .data
image:
    .incbin "image"
image_end:
"""


@pytest.fixture(scope="module")
def portable_ir():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return build.compile_portable_ir(["matmul"])


def compile_matmul(portable_ir, instruction_set, triple):
    features = ",".join(f"+{feature}" for feature in instruction_set.features)
    machine = binding.Target.from_triple(triple).create_target_machine(features=features, opt=3, codemodel="small")
    return build.emit_object(portable_ir, instruction_set, machine)


def make_memory_image(operands, results):
    """Returns the bytes of a call frame and of all that it points to, and the offset of the first result's data."""
    image = bytearray(CALL_FRAME.itemsize)

    def append_array(array):
        image.extend(bytes(-len(image) % 64))
        image.extend(array.tobytes())
        return IMAGE_ADDRESS + len(image) - array.nbytes

    def append_buffers(arrays):
        data = [append_array(array) for array in arrays]
        buffers = [
            np.array((BUFFER.itemsize, 0, 0, address, array.ndim, append_array(np.array(array.shape))), BUFFER)
            for array, address in zip(arrays, data, strict=True)
        ]
        pointers = append_array(np.array([append_array(buffer) for buffer in buffers]))
        return (BUFFER_LIST.itemsize, 0, len(arrays), 0, pointers), data[0] - IMAGE_ADDRESS

    (args, _), (rets, result_offset) = append_buffers(operands), append_buffers(results)
    image[: CALL_FRAME.itemsize] = np.array((CALL_FRAME.itemsize, 0, 0, 0, 0, args, rets), CALL_FRAME).tobytes()
    return image, result_offset


@pytest.mark.parametrize("name", ["avx512_vnni", "avx_vnni"])
def test_vnni_matmul_compiles_to_its_dot_product_instruction(portable_ir, name, tmp_path):
    if not shutil.which("x86_64-linux-gnu-objdump"):
        pytest.skip("needs binutils for x86-64")
    (tmp_path / "matmul.o").write_bytes(
        compile_matmul(portable_ir, instruction_sets.INSTRUCTION_SETS[name], "x86_64-linux-gnu")
    )
    assert "vpdpbusd" in subprocess.check_output(["x86_64-linux-gnu-objdump", "-d", tmp_path / "matmul.o"], text=True)


def test_arm_matmul_is_close_to_float32_under_qemu(portable_ir, tmp_path):
    if not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-ld")):
        pytest.skip("needs qemu-user and binutils for AArch64")
    (tmp_path / "matmul.o").write_bytes(compile_matmul(portable_ir, instruction_sets.ARM_SDOT, "aarch64-linux-gnu"))
    (tmp_path / "driver.s").write_text(ARM_DRIVER)
    rng = np.random.default_rng(0)
    for row_count, depth, column_count in (1, 16, 16), (6, 50, 37), (7, 192, 70), (4, 33, 64):
        x, matrix, bias = (
            rng.standard_normal(shape, "f") for shape in ((row_count, depth), (depth, column_count), column_count)
        )
        operands = [np.array([row_count], "i"), x, pack_matrix(matrix, instruction_sets.ARM_SDOT).panels, bias]
        scratch = np.zeros((row_count, depth + -depth % 16), "B"), np.zeros((row_count, 2), "f")
        image, offset = make_memory_image(operands, [np.zeros((row_count, column_count), "f"), *scratch])
        (tmp_path / "image").write_bytes(image)
        subprocess.run(["aarch64-linux-gnu-as", "driver.s", "-o", "driver.o"], cwd=tmp_path, check=True)
        subprocess.run(
            ["aarch64-linux-gnu-ld", f"-Tdata={IMAGE_ADDRESS:x}", "driver.o", "matmul.o"], cwd=tmp_path, check=True
        )
        output = subprocess.check_output(["qemu-aarch64", "-cpu", "max", tmp_path / "a.out"])
        actual = np.frombuffer(output, "f", row_count * column_count, offset).reshape(row_count, column_count)
        assert np.linalg.norm(actual - (x @ matrix + bias)) < 0.015 * np.linalg.norm(x @ matrix)
