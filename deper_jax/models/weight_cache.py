"""Converted weights, kept on disk in the layout in which a CPU computes with them.

Mapping such a file takes no time, and processes that use the same model share its memory.
"""

import contextlib
import math
import mmap
import os
import shutil
from collections.abc import Callable, Sequence

import numpy as np

from deper_jax.data import files

ALIGNMENT = 64  # JAX takes over an array that is aligned to it, and copies any other.
# Smaller models convert in an instant, and larger ones would take too much of the disk.
_SMALLEST, _LARGEST = 2**28, 2**32


def is_worth_keeping(shapes: Sequence[tuple[int, ...]], dtype: np.dtype) -> bool:
    return _SMALLEST <= sum(map(math.prod, shapes)) * dtype.itemsize <= _LARGEST


def kept(
    key: str,
    shapes: Sequence[tuple[int, ...]],
    dtype: np.dtype,
    convert: Callable[[], Sequence[np.ndarray]],
) -> Sequence[np.ndarray]:
    """What `convert` gives, which is arrays of these `shapes`. `key` names all that decides it."""
    path = files.cache_dir("weights", key)
    sizes = [-(-math.prod(shape) * dtype.itemsize // ALIGNMENT) * ALIGNMENT for shape in shapes]
    *starts, total = np.cumsum([0, *sizes]).tolist()
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:  # Absent or empty.
        if len(memory := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)) == total:
            with contextlib.suppress(OSError):
                os.utime(path)
            return [
                np.frombuffer(memory, dtype, math.prod(shape), start).reshape(shape)
                for shape, start in zip(shapes, starts, strict=True)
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
