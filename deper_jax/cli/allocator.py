"""A setting of the C library that speeds up steps on a CPU. It is for processes that we own."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MOST_CORES = 8  # More threads would wait for one another at the one heap.


def keep_freed_memory() -> None:
    """Call it before any thread starts. It yields to the user's own MALLOC_ variables.

    XLA asks for a step's whole workspace afresh each time. glibc would hand that back to the
    system, whose clearing of the pages again takes up to a third of a step.
    """
    chosen = any(name.startswith("MALLOC_") for name in os.environ)
    if chosen or platform.libc_ver()[0] != "glibc" or len(os.sched_getaffinity(0)) > _MOST_CORES:
        return
    for setting, value in {_M_ARENA_MAX: 1, _M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 2**30}.items():
        ctypes.CDLL(None).mallopt(setting, value)
