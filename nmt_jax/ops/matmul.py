"""Multiplication by a weight matrix, in each precision and storage layout."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


class QuantizedMatrix(NamedTuple):
    """A matrix as `values * scales`, with int8 values and one scale for each vector along the contracted axis."""

    values: Any
    scales: Any


class TransposedMatrix(NamedTuple):
    """A float32 matrix stored as [out, in], which a CPU multiplies faster by a few rows."""

    values: Any


def quantize_matrix(x: Any, axis: int) -> QuantizedMatrix:
    """Takes a JAX or a NumPy array: weights are quantized with NumPy, which has nothing to compile."""
    scales = abs(x).max(axis, keepdims=True).clip(min=1e-30) / 127
    return QuantizedMatrix((x / scales).round().astype(np.int8), scales)


@jax.jit  # so that matmuls of one shape share a trace
def matmul_int8(rows: Float[Array, "R in"], weights: QuantizedMatrix) -> Float[Array, "R out"]:
    values, scales = quantize_matrix(rows, axis=1)  # one scale per row, so that no sentence depends on another
    return jnp.dot(values, weights.values, preferred_element_type=jnp.int32) * scales * weights.scales


def matmul_transposed(rows: Float[Array, "R in"], weights: TransposedMatrix) -> Float[Array, "R out"]:
    # XLA streams its left operand, but strides through its right one. The barrier stops it from swapping them back.
    return jax.lax.optimization_barrier(weights.values @ rows.T).T


@jax.custom_vjp
@jax.jit
def matmul_bfloat16_to_float32(left: Array, right: Array) -> Array:
    """A CPU is fast only with two bfloat16 operands and a float32 result, so the gradients are such matmuls too."""
    left, right = (pin_row_major(matrix.astype(jnp.bfloat16)) for matrix in (left, right))
    return pin_row_major(jnp.dot(left, right, preferred_element_type=jnp.float32))


def _compute_gradients(operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    left, right = operands
    return matmul_bfloat16_to_float32(gradient, right.T), matmul_bfloat16_to_float32(left.T, gradient)


matmul_bfloat16_to_float32.defvjp(
    lambda *operands: (matmul_bfloat16_to_float32(*operands), operands), _compute_gradients
)


def pin_row_major(matrix: Array) -> Array:
    """Keeps XLA from folding a transposition into the operations on either side of `matrix`."""
    return jax.lax.optimization_barrier(matrix.ravel()).reshape(matrix.shape)
