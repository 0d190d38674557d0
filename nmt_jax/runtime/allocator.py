"""Controls when glibc returns freed memory to the system. With another C library, both functions are no-ops."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h


def retain_freed_memory() -> None:
    """Stops glibc from returning freed memory, for the rest of this process.

    XLA allocates its scratch memory on each call, and the page faults would cost a quarter of a small model's step.
    Call this before JAX starts its threads, which otherwise get arenas that are too small.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in (_M_TRIM_THRESHOLD, 2**31 - 1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1):
            ctypes.CDLL(None).mallopt(option, value)


def release_freed_memory() -> None:
    """Returns freed memory now. Call it between phases whose allocation sizes differ, to limit fragmentation."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
