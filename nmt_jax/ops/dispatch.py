"""Chooses the implementation of each operation, from the precision and the backend profile."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nmt_jax.config.schema import Precision
from nmt_jax.ops import attention, matmul, normalization, top_k
from nmt_jax.runtime.backend import BackendProfile, get_backend_profile


@dataclasses.dataclass(frozen=True)
class Ops:
    """The operations that the model and the search compute with. All of these are differentiable XLA code."""

    precision: Precision = "float32"
    profile: BackendProfile = dataclasses.field(default_factory=get_backend_profile)
    fused_attention: bool = False

    @property
    def activation_dtype(self) -> Any:
        return jnp.bfloat16 if self.precision == "bfloat16" and self.profile.bfloat16_activations else jnp.float32

    def prepare_matrix(self, matrix: Float[np.ndarray, "in out"]) -> Any:
        """Converts a weight matrix to the form that `matmul` multiplies fastest at inference."""
        if self.precision == "int8":
            return matmul.quantize_matrix(np.ascontiguousarray(matrix), axis=0)
        if self.precision == "float32" and self.profile.transpose_float32_weights:
            return matmul.TransposedMatrix(np.ascontiguousarray(matrix.T))
        return np.ascontiguousarray(matrix, jnp.dtype(self.precision))

    def matmul(self, x: Float[Array, "... in"], weights: Any, bias: Array | None = None) -> Float[Array, "... out"]:
        """Computes `x @ weights + bias`, where `weights` is an array [in, out] or a result of `prepare_matrix`."""
        rows = x.reshape(-1, x.shape[-1])
        if isinstance(weights, matmul.QuantizedMatrix):
            y = matmul.matmul_int8(rows, weights)
        elif isinstance(weights, matmul.TransposedMatrix):
            y = matmul.matmul_transposed(rows, weights)
        elif self.precision == "bfloat16" and not self.profile.bfloat16_activations:
            y = matmul.matmul_bfloat16_to_float32(rows, weights)
        else:
            y = jnp.dot(rows.astype(self.activation_dtype), weights.astype(self.activation_dtype))
        y = y.reshape(*x.shape[:-1], -1)
        return y if bias is None else y + bias.astype(y.dtype)

    def normalize(self, x: Array, scale: Array, bias: Array | None, epsilon: float, center: bool) -> Array:
        return normalization.normalize(x, scale, bias, epsilon, center)

    def attend(
        self,
        reference: attention.AttentionFunction,
        queries: Array,
        keys: Array,
        values: Array,
        mask: Array | attention.CacheIndex,
        bias: Array | None,
        scale: float,
        dropout: Callable[[Array], Array] | None,
    ) -> tuple[Array, Array]:
        """Computes what `reference` does on the other arguments, where `mask` may also index a KV cache."""
        if isinstance(mask, attention.CacheIndex):
            keys, values, mask = attention.gather_slots(keys, values, mask)
        context, weights = reference(queries, keys, values, mask, bias, scale, dropout)
        if self.fused_attention and bias is None and dropout is None:  # XLA drops the reference unless weights are read
            context = attention.attend_fused(queries, keys, values, mask, scale, self.profile.has_cudnn)
        return context, weights

    def select_top_k(
        self, logits: Float[Array, "C V"], k: int, banned_ids: Int[Array, " banned"]
    ) -> tuple[Int[Array, "C k"], Float[Array, " C"]]:
        return top_k.select_top_k(logits, k, banned_ids)

    def allocate(self, shapes: Any) -> Any:
        """Returns an array of unspecified content for each `jax.ShapeDtypeStruct` in the tree `shapes`."""
        return jax.tree.map(lambda shape: jnp.zeros(shape.shape, shape.dtype), shapes)

    def limit_rows(self, row_count: Int[Array, ""]) -> "Ops":
        """Returns operations whose results are needed only for the first `row_count` rows."""
        return self

    def share_matmuls(self, thread_count: int) -> contextlib.AbstractContextManager[None]:
        """Returns a context in which a running matmul may use `thread_count` threads. XLA decides that by itself."""
        return contextlib.nullcontext()
