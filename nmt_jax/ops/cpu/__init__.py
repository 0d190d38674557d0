"""CPU kernels for inference, which XLA calls through `jax.ffi` from inside a compiled program. See docs/kernels.md.

`kernels/` is their source, in Numba. `build.py` compiles it to an object file, `loader.py` caches and loads that file,
and `kernel_ops.py` calls it. Only `build.py` needs Numba.
"""
