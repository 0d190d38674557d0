"""Helpers for writing LLVM IR, and for calling it from Numba."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import ConcreteTemplate, infer_global

f32, i8, i16, i32, i64 = ir.FloatType(), ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64)

# Without Numba's runtime and exceptions, the machine code depends on nothing but the C library.
jit = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def define_intrinsic(signature: Any, target: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *arguments)`, which writes LLVM IR, callable from a kernel: as itself, or as `target`."""

    def register(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            return emit(builder, *values)

        template = type("Template", (ConcreteTemplate,), {"key": target or emit, "cases": [signature]})
        infer_global(target or emit, types.Function(template))
        lower_builtin(target or emit, *signature.args)(generate)
        return emit

    return register


def emit_call(builder: ir.IRBuilder, name: str, result_type: ir.Type, *arguments: ir.Value) -> ir.Value:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def emit_splat(builder: ir.IRBuilder, value: ir.Value, lane_count: int) -> ir.Value:
    zeros = ir.Constant(ir.VectorType(value.type, lane_count), None)
    indices = ir.Constant(ir.VectorType(i32, lane_count), None)
    return builder.shuffle_vector(builder.insert_element(zeros, value, i32(0)), zeros, indices)


def emit_fma(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, addend: ir.Value) -> ir.Value:
    return emit_call(builder, f"llvm.fma.v{left.type.count}f32", left.type, left, right, addend)
