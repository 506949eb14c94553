"""Converted weights, kept on disk in the layout in which a CPU computes with them.

Mapping such a file takes no time, and processes that use the same model share its memory.
"""

import contextlib
import mmap
import os
import shutil
from collections.abc import Callable, Sequence

import numpy as np
from jax import ShapeDtypeStruct

from deper_jax.data import files

ALIGNMENT = 64  # JAX takes over an array that is aligned to it, and copies any other.
# Smaller models convert in an instant, and larger ones would take too much of the disk.
_SMALLEST, _LARGEST = 2**28, 2**32


def is_worth_keeping(likes: Sequence[ShapeDtypeStruct]) -> bool:
    return _SMALLEST <= sum(like.size * like.dtype.itemsize for like in likes) <= _LARGEST


def kept(
    key: str, likes: Sequence[ShapeDtypeStruct], convert: Callable[[], Sequence[np.ndarray]]
) -> Sequence[np.ndarray]:
    """What `convert` gives, which is arrays like these. `key` names all that decides it."""
    path = files.cache_dir("weights", key)
    sizes = [-(-like.size * like.dtype.itemsize // ALIGNMENT) * ALIGNMENT for like in likes]
    *starts, total = np.cumsum([0, *sizes]).tolist()
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:  # Absent or empty.
        if len(memory := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)) == total:
            with contextlib.suppress(OSError):
                os.utime(path)
            return [
                np.frombuffer(memory, like.dtype, like.size, start).reshape(like.shape)
                for like, start in zip(likes, starts, strict=True)
            ]
    arrays = convert()
    with contextlib.suppress(OSError):
        if shutil.disk_usage(path.parent).free > 4 * total:
            pieces = [
                piece
                for array, size in zip(arrays, sizes, strict=True)
                for piece in (array.reshape(-1).view(np.uint8).data, bytes(size - array.nbytes))
            ]
            files.write_atomically(path, pieces)
    return arrays
