import chex
import jax
import numpy as np
import pytest

from nmt_jax.ops.dispatch import Ops


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("row_count, depth, column_count", [(1, 8, 3), (7, 33, 20), (248, 128, 512)])
def test_bfloat16_matmul_and_its_gradients_are_close_to_float32(row_count, depth, column_count, is_transposed):
    rng = np.random.default_rng(0)
    x, cotangent = (rng.normal(size=(row_count, size)).astype(np.float32) for size in (depth, column_count))
    weights = rng.normal(size=(column_count, depth) if is_transposed else (depth, column_count)).astype(np.float32)

    def compute_results(ops):
        y, pullback = jax.vjp(lambda x, weights: ops.matmul(x, weights.T if is_transposed else weights), x, weights)
        return y, *pullback(cotangent)

    actual = jax.jit(lambda: compute_results(Ops("bfloat16")))()
    for approximate, exact in zip(actual, compute_results(Ops("float32")), strict=True):
        chex.assert_trees_all_equal_shapes_and_dtypes(approximate, exact)
        assert 0 < np.linalg.norm(approximate - exact) < 0.01 * np.linalg.norm(exact)
