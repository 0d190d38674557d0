import chex
import jax
import numpy as np
import optax

from nmt_jax.ops.cross_entropy import compute_cross_entropy
from tests.toys import VOCAB_SIZE, make_packed_batch


def test_cross_entropy_and_its_gradient_equal_optax_and_ignore_padding():
    batch = make_packed_batch([3, 3], [4, 6], [0, 1])
    logits = np.random.default_rng(0).normal(0, 3, (2, 12, VOCAB_SIZE)).astype(np.float32)
    labels, mask = optax.smooth_labels(jax.nn.one_hot(batch.target, VOCAB_SIZE), 0.1), batch.target_segments > 0
    actual = jax.value_and_grad(lambda x: compute_cross_entropy(x, batch.target, mask, 0.1).loss.sum())(logits)
    expected = jax.value_and_grad(lambda x: (optax.softmax_cross_entropy(x, labels) * mask).sum())(logits)
    chex.assert_trees_all_close(actual, expected, rtol=1e-5, atol=1e-5)
    assert compute_cross_entropy(labels, batch.target, mask).correct.sum() == 10
