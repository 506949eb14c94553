"""Settings that speed up a command, and that a library must not impose on its caller's process."""

import atexit
import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MOST_CORES = 8  # More threads would wait for one another at the one heap.


def start_quickly() -> None:
    """Flax would import IPython where there is one, and the collector would scan every import."""
    sys.modules.setdefault("IPython", None)  # type: ignore[arg-type]
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def hide_torch() -> None:
    """Keeps `transformers` from spending seconds on importing PyTorch where nothing needs it."""
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]


def import_spacy_quickly(language: str) -> None:
    """Keeps spaCy from importing PyTorch, unless the pipeline `language` may be a transformer."""
    if "torch" in sys.modules or not language.endswith(("_sm", "_md", "_lg")):
        return
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import spacy  # noqa: F401
    finally:
        del sys.modules["torch"]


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
