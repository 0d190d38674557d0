import chex
import jax
import pytest

from nmt_jax.ops.cross_entropy import compute_cross_entropy
from nmt_jax.ops.dispatch import Ops
from tests.toys import make_packed_batch, make_toy_model


@pytest.mark.parametrize("row_lengths", [(11, 12), (12, 9)])
def test_fused_attention_gives_the_loss_and_gradients_of_the_reference(row_lengths):
    batch = make_packed_batch([11, 3, 5], [4, 2, 6], [0, 1, 1], row_lengths).pad(3)  # a full source, a padded target
    model, params = make_toy_model(decoder_layers=1)

    def compute_loss_and_gradients(model):
        def compute_loss(params):
            logits = model.apply({"params": params}, **batch._asdict())
            return compute_cross_entropy(logits, batch.target, batch.target_segments > 0, 0.1).loss.sum()

        return jax.jit(jax.value_and_grad(compute_loss))(params)

    fused = compute_loss_and_gradients(model.clone(ops=Ops(fused_attention=True)))
    chex.assert_trees_all_close(fused, compute_loss_and_gradients(model), atol=1e-4, rtol=1e-4)
