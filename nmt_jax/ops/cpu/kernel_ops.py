"""The operations of `Ops`, as calls of the CPU kernels. They have no gradients, so only inference uses them."""

import contextlib
import ctypes
import dataclasses
import functools
import math
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nmt_jax.ops.attention import AttentionFunction, CacheIndex
from nmt_jax.ops.cpu.packing import DEPTH_MULTIPLE, PackedMatrix, pack_matrix
from nmt_jax.ops.dispatch import Ops

if TYPE_CHECKING:
    from nmt_jax.ops.cpu.loader import KernelLibrary

_NO_BIAS = np.zeros(0, np.float32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class KernelOps(Ops):
    library: "KernelLibrary"
    row_limit: Any = 2**31 - 1  # the kernels leave later rows uninitialized

    def prepare_matrix(self, matrix: np.ndarray) -> Any:
        if self.precision == "int8":
            return pack_matrix(matrix, self.library.instruction_set)
        return super().prepare_matrix(matrix)

    def matmul(self, x: Array, weights: Any, bias: Array | None = None) -> Array:
        if not isinstance(weights, PackedMatrix):
            return super().matmul(x, weights, bias)
        rows = x.reshape(-1, x.shape[-1])
        depth, column_count = rows.shape[1] + -rows.shape[1] % DEPTH_MULTIPLE, weights.column_count
        if weights.panels.shape[1] != 2 + depth // 4 or (bias is not None and bias.shape != (column_count,)):
            raise ValueError(f"matmul got x of shape {x.shape} for weights of another depth, or a bias of another size")
        padding = max(0, self.library.instruction_set.panel_width - column_count)
        bias = _NO_BIAS if bias is None else jnp.pad(bias, (0, padding)) if padding else bias  # type: ignore[assignment]
        results = ((len(rows), column_count + padding), "f4"), ((len(rows), depth), "u1"), ((len(rows), 2), "f4")
        y = self._call_kernel("matmul", results, rows, weights.panels, bias)[0]
        return (y[:, :column_count] if padding else y).reshape(*x.shape[:-1], column_count)

    def normalize(self, x: Array, scale: Array, bias: Array | None, epsilon: float, center: bool) -> Array:
        if scale.shape != x.shape[-1:] or (bias is not None and bias.shape != scale.shape):
            raise ValueError(f"normalize got x of shape {x.shape} and a scale or a bias of another size")
        rows, options = x.reshape(-1, x.shape[-1]), np.array([epsilon, center], np.float32)
        operands = rows, scale, _NO_BIAS if bias is None else bias, options
        return self._call_kernel("normalization", ((rows.shape, "f4"),), *operands)[0].reshape(x.shape)

    def attend(
        self,
        reference: AttentionFunction,
        queries: Array,
        keys: Array,
        values: Array,
        mask: Array | CacheIndex,
        bias: Array | None,
        scale: float,
        dropout: Callable[[Array], Array] | None,
    ) -> tuple[Array, Array]:
        (batch_size, query_count, head_count, head_size), key_count = queries.shape, mask.shape[-1]
        if dropout or (bias is not None and bias.shape != (head_count, query_count, key_count)):
            raise ValueError("the attention kernel takes no dropout, and only a bias of shape [H, T, S]")
        row_count = batch_size * query_count
        slots = (mask.slots if isinstance(mask, CacheIndex) else _list_slots(mask)).reshape(row_count, key_count)
        operands = [array.reshape(-1, head_count, head_size) for array in (queries, keys, values)]
        operands += [slots, _NO_BIAS.reshape(0, 0, 0) if bias is None else bias, np.array([scale], np.float32)]  # type: ignore[list-item]
        scratch = ((head_count, key_count + -key_count % 16), "f4"), ((2, key_count), "u4")

        def call_kernel(weight_row_count: int) -> list[Array]:
            results = (operands[0].shape, "f4"), ((weight_row_count, head_count, key_count), "f4"), *scratch
            return self._call_kernel("attention", results, *operands)

        weights = call_kernel(row_count)[1]  # XLA drops this call unless the weights are read
        weights = weights.reshape(batch_size, query_count, head_count, key_count).swapaxes(1, 2)
        return call_kernel(0)[0].reshape(queries.shape), weights

    def select_top_k(self, logits: Array, k: int, banned_ids: Array) -> tuple[Array, Array]:
        results = ((len(logits), k), "i4"), ((len(logits),), "f4"), ((k,), "f4")
        ids, log_normalizers, _ = self._call_kernel("top_k", results, logits, banned_ids)
        return ids, log_normalizers

    def allocate(self, shapes: Any) -> Any:
        """A page of uninitialized memory costs nothing until it is written, and most of a KV cache never is."""
        leaves, structure = jax.tree.flatten(shapes)
        results = tuple(((leaf.size,), "f4") for leaf in leaves)
        arrays = self._call_kernel("allocation", results, np.zeros(len(leaves), np.int32))
        return jax.tree.unflatten(
            structure, [array.reshape(leaf.shape) for array, leaf in zip(arrays, leaves, strict=True)]
        )

    def limit_rows(self, row_count: Array) -> "KernelOps":
        return dataclasses.replace(self, row_limit=row_count)

    @contextlib.contextmanager
    def share_matmuls(self, thread_count: int) -> Iterator[None]:
        stop_flag, workers = ctypes.c_int64(0), []
        try:
            for _ in range(thread_count - 1 if self.precision == "int8" else 0):
                worker = threading.Thread(target=self.library.run_worker, args=[ctypes.addressof(stop_flag)])
                worker.start()
                workers.append(worker)
            yield
        finally:
            stop_flag.value = 1
            for worker in workers:
                worker.join()

    def _call_kernel(self, kernel: str, results: tuple[tuple[Any, Any], ...], *operands: Any) -> list[Array]:
        return _call_target(f"{self.library.name}_{kernel}", results, self.row_limit, *operands)


@functools.partial(jax.jit, static_argnums=(0, 1))  # so that calls of one shape share a trace
def _call_target(target: str, results: tuple[tuple[Any, Any], ...], row_limit: Any, *operands: Any) -> Any:
    """Operands are cast to the 32-bit types that the kernels read, whatever `jax_enable_x64` is."""
    call = jax.ffi.ffi_call(target, [jax.ShapeDtypeStruct(*result) for result in results])
    operands = jnp.reshape(row_limit, 1), *operands
    dtypes = [
        array.dtype if array.dtype == np.int8 else "i4" if array.dtype.kind in "iu" else "f4" for array in operands
    ]
    return call(*map(jnp.astype, operands, dtypes))


@jax.jit
def _list_slots(mask: Array) -> Array:
    """Turns a mask [B, T, S] into indices of the flattened keys [B * S]."""
    shape = mask.shape[0], 1, mask.shape[2]
    return jnp.where(mask, jnp.arange(math.prod(shape)).reshape(shape), -1)
