"""Each kernel against its jax.numpy reference, or against NumPy where that needs no compilation."""

import concurrent.futures
import functools
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_jax.model.attention import scaled_dot_product_attention
from nmt_jax.ops.attention import CacheIndex
from nmt_jax.ops.cpu import build, instruction_sets, loader
from nmt_jax.ops.cpu.kernel_ops import KernelOps
from nmt_jax.ops.cpu.selection import find_library
from nmt_jax.ops.dispatch import Ops
from tests.toys import ROOT

HOST_SETS = instruction_sets.find_host_instruction_sets()
pytestmark = pytest.mark.skipif(not HOST_SETS, reason="this processor has no kernels")
seeds, few_examples = st.integers(0, 10_000), settings(max_examples=12)


# What vpdpbusd computes, for a processor that lacks it.
EMULATED_DOT = """
define <{n} x i32> @emulated_dot{n}(<{n} x i32> %total, <{m} x i8> %unsigned, <{m} x i8> %signed) {{
  %left = zext <{m} x i8> %unsigned to <{m} x i32>
  %right = sext <{m} x i8> %signed to <{m} x i32>
  %products = mul <{m} x i32> %left, %right
  %sum0 = add <{n} x i32> %total, zeroinitializer
  {additions}
  ret <{n} x i32> %sum4
}}
"""
EMULATED_ADDITION = """
  %part{0} = shufflevector <{m} x i32> %products, <{m} x i32> poison, <{n} x i32> <{lanes}>
  %sum{1} = add <{n} x i32> %sum{0}, %part{0}
"""


@functools.cache
def compile_portable_ir():
    """Compiles in this process, so that Numba's bounds checks, which need its runtime, can be on."""
    return build.compile_portable_ir()


def build_ops(instruction_set):
    portable_ir, sizes = compile_portable_ir(), {"n": instruction_set.lane_count, "m": 4 * instruction_set.lane_count}
    if instruction_set not in HOST_SETS:
        lanes = [", ".join(f"i32 {lane}" for lane in range(byte, sizes["m"], 4)) for byte in range(4)]
        additions = "".join(EMULATED_ADDITION.format(byte, byte + 1, lanes=lanes[byte], **sizes) for byte in range(4))
        portable_ir += EMULATED_DOT.format(additions=additions, **sizes)
        instruction_set = instruction_set._replace(dot_intrinsic=f"emulated_dot{instruction_set.lane_count}")
    machine_code = build.emit_object(portable_ir, instruction_set, build.make_host_machine())
    library = loader.register_library(machine_code, instruction_set, f"test_{instruction_set.name}")
    return KernelOps("int8", library=library)


@pytest.fixture(scope="module")
def ops():
    if os.environ.get("NUMBA_BOUNDSCHECK"):
        return build_ops(HOST_SETS[0])
    return KernelOps("int8", library=find_library(Ops().profile))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(entry, id=entry.name, marks=[] if [entry] == HOST_SETS[:1] else pytest.mark.slow)
        for entry in instruction_sets.INSTRUCTION_SETS.values()
        if entry in HOST_SETS or "vnni" in entry.name
    ],
)
def matmul_ops(request, ops):
    return ops if request.param == HOST_SETS[0] else build_ops(request.param)


def draw_normal(seed, *shapes):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def assert_rows_close(actual, expected, tolerance):
    errors = np.linalg.norm(np.asarray(actual, float) - expected, axis=-1)
    assert actual.shape == expected.shape and (errors <= tolerance * np.linalg.norm(expected, axis=-1)).all()


@given(seeds, st.integers(0, 9), st.integers(1, 300), st.integers(1, 150), st.booleans())
@settings(max_examples=30)
def test_matmul_error_is_within_the_quantization_bound(matmul_ops, seed, row_count, depth, column_count, has_bias):
    x, matrix, bias = draw_normal(seed, (row_count, depth), (depth, column_count), column_count)
    actual = matmul_ops.matmul(x, matmul_ops.prepare_matrix(matrix), bias if has_bias else None)
    bound = 0.08 * np.linalg.norm(x, axis=1)[:, None] * np.linalg.norm(matrix, axis=0) / depth**0.5
    assert actual.shape == bound.shape and (np.abs(actual - (x @ matrix + bias * has_bias)) <= bound + 1e-6).all()


@pytest.mark.parametrize("magnitude", [1e-25, 1, 1e30])
@pytest.mark.parametrize("sign", [1, -1])
def test_matmul_does_not_overflow_when_every_product_is_extreme(matmul_ops, magnitude, sign):
    x, matrix = np.full((5, 4096), magnitude, np.float32), np.full((4096, 70), sign, np.float32)
    x[1], x[2], x[3, ::2], matrix[1::3, 1] = -x[1], 0, 0, 0
    # On AVX2, four equal weights are each rounded to a 32nd of their value.
    assert_rows_close(matmul_ops.matmul(x, matmul_ops.prepare_matrix(matrix)), x.astype(float) @ matrix, 1 / 60)


def test_matmul_row_is_independent_of_the_other_rows_and_of_their_nans(matmul_ops):
    x, matrix = draw_normal(0, (7, 50), (50, 70))
    x[2, 3], x[4, 49], weights = np.nan, np.inf, matmul_ops.prepare_matrix(matrix)
    together = np.asarray(matmul_ops.matmul(x, weights))
    assert np.isnan(together).all(1).tolist() == [False, False, True, False, True, False, False]
    np.testing.assert_array_equal(together, np.concatenate([matmul_ops.matmul(row[None], weights) for row in x]))


def test_matmul_gives_the_same_bits_with_worker_threads_and_concurrent_callers(ops):
    x, matrix = draw_normal(0, (3, 512), (512, 1000))
    weights = jax.device_put(ops.prepare_matrix(matrix))
    expected = np.asarray(ops.matmul(x, weights))
    with ops.share_matmuls(2), concurrent.futures.ThreadPoolExecutor(2) as callers:
        results = list(callers.map(lambda _: np.asarray(ops.matmul(x, weights)), range(200)))
    assert all(np.array_equal(result, expected) for result in results)


def test_kernels_refuse_operands_of_mismatched_shapes(ops):
    x, matrix, vector = draw_normal(0, (2, 64), (16, 70), 16)
    with pytest.raises(ValueError, match="depth"):
        ops.matmul(x, ops.prepare_matrix(matrix))
    with pytest.raises(ValueError, match="scale"):
        ops.normalize(x, vector, None, 1e-5, True)


@given(seeds, st.integers(0, 5), st.integers(2, 70), st.booleans(), st.booleans())
@few_examples
def test_normalization_equals_the_reference(ops, seed, row_count, width, has_bias, center):
    x, scale, bias = draw_normal(seed, (row_count, width), width, width)
    x[1:2], x[2:3, 0] = 1e15 * x[1:2], np.nan
    arguments = x, scale, bias if has_bias else None, 1e-5, center
    expected = jax.jit(Ops().normalize, static_argnums=(3, 4))(*arguments)
    np.testing.assert_allclose(ops.normalize(*arguments), expected, atol=1e-4)


@given(seeds, st.integers(1, 4), st.integers(1, 40), st.integers(1, 3), st.integers(1, 70), st.booleans())
@few_examples
def test_attention_equals_equation_1(ops, seed, query_count, key_count, head_count, head_size, is_cached):
    query_count, head = 1 if is_cached else query_count, (head_count, head_size)
    key_shape = (50, *head) if is_cached else (2, key_count, *head)
    shapes = (2, query_count, *head), key_shape, key_shape, (head_count, query_count, key_count)
    queries, keys, values, bias = draw_normal(seed, *shapes)
    slots = np.random.default_rng(seed).integers(-30, 50, (2, query_count, key_count)).clip(min=-1)
    slots[..., seed % key_count], queries[1] = 7, queries[1] * [1, 1e4, np.nan][seed % 3]
    mask = CacheIndex(slots[:, 0]) if is_cached else slots >= 0

    def attend(ops):
        arrays = map(jax.numpy.asarray, (queries, keys, values))
        return ops.attend(scaled_dot_product_attention, *arrays, mask, bias if seed % 2 else None, 0.3, None)

    (context, weights), (expected_context, expected_weights) = jax.jit(lambda: (attend(ops), attend(Ops())))()
    np.testing.assert_allclose(context, expected_context, atol=1e-4)
    np.testing.assert_allclose(np.nan_to_num(weights), np.nan_to_num(expected_weights), atol=1e-4)


def test_attention_ignores_slots_outside_the_cache(ops):
    queries, keys, values = draw_normal(0, (2, 1, 1, 8), (4, 1, 8), (4, 1, 8))
    index = CacheIndex(np.array([[4, 2, 2**31 - 1], [-1, -(2**31), 9]], np.int32))
    context, _ = ops.attend(scaled_dot_product_attention, queries, keys, values, index, None, 1.0, None)
    np.testing.assert_allclose(context[:, 0], [values[2], np.zeros((1, 8))], atol=1e-6)


@given(seeds, st.integers(1, 300), st.integers(1, 6))
@few_examples
def test_top_k_equals_the_reference(ops, seed, vocab_size, k):
    [logits] = draw_normal(seed, (4, vocab_size))
    logits[1], logits[2, 1:], logits[3] = 1e30 * logits[1], -np.inf, np.nan
    banned_ids = np.array([logits[0].argmax(), -1, 10**6])
    ids, log_normalizers = ops.select_top_k(logits, k, banned_ids)
    expected_ids, expected_normalizers = jax.jit(Ops().select_top_k, static_argnums=1)(logits, k, banned_ids)
    np.testing.assert_array_equal(ids, expected_ids)
    np.testing.assert_allclose(log_normalizers, expected_normalizers, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
def test_kernels_pass_their_tests_with_bounds_checks_on():
    command = [sys.executable, "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", "-m", "not slow", __file__]
    variables = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}
    result = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0 and "IndexError" not in result.stdout + result.stderr, result.stdout[-3000:]
